"""The values of a problem on a design, in batches."""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from math import prod
from typing import Any, TypeVar

from lowdisc.backend import Array, Backend, get_backend
from lowdisc.backend.dense import blas_threads
from lowdisc.errors import InvalidRequest
from lowdisc.model import Device, Progress, no_progress
from lowdisc.points.builtin import builtin
from lowdisc.points.design import Design
from lowdisc.points.generate import BLOCK, Cube, PointSet
from lowdisc.points.measures import tent
from lowdisc.problems.functions import make_function
from lowdisc.problems.models import AnyProblem, Asian, Elliptic, Keister

# A batch takes a core at most about this many nanoseconds, so that a cancellation is seen soon.
_BATCH_COST = 1 << 25
# Threads share a wave of batches, which grows while it takes less than this long.
_WAVE_SECONDS = 0.03
_MOST_WAVE = 64

Result = TypeVar("Result")
Place = tuple[slice, slice]
"""A batch's replications and rows, the rows counted from the design's `start`."""


def batch_rows(backend: Backend, width: int, cost: float) -> int:
    """A power of 2: how many rows of `width` numbers, each of this cost, a batch has."""
    size = max(BLOCK, backend.width << 12)
    rows = min(size // width, int(_BATCH_COST * max(1, backend.width // 8) / cost))
    return 1 << (max(rows, 32).bit_length() - 1)


def sweep(
    points: PointSet, rows: int, visit: Callable[[Array], Result], progress: Progress = no_progress
) -> Iterator[tuple[Place, Result]]:
    """Call `visit` on each batch of about `rows` points, on all cores, and yield the results in order.

    A batch has the shape (replications, rows, dimension). It lies in the unit cube, after the design's
    `transform` and before its `measure`, and `visit` may overwrite it.
    """
    design, backend = points.design, points.backend
    replications, together = design.replications or 1, max(1, rows // design.count)

    def places() -> Iterator[tuple[Cube, Place]]:
        for first in range(0, replications, together):
            last = min(first + together, replications)
            cube = points.cube(range(first, last))
            for begin in range(0, design.count, rows):
                yield cube, (slice(first, last), slice(begin, min(begin + rows, design.count)))

    def run(item: tuple[Cube, Place]) -> tuple[Place, Result]:
        cube, place = item
        unit = backend.xp.empty((*(part.stop - part.start for part in place), design.dimension))
        cube.fill(unit, design.start + place[1].start)
        if design.transform == "tent":
            tent(backend, unit)
        return place, visit(unit)

    batches, done, waiting = -(-replications // together) * -(-design.count // rows), 0, places()
    size = min(backend.width, _MOST_WAVE)
    while wave := list(islice(waiting, size)):
        progress(done / batches)
        begun = time.perf_counter()
        with blas_threads():
            results = backend.map(run, wave, BLOCK * len(wave))
        yield from results
        done += len(wave)
        if time.perf_counter() - begun < _WAVE_SECONDS:
            size = min(2 * size, _MOST_WAVE)


def evaluate(problem: AnyProblem, points: PointSet, progress: Progress = no_progress) -> Array:
    """The values on the backend of `points`, in the shape [replications ×] count [× outputs]."""
    design, backend = points.design, points.backend
    problem.check_design(design)
    tail = () if problem.outputs is None else (problem.outputs,)
    shape = (design.replications or 1, design.count, *tail)
    if prod(shape) > BLOCK << 7 and 8 * prod(shape) > backend.total_memory():
        raise InvalidRequest(
            f"design: the values take {8 * prod(shape)} bytes, and this device has "
            f"{backend.total_memory()}; take fewer points or outputs"
        )
    function, out = make_function(problem, design.dimension, backend), backend.xp.empty(shape)

    def visit(unit: Array) -> Array:
        values = function(unit.reshape(-1, design.dimension))
        return values.reshape(*unit.shape[:2], *tail)

    rows = batch_rows(backend, design.dimension + (problem.outputs or 0), problem.cost(design.dimension))
    for place, values in sweep(points, rows, visit, progress):
        out[place] = values
    return out.reshape(*design.shape[:-1], *tail)


def warm(device: Device = "cpu") -> None:
    """Load every kernel of the problems."""
    design = Design(generator="iid", n=2, dimension=2, seed=0)
    points = PointSet(builtin("iid"), design, get_backend(device))
    problems: list[Any] = [Keister(), Asian(), Elliptic(cells=2)]
    for problem in problems:
        evaluate(problem, points)
