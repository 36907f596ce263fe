"""What a fast fit reports: its `FitSummary`, and the JSON of its result."""

from typing import Any

import numpy as np

from lowdisc.surrogates.gp.fast import advice
from lowdisc.surrogates.gp.fast.calibration import FastCalibration
from lowdisc.surrogates.gp.fast.fitting import Fit
from lowdisc.surrogates.gp.fast.sensitivity import decompose
from lowdisc.surrogates.gp.summary import FitSummary, per_output
from lowdisc.surrogates.spectral.solver import nugget_floor


def summarize(fit: Fit, calibration: FastCalibration) -> FitSummary:
    solver, solution, sizes = fit.solver, fit.solution, fit.scaled.sizes
    varying, groups = ~fit.scaled.constant[:, None], fit.options.groups or ()
    spectra = solution.residual * solver.inverse
    spectra *= fit.group.backend.xp.asarray(varying)
    indices, variance, remainder = decompose(
        solver.kernel, spectra, fit.candidate.trend, solution.trend * varying, groups
    )
    unexplained = calibration.index_error**2 + remainder
    return FitSummary(
        estimated_error=calibration.error * sizes,
        integral=fit.scaled.centres + sizes * solution.offset,
        integral_variance=calibration.integral_variance * sizes**2,
        variance=variance * sizes**2,
        indices=indices,
        relative_error=np.sqrt(unexplained / np.maximum(variance + unexplained, 1e-300)),
        freedom=calibration.freedom,
    )


def report(fit: Fit, calibration: FastCalibration, summary: FitSummary) -> dict[str, Any]:
    given, kernel, scaled = fit.given, fit.solver.kernel, fit.scaled
    scales, floored, alphas = fit.scales * scaled.sizes**2, fit.variances.floored, kernel.alpha.tolist()
    return {
        "family": "fast",
        "warping": None,
        "alpha": alphas if isinstance(fit.options.alpha, tuple) else alphas[0],
        "hyperparameters": {
            "gamma": fit.candidate.parameters.gamma.tolist(),
            "scale": given.scale or per_output(scales),
            "nugget": (not floored and given.nugget) or per_output(scales * fit.solver.nugget),
            "mean": per_output(scaled.centres if fit.fixed.known_mean else summary.integral),
        },
        "nugget_floor": per_output(scales * nugget_floor(kernel)),
        "nugget_at_floor": floored,
        "trend_terms": fit.candidate.terms,
        "calibration": per_output(
            np.divide(calibration.scale, fit.scales, out=np.ones_like(scales), where=fit.scales > 0)
        ),
        "log_likelihood": _log_likelihood(fit),
        "loo": {
            "rmse": per_output(calibration.loo_error * scaled.sizes),
            "coverage": per_output(calibration.loo_coverage),
        },
        **summary.to_json(),
        "advice": advice.on_mirrors(fit.group)
        + advice.on_aliasing(fit.group, fit.design, calibration.aliasing)
        + advice.on_noise(calibration.loo_error * scaled.sizes, fit.values)
        + advice.on_repeats(fit.group, np.max([one.total for one in summary.indices], axis=0)),
    }


def _log_likelihood(fit: Fit) -> float:
    """At the fitted mean and trend, summed over the outputs that vary."""
    group, correction, scales = fit.group, fit.posterior.correction, np.maximum(fit.scales, 1e-300)
    determinant = float((group.backend.xp.log(fit.solver.eigenvalues) * group.multiplicity).sum())
    terms = fit.misfits / scales + fit.runs * (np.log(2 * np.pi * scales) + 2 * np.log(fit.scaled.sizes))
    terms += determinant + (0 if correction is None else correction.log_determinants())
    return float(-terms[fit.scales > 0].sum() / 2)
