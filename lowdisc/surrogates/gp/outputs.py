"""Fitting several outputs: each by itself, or a field through its principal components."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.common.components import Components
from lowdisc.surrogates.gp.candidate import Candidate
from lowdisc.surrogates.gp.choice import choose, constant, part_of, summarize
from lowdisc.surrogates.gp.combination import Combination, Mixing
from lowdisc.surrogates.gp.emulation import emulate, emulation_points, with_error
from lowdisc.surrogates.gp.families import MAX_COMPONENTS, SEPARATE_OUTPUTS
from lowdisc.surrogates.gp.fidelities import fit_levels
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.gp.summary import MAX_REPORTED_OUTPUTS, FitSummary
from lowdisc.surrogates.model.base import FitContext, Surrogate

# So many components get the thorough search.
_LEADING = 2
# The search ends after so many components in a row that are no better than noise.
_PATIENCE = 3
# The components' errors are not independent, as they meet the same difficult regions.
_MARGIN = 1.3

Fit = tuple[Surrogate, dict[str, Any], FitSummary]


def _listed(each: list[dict[str, Any]]) -> dict[str, Any]:
    """The candidates' fields, each as a list."""
    nested = ("hyperparameters", "loo")
    listed: dict[str, Any] = {
        name: [one[name] for one in each] for name in each[0] if all(name in one for one in each)
    }
    listed |= {name: _listed_flat(listed[name]) for name in nested}
    return listed | {"log_likelihood": sum(listed["log_likelihood"])}


def _listed_flat(each: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: [one[name] for one in each] for name in each[0]}


def _from_values(
    data: Observations, options: GpOptions, context: FitContext, thorough: bool
) -> tuple[Candidate, FitSummary]:
    candidate = choose(data, options, part_of(context, 0, 0.85), thorough=thorough)
    return candidate, summarize(candidate, len(data.values), options, part_of(context, 0.85, 1))


def _one_by_one(data: Observations, options: GpOptions, context: FitContext) -> Fit:
    fit_one = fit_levels if data.cheaper or data.gradients is not None else _from_values
    count = data.values.shape[1]
    candidates, summaries = [], []
    for i in range(count):
        step = part_of(context, i / count, (i + 1) / count)
        candidate, summary = fit_one(data.output(i), options, step, count <= SEPARATE_OUTPUTS)
        candidates.append(candidate)
        summaries.append(summary)
    if count == 1:
        return candidates[0].model, candidates[0].fields, summaries[0]
    mixing = Mixing(np.zeros(count), np.eye(count), np.zeros(count), np.eye(count))
    model = Combination(data.domain, [one.model for one in candidates], mixing, data.backend)
    joined: dict[str, Any] = {
        field.name: np.concatenate([getattr(one, field.name) for one in summaries])
        for field in fields(FitSummary)
    }
    return model, _listed([one.fields for one in candidates]), FitSummary(**joined)


def _fit_components(
    data: Observations, components: Components, options: GpOptions, context: FitContext
) -> list[Candidate]:
    """As many as lower the error. A small one needs little accuracy, so its search stops early."""
    found: list[Candidate] = []
    useless, scores = 0, np.full((len(data.values), 1), np.nan)
    # Relative to each output's variance: every component's part, and the squared error so far.
    squares = (components.basis / np.where(components.spreads > 0, components.spreads, 1)) ** 2
    errors = np.full(len(components.spreads), 1e-12)
    for i, left in enumerate(np.cumsum(squares[::-1], axis=0)[::-1]):
        if useless == _PATIENCE or (i and (left < 0.1 * errors).all()):
            break
        scores = scores.copy()
        scores[~data.failed, 0] = components.scores[:, i]
        step = part_of(context, 1 - 0.85**i, 1 - 0.85 ** (i + 1))
        enough = 0.2 / np.sqrt((squares[i] / errors).max())
        found.append(
            choose(
                replace(data, values=scores, noise=None), options, step, thorough=i < _LEADING, enough=enough
            )
        )
        errors += squares[i] * found[-1].error ** 2
        useless = useless + 1 if found[-1].fields["loo"]["rmse"] > 0.9 else 0
    return found


def _summarize_field(
    parts: list[Candidate], mixing: Mixing, errors: Floats, runs: int, options: GpOptions, context: FitContext
) -> FitSummary:
    first = parts[0].model
    points = emulation_points(first.domain, runs, first.backend)
    scores = np.empty((points.design.count, len(parts)))
    for i, part in enumerate(parts):
        context.progress(0.5 * i / len(parts))
        scores[:, i] = part.model.predict(points).mean
    context = part_of(context, 0.5, 1)
    averaged = np.array([one.error**2 / one.freedom for one in parts]) @ mixing.spreads + mixing.floors / runs
    freedom = np.maximum(errors**2, 1e-300) / np.maximum(averaged, 1e-300)
    if len(errors) <= MAX_REPORTED_OUTPUTS:
        return with_error(
            emulate(points, mixing.offsets + scores @ mixing.basis, options, context), errors, freedom
        )
    # Rotated so, a few outputs have the variance and the pooled indices of all.
    rotation, triangle = np.linalg.qr(mixing.basis.T)
    few = emulate(points, scores @ triangle.T, options, context)
    indices, relative_error, own_freedom = few.pooled()
    each = np.ones(len(errors))
    field = FitSummary(
        estimated_error=errors,
        integral=mixing.offsets + rotation @ few.integral,
        integral_variance=rotation**2 @ few.integral_variance,
        variance=np.einsum(
            "po,pq,qo->o", mixing.basis, np.atleast_2d(np.cov(scores.T)), mixing.basis, optimize=True
        ),
        indices=indices * len(errors),
        relative_error=relative_error * each,
        freedom=own_freedom * each,
    )
    return with_error(field, errors, freedom)


def _field(data: Observations, components: Components, options: GpOptions, context: FitContext) -> Fit:
    values = data.values[~data.failed]
    parts = _fit_components(data, components, options, part_of(context, 0.05, 0.85))
    basis, floors = components.basis[: len(parts)], components.remainder(values, len(parts))
    if data.noise is not None:
        floors = np.maximum(floors - data.noise[~data.failed].mean(axis=0), floors * len(parts) / len(values))
    # An output that has never varied might, as the others do, where no run has been.
    floors = np.where(
        components.spreads > 0,
        floors,
        3 / len(values) * components.spreads[components.spreads > 0].min() ** 2,
    )
    mixing = Mixing(components.centres, basis, _MARGIN * floors, _MARGIN * basis**2)
    errors = np.sqrt(np.array([one.error**2 for one in parts]) @ basis**2 + floors)
    summary = _summarize_field(parts, mixing, errors, len(values), options, part_of(context, 0.85, 1))
    described = _listed([one.fields for one in parts])
    loo = np.sqrt(np.square(described["loo"]["rmse"]) @ basis**2 + floors)
    described["loo"] = {
        "rmse": loo.tolist(),
        "coverage": [float(np.mean(described["loo"]["coverage"]))] * len(loo),
    }
    if len(loo) > MAX_REPORTED_OUTPUTS:
        described["loo"] = {
            "rmse": float(np.sqrt(np.mean(loo**2))),
            "coverage": described["loo"]["coverage"][0],
        }
    described["components"] = {
        "count": len(parts),
        "variance_shares": components.variances[: len(parts)].tolist(),
    }
    return Combination(data.domain, [one.model for one in parts], mixing, data.backend), described, summary


def _constants(data: Observations, options: GpOptions) -> Fit:
    one = constant(data, options)
    assert one.summary is not None
    return one.model, one.fields, one.summary


def fit_outputs(data: Observations, options: GpOptions, context: FitContext) -> Fit:
    """The model, the fields of the result that describe it, and its summary."""
    outputs, complete = data.values.shape[1], int((~data.failed).sum())
    if data.cheaper or data.gradients is not None:
        return _one_by_one(data, options, context)
    if outputs <= SEPARATE_OUTPUTS or (outputs <= MAX_REPORTED_OUTPUTS and complete < 0.8 * len(data.values)):
        return _one_by_one(data, options, context)
    if complete == 0:
        raise InvalidRequest(
            f"values: a field of over {MAX_REPORTED_OUTPUTS} outputs is fitted to the runs that have "
            "them all, and none has; leave out the outputs that are missing, or fit fewer at a time"
        )
    components = Components.of(data.values[~data.failed], min(MAX_COMPONENTS, max(1, complete // 2)))
    if not len(components.variances):
        return _constants(data, options)
    if outputs <= MAX_REPORTED_OUTPUTS and not components.variances[: outputs // 2].sum() > 0.9999:
        return _one_by_one(data, options, context)
    return _field(data, components, options, context)
