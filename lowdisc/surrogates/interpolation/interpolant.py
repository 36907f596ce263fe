"""The kernel interpolant for given weights: a posterior mean with no prior mean and no noise."""

from typing import Self

import numpy as np

from lowdisc.observations.observations import Observations
from lowdisc.surrogates.base import Context
from lowdisc.surrogates.gp.fast import advice
from lowdisc.surrogates.interpolation.options import KernelOptions
from lowdisc.surrogates.spectral.covariance import Covariance
from lowdisc.surrogates.spectral.expansion import Expansion, design_points, natural_values, per_output
from lowdisc.surrogates.spectral.gram import Gram, nugget_floor
from lowdisc.surrogates.spectral.leave_one_out import leave_one_out
from lowdisc.surrogates.spectral.weights import Weights


class KernelInterpolant(Expansion):
    method = "kernel"

    @classmethod
    def fit(cls, request: KernelOptions, data: Observations, context: Context) -> Self:
        design = design_points(data).design
        pairing, values = natural_values(data)
        xp, host = pairing.backend.xp, pairing.backend.to_host
        alpha, logs = request.space(design_points(data).generator, design.dimension)
        covariance = Covariance(pairing, np.full(design.dimension, alpha), Weights.from_logs(logs))
        covariance.check("weights")
        gram = Gram(covariance, nugget_floor(covariance), known_mean=True)
        context.progress(0.5)
        # Transformed apart from the rest, a large mean costs the other frequencies no digits.
        means = values.mean(axis=1, keepdims=True)
        spectra = pairing.forward(xp.asarray(values - means))
        spectra[:, :1] += xp.asarray(means * pairing.n)
        solution = gram.solve(spectra)
        arrays = {"constant": solution.offset, "coefficients": host(pairing.inverse(spectra * gram.inverse))}
        model = cls(design, covariance, None, arrays)
        residuals, _ = leave_one_out(model, gram, values)
        model.result = {
            "alpha": alpha,
            "nugget_floor": gram.nugget,
            "loo": {"rmse": per_output(np.sqrt(host((residuals**2).mean(axis=1))))},
            "integral": {"mean": per_output(solution.offset)},
            "advice": advice.without_trend(pairing, values, design.measure, context.progress),
        }
        return model
