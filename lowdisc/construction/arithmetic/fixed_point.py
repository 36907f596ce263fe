"""The register machine in multi-precision fixed point, for the steps that float64 cannot decide.

A number is a row of 28-bit integers, its *limbs*.
A scan splits the table and the signal into digits so short that the FFT correlates them to the
nearest integer. Only the correlation of what is left after the last digit is rounded.

A light coordinate changes the signal little. Then a scan correlates only the change since the last full one,
in float64, whose error is as much smaller as the change is.
"""

from functools import reduce
from math import inf, log2, sqrt
from typing import Any, NamedTuple

import numpy as np

from lowdisc.backend import Array, deposit, kernel, lane, lanes
from lowdisc.backend.rows import aligned_zeros
from lowdisc.backend.vectors import load, nearest, spread, store, total, width
from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.correlation import rounding
from lowdisc.construction.arithmetic.folding import Channels
from lowdisc.construction.arithmetic.interpreters import LIMB_BITS, run_limbs
from lowdisc.construction.arithmetic.machine import ByLevel, Machine, Scan, Workspace
from lowdisc.construction.arithmetic.scoring import Correlator, Scorer, least_two, score_columns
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
        bits = min(20, int(log2(0.5 / scale) / 2))
        error = scale * 2.0 ** (-bits * count)
        if error <= target:
            return bits, count, error


@kernel(reorder=False)
def _split_into_digits(
    first: int, last: int, size: int, limbs: Array, pitch: int, base: Array, schedule: Array, radix: float,
    digits: Array, distance: int, squares: Array,
) -> None:  # fmt: skip
    """Write the digits of a number, less the `base` if there is one, and add the last one's squares.

    A row of the `schedule` is a limb and its worth, or −1 where a digit is due. What is left stays exact,
    since it takes in only the limbs that the next digit needs. A work item is a block of points.
    """
    for block in range(first, last):
        summed = spread(0.0)
        for i in range(block * BLOCK + lane() * width(), min((block + 1) * BLOCK, size), lanes() * width()):
            rest, out = spread(0.0), i
            for line in range(schedule.shape[0]):
                if schedule[line, 0] < 0:
                    store(digits, out, nearest(rest))
                    rest, out = radix * (rest - nearest(rest)), out + distance
                else:
                    at = int(schedule[line, 0]) * pitch + i
                    limb = load(limbs, at) - load(base, at) if len(base) > 1 else load(limbs, at)
                    rest = rest + schedule[line, 1] * limb
            store(digits, out, rest)
            summed = summed + rest * rest
        deposit(squares, block, total(summed))


def _schedule(limbs: int, bits: int, count: int) -> Floats:
    """For `count` signed digits, each worth 2^−bits of the one before, and the rest as one more."""
    lines, used = [], 0
    for place in range(1, count + 2):
        needed = bits * place + (2 if place <= count else 53) if count else LIMB_BITS * limbs
        while used < limbs and LIMB_BITS * used < needed:
            lines.append((used, 2.0 ** (bits * place - LIMB_BITS * (used + 1))))
            used += 1
        lines += [(-1, 0.0)] * (place <= count)
    return np.array(lines)


def _digit_terms(tables: int, bits: int, count: int) -> Floats:
    """The products of two digits, by their place. The last place takes all those beyond it."""
    pairs = [(d, e, t) for d in range(count + 1) for e in range(count + 1) for t in range(tables)]
    terms = [
        (min(d + e, count), t * (count + 1) + d, t * (count + 1) + e, 2.0 ** (-bits * max(d + e - count, 0)))
        for d, e, t in pairs
    ]
    return np.array(sorted(terms, key=lambda term: (-term[0], term[3])))


class _Scorers(NamedTuple):
    """The correlator's calls, for tables that are split into `whole` digits and a rest."""

    whole: int
    correlator: Correlator
    digits: Channels
    """Room for the digits of the signals."""
    full: Scorer
    change: Scorer
    base: Array
    """The scores of the last full scan."""


class FixedPointMachine(Machine):
    """A `Machine` whose numbers have `limbs` limbs. The error bounds of its state are worst-case ones."""

    _kernel, _dtype, _one = run_limbs, np.int32, 1 << LIMB_BITS

    def __init__(self, workspace: Workspace, limbs: int) -> None:
        self.limbs = limbs
        self._scorers: _Scorers | None = None
        self._base_signals: list[Array] = []
        self._base_error = inf
        """The signals of the last full scan, and its error."""
        super().__init__(workspace, LIMB_BITS * limbs)
        self._carries = aligned_zeros(self._backend, self._workers * BLOCK, np.int64)
        self._no_limbs = self._backend.xp.zeros(1, np.int32)

    def _limbs(self, share: float) -> int:
        return limbs_of(share, self.limbs)

    def _arguments(self) -> tuple[Any, ...]:
        return (self._carries,)

    def _store(self, register: int, values: Array) -> None:
        for limb in self._register(register):
            values *= 1 << LIMB_BITS
            limb[...] = self._backend.xp.floor(values)
            values -= limb

    def _sum_products(self, totals: Floats) -> ByLevel:
        sums = self._by_level(totals.sum(axis=0).astype(np.int64)).astype(object)
        whole = reduce(lambda high, low: (high << LIMB_BITS) + low, sums)
        return np.float64(whole / (1 << LIMB_BITS * self.limbs))

    def _score_errors(self) -> ByLevel:
        instructions = self._instructions + 1 + _TABLE_ERROR * (1 + self.step.mean_order)
        return self._points * (2 * instructions * (4 * self.limbs + 8) * 2.0**-self.bits)

    def _forget_tables(self) -> None:
        self._scorers, self._base_signals, self._base_error = None, [], inf

    def _limbs_of(self, register: int) -> Array:
        start, pitch, limbs = self._layout[register].tolist()
        return self._memory[start : start + pitch * limbs]

    def _split(self, registers: tuple[int, ...], bits: int, digits: Channels, bases: list[Array]) -> Array:
        """Fill the `digits`, by register and then place. Returns the last one's sums of squares."""
        backend, size, each = self._backend, self._group.size, digits.number // len(registers)
        squares = backend.xp.zeros(-(-size // BLOCK))
        for t, register in enumerate(registers):
            _, pitch, limbs = self._layout[register].tolist()
            schedule = _schedule(limbs, bits, each - 1)
            number = self._limbs_of(register), pitch, bases[t] if bases else self._no_limbs
            out = digits.array[t * each * digits.distance :], digits.distance, squares
            arguments = *number, backend.parameter(schedule), 2.0**bits, *out
            backend.launch(_split_into_digits, len(squares), size, *arguments, cost=BLOCK * len(schedule))
        return squares

    def _prepare(self, bits: int, count: int) -> _Scorers:
        space, tables, backend = self._workspace, self._recurrence.tables, self._backend
        correlator = Correlator(
            space.group, space.levels, space.barred, dict.fromkeys(range(len(space.group.levels)), 1)
        )
        number, size = tables * (count + 1), correlator.size
        digits = Channels(aligned_zeros(backend, number * size), size, number)
        self._split(TABLE[:tables], bits, digits, [])
        correlator.load(
            digits, digits.array if space.group.nested else aligned_zeros(backend, (count + 1) * size)
        )
        joined = [
            (0, d, d // (count + 1), 2.0 ** (-bits * (d % (count + 1) + 1))) for d in reversed(range(number))
        ]
        base = aligned_zeros(self._backend, correlator.size)
        full = correlator.prepare(digits, _digit_terms(tables, bits, count), 2.0**bits)
        change = correlator.prepare(digits._replace(number=tables), np.array(joined), base=base)
        return _Scorers(count, correlator, digits, full, change, base)

    def scan(self, target: float) -> Scan:
        signals, group, backend = self.step.signals, self._group, self._backend
        target = max(target / self.step.weight, group.n * 2.0**-self.bits)
        least = backend.xp.empty(3 * score_columns(group))
        if self._scorers and self._base_error < target:
            change = self._scorers.digits._replace(number=len(signals))
            squares = backend.to_host(self._split(signals, 0, change, self._base_signals)).sum()
            # Padding and multiplicity each double the table. The change is itself rounded.
            error = self._base_error + 3 * float(rounding(group.size)) * sqrt(
                len(signals) * group.size * squares
            )
            if error <= target:
                self._scorers.change(least, 0)
                return self._scanned(self._scorers, error, least)
        bits, count, error = digit_plan(group.size, len(signals), target / 2)
        if not self._scorers or self._scorers.whole != count:
            self._forget_tables()  # To free their memory first.
            self._scorers = self._prepare(bits, count)
        self._base_signals = []
        self._split(signals, bits, self._scorers.digits, [])
        self._scorers.full(least, 0)
        self._base_signals, self._base_error = [self._limbs_of(signal).copy() for signal in signals], error
        self._scorers.base[...] = self._scorers.correlator.scores[: len(self._scorers.base)]
        return self._scanned(self._scorers, error, least)

    def _scanned(self, scorers: _Scorers, error: float, least: Array) -> Scan:
        weight, found = self.step.weight, least_two(self._backend.to_host(least))
        return Scan(scorers.correlator, weight, self.constants, weight * error + self.errors(), found)
