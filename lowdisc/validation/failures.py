"""Whether failed runs cluster in a region of the inputs.

Three kinds of region are tried: one end of an input's range, a band within it, and a corner of two inputs.
If failures are random, the number in a region is hypergeometric. Each region's p-value is multiplied by the
number of regions that could have been tried (Bonferroni), so a false alarm is rarer than `LEVEL`.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import numpy.typing as npt
import scipy

from lowdisc.common.arrays import Floats
from lowdisc.validation.results import Failures, Range

LEVEL = 0.02

_KINDS = 3
# Ends and bands reach to a failed run. Of many, only so many are tried.
_CUTS = 24
# The shares of each input's runs that a corner may take, and of how many inputs corners are tried.
_CORNERS = (0.1, 0.2, 0.35, 0.55)
_CORNER_INPUTS = 8

Flags = npt.NDArray[np.bool_]
Ranks = npt.NDArray[np.intp]
Region = dict[int, tuple[int, int]]
"""For some inputs, the least and the greatest rank within it."""


def _surprise(failures: Any, runs: Any, all_failures: int, all_runs: int) -> Floats:
    """The chance of at least so many failures among so many runs."""
    return np.asarray(scipy.stats.hypergeom.sf(failures - 1, all_runs, all_failures, runs))


def _ends_and_bands(ranks: Ranks, failed: Flags) -> Iterator[tuple[float, Region]]:
    """The most surprising end and band of each input, with their corrected p-values."""
    (n, dimension), k = ranks.shape, int(failed.sum())
    cuts = np.unique(np.linspace(0, k - 1, _CUTS).round().astype(int))
    first, last = (cuts[side] for side in np.triu_indices(len(cuts), 1))
    for j in range(dimension):
        at = np.sort(ranks[failed, j])
        lows, highs = _surprise(cuts + 1, at[cuts] + 1, k, n), _surprise(k - cuts, n - at[cuts], k, n)
        tried = 2 * len(cuts) * dimension
        yield lows.min() * tried, {j: (0, at[cuts[lows.argmin()]])}
        yield highs.min() * tried, {j: (at[cuts[highs.argmin()]], n - 1)}
        if len(first):
            # The gaps between failures are exchangeable, so a band is like an end that begins at a failure.
            bands = _surprise(last - first, at[last] - at[first], k, n)
            best = bands.argmin()
            yield bands[best] * len(first) * dimension, {j: (at[first[best]], at[last[best]])}


def _inside(ranks: Ranks, side: tuple[int, int]) -> Flags:
    return (ranks >= side[0]) & (ranks <= side[1])


def _corners(ranks: Ranks, failed: Flags) -> Iterator[tuple[float, Region]]:
    """The most surprising corner of each pair of the inputs along which failures lean the most."""
    n, dimension = ranks.shape
    sizes = [max(1, round(share * n)) for share in _CORNERS]
    sides = [(0, size - 1) for size in sizes] + [(n - size, n - 1) for size in sizes]
    leaning = np.argsort(-abs(ranks[failed].mean(axis=0) - (n - 1) / 2))[:_CORNER_INPUTS].tolist()
    within = {j: np.array([_inside(ranks[:, j], side) for side in sides], np.float32) for j in leaning}
    corners = list(product(sides, sides))
    tried = len(corners) * dimension * (dimension - 1) / 2
    for a, b in combinations(sorted(leaning), 2):
        failures, runs = (within[a] * failed) @ within[b].T, within[a] @ within[b].T
        chances = _surprise(failures.astype(int).ravel(), runs.astype(int).ravel(), int(failed.sum()), n)
        yield chances.min() * tried, dict(zip((a, b), corners[chances.argmin()], strict=True))


def find_cluster(x: Floats, failed: Flags, names: Sequence[str]) -> Failures:
    """Test whether the failures among some finished runs cluster, and say where.

    Args:
        x: The runs' points, one a row.
        failed: Which of them failed.
        names: The inputs'.

    Example:
        >>> x = np.random.default_rng(0).random((100, 3))
        >>> [part.input for part in find_cluster(x, x[:, 1] > 0.9, "abc").region]
        ['b']
    """
    count = int(failed.sum())
    if count in (0, len(x)):
        return Failures(count=count, clustered=False, p_value=1)
    # Equal values are ranked at random, since the runs' order may bear on their failure.
    shuffled = np.random.default_rng(0).permutation(len(x))
    x, failed = x[shuffled], failed[shuffled]
    ranks = np.argsort(np.argsort(x, axis=0, kind="stable"), axis=0)
    chance, region = min([*_ends_and_bands(ranks, failed), *_corners(ranks, failed)], key=lambda one: one[0])
    p_value = min(1.0, _KINDS * float(chance))
    if p_value > LEVEL:
        return Failures(count=count, clustered=False, p_value=p_value)
    ranges, inside = [], np.ones(len(x), bool)
    for j, (low, high) in region.items():
        values = np.sort(x[:, j])
        lower, upper = float(values[low]), float(values[high])
        inside &= (x[:, j] >= lower) & (x[:, j] <= upper)
        ends = {"lower": lower if low else None, "upper": upper if high < len(x) - 1 else None}
        ranges.append(Range(input=names[j], **ends))
    return Failures(
        count=count,
        clustered=True,
        p_value=p_value,
        region=ranges,
        runs_inside=int(inside.sum()),
        failed_inside=int(failed[inside].sum()),
    )


def _range_text(part: Range) -> str:
    name, lower, upper = part.input, part.lower, part.upper
    if upper is None:
        return f"{name} ≥ {lower:.4g}"
    if lower == upper:
        return f"{name} = {upper:.4g}"
    return f"{name} ≤ {upper:.4g}" if lower is None else f"{lower:.4g} ≤ {name} ≤ {upper:.4g}"


def on_cluster(
    found: Failures,
    runs: int,
    what: str = "Failures",
    remedy: str = "Make those runs work, or narrow the inputs.",
) -> list[str]:
    """A warning, if `what` was found to cluster among so many runs."""
    if not found.clustered:
        return []
    return [
        f"{what} cluster where {' and '.join(map(_range_text, found.region))}: "
        f"{found.failed_inside} of {found.runs_inside} runs there, against "
        f"{found.count - found.failed_inside} of {runs - found.runs_inside} elsewhere. "
        "The surrogate can only extrapolate there, so every figure may be biased beyond its interval. "
        f"{remedy}"
    ]
