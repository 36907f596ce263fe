"""One input's distribution: from probabilities or normal scores to its values, and back."""

from functools import cache, cached_property, lru_cache
from math import erfc, isfinite

import numpy as np
import scipy

from lowdisc.backend import Array, Backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.points.families import Normal, family_of, normal_score
from lowdisc.points.inputs import Input
from lowdisc.points.score_table import REACH, look_up, tabulate

# A truncation must keep at least this probability, which a normal distribution has beyond 35 sd.
_LEAST_MASS = 1e-270
# And at least this share of the tail that it is cut from, or rounding would make its values steps.
_LEAST_SHARE = 1e-9
_EXTREMES = np.array([erfc(REACH / 2**0.5) / 2, 1])


@cache
def _normal_probabilities() -> Floats:
    return tabulate(scipy.special.ndtr)


class _Marginal:
    """`from_unit` and `from_score` work on a device, and may overwrite their argument, which has one axis.
    The rest works on the host."""

    prefers_score = False
    """Whether `from_score` is the way to its values. If not, `from_unit` is."""

    def __init__(self, one: Input) -> None:
        self.input = one
        self.lower, self.upper = one.support

    def from_unit(self, backend: Backend, u: Array) -> Array:
        """The quantiles at the probabilities u."""
        raise NotImplementedError

    def from_score(self, backend: Backend, z: Array) -> Array:
        """The quantiles at the probabilities Φ(z)."""
        u = look_up(backend, backend.xp.asarray(_normal_probabilities()), z)
        return self.from_unit(backend, backend.xp.clip(u, 0, 1, out=u))

    def tails(self, x: Floats) -> tuple[Floats, Floats]:
        """The probabilities below and above x."""
        raise NotImplementedError

    def score(self, x: Floats) -> Floats:
        """Φ⁻¹ of the probability below x, kept finite."""
        return np.clip(normal_score(*self.tails(x)), -REACH, REACH)


class Continuous(_Marginal):
    """A family of `families.py`, truncated to the input's support."""

    def __init__(self, one: Input) -> None:
        super().__init__(one)
        with np.errstate(all="ignore"):
            self.family = family = family_of(one)
            self.truncated = (self.lower, self.upper) != one.untruncated_support
            self.prefers_score = not family.closed_form
            self.is_gaussian = isinstance(family, Normal) and not self.truncated
            self._below, self._above, self._mass = self._cut() if self.truncated else (0.0, 0.0, 1.0)
            self._table = tabulate(self.link_at) if self.prefers_score and not self.is_gaussian else None
            low, high = family.from_link(self._link(_EXTREMES, _EXTREMES[::-1])).tolist()
        if not (isfinite(low) and isfinite(high) and (self._table is None or np.isfinite(self._table).all())):
            raise self._refusal("its parameters give values too large for a computer's numbers")
        if not max(low, self.lower) < min(high, self.upper):
            raise self._refusal("its parameters leave it no spread; for a constant, use `discrete`")
        self.reach = max(low, self.lower), min(high, self.upper)
        """The least and the greatest value that a point can have."""

    @cached_property
    def is_flat(self) -> bool:
        """Whether it is bounded with no thin tail, so that its quantile is gentle up to the ends."""
        if not np.isfinite(self.input.support).all():
            return False
        *ends, middle = self.density(
            np.append(self.input.support, self.family.from_link(self.link_at(np.zeros(1))))
        )
        return self.input.distribution == "loguniform" or bool(min(ends) > middle / 10)

    def _refusal(self, problem: str) -> InvalidRequest:
        return InvalidRequest(f"inputs: input `{self.input.name}`: {problem}")

    def _standardised(self, x: Floats) -> Floats:
        return (np.clip(x, self.lower, self.upper) - self.family.location) / self.family.scale

    def _cut(self) -> tuple[float, float, float]:
        """The probabilities that the truncation removes below and above, and the one that it keeps."""
        p, q = self.family.tails(self._standardised(np.array([self.lower, self.upper])))
        mass = p[1] - p[0] if p[0] < q[1] else q[0] - q[1]
        if not mass > max(_LEAST_MASS, _LEAST_SHARE * min(p[0], q[1])):
            raise self._refusal(
                f"its truncation, {self.lower:g} to {self.upper:g}, keeps too little of the distribution"
            )
        return float(p[0]), float(q[1]), float(mass)

    def _link(self, p: Array, q: Array) -> Array:
        if self.truncated:
            p, q = self._below + self._mass * p, self._above + self._mass * q
        return self.family.quantile(p, q)

    def link_at(self, z: Floats) -> Floats:
        """The family's t at normal scores, from the definition."""
        with np.errstate(all="ignore"):
            return np.asarray(self._link(scipy.special.ndtr(z), scipy.special.ndtr(-z)))

    def from_unit(self, backend: Backend, u: Array) -> Array:
        return self.family.from_link(self._link(u, 1 - u), backend.xp)

    def from_score(self, backend: Backend, z: Array) -> Array:
        if self._table is not None:
            return self.family.from_link(look_up(backend, backend.xp.asarray(self._table), z), backend.xp)
        if isinstance(self.family, Normal):
            return self.family.from_link(self.family.spread * z, backend.xp)
        return super().from_score(backend, z)

    def tails(self, x: Floats) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            p, q = self.family.tails(self._standardised(x))
        if self.truncated:  # Each difference is taken in the tail where it has its digits.
            below = p - self._below if self._below < 0.5 else (self._above + self._mass) - q
            above = q - self._above if self._above < 0.5 else (self._below + self._mass) - p
            p, q = below / self._mass, above / self._mass
        return np.clip(p, 0, 1), np.clip(q, 0, 1)

    def density(self, x: Floats) -> Floats:
        """Where it is infinite at an end of the range, it is taken just inside."""
        inside = np.clip(x, np.nextafter(self.reach[0], np.inf), np.nextafter(self.reach[1], -np.inf))
        with np.errstate(all="ignore"):
            logs = self.family.log_density(self._standardised(inside)) - np.log(
                self._mass * self.family.scale
            )
        return np.asarray(np.exp(np.minimum(logs, 300)))

    def score_slope(self, x: Floats) -> Floats:
        """The derivative of `score`."""
        return np.asarray(self.density(x) * np.sqrt(2 * np.pi) * np.exp(self.score(x) ** 2 / 2))


class Discrete(_Marginal):
    """Each value has an interval of probabilities, in rising order, and goes back to its middle."""

    is_flat = True

    def __init__(self, one: Input) -> None:
        super().__init__(one)
        assert one.values is not None
        order = np.argsort(one.values)
        self.values: Floats = np.array(one.values)[order]
        weights = np.array(one.probabilities or np.ones(len(order)))[order]
        self._ends = np.cumsum(weights) / weights.sum()
        self.middles: Floats = self._ends - weights / weights.sum() / 2
        self.reach = self.lower, self.upper

    def from_unit(self, backend: Backend, u: Array) -> Array:
        xp = backend.xp
        return xp.asarray(self.values)[xp.searchsorted(xp.asarray(self._ends[:-1]), u, side="right")]

    def nearest(self, x: Floats) -> Array:
        """The places of the values nearest to x."""
        return np.searchsorted((self.values[1:] + self.values[:-1]) / 2, x)

    def tails(self, x: Floats) -> tuple[Floats, Floats]:
        p = self.middles[self.nearest(x)]
        return p, 1 - p

    def density(self, x: Floats) -> Floats:
        """0, the derivative of `tails`."""
        return np.zeros_like(x)

    score_slope = density


Marginal = Continuous | Discrete


@lru_cache(maxsize=1024)
def marginal_of(one: Input) -> Marginal:
    """Raises `InvalidRequest`, naming the input, for parameters that doubles cannot follow."""
    return Continuous(one) if one.values is None else Discrete(one)
