"""Retries and errors, against a server that follows a script."""

import io
import json
import pickle
import socket
import subprocess
import sys
import threading
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

import lowdisc
from lowdisc import Client, errors
from lowdisc.client import transport

JOB = {"id": "j", "kind": "generator", "state": "succeeded", "progress": 1, "result": {}, "error": None}
JOB |= {"device": "cpu", "seconds": 1, "attempts": 1, "created_at": "2026-01-01T00:00:00Z", "owners": []}
DROP = None
NOW = 1_800_000_000


def ok(body=JOB, **headers):
    return 200, headers, body if isinstance(body, bytes) else json.dumps(body).encode()


def problem(status, **headers):
    return status, {"Content-Type": "application/problem+json", **headers}, b'{"detail": "the cause"}'


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


class Scripted(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        script = self.server.script
        if step := script.pop(0) if len(script) > 1 else script[0]:
            status, headers, body = step
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Pauses are recorded, and pass at once."""
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.seen, server.pauses = [], []
        clock = SimpleNamespace(
            sleep=server.pauses.append, monotonic=lambda: sum(server.pauses), time=lambda: NOW
        )
        monkeypatch.setattr(transport, "time", clock)
        monkeypatch.setattr(transport, "random", SimpleNamespace(uniform=max))
        monkeypatch.delenv("LOWDISC_KEY", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        with Client(server.url) as server.client:
            yield server
        server.shutdown()


@pytest.mark.parametrize("failure", [DROP, problem(503), problem(429), (502, {}, b"<html>")])
def test_a_job_request_is_repeated(server, failure):
    server.script = [failure, failure, ok()]
    assert server.client.submit("generators", n=8).id == "j"
    assert len(server.seen) == 3


@pytest.mark.parametrize("failure", [DROP, problem(503)])
@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.submit("generators", recompute=True),
        lambda client: client.delete("arrays", "a"),
        lambda client: client.cancel("j"),
    ],
)
def test_what_may_have_acted_is_not_repeated(server, call, failure):
    server.script = [problem(429), failure, ok()]
    with pytest.raises(lowdisc.Unavailable):
        call(server.client)
    assert len(server.seen) == 2


def test_retry_after_is_honoured(server):
    date = formatdate(NOW + 12, usegmt=True)
    server.script = [problem(429, **{"Retry-After": "7"}), problem(503, **{"Retry-After": date}), ok()]
    server.client.job("j")
    assert server.pauses == [7, 12]


def test_the_time_is_bounded(server):
    server.script = [problem(503)]
    with pytest.raises(lowdisc.Unavailable, match="the cause"):
        server.client.health()
    assert 25 <= sum(server.pauses) <= 30
    assert len(server.seen) < 20


def test_a_retry_after_past_the_bound_fails_at_once(server):
    server.script = [problem(429, **{"Retry-After": "3600"})]
    with pytest.raises(lowdisc.Unavailable):
        server.client.health()
    assert server.pauses == []


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (400, lowdisc.InvalidRequest),
        (401, errors.Unauthorized),
        (403, lowdisc.Forbidden),
        (404, lowdisc.NotFound),
        (409, lowdisc.Conflict),
        (413, errors.PastLimit),
        (422, lowdisc.InvalidRequest),
        (500, lowdisc.LowdiscError),
        (507, lowdisc.StoreFull),
    ],
)
def test_a_refusal_is_raised_at_once(server, status, kind):
    server.script = [problem(status)]
    with pytest.raises(kind, match="the cause") as raised:
        server.client.health()
    assert (type(raised.value), len(server.seen)) == (kind, 1)


@pytest.mark.parametrize(
    ("code", "kind"), [("name_taken", errors.NameTaken), ("of_a_later_release", errors.Conflict)]
)
def test_a_problems_type_chooses_the_class(server, code, kind):
    body = json.dumps({"type": f"urn:lowdisc:{code}", "detail": "the cause"}).encode()
    server.script = [(*problem(409)[:2], body)]
    with pytest.raises(kind) as raised:
        server.client.health()
    assert type(raised.value) is kind


def test_a_failed_job_has_the_class_of_its_cause(server):
    server.script = [ok(JOB | {"state": "failed", "error": "why", "error_type": "urn:lowdisc:past_limit"})]
    with pytest.raises(errors.PastLimit, match="why") as raised:
        server.client.construct(n=8, dimension=1, weights={"type": "product", "gamma": [1]})
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert isinstance(error, lowdisc.JobFailed)
        assert (type(error), error.code) == (type(raised.value), "past_limit")


@pytest.mark.parametrize("answer", [ok(b"<html>"), (404, {}, b""), (302, {"Location": "/login"}, b"")])
def test_another_kind_of_server_is_named(server, answer):
    server.script = [answer]
    for call in (server.client.health, lambda: server.client.points("sobol")):
        with pytest.raises(lowdisc.LowdiscError, match="address of a Lowdisc service"):
            call()


def test_a_generator_of_another_release_opens(server):
    stored = {"id": "g", "kind": "lattice", "n": 13, "dimension": 2, "z": [1, 5], "later": 1}
    server.script = [ok(stored | {"names": [], "origin": "constructed", "request": {"space": "later"}})]
    generator = server.client.generator("g")
    assert (generator.z, generator.later, generator.request) == ((1, 5), 1, None)


def test_a_failed_job_raises(server):
    server.script = [ok(JOB | {"state": "running"}), ok(JOB | {"state": "failed", "error": "why"})]
    with pytest.raises(lowdisc.JobFailed, match="job j failed: why"):
        server.client.run("generators")


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("size", [600, 600_000])
def test_a_broken_array_is_fetched_again(server, size, known):
    array = np.arange(size, dtype=float).reshape(-1, 3)
    whole = npy(array)
    length = {"Content-Length": len(whole)}
    server.script = [ok(whole[:-999], **length), ok(whole, **length if known else {"Content-Length": None})]
    np.testing.assert_array_equal(server.client.points("sobol"), array)


def test_a_broken_stream_is_not_written_twice(server):
    server.script, file = [ok(b"half", **{"Content-Length": 8}), ok(b"halfrest")], io.BytesIO()
    with pytest.raises(lowdisc.Unavailable, match="broke off"):
        server.client.transport.download("/v1/points", {}, file)
    assert file.getvalue() == b"half"


def test_an_absent_service_fails_at_once(server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = Client(f"http://ada:secret@127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(lowdisc.Unavailable, match="lowdisc serve") as raised:
            client.health()
    assert server.pauses == []
    assert "secret" not in f"{raised.value} {client}"


def test_the_address_and_the_key_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("LOWDISC_URL", f"{server.url}/lab/")
    monkeypatch.setenv("LOWDISC_KEY", "secret\n")
    server.script = [ok()]
    Client().job("j")
    assert (server.seen[0].path, server.seen[0].headers["Authorization"]) == (
        "/lab/v1/jobs/j",
        "Bearer secret",
    )


@pytest.mark.parametrize("name", ["", "..", "a/names/b", "a?b", "a b"])
def test_a_name_cannot_lead_to_another_call(server, name):
    with pytest.raises(lowdisc.InvalidRequest, match="no id or name"):
        server.client.delete("generators", name)
    assert server.seen == []


def test_bad_settings_are_refused(server):
    with pytest.raises(lowdisc.InvalidRequest, match="url"):
        Client(server.url.removeprefix("http://"))
    with pytest.raises(lowdisc.InvalidRequest, match="key") as raised:
        Client(server.url, "two\nsecrets")
    assert "secrets" not in str(raised.value)
    with pytest.raises(lowdisc.InvalidRequest, match="finite"):
        server.client.submit("integrals", abs_tol=np.nan)


def test_the_client_loads_no_numba():
    code = (
        "import sys, lowdisc_app.cli.main; assert 'httpx' not in sys.modules;"
        "import lowdisc.client.jobs; assert 'numpy' not in sys.modules;"
        "from lowdisc import Client; import lowdisc.surrogates.methods;"
        "assert not {'numba', 'fastapi', 'redis'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_public_name_exists():
    for package in (lowdisc, lowdisc.client):
        assert all(callable(getattr(package, name)) for name in package.__all__ if name != "__version__")
        assert not hasattr(package, "missing")
