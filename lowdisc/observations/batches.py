"""Calling a user's function in batches, without losing what it has returned. This loads no Numba."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import numpy.typing as npt

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Progress
from lowdisc.observations.functions import checked_values
from lowdisc.points.design import ResolvedDesign

_HELD_COORDINATES = 1 << 22
_BATCHES, _SMALLEST_BATCH = 32, 32


def _keep(error: BaseException, values: Floats, design: ResolvedDesign | None, note: str) -> None:
    if values.size and not hasattr(error, "values"):
        vars(error).update(values=values, **({"design": design} if design else {}))
        error.add_note(note)


@contextmanager
def keeping(values: Floats, design: ResolvedDesign | None = None) -> Iterator[None]:
    """Values may have taken days, so a later exception carries them as `values`, with their `design`."""
    try:
        yield
    except BaseException as error:
        _keep(error, values, design, "The function's values are kept in this exception's `values`.")
        raise


def _slices(
    where: ResolvedDesign | Floats, points: Callable[[ResolvedDesign], npt.NDArray[Any]]
) -> Iterator[tuple[npt.NDArray[Any], npt.NDArray[np.intp]]]:
    """Some points at a time, with their rows among all runs. Replications lie one below the other."""
    if not isinstance(where, ResolvedDesign):
        yield where.copy(), np.arange(len(where))  # A function may overwrite its argument.
        return
    layers = where.replications or 1
    step = max(1, _HELD_COORDINATES // (layers * where.dimension))
    for start in range(0, where.count, step):
        count = min(step, where.count - start)
        x = points(where.model_copy(update={"start": where.start + start, "count": count}))
        rows = where.count * np.arange(layers)[:, None] + np.arange(start, start + count)
        yield x.reshape(-1, where.dimension), rows.ravel()


def evaluate_in_batches(
    function: Callable[[Any], Any],
    where: ResolvedDesign | Floats,
    points: Callable[[ResolvedDesign], npt.NDArray[Any]],
    *,
    batch: int | None,
    progress: Progress,
    check_size: Callable[[int], None],
    failed_runs: bool = False,
) -> Floats:
    """The function's values, of shape [replications ×] count × outputs.

    An exception on the way carries the values so far as `values`, with NaN for the rest.

    Args:
        function: It takes points of shape (count, dimension).
        where: A design, or the points themselves.
        points: Gives the function's arguments for a slice of the design.
        batch: How many points the function gets at a time. By default a 32nd of them, and at least 32.
        progress: Gets the share of the runs that are done.
        check_size: Gets the number of all values as soon as it is known, and may refuse it.
        failed_runs: Whether NaN stands for a failed run, or is refused.
    """
    if batch is not None and batch < 1:
        raise InvalidRequest(f"batch: must be at least 1, not {batch}")
    leading, done = where.shape[:-1], 0
    total = int(np.prod(leading))
    check_size(total)
    batch = batch or max(_SMALLEST_BATCH, total // _BATCHES)
    found = np.empty((total, 0))
    try:
        for x, rows in _slices(where, points):
            for begin in range(0, len(x), batch):
                some = x[begin : begin + batch]
                values = checked_values(function(some), some, np, failed_runs)
                lost = failed_runs and bool(np.isnan(values).all())  # Then their shape tells nothing.
                if not (found.size or lost):
                    check_size(total * values.shape[1])
                    found = np.full((total, values.shape[1]), np.nan)
                if not lost:
                    if values.shape[1] != found.shape[1]:
                        raise InvalidRequest(
                            f"values: the function gave {found.shape[1]} outputs, and now {values.shape[1]}"
                        )
                    found[rows[begin : begin + batch]] = values
                done += len(some)
                progress(done / total)
    except BaseException as error:
        design = where if isinstance(where, ResolvedDesign) else None
        note = "The values so far are kept in this exception's `values`, with NaN for the rest."
        _keep(error, found.reshape(*leading, found.shape[1]), design, note)
        raise
    if not found.size:
        raise InvalidRequest("values: every run has failed, as the function returned nothing but NaN")
    return found.reshape(*leading, -1)
