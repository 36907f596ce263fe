"""Mixed work from many clients: `python -m benchmarks.proofs.load [SECONDS [CLIENTS [PAUSE_MS]]]`.

Each client has a key and a connection of its own, and pauses for a random time, by default a quarter of a
second on average, between tasks. A long construction runs throughout. The clients share the service's
machine, so their own work is in the figures.
"""

import itertools
import json
import random
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from typing import Any

import numpy as np

from benchmarks.proofs import Figures, answered, construction, expect, mebibytes, show
from benchmarks.service import Running, client_for, eventually, temporary
from lowdisc_workers.store import keys
from lowdisc_workers.store.database import connect

_TASKS = {
    "points": 40,
    "generator": 15,
    "job": 15,
    "search": 8,
    "health": 7,
    "tiny": 8,
    "store": 6,
    "stream": 1,
}
_NOT_SMALL = {"tiny job, to its result": "tiny", "stream of 8 MiB": "stream"}
_PROCESSES = {"API": "lowdisc_app.api.server", "workers": "lowdisc_workers.", "Redis": "unixsocket"}

_numbers = itertools.count(1)


class _Client:
    def __init__(self, url: str, key: str, generator: str, job: str, seed: int) -> None:
        self.connection = HTTPConnection(url.removeprefix("http://"), timeout=60)
        self.headers = {"Authorization": f"Bearer {key}"}
        self.generator, self.job, self.chance = generator, job, random.Random(seed)
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)

    def call(self, task: str, method: str, path: str, body: Any = None) -> bytes:
        began = time.perf_counter()
        self.connection.request(method, path, body and json.dumps(body).encode(), self.headers)
        response = self.connection.getresponse()
        content = response.read()
        self.seconds[task].append(time.perf_counter() - began)
        expect(
            response.status in (200, 201, 204), f"{method} {path} gave {response.status}: {content[:300]!r}"
        )
        return content

    def do(self, task: str) -> None:
        points = f"/v1/points?format=npy&seed={self.chance.getrandbits(32)}&generator="
        reads = {
            "points": f"{points}{self.chance.choice(['sobol', self.generator])}&n=1024&dimension=8",
            "stream": f"{points}sobol&n=65536&dimension=16",
            "generator": f"/v1/generators/{self.generator}",
            "job": f"/v1/jobs/{self.job}",
            "search": "/v1/generators?kind=lattice&limit=10",
            "health": "/v1/health",
        }
        if task in reads:
            self.call(task, "GET", reads[task])
            return
        if task == "tiny":
            made = json.loads(self.call(task, "POST", "/v1/generators?wait=60", construction(next(_numbers))))
            expect(made["state"] == "succeeded", f"a tiny job did not succeed: {made}")
            made = made["result"]
        else:
            vector = {"n": 1 << 30, "z": [1, 2 * next(_numbers) + 1]}
            made = json.loads(self.call(task, "POST", "/v1/generators/import", vector))
        self.call("delete", "DELETE", f"/v1/generators/{made['id']}")

    def work(self, until: float, pause: float) -> None:
        with closing(self.connection):
            while time.monotonic() < until:
                time.sleep(self.chance.uniform(0, 2 * pause))
                self.do(self.chance.choices(list(_TASKS), list(_TASKS.values()))[0])


def _spread(seconds: list[float]) -> str:
    median, high = np.quantile(seconds, [0.5, 0.99]) * 1e3
    return f"{median:.1f} ms, {high:.1f} ms"


def load(running: Running, seconds: float, count: int, pause: float) -> Figures:
    """Leaves `running` without keys, as it found it."""
    with connect(running.redis_url) as redis:
        secrets = [keys.create(redis, f"client-{number}", "member") for number in range(count)]
        try:
            return _load(running, secrets, seconds, pause)
        finally:
            keys.forget_all(redis)


def _load(running: Running, secrets: list[str], seconds: float, pause: float) -> Figures:
    with client_for(running.url, secrets[-1]) as http:
        generator = answered(http.post("/v1/generators?wait=60", json=construction(0, 1024, 8)), 200)[
            "result"
        ]
        job = answered(http.post("/v1/generators", json=construction(0, 1 << 23, 50_000)), 202)
        eventually(lambda: http.get(f"/v1/jobs/{job['id']}").json()["state"] == "running")
        clients = [_Client(running.url, key, generator["id"], job["id"], n) for n, key in enumerate(secrets)]
        processes = {name: running.processes(word) for name, word in _PROCESSES.items()}
        memory: defaultdict[str, list[float]] = defaultdict(list)
        until = time.monotonic() + seconds
        with ThreadPoolExecutor(len(clients)) as pool:
            working = [pool.submit(client.work, until, pause) for client in clients]
            for _ in range(50):
                time.sleep(seconds / 50)
                for name, group in processes.items():
                    memory[name].append(sum(map(mebibytes, group)))
            for one in working:
                one.result()
        job = answered(http.get(f"/v1/jobs/{job['id']}"), 200)
        answered(http.post(f"/v1/jobs/{job['id']}/cancel"), 200)
    expect((job["state"], job["attempts"]) == ("running", 1), f"the long job did not run throughout: {job}")
    timings = {task: [s for one in clients for s in one.seconds[task]] for task in (*_TASKS, "delete")}
    small = [s for task, found in timings.items() if task not in _NOT_SMALL.values() for s in found]
    total = sum(map(len, timings.values()))
    return {
        f"requests from {len(clients)} clients in {seconds:g} s, none failed": f"{total:,}",
        "small requests: median, p99": _spread(small),
        **{
            f"{name}: median, p99": _spread(timings[task])
            for name, task in _NOT_SMALL.items()
            if timings[task]
        },
        **{
            f"memory of {name}: second fifth, last fifth": (
                f"{statistics.median(samples[10:20]):.0f} MiB, {statistics.median(samples[40:]):.0f} MiB"
            )
            for name, samples in memory.items()
        },
    }


def main(seconds: int = 300, count: int = 64, pause_ms: int = 250) -> None:
    with temporary() as running:
        show(load(running, seconds, count, pause_ms / 1e3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
