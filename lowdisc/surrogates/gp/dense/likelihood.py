"""The marginal likelihood of a dense kernel's hyperparameters, and its maximum under their weak priors.

The warped values z have the covariance σ² A, with A = K + nugget · I + noise / σ². Their constant mean has a
flat prior, so the likelihood is the restricted one, and A⁻¹ stands for the inverse with the constant
projected out. Where no noise is given, σ² is profiled out.

The search is Newton's method with the average information,
½ (A_a α)ᵀ A⁻¹ (A_b α) / σ² for α = A⁻¹ z, in place of the Hessian (Gilmour, Thompson and Cullis, 1995).
That costs no more than the gradient, and takes some 15 steps where a quasi-Newton method takes 100.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lowdisc.backend import Array
from lowdisc.backend.dense import Cholesky
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.gp.dense.kernel import Kernel, Prior
from lowdisc.surrogates.gp.dense.runs import Runs
from lowdisc.surrogates.gp.dense.warping import Warping

LOG_NUGGET_FLOOR = -32.0
"""Relative to the kernel's mean diagonal. Rounding in the kernel matrix is not far below."""

# A step changes no hyperparameter by much more than this.
_REACH = 2.0
_TRIALS = 5
# The kernel's mean diagonal, which the nugget is relative to, is taken over so many points.
_DIAGONAL_POINTS = 32


@dataclass(frozen=True)
class Hypothesis:
    """A Gaussian process before it meets the runs."""

    kernel: Kernel
    warping: Warping | None = None
    log_nugget: float = -7
    log_scale: float = 0
    """log σ². It counts only where noise is given."""

    @cached_property
    def parameters(self) -> Floats:
        warping = self.warping.parameters if self.warping else ()
        return np.concatenate([self.kernel.parameters, (self.log_nugget, self.log_scale, *warping)])

    def at(self, parameters: Floats) -> "Hypothesis":
        own = len(self.kernel.parameters)
        warping = self.warping and self.warping.at(parameters[own + 2 :])
        return Hypothesis(self.kernel.at(parameters[:own]), warping, parameters[own], parameters[own + 1])

    def prior(self, runs: Runs) -> Prior:
        nugget = Prior.single(-16, 10, (LOG_NUGGET_FLOOR, 3))
        scale = Prior.single(0, 20, (0, 0))
        if runs.noise is not None:  # Noise can hide a function of this variance.
            hidden = float(np.log(np.median(runs.noise) * np.sqrt(2 / len(runs)) / 4 + 1e-40))
            scale = Prior.single(0, 20, (min(hidden, 5) if hidden > -2 else -100, 100))
        warping = [self.warping.prior()] if self.warping else []
        own = self.kernel.prior()
        # With hardly more runs than inputs, a few could explain them by chance, so the prior is firmer.
        own = own._replace(precision=own.precision * (1 + (3 * self.kernel.dimension / len(runs)) ** 2))
        prior = Prior.joined(own, nugget, scale, *warping)
        for twins in runs.twins:
            prior.tie(*map(self.kernel.of_input, twins))
        return prior

    def warp(self, runs: Runs) -> tuple[Floats, Floats, Floats]:
        """z, log |dz / dvalue|, and the given noise of z over σ²."""
        z, log_slopes = runs.warped(self.warping) if self.warping else (runs.values, np.zeros(len(runs)))
        noise = (
            np.zeros(len(runs))
            if runs.noise is None
            else runs.noise * np.exp(2 * log_slopes - self.log_scale)
        )
        return z, log_slopes, noise


class _Slopes(NamedTuple):
    gradient: Floats
    curvature: Floats
    precisions: Floats
    """The diagonal of A⁻¹."""
    solved: Floats
    """A⁻¹ A_a α for each hyperparameter a."""


class Likelihood:
    """A hypothesis on some runs. Its `loss` is infinite if rounding has left A indefinite."""

    def __init__(self, hypothesis: Hypothesis, runs: Runs, prior: Prior | None = None) -> None:
        self.runs, self.prior = runs, prior or hypothesis.prior(runs)
        if prior is None:
            hypothesis = hypothesis.at(np.clip(hypothesis.parameters, *self.prior[2:]))
        self.hypothesis = hypothesis
        kernel, n, xp = hypothesis.kernel, len(runs), hypothesis.kernel.backend.xp
        z, log_slopes, self.noise = hypothesis.warp(runs)
        constant = runs.constant
        self.centre = float(z[constant > 0].mean())
        self.z = z - self.centre * constant
        matrix = kernel.matrix(runs.y, runs.y)
        self._level = float(matrix.diagonal()[:_DIAGONAL_POINTS].mean())
        self.nugget = float(np.exp(hypothesis.log_nugget)) * self._level
        matrix.reshape(-1)[:: n + 1] += xp.asarray(self.nugget + self.noise)
        self.factor = Cholesky.of(kernel.backend, matrix)
        self.loss = np.inf
        if self.factor is None:
            return
        ones, white = (self.factor.whiten(side) for side in (xp.asarray(constant), xp.asarray(self.z)))
        self._certainty = float(ones @ ones)
        shift = float(ones @ white) / self._certainty
        self.centre, self.z, white = self.centre + shift, self.z - shift * constant, white - shift * ones
        self._ones, self.weights = ones, kernel.backend.to_host(self.factor.unwhiten(white))
        misfit, freedom = max(float(white @ white), 1e-300), n - 1
        self.scale = misfit / freedom if runs.noise is None else float(np.exp(hypothesis.log_scale))
        determinant = self.factor.log_determinant() + np.log(self._certainty / n)
        deviance = misfit / self.scale + freedom * np.log(2 * np.pi * self.scale) + determinant
        self.log_likelihood = float(freedom * log_slopes.mean() - deviance / 2)
        offset = hypothesis.parameters - self.prior.mean
        self._pull = self.prior.precision @ offset
        self.loss = float(offset @ self._pull) / 2 - self.log_likelihood

    @classmethod
    def definite(cls, hypothesis: Hypothesis, runs: Runs) -> "Likelihood":
        """With the nugget raised as far as rounding demands."""
        while not np.isfinite((found := cls(hypothesis, runs)).loss):
            if hypothesis.log_nugget > 3:
                raise FloatingPointError("the kernel matrix is not finite")
            hypothesis = replace(hypothesis, log_nugget=hypothesis.log_nugget + 1.5)
        return found

    def inverse(self) -> Array:
        """A⁻¹, with the constant projected out."""
        assert self.factor is not None
        inverse, solved_ones = self.factor.inverse(), self.factor.unwhiten(self._ones)
        inverse -= self.hypothesis.kernel.backend.xp.outer(solved_ones, solved_ones / self._certainty)
        return inverse

    def diagonal_of(self, inverse: Array) -> Floats:
        """Of A⁻¹, kept positive whatever the rounding."""
        diagonal = self.hypothesis.kernel.backend.to_host(inverse.diagonal())
        return np.asarray(np.maximum(diagonal, 1e-3 / (self._level + self.nugget + self.noise)))

    @cached_property
    def slopes(self) -> _Slopes:
        kernel, warping, n = self.hypothesis.kernel, self.hypothesis.warping, len(self.z)
        xp, host, weights = kernel.backend.xp, kernel.backend.to_host, self.weights
        inverse = self.inverse()
        precisions = self.diagonal_of(inverse)
        traces, vectors = map(host, kernel.derivatives(self.runs.y, inverse, xp.asarray(weights)))
        # The nugget moves with the kernel's diagonal, which matters only where it is large.
        if self.nugget > 1e-3 * self._level or n <= _DIAGONAL_POINTS:
            eye = xp.eye(min(n, _DIAGONAL_POINTS))
            rise = host(kernel.derivatives(self.runs.y[: len(eye)], eye, eye[0])[0]) / len(eye)
            rise *= self.nugget / self._level
            traces, vectors = traces + rise * precisions.sum(), vectors + np.outer(rise, weights)
        # The other hyperparameters change A's diagonal, σ² or z.
        moves, log_slopes = self.runs.warping_derivatives(warping) if warping else np.zeros((2, 0, n))
        diagonals = np.vstack([np.full(n, self.nugget), -self.noise, 2 * log_slopes * self.noise])
        traces, vectors = np.append(traces, diagonals @ precisions), np.vstack([vectors, diagonals * weights])
        scale = len(kernel.parameters) + 1
        traces[scale] += n - 1
        vectors[scale] += self.z
        gradient = (traces - vectors @ weights / self.scale) / 2 + self._pull
        gradient[scale + 1 :] += moves @ weights / self.scale - (n - 1) * log_slopes.mean(axis=1)
        vectors[scale + 1 :] -= np.sqrt(2) * moves
        if self.runs.noise is None:
            vectors -= np.outer(vectors @ weights / ((n - 1) * self.scale), self.z)
        solved = host(xp.asarray(vectors) @ inverse)
        information = solved @ vectors.T / (4 * self.scale)
        return _Slopes(gradient, information + information.T + self.prior.precision, precisions, solved)

    @cached_property
    def _free(self) -> tuple[Floats, Floats, Floats]:
        """The curvature, the prior's precision and `solved`, of the hyperparameters that are not fixed."""
        free = self.prior.lower < self.prior.upper
        square = np.ix_(free, free)
        return self.slopes.curvature[square], self.prior.precision[square], self.slopes.solved[free]

    @cached_property
    def surprise(self) -> float:
        """Minus the log of the evidence, by Laplace's approximation: the loss, and its freedom's price."""
        curvature, prior, _ = self._free
        return self.loss + max(0.0, float(np.linalg.slogdet(curvature)[1] - np.linalg.slogdet(prior)[1]) / 2)

    @cached_property
    def precisions(self) -> Floats:
        """The inverse variances of leave-one-out at unit scale. Each point has also helped to choose the
        hyperparameters, so they count as further coefficients of a linear model."""
        curvature, _, solved = self._free
        spent = (solved * np.linalg.solve(curvature, solved)).sum(axis=0) / (2 * self.scale)
        plain = self.slopes.precisions
        return np.asarray(np.clip(plain - spent, 0.1 * plain, plain))


def maximise(start: Likelihood, steps: int, tick: Callable[[], None]) -> Likelihood:
    """At most so many steps of Levenberg and Marquardt's kind. `tick` is called before each trial."""
    found, damping, (lower, upper) = start, 0.0, start.prior[2:]
    for _ in range(steps):
        here, (gradient, curvature, *_) = found.hypothesis.parameters, found.slopes
        free = ~(((here <= lower) & (gradient >= 0)) | ((here >= upper) & (gradient <= 0)))
        slope, bend, step = gradient[free], curvature[free][:, free], np.zeros_like(here)
        for _ in range(_TRIALS):
            tick()
            # A variance on its way to 0 has almost no information. The first term keeps its step short.
            brake = abs(slope) / _REACH + damping * (1 + 0.1 * abs(bend.diagonal()))
            step[free] = -np.linalg.solve(bend + np.diag(brake), slope)
            step *= min(1, 2 * _REACH / abs(step).max(initial=1e-300))
            trial = Likelihood(
                found.hypothesis.at(np.clip(here + step, lower, upper)), found.runs, found.prior
            )
            gain, expected = found.loss - trial.loss, -(gradient @ step + step @ curvature @ step / 2)
            if not gain >= 0.25 * expected:
                damping = max(4 * damping, 0.25)
            elif gain > 0.6 * expected:
                damping /= 4
            if gain > 0:
                break
        else:
            break
        found = trial
        if max(float(gain), float(expected)) < 0.1 + 1e-3 * len(found.runs):
            break
    return found
