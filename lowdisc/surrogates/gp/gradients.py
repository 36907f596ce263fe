"""Choosing the model of one output whose runs may have gradients."""

from dataclasses import replace

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.observations.observations import Observations
from lowdisc.points.design import Design
from lowdisc.surrogates.common.rounding import is_constant
from lowdisc.surrogates.gp.candidate import Candidate
from lowdisc.surrogates.gp.choice import choose, fast_candidate, part_of
from lowdisc.surrogates.gp.dense.derivative_fitting import fit_derivatives
from lowdisc.surrogates.gp.dense.search import SOLVED, SearchPlan
from lowdisc.surrogates.gp.families import DENSE_FAMILIES
from lowdisc.surrogates.gp.fast.derivative_fitting import fit_fast_derivatives
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.model.base import FitContext, Surrogate
from lowdisc.surrogates.model.options import DataShape

# Estimates of the error are rough, so the values alone must be better by this factor to win.
_CLEARLY = 0.6
# With more runs than this, a fit's estimate of its error needs no second opinion.
FEW_RUNS, _PROBES = 128, 256
# The intervals' standard deviation is seldom more than so many times the error.
_WIDEST = 3


def _probes(model: Surrogate) -> Floats:
    unit = Design(generator="sobol", n=_PROBES, dimension=model.dimension, seed=_PROBES).points()
    return model.domain.from_unit(unit)


def with_local_errors(candidate: Candidate, runs: int) -> Candidate:
    """With the error and the degrees of freedom that its covariance implies, where those are worse.

    A few well-informed runs leave the function known in most places. Its error then lies in a corner or along
    an edge, has one sign there, and does not average out of the integral or the indices.
    """
    if runs > FEW_RUNS or candidate.summary is not None:
        return candidate
    covariance = candidate.model.covariance(_probes(candidate.model))
    error = max(candidate.error, float(np.sqrt(covariance.diagonal().mean())) / _WIDEST)
    averaged = max(candidate.error**2 / candidate.freedom, float(covariance.mean()), 1e-300)
    return replace(candidate, error=error, freedom=max(error**2 / averaged, 1e-3))


def error_beside(alone: Candidate, runs: int, informed: Surrogate, error: float) -> float:
    """The error of a fit to so many values `alone`, given a better `informed` model with this `error`.

    A fit to few runs can be wrong and sure of itself. It then lies farther from the other than both allow.
    """
    if runs > FEW_RUNS:
        return alone.error
    x = _probes(informed)
    gaps = alone.model.predict(x).mean - informed.predict(x).mean
    gap = float(np.sqrt(np.mean(gaps**2)))
    return gap - error if gap > 2 * (error + alone.error) else alone.error


def _with_gradients(
    data: Observations, options: GpOptions, context: FitContext, alone: Candidate, thorough: bool
) -> list[tuple[Candidate, int]]:
    """The fits that can take the gradients, each with the number of derivatives that it uses."""
    assert data.gradients is not None
    kinds, found = options.gradient_fits(DataShape.of(data)), []
    if "fast" in kinds and not is_constant(data.values)[0]:
        step = part_of(context, 0, 0.1)
        known = alone.summary or fast_candidate(data, options, step).summary
        assert known is not None
        found.append((fit_fast_derivatives(data, options, known, step.progress), data.gradients.size))
        if found[0][0].error < SOLVED * data.values.std():
            return found
    if "dense" in kinds:
        families = list(DENSE_FAMILIES) if options.family == "auto" else [options.family]
        plan = SearchPlan(families, data.domain.measure, data.backend, thorough)
        progress = part_of(context, 0.1, 1).progress
        if dense := fit_derivatives(data, plan, progress, calibrated=options.calibrate is not False):
            found.append(dense)
    return found


def choose_informed(data: Observations, options: GpOptions, context: FitContext, thorough: bool) -> Candidate:
    """The best model of any family that the options allow, with the gradients unless they do harm.

    Its fields have `error_alone`, and `gradients` if the runs do.
    """
    own = context if data.gradients is None else part_of(context, 0, 0.2)
    fast = options.only_fast(DataShape.of(data))
    best = fast_candidate(data, options, own) if fast else choose(data, options, own, thorough=thorough)
    fields: dict[str, object] = {"error_alone": best.error}
    if data.gradients is not None:
        found, used = _with_gradients(data, options, part_of(context, 0.2, 1), best, thorough), 0
        if found:
            leader = min(found, key=lambda one: one[0].error)
            alone = error_beside(best, len(data.values), leader[0].model, leader[0].error)
            # Near rounding, the estimates say nothing of which is better.
            if _CLEARLY * leader[0].error < max(alone, SOLVED * float(np.nanstd(data.values))):
                best, used = with_local_errors(leader[0], len(data.values)), leader[1]
                fields["error_alone"] = alone
        fields["gradients"] = {"given": int((~np.isnan(data.gradients)).sum()), "used": used}
    return replace(best, fields=best.fields | fields)
