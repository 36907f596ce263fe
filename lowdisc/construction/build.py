"""`construct` and `evaluate`: the library's calls to build a generator and to compute its error."""

from collections.abc import Mapping
from math import inf
from typing import Any, cast

import numpy as np

from lowdisc.common.validation import SomeModel, parse
from lowdisc.construction.criteria.bounds import theoretical_bound
from lowdisc.construction.groups import GROUPS
from lowdisc.construction.plan import Plan, plan_construction, plan_evaluation
from lowdisc.construction.search.embedded import embed
from lowdisc.construction.search.runner import SearchRunner, SearchState
from lowdisc.errors import InvalidRequest
from lowdisc.generators import (
    BUILT_IN_NAMES,
    CONSTRUCTED_KINDS,
    AnyGenerator,
    Lattice,
    PolynomialLattice,
    builtin,
    find_generator,
)
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Device, Model, Progress, no_progress
from lowdisc.spaces.requests import EvaluateRequest, Evaluation, GeneratorRequest
from lowdisc.spaces.setting import Criterion, Kind, Setting, Space
from lowdisc.spaces.weights import PowerLaw, Product, Weights

ALGORITHM_VERSION = 1
"""Raised when a fix changes results, so that stored ones are not reused."""

_SMALLEST = 1e-290


def _keywords(model: type[Model], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a call's arguments that are fields of `model`, and were given."""
    return {name: arguments[name] for name in model.model_fields if arguments[name] is not None}


def _as_request(model: type[SomeModel], request: SomeModel | None, given: dict[str, Any]) -> SomeModel:
    return request if isinstance(request, model) and not given else parse(model, dict(request or ()) | given)


def _criterion_fields(setting: Setting, run: SearchState) -> dict[str, Any]:
    totals = [
        float(np.ravel(criterion.totals)[-1])
        for criterion in run.history[setting.interlacing - 1 :: setting.interlacing]
    ]
    if totals[-1] < _SMALLEST and not setting.weights.vanish():
        raise InvalidRequest(
            f"weights: the criterion is below {_SMALLEST:g}, too small to report; scale them up"
        )
    return {
        "criterion_value": totals[-1],
        "criterion_by_dimension": totals,
        "error_bound": setting.error_bound(totals[-1]),
    }


def _guaranteed_bound(request: GeneratorRequest, plan: Plan) -> float:
    """The criterion that plain CBC is proven to reach, with the candidates that `distinct` leaves."""
    taken = request.avoids_repeats * (plan.recurrence.length - 1)
    candidates = GROUPS[request.kind].candidate_count(request.n, taken)
    if plan.setting.criterion != "integration" or candidates <= 0:
        return inf
    return theoretical_bound(plan.setting, plan.recurrence.omega, candidates)


def construct(
    request: GeneratorRequest | None = None,
    base: AnyGenerator | None = None,
    progress: Progress = no_progress,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
    *,
    n: int | None = None,
    dimension: int | None = None,
    weights: Weights | Mapping[str, Any] | None = None,
    kind: Kind | None = None,
    space: Space | None = None,
    alpha: int | None = None,
    criterion: Criterion | None = None,
    n_min: int | None = None,
    interlacing: int | None = None,
    modulus: int | None = None,
    extend: AnyGenerator | str | None = None,
    distinct: bool | None = None,
    device: Device | None = None,
) -> Lattice | PolynomialLattice:
    """Construct a lattice or a polynomial lattice rule for given weights, component by component (CBC).

    Each component minimises the worst-case error, given the ones before it. Of candidates that tie to a
    relative 1e-9 the smallest is taken, so every device gives the same generator. Give `n`, `dimension`
    and `weights`, or a request.

    Args:
        request: The keywords below as one object. Keywords that are also given replace its fields.
        base: The generator that the request's `extend` names.
        progress: Called often with the fraction done. It cancels the work by raising.
        checkpoints: Where a long search keeps its state, so that it can resume.
        n: The number of points, from 2 to 2^31. A polynomial lattice needs a power of 2.
        dimension: The number of variables, up to 100,000.
        weights: How much each group of variables matters, such as
            `{"type": "product", "gamma": {"decay": 2}}` for γ_j = j^−2. The types are `product`,
            `order_dependent`, `pod`, `spod`, and `regularity`, which derives them from a random field.
        space: For lattices `korobov` (the default), `sobolev` or `lognormal`. For polynomial lattices
            `sobolev`, or `walsh` if interlaced.
        alpha: The smoothness, from 1 (the default) to 4. The error falls nearly like n^−alpha.
        criterion: `integration` (the default), or `approximation` in the Korobov space.
        kind: `lattice` (the default) or `polynomial_lattice`.
        n_min: Makes a lattice embedded: good at every power of 2 from here to `n`.
        interlacing: The order of a polynomial lattice rule, from 1 (the default) to 4.
        modulus: A polynomial lattice's irreducible polynomial of degree log2(n), as its value at x = 2.
            By default the smallest.
        extend: A generator, or a built-in one's name, whose components are kept.
        distinct: Take no component twice while others remain. By default only for the goal `dnn`.
        device: `auto` (the default), `cpu` or `gpu`.

    Returns:
        The generator, with its vector `z`, its `criterion_value` (right to 6 digits, however small) and
        its `error_bound`. `Design` and `points` take it.

    Raises:
        InvalidRequest: If the fields do not fit together, or the work does not fit in memory.

    Example:
        >>> rule = construct(n=1024, dimension=4, weights={"type": "product", "gamma": {"decay": 2}})
        >>> rule.z
        (1, 275, 167, 403)
    """
    given = _keywords(GeneratorRequest, locals())
    if isinstance(extend, AnyGenerator):
        base = given.pop("extend")
    request = _as_request(GeneratorRequest, request, given)
    if base is None and request.extend in BUILT_IN_NAMES:
        base = builtin(request.extend)
    plan = plan_construction(request, base)
    setting, kept, n = plan.setting, plan.components, request.n
    runner = SearchRunner(plan.recurrence, plan.size, plan.memory, request.device, progress, checkpoints)
    rule = CONSTRUCTED_KINDS[request.kind].placeholder(request, cast(Any, base))
    fields: dict[str, Any] = {}
    bound = _guaranteed_bound(request, plan)
    if request.n_min is None:
        group = GROUPS[rule.kind].of_rule(runner.backend, rule, n)
        run = runner.complete(runner.run("plain", kept), group, distinct=request.avoids_repeats)
    else:
        run, losses = embed(runner, request.n_min, n, kept, request.avoids_repeats)
        fields |= {"loss_by_level": losses}
        bound *= max(losses[n], 1) ** 2
    fields |= _criterion_fields(setting, run)
    # Nothing is guaranteed for components that were chosen otherwise.
    if bound < inf and (base is None or fields["criterion_value"] <= bound):
        fields["theoretical_bound"] = bound
    return rule.with_components(run.components, **fields)


def evaluate(
    generator: AnyGenerator | str,
    request: EvaluateRequest | None = None,
    progress: Progress = no_progress,
    *,
    weights: Weights | Mapping[str, Any] | None = None,
    space: Space | None = None,
    alpha: int | None = None,
    criterion: Criterion | None = None,
    n: int | None = None,
    dimension: int | None = None,
    device: Device | None = None,
) -> Evaluation:
    """Compute the worst-case error of a lattice or a polynomial lattice rule, for any weights.

    Args:
        generator: A generator, or the name of a built-in one. A polynomial lattice needs an irreducible
            modulus.
        request: The keywords below as one object. Keywords that are also given replace its fields.
        progress: Called often with the fraction done. It cancels the work by raising.
        weights: How much each group of variables matters, such as
            `{"type": "product", "gamma": {"decay": 2}}` for γ_j = j^−2. The types are `product`,
            `order_dependent`, `pod`, `spod`, and `regularity`, which derives them from a random field.
        space: For lattices `korobov` (the default), `sobolev` or `lognormal`. For polynomial lattices
            `sobolev`, or `walsh` if interlaced.
        alpha: The smoothness, from 1 (the default) to 4. The error falls nearly like n^−alpha.
        criterion: `integration` (the default), or `approximation` in the Korobov space.
        n: By default the generator's. A lattice also takes any divisor of it.
        dimension: How many of the first coordinates count. By default all.
        device: `auto` (the default), `cpu` or `gpu`.

    Returns:
        The `criterion_value`, right to 6 digits, the same after each coordinate, and the `error_bound`.

    Example:
        >>> weights = {"type": "product", "gamma": {"decay": 2}}
        >>> round(evaluate("lattice", n=1024, dimension=4, weights=weights).error_bound, 4)
        0.0473
    """
    request = _as_request(EvaluateRequest, request, _keywords(EvaluateRequest, locals()))
    generator = find_generator(generator) if isinstance(generator, str) else generator
    if not isinstance(generator, AnyGenerator):
        raise InvalidRequest("generator: give a built-in name, or what construct or read_generator returns")
    plan = plan_evaluation(request, generator)
    setting, n = plan.setting, plan.size
    runner = SearchRunner(plan.recurrence, n, plan.memory, request.device, progress, NO_CHECKPOINTS)
    run = runner.complete(
        SearchState(plan.components), GROUPS[generator.kind].of_rule(runner.backend, generator, n)
    )
    return Evaluation(n=n, dimension=setting.dimension, request=request, **_criterion_fields(setting, run))


def warm(device: Device) -> None:
    """Load every kernel, compiling it if the cache lacks it."""
    fields: dict[str, Any] = {"dimension": 2, "weights": Product(gamma=PowerLaw(decay=2)), "device": device}
    construct(n=1 << 17, **fields)
    construct(n=4, n_min=2, alpha=4, **fields)
