"""Carrying out a construction that has been planned, by the search that its request names."""

from functools import partial
from math import inf
from typing import Any, cast

import numpy as np

from lowdisc.backend import get_backend
from lowdisc.construction.criteria.bounds import theoretical_bound
from lowdisc.construction.criteria.choice import make_criterion
from lowdisc.construction.evaluation import criterion_fields
from lowdisc.construction.groups import GROUPS, NetGroup
from lowdisc.construction.plan import FigurePlan, Plan
from lowdisc.construction.quality.projections import Measure, survey, weighted_projections
from lowdisc.construction.quality.spectral import SpectralTest
from lowdisc.construction.quality.t_values import TValues
from lowdisc.construction.search.by_figure import FigureSearch, Table
from lowdisc.construction.search.candidates import SobolCandidates, sobol_net, vector_candidates
from lowdisc.construction.search.embedded import embed
from lowdisc.construction.search.korobov import best_multiplier, powers
from lowdisc.construction.search.runner import SearchRunner, SearchState
from lowdisc.generators import (
    CONSTRUCTED_KINDS,
    AnyGenerator,
    DigitalNet,
    Lattice,
    PolynomialLattice,
)
from lowdisc.generators.rule import VectorRule
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Progress, part_of
from lowdisc.spaces.requests import GeneratorRequest

# The share of a search's progress that is left for evaluating its result.
_LAST = 0.02


def _guaranteed_bound(request: GeneratorRequest, plan: Plan) -> float:
    """The criterion that plain CBC is proven to reach, with the candidates that `distinct` leaves."""
    taken = request.avoids_repeats * (plan.recurrence.length - 1)
    candidates = GROUPS[request.kind].candidate_count(request.n, taken)
    if plan.setting.criterion != "integration" or plan.setting.listed or candidates <= 0:
        return inf
    return theoretical_bound(plan.setting, plan.recurrence.omega, candidates)


def _fast_cbc(
    request: GeneratorRequest, plan: Plan, rule: VectorRule, progress: Progress, checkpoints: Checkpoints
) -> VectorRule:
    kept, n = plan.components, request.n
    runner = SearchRunner(plan.recurrence, n, plan.memory, request.device, progress, checkpoints)
    fields: dict[str, Any] = {}
    bound = _guaranteed_bound(request, plan)
    if request.n_min is None:
        group = GROUPS[rule.kind].of_rule(runner.backend, rule, n)
        run = runner.complete(runner.run("plain", kept), group, distinct=request.avoids_repeats)
    else:
        run, losses = embed(runner, request.n_min, n, kept, request.avoids_repeats)
        fields |= {"loss_by_level": losses}
        bound *= max(losses[n], 1) ** 2
    fields |= criterion_fields(plan.setting, run)
    # Nothing is guaranteed for components that were chosen otherwise.
    if bound < inf and (not plan.extends or fields["criterion_value"] <= bound):
        fields["theoretical_bound"] = bound
    return rule.with_components(run.components, **fields)


def _korobov(request: GeneratorRequest, plan: Plan, rule: VectorRule, progress: Progress) -> VectorRule:
    last = part_of(progress, 1 - _LAST, 1)
    runner = SearchRunner(plan.recurrence, rule.n, plan.memory, request.device, last, NO_CHECKPOINTS)
    group = GROUPS[rule.kind].of_rule(runner.backend, rule, rule.n)
    multipliers, searching = vector_candidates(request, 1), part_of(progress, 0, 1 - _LAST)
    best = best_multiplier(rule, group, plan.recurrence, multipliers, searching)
    z = powers(rule, np.array([best]), len(rule.z))[0].tolist()
    return rule.with_components(z, **criterion_fields(plan.setting, runner.complete(SearchState(z), group)))


def _weighted_sobol(
    request: GeneratorRequest, plan: Plan, progress: Progress, checkpoints: Checkpoints
) -> DigitalNet:
    candidates = SobolCandidates.of(request)
    recurrence = make_criterion(plan.setting, candidates.matrix)
    runner = SearchRunner(recurrence, request.n, plan.memory, request.device, progress, checkpoints)
    group = NetGroup(runner.backend, request.n)
    run = runner.complete(runner.run("sobol", [0]), group, candidates=candidates.numbers)
    matrices = np.array([candidates.matrix(number) for number in run.components])
    return sobol_net(request, matrices, **criterion_fields(plan.setting, run))


def _by_figure(
    request: GeneratorRequest,
    plan: FigurePlan,
    rule: VectorRule | None,
    progress: Progress,
    checkpoints: Checkpoints,
) -> DigitalNet | VectorRule:
    """`rule` is the placeholder of the result, or None for Sobol' points."""
    backend, n, dimension = get_backend(request.device), request.n, request.dimension
    measure = cast(
        Any, partial(SpectralTest, backend, n=n) if request.kind == "lattice" else partial(TValues, backend)
    )
    search = FigureSearch(measure, weighted_projections(plan.projections), plan.steps)
    searching = part_of(progress, 0, 1 - _LAST)

    def quality(measured: Measure) -> dict[str, Any]:
        values = survey(
            measured, plan.projections, plan.steps, 0, part_of(progress, 1 - _LAST, 1)
        ).by_dimension
        return {"criterion_value": values[-1], "criterion_by_dimension": values}

    if rule is None:
        sobol = SobolCandidates.of(request)
        numbers = search.by_component(
            sobol.matrices(0),
            lambda j: (sobol.numbers(j), sobol.matrices(j)),
            dimension,
            searching,
            checkpoints,
        )
        matrices = np.array([sobol.matrix(number) for number in [0, *numbers]])
        return sobol_net(request, matrices, **quality(measure(matrices)))

    def table(z: Table) -> Table:
        if isinstance(rule, PolynomialLattice):
            return rule.model_copy(update={"z": z}).columns(len(z), n).T
        return z

    def candidates_of(j: int) -> tuple[Table, Table]:
        candidates = vector_candidates(request, j)
        return candidates, table(candidates)

    if request.search == "korobov":
        multipliers = vector_candidates(request, 1)
        best = search.whole(
            lambda wave: table(powers(rule, multipliers[wave], dimension).ravel()),
            len(multipliers),
            dimension,
            searching,
        )
        z = powers(rule, multipliers[best, None], dimension)[0].tolist()
    else:
        z = plan.components
        z = z + search.by_component(table(np.array(z)), candidates_of, dimension, searching, checkpoints)
    return rule.with_components(z, **quality(measure(table(np.array(z)))))


def run_construction(
    request: GeneratorRequest,
    plan: Plan | FigurePlan,
    base: AnyGenerator | None,
    progress: Progress,
    checkpoints: Checkpoints,
) -> Lattice | PolynomialLattice | DigitalNet:
    rule = None
    if request.kind != "sobol":
        rule = CONSTRUCTED_KINDS[request.kind].placeholder(request, cast(Any, base))
    if isinstance(plan, FigurePlan):
        found = _by_figure(request, plan, rule, progress, checkpoints)
    elif rule is None:
        found = _weighted_sobol(request, plan, progress, checkpoints)
    elif request.search == "korobov":
        found = _korobov(request, plan, rule, progress)
    else:
        found = _fast_cbc(request, plan, rule, progress, checkpoints)
    return cast(Lattice | PolynomialLattice | DigitalNet, found)
