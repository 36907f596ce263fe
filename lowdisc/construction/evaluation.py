"""Carrying out an evaluation that has been planned."""

from dataclasses import replace
from typing import Any

import numpy as np

from lowdisc.backend import Backend, get_backend
from lowdisc.common.arrays import Floats
from lowdisc.construction.criteria.choice import make_criterion
from lowdisc.construction.groups import GROUPS, NetGroup, ResidueGroup
from lowdisc.construction.plan import EvaluationPlan
from lowdisc.construction.quality.projections import Coordinates, Measure, Survey, survey
from lowdisc.construction.quality.spectral import SpectralTest
from lowdisc.construction.quality.t_values import TValues
from lowdisc.construction.search.cbc import Search
from lowdisc.construction.search.runner import SearchRunner, SearchState
from lowdisc.construction.subject import Subject
from lowdisc.errors import InvalidRequest
from lowdisc.model import NO_CHECKPOINTS, Progress, part_of
from lowdisc.spaces.results import Evaluation
from lowdisc.spaces.setting import Setting
from lowdisc.spaces.weights import LogWeights, log

_SMALLEST = 1e-290
_WORST = 10


def criterion_fields(setting: Setting, run: SearchState) -> dict[str, Any]:
    """The fields in which a generator and an evaluation report a finished run."""
    steps = run.history[setting.interlacing - 1 :: setting.interlacing]
    totals = np.array([criterion.totals for criterion in steps]).reshape(len(steps), -1)[:, -1].tolist()
    if totals[-1] < _SMALLEST and (setting.listed or not setting.weights.vanish()):
        raise InvalidRequest(
            f"weights: the criterion is below {_SMALLEST:g}, too small to report; scale them up"
        )
    return {
        "criterion_value": totals[-1],
        "criterion_by_dimension": totals,
        "error_bound": setting.error_bound(totals[-1]),
    }


def _group(backend: Backend, subject: Subject) -> ResidueGroup:
    if subject.vector is None:
        return NetGroup(backend, subject.n)
    return GROUPS[subject.kind].of_rule(backend, subject.generator, subject.n)


def _components(subject: Subject) -> list[int]:
    return subject.vector or list(range(len(subject.matrices)))


class _ErrorTerms:
    """Measures a projection by its own term of the criterion for integration, with the weight 1."""

    def __init__(self, setting: Setting, subject: Subject, group: ResidueGroup) -> None:
        self._setting, self._group, self._base = setting, group, subject.base
        self._matrices = None if subject.vector else subject.matrices.__getitem__
        self._components = np.reshape(_components(subject), (subject.dimension, -1))

    def values(self, projections: Coordinates) -> Floats:
        size = projections.shape[1]
        weights = LogWeights(np.zeros((size, 1)), log([1] + [0] * (size - 1) + [1]))
        recurrence = make_criterion(
            replace(self._setting, weights=weights, listed={}), self._matrices, self._base
        )
        found = []
        for projection in projections:
            search = Search(self._group, recurrence, lambda: None)
            for z in self._components[projection].ravel().tolist():
                search.add(z)
            found.append(search.criterion.totals)
        return np.array(found)

    def details(self, projections: Coordinates) -> list[dict[str, object]]:
        return [{}] * len(projections)


def _survey(measure: Measure, plan: EvaluationPlan, progress: Progress) -> Survey:
    assert plan.projections is not None
    worst = _WORST if plan.request.worst is None else plan.request.worst
    return survey(measure, plan.projections, plan.steps, worst, progress)


def _named(found: Survey) -> dict[str, Any]:
    return {"worst_projections": found.worst, "worst_by_order": found.worst_by_order}


def _error(plan: EvaluationPlan, progress: Progress) -> dict[str, Any]:
    subject, setting, recurrence = plan.subject, plan.setting, plan.recurrence
    assert setting is not None
    assert recurrence is not None
    if subject.vector is None:
        recurrence = make_criterion(setting, subject.matrices.__getitem__, subject.base)
    share = subject.dimension / plan.passes
    runner = SearchRunner(
        recurrence, subject.n, plan.memory, plan.request.device, part_of(progress, 0, share), NO_CHECKPOINTS
    )
    group = _group(runner.backend, subject)
    fields = criterion_fields(setting, runner.complete(SearchState(_components(subject)), group))
    if plan.projections is None:
        return fields
    terms = _ErrorTerms(setting, subject, group)
    return fields | _named(_survey(terms, plan, part_of(progress, share, 1)))


def _figure(plan: EvaluationPlan, progress: Progress) -> dict[str, Any]:
    subject, backend = plan.subject, get_backend(plan.request.device)
    measure: Measure
    values = None
    if plan.request.figure == "spectral":
        measure = SpectralTest(backend, np.array(subject.vector), subject.n)
    else:
        measure = TValues(backend, subject.interlaced_matrices, subject.base)
        if plan.whole:
            values = measure.by_dimension(part_of(progress, 0, 0.5))
    fields = {}
    if plan.projections is not None:
        found = _survey(measure, plan, part_of(progress, 0.5 * plan.whole, 1))
        values, fields = values or found.by_dimension, _named(found)
    assert values is not None
    return fields | {"criterion_value": values[-1], "criterion_by_dimension": values}


def run_evaluation(plan: EvaluationPlan, progress: Progress) -> Evaluation:
    subject = plan.subject
    return Evaluation(
        n=subject.n,
        dimension=subject.dimension,
        repeated_components=subject.repeated_components(),
        request=plan.request,
        **(_figure if plan.request.figure else _error)(plan, progress),
    )
