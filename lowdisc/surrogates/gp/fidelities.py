"""Multi-fidelity models: each level is a weighted sum of the cheaper ones' models, plus a correction.

This is Le Gratiet's recursive form of Kennedy and O'Hagan's autoregressive model.
Each correction is a Gaussian process of one level's runs, so on lattices and nets all takes O(n log n).
A level's model is a combination of the corrections so far, whose errors are taken to be independent.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.observations.levels import rows_among
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.common.rounding import is_constant
from lowdisc.surrogates.gp.candidate import Candidate
from lowdisc.surrogates.gp.choice import part_of, summarize
from lowdisc.surrogates.gp.combination import Combination, Mixing
from lowdisc.surrogates.gp.emulation import emulate, emulation_points, with_error
from lowdisc.surrogates.gp.families import DENSE_FAMILIES
from lowdisc.surrogates.gp.gradients import FEW_RUNS, choose_informed, error_beside, with_local_errors
from lowdisc.surrogates.gp.level_weights import LevelRegression
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.gp.summary import FitSummary
from lowdisc.surrogates.model.base import FitContext
from lowdisc.surrogates.model.options import DataShape

# Estimates of the error are rough, so the cheaper models must lower it by this factor to be used.
_CLEARLY = 0.85
# The correction is fitted anew while other weights promise this share of the mean square error.
_WORTH_REFITTING, _MOST_FITS = 0.8, 3
_FEWEST_RUNS = 3
# On the estimates of the errors, for the intervals of the indices.
_MARGIN = 1.5
# With few runs the error lies at the edges, which count so many times more in an index than in the integral.
_AT_THE_EDGES = 3
# A correction that is exactly constant would get the wide intervals of a function that has shown nothing.
_SHORT_OF_EXACT = 1 - 1e-7


class _Level(NamedTuple):
    data: Observations
    correction: Candidate
    weights: Floats
    """Of the levels before it."""
    shares: Floats
    """Of the corrections up to its own, in its model."""
    error: float
    """Of its model."""
    error_without: float
    """Of a model without the cheaper levels."""


def _model(levels: list[_Level]) -> Combination:
    """That of the last level."""
    data, used = levels[-1].data, np.flatnonzero(levels[-1].shares)
    shares = levels[-1].shares[used, None]
    mixing = Mixing(np.zeros(1), shares, np.zeros(1), shares**2)
    return Combination(data.domain, [levels[i].correction.model for i in used], mixing, data.backend)


def _values_at(levels: list[_Level], data: Observations, context: FitContext) -> Floats:
    """The last level's function at these runs: its own value where it has an exact one, else its mean."""
    level, model, values = levels[-1], _model(levels), np.full(len(data.values), np.nan)
    rows = rows_among(data.x, level.data.x)
    # An error well below that of leave-one-out means that the values are noisy.
    if level.data.noise is None and level.correction.error > 0.7 * level.correction.fields["loo"]["rmse"]:
        values[rows >= 0] = level.data.values[rows[rows >= 0], 0]
    if (lacking := np.isnan(values) & ~data.failed).any():
        tick = part_of(context, 0, 0).progress
        whole = level.data.point_set
        rows = rows[lacking]
        if whole is not None and (rows >= 0).all() and model.has_cosets(whole):
            values[lacking] = model.predict(whole, progress=tick).mean[rows]
        else:
            values[lacking] = model.predict(data.x[lacking], progress=tick).mean
    return values


def _shares(levels: list[_Level]) -> Floats:
    """Of each correction in each level's model, as the rows of a square matrix."""
    return np.array([np.pad(one.shares, (0, len(levels) - len(one.shares))) for one in levels])


def _next_level(
    levels: list[_Level], data: Observations, options: GpOptions, context: FitContext, thorough: bool
) -> _Level:
    """The model of these runs, which draws on those of the cheaper `levels` that help."""
    alone = choose_informed(data, options, part_of(context, 0, 0.3 if levels else 1), thorough)
    best = _Level(data, alone, np.zeros(len(levels)), np.eye(len(levels) + 1)[-1], alone.error, alone.error)
    if not levels or (~data.failed).sum() < _FEWEST_RUNS or is_constant(data.values)[0]:
        return best
    context, shares = part_of(context, 0.3, 1), _shares(levels)
    columns = np.column_stack([_values_at(levels[: k + 1], data, context) for k in range(len(levels))])
    errors = shares * [one.correction.error**2 for one in levels] @ shares.T
    regression = LevelRegression(data, columns * ~is_constant(columns))
    weights = np.zeros(len(levels))
    if alone.fields["family"] != "fast":
        families = list(DENSE_FAMILIES) if options.family == "auto" else [options.family]
        weights = regression.start(families, lambda: context.progress(0))
    if not weights.any():
        weights = regression.improve(alone.model, alone.error, weights, errors)[0]
    for attempt in range(_MOST_FITS):
        if not weights.any():
            break
        weights = _SHORT_OF_EXACT * weights
        rest = replace(data, values=data.values - (columns @ weights)[:, None])
        if data.gradients is not None:
            slopes = sum(
                weights[k] * _model(levels[: k + 1]).gradient(data.x) for k in np.flatnonzero(weights)
            )
            rest = replace(rest, gradients=data.gradients - slopes)
        found = choose_informed(
            rest, options, part_of(context, 1 - 0.4**attempt, 1 - 0.4 ** (attempt + 1)), thorough
        )
        error = float(np.sqrt(found.error**2 + weights @ errors @ weights))
        level = _Level(data, found, weights, np.append(weights @ shares, 1), error, alone.error)
        without = error_beside(alone, len(data.values), _model([*levels, level]), error)
        if error < (best.error if best.weights.any() else _CLEARLY * without):
            fields = found.fields | {"error_alone": max(alone.fields["error_alone"], without)}
            best = level._replace(correction=replace(found, fields=fields), error_without=without)
        weights, expected = regression.improve(found.model, found.error, weights, errors)
        if expected > _WORTH_REFITTING * best.error**2:
            break
    return best


def _summarize(levels: list[_Level], options: GpOptions, context: FitContext) -> FitSummary:
    """Of the last level's model, which has several parts."""
    model, last = _model(levels), levels[-1]
    used = [(share, one) for share, one in zip(last.shares.tolist(), levels, strict=True) if share]
    parts = [(share, with_local_errors(one.correction, len(one.data.values))) for share, one in used]
    averaged = sum((share * part.error) ** 2 / part.freedom for share, part in parts)
    known = [(share, one.correction.summary) for share, one in used if one.correction.summary]
    largest = max((one.data for _, one in used), key=lambda data: len(data.values))
    points = largest.point_set
    if points is None or not model.has_cosets(points) or not options.only_fast(DataShape.of(largest)):
        # If the parts know their integrals, the emulation is only for the indices.
        points = emulation_points(
            model.domain, 1 if len(known) == len(used) else len(largest.values), model.backend
        )
    means = model.predict(points, progress=part_of(context, 0, 0.5).progress).mean[:, None]
    # The correction's error may go with the detail that only the cheaper models resolve, which is about as
    # large as the error without them. That moves the indices at first order.
    square = np.array([last.error**2 + 2 * _MARGIN * last.correction.error * last.error_without])
    emulated = emulate(points, means, options, part_of(context, 0.5, 1))
    found = with_error(emulated, np.sqrt(square), square / max(averaged, 1e-300) + 1e-3)
    found = replace(found, estimated_error=np.array([last.error]))
    if len(known) == len(used):
        variance = np.sum([share**2 * one.integral_variance for share, one in known], axis=0)
        if variance < found.integral_variance:
            integral = np.sum([share * one.integral for share, one in known], axis=0)
            return replace(found, integral=integral, integral_variance=variance)
    return found


def fit_levels(
    data: Observations, options: GpOptions, context: FitContext, thorough: bool
) -> tuple[Candidate, FitSummary]:
    """The model of observations with one output, which have gradients, cheaper models' runs or both."""
    # The model with the most runs is taken to be the cheapest.
    order = sorted(range(len(data.cheaper)), key=lambda i: -int((~data.cheaper[i].failed).sum()))
    levels: list[_Level] = []
    step = 0.9 / (len(order) + 1)
    for k, runs in enumerate([*(data.cheaper[i] for i in order), replace(data, cheaper=())]):
        levels.append(
            _next_level(levels, runs, options, part_of(context, k * step, (k + 1) * step), thorough)
        )
    last, described = levels[-1], list[dict[str, Any]]()
    for k in np.argsort(order).tolist():
        level = levels[k]
        described.append(
            {
                "n": len(level.data.values),
                "family": level.correction.fields["family"],
                "estimated_error": level.error,
                "weight": float(last.weights[k]),
                # It may also act through a level between it and the last.
                "used": bool(last.shares[k]),
            }
        )
    own = replace(
        last.correction, fields=last.correction.fields | ({"fidelities": described} if order else {})
    )
    context = part_of(context, 0.9, 1)
    if last.weights.any():
        own, summary = (
            replace(own, model=_model(levels), error=last.error),
            _summarize(levels, options, context),
        )
    else:
        summary = summarize(own, len(data.values), options, context)
    if len(data.values) <= FEW_RUNS and own.error != own.fields["error_alone"]:
        summary = replace(summary, freedom=summary.freedom / _AT_THE_EDGES)
    return own, summary
