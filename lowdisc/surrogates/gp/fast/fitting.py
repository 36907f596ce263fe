"""The steps of a fast fit: scale the values, choose a model, solve for it, and validate it."""

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.gp.fast.data import check, with_noise
from lowdisc.surrogates.gp.fast.likelihood import Fixed, Parameters, variances_of
from lowdisc.surrogates.gp.fast.scaling import ScaledValues
from lowdisc.surrogates.gp.fast.selection import select
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.spectral.expansion import KernelExpansion, design_points, natural_values
from lowdisc.surrogates.spectral.leave_one_out import Validation, leave_one_out, sample_rows
from lowdisc.surrogates.spectral.missing import Correction, IterativeCorrection, correction_for
from lowdisc.surrogates.spectral.posterior import FastPosterior
from lowdisc.surrogates.spectral.solver import FastSolution, power


class Fit:
    """The chosen model and its solution. All but `values` and `arrays` is in the units of `scaled`."""

    def __init__(self, options: GpOptions, data: Observations, progress: Progress) -> None:
        check(data)
        self.given = given = with_noise(options.hyperparameters, data)
        self.options = options.model_copy(update={"hyperparameters": given})
        self.design, self._progress = design_points(data).design, progress
        self.group, self.values = group, values = natural_values(data)
        self.scaled = scaled = ScaledValues(values, given)
        self.fixed = Fixed(
            None if given.gamma is None else np.broadcast_to(given.gamma, group.dimension).astype(float),
            scaled.variance(given.scale),
            scaled.variance(given.nugget),
            given.mean is not None,
            options.loss or "mll",
        )
        alpha = None if options.alpha is None else np.full(group.dimension, options.alpha, np.int64)
        if self.fixed.gamma is not None:
            roughest = np.full(group.dimension, 1 + (group.kind == "net")) if alpha is None else alpha
            Parameters(roughest, self.fixed.gamma).kernel(group).check("hyperparameters.gamma")
        trend = (False if self.options.textbook else None) if options.trend == "auto" else options.trend
        search = scaled.search(group, self.fixed, progress)
        self.candidate = select(search, alpha, Domain.of_design(self.design).cube_measure, trend)
        progress(0.8)

        self.solver = solver = search.solver(self.candidate)
        self.variances = variances_of(self.fixed, solver.kernel, self.candidate.parameters.log_variance)
        correction = scaled.gaps and correction_for(solver, scaled.gaps, progress)
        self.posterior = FastPosterior(solver, self.candidate.trend, correction)
        self.spectra = scaled.spectra(search) if correction is None else self._filled(correction)
        """The transforms of the numbers, with any missing ones filled in."""
        self.sample_variances = (
            group.backend.to_host(power(self.spectra)[:, 1:] @ group.multiplicity[1:]) / group.n**2
        )
        self.solution = solver.solve(self.spectra)
        self.powers: Array = power(self.solution.residual)
        self.misfits = group.backend.to_host(self.powers @ solver.metric)
        """yᵀ Q y for each output."""
        self.runs = np.full(len(values), group.n) - (scaled.gaps.mask.sum(axis=1) if scaled.gaps else 0)
        scale = self.variances.scale
        self.scales = self.misfits / self.runs if scale is None else np.full(len(values), scale)

    def _filled(self, correction: Correction) -> Array:
        return self.group.forward(correction.fill(self.scaled.numbers(self.group), self._progress))

    def arrays(self, solution: FastSolution) -> dict[str, Floats]:
        """The arrays of the `KernelExpansion` that is this solution's mean."""
        sizes, coefficients = (
            self.scaled.sizes[:, None],
            self.group.inverse(solution.residual * self.solver.inverse),
        )
        return {
            "constant": self.scaled.centres + self.scaled.sizes * solution.offset,
            "coefficients": self.group.backend.to_host(coefficients) * sizes,
            "trend_coefficients": solution.trend * sizes,
        }

    def validate(self, model: KernelExpansion) -> Validation:
        """The errors of this fit's `model` at points that are left out."""
        if isinstance(self.posterior.correction, IterativeCorrection):
            residuals, variances = self._hold_out(model, self.posterior.correction)
        else:
            residuals, variances = leave_one_out(model, self.posterior, self.values)
        varying = self.misfits > 0
        return Validation(residuals * (varying / self.scaled.sizes)[:, None], variances)

    def _hold_out(self, model: KernelExpansion, correction: Correction) -> Validation:
        """Leave-one-out has no cheap form without Q_SS⁻¹, so a few more rows are left out, all at once."""
        rows = sample_rows(self.posterior)
        rows = rows[:: -(-16 * len(rows) // self.group.n)]
        fewer = IterativeCorrection(self.solver, correction.gaps.also(rows), draws=0)
        other = type(model)(
            self.design, model.kernel, model.trend, self.arrays(self.solver.solve(self._filled(fewer)))
        )
        mean, variance = other.moments_at(
            self.group.points(rows), FastPosterior(self.solver, model.trend, fewer)
        )
        return Validation(self.values[:, rows] - mean.T, variance.T + self.solver.nugget)
