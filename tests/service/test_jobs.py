import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from lowdisc.construction.build import construct
from lowdisc.integration.requests import IntegralRequest
from lowdisc.spaces.requests import GeneratorRequest
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.kinds.generators import order_construction
from lowdisc_workers.kinds.integrals import order_integral
from lowdisc_workers.store.database import connect
from tests.service.support import endless, finished, fresh, job_when, refused, under_way


def test_a_job_gives_what_the_library_gives(client):
    body = fresh(n=1021, dimension=6, device="cpu")
    job = finished(client, body)
    expected = construct(GeneratorRequest(**body))
    assert job["result"]["z"] == list(expected.z)
    assert job["result"]["criterion_by_dimension"] == list(expected.criterion_by_dimension)
    assert job["result"]["request"]["weights"] == body["weights"]
    assert job["result"]["n_min"] is None
    assert (job["kind"], job["progress"], job["device"], job["error"]) == ("generator", 1, "cpu", None)
    assert job["seconds"] > 0
    assert job["description"] == "lattice, n = 1,021, dimension 6, product weights"
    assert (job["stage"], job["open_ended"], 0 < job["estimated_seconds"] < 1) == (None, False, True)
    assert client.get(f"/v1/generators/{job['result']['id']}").json() == job["result"]


def test_without_wait_the_answer_is_202_with_a_location(client):
    response = client.post("/v1/generators", json=fresh())
    assert (response.status_code, response.json()["state"], response.json()["result"]) == (
        202,
        "queued",
        None,
    )
    assert client.get(response.headers["location"], params={"wait": 300}).json()["state"] == "succeeded"


def test_wait_gives_up_in_time(client):
    assert client.post("/v1/generators?wait=0.2", json=endless()).status_code == 202
    refused(client.post("/v1/generators?wait=301", json=fresh()), 422, "wait", "300")


def test_another_spelling_or_device_is_the_same_job(client):
    weights = {"type": "product", "gamma": {"decay": 1}}
    first = finished(client, {"n": 67, "dimension": 2, "weights": weights})
    spelled = {"type": "product", "gamma": [1, 0.5, 7]}
    again = client.post(
        "/v1/generators", json={"n": 67, "dimension": 2, "weights": spelled, "alpha": 1, "device": "cpu"}
    )
    assert (again.status_code, again.json()) == (200, first)


def test_racing_requests_share_one_job(client):
    body = fresh(n=4099, dimension=20)
    with ThreadPoolExecutor(12) as pool:
        jobs = list(pool.map(lambda _: finished(client, body), range(12)))
    assert len({job["id"] for job in jobs}) == 1


def test_recompute_is_a_new_job_with_the_same_generator(client):
    body = fresh()
    first, second = finished(client, body), finished(client, body, recompute=True)
    assert first["id"] != second["id"]
    assert first["result"] == second["result"]


def test_a_deleted_result_is_computed_again(client):
    body = fresh()
    first = finished(client, body)
    assert client.delete(f"/v1/generators/{first['result']['id']}").status_code == 204
    assert client.get(f"/v1/jobs/{first['id']}").json()["result"] is None
    second = finished(client, body)
    assert second["id"] != first["id"]
    assert second["result"]["id"] == first["result"]["id"]


def test_events_report_progress_and_end_with_the_job(client):
    job = client.post("/v1/generators", json=endless()).json()
    seen = []
    with client.stream("GET", f"/v1/jobs/{job['id']}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        for line in stream.iter_lines():
            if line.startswith("data: "):
                seen.append(json.loads(line.removeprefix("data: ")))
                if seen[-1]["progress"] > 0:
                    client.post(f"/v1/jobs/{job['id']}/cancel")
    assert seen[-2]["state"] == "running"
    assert 0 < seen[-2]["progress"] < 1
    assert re.fullmatch(r"choosing component [\d,]+ of 50,000", seen[-2]["stage"])
    assert seen[-1]["state"] == "cancelled"
    refused(client.get("/v1/jobs/nothing/events"), 404, "nothing")


def test_cancelling_frees_the_worker_and_keeps_it_warm(client, running):
    body = endless()
    first = job_when(client, under_way(client, body), lambda job: job["progress"] > 0)
    child = running.computing()
    waiting = client.post("/v1/generators", json=endless()).json()
    for job in (waiting, first, first):
        assert client.post(f"/v1/jobs/{job['id']}/cancel").json()["state"] == "cancelled"
    assert under_way(client, body)["id"] != first["id"]
    assert client.get(f"/v1/jobs/{waiting['id']}").json()["attempts"] == 0
    assert running.computing() == child


def test_a_finished_job_cannot_be_cancelled(client):
    job = finished(client, fresh())
    refused(client.post(f"/v1/jobs/{job['id']}/cancel"), 409, "succeeded")


def test_a_quick_job_passes_a_long_one(client):
    long = under_way(client, endless())
    finished(client, fresh())
    assert client.get(f"/v1/jobs/{long['id']}").json()["state"] == "running"


def test_a_small_job_passes_integrals_that_prove_long(client, running):
    """Each is taken for a small job, as one is whose integrand is harder than its estimate allows."""
    jobs, long = Jobs(connect(running.redis_url)), under_way(client, endless())
    hard = {"values": {"problem": {"name": "keister"}}, "dimension": 400, "abs_tol": 1e-9}
    orders = (order_integral(jobs.store, IntegralRequest(**hard, seed=seed)) for seed in range(10))
    small = {"quick": True, "seconds": 0.01, "device": "cpu"}
    made = [jobs.submit(replace(one, need=one.need.model_copy(update=small))) for one in orders]
    finished(client, fresh(device="cpu"))
    assert sum(jobs.get(job.id).seconds > 0 for job in made) <= 3
    assert not jobs.get(long["id"]).ended


def test_an_unknown_filter_is_refused_with_the_known_ones(client):
    refused(client.get("/v1/jobs?kind=lattice"), 422, "kind", "'generator'", "'study'")
    refused(client.get("/v1/jobs?kind=study_cell"), 422, "kind")
    refused(client.get("/v1/jobs?state=done"), 422, "state", "'succeeded'")


def test_what_no_worker_can_take_is_refused_at_once(client):
    before = client.get("/v1/jobs").json()
    weights = {"type": "order_dependent", "order": [0.1**order for order in range(1, 301)]}
    huge = {"n": 1 << 31, "dimension": 1000, "weights": weights}
    refused(client.post("/v1/generators", json=huge), 422, "needs about", "GiB", code="no_suitable_worker")
    if all(worker["device"] == "cpu" for worker in client.get("/v1/health").json()["workers"]):
        refused(client.post("/v1/generators", json=fresh(device="gpu")), 422, "device", "no gpu worker")
    assert client.get("/v1/jobs").json() == before


def test_jobs_are_listed_newest_first_in_pages(client):
    made = [finished(client, fresh()) for _ in range(3)]
    first = client.get("/v1/jobs?limit=2&state=succeeded&kind=generator").json()
    second = client.get("/v1/jobs", params={"limit": 1, "cursor": first["next"]}).json()
    assert [job["id"] for job in first["items"] + second["items"]] == [job["id"] for job in reversed(made)]
    assert second["items"][0]["result"] == {"id": made[0]["result"]["id"]}


def test_a_job_that_raises_fails_with_the_reason_and_is_not_reused(client, running):
    jobs = Jobs(connect(running.redis_url))
    body = fresh()
    order = order_construction(jobs.store, GeneratorRequest(**body))
    lost = replace(order, request=GeneratorRequest(**body, extend="unheard-of"))
    newer = replace(order, version=order.version + 1)
    for bad, reason, code in ((lost, "unheard-of", "not_found"), (newer, "older release", "internal")):
        job = client.get(f"/v1/jobs/{jobs.submit(bad).id}?wait=300").json()
        assert (job["state"], job["attempts"], job["result"]) == ("failed", 1, None)
        assert reason in job["error"]
        assert job["error_type"] == f"urn:lowdisc:{code}"
    finished(client, body)
