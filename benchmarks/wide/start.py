"""From `lowdisc serve` on an empty store to `ready`, and to a first result, which is a constructed lattice.

    python -m benchmarks.wide.start [CHECKOUT ...]

prints a table for this checkout and any others. It also times the first requests after `ready`, which would
show a kernel that had been left for later.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import psutil

from benchmarks.proofs import construction
from benchmarks.service import ROOT, client_for, command, environment, eventually
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Case, Seconds, Work

_DESIGN = {"generator": "lattice2", "n": 256, "dimension": 4, "seed": 1}
_FIRST_REQUESTS = [
    ("generators", construction(1, 1 << 16, 5)),
    ("generators", construction(2, 1 << 12, 5) | {"alpha": 3}),
    ("generators", construction(3, 4093, 5)),
    ("points?generator=sobol&n=256&dimension=4&seed=1&randomize=owen&measure=normal", None),
    ("points?generator=halton&n=256&dimension=4&seed=1", None),
    ("integrals", {"values": {"problem": {"name": "elliptic"}}, "design": _DESIGN | {"replications": 2}}),
    ("surrogates", {"values": {"problem": {"name": "keister"}}, "design": _DESIGN, "family": "fast"}),
]


@contextmanager
def _starting(checkout: Path, kernels: str | None) -> Iterator[tuple[subprocess.Popen[str], httpx.Client]]:
    """A service that takes requests. `kernels` is a cache in place of the usual one."""
    with tempfile.TemporaryDirectory(prefix="lowdisc-") as folder:
        arguments = command("serve", "--port", 0, "--data-dir", folder)
        own = environment(checkout) | ({"NUMBA_CACHE_DIR": kernels} if kernels else {})
        with subprocess.Popen(
            arguments, env=own, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                with client_for(re.findall(r"http://[\d.:]+", server.stdout.readline())[0]) as http:
                    yield server, http
            finally:
                server.terminate()


def _to_first_result(checkout: Path, kernels: str | None) -> Seconds:
    began = time.perf_counter()
    with _starting(checkout, kernels) as (_, http):
        post = partial(http.post, "/v1/generators?wait=300", json=construction(0, 1 << 16, 5))
        eventually(lambda: post().json().get("result"))
        return Seconds(time.perf_counter() - began)


def _to_ready(checkout: Path, kernels: str | None) -> tuple[float, float, list[float]]:
    """The seconds, those of CPU in all processes, and the seconds of each first request after that."""
    began = time.perf_counter()
    with _starting(checkout, kernels) as (server, http):
        server.stdout.readline()
        seconds, supervisor = time.perf_counter() - began, psutil.Process(server.pid)
        cpu = sum(sum(one.cpu_times()[:2]) for one in (supervisor, *supervisor.children(recursive=True)))
        answers = [
            http.post(f"/v1/{path}?wait=300", json=body) if body else http.get(f"/v1/{path}")
            for path, body in _FIRST_REQUESTS
        ]
    return seconds, cpu, [answer.raise_for_status().elapsed.total_seconds() for answer in answers]


def _work(cached: bool, to_ready: bool, _bench: Bench, _size: int) -> Work:
    def start() -> Seconds:
        with tempfile.TemporaryDirectory(prefix="lowdisc-") as empty:
            kernels = None if cached else empty
            return Seconds(_to_ready(ROOT, kernels)[0]) if to_ready else _to_first_result(ROOT, kernels)

    return Work(command=start)


CASES = [
    Case("To the first result, with the kernel cache", partial(_work, True, False), 1, quick=0),
    Case("To the first result, without it", partial(_work, False, False), 1, quick=0),
    Case("To `ready`, without it", partial(_work, False, True), 1, quick=0),
]


def main(*others: str) -> None:
    print("| checkout | start | `ready` | CPU until then | first requests after it, in ms | first result |")
    print("|---|---|--:|--:|---|--:|")
    for checkout in (ROOT, *(Path(other).resolve() for other in others)):
        with tempfile.TemporaryDirectory(prefix="lowdisc-") as folder:
            kept, empty = f"{folder}/kept", f"{folder}/empty"
            for start, kernels in (("first", empty), ("later", kept)):
                seconds, cpu, requests = _to_ready(checkout, kept)
                print(
                    f"| {checkout.name} | {start} | {seconds:.1f} s | {cpu:.1f} s "
                    f"| {', '.join(f'{1000 * one:.0f}' for one in requests)} "
                    f"| {_to_first_result(checkout, kernels):.1f} s |",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
