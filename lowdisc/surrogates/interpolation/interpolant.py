"""The kernel interpolant for given weights: a posterior mean with no prior mean and no noise."""

from typing import Self

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.gp.fast import advice
from lowdisc.surrogates.gp.summary import per_output
from lowdisc.surrogates.interpolation.options import KernelOptions
from lowdisc.surrogates.model.base import FitContext
from lowdisc.surrogates.spectral.expansion import KernelExpansion, design_points, natural_values
from lowdisc.surrogates.spectral.kernel import InvariantKernel
from lowdisc.surrogates.spectral.leave_one_out import leave_one_out, sample_rows
from lowdisc.surrogates.spectral.posterior import FastPosterior
from lowdisc.surrogates.spectral.solver import FastSolver, nugget_floor
from lowdisc.surrogates.spectral.weights import KernelWeights


class KernelInterpolant(KernelExpansion):
    """Σ_i a_i K(x, x_i), where K a = y is solved by one transform."""

    method = "kernel"

    @classmethod
    def fit(cls, options: KernelOptions, data: Observations, context: FitContext) -> Self:
        design = design_points(data).design
        group, values = natural_values(data)
        xp, host = group.backend.xp, group.backend.to_host
        alpha, logs = options.space(design_points(data).generator, design.dimension)
        kernel = InvariantKernel(group, np.full(design.dimension, alpha), KernelWeights.from_logs(logs))
        kernel.check("weights")
        solver = FastSolver(kernel, nugget_floor(kernel), known_mean=True)
        context.progress(0.5)
        # Transformed apart from the rest, a large mean costs the other frequencies no digits.
        means = values.mean(axis=1, keepdims=True)
        spectra = group.forward(xp.asarray(values - means))
        spectra[:, :1] += xp.asarray(means * group.n)
        solution = solver.solve(spectra)
        arrays = {"constant": solution.offset, "coefficients": host(group.inverse(spectra * solver.inverse))}
        model = cls(design, kernel, None, arrays)
        residuals, _ = leave_one_out(model, FastPosterior(solver, None, None), values)
        model.result = {
            "alpha": alpha,
            "nugget_floor": solver.nugget,
            "loo": {"rmse": per_output(np.sqrt((residuals**2).mean(axis=1)))},
            "integral": {"mean": per_output(solution.offset)},
            "advice": advice.on_periodicity(group, values, data.domain.cube_measure, context.progress),
        }
        return model

    def left_out(self, data: Observations) -> tuple[Floats, Floats]:
        """Values of its own runs (runs, outputs), and their residuals when each is left out."""
        posterior = FastPosterior(
            FastSolver(self.kernel, nugget_floor(self.kernel), known_mean=True), None, None
        )
        _, values = natural_values(data)
        residuals, _ = leave_one_out(self, posterior, values)
        return (values[:, sample_rows(posterior)] if self.group.folded else values).T, residuals.T
