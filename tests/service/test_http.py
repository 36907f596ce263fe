import json
from math import inf, nan

import pytest

from lowdisc.client.transport import MAX_BODY
from lowdisc_app.api.routing import MAX_JSON_VALUES
from tests.service.support import fresh, refused


def test_health_lists_warm_workers(client):
    workers = client.get("/v1/health").json()["workers"]
    assert {(w["quick"], w["state"]) for w in workers if w["device"] == "cpu"} == {
        (False, "ready"),
        (True, "ready"),
    }


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "localhost.example.org"},
        {"Host": "127.0.0.1@example.org"},
        {"Origin": "https://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_other_sites_are_refused(client, headers):
    refused(client.post("/v1/generators", json=fresh(), headers=headers), 403, *headers)


@pytest.mark.parametrize("host", ["localhost:9000", "[::1]:8000", "127.0.0.1"])
def test_local_pages_and_tunnels_are_served(client, host):
    assert client.get("/v1/health", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_a_jobs_id_in_place_of_its_results(client):
    job = client.post("/v1/generators?wait=300", json=fresh()).json()
    refused(client.get("/v1/points", params={"generator": job["id"]}), 404, "result.id")


def test_json_needs_no_content_type(client):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    response = client.post("/v1/generators?wait=300", content=json.dumps(fresh()), headers=form)
    assert response.json()["state"] == "succeeded"


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 422, ["body"]),
        (b"[]", 422, ["body"]),
        (b'{"n": 8,', 400, ["JSON", "line 1"]),
        (b'{"n": NaN}', 422, ["n: ", "finite"]),
        (fresh() | {"weights": {"type": "product", "gamma": [1, inf, nan]}}, 422, ["gamma[1]: ", "finite"]),
        (b'{"n": 8, "dimension": 1, "n": 16}', 400, ["'n'", "twice"]),
        (b'{"weights": {"gamma": [1], "g\\u0061mma": [2]}}', 400, ["'gamma'", "twice"]),
        (b"\xff\xfe", 400, ["JSON"]),
        (b"[" * 5000, 400, ["recursion limit"]),
        (b"[" + b"0," * MAX_JSON_VALUES + b"0]", 413, ["values"]),
        (fresh(dimensions=3), 422, ["dimensions: unknown field"]),
        (fresh() | {"weights": {"type": "pod", "gamma": {"decay": 2}}}, 422, ["weights.order: "]),
        (fresh() | {f"x{i}": 0 for i in range(1000)}, 422, ["x4: ", " more"]),
        (fresh() | {"weights": {"gamma": [1, 1, 1]}}, 422, ["weights.type: Field required"]),
        (fresh() | {"weights": [1, 1, 1]}, 422, ["weights: ", "an object with fields, {"]),
        (fresh() | {"weights": {"type": "product", "gamma": 0.5}}, 422, ["weights.gamma: ", "a list"]),
        (fresh(n=1), 422, ["n: ", "2"]),
        (fresh(n=100, n_min=4), 422, ["n_min", "powers of 2"]),
        (fresh() | {"weights": {"type": "product", "gamma": [1, -1, 1]}}, 422, ["weights.gamma[1]: "]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_bodies(client, body, status, words):
    content = body if isinstance(body, bytes) else json.dumps(body)
    refused(client.post("/v1/generators", content=content), status, *words)


@pytest.mark.parametrize("path", ["/v1/generators", "/v1/generators/import"])
@pytest.mark.parametrize("declared", [True, False])
def test_an_oversize_body_is_refused(client, path, declared):
    body = b" " * (MAX_BODY + 1)
    refused(client.post(path, content=body if declared else iter([body])), 413, "MiB", code="past_limit")


def test_unknown_parameters_and_paths(client):
    refused(client.post("/v1/generators?wiat=1", json=fresh()), 422, "wiat", "wait")
    refused(client.get("/v1/health?x=1"), 422, "x")
    refused(client.get("/v1/generators?n=1&n=2"), 422, "once")
    refused(client.get("/v1/nothing"), 404, "/docs", code="not_found")
    refused(client.patch("/v1/jobs"), 405, "PATCH")


def test_a_405_lists_every_method_of_its_path(client):
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        allowed = set(client.patch(path).headers["Allow"].split(", ")) - {"HEAD"}
        also_an_id = path in ("/v1/generators/import", "/v1/studies/multilevel")
        assert allowed == {*map(str.upper, operations), *(["GET", "DELETE"] if also_an_id else [])}


def test_the_api_describes_itself_without_the_internet(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {"/v1/generators", "/v1/generators/import", "/v1/points", "/v1/jobs/{id}/events"} <= set(paths)
    assert "ConstructionRequest" in str(paths["/v1/generators"]["post"]["requestBody"])
    page = client.get("/docs").text
    assert "swagger-ui" in page
    assert "https://" not in page
