"""`validate`: from a surrogate to a `Validation`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lowdisc.backend.dense import blas_threads
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.model import Progress, no_progress, part_of
from lowdisc.observations.samples import Local
from lowdisc.problems.models import AnyProblem
from lowdisc.summaries.of_surrogate import MAX_DIMENSION
from lowdisc.surrogates.common.rounding import is_constant
from lowdisc.surrogates.gp.emulation import emulate, emulation_points
from lowdisc.surrogates.gp.indices import bounds
from lowdisc.surrogates.gp.names import correlated, named, variable_names
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.gp.summary import MAX_REPORTED_OUTPUTS
from lowdisc.surrogates.model.base import FitContext, Surrogate
from lowdisc.validation.expected import expected_errors
from lowdisc.validation.failures import find_cluster, on_cluster
from lowdisc.validation.held_out import MOST_NUMBERS, HeldOut, held_out
from lowdisc.validation.requests import ValidationRequest
from lowdisc.validation.results import Grade, OutputValidation, Validation
from lowdisc.validation.spread import on_spread

VERSION = 1
"""Raised when a fix changes results, so that stored ones are not reused."""
GOOD, ROUGH = 0.95, 0.8
"""The least explained shares of the variance with these grades."""
FEWEST_FOR_GOOD = 10
"""Fewer held-out runs can agree by luck."""

_INDICES = ("main", "total", "main_interval", "total_interval")


def validate(
    model: Surrogate,
    *,
    outputs: Sequence[int] | None = None,
    problem: AnyProblem | None = None,
    progress: Progress = no_progress,
) -> Validation:
    """Check a surrogate against runs that it was not given. It may be fitted again up to five times.

    Args:
        model: A surrogate of any method.
        outputs: Which outputs to judge, numbered from 0; by default all.
        problem: The built-in problem that the surrogate stands for, to be evaluated at new points.
        progress: Called with the fraction done. It cancels the work by raising.

    Returns:
        For each output the held-out runs and their predictions, the explained share of the variance, a
        grade, and Sobol' indices whose intervals allow for what is unexplained.

    Example:
        >>> import lowdisc
        >>> model = lowdisc.fit(lambda x: x[:, 0] + 2 * x[:, 1], n=16, dimension=2, family="polynomial")
        >>> (found,) = validate(model).outputs
        >>> found.grade, round(found.explained, 2), len(found.predicted)
        ('good', 1.0, 16)
    """
    if not isinstance(model, Surrogate):
        raise InvalidRequest("model: give a surrogate; for one on a service, call the client's validate")
    request = parse(ValidationRequest, {"surrogate": "given", "outputs": outputs, "problem": problem})
    return validation_of(model, request, progress)


def _own_indices(model: Surrogate, output: int, progress: Progress) -> dict[str, Any]:
    """A Gaussian process's own, and otherwise those of the surrogate's mean."""
    found = model.result.get("sensitivity", {})
    if "names" in found and model.outputs <= MAX_REPORTED_OUTPUTS:
        own = {name: found[name] if model.outputs == 1 else found[name][output] for name in _INDICES}
        return own | {"names": found["names"]}
    points = emulation_points(model.domain, 1, model.backend)
    means = model.predict(points, progress=part_of(progress, 0, 0.5)).mean.reshape(-1, model.outputs)
    options = GpOptions(groups=correlated(model.domain) or None)
    summary = emulate(points, means[:, [output]], options, FitContext(Local(), part_of(progress, 0.5, 1)))
    return named(summary.to_json()["sensitivity"], model.domain, ())


def widened(indices: dict[str, Any], explained: float, least: float, runs: int) -> dict[str, Any]:
    """From shares of the surrogate's variance to shares of all, of which it has `explained`, or at `least`.

    The rest may belong to any input.
    """
    found = {"names": indices["names"]}
    for name in ("main", "total"):
        own, shares = np.array(indices[f"{name}_interval"]), np.clip(indices[name], 0, 1)
        wide = bounds(shares, (1 - least) ** 0.5, runs)
        ends = np.minimum(own[:, 0], wide[:, 0]), np.maximum(own[:, 1], wide[:, 1])
        found |= {name: (shares * explained).tolist(), f"{name}_interval": np.column_stack(ends).tolist()}
    return found


def grade_of(explained: float | None, held: int) -> Grade:
    if explained is not None and explained < ROUGH:
        return "poor"
    if explained is None or not held:
        return "unchecked"
    return "good" if explained >= GOOD and held >= FEWEST_FOR_GOOD else "rough"


def _of_output(
    model: Surrogate, held: HeldOut, output: int, own_error: float, progress: Progress
) -> OutputValidation:
    observed = predicted = values = np.empty(0)
    if held.observed.size:
        known = ~np.isnan(held.observed[:, output])
        observed, predicted = held.observed[known, output], held.predicted[known, output]
    if model.training is not None:
        values = observed if held.method == "new runs" else model.training.values[:, output]
        values = values[~np.isnan(values)]
    error = float(np.sqrt(np.mean((predicted - observed) ** 2))) if len(observed) else None
    explained = expected = sensitivity = None
    if len(values) > 1 and not is_constant(values[:, None])[0]:
        spread = float(values.std())
        explained = None if error is None else 1 - min(error / spread, 1) ** 2
        expected = None if np.isnan(own_error) else float((spread / np.hypot(spread, own_error)) ** 2)
    shares = [share for share in (explained, expected) if share is not None]
    if shares and model.dimension <= MAX_DIMENSION:
        indices = _own_indices(model, output, progress)
        sensitivity = widened(indices, shares[0], min(shares), len(observed) or len(values))
    return OutputValidation(
        output=output,
        grade=grade_of(min(shares, default=None), len(observed)),
        explained=explained,
        expected=expected,
        error=error,
        observed=tuple(observed.tolist()),
        predicted=tuple(predicted.tolist()),
        sensitivity=sensitivity,
    )


def _on_failures(model: Surrogate) -> list[str]:
    if not (model.training and model.result.get("missing")) or model.runs * model.dimension > MOST_NUMBERS:
        return []
    data = model.training.observations(model.backend, None)
    return on_cluster(find_cluster(data.x, data.failed, variable_names(model.domain)), len(data.x))


def validation_of(
    model: Surrogate, request: ValidationRequest, progress: Progress = no_progress
) -> Validation:
    """What `validate` does."""
    chosen, outputs = request.chosen(model.outputs), []
    with blas_threads():
        held = held_out(model, request.problem, part_of(progress, 0, 0.8))
        own_errors = np.full(model.outputs, np.nan)
        if held.method != "new runs":
            own_errors = expected_errors(model, lambda _: progress(0.8))
        for i, output in enumerate(chosen):
            step = part_of(progress, 0.8 + 0.2 * i / len(chosen), 0.8 + 0.2 * (i + 1) / len(chosen))
            outputs.append(_of_output(model, held, output, own_errors[output], step))
    own_points = model.training.x if model.training and model.design is None else None
    return Validation(
        method=held.method,
        description=held.description,
        outputs=outputs,
        notes=_on_failures(model),
        mismatches=[] if own_points is None else on_spread(model.domain, own_points),
    )
