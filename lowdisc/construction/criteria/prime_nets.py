"""The Sobolev kernel of a digital net in an odd prime base b, averaged over digital shifts.

ω(x) = 1/6 − d (b − d) / b^(i+1), where d is the first digit of x that is not 0, and i its place
(Dick and Pillichshammer, 2005).
"""

from fractions import Fraction

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.construction.criteria.omega import Matrices, Omega, one_minus
from lowdisc.construction.groups import ResidueGroup
from lowdisc.construction.program import TABLE, TEMP, Program, combine
from lowdisc.generators.primes import precisions
from lowdisc.spaces.weights import log


class PrimeNetOmega(Omega):
    """A component is the number of one of `matrices`, whose columns have `precisions(base)` digits.

    The last of those digits is left out, so that the table is exact in float64.
    """

    by_component = stepwise = True
    decay = 2

    def __init__(self, base: int, matrices: Matrices) -> None:
        self._base, self._matrices, self._digits = base, matrices, int(precisions(base))
        self.log_peak = self.log_rho(1)

    def log_rho(self, exponent: float) -> Floats:
        # The b^(i−1) Walsh functions whose index has i digits, of which the first is d, share a coefficient.
        base = self._base
        firsts = (1 / np.sin(np.pi * np.arange(1, base) / base) ** 2 - 1 / 3) / 2
        return log((firsts**exponent).sum() / (base ** (2 * exponent) - base))

    def _deciding_rows(self, j: int) -> dict[int, list[int]]:
        """By their places from 1, the rows that are independent of those above. No other can be the first."""
        base, columns = self._base, self._matrices(j).tolist()
        found: dict[int, list[int]] = {}
        basis: list[list[int]] = []
        for place in range(1, self._digits):
            reduced = row = [column // base ** (self._digits - place) % base for column in columns]
            for other in basis:
                pivot = next(c for c, digit in enumerate(other) if digit)
                reduced = [
                    (a * other[pivot] - b * reduced[pivot]) % base
                    for a, b in zip(reduced, other, strict=True)
                ]
            if any(reduced):
                found[place] = row
                basis.append(reduced)
            if len(basis) == len(columns):
                break
        return found

    def table(self, group: ResidueGroup, j: int) -> tuple[Array, Program]:
        xp, base, whole = group.backend.xp, self._base, self._base**self._digits
        unit, every, values = 1 << (whole // 4).bit_length(), xp.arange(base), xp.zeros(group.n)
        for place, row in reversed(self._deciding_rows(j).items()):
            digits = xp.zeros(1, np.int64)
            for entry in row:
                digits = ((entry * every)[:, None] + digits).ravel()
            digits %= base
            own = every * (base - every) * (base ** (self._digits - 1 - place) / unit)
            xp.copyto(values, own[digits], where=digits > 0)
        return values, one_minus(Fraction(6 * unit, whole)) + combine(TABLE[0], [(1, TEMP)])

    def mean(self, j: int, points: Floats) -> Floats:
        # A share b^−rank of the points has each digit first at the place of the rank-th deciding row.
        places = enumerate(self._deciding_rows(j), 1)
        lost = sum(Fraction(self._base**2 - 1, self._base ** (rank + place)) for rank, place in places)
        return np.full_like(points, float(1 - lost))
