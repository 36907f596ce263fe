"""Makes the built-in `lattice2`: `python -m lowdisc.points.data.make_lattice2 > lattice2.json`.

It is CBC for all powers of 2 at once, and for several spaces at once. A component minimises the geometric
mean of the errors at α = 1, among the candidates that repeat no earlier one before they must. The first
ten come from a beam search, which also holds their errors at α = 2 near those of tailored rules.

The shipped file must never change, since points URLs depend on it. The beam search needs the 64-bit
significand of x86's long double, and another FFT may break a near tie in another way.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from scipy import fft
from scipy.special import zeta

from lowdisc.construction.build import construct
from lowdisc.generators import Lattice

Numbers = npt.NDArray[Any]


class Space(NamedTuple):
    """The Korobov space of smoothness `alpha`, with γ_j = scale · j^−decay."""

    alpha: int
    scale: float
    decay: float


SOBOLEV = 1 / (2 * np.pi**2)
ROUGH = (Space(1, SOBOLEV, 1), Space(1, SOBOLEV, 1.5), Space(1, 1, 2))
SMOOTH = (Space(2, 1, 3), Space(2, 1, 5))
LEAST, TOP = 5, 22
"""The least and the largest level, log2(n)."""
SHARES = [(level, 1 if 10 <= level <= 20 else 0.3) for level in range(LEAST, TOP + 1)]
"""How much each level counts at α = 1."""
HEAD, HEAD_TOP = 10, 20
BEAMS = (40, 80, 80, 60, 40, 30, 20, 12, 1)
"""How many vectors the beam search keeps after each component but the first."""
LOSS = 4.9
"""Past this multiple of the tailored error at α = 2, the beam search pays dearly."""
STAGES = ((128, TOP, ROUGH), (1000, 20, ROUGH[::2]), (3600, 20, ROUGH[:1]), (10_000, 18, ROUGH[:1]))
"""Up to which component, up to which level, and for which spaces. Higher bits are pseudo-random."""


@cache
def kernel_values(alpha: int, level: int, dtype: np.dtype[Any]) -> tuple[Numbers, Numbers]:
    """ω(k / 2^level) at k = 5^0, 5^1, …, which are the odd numbers up to sign, and its transform."""
    k = np.ones(1, np.int64)
    while len(k) < 1 << level >> 2:
        k = np.append(k, k * pow(5, len(k), 1 << level) % (1 << level))
    x = (k % (1 << level)).astype(dtype) / (1 << level)
    bump = x * (1 - x)
    values = (1 - (6 * bump if alpha == 1 else 30 * bump**2)) * (2 * zeta(2 * alpha))
    return values, fft.rfft(values)


class Criteria(NamedTuple):
    """The squared worst-case errors of the components so far, in one space, at every level.

    A component is 5^c, and is known by its exponent c. Multiplying by it shifts a level's points by c.
    """

    space: Space
    dimension: int
    products: Sequence[Numbers]
    """For the points that each level adds: Π (1 + γ_j ω) − 1."""
    errors: Sequence[Any]

    @classmethod
    def of(cls, space: Space, exponents: Iterable[int], top: int, dtype: type = np.float64) -> "Criteria":
        sizes = [max(1, 1 << level >> 2) for level in range(top + 1)]
        found = cls(space, 0, [np.zeros(size, dtype) for size in sizes], [0.0] * len(sizes))
        for exponent in exponents:
            found = found.extended(exponent)
        return found

    def _kernel(self, level: int) -> tuple[Numbers, Numbers]:
        return kernel_values(self.space.alpha, level, self.products[0].dtype)

    def _weight(self) -> float:
        return float(self.space.scale * (self.dimension + 1) ** -self.space.decay)

    def _errors(self, correlations: Iterable[Numbers]) -> list[Numbers]:
        """From Σ products · ω over the points that each level adds, up to sign."""
        total, found, power = np.zeros(1), [], 2 * self.space.alpha
        for level, added in enumerate(correlations):
            total = _tiled_sum(total, added * min(max(level, 1), 2))
            known = self.errors[level] + self._weight() * 2 * zeta(power) * 2.0 ** (-power * level)
            found.append(known + total * (self._weight() / (1 << level)))
        return found

    def candidates(self) -> list[Numbers]:
        """For each level, the squared error with each next exponent."""
        return self._errors(
            fft.irfft(fft.rfft(own).conj() * self._kernel(level)[1], len(own))
            for level, own in enumerate(self.products)
        )

    def extended(self, exponent: int) -> "Criteria":
        shifted = [np.roll(self._kernel(level)[0], -exponent) for level in range(len(self.products))]
        pairs = list(zip(self.products, shifted, strict=True))
        terms = [own * omega for own, omega in pairs]
        errors = [one[0] for one in self._errors(term.sum(keepdims=True) for term in terms)]
        for (own, omega), term in zip(pairs, terms, strict=True):
            term += omega
            term *= self._weight()
            term += own
        return Criteria(self.space, self.dimension + 1, terms, errors)


def _tiled_sum(short: Numbers, long: Numbers) -> Numbers:
    return np.asarray(long.reshape(-1, len(short)) + short).ravel()


def _over_levels(terms: Iterable[Numbers]) -> Numbers:
    """For each exponent, the sum of its terms at all levels."""
    total = np.zeros(1)
    for term in terms:
        total = _tiled_sum(total, term)
    return total


def scores(rough: Iterable[Criteria], exponents: Sequence[int]) -> Numbers:
    """For each next exponent, the sum of its errors' logarithms; infinite if it repeats one too soon."""
    products = list(map(prod, zip(*(one.candidates() for one in rough), strict=True)))
    total = _over_levels(np.log(products[level]) * share for level, share in SHARES[: len(products) - LEAST])
    period = 1 << len(exponents).bit_length()
    total.reshape(-1, period)[:, np.array(exponents) % period] = np.inf
    return total


@cache
def tailored(space: Space, level: int) -> Sequence[float]:
    weights = {"type": "product", "gamma": {"scale": space.scale, "decay": space.decay}}
    rule = construct(n=1 << level, dimension=HEAD, alpha=space.alpha, weights=weights)
    return rule.criterion_by_dimension or ()


def penalties(space: Space, exponents: Sequence[int]) -> Numbers:
    """For each next exponent, a sum over the levels of how far the loss in a smooth space passes `LOSS`."""
    dtype = np.longdouble if len(exponents) < 3 else np.float64
    errors = Criteria.of(space, exponents, HEAD_TOP, dtype).candidates()
    ratios = (
        errors[level].astype(float) / (LOSS**2 * tailored(space, level)[len(exponents)])
        for level in range(LEAST, HEAD_TOP + 1)
    )
    return len(exponents) ** 2 * _over_levels(np.maximum(ratio**2 - 1, 0) for ratio in ratios)


def head() -> list[int]:
    """The first exponents, modulo 2^(HEAD_TOP − 2)."""
    beam = [(0.0, [0])]
    for width in BEAMS:
        found = []
        for past, exponents in beam:
            losses = past + np.asarray(sum(penalties(space, exponents) for space in SMOOTH))
            own = losses + scores((Criteria.of(space, exponents, HEAD_TOP) for space in ROUGH), exponents)
            # Rounding hides the tie between a second component and its inverse from `argsort`.
            best = np.argsort(own.round(3), kind="stable")[:width].tolist()
            found += [(round(own[c], 3), [*exponents, c], losses[c]) for c in best]
        beam = [(loss, exponents) for _, exponents, loss in sorted(found)[:width]]
    return beam[0][1]


def search(first: Sequence[int], dimension: int) -> tuple[int, ...]:
    """The generating vector whose first exponents agree with `first` up to the level `HEAD_TOP`."""
    exponents = [0]
    for last, top, spaces in STAGES:
        if len(exponents) >= dimension:
            break
        rough = [Criteria.of(space, exponents, top) for space in spaces]
        for j in range(len(exponents), min(last, dimension)):
            own, step = scores(rough, exponents), 1 << HEAD_TOP - 2
            best = first[j] + step * int(own[first[j] :: step].argmin()) if j < HEAD else int(own.argmin())
            exponents.append(best + len(own) * (j * j * 0x9E3779B1 % 2**32 >> 32 - TOP + top))
            rough = [one.extended(best) for one in rough]
    z = [pow(5, exponent, 1 << TOP) for exponent in exponents]
    return tuple(min(component, (1 << TOP) - component) for component in z)


if __name__ == "__main__":
    vector = search(head(), STAGES[-1][0])
    lattice = Lattice(n=1 << TOP, n_min=1 << LEAST, dimension=len(vector), z=vector)
    print(lattice.model_dump_json(exclude_none=True))
