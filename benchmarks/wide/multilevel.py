"""Multilevel estimates beside QMCPy's `CubMLQMC`, and random fields beside SciPy and NumPy.

The option is that of `benchmarks.multilevel`, which compares the costs at equal true error. Here both sides
get one tolerance and the next seed, QMCPy gets the settings that are fastest there, and the note has the
errors.
"""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import fft
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist
from scipy.special import ndtri

import lowdisc
from benchmarks.multilevel import ours, theirs
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Case, Work
from benchmarks.wide.twins import on_service, stored

LENGTH = 0.2


def _option(_bench: Bench, inverse_tolerance: int) -> Work:
    runs: dict[str, list[Any]] = {"error": [], "QMCPy's": []}

    def next_run(name: str, method: Any) -> None:
        runs[name].append(method("trapezoidal", 1 / inverse_tolerance, len(runs[name]))[0])

    def note(_: Mapping[str, float]) -> str:
        return "; ".join(f"{name} {np.median(np.abs(errors)):.0e}" for name, errors in runs.items() if errors)

    peer = partial(next_run, "QMCPy's", partial(theirs, 8, 16))
    return Work(partial(next_run, "error", ours), peers={"QMCPy": peer}, note=note)


def _problem(problem: dict[str, Any], fields: dict[str, Any], bench: Bench, inverse_tolerance: int) -> Work:
    fields = fields | {"abs_tol": 1 / inverse_tolerance, "device": bench.device}
    client = partial(lowdisc.Client.multilevel, model=problem, **fields)
    return Work(
        partial(lowdisc.multilevel, problem, **fields),
        *on_service(bench, "multilevel", "multilevel", (fields | {"problem": problem}).copy, client),
    )


def _matern(distances: Any) -> Any:
    """With ν = 3/2."""
    z = 3**0.5 / LENGTH * distances
    return (1 + z) * np.exp(-z)


def _modes(space: int, modes: int, options: dict[str, Any], bench: Bench, count: int) -> Work:
    """The peer is Lanczos' method on the whole covariance matrix, where that fits."""
    points = np.random.default_rng(1).random((count, space))
    fields, array = {"length": LENGTH, "modes": modes, **options}, stored(bench, points)
    library = partial(lowdisc.random_field, points, **fields)
    if count > 10_000:
        return Work(library)
    client = partial(lowdisc.Client.random_field, points=points, **fields)
    return Work(
        library,
        *on_service(bench, "fields", "field", lambda: fields | {"points": array()}, client),
        {"SciPy": lambda: eigsh(_matern(cdist(points, points)), modes)},
    )


def _samples(bench: Bench, count: int) -> Work:
    field = lowdisc.random_field(np.random.default_rng(1).random((count, 2)), length=LENGTH, modes=37)
    u = lowdisc.Design(generator="sobol", n=1024, dimension=field.dimension, seed=1).points()
    scaled = np.sqrt(field.eigenvalues)[:, None] * field.modes
    return Work(partial(field, u), floor=lambda: np.exp(ndtri(u) @ scaled))


def _circulant(bench: Bench, side: int) -> Work:
    """The peer is the textbook's: a complex transform of the whole embedding gives two samples."""
    field = lowdisc.random_field(grid=(side, side), covariance="exponential", length=0.05)
    u = np.random.default_rng(1).random((16, field.dimension))

    @cache
    def roots() -> Any:
        lags = np.minimum(steps := np.arange(2 * side - 2), 2 * side - 2 - steps) / (side - 1)
        return np.sqrt(abs(fft.fft2(np.exp(-np.hypot(lags, lags[:, None]) / 0.05), norm="forward")))

    def peer() -> Any:
        normal = ndtri(u[:, : roots().size]).reshape(2, -1, *roots().shape)
        both = fft.fft2(roots() * (normal[0] + 1j * normal[1]))[:, :side, :side]
        return np.exp(both.real), np.exp(both.imag)

    return Work(partial(field, u), peers={"SciPy": peer})


SQUARE = {"name": "elliptic", "model": "lognormal", "space_dimension": 2}
CASES = [
    Case("Tiny: an Asian option in NumPy, to 5e-2", _option, 20),
    Case("An Asian option in NumPy, to 2e-3", _option, 500, 50),
    Case("The built-in Asian option, to 1e-2", partial(_problem, {"name": "asian"}, {}), 100, 10),
    Case(
        "Lognormal flow on the square, s = 23, to 2e-4",
        partial(_problem, SQUARE, {"dimension": 23, "max_level": 4}),
        5000,
        500,
    ),
    Case("Tiny: 5 modes on 50 points of a line", partial(_modes, 1, 5, {}), 50, 500),
    Case("50 modes on 3,001 points of a square", partial(_modes, 2, 50, {}), 3001, 301),
    Case("50 modes on 9,001 points of a cube", partial(_modes, 3, 50, {}), 9001, 901),
    Case(
        "200 modes on 100,000 points, ν = 0.8",
        partial(_modes, 3, 200, {"smoothness": 0.8}),
        100_000,
        quick=500,
    ),
    Case("1,024 samples of 37 modes on 2,003 points", _samples, 2003, 203),
    Case("16 circulant samples on 257 × 257 points", _circulant, 257, quick=33),
]
