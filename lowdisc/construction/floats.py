"""The machine that takes every step, in float64."""

from functools import reduce
from math import log2, sqrt
from operator import iadd

import numpy as np

from lowdisc.backend import Array, kernel, lane, lanes
from lowdisc.construction.correlation import rounding
from lowdisc.construction.groups import BLOCK
from lowdisc.construction.interpreters import GRID, run_floats
from lowdisc.construction.machine import Machine, Workspace
from lowdisc.construction.program import TABLE, TOTAL, Instruction, Program
from lowdisc.construction.weights import Floats

_EPSILON = 2.0**-53


def float_bits(n: int) -> float:
    """Orders below this weigh less, summed over n points, than rounding does."""
    return 52 + log2(n) / 2


@kernel(reorder=True)
def _join(
    first: int, last: int, out: Array, signal: Array, top: int, depth: int, run: int, gain: float
) -> None:
    """out ← Σ_d gain^d · (the level d below the one at `top`, repeated), a `run` of entries at a time."""
    for item in range(first, last):
        start, size, offset, factor = item * run, len(out), top, 1.0
        for i in range(lane(), run, lanes()):
            out[np.uint64(start + i)] = signal[np.uint64(top + start + i)]
        for _ in range(1, depth):
            size, factor = size // 2, factor * gain
            offset -= size
            for i in range(lane(), run, lanes()):
                out[np.uint64(start + i)] += factor * signal[np.uint64(offset + start % size + i)]


class FloatMachine(Machine):
    """Its error bounds treat roundings as independent, with a margin of ten or more standard deviations.

    A rounding in any step is small beside the signal's 2-norm: what it multiplies is a sum of some
    of the signal's terms, and their Fourier coefficients are all positive.

    If n is a power of 2 and u(2x) = gain · (u(x) + u(x + ½)), a level's table is a sum over the table
    above it. Its signal, repeated and times the gain, can then join the signal above. A *bundle* of
    levels takes one correlation, which halves the work, but gives the scores of its top level alone.
    """

    _kernel, _dtype, _one = run_floats, np.float64, 1.0

    def __init__(self, workspace: Workspace, every_level: bool) -> None:
        super().__init__(workspace, float_bits(workspace.group.n))
        self._drift = self._stalling = 0.0
        levels, gain = self._group.levels, self._recurrence.gain
        self._bundles = [[index] for index in range(len(levels))]
        if gain and self._group.n.bit_count() == 1 and not every_level:
            # The gain magnifies rounding errors too, and the larger n is, the fewer bits can be spared.
            depth = 1 + int(np.clip(45 - 2 * log2(self._group.n), 2, 5) / log2(gain))
            # The levels of 1 and 2 points are not like the others.
            self._bundles[2:] = [[*range(max(2, top - depth), top)] for top in range(len(levels), 2, -depth)][
                ::-1
            ]
        self._tops = [bundle[-1] for bundle in self._bundles]
        # What a level's norm is to be multiplied by, to bound its part of a scan's error, as |u| ≤ 1.
        self._roundings = np.zeros(len(levels))
        for bundle in self._bundles:
            top = levels[bundle[-1]]
            growth = (gain * sqrt(2)) ** np.arange(len(bundle))[::-1]
            self._roundings[bundle] = rounding(top.size) * sqrt(top.size * top.multiplicity) * growth

    def _limbs(self, share: float) -> int:
        return 1

    def _store(self, register: int, values: Array) -> None:
        self._register(register)[0] = values

    def _after_readout(self, update: Program, z: int) -> None:
        squares = [Instruction(TOTAL, signal, signal) for signal in self.step.signals]
        self._squares = self._by_level(self._run(update + self.step.readout + squares, z).sum(axis=(0, 1)))
        # An update of about one unit in the last place is rounded much the same way in every step.
        self._drift += self._stalling
        self._stalling = max((min(change, 2.0**-100 / change) for change in self.step.changes), default=0)

    def _sum_products(self, totals: Floats) -> Floats:
        return np.asarray(self._by_level(totals).cumsum(axis=-1).sum(axis=0).sum(axis=0) / GRID**2)

    def _score_errors(self) -> Floats:
        points, norms = self._group.points, np.sqrt(self._squares.cumsum())
        aligned = np.sqrt(points) * norms
        noise = 8 * sqrt(self._taken + len(self.step.readout)) + 64 * (1 + self.step.mean_order)
        # These roundings may all point one way: those of a total's rest, and those that the criterion names.
        bias = (
            64 * np.minimum(points / GRID, aligned)
            + self._recurrence.biased * sqrt(16 + self._taken) * aligned
        )
        return np.asarray(
            _EPSILON * (noise * norms + bias) + self._drift * (aligned + points * self.step.constant)
        )

    def _bundled(self, signal: Array, bundle: list[int]) -> Array:
        """The signal that stands for all of a bundle's levels. It borrows the top level's scores."""
        top, lowest = self._group.levels[bundle[-1]], self._group.levels[bundle[0]]
        if top is lowest:
            return signal[top.span]
        out, run = self._workspace.scores[top.span], min(BLOCK, lowest.size)
        arguments = out, signal, top.offset, len(bundle), run, self._recurrence.gain
        self._backend.launch(_join, top.size // run, *arguments, cost=2 * run)
        return out

    def _correlate(self, target: float) -> Floats:
        group, scores, bundles = (
            self._group,
            self._workspace.scores,
            dict(zip(self._tops, self._bundles, strict=True)),
        )
        signals = [self._register(signal)[0] for signal in self.step.signals]

        def correlate(index: int) -> None:
            level, correlation = group.levels[index], self._workspace.correlation(index)
            products = []
            for table, signal in zip(TABLE, signals, strict=False):
                if (table, index) not in self._spectra:
                    values = self._register(table)[0, level.span]
                    self._spectra[table, index] = correlation.of_table(values, level.multiplicity)
                spectrum = correlation.of_signal(self._bundled(signal, bundles[index]))
                products.append(correlation.product(self._spectra[table, index], spectrum, overwrite=True))
            correlation.finish(reduce(iadd, products), scores[level.span])

        self._each_level(correlate, self._tops, 4)
        group.accumulate(scores, self._tops)
        return np.cumsum(self._roundings * np.sqrt(self._squares))
