"""Fitting the weights, the scale and the nugget, by marginal likelihood or generalised cross-validation.

The outputs share the weights and the ratio of nugget to scale. Each has its own scale, which is
profiled out, unless the scale or a positive nugget is given.
"""

from dataclasses import dataclass, replace
from math import exp, log
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.surrogates.spectral.groups import Integers, PointGroup
from lowdisc.surrogates.spectral.kernel import LARGEST, InvariantKernel
from lowdisc.surrogates.spectral.solver import nugget_floor, power
from lowdisc.surrogates.spectral.weights import KernelWeights

_LOG_GAMMA = (np.log(1e-16), np.log(1e4))
_LOG_VARIANCE = (-40.0, 40.0)
_MOST_NOISE = 1e4
_SCANNED_BINS = 1024
_STEPS = 20
# A smaller gain in the loss, which is twice the logarithm of an error, is not worth another step.
_TOLERANCE = 5e-4


@dataclass(frozen=True)
class Fixed:
    """The options that the user gave, with variances in the units of `ScaledValues`' numbers."""

    gamma: Floats | None = None
    scale: float | None = None
    nugget: float | None = None
    known_mean: bool = False
    loss: str = "mll"


@dataclass(frozen=True)
class Parameters:
    """A kernel's hyperparameters, and the loss that they reached."""

    alpha: Integers
    gamma: Floats
    log_variance: float = 0.0
    """The logarithm of the nugget, if that is fitted, or else of the scale; relative to the kernel's peak."""
    loss: float = np.inf
    """Per point and output."""

    def kernel(self, group: PointGroup) -> InvariantKernel:
        return InvariantKernel(group, self.alpha, KernelWeights(self.gamma[:, None]))


class Variances(NamedTuple):
    """The nugget over the scale, and the scale if it is not profiled out.

    The slopes are the derivatives of their logarithms by the kernel's log peak and by `log_variance`.
    """

    ratio: float
    ratio_slopes: tuple[float, float]
    scale: float | None
    scale_slopes: tuple[float, float]
    floored: bool
    """Whether the nugget was raised to the level of rounding."""


def variances_of(fixed: Fixed, kernel: InvariantKernel, log_variance: float) -> Variances:
    peak, scale, scale_slopes = max(kernel.peak, 1e-30), fixed.scale, (0.0, 0.0)
    if fixed.nugget is None:
        ratio, slopes = exp(log_variance) * peak, (1.0, 1.0)
    elif fixed.nugget == 0 or scale is not None:
        ratio, slopes = fixed.nugget / (scale or 1), (0.0, 0.0)
    else:
        scale, scale_slopes = exp(log_variance) / peak, (-1.0, 1.0)
        ratio, slopes = fixed.nugget / scale, (1.0, -1.0)
    floor = nugget_floor(kernel)
    if ratio <= 1.000001 * floor:
        return Variances(floor, (1.0, 0.0), scale, scale_slopes, True)
    return Variances(float(ratio), slopes, scale, scale_slopes, False)


class Sums(NamedTuple):
    """A loss's sums over the frequencies, on the device, with one row for each noise that was tried."""

    misfits: Array
    """A column for each output."""
    complexity: Array
    """The log determinant for the likelihood, and the inverse's trace for cross-validation."""
    inverse: Array
    """Of the eigenvalues."""


class Objective:
    """The loss of some outputs, given the transforms of their values less the prior mean and any trend."""

    def __init__(self, group: PointGroup, spectra: Array, fixed: Fixed, progress: Progress) -> None:
        self.group, self.fixed, self._progress = group, fixed, progress
        self._xp = group.backend.xp
        self._set_power(spectra)
        self._present = group.n
        self._counts = group.multiplicity / group.n
        self._last: tuple[bytes, InvariantKernel] | None = None

    def _set_power(self, spectra: Array) -> None:
        # The tiny addition keeps the loss finite for values that a trend matches exactly.
        self._power = power(spectra) / self.group.n + 1e-34
        if not self.fixed.known_mean:
            self._power[:, 0] = 0

    def _kernel(self, parameters: Parameters) -> InvariantKernel:
        """The last kernel is kept, since a round begins with the weights that were evaluated last."""
        key = parameters.alpha.tobytes() + parameters.gamma.tobytes()
        if self._last is None or self._last[0] != key:
            self._last = key, parameters.kernel(self.group)
        return self._last[1]

    def _sums(self, kernel: InvariantKernel, noises: list[Variances], stride: int = 1) -> Sums:
        """From every `stride`th frequency."""
        xp, counts, powers = self._xp, self._counts[::stride], self._power[:, ::stride]
        ratios = noises[0].ratio if len(noises) == 1 else xp.asarray([[one.ratio] for one in noises])
        shifted = kernel.eigenvalues[None, ::stride] + ratios
        shifted[:, 0] += self.group.n
        inverse = 1 / shifted
        counts = counts if stride == 1 else stride * counts
        if self.fixed.loss == "gcv":
            inverse[:, 0] *= self.fixed.known_mean
            return Sums((inverse * inverse * counts) @ powers.T, inverse @ counts, inverse)
        return Sums((inverse * counts) @ powers.T, xp.log(shifted, out=shifted) @ counts, inverse)

    def _losses(self, misfits: Floats, complexity: Floats, noises: list[Variances]) -> tuple[Floats, Floats]:
        """From the `Sums` on the host: the losses, and their derivatives by the log of a given scale."""
        outputs, none = misfits.shape[1], np.zeros(len(noises))
        if self.fixed.loss == "gcv":
            return np.log(misfits).sum(axis=1) / outputs - 2 * np.log(complexity), none
        if noises[0].scale is None:
            return 1 + np.log(misfits).sum(axis=1) / outputs + complexity, none
        scales = np.array([one.scale for one in noises])
        misfit = misfits.sum(axis=1) / outputs / scales
        return misfit + np.log(scales) + complexity, 1 - misfit

    def _derivatives(self, sums: Sums, noise: Variances) -> tuple[Array, Array]:
        """Two arrays, whose difference is the derivative of the loss by each eigenvalue."""
        xp, inverse, outputs = self._xp, sums.inverse[0], len(self._power)
        profiled = noise.scale is None or self.fixed.loss == "gcv"
        sizes = sums.misfits[0] if profiled else xp.full(outputs, noise.scale)
        gain = xp.dot(1 / outputs / sizes, self._power)
        squares = inverse * inverse
        gain *= squares
        if self.fixed.loss == "gcv":
            return squares * (2 / sums.complexity), 2 * gain * inverse
        return inverse, gain

    def evaluate(self, parameters: Parameters, curvature: bool = False) -> tuple[float, Floats, Floats]:
        """The loss, its gradient by (log γ, log_variance) and, if asked, about the Hessian's diagonal."""
        self._progress(0)
        kernel = self._kernel(parameters)
        if not kernel.peak < LARGEST:
            return 1e4, np.ones(self.group.dimension + 1), np.ones(self.group.dimension + 1)
        now = variances_of(self.fixed, kernel, parameters.log_variance)
        sums = self._sums(kernel, [now])
        cost, gain = self._derivatives(sums, now)
        adjoints = [cost - gain, cost] if curvature else [cost - gain]
        # All is queued before anything is fetched, so that a GPU is waited for once.
        queued = [sums.misfits, sums.complexity, *(adjoint @ self._counts for adjoint in adjoints)]
        queued += [kernel.slopes(adjoint) for adjoint in adjoints if self.fixed.gamma is None]
        misfits, complexity, *found = self.group.backend.all_to_host(queued)
        by_ratio, by_weights = now.ratio * np.array(found[: len(adjoints)]), found[len(adjoints) :]
        (loss,), (by_scale,) = self._losses(misfits, complexity, [now])
        by_peak, by_variance = (
            by_ratio[0] * now.ratio_slopes[i] + by_scale * now.scale_slopes[i] for i in (0, 1)
        )
        gradient, sizes = np.zeros(self.group.dimension + 1), np.ones(self.group.dimension + 1)
        gradient[-1] = by_variance
        if by_weights:
            gradient[:-1] = by_weights[0] / self._present + by_peak * kernel.peak_slopes()
            if curvature:
                sizes[:-1] = by_weights[1] / self._present
        if curvature and self.fixed.nugget is None:
            sizes[-1] = by_ratio[1]
        return float(loss), gradient, np.maximum(np.maximum(sizes, abs(gradient)), 1e-9)

    def _variance_range(self, kernel: InvariantKernel) -> tuple[float, float] | None:
        if self.fixed.nugget is None:
            return log(nugget_floor(kernel) / max(kernel.peak, 1e-30)), log(_MOST_NOISE)
        return _LOG_VARIANCE if self.fixed.nugget and self.fixed.scale is None else None

    def scan(self, parameters: Parameters) -> Parameters:
        """With the best `log_variance` on a grid, since the loss is flat over most of its range.

        For a large n the loss that comes with it is a rough one.
        """
        self._progress(0)
        kernel, grid = self._kernel(parameters), [parameters.log_variance]
        if not kernel.peak < LARGEST:
            return replace(parameters, loss=np.inf)
        if bounds := self._variance_range(kernel):
            low, high = bounds
            grid = [
                min(max(parameters.log_variance, low), high),
                *(low + (high - low) * i / 13 for i in range(14)),
            ]
        noises = [variances_of(self.fixed, kernel, log_variance) for log_variance in grid]
        sums = self._sums(kernel, noises, self.group.bins // _SCANNED_BINS | 1)
        misfits, complexity = self.group.backend.all_to_host([sums.misfits, sums.complexity])
        losses = self._losses(misfits, complexity, noises)[0]
        return Parameters(parameters.alpha, parameters.gamma, grid[losses.argmin()], float(losses.min()))

    def descend(self, start: Parameters) -> Parameters:
        """Some steps of L-BFGS, in variables scaled to about unit curvature."""
        loss, gradient, curvature = self.evaluate(start, curvature=True)
        variance_range = self._variance_range(self._kernel(start))
        free = np.append(np.full(len(start.gamma), self.fixed.gamma is None), variance_range is not None)
        if not free.any():
            return replace(start, loss=loss)
        if (gradient[free] ** 2 / curvature[free]).sum() < _TOLERANCE / 10:
            return replace(start, loss=loss)
        origin = np.append(np.log(np.maximum(start.gamma, 1e-300)), start.log_variance)
        sizes = np.sqrt(curvature[free])
        limits: Floats = np.array([_LOG_GAMMA] * len(start.gamma) + [variance_range or _LOG_VARIANCE])
        # No round moves a variable by more than a few orders of magnitude, over which the scaling holds.
        reach = np.clip(limits - origin[:, None], (-7, 0), (0, 7))[free] * sizes[:, None]

        def at(step: Floats) -> Parameters:
            point = origin.copy()
            point[free] += step / sizes
            gamma = np.exp(point[:-1]) if self.fixed.gamma is None else start.gamma
            return Parameters(start.alpha, gamma, float(point[-1]))

        def function(step: Floats) -> tuple[float, Floats]:
            value, slopes, _ = self.evaluate(at(step)) if step.any() else (loss, gradient, None)
            return value - loss, slopes[free] / sizes

        losses = [0.0]

        def watch(intermediate_result: OptimizeResult) -> None:
            losses.append(intermediate_result.fun)
            if len(losses) > 2 and losses[-3] - losses[-1] < 2 * _TOLERANCE:
                raise StopIteration

        options = {"maxiter": _STEPS, "maxls": 6, "ftol": 0, "gtol": np.sqrt(_TOLERANCE) / 10}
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

    def minimise(self, start: Parameters, rounds: int = 8) -> Parameters:
        """Alternate `scan` and `descend` until a round gains little."""
        best = self.descend(self.scan(start))
        for _ in range(rounds - 1):
            better = self.descend(self.scan(best))
            gain = best.loss - better.loss
            best = better if gain > 0 else best
            if gain < 10 * _TOLERANCE:
                break
        return best

    def first_guess(self, alpha: Integers) -> Parameters:
        """Weights in proportion to the power at each variable's lowest frequencies."""
        if self.fixed.gamma is not None:
            return Parameters(alpha, self.fixed.gamma)
        group = self.group
        dimensions = np.repeat(np.arange(group.dimension), 3)[:, None]
        bins = group.characters(dimensions, np.tile([1, 2, 3], group.dimension)[:, None])[0]
        bins = np.where(bins < group.bins, bins, group.n - bins)
        shares = self._power[:, self._xp.asarray(bins)] / self._power.sum(axis=1, keepdims=True)
        main = group.backend.to_host(shares).mean(axis=0).reshape(-1, 3).sum(axis=1)
        main += (1e-3 * main.sum() + max(0, 0.5 - main.sum())) / len(main)
        return Parameters(alpha, 0.3 * main / main.sum())
