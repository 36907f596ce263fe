"""How transfers share memory and callers take turns. The API's server runs here, with small limits."""

import asyncio
import os
import socket
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from lowdisc_app.api.connections import Connection
from lowdisc_app.api.middleware.access import Access
from lowdisc_app.api.middleware.guard import Guard
from lowdisc_app.api.server import Server
from lowdisc_app.api.sharing import turns
from lowdisc_app.api.sharing.answers import Answers
from lowdisc_app.api.sharing.bodies import spooled
from lowdisc_app.api.sharing.room import Room
from lowdisc_workers.store.callers import CALLER, Caller
from tests.service.support import eventually

MIB = 1 << 20
LARGE = bytes(range(256)) * (32 * MIB // 256) + b"end"


@pytest.fixture
def served(monkeypatch):
    """A server whose one room takes a single transfer."""
    monkeypatch.setattr("lowdisc_app.api.sharing.room.STALL_SECONDS", 0.3)
    app, access, room, begun = FastAPI(), Access(public=False), Room(MIB), []
    access.update({})
    app.state.service = SimpleNamespace(watcher=SimpleNamespace(close=lambda: None))
    app.add_middleware(Answers, room)
    app.add_middleware(Guard, access)

    @app.post("/")
    async def count(request: Request):
        begun.append(request)
        async with spooled(request, room) as file:
            return file.tell()

    @app.get("/{kind}")
    async def answer(kind: str):
        begun.append(kind)
        pieces = (LARGE[begin : begin + MIB] for begin in range(0, len(LARGE), MIB))
        return (
            StreamingResponse(pieces)
            if kind == "stream"
            else Response(LARGE if kind == "whole" else b"small")
        )

    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        unheard = stack.enter_context(open(os.devnull, "wb"))
        server = Server(uvicorn.Config(app, http=Connection, log_config=None), unheard.fileno())
        (thread := threading.Thread(target=server.run, args=([listener.dup()],))).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        url = "http://{}:{}".format(*listener.getsockname())

        def stall(line, length=0):
            connection = stack.enter_context(socket.create_connection(listener.getsockname(), timeout=30))
            connection.sendall(
                b"%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (line, length)
            )
            eventually(lambda: begun)
            return connection

        yield stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=30)), stall


@pytest.mark.parametrize("kind", [b"stream", b"whole"])
def test_a_stalled_reader_makes_way_for_another(served, kind):
    http, stall = served
    stalled = stall(b"GET /" + kind)
    received = 0
    while received < 1000:
        received += len(stalled.recv(1000))
    assert http.get("/small").content == b"small"
    assert http.get("/stream").content == http.get("/whole").content == LARGE
    while more := stalled.recv(MIB):
        received += len(more)
    assert received < len(LARGE)


def test_a_stalled_reader_goes_on_if_nobody_needs_the_room(served):
    http, _ = served
    with http.stream("GET", "/stream") as response:
        threading.Event().wait(0.6)
        assert http.get("/small").content == b"small"
        assert response.read() == LARGE


def test_a_trickling_upload_makes_way_for_another(served):
    http, stall = served
    stalled = stall(b"POST /", 2 * MIB)
    stalled.sendall(bytes(MIB))
    assert http.post("/", content=bytes(10)).json() == 10
    assert http.post("/", content=bytes(3 * MIB)).json() == 3 * MIB
    assert stalled.recv(1000).startswith(b"HTTP/1.1 408")


def test_a_silent_body_times_out(served, monkeypatch):
    monkeypatch.setattr("lowdisc_app.api.middleware.guard._STALL_SECONDS", 0.01)
    assert served[1](b"POST /", 10).recv(1000).startswith(b"HTTP/1.1 408")


def test_a_key_fills_only_half_of_a_room():
    async def admitted(room, name):
        CALLER.set(Caller(name, "member"))
        return bool((await asyncio.wait([asyncio.create_task(room.vacancy())], timeout=0.01))[0])

    async def scene():
        CALLER.set(Caller("ada", "member"))
        with (room := Room(10)).holding(5, pytest.fail):
            return [await admitted(room, name) for name in ("ada", "bob")]

    assert asyncio.run(scene()) == [False, True]


def served_in_order(names):
    async def call(lane, name):
        CALLER.set(Caller(name, "member"))
        async with lane.turn():
            await asyncio.sleep(0)
            order.append(name)

    async def scene():
        lane = turns.Turns(1)
        await asyncio.gather(*(call(lane, name) for name in names))

    order = []
    asyncio.run(scene())
    return "".join(order)


def test_callers_take_turns():
    assert served_in_order("aaaaaabbc") == "aabcabaaa"


def test_a_callers_line_has_a_limit():
    assert served_in_order("a" * (turns.MAX_WAITING + 1) + "b").index("b") == 2
    with pytest.raises(HTTPException, match="429"):
        served_in_order("a" * (turns.MAX_WAITING + 2))
