"""Going through a design in batches, with bounded memory, progress and cancellation.

A batch has the shape (replications, rows, dimension). It lies in the unit cube, after the design's
`transform` and before its `measure`, and may be overwritten.
"""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from lowdisc.backend import Array, Backend
from lowdisc.backend.dense import blas_threads
from lowdisc.model import Progress, no_progress
from lowdisc.points.point_set import BLOCK, Place, PointSet

# A batch takes a core at most about this many nanoseconds, so that a cancellation is seen soon.
_BATCH_COST = 1 << 25
# Threads share a wave of batches, which grows while it takes less than this long.
_WAVE_SECONDS = 0.03
_MOST_WAVE = 64
# More results than this at once come from fresh pages, whose faults cost more than a larger wave saves.
_WAVE_BYTES = 1 << 21

Result = TypeVar("Result")


def batch_rows(backend: Backend, width: int, cost: float = 1) -> int:
    """The rows of a batch, a power of 2, if a row has `width` numbers and takes `cost` nanoseconds."""
    size = max(BLOCK, backend.width << 12)
    rows = min(size // width, int(_BATCH_COST * max(1, backend.width // 8) / cost))
    return 1 << (max(rows, 32).bit_length() - 1)


def _before(points: PointSet, place: Place) -> float:
    """The fraction of the design that comes before a place."""
    return float(place[0].start + place[1].start / points.design.count) / (points.design.replications or 1)


def batches(points: PointSet, rows: int, progress: Progress = no_progress) -> Iterator[tuple[Place, Array]]:
    """One batch of about `rows` points after another."""
    for cube, place in points.places(rows):
        progress(_before(points, place))
        yield place, points.unit(cube, place)


def sweep(
    points: PointSet,
    rows: int,
    visit: Callable[[Array], Result],
    progress: Progress = no_progress,
    *,
    result_bytes: int = 0,
) -> Iterator[tuple[Place, Result]]:
    """Call `visit` on each batch, on all cores, and yield the results in order.

    `result_bytes` is the size of one result. It limits how many are held at once.
    """
    backend, waiting = points.backend, points.places(rows)
    most = min(max(backend.width, _WAVE_BYTES // max(result_bytes, 1)), _MOST_WAVE)
    size = min(backend.width, most)
    while wave := list(islice(waiting, size)):
        progress(_before(points, wave[0][1]))
        begun = time.perf_counter()
        with blas_threads():
            results = backend.map(lambda at: (at[1], visit(points.unit(*at))), wave, 2 * BLOCK * len(wave))
        if time.perf_counter() - begun < _WAVE_SECONDS:
            size = min(2 * size, most)
        yield from results
