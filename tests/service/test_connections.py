"""What a client can hold before its request is whole. The API's server runs here, with a short idle time."""

import asyncio
import os
import socket
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest
import uvicorn
from fastapi import FastAPI, Request

from lowdisc_app.api.connections import Connection
from lowdisc_app.api.server import Server

GET = b"GET / HTTP/1.1\r\nHost: localhost\r\n"
POST = b"POST /%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"


@pytest.fixture(scope="module")
def connect():
    app = FastAPI()
    app.state.service = SimpleNamespace(watcher=SimpleNamespace(close=lambda: None))

    @app.post("/count")
    async def count(request: Request):
        return len(await request.body())

    @app.post("/slow")
    async def slow():
        await asyncio.sleep(3)

    config = uvicorn.Config(app, http=Connection, timeout_keep_alive=2, log_config=None)
    with socket.create_server(("127.0.0.1", 0)) as listener, open(os.devnull, "wb") as unheard:
        server, address = Server(config, unheard.fileno()), listener.getsockname()
        thread = threading.Thread(target=server.run, args=([listener.dup()],))
        thread.start()

        def connect(sent):
            connection = socket.create_connection(address, timeout=30)
            connection.sendall(sent)
            return connection

        yield connect
        server.should_exit = True
        thread.join()


def until_closed(connection, trickle=b""):
    """All that the server sends, or None if it keeps the connection open."""
    received = b""
    connection.settimeout(0.1)
    with connection, suppress(ConnectionError):
        for _ in range(300):
            connection.sendall(trickle)
            with suppress(TimeoutError):
                if not (more := connection.recv(1 << 16)):
                    return received
                received += more
        return None
    return received


def test_only_a_connection_with_a_request_to_answer_stays_open(connect):
    slow, silent, half = connect(POST % (b"slow", 0)), connect(b""), connect(GET)
    unread_body, second = connect(POST % (b"none", 10**6)), connect(GET + b"\r\n")
    assert second.recv(12) == unread_body.recv(12) == b"HTTP/1.1 404"
    second.sendall(GET)
    unread_body.sendall(b"x")
    assert until_closed(connect(GET + b"X: "), trickle=b"x") == b""
    assert until_closed(silent) == until_closed(half) == b""
    assert None not in (until_closed(second), until_closed(unread_body))
    with slow:
        assert slow.recv(12) == b"HTTP/1.1 200"


def test_headers_are_limited_but_not_a_body_or_a_run_of_requests(connect):
    assert b"128 KiB" in until_closed(connect(GET + b"X: " + b"x" * (128 << 10)))
    long = (GET + b"X: " + b"x" * 60_000 + b"\r\n\r\n") * 8
    last = (POST % (b"count", 10**6)).replace(b"Host", b"Connection: close\r\nHost") + bytes(10**6)
    answers = until_closed(connect(long + last))
    assert answers.count(b"HTTP/1.1 404") == 8
    assert answers.endswith(b"1000000")
