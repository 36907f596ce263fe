"""The one-dimensional kernels ω of the spaces, as tables u = ω / ω(0) over a group's residues.

Each has mean 0 and Fourier (or Walsh) coefficients that are not negative.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from fractions import Fraction
from math import ldexp
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import numpy.typing as npt
import scipy

from lowdisc.common import gf2
from lowdisc.common.arrays import Floats
from lowdisc.construction.program import ONE, SPARE, TABLE, TEMP, Instruction, Program, combine, polynomial
from lowdisc.spaces.weights import log

if TYPE_CHECKING:
    from lowdisc.backend import Array
    from lowdisc.construction.groups import ResidueGroup

MAX_BITS = 896
"""The finest precision that the search will use."""

Matrices: TypeAlias = Callable[[int], npt.NDArray[np.uint64]]
"""From the number of a generating matrix to its columns: words, or in an odd base whole numbers."""

_DIGITS = 52
_EXPONENT_BITS = 0x7FF << 52


class Omega(ABC):
    """The one-dimensional reproducing kernel ω of a space, less its constant, for each coordinate j."""

    varies = False
    """Whether the table differs between coordinates."""
    by_component = False
    """Whether each component has a table of its own, in place of a rotation of the common one.

    The j of `table` and `mean` is then the component.
    """
    stepwise = False
    """Whether the table has only a few distinct values."""
    gain = 0.0
    """If not 0, u(2x) = gain · (u(x) + u(x + ½))."""
    decay: int
    """The mean of u over n points is about n^−decay."""
    log_peak: Floats
    """log ω(0): one value, or one for each coordinate."""

    def mean(self, j: int, points: Floats) -> Floats:
        """The mean of u over the one-dimensional rules of these sizes."""
        return points ** -float(self.decay)

    @abstractmethod
    def table(self, group: "ResidueGroup", j: int) -> tuple["Array", Program]:
        """Exact float64 values for `TABLE[0]`, and the program that turns them into u there."""

    @abstractmethod
    def log_rho(self, exponent: Any) -> Floats:
        """The log of the sum of ω's coefficients, each raised to `exponent`: several, unless ω `varies`."""


def one_minus(factor: Fraction) -> Program:
    """`TEMP` ← 1 − factor · `TABLE[0]`, at any precision: the factor is written as a sum of floats."""
    terms, rest = [], (factor.numerator << MAX_BITS) // factor.denominator
    while rest:
        terms.append((-ldexp(rest, -MAX_BITS), TABLE[0]))
        rest -= int(float(rest))
    return combine(TEMP, [*terms[::-1], (1, ONE)])


# B_2α(x) / B_2α(0) as a polynomial in 4x(1 − x). The coefficients are exact in binary.
_BERNOULLI = {
    1: [1, -6 / 4],
    2: [1, 0, -30 / 16],
    3: [1, 0, -21 / 16, -42 / 64],
    4: [1, 0, -20 / 16, -40 / 64, -30 / 256],
}
# ∫u² = ζ(4α) / (2 ζ(2α)²)
_MEAN_SQUARE = {1: Fraction(1, 5), 2: Fraction(3, 7), 3: Fraction(691, 1430), 4: Fraction(3617, 7293)}


class KorobovOmega(Omega):
    """The Korobov kernel, a Bernoulli polynomial: ω(x) = scale · Σ_{h≠0} exp(2πihx) / |h|^2α."""

    def __init__(self, alpha: int, scale: float = 1) -> None:
        self.alpha, self.scale, self.decay = alpha, scale, 2 * alpha
        self.gain = 2.0 ** (self.decay - 1)
        self.log_peak = self.log_rho(1)

    def log_rho(self, exponent: Any) -> Floats:
        return log(2 * scipy.special.zeta(self.decay * exponent) * self.scale**exponent)

    def table(self, group: "ResidueGroup", j: int) -> tuple["Array", Program]:
        # 2k/n = (k / 2^e) · (2^(e+1) / n)
        unit = 1 << (group.n // 2 - 1).bit_length()
        program = [
            *one_minus(Fraction(2 * unit, group.n)),
            Instruction(SPARE, TEMP, TEMP),
            *combine(SPARE, [(1, ONE)], keep=-1),
            *polynomial(TABLE[0], _BERNOULLI[self.alpha], SPARE),
        ]
        return group.residues * (1 / unit), program

    def square_table(self) -> tuple[Program, float, float]:
        """The program that sets `TABLE[1]` to (u² − ∫u²) / size; that size; and ∫u²."""
        mean = _MEAN_SQUARE[self.alpha]
        unit = 1 << (mean.denominator - mean.numerator - 1).bit_length()
        terms = [(mean.denominator / unit, TEMP), (-mean.numerator / unit, ONE)]
        program = [Instruction(TEMP, TABLE[0], TABLE[0]), *combine(TABLE[1], terms)]
        return program, unit / mean.denominator, float(mean)


class WalshOmega(Omega):
    """The Walsh kernel, ω(x) = scale · Σ_{k≥1} wal_k(x) 2^(−order · bit_length(k)).

    It depends only on the place of the first binary digit 1 of x.
    """

    stepwise = True

    def __init__(self, order: int, scale: float = 1) -> None:
        self.scale, self.decay = scale, order
        self.log_peak = self.log_rho(1)

    def log_rho(self, exponent: Any) -> Floats:
        return log(self.scale**exponent / (2 ** (self.decay * exponent) - 2))

    def _leading_digits(self, group: "ResidueGroup", j: int) -> "Array":
        """At each point, twice what the first digit 1 is worth."""
        # For residue / modulus that is 2^bit_length(residue) / n.
        xp = group.backend.xp
        return xp.ldexp((group.residues > 0) / group.n, xp.frexp(group.residues.astype(np.float64))[1])

    def table(self, group: "ResidueGroup", j: int) -> tuple["Array", Program]:
        coefficients = [1.0, *[0.0] * (self.decay - 2), -(2**self.decay - 1) / 2 ** (self.decay - 1)]
        program = [*combine(SPARE, [(1, TABLE[0])]), *polynomial(TABLE[0], coefficients, SPARE)]
        return self._leading_digits(group, j), program


class NetOmega(WalshOmega):
    """The Walsh kernel at the points of any digital net. A component is the number of one of `matrices`.

    The first 52 digits of a coordinate count.
    """

    by_component = True

    def __init__(self, order: int, scale: float, matrices: Matrices) -> None:
        super().__init__(order, scale)
        self._matrices = matrices

    def _columns(self, j: int) -> list[int]:
        return [column >> 64 - _DIGITS for column in self._matrices(j).tolist()]

    def _leading_digits(self, group: "ResidueGroup", j: int) -> "Array":
        xp, columns = group.backend.xp, self._columns(j)
        digits = xp.zeros(group.n, np.int64)
        for c, column in enumerate(columns):
            xp.bitwise_xor(digits[: 1 << c], column, out=digits[1 << c : 2 << c])
        doubled = digits * 2.0 ** (1 - _DIGITS)
        bits = doubled.view(np.int64)
        bits &= _EXPONENT_BITS
        return doubled

    def mean(self, j: int, points: Floats) -> Floats:
        # In echelon form, each column is the highest term of as many points as all lower ones make.
        columns, power = self._columns(j), self.decay - 1
        lengths = sorted(row.bit_length() for row in gf2.echelon(columns))
        moment = sum(1 << rank + power * length for rank, length in enumerate(lengths))
        whole = 1 << len(lengths) + power * (_DIGITS + 1)
        return np.full_like(points, (whole - (2**self.decay - 1) * moment) / whole)
