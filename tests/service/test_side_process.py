"""Costly requests leave the API's main process, and get the answers that they would have got there."""

import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import numpy as np
import pytest

import lowdisc
from lowdisc.generators import BUILT_IN_NAMES
from lowdisc_app.api.sharing.bodies import SMALL_BODY
from lowdisc_app.api.sharing.dispatch import LIGHT_SECONDS, SECONDS_A_BYTE
from lowdisc_workers.store import surrogates
from lowdisc_workers.store.database import connect
from lowdisc_workers.store.resources import Store
from tests.service.support import client_for, endless, eventually, finished, fresh, refused

DESIGN = {"generator": "lattice2", "n": 4096, "dimension": 3, "seed": 1}
FIT = {"method": "kernel", "design": DESIGN, "values": {"problem": {"name": "algebraic"}}}
HEAVY = int(2 * LIGHT_SECONDS / SECONDS_A_BYTE)


def padded(body, size=SMALL_BODY + 1):
    return json.dumps(body).ljust(size)


def side(running, client):
    client.post("/v1/weights", content=padded({}))  # It starts with its first request.
    (keeper,) = running.api().children()
    return keeper.children()[0]


@contextmanager
def paused(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


@pytest.fixture
def surrogate(client):
    return finished(client, FIT, "/v1/surrogates")["result"]["id"]


def test_cheap_requests_never_wait_for_the_side_process(running, client, surrogate):
    url, x = f"/v1/surrogates/{surrogate}/predict", np.random.default_rng(0).random((500, 3)).round(3)
    wide = finished(client, fresh(dimension=5000))["result"]["id"]
    model = lowdisc.load(io.BytesIO(client.get(f"/v1/surrogates/{surrogate}/export").content))
    with ThreadPoolExecutor(1) as pool, paused(side(running, client)):
        costly = pool.submit(client.post, url, json={"x": x.tolist(), "gradient": True})
        assert client.post(url, json={"x": x[:1].tolist()}, timeout=20).is_success
        assert client.post("/v1/generators?wait=300", json=fresh(), timeout=60).is_success
        for generator in (*BUILT_IN_NAMES, wide):
            query = DESIGN | {"generator": generator, "n": 64}
            assert client.get("/v1/points", params=query, timeout=60).is_success
        assert not costly.done()
    np.testing.assert_allclose(costly.result().json()["gradient"], model.gradient(x)[:, 0], atol=1e-12)


def test_a_long_text_stream_and_its_headers_come_whole(client):
    query = DESIGN | {"n": 32, "dimension": 9000, "format": "csv"}
    response = client.get("/v1/points", params=query)
    points = np.loadtxt(io.StringIO(response.text), delimiter=",")
    np.testing.assert_array_equal(points, lowdisc.Design(**query).points())
    assert response.headers["etag"] == client.head("/v1/points", params=query).headers["etag"]


def test_refusals_come_from_the_side_process_unchanged(client):
    for path, body in (("/v1/generators", fresh(n=1)), ("/Evaluate", {"name": "0" * 32, "input": [[0.5]]})):
        near, far = client.post(path, json=body), client.post(path, content=padded(body))
        assert near.is_client_error
        assert (far.status_code, far.json()) == (near.status_code, near.json())


def test_a_request_that_waits_for_its_job_gives_up_its_turn(client):
    body = endless()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(client.post, "/v1/generators?wait=300", content=padded(body, HEAVY))
        (job,) = eventually(lambda: client.get("/v1/jobs?state=running").json()["items"])
        try:
            refused(client.post("/v1/weights", content=padded({}, HEAVY), timeout=30), 422)
        finally:
            client.post(f"/v1/jobs/{job['id']}/cancel")
    assert waiting.result().json()["state"] == "cancelled"


def test_a_change_is_made_once_even_if_its_answer_is_costly(client):
    inputs = [{"name": f"x{j}", "distribution": "uniform", "lower": 0, "upper": 1} for j in range(4)]
    made = client.post("/v1/campaigns", json={"name": "once", "inputs": inputs, "outputs": ["y"]})
    url = made.headers["location"]
    for count in (400, 20_000):
        assert len(client.post(f"{url}/runs", json={"count": count}).json()["runs"]) == count
    assert client.get(f"{url}/status").json()["pending"] == 20_400
    assert client.delete(url).is_success


def test_a_large_result_is_fetched_aside_and_its_job_is_not_made_again(running, client):
    def jobs():
        return client.get("/v1/jobs?limit=2").json()["items"]

    earlier = finished(client, fresh())["id"]
    values = np.random.default_rng(0).random((32, 100)).round(3).tolist()
    body = {"design": DESIGN | {"n": 16, "replications": 2}, "values": values, "bins": 256}
    with ThreadPoolExecutor(1) as pool, paused(side(running, client)):
        asked = pool.submit(client.post, "/v1/summaries?wait=300&recompute=true", json=body)
        eventually(lambda: (job := jobs()[0])["id"] != earlier and job["state"] == "succeeded")
        assert wait([asked], 0.5).not_done
    assert len(asked.result().json()["result"]["outputs"]) == 100
    assert jobs()[1]["id"] == earlier


def test_a_body_that_no_call_takes_is_not_read(client):
    with closing(HTTPConnection(client.base_url.netloc.decode(), timeout=20)) as connection:
        connection.request("GET", "/openapi.json", headers={"Content-Length": str(1 << 20)})
        assert connection.getresponse().status == 200


def test_the_side_process_is_replaced(running, client):
    first = side(running, client)
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=60) as upload:
        upload.sendall(b"POST /v1/weights HTTP/1.1\r\nHost: localhost\r\nContent-Length: 600000\r\n\r\n")
        upload.sendall(b" " * 300_000)
        eventually(lambda: sum(one.laddr.endswith("side") for one in first.net_connections("unix")) > 1)
        first.kill()
        upload.sendall(b" " * 300_000)
        assert upload.recv(1000).startswith(b"HTTP/1.1 503")
    refused(client.post("/v1/weights", content=padded({})), 422)
    assert side(running, client) != first


def test_the_api_starts_again_if_it_can_fork_no_more(running, client):
    api = running.api()
    for process in api.children(recursive=True):
        process.kill()
    api.wait(60)
    with client_for(running.url) as anew:
        refused(anew.post("/v1/weights", content=padded({})), 422)


def test_concurrent_first_calls_load_a_surrogate_once(running, surrogate, monkeypatch):
    loads, read = [], surrogates.read
    monkeypatch.setattr(surrogates, "read", lambda *arguments: loads.append(1) or read(*arguments))
    with connect(running.redis_url) as redis, ThreadPoolExecutor(12) as pool:
        models = list(pool.map(lambda _: surrogates.load(Store(redis), surrogate), range(12)))
    assert (len(loads), len(set(map(id, models)))) == (1, 1)


def test_a_column_cannot_be_copied_without_end(client):
    array = client.post("/v1/arrays", json=list(range(4096))).json()["id"]
    body = FIT | {"values": {"array": array, "columns": [0] * 900_000}}
    refused(client.post("/v1/surrogates", json=body), 422, "values.columns", "once", code="past_limit")
