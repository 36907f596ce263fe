"""Small requests beside costly and stalled ones: `python -m benchmarks.proofs.crowd [SECONDS]`.

The small ones come from a process of their own, so that the crowd's threads do not delay them.
"""

import itertools
import json
import socket
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from multiprocessing import get_context
from typing import Any

import numpy as np

from benchmarks.proofs import Figures, expect, mebibytes, peak_rise, result_id, show
from benchmarks.service import Running, client_for, temporary

_SMALL = ("/v1/health", "/v1/points?generator=sobol&n=1024&dimension=8&seed=1&format=npy", "/v1/jobs?limit=5")
_ENDLESS = "/v1/points?generator=sobol&n=1073741824&seed=1"
_ALGEBRAIC = {"problem": {"name": "algebraic"}}


def _call(connection: HTTPConnection, path: str, body: bytes | None = None) -> int:
    connection.request("POST" if body else "GET", path, body)
    response = connection.getresponse()
    response.read()
    return response.status


def _small_requests(address: str, seconds: float) -> list[float]:
    times, until = [], time.monotonic() + seconds
    with closing(HTTPConnection(address)) as connection:
        for path in itertools.cycle(_SMALL):
            began = time.monotonic()
            if began > until:
                break
            expect(_call(connection, path) == 200, f"{path} failed")
            times.append(time.monotonic() - began)
            time.sleep(0.01)
    return times


def _costly(running: Running) -> dict[str, tuple[int, str, Any]]:
    """By name: how many clients send it again and again, its path, and its body."""
    wide = {"generator": "sobol", "n": 65536, "dimension": 4000, "seed": 1}
    large = {"generator": "lattice2", "n": 1 << 22, "dimension": 4, "seed": 1}
    paths = wide | {"generator": "lattice2", "n": 256, "measure": "brownian"}
    with client_for(running.url) as client:
        fits = (
            {"method": "kernel", "design": large, "values": _ALGEBRAIC},
            {"family": "fast", "design": paths, "values": np.random.default_rng(0).random(256).tolist()},
        )
        heavy, brownian = (
            f"/v1/surrogates/{result_id(client, '/v1/surrogates', fit)}/predict" for fit in fits
        )
        column = client.post("/v1/arrays", json=list(range(1024))).json()["id"]
    repeated = {"array": column, "columns": [0] * 900_000}
    study = {"problem": {"name": "elliptic"}, "dimension": 100, "n": {"from": 16, "to": 1 << 30}}
    return {
        "a misshapen x": (1, "/v1/surrogates", {"design": wide, "x": [[0.5]], "values": [1.0]}),
        "900,000 columns": (1, "/v1/surrogates", {"design": large | {"n": 1024}, "values": repeated}),
        "a Brownian gradient": (1, brownian, {"x": [[0.0] * 4000], "gradient": True}),
        "a large study": (1, "/v1/studies", study | {"methods": ["lattice", "sobol"]}),
        "30 MiB of JSON": (1, "/v1/arrays", [[0.5]] * (30 * 2**20 // 7)),
        "predictions of a large surrogate": (64, heavy, {"x": [[0.1, 0.2, 0.3, 0.4]] * 4}),
    }


def _stall(address: str, stack: ExitStack) -> list[socket.socket]:
    """Open connections that hold what they can. Returns those of the uploads."""
    host, _, port = address.rpartition(":")

    def send(text: str, more: bytes = b"") -> socket.socket:
        connection = stack.enter_context(socket.create_connection((host, int(port))))
        connection.sendall(text.replace("HOST", "HTTP/1.1\r\nHost: localhost\r\n").encode() + more)
        return connection

    for dimension, format_, _ in itertools.product((8, 1000, 4000), ("npy", "csv"), range(5)):
        send(f"GET {_ENDLESS}&dimension={dimension}&format={format_} HOST\r\n")
        send("GET /v1/health HOST")
    return [
        send(f"POST /v1/arrays HOSTContent-Length: {64 << 20}\r\n\r\n", b"1\n" * (30 << 20)) for _ in range(9)
    ]


def crowd(running: Running, seconds: float) -> Figures:
    address, api, costly = running.url.removeprefix("http://"), running.api(), _costly(running)
    statuses: dict[str, Counter[int]] = {name: Counter() for name in costly}

    def repeat(name: str, path: str, body: bytes, going: Callable[[], bool]) -> None:
        with closing(HTTPConnection(address)) as connection:
            while going() or not statuses[name]:
                statuses[name][_call(connection, path, body)] += 1

    before, rise, together = mebibytes(api), peak_rise(api), 0.0
    with (
        ExitStack() as stack,
        ProcessPoolExecutor(1, get_context("spawn")) as apart,
        ThreadPoolExecutor(80) as pool,
    ):
        bodies = {name: json.dumps(body).encode() for name, (_, _, body) in costly.items()}
        idle = apart.submit(_small_requests, address, 2).result()
        uploads = _stall(address, stack)
        small = apart.submit(_small_requests, address, seconds)
        crowding = [
            pool.submit(repeat, name, path, bodies[name], lambda: not small.done())
            for name, (clients, path, _) in costly.items()
            for _ in range(clients)
        ]
        while not all(one.done() for one in crowding):
            for upload in uploads:
                upload.send(b"1\n")
            shares = (one.memory_full_info().pss for one in (api, *api.children(recursive=True)))
            together = max(together, sum(shares) / 2**20)
            time.sleep(0.25)
        for one in crowding:
            one.result()
    expect(all(max(found) < 500 for found in statuses.values()), f"some failed: {statuses}")

    def spread(times: list[float]) -> str:
        return ", ".join(f"{value:.1f} ms" for value in np.quantile(times, [0.5, 0.99, 1]) * 1e3)

    return {
        "small requests alone: median, p99, most": spread(idle),
        "beside the crowd": spread(small.result()),
        "peak memory of the main process": f"{before + rise():.0f} MiB",
        "and of all the API's processes together": f"{together:.0f} MiB",
        **{f"{name}: answers by status": dict(found) for name, found in statuses.items()},
    }


def main(seconds: int = 30) -> None:
    with temporary() as running:
        show(crowd(running, seconds))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
