"""The t-value of a digital net, whole and by projection.

The *strength* m − t of a net of b^m points is the largest ρ for which the first q_j rows of each
matrix j are linearly independent together, whenever Σ q_j = ρ (Niederreiter, 1987).
"""

from math import comb

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend, formula, kernel, lane, lanes
from lowdisc.common.arrays import Floats
from lowdisc.errors import PastLimit
from lowdisc.generators.primes import precisions
from lowdisc.model import Progress

MAX_WHOLE_STEPS = 1 << 31
"""The most rows that are reduced for the t-value of a whole net."""

_PLACE, _VECTOR, _DIGITS = range(3)


@formula
def _reduce_digits(rows: Array, matrix: int, row: int, base: int, stack: Array, item: int, depth: int) -> int:
    """In an odd base, reduce a row onto the stack. Returns 1 + its first column that is not 0, or else 0."""
    for c in range(rows.shape[2]):
        stack[item, depth, _DIGITS + c] = rows[matrix, row, c]
    for below in range(depth):
        pivot = _DIGITS + stack[item, below, _VECTOR] - 1
        own, other = stack[item, depth, pivot], stack[item, below, pivot]
        for c in range(_DIGITS, stack.shape[2]):
            stack[item, depth, c] = (
                stack[item, depth, c] * other + (base - own) * stack[item, below, c]
            ) % base
    found = 0 * depth
    for c in range(rows.shape[2] - 1, -1, -1):
        if stack[item, depth, _DIGITS + c] != 0:
            found = 0 * depth + c + 1
    return found


@kernel
def _find_strengths(
    first: int, last: int, rows: Array, base: int, projections: Array, openers: int, stack: Array,
    strengths: Array,
) -> None:  # fmt: skip
    """Lower each of `strengths` to that of its projection, by a depth-first walk over the choices of rows.

    The walk takes one row at each depth: the next of the same matrix, or the first of a later one. It
    begins only with the first `openers` matrices. `stack` has each depth's matrix and reduced row.
    A row is one integer in base 2, and otherwise its digits.
    """
    width = projections.shape[1]
    for item in range(first + lane(), last, lanes()):
        strength = strengths[item]
        depth, place, row = 0 * strength, 0 * strength, 0 * strength  # Zeros of one type on either device.
        while True:
            if depth >= strength or place >= width or (depth == 0 and place >= openers):
                if depth == 0:
                    break
                depth -= 1
                place, row = stack[item, depth, _PLACE] + 1, 0 * row
                continue
            if base == 2:
                vector = rows[projections[item, place], row, 0]
                for below in range(depth):
                    # Of the two, the smaller lacks the highest bit of that row.
                    vector = min(vector, vector ^ stack[item, np.uint64(below), _VECTOR])
            else:
                vector = _reduce_digits(rows, projections[item, place], row, base, stack, item, depth)
            if vector == 0:
                strength = depth
            elif depth + 1 == strength:
                place, row = place + 1, 0 * row
            else:
                stack[item, depth, _PLACE], stack[item, depth, _VECTOR] = place, vector
                depth, row = depth + 1, row + 1
        strengths[item] = strength


def _first_rows(matrices: npt.NDArray[np.uint64], base: int) -> npt.NDArray[np.int64]:
    """The first m rows of each matrix, in the shape (matrices, m, 1) in base 2, and else (matrices, m, m)."""
    count = matrices.shape[1]
    if base > 2:
        places = base ** (precisions(base) - 1 - np.arange(count))
        return np.asarray(matrices.astype(np.int64, order="C")[:, None, :] // places[:, None] % base)
    shifts, rows = np.arange(63, 63 - count, -1, dtype=np.uint64), np.zeros(matrices.shape, np.int64)
    for c in range(count):
        rows |= (matrices[:, c, None] >> shifts & 1).astype(np.int64) << c
    return rows.reshape(-1, count, 1)


class TValues:
    """The t-values of projections of some generating matrices, given as columns of shape (matrices, m)."""

    def __init__(self, backend: Backend, matrices: npt.NDArray[np.uint64], base: int = 2) -> None:
        self._backend, self._base, self._digits = backend, base, matrices.shape[1]
        self._rows = backend.xp.asarray(_first_rows(matrices, base))
        self._length = 0 if base == 2 else self._digits
        """The digits that a row takes on the stack."""

    def _strengths(
        self, projections: npt.NDArray[np.int64], openers: int, most: int
    ) -> npt.NDArray[np.int64]:
        xp, (count, width) = self._backend.xp, projections.shape
        stack = xp.empty((count, self._digits, _DIGITS + self._length), np.int64)
        strengths = xp.full(count, most, np.int64)
        arguments = (
            self._rows,
            self._base,
            xp.asarray(np.ascontiguousarray(projections)),
            openers,
            stack,
            strengths,
        )
        self._backend.launch(_find_strengths, count, *arguments, cost=min(10 * comb(most + width, most), 1e9))
        return self._backend.to_host(strengths)

    def values(self, projections: npt.NDArray[np.int64]) -> Floats:
        """The t-value of each row of `projections`, which holds numbers of matrices."""
        strengths = self._strengths(projections, projections.shape[1], self._digits)
        return np.asarray(self._digits - strengths, float)

    def details(self, projections: npt.NDArray[np.int64]) -> list[dict[str, object]]:
        return [{}] * len(projections)

    def by_dimension(self, progress: Progress) -> list[float]:
        """The t-value of the first 1, 2, … matrices. Each step tries only the choices with its own."""
        count, strength, steps = len(self._rows), self._digits, 0
        backwards, found = np.arange(count)[None, ::-1].copy(), list[float]()
        for j in range(count):
            progress(j / count)
            steps += comb(strength + j, j + 1) * (1 + 2 * self._length)
            if steps > MAX_WHOLE_STEPS:
                raise PastLimit(
                    f"dimension: this net's whole t-value takes more than the limit of {MAX_WHOLE_STEPS:.1e} "
                    f"steps beyond {j} coordinates, where it is {found[-1]:.0f}; take a smaller dimension "
                    "or n, or give `orders` for the t-values of projections alone"
                )
            strength = int(self._strengths(backwards[:, count - 1 - j :], 1, strength)[0])
            found.append(float(self._digits - strength))
        return found
