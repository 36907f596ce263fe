"""The register machine in float64. Every step tries it first."""

from functools import reduce
from math import log2, sqrt
from operator import iadd

import numpy as np

from lowdisc.backend import Array, kernel, lane, lanes
from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.correlation import rounding
from lowdisc.construction.arithmetic.interpreters import GRID, run_floats
from lowdisc.construction.arithmetic.machine import ByLevel, Machine, Workspace
from lowdisc.construction.groups import BLOCK
from lowdisc.construction.program import TABLE, Code

_EPSILON = 2.0**-53


def float_bits(n: int) -> float:
    """The precision of a float64 sum over n points, in bits. Orders that weigh less can be dropped."""
    return 52 + log2(n) / 2


@kernel(reorder=True)
def _join_levels(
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
    """A `Machine` in float64.

    Its error bounds treat roundings as independent, with a margin of ten or more standard deviations.
    A rounding in any step is small beside the signal's 2-norm: what it multiplies is a sum of some
    of the signal's terms, and their Fourier coefficients are all positive.

    If n is a power of 2 and u(2x) = gain · (u(x) + u(x + ½)), a level's table is a sum over the table
    above it. Its signal, repeated and times the gain, can then join the signal above. A *bundle* of
    levels takes one correlation, which halves the work, but gives the scores of its top level alone.
    """

    _kernel, _dtype, _one = run_floats, np.float64, 1.0

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, float_bits(workspace.group.n))
        self._drift = self._stalling = 0.0
        group, gain, depth = self._group, self._recurrence.gain, 1
        if gain and group.n.bit_count() == 1 and np.ndim(workspace.levels) == 0:
            # The gain magnifies rounding errors too, and the larger n is, the fewer bits can be spared.
            depth += int(min(max(45 - 2 * log2(group.n), 2), 7) / log2(gain))
        tops = range(len(group.levels) - 1, group.head - 1, -depth)
        self._depths = {group.head - 1: 1} | {top: min(depth, top + 1 - group.head) for top in reversed(tops)}
        """For the top piece of each bundle, how many pieces that has."""
        self._tops = list(self._depths)

        # What a level's norm is to be multiplied by, to bound its part of a scan's error, as |u| ≤ 1.
        sizes = group.sizes
        roundings = np.sqrt(sizes * group.multiplicities) * rounding(
            np.maximum(sizes, sizes[: group.head].sum())
        )
        for top, count in self._depths.items():
            roundings[top + 1 - count : top + 1] = roundings[top] * (gain * sqrt(2)) ** np.arange(count)[::-1]
        every = np.arange(len(sizes))
        self._within = 1.0 * np.greater_equal.outer(every[workspace.levels], every)
        """Which levels the rules that are followed hold."""
        self._roundings = self._within * roundings

    def _limbs(self, share: float) -> int:
        return 1

    def _store(self, register: int, values: Array) -> None:
        self._register(register)[0] = values

    def tables(self) -> Array:
        """A copy of the first step's tables, one in each row."""
        self.catch_up()
        return self._backend.xp.concatenate([self._register(one) for one in TABLE[: self._recurrence.tables]])

    def _advance(self, code: Code, z: int) -> None:
        totals = self._run(code, z, self.step.signals, self.step.signals)
        self._squares = self._by_level(totals.sum(axis=(0, 1)))
        self._drift += self._stalling
        self._stalling = self.step.stalling

    def _sum_products(self, totals: Floats) -> Floats:
        return np.asarray(self._by_level(totals).cumsum(axis=-1).sum(axis=0).sum(axis=0) / GRID**2)

    def _score_errors(self) -> ByLevel:
        points, norms = self._points, (self._within @ self._squares) ** 0.5
        aligned = points**0.5 * norms
        noise = 8 * sqrt(self._taken + len(self.step.readout)) + 64 * (1 + self.step.mean_order)
        # These roundings may all point one way: those of a total's rest, and those that the criterion names.
        bias = (
            64 * np.minimum(points / GRID, aligned)
            + self._recurrence.biased * sqrt(16 + self._taken) * aligned
        )
        return _EPSILON * (noise * norms + bias) + self._drift * (aligned + points * self.step.constant)

    def _bundled(self, signal: Array, top: int, span: slice) -> Array:
        """The signal that stands for all of a bundle's levels. It borrows the top level's scores."""
        depth = self._depths[top]
        if depth == 1:
            return signal[span]
        out, run = self._workspace.scores[span], min(BLOCK, self._group.levels[top + 1 - depth].size)
        arguments = out, signal, span.start, depth, run, self._recurrence.gain
        self._backend.launch(_join_levels, len(out) // run, *arguments, cost=2 * run)
        return out

    def _correlate(self, target: float) -> ByLevel:
        scores, signals = self._workspace.scores, [self._register(signal)[0] for signal in self.step.signals]

        def correlate(top: int) -> None:
            correlation = self._workspace.correlation(top)
            products = []
            for table, signal in zip(TABLE, signals, strict=False):
                if (table, top) not in self._spectra:
                    self._spectra[table, top] = correlation.of_table(
                        self._register(table)[0, correlation.span]
                    )
                spectrum = correlation.of_signal(self._bundled(signal, top, correlation.span))
                products.append(correlation.product(self._spectra[table, top], spectrum, overwrite=True))
            correlation.finish(reduce(iadd, products), scores[correlation.span])

        self._each_piece(correlate, self._tops, 4)
        self._group.accumulate(scores, self._tops)
        return self._roundings @ np.sqrt(self._squares)
