"""The jobs' estimates, by the quick form of their proof."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import lowdisc
from benchmarks.proofs import Disproved, estimates
from lowdisc.common import budget
from lowdisc.common.cost import Cost
from lowdisc.errors import InvalidRequest, NoSuitableWorker
from lowdisc.model import Request
from lowdisc.observations.samples import Local
from lowdisc.studies import cost
from lowdisc.studies.requests import StudyRequest
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.jobs.scheduling import choose_worker
from lowdisc_workers.kinds import KINDS
from lowdisc_workers.kinds.surrogates import holding_cost
from lowdisc_workers.store.surrogates import MODEL
from tests.service.by_hand import CPU, GIB, need, order

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="a peak is read from /proc")


@on_linux
def test_no_kind_takes_more_memory_than_its_estimate(redis):
    jobs = Jobs(redis)
    rows = list(estimates.estimates(jobs, 0))
    assert {row.kind for row in rows} == {name for name, kind in KINDS.items() if not kind.is_part}
    assert all(job.description and job.estimated_seconds for _, job in jobs.scan())


@on_linux
def test_the_proof_fails_if_a_fit_forgets_its_problem(redis, monkeypatch):
    monkeypatch.setattr("lowdisc_workers.kinds.surrogates.sample_cost", lambda _: Cost())
    monkeypatch.setattr("lowdisc_workers.kinds.base._LEAST", Cost(seconds=1))
    with pytest.raises(Disproved, match="elliptic"):
        list(estimates.estimates(Jobs(redis), 0, "surrogate fast, elliptic"))


def test_a_stored_surrogate_counts_the_factors_that_it_has():
    def memory(**keywords):
        model, manifest = lowdisc.fit(**keywords), SimpleNamespace(sizes={MODEL: 0})
        return model, holding_cost(model, manifest).memory - holding_cost(model, manifest, False).memory

    design = {"generator": "lattice2", "n": 64, "dimension": 2, "seed": 1}
    x = np.random.default_rng(0).random((64, 2))
    values = np.sin(x @ [[1, 2], [3, 1]])
    assert memory(design=design, values=values, family="fast")[1] == 0
    dense, added = memory(x=x, values=values, family="stationary")
    assert added == 3 * 8 * 64**2 * sum(len(part.ensemble.posteriors) for part in dense.parts)


def test_each_core_adds_its_memory():
    asked = need(memory=GIB, thread_memory=GIB, threads=16)
    assert choose_worker(asked, [CPU], {}) == CPU
    with pytest.raises(NoSuitableWorker, match=r"17\.0 GiB"):
        choose_worker(asked, [CPU.model_copy(update={"cores": 64})], {})


def test_a_worker_with_too_many_cores_for_a_job_does_not_find_it_in_its_queue(jobs):
    jobs.registry.announce(many := CPU.model_copy(update={"name": "many", "cores": 64}))
    jobs.submit(order(memory=GIB, thread_memory=GIB, threads=16))
    assert [jobs.queues.length(worker.queue) for worker in (CPU, many)] == [1, 0]


def test_a_description_is_one_short_line_of_plain_text():
    line = KINDS["report"].order(Request(), None, Cost(), "a\x1b[2J\nb " + "word " * 100).description
    assert line.startswith("a [2J b word")
    assert len(line) <= 200


def study(**fields):
    return StudyRequest(
        **{"problem": {"name": "algebraic"}, "dimension": 50_000, "methods": ["lattice"]} | fields
    )


def test_a_quick_check_of_a_study_plans_one_small_construction_for_each_method(monkeypatch):
    planned, plan = [], cost.plan_construction
    monkeypatch.setattr(cost, "plan_construction", lambda one: planned.append(one.dimension) or plan(one))
    request = study(methods=["lattice", "polynomial_lattice", "sobol"], dimension=[50, 200], n=[64, 128, 256])
    quick, whole = (
        sum(one.seconds for _, one in cost.checked_cells(request, Local(), quickly=quickly))
        for quickly in (True, False)
    )
    assert planned == [32, 32, 200, 200]
    assert quick == pytest.approx(whole, rel=0.5)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"methods": ["polynomial_lattice"], "n": [100, 128]}, "n = 100"),
        ({"methods": [{"method": "lattice", "weights": {"type": "product", "gamma": [0.5] * 40}}]}, "40"),
        ({"dimension": 200_000}, "100000"),
        ({"methods": [{"method": "gp", "settings": {"alpha": 9}}], "dimension": 5000}, "alpha"),
    ],
)
def test_a_quick_check_still_refuses_what_cannot_be_measured(fields, words):
    with pytest.raises(InvalidRequest, match=words):
        cost.checked_cells(study(**fields), Local(), quickly=True)


def test_the_check_of_many_cells_announces_its_time():
    with pytest.raises(budget.OverBudget), budget.within(0.01):
        cost.checked_cells(study(n=list(range(64, 128))), Local(), quickly=True)
