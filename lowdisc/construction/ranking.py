"""`rank`: which of several generators is best for given weights and n."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from lowdisc.construction.build import as_generator, as_request, given_fields
from lowdisc.construction.evaluation import run_evaluation
from lowdisc.construction.plan import EvaluationPlan, plan_evaluation, plan_subject
from lowdisc.construction.subject import Evaluable, Subject
from lowdisc.errors import InvalidRequest
from lowdisc.generators import BUILT_IN_NAMES, AnyGenerator, Lattice, builtin
from lowdisc.generators.binary_net import BinaryNet
from lowdisc.generators.registry import name_of
from lowdisc.model import Device, Progress, no_progress, part_of
from lowdisc.spaces.figures import Figure
from lowdisc.spaces.projections import RuleWeights
from lowdisc.spaces.regularity import prescribe
from lowdisc.spaces.requests import EvaluateRequest, RankRequest
from lowdisc.spaces.results import Ranked, Ranking
from lowdisc.spaces.setting import Choices, Criterion, Kind, Space
from lowdisc.spaces.weights import Learned, Regularity

_NET: Kind = "polynomial_lattice"


def built_in_rules() -> list[str]:
    """The names of the built-in generators that can be evaluated."""
    return [name for name in BUILT_IN_NAMES if isinstance(builtin(name), Evaluable)]


def common_request(request: RankRequest) -> tuple[EvaluateRequest, list[Kind]]:
    """The one evaluation that every generator gets, and the kinds whose results it makes comparable."""
    fields = {name: value for name, value in request if name != "generators"}
    if request.figure:
        return EvaluateRequest(**fields), ["lattice" if request.figure == "spectral" else _NET]
    if (request.interlacing or 1) > 1 or request.space == "walsh":
        fields["interlacing"] = request.setting_for(_NET, request.interlacing, request.dimension).alpha
        return EvaluateRequest(**fields), [_NET]
    if isinstance(request.weights, Regularity):
        choices = Choices(space=request.space, alpha=request.alpha, criterion=request.criterion)
        plan = prescribe(request.weights, choices, request.dimension)
        if plan.space == "sobolev":  # A net's own weights would differ from a lattice's.
            fields |= {"weights": plan.weights, "space": "sobolev"}
    elif request.space is None and (request.alpha or 1) == 1 and request.criterion != "approximation":
        learned = isinstance(request.weights, Learned) and request.anchor is None
        fields["space"] = "korobov" if learned else "sobolev"
    common = EvaluateRequest(**fields | {"interlacing": None})
    return common, ["lattice", _NET] if common.space == "sobolev" else ["lattice"]


def plan_ranking(request: RankRequest) -> list[EvaluationPlan]:
    """The plan for a generator of each kind that can take part, or `InvalidRequest` if none can."""
    common, kinds = common_request(request)
    shape = request.n, request.dimension
    lattice = Lattice.model_construct(n=request.n, dimension=request.dimension, z=(1,))
    return [
        plan_subject(
            common,
            Subject(lattice, *shape, None)
            if kind == "lattice"
            else Subject(cast(BinaryNet, builtin("sobol")), *shape, common.interlacing or 1),
        )
        for kind in kinds
    ]


def rank_labelled(
    generators: Iterable[tuple[str, AnyGenerator]], count: int, request: RankRequest, progress: Progress
) -> Ranking:
    """Rank `count` generators, each given with its label. They are taken one at a time."""
    plans = plan_ranking(request)
    common, setting, kinds = plans[0].request, plans[0].setting, [plan.subject.kind for plan in plans]
    ranked, skipped = [], {}
    for done, (label, generator) in enumerate(generators):
        try:
            if isinstance(generator, Evaluable):
                _check_comparable(generator, common, kinds)
            plan = plan_evaluation(common, generator)
            if plan.whole:
                plan = plan._replace(projections=None)
            found = run_evaluation(plan, part_of(progress, done / count, (done + 1) / count))
        except InvalidRequest as error:
            skipped[label] = str(error)
            continue
        ranked.append(
            Ranked(
                generator=label,
                names=getattr(generator, "names", ()),
                kind=generator.kind,
                criterion_value=found.criterion_value,
                error_bound=found.error_bound,
                repeated_coordinates=sum(len(group) - 1 for group in found.repeated_components or ()),
            )
        )
    ranked.sort(key=lambda one: one.criterion_value)
    return Ranking(ranking=ranked, skipped=skipped, space=setting and setting.space, request=request)


def _check_comparable(generator: Evaluable, common: EvaluateRequest, kinds: Sequence[Kind]) -> None:
    """Raise `InvalidRequest` unless a design could use it, and its criterion is that of the others."""
    if ("lattice" if isinstance(generator, Lattice) else _NET) not in kinds:
        raise InvalidRequest(f"{generator.noun} does not have this space or criterion")
    generator.check_size(common.n or generator.n)
    generator.choose_coordinates(common.dimension, common.interlacing or 1)


def rank(
    generators: Sequence[AnyGenerator | str] | Mapping[str, AnyGenerator | str] | None = None,
    request: RankRequest | None = None,
    progress: Progress = no_progress,
    *,
    n: int | None = None,
    dimension: int | None = None,
    weights: RuleWeights | Mapping[str, Any] | None = None,
    space: Space | None = None,
    alpha: int | None = None,
    criterion: Criterion | Figure | None = None,
    anchor: float | None = None,
    interlacing: int | None = None,
    orders: Sequence[int] | None = None,
    device: Device | None = None,
) -> Ranking:
    """Rank generators for given weights and n, the best first.

    Args:
        generators: Generators or built-in names, as a list or by label. By default the built-in rules.
        request: The keywords below as one object. Keywords that are also given replace its fields.
        progress: Called often with the fraction done. It cancels the work by raising.
        n: The number of points. A generator that does not serve it is skipped.
        dimension: How many of the first coordinates count. A generator with fewer is skipped.
        weights: How much each group of variables matters, as for `construct`.
        space: By default `sobolev`, in which lattices and nets can be compared, unless another keyword
            rules it out.
        alpha: The smoothness, from 1 (the default) to 4.
        criterion: As for `evaluate`.
        anchor: As for `evaluate`.
        interlacing: Compare the nets that have or can take this interlacing.
        orders: For `t_value` and `spectral`: the sizes of the projections that count.
        device: `auto` (the default), `cpu` or `gpu`.

    Returns:
        The `ranking`, and the generators that were `skipped`, each with the reason.

    Example:
        >>> weights = {"type": "product", "gamma": {"decay": 2}}
        >>> found = rank(["sobol", "iid"], n=1024, dimension=4, weights=weights)
        >>> [one.generator for one in found.ranking], list(found.skipped)
        (['sobol'], ['iid'])
    """
    given = given_fields(RankRequest, locals())
    given.pop("generators", None)
    request = as_request(RankRequest, request, given)
    if generators is None:
        generators = request.generators or built_in_rules()
    if isinstance(generators, str | AnyGenerator) or not generators:
        raise InvalidRequest("generators: give a list of one or more")
    if not isinstance(generators, Mapping):
        generators = {
            str(one if isinstance(one, str) else name_of(as_generator(one))): one for one in generators
        }
    labelled = [(label, as_generator(one)) for label, one in generators.items()]
    return rank_labelled(labelled, len(labelled), request, progress)
