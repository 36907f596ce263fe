"""The register machine in multi-precision fixed point, for the steps that float64 cannot decide.

A number is a row of 28-bit integers, its *limbs*.
A scan splits the table and the signal into digits so short that the FFT correlates them to the
nearest integer. Only the correlation of what is left after the last digit is rounded.
"""

from collections.abc import Iterator
from functools import partial
from math import log2
from typing import Any

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.correlation import rounding
from lowdisc.construction.arithmetic.interpreters import LIMB_BITS, run_limbs
from lowdisc.construction.arithmetic.machine import ByLevel, Machine, Workspace
from lowdisc.construction.groups import BLOCK
from lowdisc.construction.program import TABLE

# Making a table errs no more than this many instructions do.
_TABLE_ERROR = 512


def limbs_of(share: float, limbs: int) -> int:
    """How many of its `limbs` a register with this share keeps."""
    return limbs - int(-share / LIMB_BITS)


def digit_plan(size: int, tables: int, target: float) -> tuple[int, int, float]:
    """How to split numbers for a scan to within `target`: the bits of a digit, the digits, and the error."""
    count = 0
    while True:
        count += 1
        # Digits of b bits have a mean square below 4^b / 2; padding and multiplicity each double the table.
        scale = 2 * float(rounding(size)) * size * tables * (count + 1)
        width = min(20, int(log2(0.5 / scale) / 2))
        error = scale * 2.0 ** (-width * count)
        if error <= target:
            return width, count, error


class FixedPointMachine(Machine):
    """A `Machine` whose numbers have `limbs` limbs. The error bounds of its state are worst-case ones."""

    _kernel, _dtype, _one = run_limbs, np.int32, 1 << LIMB_BITS

    def __init__(self, workspace: Workspace, limbs: int) -> None:
        self.limbs = limbs
        self._count = 0
        """How many digits the tables' spectra have."""
        super().__init__(workspace, LIMB_BITS * limbs)
        self._carries = self._backend.xp.zeros(self._workers * BLOCK, np.int64)

    def _limbs(self, share: float) -> int:
        return limbs_of(share, self.limbs)

    def _arguments(self) -> tuple[Any, ...]:
        return (self._carries,)

    def _store(self, register: int, values: Array) -> None:
        for limb in self._register(register):
            values *= 1 << LIMB_BITS
            limb[...] = self._backend.xp.floor(values)
            values -= limb

    def _sum_products(self, totals: Floats) -> Floats:
        sums = np.cumsum(self._by_level(totals.sum(axis=0).astype(np.int64)), axis=-1).astype(object)
        whole = sum(limb << LIMB_BITS * place for place, limb in enumerate(sums[::-1]))
        return np.asarray(whole / (1 << LIMB_BITS * self.limbs), float)

    def _score_errors(self) -> ByLevel:
        instructions = self._instructions + 1 + _TABLE_ERROR * (1 + self.step.mean_order)
        return self._points * (2 * instructions * (4 * self.limbs + 8) * 2.0**-self.bits)

    def _digits(self, register: int, span: slice, width: int, count: int) -> Iterator[Array]:
        """`count` signed digits, each worth 2^−width of the one before, and the rest as one more."""
        xp, limbs = self._backend.xp, self._register(register)[:, span]
        rest, used = xp.zeros(limbs.shape[1]), 0
        for place in range(1, count + 2):
            # `rest` stays exact, since it takes in only the limbs that the next digit needs.
            needed = width * place + (2 if place <= count else 53)
            rest *= 1 << width
            while used < len(limbs) and LIMB_BITS * used < needed:
                rest += limbs[used] * 2.0 ** (width * place - LIMB_BITS * (used + 1))
                used += 1
            if place <= count:
                digit = xp.rint(rest)
                rest -= digit
                yield digit
        yield rest

    def _products(self, index: int, width: int, count: int) -> dict[int, Array]:
        """For a piece, the spectrum of Σ table · signal, gathered by the place of the digits' product."""
        correlation = self._workspace.correlation(index)
        sums: dict[int, Array] = {}

        def add(place: int, product: Array) -> None:
            if place in sums:
                sums[place] += product
            else:
                sums[place] = product

        for table, signal in zip(TABLE, self.step.signals, strict=False):
            spectra = [
                correlation.of_signal(digit) for digit in self._digits(signal, correlation.span, width, count)
            ]
            if (table, index) not in self._spectra:
                digits = self._digits(table, correlation.span, width, count)
                self._spectra[table, index] = [correlation.of_table(digit) for digit in digits]
            for place, spectrum in enumerate(self._spectra[table, index]):
                self._workspace.heartbeat()
                # The last of `spectra` holds all the digits that this one meets in the rounded part.
                rest = spectra.pop()
                for other, partner in enumerate(spectra):
                    add(place + other, correlation.product(spectrum, partner))
                if spectra:
                    spectra[-1] += rest * 2.0**-width
                add(count, correlation.product(spectrum, rest, overwrite=True))
        return sums

    def _correlate(self, target: float) -> ByLevel:
        group, xp = self._group, self._backend.xp
        vars(self._workspace).pop("scores", None)  # Room for the spectra.
        width, count, error = digit_plan(
            group.size, len(self.step.signals), max(target, group.n * 2.0**-self.bits)
        )
        if count != self._count:
            self._count = count
            self._spectra.clear()
        every = group.pieces
        found = self._each_piece(lambda piece: self._products(piece, width, count), every, 10 * count)
        products, scores = dict(zip(every, found, strict=True)), self._workspace.scores

        def finish(place: int, piece: int) -> None:
            correlation = self._workspace.correlation(piece)
            correlation.finish(products[piece].pop(place), values := scores[correlation.span])
            if place < count:
                xp.rint(values, out=values)

        # Levels cancel one another, and so do places, so both are summed while they are whole numbers.
        total = xp.zeros(group.size)
        for place in range(count + 1):
            self._each_piece(partial(finish, place), every, 2)
            group.accumulate(scores, every)
            total *= 1 << width
            total += scores
        xp.multiply(total, 2.0 ** (-width * (count + 2)), out=scores)
        return error
