"""Points whose coordinates are digits in a prime base: plain, digitally shifted, or scrambled linearly.

From one row to the next, each digit of the row's number that changes grows by 1 modulo the base. So the
coordinate's digits grow by a *step*: the sum of the matrix's columns up to the one where the carry stops.

Each coordinate has its own numbers of digits and columns, so their arrays lie end to end. A row of
`layout` has its base, its digits, its columns, and its offsets in `steps` and in `weights` or `scratch`.
"""

from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend, formula, kernel, lane, lanes
from lowdisc.backend.bits import length
from lowdisc.generators.base import CubeDesign
from lowdisc.generators.primes import digit_counts, precisions
from lowdisc.generators.sampling.randomness import Purpose, Randomness

U = np.uint64
Word = np.uint64

_RUN = 256
"""The rows of a work item. So many repay finding the first one's digits."""


@formula
def _next_digit(word: Word, base: int) -> tuple[np.int64, Word]:
    """The first digit of word/2⁶⁴ in a base below 2³², and the word of the remaining ones."""
    low = (word & U(0xFFFFFFFF)) * U(base) >> U(32)
    return np.int64((word >> U(32)) * U(base) + low >> U(32)), word * U(base)


@kernel
def prime_steps(
    first: int,
    last: int,
    steps: Array,
    tails: Array,
    layout: Array,
    table: Array,
    shifts: Array,
    words: Array,
) -> None:
    """Into zeros, each coordinate's shift and then its steps; and in `tails` the shift past its digits.

    Unless `words` is empty, word t gives column t of a lower-triangular matrix that multiplies the columns.
    """
    dimension = length(len(layout))
    for item in range(first + lane(), last, lanes()):
        r = item // dimension
        j = item - r * dimension
        base, digits, at = layout[j, 0], layout[j, 1], layout[j, 3]
        word = shifts[r, j]
        for t in range(digits):
            digit, word = _next_digit(word, base)
            steps[r, at + t] = digit
        tails[r, j] = np.float64(word >> U(11)) * 2.0**-53
        for c in range(layout[j, 2]):
            at += digits
            column, row = table[j, c + 1], digits - 1
            while column > 0:
                entry = column % base
                if words.shape[1] == 0:
                    steps[r, at + row] = entry
                elif entry > 0:
                    digit, word = _next_digit(words[r, row, j], base - 1)
                    digit += 1
                    for below in range(row, digits):
                        steps[r, at + below] += entry * digit
                        digit, word = _next_digit(word, base)
                column, row = column // base, row - 1
            for place in range(at, at + digits):
                steps[r, place] = (steps[r, place] + steps[r, place - digits] * min(c, 1)) % base


@kernel
def prime_points(
    first: int,
    last: int,
    out: Array,
    start: int,
    run: int,
    layout: Array,
    steps: Array,
    tails: Array,
    weights: Array,
    fractions: Array,
    scratch: Array,
    seeded: int,
) -> None:
    """Rows from `start` on. An item is `run` rows of one coordinate, whose digits it keeps in `scratch`.

    The coordinate's digits count with `weights`. If `fractions` is not empty, the row's own digits count
    with those in their place, which gives the radical inverse.
    """
    count, dimension = length(out.shape[1]), length(out.shape[2])
    runs = (count + run - 1) // run
    for item in range(first + lane(), last, lanes()):
        own = item // dimension
        j, r = item - own * dimension, own // runs
        low = (own - r * runs) * run
        base, digits, columns = layout[j, 0], layout[j, 1], layout[j, 2]
        shift, at = layout[j, 3], layout[j, 4]
        counter, size = at + digits, np.float64(weights[at] * base)
        for t in range(digits):
            scratch[own, U(at + t)] = steps[r, U(shift + t)]
        rest = start + low
        for c in range(columns):
            scratch[own, counter + c] = rest % base
            rest = rest // base
            # A column is the difference of two steps.
            times = (scratch[own, counter + c] + base - rest % base) % base
            for t in range(digits * min(times, 1)):
                scratch[own, U(at + t)] += times * steps[r, U(shift + (c + 1) * digits + t)]
        for t in range(digits):
            scratch[own, at + t] = scratch[own, at + t] % base
        carry = np.int64(-1)
        for i in range(low, min(low + run, count)):
            if i > low:
                carry = np.int64(0)
                while scratch[own, U(counter + carry)] == base - 1:
                    scratch[own, U(counter + carry)] = 0
                    carry += 1
                scratch[own, U(counter + carry)] += 1
            x = np.float64(0)
            if len(fractions) > 0:
                for c in range(columns):
                    x += np.float64(scratch[own, U(counter + c)]) * fractions[U(counter + c)]
            else:
                total, step, keep = np.int64(0), shift + (carry + 1) * digits, -np.int64(i > low)
                for t in range(digits):
                    digit = U(scratch[own, U(at + t)] + (steps[r, U(step + t)] & keep))
                    digit = min(digit, digit - U(base))
                    scratch[own, U(at + t)] = np.int64(digit)
                    total += np.int64(digit) * weights[U(at + t)]
                x = (np.float64(total) + tails[r, j]) / size
                if seeded == 1:
                    x = np.float64(min(np.floor(x * 2.0**52), 2.0**52 - 1) + 0.5) * 2.0**-52
            out[r, U(i), j] = x


def _offsets(sizes: npt.NDArray[np.int64]) -> npt.NDArray[np.int64]:
    return np.cumsum(sizes) - sizes


def _fractions(bases: npt.NDArray[np.int64], counts: npt.NDArray[np.int64]) -> npt.NDArray[np.float64]:
    """For each base b, so many of 1/b, (1/b)/b, …, each rounded."""
    divisors = np.column_stack([np.ones(len(bases)), np.tile(bases[:, None], counts[0])])
    return np.divide.accumulate(divisors, axis=1)[:, 1:][np.arange(counts[0]) < counts[:, None]]


class PrimeBasePoints:
    """The `Sampler` of a `PrimeBaseGenerator`'s table.

    With `mirror` the matrices are taken for identities, and the digits are added up in doubles as SciPy does.
    """

    uses_scratch: ClassVar[bool] = True

    def __init__(
        self,
        backend: Backend,
        design: CubeDesign,
        table: npt.NDArray[Any],
        replications: range,
        mirror: bool = False,
    ) -> None:
        xp, bases, shape = backend.xp, table[:, 0], (len(replications), design.dimension)
        digits, columns = precisions(bases) * (not mirror), digit_counts(bases, max(design.n - 1, 1))
        columns *= design.n > 1 or mirror
        sizes, state = digits * (columns + 1), digits + columns
        places = np.arange(state.sum()) - _offsets(state).repeat(state)
        weights = bases.repeat(state) ** np.maximum(digits.repeat(state) - 1 - places, 0)
        fractions = _fractions(bases, columns) if mirror else np.empty(0)
        layout = xp.asarray(np.column_stack([bases, digits, columns, _offsets(sizes), _offsets(state)]))
        steps, tails = xp.zeros((shape[0], sizes.sum()), np.int64), xp.zeros(shape)
        shifts, words = xp.zeros(shape, U), xp.empty((shape[0], 0, shape[1]), U)
        randomness = Randomness(backend, design.seed or 0, replications)
        if design.seed is not None:
            shifts = randomness.words(Purpose.DIGITAL_SHIFT, 1, design.dimension)[:, 0].copy()
        if design.randomize == "lms":
            words = randomness.words(Purpose.LMS, int(digits[0]), design.dimension)
        if not mirror:
            matrices = (layout, xp.asarray(table), shifts, words)
            backend.launch(prime_steps, tails.size, steps, tails, *matrices, cost=8 * sizes.mean())
        self._backend, self._state, self._seeded = backend, len(weights), int(design.seed is not None)
        self._tables = (layout, steps, tails, xp.asarray(weights), xp.asarray(fractions))

    def fill(self, out: Array, start: int) -> None:
        replications, count, dimension = out.shape
        runs = replications * -(-count // _RUN)
        scratch = self._backend.xp.empty((runs, self._state), np.int64)
        arguments = (out, start, _RUN, *self._tables, scratch, self._seeded)
        self._backend.launch(prime_points, runs * dimension, *arguments, cost=8 * min(count, _RUN))
