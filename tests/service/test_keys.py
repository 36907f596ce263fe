"""Several people: keys, roles and owners."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest

from benchmarks.service import run
from lowdisc_workers.store import keys
from lowdisc_workers.store.database import connect
from lowdisc_workers.store.limits import LIMITS
from tests.service.support import (
    client_for,
    endless,
    eventually,
    finished,
    fresh,
    refused,
    serving,
    under_way,
)

_ROLES = {"root": "admin", "ada": "member", "bob": "member", "ci": "read-only"}
_POINTS = "/v1/points?generator=sobol&n=4&dimension=2"


@pytest.fixture
def lab(running, client):
    """The shared service with keys, and a client for each. `client` has none."""
    with connect(running.redis_url) as redis, ExitStack() as stack:
        unowned = finished(client, fresh())["result"]
        secrets = {name: keys.create(redis, name, role) for name, role in _ROLES.items()}
        people = {name: stack.enter_context(client_for(running.url, key)) for name, key in secrets.items()}
        try:
            yield SimpleNamespace(redis=redis, secrets=secrets, unowned=unowned, **people)
        finally:
            keys.forget_all(redis)


def calls(client):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            yield method.upper(), path


def test_every_call_but_health_needs_a_key(lab, client):
    for method, path in {*calls(client), ("GET", "/added-later")} - {("GET", "/v1/health")}:
        response = client.request(method, path)
        refused(response, 401, "Authorization")
        assert response.headers["www-authenticate"] == "Bearer"
    refused(client.get(_POINTS, headers={"Authorization": "Bearer ld_00"}), 401, "unknown")
    assert {worker["name"] for worker in client.get("/v1/health").json()["workers"]} == {""}
    assert all(worker["name"] for worker in lab.ci.get("/v1/health").json()["workers"])
    assert client.get("/docs").is_success
    assert lab.ci.get(_POINTS, headers={"Host": "lab.example"}).is_success


def test_the_key_and_the_role_are_checked_before_any_body_comes(lab, client):
    def status(method, path, key):
        with closing(HTTPConnection(client.base_url.netloc.decode(), timeout=20)) as connection:
            connection.request(
                method, path, headers={"Content-Length": "1000", "Authorization": f"Bearer {key}"}
            )
            return connection.getresponse().status

    reading = {"/v1/points", "/v1/weights", "/v1/problems", "/v1/surrogates/{id}/predict"}
    for method, path in calls(client):
        if method != "GET":
            assert status(method, path, "unknown") == 401, path
            if path in reading or not path.startswith("/v1/"):
                assert lab.ci.post(path, json={}).status_code != 403, path
            else:
                assert status(method, path, lab.secrets["ci"]) == 403, path


def test_a_change_of_keys_returns_only_once_the_api_has_it(lab, running):
    api = running.api()
    with ThreadPoolExecutor(1) as pool:
        api.suspend()
        try:
            revoking = pool.submit(keys.revoke, lab.redis, "ada")
            assert wait([revoking], 0.2).not_done
        finally:
            api.resume()
    refused(lab.ada.get(_POINTS), 401, "revoked")


def test_a_read_only_key_reads_and_computes_but_changes_nothing(lab):
    body = fresh()
    job = finished(lab.ada, body)
    url, before = f"/v1/generators/{job['result']['id']}", lab.redis.get("lowdisc:used")
    assert lab.ci.get(url).json() == job["result"]
    weights = {"type": "regularity", "model": "periodic", "b": {"scale": 0.1, "decay": 3}, "p": 0.4}
    assert lab.ci.post("/v1/weights", json={"dimension": 3, "weights": weights}).status_code == 200
    for response in (
        lab.ci.post("/v1/generators", json=fresh()),
        lab.ci.post("/v1/generators", json=body),
        lab.ci.post("/v1/generators/import", json={"n": 21, "z": [1, 8]}),
        lab.ci.put(f"{url}/names/mine"),
        lab.ci.post(f"/v1/jobs/{job['id']}/cancel"),
        lab.ci.delete(url),
    ):
        refused(response, 403, "read-only")
    assert lab.redis.get("lowdisc:used") == before


def test_only_an_owner_or_an_admin_deletes(lab):
    first, second = (f"/v1/generators/{finished(lab.ada, fresh())['result']['id']}" for _ in range(2))
    refused(lab.bob.delete(first), 403, "ada")
    refused(lab.bob.delete(f"/v1/generators/{lab.unowned['id']}"), 403, "admin")
    assert (lab.ada.delete(first).status_code, lab.root.delete(second).status_code) == (204, 204)
    assert (lab.ada.get(first).status_code, lab.ada.get(second).status_code) == (404, 404)


@pytest.mark.parametrize("imported", [False, True])
def test_a_shared_result_stays_until_its_last_owner_deletes_it(lab, imported):
    def make(http):
        if imported:
            return http.post("/v1/generators/import", json={"n": 89, "z": [1, 34, 2]}).json()
        return finished(http, body)["result"]

    body = fresh()
    url = f"/v1/generators/{make(lab.ada)['id']}"
    assert make(lab.bob)["owners"] == ["ada", "bob"]
    assert lab.ada.delete(url).status_code == 204
    assert lab.bob.get(url).json()["owners"] == ["bob"]
    refused(lab.ada.delete(url), 403, "bob")
    assert (lab.bob.delete(url).status_code, lab.bob.get(url).status_code) == (204, 404)


def test_cancelling_never_takes_a_job_from_another(lab):
    body = endless()
    cancel = f"/v1/jobs/{under_way(lab.ada, body)['id']}/cancel"
    refused(lab.bob.post(cancel), 403, "ada")
    for http in (lab.bob, lab.root):
        http.post("/v1/generators", json=body)
    for http, left in ((lab.ada, ["bob", "root"]), (lab.root, ["bob"])):
        job = http.post(cancel).json()
        assert (job["state"], job["owners"]) == ("running", left)
    assert lab.bob.post(cancel).json()["state"] == "cancelled"
    other = under_way(lab.ada, endless())
    assert lab.root.post(f"/v1/jobs/{other['id']}/cancel").json()["state"] == "cancelled"


def test_each_key_has_its_own_limit_of_jobs(lab):
    usual = lab.redis.hget(LIMITS, "queued")
    lab.redis.hset(LIMITS, "queued", 2)
    try:
        bodies = [endless(), endless()]
        first, _ = (lab.ada.post("/v1/generators", json=body).json() for body in bodies)
        response = lab.ada.post("/v1/generators", json=fresh())
        refused(response, 429, "2 unfinished")
        assert response.headers["retry-after"]
        assert lab.ada.post("/v1/generators", json=bodies[0]).json()["id"] == first["id"]
        finished(lab.bob, fresh())
        lab.ada.post(f"/v1/jobs/{first['id']}/cancel")
        finished(lab.ada, fresh())
    finally:
        lab.redis.hset(LIMITS, "queued", usual)


def test_keys_are_neither_stored_nor_logged(lab, running):
    job = finished(lab.ada, fresh())
    lab.ada.delete(f"/v1/generators/{lab.secrets['ada']}")
    for path in [running.log, *(path for path in running.data_dir.rglob("*") if path.is_file())]:
        with suppress(FileNotFoundError):  # Redis has compacted its log.
            assert not keys.SECRET.search(path.read_text("latin-1")), path

    def lines():
        found = [json.loads(line) for line in running.log.read_text().splitlines() if job["id"] in line]
        return len(found) == 2 and {line["message"]: line for line in found}

    logged = eventually(lines)
    assert (logged["job accepted"]["caller"], logged["job succeeded"]["job"]) == ("ada", job["id"])


def test_keys_from_the_command_line_open_the_service_to_the_network(tmp_path):
    """The directory's path is too long for a socket, and the first key is made with no service running."""
    data_dir = tmp_path / ("long" * 30)
    where = ("--data-dir", data_dir)
    key = run("keys", "create", "ada", *where)
    with (
        serving(data_dir, "--host", "0.0.0.0", "--workers", 0) as service,
        client_for(service.url.replace("0.0.0.0", "127.0.0.1"), key) as client,
    ):
        assert client.get(_POINTS).is_success
        with pytest.raises(RuntimeError, match="revoke it first"):
            run("keys", "create", "ada", *where)
        run("keys", "revoke", "ada", *where)
        refused(client.get(_POINTS), 401, "revoked")
        assert "revoked" in run("keys", "list", *where)
        run("keys", "forget-all", *where)
        refused(client.get(_POINTS), 401, "unknown")
