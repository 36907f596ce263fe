"""Runs that a surrogate was not given, with its predictions of them."""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Progress, part_of
from lowdisc.observations.matching import Rows
from lowdisc.observations.observations import Observations
from lowdisc.observations.samples import Local
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.dnn.training_set import row_keys
from lowdisc.surrogates.dnn.validation import validation_runs
from lowdisc.surrogates.interpolation.interpolant import KernelInterpolant
from lowdisc.surrogates.model.base import FitContext, Surrogate
from lowdisc.surrogates.model.options import DataShape, FitOptions
from lowdisc.surrogates.workflow.steps import implementation
from lowdisc.validation.results import Method

FOLDS = 5
MOST_SHOWN = 512
"""Of the held-out runs in a result."""
MOST_NUMBERS = 1 << 26
"""Of the points, runs × dimension, of a surrogate that is fitted again."""
# No further fold is fitted once so many points have been held out.
_ENOUGH = 128
_FEWEST_POINTS = 4


class HeldOut(NamedTuple):
    method: Method
    description: str
    observed: Floats = np.empty((0, 0))
    """Of shape (runs, outputs), with NaN for failed ones."""
    predicted: Floats = np.empty((0, 0))


def refits(points: int) -> int:
    """How many folds are fitted, for runs at so many different points."""
    return min(FOLDS, points, ceil(_ENOUGH * FOLDS / max(points, 1)))


def _some(count: int) -> Rows:
    """Up to `MOST_SHOWN` of so many rows."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, MOST_SHOWN), replace=False))


def folds_of(data: Observations) -> list[Rows]:
    """The rows to leave out in turn. Runs at one point go together, or each would give the other away."""
    rows = np.flatnonzero(~np.isnan(data.values).all(axis=1))
    # Rounding must not part them: a tent lattice's mirror images differ in their last digits.
    unit = data.x[rows] - data.x[rows].min(axis=0)
    unit = (unit / np.where(unit.any(axis=0), unit.max(axis=0), 1)).round(9)
    distinct, point = np.unique(row_keys(unit), return_inverse=True)
    if len(distinct) < _FEWEST_POINTS:
        raise InvalidRequest(f"its runs lie at fewer than {_FEWEST_POINTS} points")
    place = np.random.default_rng(0).permutation(len(distinct))[point.ravel()]
    first = place < FOLDS * MOST_SHOWN
    return [rows[first & (place % FOLDS == fold)] for fold in range(refits(len(distinct)))]


def cross_validation(options: FitOptions, data: Observations, progress: Progress) -> HeldOut:
    """Each fold is fitted from the start, so that no choice of a kernel or a weight has seen its runs."""
    if len(data.values) * data.domain.dimension > MOST_NUMBERS:
        raise InvalidRequest("it is too large to be fitted again")
    folds, predicted = folds_of(data), []
    for i, rows in enumerate(folds):
        values = data.values.copy()
        values[rows] = np.nan
        if (~np.isnan(values)).sum(axis=0).min() < 2:
            raise InvalidRequest("an output has too few values")
        rest, step = replace(data, values=values), part_of(progress, i / len(folds), (i + 1) / len(folds))
        options.estimate_cost(DataShape.of(rest))
        model = implementation(options.method).fit(options, rest, FitContext(Local(), step))
        predicted.append(model.predict(data.x[rows]).mean.reshape(len(rows), -1))
    held, runs = np.concatenate(folds), int((~np.isnan(data.values).all(axis=1)).sum())
    description = (
        f"{'Each' if len(held) == runs else f'Each of {len(held):,}'} of the {runs:,} runs is predicted by a "
        f"surrogate that was fitted to about {runs - len(held) // len(folds):,} others. "
        "The surrogate of all runs is likely to be a little better."
    )
    shown = _some(len(held))
    return HeldOut(
        "cross-validation", description, data.values[held][shown], np.concatenate(predicted)[shown]
    )


def _leave_one_out(model: KernelInterpolant, data: Observations) -> HeldOut:
    observed, residuals = model.left_out(data)
    shown = _some(len(observed))
    description = f"Each of {len(shown):,} runs is predicted from all the others."
    return HeldOut("leave-one-out", description, observed[shown], (observed - residuals)[shown])


def _new_runs(model: Surrogate, data: Observations, context: FitContext) -> HeldOut | None:
    known = np.empty((0, model.dimension)) if context.validation is None else data.x
    if (runs := validation_runs(context, data, known, part_of(context.progress, 0, 0.5))) is None:
        return None
    x, values = (part[_some(len(part))] for part in runs)
    if values.shape[1] != model.outputs:
        raise InvalidRequest(f"problem: it has {values.shape[1]} outputs, and the surrogate {model.outputs}")
    predicted = model.predict(x, progress=part_of(context.progress, 0.5, 1)).mean.reshape(values.shape)
    return HeldOut("new runs", f"The surrogate predicts {len(x):,} runs at new points.", values, predicted)


def _none(reason: object) -> HeldOut:
    return HeldOut("none", f"No run can be held out of this surrogate: {reason}.")


def held_out(model: Surrogate, problem: AnyProblem | None, progress: Progress) -> HeldOut:
    """By the best way that the surrogate allows."""
    if (training := model.training) is None:
        return _none("its file does not keep its runs")
    data = training.observations(model.backend, None)
    context = FitContext(training.source, progress, problem=problem)
    if found := _new_runs(
        model, data, context if problem else context._replace(validation=training.validation)
    ):
        return found
    if isinstance(model, KernelInterpolant):
        return _leave_one_out(model, data)
    if model.method == "trig":
        return _none("a Fourier series needs every point of its lattice")
    if training.beside:
        return _none(f"it does not keep the {' and '.join(training.beside)} that it was fitted with")
    try:
        return cross_validation(training.options, data, progress)
    except InvalidRequest as error:
        return _none(error)
