"""The scores of all candidates: each sums the correlations of the levels that its rule holds."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from math import inf, isqrt
from typing import Any, NamedTuple

import numpy as np

from lowdisc.backend import Array, kernel, lane, lanes
from lowdisc.backend.vectors import WIDTH, any_below, load, nearest, spread, store, width
from lowdisc.common.arrays import Floats
from lowdisc.common.integers import factorize
from lowdisc.construction.arithmetic.correlation import methods
from lowdisc.construction.arithmetic.folding import Channels, Launches, Piece
from lowdisc.construction.groups import ResidueGroup

# Of many long levels, a CPU sums all but this many beforehand.
_LAST_LEVELS, _LONG = 3, 1 << 13


@kernel
def _gather(
    first: int, last: int, columns: int, run: int, levels: Array, results: Array, distance: int, places: int,
    radix: float, candidates: Array, barred: Array, base: Array, least: Array, at: int,
) -> None:  # fmt: skip
    """Replace the results of the last of the `levels` (slot, size) by its scores, and find the two least.

    A score sums the results of all these levels, and the `base` if there is one. All `places` but the last
    are whole numbers, and each is worth `radix` of the next. They cancel one another, so they are rounded.
    A work item takes one `run` of entries in every `columns`. It leaves three numbers from `least[at]` on:
    its least score, the next, and the candidate that has the least.
    """
    count, based, unit = np.int64(levels.shape[0]) - 1, len(base) > 1, 1.0
    slot, size = levels[count, 0], levels[count, 1]
    for _ in range(places + 1 if places > 1 else 0 * places):
        unit /= radix
    # The shortest levels add the same to every vector.
    steady, low = spread(0.0), 0 * count
    while places == 1 and low < count and width() % levels[low, 1] == 0:
        steady, low = steady + load(results, levels[low, 0]), low + 1
    for column in range(first + lane(), last, lanes()):
        best, second, where = np.inf, np.inf, 0 * size
        for start in range(column * run, size, columns * run):
            for i in range(start, min(start + run, size), width()):
                score = steady if places > 1 or low < count else steady + load(results, slot + i)
                for place in range(places if places > 1 or low < count else 0 * places):
                    found = load(results, place * distance + slot + i)
                    for level in range(low, count):
                        period = levels[np.uint64(level), 1]
                        turn = i & period - 1
                        if period & period - 1 != 0:
                            turn = np.int64(np.uint32(i) % np.uint32(period))
                        found = found + load(results, place * distance + levels[np.uint64(level), 0] + turn)
                    score = radix * (score + nearest(found)) if place < places - 1 else unit * (score + found)
                if based:
                    score = score + load(base, slot + i)
                store(results, slot + i, score)
                if any_below(score, second):
                    for k in range(i, min(i + width(), size)):
                        value = results[slot + k]
                        if value < second and barred[k] == 0:
                            second = max(best, value)
                            if value < best:
                                best, where = value, k
        least[at + 3 * column], least[at + 3 * column + 1] = best, second
        least[at + 3 * column + 2] = np.float64(candidates[where])


def score_columns(group: ResidueGroup) -> int:
    """How many parts of the candidates report their least scores."""
    backend, size = group.backend, group.levels[-1].size
    return min(size, 8 * isqrt(size)) if backend.name == "gpu" else min(backend.width, 1 + (size >> 17))


class Scorer(NamedTuple):
    """The launches that score some signals. The last one is told where to report the least scores."""

    launches: Launches
    last: Callable[[Array, int], None]

    def __call__(self, least: Array, at: int) -> None:
        for launch in self.launches:
            launch()
        self.last(least, at)


def _add_linked(results: Array, targets: Array, *sources: Array) -> None:
    found = results.take(targets, axis=1)
    for places in sources:
        found += results.take(places, axis=1)
    results[:, targets] = found


class Correlator:
    """Scores all the candidates of a group, at each of the levels that are `followed`.

    `depths` has the levels to correlate, each with how many it stands for (see `FloatMachine`).
    Candidates that are `barred` are not counted among the least.
    """

    scores: Array
    """For the rule of each followed level, from that level's slot on: Σ table · signal at its candidates."""

    def __init__(
        self, group: ResidueGroup, followed: Any, barred: Array, depths: dict[int, int], gain: float = 0.0
    ) -> None:
        backend, self._group, self._barred = group.backend, group, barred
        sizes = [group.levels[index].size for index in depths]
        *slots, self.size = accumulate(((size + 3 * WIDTH) // 8 * 8 for size in sizes), initial=0)
        self._slots = dict(zip(depths, slots, strict=True))
        pieces = [Piece(group.levels[index], depths[index], slot) for index, slot in self._slots.items()]
        self._methods = methods(group, pieces, gain)
        self._links = [] if group.nested else self._link_levels()
        self._sizes, self._chain = sizes, backend.xp.asarray(list(zip(slots, sizes, strict=True)))
        self.columns, self.top = score_columns(group), slots[-1]
        self._nothing, self._unread = backend.xp.zeros(1), backend.xp.empty(3 * self.columns)
        # Runs of levels, by their ends. Those of `_sums` are summed place by place, into their last level.
        last = len(sizes) - 1
        self._sums, self._ends = [], [(0 if group.nested else last, last)]
        if np.ndim(followed):
            self._sums, self._ends = list(pairwise([0, *followed])), [(end, end) for end in followed]
            self.followed = self._chain[int(followed[0]) :]
            """For an embedded lattice, the slot and the size of each followed level."""
        elif (
            backend.name == "cpu"
            and group.n.bit_count() == 1
            and last > 3 * _LAST_LEVELS
            and sizes[-1] > _LONG
        ):
            self._sums, self._ends = [(0, last - _LAST_LEVELS)], [(last - _LAST_LEVELS, last)]

    def _link_levels(self) -> list[list[Array]]:
        """For each prime factor of n: some entries, and for each level below theirs, those to add to them.

        Once a prime has had its turn, only the levels that have its whole power still matter.
        """
        group, xp, links, whole = self._group, self._group.backend.xp, [], 1
        slots = xp.empty(group.size, np.int32)
        for level, slot in zip(group.levels, self._slots.values(), strict=True):
            slots[level.span] = xp.arange(slot, slot + level.size, dtype=np.int32)
        for p, exponent in factorize(group.n).items():
            whole *= p**exponent
            spans = [level.span for level in group.levels if level.points % whole == 0]
            residues = xp.concatenate([group.residues[span] for span in spans]).astype(np.int64)
            places = [slots[group.positions[group.multiply(residues, p**k)]] for k in range(exponent + 1)]
            links.append(places)
        return links

    def load(self, tables: Channels, scores: Array) -> None:
        """Take these tables, for no more signals than tables. `scores` is room for `size` results a place.

        If the group is nested, the tables and signals may lie in it.
        """
        self.scores = scores
        for method in self._methods:
            method.load(tables)

    def _gathering(
        self, ends: tuple[int, int], results: Channels, radix: float, base: Array
    ) -> Callable[..., None]:
        (low, high), backend = map(int, ends), self._group.backend
        run = 1 if backend.name == "gpu" else -(-self._sizes[high] // (8 * self.columns)) * 8
        count = min(self.columns, -(-self._sizes[high] // run))
        cost = 1 if backend.name == "gpu" else run * (high + 1 - low) * results.number
        arguments = (
            count,
            run,
            self._chain[low : high + 1],
            *results,
            radix,
            self._group.candidates,
            self._barred,
        )
        return backend.prepare(_gather, count, *arguments, base, cost=cost)

    def prepare(self, signals: Channels, terms: Floats, radix: float = 1.0, base: Array = None) -> Scorer:
        """The launches that fill the scores from these signals, on top of any `base`. See `_gather`."""
        places, size = int(terms[0, 0]) + 1, self.size
        results = Channels(self.scores[: places * size], size, places)
        launches = [launch for method in self._methods for launch in method.prepare(signals, results, terms)]
        launches += [partial(_add_linked, results.array.reshape(places, -1), *link) for link in self._links]
        by_place = [Channels(results.part(place, 0, size), size, 1) for place in range(places)]
        gathers = [self._gathering(ends, one, 1.0, self._nothing) for ends in self._sums for one in by_place]
        if len(self._ends) == 1 or places > 1 or base is not None:
            base = self._nothing if base is None else base
            gathers += [self._gathering(ends, results, radix, base) for ends in self._ends]
        return Scorer(launches + [partial(gather, self._unread, 0) for gather in gathers[:-1]], gathers[-1])


def least_two(reports: Floats) -> list[float]:
    """From what `_gather` leaves: the least score, the next, and the candidate that has the least."""
    if len(reports) == 3:
        return reports.tolist()  # type: ignore[no-any-return]
    bests = reports[::3].copy()
    at = int(bests.argmin())
    best, second, z = reports[3 * at : 3 * at + 3].tolist()
    bests[at] = inf
    return [best, min(second, float(bests.min())), z]
