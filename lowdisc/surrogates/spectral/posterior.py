"""The posterior variance at unit scale: the kernel's part, the trend's, and what missing runs add."""

from dataclasses import dataclass

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.spectral.missing import Correction
from lowdisc.surrogates.spectral.solver import FastSolver
from lowdisc.surrogates.spectral.trend import Trend


@dataclass(frozen=True)
class FastPosterior:
    """Its results have an axis of outputs, which has length 1 unless runs are missing.

    `unit` are points of the unit cube, and `spectra` the transforms of the kernel's rows at them.
    """

    solver: FastSolver
    trend: Trend | None
    correction: Correction | None

    def __post_init__(self) -> None:
        # Factorised here once, and not by each of the threads that predict.
        if self.trend is not None:
            self.solver.whitening  # noqa: B018

    def unexplained(self, unit: Floats, spectra: Array) -> Floats:
        """Of shape (points, terms). Its squares add up to the variance that the trend's uncertainty adds."""
        if self.trend is None:
            return np.zeros((len(unit), 0))
        return self.solver.unexplained(spectra, self.trend.at(unit))

    def variance(self, unit: Floats, spectra: Array) -> Floats:
        """Of shape (points, outputs)."""
        solver, rest = self.solver, self.unexplained(unit, spectra)
        variance = (solver.variance(solver.kernel.prior(unit), spectra) + (rest**2).sum(axis=1))[:, None]
        if self.correction is not None:
            weights = self.correction.weights(solver.data_weights(spectra), rest)
            variance = variance + self.correction.variance(weights)
        return np.asarray(variance)

    def covariance(self, unit: Floats, spectra: Array) -> Floats:
        """Of shape (outputs, points, points)."""
        solver, rest = self.solver, self.unexplained(unit, spectra)
        matrix = solver.covariance_matrix(solver.kernel.between(unit), spectra)
        np.fill_diagonal(matrix, solver.variance(solver.kernel.prior(unit), spectra))
        matrices = (matrix + rest @ rest.T)[None]
        if self.correction is not None:
            matrices = matrices.repeat(len(self.correction.gaps.mask), axis=0)
            weights = self.correction.weights(solver.data_weights(spectra), rest)
            for outputs, white in self.correction.whitened(weights):
                matrices[outputs] += white @ white.T
        return np.asarray(matrices + matrices.transpose(0, 2, 1)) / 2

    def integral_variance(self) -> Floats:
        """Of shape (outputs,). The kernel's rows and the trend's terms all integrate to 0."""
        solver, variance = self.solver, np.array([self.solver.integral_variance()])
        if self.correction is not None:
            rest = np.zeros((1, 0)) if self.trend is None else solver.whiten(np.zeros((1, len(self.trend))))
            weights = solver.data_weights(solver.group.backend.xp.zeros((1, solver.group.bins)))
            variance = variance + self.correction.variance(self.correction.weights(weights, rest))[0]
        return variance
