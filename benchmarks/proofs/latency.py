"""Small requests to an idle service, without keys and with one: `python -m benchmarks.proofs.latency`."""

import itertools
import json
import statistics
import time
from contextlib import closing
from http.client import HTTPConnection

from benchmarks.proofs import Figures, construction, expect, show
from benchmarks.service import run, temporary

_POINTS = "/v1/points?format=npy&seed=1&generator="
_numbers = itertools.count()


def latencies(url: str, key: str | None) -> Figures:
    def call(method: str, path: str, body: object = None) -> tuple[float, bytes]:
        began = time.perf_counter()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        connection.request(method, path, json.dumps(body).encode() if body else None, headers)
        response = connection.getresponse()
        content = response.read()
        expect(response.status == 200, f"{path} gave {response.status}")
        return time.perf_counter() - began, content

    def median(path: str, count: int) -> float:
        return statistics.median(call("GET", path)[0] for _ in range(count))

    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        jobs = [
            call("POST", "/v1/generators?wait=9", construction(next(_numbers), 1024, 8)) for _ in range(60)
        ]
        stored = json.loads(jobs[0][1])["result"]["id"]
        rate = 2**27 / median(f"{_POINTS}sobol&n=1048576&dimension=16", 5)
        figures = {
            "a tiny job": f"{statistics.median(seconds for seconds, _ in jobs) * 1e3:.1f} ms",
            "1024 × 8 points of sobol": f"{median(f'{_POINTS}sobol&n=1024&dimension=8', 300) * 1e3:.2f} ms",
            "1024 × 8 points of a stored lattice": f"{median(_POINTS + stored, 300) * 1e3:.2f} ms",
            "a stream of 128 MiB, read by http.client": f"{rate / 1e9:.2f} GB/s",
        }
    return {f"{name}, {'with' if key else 'without'} a key": value for name, value in figures.items()}


def main() -> None:
    with temporary() as running:
        figures = latencies(running.url, None)
        show(figures | latencies(running.url, run("keys", "create", "ada", "--data-dir", running.data_dir)))


if __name__ == "__main__":
    main()
