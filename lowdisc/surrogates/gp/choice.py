"""Choosing the model of one output: the fast family, the dense ones, or both joined."""

from dataclasses import replace
from typing import Any

import numpy as np

from lowdisc.model import Progress
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.common.rounding import is_constant, unseen_spread
from lowdisc.surrogates.gp.candidate import Candidate
from lowdisc.surrogates.gp.combination import Combination, Mixing
from lowdisc.surrogates.gp.dense.fitting import fit_dense
from lowdisc.surrogates.gp.dense.search import SOLVED, SearchPlan
from lowdisc.surrogates.gp.emulation import emulate, emulation_points, with_error
from lowdisc.surrogates.gp.families import DENSE_FAMILIES, JOINED_RUNS, MAX_CENTRES, MAX_DENSE_RUNS
from lowdisc.surrogates.gp.fast.data import can_fit
from lowdisc.surrogates.gp.fast.process import FastProcess
from lowdisc.surrogates.gp.indices import Indices
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.gp.summary import FitSummary, per_output
from lowdisc.surrogates.model.base import FitContext

# Estimates of the error are rough, and the dense families are smooth, so the fast one must win clearly.
_CLEARLY = 0.85
# With fewer runs the fast family never wins, except by the luck of its estimate.
_FEWEST_FAST_RUNS = 100


def part_of(context: FitContext, begin: float, end: float) -> FitContext:
    """For a step that takes the progress from `begin` to `end`."""
    whole: Progress = context.progress
    return context._replace(progress=lambda done: whole(begin + (end - begin) * done))


def constant(data: Observations, options: GpOptions) -> Candidate:
    """For outputs of which no run tells any change. They may still differ where no run has been."""
    values = data.values[~data.failed]
    (runs, outputs), dimension = values.shape, data.domain.dimension
    level, none, each = np.median(values, axis=0), np.zeros((0, outputs)), np.ones(outputs)
    noise = values.var(axis=0) if data.noise is None else data.noise[~data.failed].mean(axis=0)
    error = np.sqrt(unseen_spread(level, runs) ** 2 + noise / runs)
    model = Combination(data.domain, [], Mixing(level, none, error**2, none), data.backend)
    groups = dict.fromkeys(options.groups or (), (0.0, 0.0))
    indices = [Indices(np.zeros(dimension), np.zeros(dimension), {}, groups)] * outputs
    summary = FitSummary(error, level, error**2 / runs, 0 * each, indices, each, runs * each)
    fields: dict[str, Any] = {
        "family": "constant",
        "warping": None,
        "kernels": [],
        "alpha": None,
        "hyperparameters": {
            "gamma": [0.0] * dimension,
            "scale": 0.0,
            "nugget": 0.0,
            "mean": per_output(level),
        },
        "nugget_floor": 0.0,
        "nugget_at_floor": True,
        "trend_terms": 0,
        "calibration": 1.0,
        "log_likelihood": 0.0,
        "loo": {"rmse": 0.0, "coverage": 1.0},
    }
    return Candidate(model, float(error.max()), runs, fields, summary)


def fast_candidate(data: Observations, options: GpOptions, context: FitContext) -> Candidate:
    model = FastProcess.fit(options, data, context)
    summary, kernels = model.summary, [{"family": "fast", "warped": False, "weight": 1.0}]
    error = float(summary.estimated_error[0])
    freedom = error**2 / max(float(summary.integral_variance[0]), 1e-300)
    return Candidate(model, error, max(freedom, 1e-3), dict(model.result, kernels=kernels), summary)


def _joined(dense: Candidate, data: Observations, options: GpOptions, context: FitContext) -> Candidate:
    """The dense model plus a fast one of what it leaves at all the runs."""
    assert data.point_set is not None
    residuals = (
        data.values
        - dense.model.predict(data.point_set, progress=part_of(context, 0, 0.8).progress).mean[:, None]
    )
    rest = fast_candidate(replace(data, values=residuals), options, part_of(context, 0.8, 1))
    # The dense model has seen some of these runs, and leaves more than this at new points.
    growth = max(1, dense.fields["loo"]["rmse"] ** 2 / max(np.nanmean(residuals**2), 1e-300))
    mixing = Mixing(np.zeros(1), np.ones((2, 1)), np.zeros(1), np.array([[0], [growth]], float))
    model = Combination(data.domain, [dense.model, rest.model], mixing, data.backend)
    fields = dense.fields | {"family": f"{dense.fields['family']}+fast", "loo": rest.fields["loo"]}
    fields["kernels"] = dense.fields["kernels"] + rest.fields["kernels"]
    return Candidate(model, rest.error * growth**0.5, rest.freedom, fields)


def choose(
    data: Observations, options: GpOptions, context: FitContext, *, thorough: bool = True, enough: float = 0
) -> Candidate:
    """The best model of observations with one output. The search may stop at the error `enough`."""
    if is_constant(data.values)[0]:
        return constant(data, options)
    fast, runs = None, len(data.values)
    if options.family == "auto" and runs >= _FEWEST_FAST_RUNS and can_fit(data):
        fast = fast_candidate(data, options, part_of(context, 0, 0.1))
        if fast.error <= enough:
            return fast
    families = list(DENSE_FAMILIES) if options.family == "auto" else [options.family]
    rival = np.inf if fast is None else max(fast.error, fast.fields["loo"]["rmse"])
    plan = SearchPlan(families, data.domain.measure, data.backend, thorough, enough, rival)
    large = fast is not None and runs > MAX_CENTRES
    progress = part_of(context, 0.1, 0.7 if large else 1).progress
    most = MAX_DENSE_RUNS if fast is None else JOINED_RUNS
    best = fit_dense(
        data, plan, most, progress, calibrated=options.calibrate is not False, tails=context.tails
    )
    if best is None:
        return fast or constant(data, options)
    if fast is None:
        return best
    if large and SOLVED * np.nanstd(data.values) < best.error < 2 * fast.error:
        joined = _joined(best, data, options, part_of(context, 0.7, 1))
        best = joined if joined.error < 0.9 * best.error else best
    # Either estimate may leave out what it takes for noise, so leave-one-out must not contradict it.
    agreed = fast.fields["loo"]["rmse"] < 1.1 * best.fields["loo"]["rmse"]
    if agreed and fast.error < (1 if large else _CLEARLY) * best.error:
        return fast
    # The fast fit's integral and indices hold too, and with many runs they are the best to be had.
    return replace(best, summary=fast.summary) if large else best


def summarize(candidate: Candidate, runs: int, options: GpOptions, context: FitContext) -> FitSummary:
    """The candidate's error, with the most certain integral and indices."""
    model, known, error = candidate.model, candidate.summary, np.array([candidate.error])
    if known is None or candidate.fields["family"] in DENSE_FAMILIES:
        points = emulation_points(model.domain, runs, model.backend)
        means = model.predict(points, progress=part_of(context, 0, 0.5).progress).mean[:, None]
        found = with_error(
            emulate(points, means, options, part_of(context, 0.5, 1)), error, np.array([candidate.freedom])
        )
        if known is None or found.integral_variance < known.integral_variance:
            return found
    return replace(known, estimated_error=error)
