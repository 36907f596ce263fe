"""Fitting the weights, the scale and the nugget, by marginal likelihood or generalised cross-validation.

The outputs share the weights and the ratio of nugget to scale. Each has its own scale, which is
profiled out, unless the scale or a positive nugget is given.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from lowdisc.backend import Array
from lowdisc.model import Progress
from lowdisc.surrogates.covariance import LARGEST, Covariance, Weights
from lowdisc.surrogates.gram import nugget_floor, power
from lowdisc.surrogates.pairing import Integers, Pairing
from lowdisc.values import Floats

_LOG_GAMMA = (np.log(1e-16), np.log(1e4))
_LOG_LEVEL = (-40.0, 40.0)
_MOST_NOISE = 1e4
_SCANNED_BINS = 4096
_STEPS = 20


@dataclass(frozen=True)
class Fixed:
    """What the user has settled, in the units of the standardised values."""

    gamma: Floats | None = None
    scale: float | None = None
    nugget: float | None = None
    known_mean: bool = False
    loss: str = "mll"

    @property
    def profiled(self) -> bool:
        return self.scale is None and not self.nugget


@dataclass(frozen=True)
class Estimate:
    alpha: Integers
    gamma: Floats
    level: float = 0.0
    """The logarithm of the nugget, if that is fitted, or else of the scale; relative to the kernel's peak."""
    loss: float = np.inf
    """Per point and output."""

    def covariance(self, pairing: Pairing) -> Covariance:
        return Covariance(pairing, self.alpha, Weights(self.gamma[:, None]))


class Noise(NamedTuple):
    """The nugget over the scale, and the scale, with the slopes of their logarithms by (log peak, level)."""

    ratio: float
    ratio_slopes: tuple[float, float]
    scale: float | None
    scale_slopes: tuple[float, float]
    floored: bool


def noise(fixed: Fixed, covariance: Covariance, level: float) -> Noise:
    peak, scale, scale_slopes = max(covariance.peak, 1e-30), fixed.scale, (0.0, 0.0)
    if fixed.nugget is None:
        ratio, slopes = np.exp(level) * peak, (1.0, 1.0)
    elif fixed.nugget == 0 or scale is not None:
        ratio, slopes = fixed.nugget / (scale or 1), (0.0, 0.0)
    else:
        scale, scale_slopes = np.exp(level) / peak, (-1.0, 1.0)
        ratio, slopes = fixed.nugget / scale, (1.0, -1.0)
    floor = nugget_floor(covariance)
    if ratio <= 1.000001 * floor:
        return Noise(floor, (1.0, 0.0), scale, scale_slopes, True)
    return Noise(float(ratio), slopes, scale, scale_slopes, False)


class _Terms(NamedTuple):
    """A loss, whose derivative by an eigenvalue is `cost` − `gain`."""

    loss: float
    cost: Array
    gain: Array
    by_scale: float


class Objective:
    """The loss of some outputs, given the transforms of their values less the prior mean and any trend."""

    def __init__(self, pairing: Pairing, spectra: Array, fixed: Fixed, progress: Progress) -> None:
        self.pairing, self.fixed, self._progress = pairing, fixed, progress
        self._xp = pairing.backend.xp
        # The tiny addition keeps the loss finite for values that a trend matches exactly.
        self._power = power(spectra) / pairing.n + 1e-34
        if not fixed.known_mean:
            self._power[:, 0] = 0
        self._counts = pairing.multiplicity / pairing.n
        self.tolerance = min(2e-4, 5e-8 * pairing.n)
        """A smaller gain in the loss is not worth another step."""

    def _terms(self, eigenvalues: Array, noise: Noise, stride: int = 1) -> _Terms:
        xp, host = self._xp, self.pairing.backend.to_host
        counts, powers = self._counts[::stride], self._power[:, ::stride]
        shifted = eigenvalues[::stride] + noise.ratio
        shifted[0] += self.pairing.n
        inverse = 1 / shifted

        def means(rows: Array, weights: Array) -> Floats:
            return np.asarray(stride * host(rows @ weights))

        def pooled(sizes: Floats) -> Array:
            return powers[0] / sizes[0] if len(sizes) == 1 else xp.asarray(1 / (len(sizes) * sizes)) @ powers

        if self.fixed.loss == "gcv":
            inverse[0] *= self.fixed.known_mean
            squares = inverse * inverse
            errors, trace = means(powers, counts * squares), means(inverse[None], counts)[0]
            loss = np.log(errors).mean() - 2 * np.log(trace)
            return _Terms(loss, squares * (2 / trace), 2 * pooled(errors) * squares * inverse, 0.0)
        fits = means(powers, counts * inverse)
        scales = fits if noise.scale is None else np.full(len(fits), noise.scale)
        loss = (fits / scales + np.log(scales)).mean() + means(xp.log(shifted)[None], counts)[0]
        return _Terms(loss, inverse, pooled(scales) * inverse * inverse, 1 - (fits / scales).mean())

    def _by_ratio(self, adjoint: Array, noise: Noise) -> float:
        return noise.ratio * float(adjoint @ self._counts)

    def evaluate(self, estimate: Estimate, curvature: bool = False) -> tuple[float, Floats, Floats]:
        """The loss, its gradient by (log γ, level) and, if asked, a guess at the Hessian's diagonal."""
        self._progress(0)
        covariance = estimate.covariance(self.pairing)
        if not covariance.peak < LARGEST:
            return 1e4, np.ones(self.pairing.dimension + 1), np.ones(self.pairing.dimension + 1)
        now = noise(self.fixed, covariance, estimate.level)
        terms = self._terms(covariance.eigenvalues(), now)
        adjoint = terms.cost - terms.gain
        by_ratio = self._by_ratio(adjoint, now)
        by_peak, by_level = by_ratio * np.array(now.ratio_slopes) + terms.by_scale * np.array(
            now.scale_slopes
        )
        gradient, sizes = np.zeros(self.pairing.dimension + 1), np.ones(self.pairing.dimension + 1)
        gradient[-1] = by_level
        if self.fixed.gamma is None:
            gradient[:-1] = covariance.slopes(adjoint) / self.pairing.n + by_peak * covariance.peak_slopes()
            if curvature:
                sizes[:-1] = covariance.slopes(terms.cost) / self.pairing.n
        if curvature and self.fixed.nugget is None:
            sizes[-1] = self._by_ratio(terms.cost, now)
        return terms.loss, gradient, np.maximum(np.maximum(sizes, abs(gradient)), 1e-9)

    def _level_range(self, covariance: Covariance) -> tuple[float, float] | None:
        if self.fixed.nugget is None:
            return np.log(nugget_floor(covariance) / max(covariance.peak, 1e-30)), np.log(_MOST_NOISE)
        return _LOG_LEVEL if self.fixed.nugget and self.fixed.scale is None else None

    def scan(self, estimate: Estimate) -> Estimate:
        """With the best level on a grid, since the loss is flat in it over most of its range."""
        covariance = estimate.covariance(self.pairing)
        if (bounds := self._level_range(covariance)) is None:
            return estimate
        eigenvalues = covariance.eigenvalues()
        stride = self.pairing.bins // _SCANNED_BINS | 1
        levels = [float(np.clip(estimate.level, *bounds)), *np.linspace(*bounds, 14)]
        losses = [self._terms(eigenvalues, noise(self.fixed, covariance, t), stride).loss for t in levels]
        return replace(estimate, level=levels[int(np.argmin(losses))])

    def _descend(self, start: Estimate) -> Estimate:
        """Some steps of L-BFGS, in variables scaled to about unit curvature."""
        loss, gradient, curvature = self.evaluate(start, curvature=True)
        level_range = self._level_range(start.covariance(self.pairing))
        free = np.append(np.full(len(start.gamma), self.fixed.gamma is None), level_range is not None)
        if not free.any():
            return replace(start, loss=loss)
        origin = np.append(np.log(np.maximum(start.gamma, 1e-300)), start.level)
        sizes = np.sqrt(curvature[free])
        limits: Floats = np.array([_LOG_GAMMA] * len(start.gamma) + [level_range or _LOG_LEVEL])
        # No round moves a variable by more than a few orders of magnitude, over which the scaling holds.
        reach = np.clip(limits - origin[:, None], (-7, 0), (0, 7))[free] * sizes[:, None]

        def at(step: Floats) -> Estimate:
            point = origin.copy()
            point[free] += step / sizes
            gamma = np.exp(point[:-1]) if self.fixed.gamma is None else start.gamma
            return Estimate(start.alpha, gamma, float(point[-1]))

        def function(step: Floats) -> tuple[float, Floats]:
            value, slopes, _ = self.evaluate(at(step)) if step.any() else (loss, gradient, None)
            return value - loss, slopes[free] / sizes

        losses = [0.0]

        def watch(intermediate_result: OptimizeResult) -> None:
            losses.append(intermediate_result.fun)
            if len(losses) > 2 and losses[-3] - losses[-1] < 2 * self.tolerance:
                raise StopIteration

        options = {"maxiter": _STEPS, "maxls": 6, "ftol": 0, "gtol": np.sqrt(self.tolerance) / 10}
        found = minimize(
            function,
            np.zeros(free.sum()),
            jac=True,
            method="L-BFGS-B",
            bounds=reach,
            callback=watch,
            options=options,
        )
        return replace(at(found.x), loss=loss + found.fun) if found.fun < 0 else replace(start, loss=loss)

    def minimise(self, start: Estimate, rounds: int = 8) -> Estimate:
        best = self._descend(self.scan(start))
        for _ in range(rounds - 1):
            better = self._descend(self.scan(best))
            gain = best.loss - better.loss
            best = better if gain > 0 else best
            if gain < 10 * self.tolerance:
                break
        return best

    def first_guess(self, alpha: Integers) -> Estimate:
        """Weights in proportion to the power at each variable's lowest frequencies."""
        if self.fixed.gamma is not None:
            return Estimate(alpha, self.fixed.gamma)
        pairing = self.pairing
        dimensions = np.repeat(np.arange(pairing.dimension), 3)[:, None]
        bins = pairing.characters(dimensions, np.tile([1, 2, 3], pairing.dimension)[:, None])[0]
        bins = np.where(bins < pairing.bins, bins, pairing.n - bins)
        shares = self._power[:, self._xp.asarray(bins)] / self._power.sum(axis=1, keepdims=True)
        main = pairing.backend.to_host(shares).mean(axis=0).reshape(-1, 3).sum(axis=1)
        main += (1e-3 * main.sum() + max(0, 0.5 - main.sum())) / len(main)
        return Estimate(alpha, 0.3 * main / main.sum())
