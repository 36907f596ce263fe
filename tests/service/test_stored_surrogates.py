"""The surrogates that release 0.1 stored can be extended, also by a job that it left unfinished."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lowdisc import Design
from lowdisc.model import no_progress
from lowdisc.surrogates.model.queries import ExtendRequest
from lowdisc_workers.jobs.backup import restore
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.kinds.surrogates import FitJob, order_extension
from lowdisc_workers.runtime import compute
from lowdisc_workers.store import catalogue, surrogates
from tests.service.by_hand import CPU, take

BACKUP = Path(__file__).with_name("stored") / "0.1.0" / "backup.zip"


@pytest.fixture
def old(redis):
    """The jobs, and the id of the stored surrogate of each method."""
    with BACKUP.open("rb") as file:
        restore(redis, file)
    jobs = Jobs(redis)
    jobs.registry.announce(CPU)
    return jobs, {one.summary["method"]: one.ref.id for one in jobs.store.scan(surrogates.SURROGATES)}


def function(x):
    return 1 + x[:, 0] * (1 - x[:, 0]) * (2 + x[:, 1] * (1 - x[:, 1]))


def next_values(store, count):
    rule = catalogue.load(store, catalogue.resolve(store, "embedded"))
    return function(Design(generator=rule, n=32, seed=1, start=16, count=count).points())


def result(jobs, order):
    job = jobs.submit(order)
    compute.run(jobs, take(jobs, job), "cpu", no_progress)
    assert jobs.get(job.id).state == "succeeded", jobs.get(job.id).error
    return surrogates.load(jobs.store, jobs.get(job.id).result.id)


@pytest.mark.parametrize(("method", "count"), [("gp", 3), ("dnn", 3), ("kernel", 16), ("trig", 16)])
def test_an_old_surrogate_is_extended(old, method, count):
    jobs, ids = old
    model = result(
        jobs, order_extension(jobs.store, ids[method], ExtendRequest(values=next_values(jobs.store, count)))
    )
    assert (model.method, model.runs, model.design.count) == (method, 16 + count, 16 + count)
    if method == "gp":
        assert model.training.options.family == "auto"
    if model.training:
        np.testing.assert_allclose(model.training.values[:, 0], function(model.design.points()))


def test_an_unfinished_extension_names_the_whole_design(old):
    jobs, ids = old
    values = next_values(jobs.store, 16)
    design = {"generator": catalogue.resolve(jobs.store, "embedded"), "n": 32, "dimension": 2, "seed": 1}
    fit = {
        "method": "gp",
        "design": design,
        "values": values.tolist(),
        "x": None,
        "alpha": None,
        "loss": "mll",
    }
    fit["hyperparameters"] = dict.fromkeys(("gamma", "scale", "nugget", "mean"))
    order = order_extension(jobs.store, ids["gp"], ExtendRequest(values=values))
    model = result(jobs, replace(order, version=1, request=FitJob(fit=fit, extends=ids["gp"])))
    x = model.design.points()
    assert (len(x), model.training.options.family) == (32, "fast")
    np.testing.assert_allclose(model.predict(x).mean, function(x), 1e-2)
