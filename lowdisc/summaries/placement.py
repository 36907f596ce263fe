"""Where to run a simulator next, to decide the probability that an output exceeds a threshold.

The candidates are drawn where a point is likely, and the surrogate cannot yet tell its side of the threshold.
Each new run is the candidate that would most lower the surrogate's sd at all of them, given the runs chosen
before it. That is a stepwise uncertainty reduction (Bect, Ginsbourger, Li, Picheny and Vazquez 2012) with a
criterion that needs no values, so a batch spreads by itself.
"""

import numpy as np
import numpy.typing as npt
from scipy.special import log_ndtr

from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.model import Progress, no_progress
from lowdisc.summaries.mixture import resample
from lowdisc.summaries.of_surrogate import check_surrogate
from lowdisc.summaries.requests import check_output
from lowdisc.summaries.response import Response, to_points
from lowdisc.summaries.sampling import ROUND, Scout, TailSample
from lowdisc.surrogates.model.base import Surrogate

MAX_BATCH = 256
_CANDIDATES = 512
# A surrogate may be sure and wrong, so some candidates are drawn as if its errors were larger.
_WIDENINGS = (1, 1, 3)
# Of the pending runs, only so many of the last count.
_MOST_PENDING = 512
# Keeps the conditioning stable, as a share of each variance.
_JITTER = 1e-6


def _doubt(scout: Scout, threshold: float, widening: float) -> Floats:
    """The logarithm of each point's weight times the chance that it is on the other side."""
    gap = abs(scout.mean - threshold)
    # Where the errors are smaller than the gaps between the points, the nearest points stand in.
    least = np.partition(gap, _CANDIDATES)[_CANDIDATES] / 20
    width = np.maximum(widening * np.maximum(scout.sd, least), 1e-300)
    return np.asarray(np.log(np.maximum(scout.weights, 1e-300)) + log_ndtr(-np.minimum(gap / width, 1e100)))


def _spread_out(logs: Floats, points: int) -> Floats:
    """Weights with these logarithms, flattened until they amount to at least so many equal `points`."""
    for power in 0.7 ** np.arange(100):
        weights = np.exp(power * (logs - logs.max()))
        if weights.sum() ** 2 >= points * (weights @ weights):
            return np.asarray(weights / weights.sum())
    return np.full(len(logs), 1 / len(logs))


def _candidates(scout: Scout, threshold: float, least: int) -> tuple[Floats, Floats]:
    """At least so many distinct points, and how much each matters."""
    sign = 1 if np.mean(scout.mean > threshold) < 0.5 else -1
    for _ in scout.explore(TailSample(sign, threshold), max(_WIDENINGS)):
        pass

    def regions(points: int) -> list[Floats]:
        return [_spread_out(_doubt(scout, threshold, widening), points) for widening in _WIDENINGS]

    scout.add(scout.proposal(regions(50)[1:]), 2 * ROUND)
    density = np.sum(regions(max(50, 2 * least)), axis=0)
    rows, counts = np.unique(resample(density, max(_CANDIDATES, 4 * least)), return_counts=True)
    return scout.z[rows], counts / counts.sum()


def _distinct(x: Floats, importance: Floats, pending: Floats) -> tuple[Floats, Floats]:
    """With equal points merged, and without the pending ones."""
    x, copies = np.unique(np.vstack([x, pending]), axis=0, return_inverse=True)
    own, waiting = np.split(copies.ravel(), [len(importance)])
    rows = np.setdiff1d(own, waiting)
    return x[rows], np.bincount(own, importance, len(x))[rows].astype(float)


def _observe(correlation: Floats, row: int) -> None:
    """Condition, in place, on the value at this row."""
    column = correlation[:, row] / np.sqrt(max(correlation[row, row], 0) + _JITTER)
    correlation -= np.outer(column, column)


def _choose(correlation: Floats, importance: Floats, count: int, progress: Progress) -> list[int]:
    """Rows among the first, which have an `importance`. The further ones are pending."""
    size, chosen = len(importance), list[int]()
    for row in range(size, len(correlation)):
        _observe(correlation, row)
    correlation = correlation[:size, :size].copy()
    for done in range(count):
        progress(done / count)
        variance = np.maximum(correlation.diagonal(), 0)
        left = np.sqrt(np.maximum(variance - correlation**2 / (variance + _JITTER)[:, None], 0)) @ importance
        left[chosen] = np.inf
        chosen.append(int(left.argmin()))
        _observe(correlation, chosen[-1])
    return chosen


def place_runs(
    model: Surrogate,
    threshold: float,
    count: int,
    *,
    output: int = 0,
    pending: npt.ArrayLike | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Floats:
    """The points at which further runs best decide the probability of either side of a threshold.

    Args:
        model: A Gaussian process of the runs so far.
        threshold: A level of the output.
        count: How many points, up to 256. Small batches, with a fit between them, need the fewest runs.
        output: Its number, from 0.
        pending: Points whose runs are under way or have failed, one a row. New points keep away from them.
        seed: It fixes the result.
        progress: Called with the fraction done. It cancels the work by raising.

    Returns:
        Distinct points of shape (count, dimension), in the user's units, the most useful first.

    Example:
        >>> import lowdisc
        >>> f = lambda x: x[:, 0] + np.sin(x[:, 1])
        >>> model = lowdisc.fit(f, n=32, dimension=2, measure="normal")
        >>> x = place_runs(model, 4, 3)
        >>> bool(abs(f(x[:1]) - 4).max() < 1), model.extend(f, x=x).runs
        (True, 35)
    """
    if not model.has_variance:
        raise InvalidRequest(f"model: a {model.method} surrogate does not know where it errs; fit a gp")
    check_surrogate(model)
    check_output(output, model.outputs, "output")
    if not np.isfinite(threshold):
        raise InvalidRequest(f"threshold: must be a finite number, not {threshold}")
    if count < 1:
        raise InvalidRequest(f"count: must be at least 1, not {count}")
    if count > MAX_BATCH:
        raise PastLimit(f"count: up to {MAX_BATCH} runs are placed at a time, not {count}")
    waiting = (
        model.checked(pending) if pending is not None and np.size(pending) else np.empty((0, model.dimension))
    )
    # The runs are part of the seed, so that one seed serves a whole campaign.
    random = np.random.default_rng([seed, model.runs, len(waiting)])
    response = Response.of(model, output)
    with blas_threads():
        scout = Scout(response, 4 * ROUND, random, lambda _: progress(0))
        z, importance = _candidates(scout, threshold, count)
        x, importance = _distinct(to_points(model, z), importance, waiting)
        if len(x) < count:  # Discrete inputs have few points near the threshold, so any others join them.
            others = to_points(model, scout.z[: 4 * MAX_BATCH])
            x, importance = _distinct(
                np.vstack([x, others]), np.r_[importance, np.full(len(others), 1e-9)], waiting
            )
        if len(x) < count:
            raise InvalidRequest(f"count: the inputs have only {len(x)} further points, not {count}")
        correlation = response.correlation(np.vstack([x, waiting[-_MOST_PENDING:]]))
        return np.asarray(x[_choose(correlation, importance, count, progress)])
