"""GET /v1/points on a real service."""

import hashlib
import io
import time
from contextlib import ExitStack

import numpy as np
import pytest

from lowdisc.generators import Lattice
from lowdisc.points.design import Design
from lowdisc.points.generate import points
from tests.service.support import eventually, refused

SOBOL = {"generator": "sobol", "n": 64, "dimension": 3, "seed": 0}
ENDLESS = {"generator": "sobol", "n": 2**32, "dimension": 64, "seed": 0}


def get(client, headers=None, **design):
    return client.get("/v1/points", params=design, headers=headers)


def read(response, format, dtype):
    assert response.status_code == 200, response.text
    if format == "json":
        return np.array(response.json()["points"])
    if format == "csv":
        return np.loadtxt(io.BytesIO(response.content), delimiter=",")
    assert int(response.headers["content-length"]) == len(response.content)
    return (
        np.load(io.BytesIO(response.content)) if format == "npy" else np.frombuffer(response.content, dtype)
    )


@pytest.mark.parametrize("format", ["json", "csv", "npy", "raw"])
@pytest.mark.parametrize(
    "design",
    [
        {"n": 64, "dimension": 3, "order": "gray", "dtype": "float32"},
        {"n": 2**16, "dimension": 3, "seed": 0, "start": 7, "replications": 2},
        {"n": 16, "dimension": 5, "seed": 2**64 - 1, "replications": 2000, "measure": "normal"},
    ],
)
def test_the_service_sends_the_librarys_points(client, format, design):
    expected = points("sobol", **design)
    x = read(get(client, generator="sobol", format=format, **design), format, expected.dtype)
    shape = {"csv": (-1, design["dimension"]), "raw": -1}.get(format, expected.shape)
    np.testing.assert_array_equal(x, expected.reshape(shape))


def test_a_long_stream_has_every_block(client):
    design = {"n": 2**16, "dimension": 64, "seed": 3}
    response = get(client, generator="sobol", format="raw", **design)
    assert hashlib.sha256(response.content).digest() == hashlib.sha256(points("sobol", **design)).digest()


def test_a_stored_generator_with_a_shift_and_a_box(client):
    stored = client.post("/v1/generators/import", json={"n": 13, "z": [1, 5]}).json()["id"]
    design = {"shift": "0.25,0.5", "lower": -1, "upper": [2, 3]}
    expected = points(Lattice(n=13, dimension=2, z=(1, 5)), **design)
    assert get(client, generator=stored, **design).json() == {"points": expected.tolist()}


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({"generator": "nothing"}, 404, ["nothing"]),
        ({"dimension": 21202}, 422, ["dimension", "21201"]),
        ({"randomize": "shfit"}, 422, ["randomize", "lms", "owen"]),
        ({"sed": 1}, 422, ["sed", "unknown"]),
        ({"seed": [1, 2]}, 422, ["seed", "once"]),
        ({"generator": []}, 422, ["generator", "required"]),
        ({"construction": "pca"}, 422, ["construction", "brownian"]),
        ({"n": "many"}, 422, ["n:"]),
        ({"n": 2**62}, 422, ["limit", "slices"]),
        ({"lower": "0,x,1"}, 422, ["lower"]),
        ({"lower": 1, "format": "npy", "n": 2**20}, 422, ["less than upper"]),
        ({"seed": [], "measure": "normal", "n": 2**20}, 422, ["seed"]),
    ],
)
def test_a_refusal_comes_before_the_first_byte(client, changes, status, words):
    refused(get(client, **SOBOL | changes), status, *words)


@pytest.mark.parametrize(
    ("changes", "strong"),
    [
        ({"format": "npy"}, True),
        ({"format": "raw", "transform": "tent", "upper": 3, "dtype": "float32"}, True),
        ({"format": "json"}, False),
        ({"format": "csv"}, False),
        *(({"format": "npy", "measure": measure}, False) for measure in ("normal", "chebyshev", "brownian")),
    ],
)
def test_conditional_requests(client, changes, strong):
    design = SOBOL | changes
    tag = get(client, **design).headers["etag"]
    assert tag.startswith('"' if strong else 'W/"')
    for header in (tag, f'"other", W/{tag.removeprefix("W/")}', "*"):
        response = get(client, {"If-None-Match": header}, **design)
        assert (response.status_code, response.content, response.headers["etag"]) == (304, b"", tag)
    assert get(client, {"If-None-Match": tag}, **design | {"seed": 1}).status_code == 200
    assert get(client, {"If-Match": tag}, **design).status_code == (200 if strong else 412)
    refused(get(client, {"If-Match": '"other"'}, **design), 412, "If-Match")


def test_a_url_keeps_its_bytes_and_its_etag(client):
    response = get(client, **SOBOL, format="npy")
    assert hashlib.sha256(response.content).hexdigest()[:32] == "dbf92828cbd66ffa86fc430b23cb391b"
    assert response.headers["etag"] == '"07746a3c3de02d7efb5e1fcf8e06e565"'


def test_openapi_lists_every_parameter(client):
    parameters = client.get("/openapi.json").json()["paths"]["/v1/points"]["get"]["parameters"]
    assert [p["name"] for p in parameters if p["description"]] == list(Design.model_fields)[
        2:
    ]  # Not the inputs.
    assert [p["name"] for p in parameters if p["required"]] == ["generator"]


def test_head_gives_the_size_without_the_points(client):
    response = client.head("/v1/points", params=ENDLESS | {"format": "raw"})
    assert (response.status_code, response.headers["content-length"]) == (200, str(8 * 64 * 2**32))


@pytest.mark.parametrize("format", ["raw", "json"])
def test_stalled_or_vanished_clients_cost_nothing_and_block_nobody(running, client, format):
    api = running.api()

    def idle():
        before = sum(api.cpu_times()[:2])
        time.sleep(0.25)
        return sum(api.cpu_times()[:2]) - before < 0.03

    get(client, **SOBOL)
    memory = api.memory_info().rss
    with ExitStack() as stack:
        streams = [client.stream("GET", "/v1/points", params=ENDLESS | {"format": format}) for _ in range(8)]
        readers = [stack.enter_context(stream).iter_raw() for stream in streams]
        received = 0
        while received < (400 if format == "raw" else 120) << 20:
            received += len(next(readers[0]))
        eventually(idle)
        assert api.memory_info().rss - memory < 100 << 20
        assert get(client, **SOBOL).status_code == 200
    eventually(idle)
