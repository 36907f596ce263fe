"""Points beside QMCPy, SciPy, PyTorch and NumPy, then their formats, and generator files.

Every call makes a fresh array and includes its set-up, as a user's does. The floor is the writing of that
array. Over HTTP the reader is curl, and a stream's floor is the same server sending constant bytes.
"""

import io
import json
import socket
import statistics
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import count, islice
from math import gcd, prod
from typing import Any
from urllib.parse import urlencode

import numpy as np
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from scipy.special import ndtri
from scipy.stats import qmc

import lowdisc
from benchmarks.service import environment
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Call, Case, Seconds, Work
from benchmarks.wide.measure import median_seconds, repeats, writing
from lowdisc.formats.array_writer import Table
from lowdisc.formats.generator_files import read_generator, write_lddata
from lowdisc.generators import DigitalNet, Lattice, PolynomialLattice, builtin
from lowdisc.points.generate import points

Fields = dict[str, Any]


def _qmcpy(kind: str, design: Fields, **options: Any) -> Any:
    import qmcpy

    start = design.get("start", 0)
    sampler = getattr(qmcpy, kind)(design["dimension"], design.get("replications"), 7, **options)
    return sampler(n_min=start, n_max=start + design.get("count", design["n"]), warn=False)


def _torch(design: Fields) -> Any:
    import torch

    dtype = getattr(torch, design.get("dtype", "float64"))
    return torch.quasirandom.SobolEngine(design["dimension"], True, 7).draw(design["n"], dtype=dtype).numpy()


def _cubes(generator: Any, design: Fields) -> dict[str, Call]:
    """The peers that can make these points, or ones as good, in the unit cube."""
    n, s, order = design["n"], design["dimension"], design.get("order")
    if isinstance(generator, Lattice):  # No peer has an n that is no power of 2.
        shift = np.random.default_rng(7).random(s)
        return {"NumPy": lambda: np.modf(np.outer(np.arange(n), generator.z) % n / n + shift)[0]}
    if generator == "iid":
        return {"NumPy": lambda: np.random.default_rng(7).random((design.get("replications", 1), n, s))}
    if generator == "halton":
        return {"SciPy": lambda: qmc.Halton(s, scramble=design["seed"] is not None, rng=7).random(n)}
    if generator == "latin":
        return {"SciPy": lambda: qmc.LatinHypercube(s, rng=7).random(n)}
    if generator == "faure":
        return {"QMCPy": partial(_qmcpy, "Faure", design)}
    if generator == "kronecker":
        return {"QMCPy": partial(_qmcpy, "Kronecker", design, generating_vector="RICHTMYER")}
    if generator in ("lattice", "lattice2"):
        return {"QMCPy": partial(_qmcpy, "Lattice", design, order="GRAY" if order == "gray" else "LINEAR")}
    randomize = {"owen": "NUS", "digital_shift": "DS"}.get(design.get("randomize"), "LMS DS")
    net = partial(_qmcpy, "DigitalNetB2", design, randomize=randomize, alpha=design.get("interlacing", 1))
    peers: dict[str, Call] = {"QMCPy": partial(net, order="GRAY")}
    if not design.keys() & {"replications", "start", "interlacing", "randomize"}:
        peers |= {"SciPy": lambda: qmc.Sobol(s, rng=7).random(n), "PyTorch": partial(_torch, design)}
    return peers


def _mapped(cube: Call, design: Fields) -> Any:
    """The transform and the measure, in NumPy. A path's matrix is known beforehand."""
    x, measure = cube(), design.get("measure")
    if "transform" in design:
        x = 1 - np.abs(2 * x - 1)
    if "lower" in design:
        x = design["lower"] + np.subtract(design["upper"], design["lower"]) * x
    if measure:
        x = -np.cos(np.pi * x) if measure == "chebyshev" else ndtri(x)
    if measure == "brownian":
        s = design["dimension"]
        x = x.cumsum(axis=-1) / s**0.5 if design["construction"] == "steps" else x @ np.ones((s, s))
    return x.astype(design.get("dtype", "float64"), copy=False)


def _curl(url: str) -> Seconds:
    options = ["--fail", "--silent", "--noproxy", "*", "--output", "/dev/null", "-w", "%{time_total}"]
    return Seconds(subprocess.check_output(["curl", *options, url]))


def _lattice(n: int, s: int) -> Lattice:
    z = (component for j in count() if gcd(component := (1 + 76413 * j) % n, n) == 1)
    return Lattice(n=n, dimension=s, z=tuple(islice(z, s)))


def _polynomial(n: int, s: int) -> PolynomialLattice:
    return PolynomialLattice(n=n, modulus=n + 9, dimension=s, interlacing=2, z=_lattice(n, 2 * s).z)


def _points(source: Any, fields: Fields, varied: str, bench: Bench, size: int) -> Work:
    design = {"seed": 7} | fields | {varied: size}
    generator = source if isinstance(source, str) else source(design["n"], design["dimension"])
    name = cache(lambda: source if isinstance(source, str) else bench.client.import_generator(generator).id)
    query = urlencode({k: v for k, v in design.items() if v is not None} | {"format": "npy"}, doseq=True)
    shape = (design.get("replications", 1), design.get("count", design["n"]), design["dimension"])
    library = partial(points, generator, device=bench.device, **design)
    like = design | {"interlacing": 2, "randomize": "digital_shift"} if source is _polynomial else design
    peers = {peer: partial(_mapped, cube, design) for peer, cube in _cubes(generator, like).items()}

    def note(seconds: Any) -> str:
        if design.get("randomize") != "owen" or "library" not in seconds:
            return ""
        return f"{seconds['library'] / median_seconds(partial(library, randomize='lms')):.1f} times `lms`"

    return Work(
        library,
        lambda: _curl(f"{bench.url}/v1/points?generator={name()}&{query}"),
        lambda: bench.client.points(name(), **design),
        # QMCPy takes 30 µs for each value of Owen's scramble.
        peers={} if design.get("randomize") == "owen" and prod(shape) > 1 << 17 else peers,
        floor=writing(prod(shape) * np.dtype(design.get("dtype", "float64")).itemsize),
        note=note,
    )


def case(name: str, source: Any, n: int, s: int, other: int | None = None, **fields: Any) -> Case:
    """The growth is in the replications or the count if there are any, and otherwise in n."""
    fields = {"n": n, "dimension": s} | fields
    varied = next(field for field in ("replications", "count", "n") if field in fields)
    return Case(name, partial(_points, source, fields, varied), fields[varied], other)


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
def _constant_server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--factory", "--fd", str(listener.fileno()), "--log-level", "warning"]
        command = [sys.executable, "-m", "uvicorn", f"{__name__}:constant_app", *options]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], env=environment()) as server:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.terminate()


def _stream(generator: str, s: int, bench: Bench, n: int) -> Work:
    @cache
    def medians() -> list[Seconds]:
        """Where the scheduler puts curl matters much, so the two alternate."""
        ours = f"{bench.url}/v1/points?generator={generator}&n={n}&dimension={s}&seed=7&format=npy"
        with _constant_server() as constant:
            pairs = [(_curl(ours), _curl(f"{constant}/?size={8 * n * s}")) for _ in repeats(16)]
        return [Seconds(statistics.median(times[1:])) for times in zip(*pairs, strict=True)]

    return Work(
        http=lambda: medians()[0],
        floor=lambda: medians()[1],
        note=lambda _: f"{medians()[1] / medians()[0]:.0%} of the transport's rate",
    )


def _text(format: Any, s: int, bench: Bench, n: int) -> Work:
    x = points("sobol", n=n, dimension=s, seed=7)
    peers: dict[str, dict[str, Call]] = {
        "csv": {"numpy.savetxt": lambda: np.savetxt(io.BytesIO(), x, "%.17g", ",")},
        "json": {"json.dumps": partial(json.dumps, {"points": x.tolist()})},
    }
    blocks = np.array_split(x[None], max(1, x.size >> 15), axis=1)
    return Work(
        lambda: b"".join(Table(format, x.shape, "float64").chunks(blocks)),
        lambda: _curl(f"{bench.url}/v1/points?generator=sobol&n={n}&dimension={s}&seed=7&format={format}"),
        peers=peers[format],
    )


def _small(bench: Bench, n: int) -> Work:
    design = {"n": n, "dimension": 8, "seed": 7}
    return Work(
        partial(points, "sobol", **design),
        partial(bench.http, f"points?generator=sobol&format=npy&{urlencode(design)}"),
        lambda: bench.client.points("sobol", **design),
        partial(bench.command, "points", "sobol", "-n", n, "-d", 8, "--seed", 7),
        _cubes("sobol", design),
    )


def _draws(_bench: Bench, draws: int) -> Work:
    def draw(engine: qmc.QMCEngine) -> None:
        for _ in range(draws):
            engine.random(64)

    peers = {"SciPy": lambda: draw(qmc.Sobol(7, rng=7))}
    return Work(lambda: draw(lowdisc.Engine("sobol", dimension=7, seed=7)), peers=peers)


def _net(_: int, s: int) -> DigitalNet:
    matrices = [[column >> 31 for column in matrix[:32]] for matrix in builtin("sobol").matrices[:s]]
    return DigitalNet(n=1 << 32, n_min=1, dimension=s, bits=32, matrices=matrices)


def _file(make: Callable[[int, int], Any], reading: bool, _bench: Bench, s: int) -> Work:
    generator = make(1 << 20, s)
    table = np.array(generator.z if isinstance(generator, Lattice) else generator.matrices)
    data = write_lddata(generator).encode()
    if not reading:
        peer = partial(np.savetxt, io.BytesIO(), table, "%d")
        return Work(partial(write_lddata, generator), peers={"numpy.savetxt": peer})
    header = data.count(b"\n") - s
    return Work(
        partial(read_generator, data),
        peers={"numpy.loadtxt": lambda: np.loadtxt(io.BytesIO(data), np.uint64, skiprows=header)},
        note=lambda _: "the peer checks nothing",
    )


def _path(construction: str) -> Fields:
    return {"measure": "brownian", "construction": construction}


CASES = [
    Case("Tiny: Sobol', 1024 × 8", _small, 2**10),
    case("Tiny: lattice in a box, 16 × 2", "lattice", 16, 2, lower=-1, upper=(2, 3)),
    case("Tiny: `iid`, 100 × 3", "iid", 100, 3),
    case("Lattice, 2^20 × 64", "lattice", 2**20, 64, 2**17),
    case("Lattice, Gray order, 2^19 × 3", "lattice", 2**19, 3, order="gray"),
    case("Lattice, linear order, 2^10 × 3001", "lattice", 2**10, 3001, order="linear"),
    case("Lattice, prime n = 1000003, s = 7", _lattice, 1000003, 7, 100003),
    case("Lattice, n = 720720, s = 1", _lattice, 720720, 1),
    case("Lattice, 5000 replications of 32 × 7", "lattice", 32, 7, 500, replications=5000),
    case("Sobol', 2^20 × 64", "sobol", 2**20, 64, 2**17),
    case("Sobol', 2^22 × 1", "sobol", 2**22, 1),
    case("Sobol', 2^19 × 3", "sobol", 2**19, 3),
    case("Sobol', Gray order, 2^20 × 7", "sobol", 2**20, 7, order="gray"),
    case("Sobol', 2^9 × 5003", "sobol", 2**9, 5003),
    case("Sobol', 5000 replications of 16 × 3", "sobol", 16, 3, 500, replications=5000),
    case("Sobol', 300007 × 5 from row 3000000019", "sobol", 2**32, 5, start=3000000019, count=300007),
    case("Sobol', digital shift, 2^17 × 23", "sobol", 2**17, 23, randomize="digital_shift"),
    case("Sobol', interlacing 3, 2^17 × 23", "sobol", 2**17, 23, 2**14, interlacing=3),
    case("Interlaced polynomial lattice, 2^17 × 23", _polynomial, 2**17, 23, randomize="digital_shift"),
    case("Owen's scramble, 2^20 × 64", "sobol", 2**20, 64, 2**17, randomize="owen"),
    case("Owen's scramble, 2^19 × 3", "sobol", 2**19, 3, randomize="owen"),
    case("Owen's scramble, 2^12 × 7", "sobol", 2**12, 7, randomize="owen"),
    case("`iid`, 2^20 × 64", "iid", 2**20, 64, 2**17),
    case("`iid`, 3000017 × 1", "iid", 3000017, 1),
    case("`iid`, 1000003 × 3", "iid", 1000003, 3),
    case("`lattice2`, 2^17 × 23", "lattice2", 2**17, 23, 2**14),
    case("Tiny: Halton, 100 × 3", "halton", 100, 3),
    case("Halton, 2^17 × 32", "halton", 2**17, 32, 2**14),
    case("Halton, 100003 × 2", "halton", 100003, 2),
    case("Halton, 1000 × 500", "halton", 1000, 500),
    case("Plain Halton, 2^17 × 32", "halton", 2**17, 32, 2**14, seed=None),
    case("Plain Halton, 1000 × 500", "halton", 1000, 500, seed=None),
    case("Faure, 100003 × 7", "faure", 100003, 7, 10007),
    case("Faure, 1000 × 500", "faure", 1000, 500),
    case("Tiny: Kronecker, 100 × 3", "kronecker", 100, 3),
    case("Kronecker, 2^17 × 32", "kronecker", 2**17, 32, 2**14),
    case("Tiny: Latin hypercube, 100 × 3", "latin", 100, 3),
    case("Latin hypercube, 2^17 × 32", "latin", 2**17, 32, 2**14),
    case("Latin hypercube, 1000 × 500", "latin", 1000, 500),
    Case("`Engine`: 100 draws of 64 × 7", _draws, 100, 1000),
    case("Normal, 2^20 × 64", "sobol", 2**20, 64, 2**17, measure="normal"),
    case("Box and tent, 2^19 × 3", "sobol", 2**19, 3, transform="tent", lower=-1, upper=(2, 3, 5)),
    case("float32, 2^18 × 23", "sobol", 2**18, 23, dtype="float32"),
    case("Chebyshev, 2^18 × 7", "sobol", 2**18, 7, measure="chebyshev"),
    case("Brownian, PCA, 2^13 × 252", "sobol", 2**13, 252, 2**10, **_path("pca")),
    case("Brownian, PCA, 2^10 × 2003", "sobol", 2**10, 2003, **_path("pca")),
    case("Brownian bridge, 2^15 × 52", "sobol", 2**15, 52, **_path("bridge")),
    case("Brownian steps, 2^17 × 13", "sobol", 2**17, 13, **_path("steps")),
    Case("Stream of a lattice, 2^20 × 64", partial(_stream, "lattice", 64), 2**20, quick=2**11),
    Case("Stream of Sobol' points, 2^20 × 64", partial(_stream, "sobol", 64), 2**20, quick=0),
    Case("Stream of Sobol' points, 2^23 × 3", partial(_stream, "sobol", 3), 2**23, quick=0),
    Case("CSV, 2^14 × 64", partial(_text, "csv", 64), 2**14, 2**11),
    Case("CSV, 2^17 × 3", partial(_text, "csv", 3), 2**17),
    Case("JSON, 2^14 × 64", partial(_text, "json", 64), 2**14, 2**11),
    Case("Read the file of a lattice, s = 9125", partial(_file, _lattice, True), 9125, 91250),
    Case("Read the file of a net, s = 5003", partial(_file, _net, True), 5003, 503),
    Case("Write the file of a lattice, s = 9125", partial(_file, _lattice, False), 9125),
    Case("Write the file of a net, s = 5003", partial(_file, _net, False), 5003, 503),
]
