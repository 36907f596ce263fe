"""Points beside QMCPy, SciPy, PyTorch and NumPy: `python -m benchmarks.points [library] [shapes] [http]`.

Needs `pip install qmcpy==2.4 torch==2.13.0`, and curl. Every call makes a fresh float64 array and includes
its set-up, as a user's does. A figure is the best of a few runs.
"""

import io
import json
import socket
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx
import numpy as np
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from benchmarks.service import environment, service
from lowdisc.points.generate import points, warm

Call = Callable[[], Any]

N, DIMENSION = 1 << 20, 64
SHAPES = ((1 << 22, 1), (1 << 20, 3), (1 << 18, 10), (1 << 12, 1000), (1 << 10, 8))


def best(call: Call, budget: float = 1.0) -> float:
    times: list[float] = []
    while len(times) < 200 and sum(times) < budget:
        begun = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - begun)
        del result
    return min(times)


def cases(n: int, d: int) -> dict[str, tuple[Call, dict[str, Call]]]:
    import qmcpy
    import torch
    from scipy.special import ndtri
    from scipy.stats import qmc

    ours = partial(points, n=n, dimension=d, seed=7)
    sobol: dict[str, Call] = {
        "QMCPy": lambda: qmcpy.DigitalNetB2(d, seed=7)(n),
        "QMCPy, Gray": lambda: qmcpy.DigitalNetB2(d, seed=7, order="GRAY")(n),
        "SciPy": lambda: qmc.Sobol(d, rng=7).random(n),
        "PyTorch": lambda: torch.quasirandom.SobolEngine(d, True, 7).draw(n, dtype=torch.float64),
    }
    lattices: dict[str, Call] = {"QMCPy, linear": lambda: qmcpy.Lattice(d, seed=7, order="LINEAR")(n)}
    normal: dict[str, Call] = {
        "SciPy and ndtri": lambda: ndtri(sobol["SciPy"]()),
        "QMCPy and ndtri": lambda: ndtri(sobol["QMCPy"]()),
        "PyTorch and its ndtri": lambda: torch.special.ndtri(sobol["PyTorch"]()),
    }
    iid: dict[str, Call] = {"NumPy": lambda: np.random.default_rng(7).random((n, d))}
    return {
        "shifted lattice": (partial(ours, "lattice"), lattices if n <= N else {}),
        "scrambled Sobol'": (partial(ours, "sobol"), sobol),
        "normal Sobol'": (partial(ours, "sobol", measure="normal"), normal),
        "Owen": (partial(ours, "sobol", randomize="owen"), {"our linear scramble": partial(ours, "sobol")}),
        "iid": (partial(ours, "iid"), iid),
    }


def compare(label: str, ours: Call, peers: dict[str, Call], budget: float = 1.0) -> None:
    report(label, best(ours, budget), {name: best(call, budget) for name, call in peers.items()})


def report(label: str, seconds: float, peers: dict[str, float]) -> None:
    times = sorted((taken, name) for name, taken in peers.items())
    others = "; ".join(f"{name} {1e3 * taken:.4g} ms" for taken, name in times)
    ratio = f"{times[0][0] / seconds:.3g}×" if times else ""
    print(f"| {label} | {1e3 * seconds:.4g} ms | {others} | {ratio} |", flush=True)


def library() -> None:
    import qmcpy

    for name, (ours, peers) in cases(N, DIMENSION).items():
        compare(f"{name}, 2^20 × {DIMENSION}", ours, peers)
    compare(
        "Owen, 2^14 × 8",
        partial(points, "sobol", n=1 << 14, dimension=8, seed=7, randomize="owen"),
        {"QMCPy": lambda: qmcpy.DigitalNetB2(8, seed=7, randomize="NUS")(1 << 14)},
    )


def shapes() -> None:
    for n, d in SHAPES:
        for name, (ours, peers) in cases(n, d).items():
            if peers:
                compare(f"{name}, {n} × {d}", ours, peers, budget=0.15)


def constant_app() -> FastAPI:
    """The service's stack with no work to do."""
    app, chunk = FastAPI(), b"x" * (1 << 20)  # Not zeros, which would all be one cached page.

    @app.get("/")
    async def constant(size: int) -> StreamingResponse:
        async def chunks() -> AsyncIterator[bytes]:
            for _ in range(size >> 20):
                yield chunk

        return StreamingResponse(chunks(), headers={"Content-Length": str(size)})

    return app


@contextmanager
def constant_server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--factory", "--fd", str(listener.fileno()), "--log-level", "warning"]
        command = [sys.executable, "-m", "uvicorn", "benchmarks.points:constant_app", *options]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], env=environment()) as server:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.terminate()


def curl(url: str) -> None:
    subprocess.run(["curl", "--fail", "--silent", "--noproxy", "*", "--output", "/dev/null", url], check=True)


def http() -> None:
    with service() as url, constant_server() as constant:
        baseline = partial(curl, f"{constant}/?size={8 * N * DIMENSION}")
        baseline()
        for generator in ("lattice", "sobol"):
            query = f"{url}/v1/points?generator={generator}&n={N}&dimension={DIMENSION}&seed=7&format=npy"
            # Where the scheduler puts curl matters much, so the two alternate and medians are compared.
            pairs = [(best(partial(curl, query), 1e-9), best(baseline, 1e-9)) for _ in range(21)]
            ours, peer = map(statistics.median, zip(*pairs, strict=True))
            report(f"{generator}, 512 MiB to curl, median", ours, {"constant bytes": peer})

        x = points("sobol", n=1 << 16, dimension=DIMENSION, seed=7)
        query = f"{url}/v1/points?generator=sobol&n={len(x)}&dimension={DIMENSION}&seed=7&format="
        savetxt: Call = lambda: np.savetxt(io.BytesIO(), x, "%.17g", ",")  # noqa: E731
        compare("CSV, 2^16 × 64, to curl", partial(curl, query + "csv"), {"numpy.savetxt": savetxt})
        dumps: Call = partial(json.dumps, {"points": x.tolist()})
        compare("JSON, 2^16 × 64, to curl", partial(curl, query + "json"), {"json.dumps": dumps})

        with httpx.Client(base_url=url, trust_env=False) as client:
            stored = client.post("/v1/generators/import", json={"n": 1024, "z": list(range(1, 17, 2))})
            for label, generator in (("sobol", "sobol"), ("a stored lattice", stored.json()["id"])):
                for format in ("npy", "json"):
                    query = f"/v1/points?generator={generator}&n=1024&dimension=8&seed=7&format={format}"
                    times = [client.get(query).raise_for_status().elapsed for _ in range(500)]
                    report(f"{label}, 1024 × 8, {format}, median", sorted(times)[250].total_seconds(), {})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    warm()
    print("| case | Lowdisc | peers | against the fastest |\n|---|---|---|---|")
    parts = {part.__name__: part for part in (library, shapes, http)}
    for name in sys.argv[1:] or parts:
        parts[name]()
