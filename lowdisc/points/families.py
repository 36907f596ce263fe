"""The continuous distributions of inputs, before truncation, as `scipy.stats` defines them.

Each is written as x = location + scale · g(t). The link g (identity, exp, the logistic function or sinh)
takes up the ends of the range and the heavy tails, so that t is a gentle function of the normal score.
A probability always comes as the pair p and q = 1 − p, each with its own digits, so both tails are exact.
"""

from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any, ClassVar, Literal

import numpy as np
import scipy

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.points.inputs import Input

Link = Literal["identity", "exp", "logistic", "sinh"]

# Below this a quantile is its leading power of p, which does not underflow as a logarithm.
_TINY = 1e-30


def normal_score(p: Floats, q: Floats) -> Floats:
    """Φ⁻¹(p), from the smaller of p and q = 1 − p."""
    return np.asarray(np.copysign(scipy.special.ndtri(np.minimum(p, q)), p - q))


def _minus_log(p: Floats, q: Floats) -> Floats:
    """−log p."""
    return np.where(p < q, -np.log(p), -np.log1p(-q))


class Family(ABC):
    """A distribution in terms of s = (x − location)/scale = g(t)."""

    link: ClassVar[Link] = "identity"
    closed_form: ClassVar[bool] = False
    """Whether `quantile` is plain arithmetic, which any device does fast."""

    def __init__(self, location: float, scale: float) -> None:
        self.location, self.scale = location, scale

    @abstractmethod
    def quantile(self, p: Array, q: Array) -> Array:
        """t, where the probabilities below and above are p and q."""

    @abstractmethod
    def tails(self, s: Floats) -> tuple[Floats, Floats]:
        """The probabilities below and above s."""

    @abstractmethod
    def log_density(self, s: Floats) -> Floats:
        """Of s."""

    def from_link(self, t: Array, xp: ModuleType = np) -> Array:
        """x at t."""
        if self.link == "logistic":
            t = 1 / (1 + xp.exp(xp.minimum(-t, 700)))
        elif self.link != "identity":
            t = xp.exp(t) if self.link == "exp" else xp.sinh(t)
        return self.location + self.scale * t


class Uniform(Family):
    closed_form = True

    def quantile(self, p: Array, q: Array) -> Array:
        return p

    def tails(self, s: Floats) -> tuple[Floats, Floats]:
        return s, 1 - s

    def log_density(self, s: Floats) -> Floats:
        return np.zeros_like(s)


class LogUniform(Family):
    link, closed_form = "exp", True

    def __init__(self, lower: float, upper: float) -> None:
        super().__init__(0, lower)
        self.width = float(np.log(upper / lower))

    def quantile(self, p: Array, q: Array) -> Array:
        return self.width * p

    def tails(self, s: Floats) -> tuple[Floats, Floats]:
        p = np.log(s) / self.width
        return p, 1 - p

    def log_density(self, s: Floats) -> Floats:
        return np.asarray(-np.log(s * self.width))


class Triangular(Family):
    closed_form = True

    def __init__(self, lower: float, mode: float, upper: float) -> None:
        super().__init__(lower, upper - lower)
        self.mode = (mode - lower) / (upper - lower)

    def quantile(self, p: Array, q: Array) -> Array:
        rising = p < self.mode
        return rising * (self.mode * p) ** 0.5 + ~rising * (1 - ((1 - self.mode) * q) ** 0.5)

    def tails(self, s: Floats) -> tuple[Floats, Floats]:
        p, q = s**2 / max(self.mode, _TINY), (1 - s) ** 2 / max(1 - self.mode, _TINY)
        rising = (s < self.mode) | (self.mode == 1)
        return np.where(rising, p, 1 - q), np.where(rising, 1 - p, q)

    def log_density(self, s: Floats) -> Floats:
        rising = (s < self.mode) | (self.mode == 1)
        return np.asarray(np.log(2 * np.where(rising, s / self.mode, (1 - s) / (1 - self.mode))))


class Normal(Family):
    spread = 1.0
    """t is this times the normal score."""

    def quantile(self, p: Array, q: Array) -> Array:
        return self.spread * normal_score(p, q)

    def tails(self, s: Floats) -> tuple[Floats, Floats]:
        return scipy.special.ndtr(s), scipy.special.ndtr(-s)

    def log_density(self, s: Floats) -> Floats:
        return np.asarray(-(s**2 + np.log(2 * np.pi)) / 2)


class LogNormal(Normal):
    link = "exp"

    def __init__(self, log_mean: float, log_sd: float) -> None:
        super().__init__(0, float(np.exp(log_mean)))
        self.spread = log_sd

    def tails(self, s: Floats) -> tuple[Floats, Floats]:
        return super().tails(np.log(s) / self.spread)

    def log_density(self, s: Floats) -> Floats:
        return np.asarray(super().log_density(np.log(s) / self.spread) - np.log(s * self.spread))


class Beta(Family):
    link = "logistic"

    def __init__(self, lower: float, upper: float, alpha: float, beta: float) -> None:
        super().__init__(lower, upper - lower)
        self.alpha, self.beta = alpha, beta

    def quantile(self, p: Array, q: Array) -> Array:
        # Of s and 1 − s the smaller is found, since it has the digits of both.
        a, b, t = self.alpha, self.beta, np.empty_like(p)
        below, above = self.tails(np.array(0.5))
        low = p < below if below < above else q > above
        t[low], t[~low] = _beta_logit(a, b, p[low], q[low]), -_beta_logit(b, a, q[~low], p[~low])
        return t

    def tails(self, s: Floats) -> tuple[Floats, Floats]:
        return scipy.special.betainc(self.alpha, self.beta, s), scipy.special.betainc(
            self.beta, self.alpha, 1 - s
        )

    def log_density(self, s: Floats) -> Floats:
        powers = scipy.special.xlogy(self.alpha - 1, s) + scipy.special.xlog1py(self.beta - 1, -s)
        return np.asarray(powers - scipy.special.betaln(self.alpha, self.beta))


def _from_nearer_tail(lower: Any, upper: Any, shapes: tuple[float, ...], p: Floats, q: Floats) -> Floats:
    """A quantile by the inverse distribution function `lower` or the inverse survival function `upper`."""
    out, below = np.empty_like(p), p < q
    out[below], out[~below] = lower(*shapes, p[below]), upper(*shapes, q[~below])
    return out


def _beta_logit(a: float, b: float, p: Floats, q: Floats) -> Floats:
    s = _from_nearer_tail(scipy.special.betaincinv, scipy.special.betainccinv, (a, b), p, q)
    leading = (np.log(a) + scipy.special.betaln(a, b) - _minus_log(p, q)) / a
    return np.where(leading < np.log(_TINY), leading, np.log(s) - np.log1p(-s))


class _Shaped(Family):
    def __init__(self, location: float, scale: float, shape: float) -> None:
        super().__init__(location, scale)
        self.shape = shape


class Gamma(_Shaped):
    link = "exp"

    def quantile(self, p: Array, q: Array) -> Array:
        s = _from_nearer_tail(scipy.special.gammaincinv, scipy.special.gammainccinv, (self.shape,), p, q)
        return np.where(
            s > _TINY, np.log(s), (scipy.special.gammaln(self.shape + 1) - _minus_log(p, q)) / self.shape
        )

    def tails(self, s: Floats) -> tuple[Floats, Floats]:
        return scipy.special.gammainc(self.shape, s), scipy.special.gammaincc(self.shape, s)

    def log_density(self, s: Floats) -> Floats:
        return np.asarray(scipy.special.xlogy(self.shape - 1, s) - s - scipy.special.gammaln(self.shape))


class Weibull(_Shaped):
    """With the shape 1 it is the exponential distribution."""

    link = "exp"

    def quantile(self, p: Array, q: Array) -> Array:
        return np.log(_minus_log(q, p)) / self.shape

    def tails(self, s: Floats) -> tuple[Floats, Floats]:
        return -np.expm1(-(s**self.shape)), np.exp(-(s**self.shape))

    def log_density(self, s: Floats) -> Floats:
        return np.asarray(np.log(self.shape) + scipy.special.xlogy(self.shape - 1, s) - s**self.shape)


class Gumbel(Family):
    """That of a maximum, `gumbel_r`."""

    def quantile(self, p: Array, q: Array) -> Array:
        return -np.log(_minus_log(p, q))

    def tails(self, s: Floats) -> tuple[Floats, Floats]:
        return np.exp(-np.exp(-s)), -np.expm1(-np.exp(-s))

    def log_density(self, s: Floats) -> Floats:
        return np.asarray(-s - np.exp(-s))


class Student(_Shaped):
    """Its shape is the degrees of freedom."""

    link = "sinh"

    def quantile(self, p: Array, q: Array) -> Array:
        # ν/(ν + s²) has the beta distribution with the parameters ν/2 and ½.
        outside = np.minimum(2 * np.minimum(p, q), 1)
        odds = Beta(0, 1, self.shape / 2, 0.5).quantile(outside, 1 - outside)
        return np.copysign(np.arcsinh(np.sqrt(self.shape) * np.exp(-odds / 2)), p - q)

    def tails(self, s: Floats) -> tuple[Floats, Floats]:
        return scipy.special.stdtr(self.shape, s), scipy.special.stdtr(self.shape, -s)

    def log_density(self, s: Floats) -> Floats:
        constant = np.log(self.shape) / 2 + scipy.special.betaln(self.shape / 2, 0.5)
        return np.asarray(-(self.shape + 1) / 2 * np.log1p(s**2 / self.shape) - constant)


def family_of(one: Input) -> Family:
    """The distribution of a continuous input, whichever of its parameters were given."""
    (start, end), location = one.untruncated_support, one.location or 0.0
    given: dict[str, Any] = vars(one)
    # As NumPy's numbers, what overflows becomes infinite, and `Continuous` refuses it.
    mean, sd = np.float64(given["mean"]) - location, np.float64(given["sd"])
    scale = 1 / one.rate if one.rate else one.scale
    match one.distribution:
        case "uniform":
            return Uniform(start, end - start)
        case "loguniform":
            return LogUniform(start, end)
        case "triangular":
            return Triangular(start, given["mode"], end)
        case "beta":
            return Beta(start, end, given["alpha"], given["beta"])
        case "normal":
            return Normal(float(mean), float(sd))
        case "lognormal" if one.log_sd:
            return LogNormal(given["log_mean"], one.log_sd)
        case "lognormal":
            variance = np.log1p((sd / mean) ** 2)
            return LogNormal(float(np.log(mean) - variance / 2), float(np.sqrt(variance)))
        case "gamma":
            return Gamma(location, scale or float(sd**2 / mean), one.shape or float((mean / sd) ** 2))
        case "weibull" | "exponential":
            return Weibull(location, scale or float(mean), one.shape or 1)
        case "gumbel" if scale:
            return Gumbel(location, scale)
        case "gumbel":
            scale = float(sd * np.sqrt(6) / np.pi)
            return Gumbel(float(mean - np.euler_gamma * scale), scale)
    return Student(location, scale or 1, given["df"])
