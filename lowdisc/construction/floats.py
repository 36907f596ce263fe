"""The machine that takes every step, in float64."""

from functools import reduce
from math import log2, sqrt
from operator import iadd

import numpy as np

from lowdisc.backend import Array
from lowdisc.construction.correlation import rounding
from lowdisc.construction.interpreters import run_floats
from lowdisc.construction.machine import Machine, Workspace
from lowdisc.construction.program import TABLE, TEMP, TOTAL, Instruction, Program
from lowdisc.construction.weights import Floats

_EPSILON = 2.0**-53


def float_bits(n: int) -> float:
    """Orders below this weigh less, summed over n points, than rounding does."""
    return 58 + log2(n) / 2


class FloatMachine(Machine):
    """Its error bounds treat roundings as independent, with a margin of ten or more standard deviations.

    A rounding in any step is small beside the signal's 2-norm: what it multiplies is a sum of some
    of the signal's terms, and their Fourier coefficients are all positive.
    """

    _kernel, _dtype, _one = run_floats, np.float64, 1.0

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, float_bits(workspace.group.n))
        self._drift = 0.0
        self._stalling = 0.0

    def _limbs(self, share: float) -> int:
        return 1

    def _store(self, register: int, values: Array) -> None:
        self._register(register)[0] = values

    def _table_changed(self) -> None:
        self._spectra: dict[tuple[int, int], Array] = {}

    def _after_readout(self, update: Program, z: int) -> None:
        program = update + self.step.readout
        for signal in self.step.signals:
            program += [
                Instruction(TEMP, signal, signal),
                Instruction(TOTAL, TEMP),
                Instruction(TOTAL, signal),
            ]
        totals = self._by_level(self._run(program, z)[:, 0])
        self._squares, self._sums = totals[::2].sum(axis=0), abs(totals[1::2]).sum(axis=0)
        # An update of about one unit in the last place is rounded much the same way in every step.
        self._drift += self._stalling
        self._stalling = max((min(change, 2.0**-100 / change) for change in self.step.changes), default=0)

    def _sum_products(self, totals: Floats) -> Floats:
        return np.cumsum(self._by_level(totals.sum(axis=(0, 1))))

    def _score_errors(self) -> Floats:
        norms = np.sqrt(np.cumsum(self._squares))
        noise = 8 * sqrt(self._taken + len(self.step.readout)) + 64 * (1 + self.step.mean_order)
        bias = 4 * np.cumsum(self._sums)
        points = self._group.points
        drift = self._drift * (np.sqrt(points) * norms + points * self.step.constant)
        return np.asarray(_EPSILON * (noise * norms + bias) + drift)

    def _correlate(self, target: float) -> Floats:
        group, scores, correlations = self._group, self._workspace.scores, self._workspace.correlations
        tables = [self._register(table)[0] for table in TABLE[: len(self.step.signals)]]
        signals = [self._register(signal)[0] for signal in self.step.signals]

        def correlate(index: int) -> None:
            level, correlation = group.levels[index], correlations[index]
            products = []
            for i, signal in enumerate(signals):
                if (i, index) not in self._spectra:
                    self._spectra[i, index] = correlation.of_table(tables[i][level.span])
                spectrum = correlation.of_signal(signal[level.span])
                products.append(correlation.product(self._spectra[i, index], spectrum, overwrite=True))
            values = correlation.finish(reduce(iadd, products))
            self._backend.xp.multiply(values, self.step.weight * level.multiplicity, out=scores[level.span])

        self._each_level(correlate, 4)
        group.accumulate(scores)
        sizes = np.array([level.size for level in group.levels])
        # The tables are at most 1 in size.
        return self.step.weight * np.cumsum(rounding(sizes) * np.sqrt(sizes * group.multiplicities * self._squares))
