"""The limit on a job's seconds."""

import pytest

import lowdisc
from lowdisc.errors import OutOfTime, PastLimit
from lowdisc.integration.multilevel.requests import MultilevelRequest
from lowdisc.integration.requests import IntegralRequest
from lowdisc.model import no_progress
from lowdisc.problems.models import Keister
from lowdisc.spaces.requests import GeneratorRequest
from lowdisc.studies.requests import StudyRequest
from lowdisc_app.api.submission import job_json
from lowdisc_workers.jobs.turns import Turns
from lowdisc_workers.kinds.generators import order_construction
from lowdisc_workers.kinds.integrals import order_integral
from lowdisc_workers.kinds.multilevel import order_multilevel
from lowdisc_workers.kinds.studies import order_study
from lowdisc_workers.runtime import compute
from lowdisc_workers.store.database import connect
from lowdisc_workers.store.limits import LIMITS
from tests.service.by_hand import CPU, GPU, order, take
from tests.service.support import endless, finished, fresh, job_when, refused, under_way

DAY = 86400
SLOW = {"problem": {"name": "elliptic", "space_dimension": 2, "cells": 128}}
IID = {"generator": "iid", "dimension": 8, "seed": 1}


class Interrupted(BaseException):
    pass


@pytest.fixture
def stopped(jobs, monkeypatch):
    """Runs an order to its third checkpoint, has it pass the limit there, and returns the job's JSON."""
    monkeypatch.setattr("lowdisc_workers.jobs.checkpoints.StoredCheckpoints.due", lambda _: True)

    def run(order):
        job = jobs.submit(order)

        def progress(_):
            if jobs.get(job.id).saves >= 3:
                raise Interrupted

        with pytest.raises(Interrupted):
            compute.run(jobs, attempt := take(jobs, job), "cpu", progress)
        jobs.report(attempt, 0.5, DAY + 1)
        compute.run(jobs, take(jobs, job), "cpu", no_progress)
        found = job_json(jobs.store, jobs.get(job.id))
        assert (found["state"], found["error_type"]) == ("failed", "urn:lowdisc:out_of_time")
        assert found["result"]["id"] in found["error"]
        again = jobs.submit(order)
        assert (again.state, found["attempts"]) == ("queued", 1)
        assert again.key != found["result"]["id"]
        return found["result"]

    return run


@pytest.mark.parametrize(
    ("path", "body", "remedy"),
    [
        (
            "integrals",
            {"values": SLOW, "dimension": 8, "abs_tol": 1e-30, "max_n": 1 << 30, "generator": "sobol"},
            "max_n",
        ),
        ("integrals", {"values": SLOW, "design": IID | {"n": 1 << 36}}, "years"),
        ("studies", SLOW | {"dimension": 8, "n": 1 << 25, "methods": ["sobol"]}, "fewer points"),
    ],
)
def test_a_job_whose_estimate_is_past_the_limit_is_refused(client, path, body, remedy):
    refused(
        client.post(f"/v1/{path}", json=body), 422, "24 hours", remedy, "--max-seconds", code="past_limit"
    )


def test_a_huge_budget_is_no_reason_to_refuse_an_easy_tolerance(client):
    body = {
        "values": {"problem": SLOW["problem"] | {"cells": 16}},
        "dimension": 8,
        "rel_tol": 1e-4,
        "max_n": 1 << 32,
        "generator": "sobol",
    }
    job = finished(client, body, "/v1/integrals")
    assert (job["result"]["converged"], job["open_ended"]) == (True, True)
    assert job["description"] == "elliptic on 16 × 16 cells, dimension 8, to rel_tol 0.0001"


def test_the_estimate_does_not_depend_on_which_worker_is_free(jobs):
    jobs.registry.announce(many := CPU.model_copy(update={"name": "many", "cores": 16, "memory": 1 << 36}))
    made = [jobs.submit(order(key, seconds=2 * DAY)) for key in range(2)]
    assert {job.queue for job in made} == {CPU.queue, many.queue}
    assert [job.estimated_seconds for job in made] == [pytest.approx(DAY / 2, rel=0.01)] * 2


def test_a_study_with_large_cells_is_timed_for_the_gpu(jobs):
    request = StudyRequest(problem={"name": "keister"}, dimension=100, n=1 << 24, methods=["sobol"])
    study = order_study(jobs.store, request)
    jobs.registry.announce(GPU)
    assert jobs.submit(study).estimated_seconds < study.need.seconds / 10


def test_a_worker_stops_a_job_at_the_limit(client, running, lab):
    job, redis = under_way(client, endless()), connect(running.redis_url)
    limit = redis.hget(LIMITS, "max_seconds")
    redis.hset(LIMITS, "max_seconds", 1)
    try:
        job_when(client, job, lambda job: job["state"] == "failed")
    finally:
        redis.hset(LIMITS, "max_seconds", limit)
    with pytest.raises(OutOfTime, match="--max-seconds"):
        lab.wait(job["id"])


def test_the_limit_holds_across_slices(jobs):
    job = jobs.submit(order())
    jobs.give_way(take(jobs, job), 0.6 * DAY)
    attempt = take(jobs, job)
    jobs.report(attempt, 0.5, 0.3 * DAY)
    assert jobs.get(job.id).state == "running"
    jobs.report(attempt, 0.5, 0.5 * DAY)
    assert jobs.get(job.id).error_code == "out_of_time"
    with pytest.raises(PastLimit, match="2 days"):
        jobs.submit(order(seconds=2 * DAY))


def test_a_stopped_integral_keeps_its_last_step(jobs, stopped):
    body = {"values": {"problem": Keister()}, "dimension": 9, "abs_tol": 1e-12}
    kept = stopped(order_integral(jobs.store, IntegralRequest(**body)))
    expected = lowdisc.integrate(Keister(), dimension=9, abs_tol=1e-12, max_n=2048)
    assert (kept["n"], kept["estimate"], kept["converged"]) == (2048, expected.estimate, False)
    assert "time limit" in kept["notes"][-1]


def test_a_stopped_multilevel_estimate_keeps_its_levels(jobs, stopped):
    kept = stopped(order_multilevel(jobs.store, MultilevelRequest(problem={"name": "asian"}, abs_tol=1e-3)))
    assert kept["lower"] < 5.764 < kept["upper"]
    assert (kept["converged"], len(kept["levels"])) == (False, 3)


@pytest.mark.parametrize("fields", [{}, {"kind": "polynomial_lattice", "interlacing": 2}])
def test_a_stopped_construction_keeps_its_components(jobs, stopped, fields):
    body = fresh(n=1 << 14, dimension=2000, **fields)
    kept = stopped(order_construction(jobs.store, GeneratorRequest(**body), "wanted"))
    assert 1 <= kept["dimension"] < 2000
    assert kept["z"] == list(lowdisc.construct(**body | {"dimension": kept["dimension"]}).z)
    assert kept["names"] == []
    more = body | {"dimension": kept["dimension"] + 1}
    job = jobs.submit(order_construction(jobs.store, GeneratorRequest(**more, extend=kept["id"])))
    compute.run(jobs, take(jobs, job), "cpu", no_progress)
    assert job_json(jobs.store, jobs.get(job.id))["result"]["z"] == list(lowdisc.construct(**more).z)


def test_a_stopped_study_keeps_the_cells_that_were_measured(jobs):
    request = StudyRequest(
        problem={"name": "keister"}, dimension=3, n=[8, 16, 32], methods=["sobol", "lattice"]
    )
    job, turns = jobs.submit(order_study(jobs.store, request)), Turns(jobs, CPU.queue)
    for _ in range(3):
        compute.run(jobs, jobs.start(*turns.take(None), CPU), "cpu", no_progress)
    jobs.report(jobs.start(*turns.take(None), CPU), 0.5, DAY)
    compute.run(jobs, jobs.start(*turns.take(None), CPU), "cpu", no_progress)
    found = job_json(jobs.store, jobs.get(job.id))
    assert (found["state"], jobs.unfinished()) == ("failed", [])
    assert [(curve["label"], curve["x"]) for curve in found["result"]["curves"]] == [("sobol", [8, 16])]
    assert found["result"]["stopped"]
