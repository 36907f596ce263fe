"""What each interface adds: the same work through the library, HTTP, the client and the command line.

    python -m benchmarks.interfaces

Each figure is the best of a few runs against a warm service on this machine. Jobs are computed again
each time. HTTP is the standard library's client on an open connection. A command's time includes the start
of Python, and `local` is the command with no service.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np

import lowdisc
from benchmarks.service import command, environment, service
from lowdisc.points.generate import points

Work = Callable[[], object] | None

_WEIGHTS = {"type": "product", "gamma": {"decay": 2}}


def best(work: Work) -> str:
    """Of 2 to 20 runs, as many as fit in half a second."""
    times: list[float] = []
    while work and (len(times) < 2 or (sum(times) < 0.5 and len(times) < 20)):
        begin = time.perf_counter()
        work()
        times.append(time.perf_counter() - begin)
    return f"{1000 * min(times):,.{1 if min(times) < 0.1 else 0}f}" if times else ""


def npy(array: np.ndarray) -> bytes:
    np.save(file := BytesIO(), array)
    return file.getvalue()


def cases(
    client: lowdisc.Client, connection: HTTPConnection, folder: Path
) -> Iterator[tuple[str, list[Work]]]:
    def http(path: str, body: Any = None) -> Any:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request("GET" if body is None else "POST", f"/v1/{path}", data)
        response = connection.getresponse()
        content = response.read()
        if response.status not in (200, 201):
            raise RuntimeError(content)
        return json.loads(content) if body is not None else content

    def job(path: str, body: Any) -> Any:
        return http(f"{path}?wait=300&recompute=true", body)["result"]["id"]

    def shell(line: str, *, served: bool = True) -> Work:
        own = environment() | ({"LOWDISC_URL": client.transport.url} if served else {})
        return partial(subprocess.run, command(*line.split()), env=own, cwd=folder, stdout=sink, check=True)

    def fit_by_http(design: dict[str, Any], values: np.ndarray) -> None:
        job(
            "surrogates",
            {"method": "gp", "design": design, "values": {"array": http("arrays", npy(values))["id"]}},
        )

    sink = os.open(os.devnull, os.O_WRONLY)
    for m, s in ((4, 2), (20, 32)):
        design, line = (
            {"n": 1 << m, "dimension": s, "seed": 1},
            f"points lattice -n 2^{m} -d {s} --seed 1 --format npy",
        )
        yield (
            f"points, 2^{m} × {s}",
            [
                partial(points, "lattice", **design),
                partial(http, f"points?generator=lattice&format=npy&{urlencode(design)}"),
                partial(client.points, "lattice", **design),
                shell(line),
                shell(line, served=False),
            ],
        )
    for m, s in ((6, 2), (20, 100)):
        body, line = (
            {"n": 1 << m, "dimension": s, "weights": _WEIGHTS},
            f"construct -n 2^{m} -d {s} --decay 2",
        )
        yield (
            f"construct, 2^{m} × {s}",
            [
                partial(lowdisc.construct, lowdisc.GeneratorRequest(**body)),
                partial(job, "generators", body),
                partial(client.construct, recompute=True, **body),
                shell(f"{line} --recompute"),
                shell(line, served=False),
            ],
        )
    for m, s, count in ((6, 2, 1), (16, 10, 4096)):
        design = {"generator": "lattice", "n": 1 << m, "dimension": s, "seed": 1}
        x = client.points("lattice", n=1 << m, dimension=s, seed=1)
        values = np.exp(np.sin(2 * np.pi * x) @ np.arange(1, s + 1) ** -2.0)
        np.save(folder / "y.npy", values)
        yield (
            f"fit, 2^{m} × {s}",
            [
                partial(lowdisc.fit, design=design, values=values),
                partial(fit_by_http, design, values),
                partial(client.fit, values, design=design, recompute=True),
                shell(f"fit y.npy -g lattice -n 2^{m} -d {s} --seed 1 --recompute"),
                None,
            ],
        )
        model, x = client.fit(values, design=design), points("iid", n=count, dimension=s, seed=2)
        model.save(folder / "model.npz")
        np.save(folder / "x.npy", x)
        yield (
            f"predict with it, {count:,} × {s}",
            [
                partial(lowdisc.load(folder / "model.npz").predict, x),
                partial(http, f"surrogates/{model.id}/predict", {"x": x.tolist()}),
                partial(model.predict, x),
                shell(f"predict {model.id} x.npy"),
                shell("predict model.npz x.npy", served=False),
            ],
        )
    yield "`--help`", [None, None, None, shell("--help"), None]


def main() -> None:
    with (
        service() as url,
        lowdisc.Client(url, "", progress=False) as client,
        closing(HTTPConnection(url.removeprefix("http://"))) as connection,
        tempfile.TemporaryDirectory() as folder,
    ):
        print(
            "| milliseconds | library | HTTP | client | command | local command |\n|---|--:|--:|--:|--:|--:|"
        )
        for label, works in cases(client, connection, Path(folder)):
            connection.close()  # The service drops one that has been idle.
            print(f"| {label} | {' | '.join(map(best, works))} |", flush=True)


if __name__ == "__main__":
    main()
