"""Large arrays in and out, beside a bare uvicorn server that copies the same bytes with the same Redis.

python -m benchmarks.arrays [MIB [REPEATS]]
"""

import json
import socket
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import uvicorn
from redis import Redis
from starlette.types import Receive, Scope, Send

from benchmarks.service import temporary
from lowdisc import Client
from lowdisc_workers.store.drafts import CHUNK


def _serve_bare(listener: socket.socket, redis_url: str) -> None:
    """POST stores the body in chunks, GET returns it, and DELETE drops it. Nothing is checked or hashed."""
    redis, names = Redis.from_url(redis_url), list[str]()

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        held, more = bytearray(), scope["method"] == "POST"
        while more:
            message = await receive()
            held += message["body"]
            more = message["more_body"]
            while len(held) >= CHUNK or (held and not more):
                names.append(f"bare:{len(names)}")
                redis.set(names[-1], memoryview(held[:CHUNK]))
                del held[:CHUNK]
        if scope["method"] == "DELETE":
            redis.unlink(*names)
            names.clear()
        wanted = names if scope["method"] == "GET" else []
        size = (len(wanted) - 1) * CHUNK + redis.strlen(wanted[-1]) if wanted else 0
        await send(
            {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % size)]}
        )
        for name in wanted:
            await send({"type": "http.response.body", "body": redis.get(name), "more_body": True})
        await send({"type": "http.response.body"})

    uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off")).run([listener])


@contextmanager
def _bare(redis_url: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = get_context("spawn").Process(target=_serve_bare, args=(listener, redis_url))
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.terminate()
            process.join()


def _call(url: str, method: str, path: str, file: Path | None = None) -> bytes:
    """As cheap a client as curl. It returns the last part of the answer."""
    with closing(HTTPConnection(url.removeprefix("http://"), blocksize=1 << 19)) as link:
        if file:
            with file.open("rb") as body:
                link.request(method, path, body, {"Content-Length": str(file.stat().st_size)})
        else:
            link.request(method, path)
        answer, buffer, last = link.getresponse(), bytearray(1 << 19), 0
        while size := answer.readinto(buffer):
            last = size
        if answer.status >= 300:
            raise RuntimeError(buffer[:last].decode())
        return bytes(buffer[:last])


def _keep(url: str) -> None:
    """Download into memory, as `Client.array` must."""
    with closing(HTTPConnection(url.removeprefix("http://"))) as link:
        link.request("GET", "/")
        answer = link.getresponse()
        answer.readinto(np.empty(answer.length or 0, np.uint8).data)


@contextmanager
def _growth(process: psutil.Process) -> Iterator[list[int]]:
    """Collects how far the process's memory is above what it was at first."""
    first, seen, done = process.memory_info().rss, [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            seen.append(process.memory_info().rss - first)

    threading.Thread(target=watch).start()
    try:
        yield seen
    finally:
        done.set()


def main(mebibytes: int = 512, repeats: int = 3) -> None:
    rates = defaultdict[tuple[str, str], list[float]](list)

    def timed(way: str, who: str, call: Callable[..., object], *arguments: object) -> object:
        began, found = time.perf_counter(), call(*arguments)
        rates[way, who].append(mebibytes / (time.perf_counter() - began))
        return found

    with (
        temporary() as running,
        _bare(running.redis_url) as bare,
        tempfile.TemporaryDirectory() as folder,
        Client(running.url, "", progress=False) as client,
        _growth(running.api()) as growth,
    ):
        # A rewrite of the log would slow whichever copy it happened to meet.
        Redis.from_url(running.redis_url).config_set("auto-aof-rewrite-percentage", 0)
        array, file = np.random.default_rng(0).random((mebibytes * 32, 4096)), Path(folder, "field.npy")
        np.save(file, array)
        _call(bare, "GET", "/")
        for _ in range(repeats):
            timed("upload", "bare", _call, bare, "POST", "/", file)
            timed("download", "bare", _call, bare, "GET", "/")
            timed("download", "bare, kept", _keep, bare)
            _call(bare, "DELETE", "/")
            answer = timed("upload", "HTTP", _call, running.url, "POST", "/v1/arrays", file)
            id_ = json.loads(answer)["id"]  # type: ignore[arg-type]
            timed("download", "HTTP", _call, running.url, "GET", f"/v1/arrays/{id_}?format=npy")
            client.delete("arrays", id_)
            timed("upload", "client", client.upload, array)
            if not np.array_equal(timed("download", "client", client.array, id_), array):  # type: ignore[arg-type]
                raise RuntimeError("the array came back changed")
            client.delete("arrays", id_)
    print(f"| {mebibytes} MiB | MiB/s | bare | share |\n|---|--:|--:|--:|")
    for way, who in product(("upload", "download"), ("HTTP", "client")):
        ours = median(rates[way, who])
        base = median(rates[way, "bare, kept" if (way, who) == ("download", "client") else "bare"])
        print(f"| {way}, {who} | {ours:.0f} | {base:.0f} | {ours / base:.0%} |")
    print(f"\nThe API's memory grew by at most {max(growth) / 2**20:.0f} MiB.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
