"""Constructing, evaluating and ranking generators."""

from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import Any, TypeVar

from pydantic_core import from_json, to_json

from lowdisc.common.cost import Cost
from lowdisc.common.validation import parse
from lowdisc.construction.build import ALGORITHM_VERSION, construct, evaluate, warm, warm_floats
from lowdisc.construction.plan import plan_construction, plan_evaluation
from lowdisc.construction.ranking import built_in_rules, plan_ranking, rank_labelled
from lowdisc.construction.timing import construction_cost, evaluation_cost
from lowdisc.errors import PastLimit
from lowdisc.generators import CONSTRUCTED_KINDS, AnyGenerator
from lowdisc.model import set_stage
from lowdisc.spaces.requests import MAX_RANKED, EvaluateRequest, GeneratorRequest, RankRequest
from lowdisc.spaces.weights import Learned
from lowdisc.surrogates.model.learned_weights import learned_weights
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds import descriptions
from lowdisc_workers.kinds.base import JobContext, job_kind
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.surrogates import SURROGATES

EVALUATIONS = "evaluations"
RANKINGS = "rankings"

_Weighted = TypeVar("_Weighted", GeneratorRequest, EvaluateRequest, RankRequest)


def _with_learned_weights(store: Store, request: _Weighted) -> _Weighted:
    """With the numbers in place of a surrogate's id, so that neither the job nor its result needs that."""
    weights = request.weights
    if not isinstance(weights, Learned) or weights.surrogate is None:
        return request
    manifest = store.manifest(Ref(SURROGATES, weights.surrogate))
    learned = learned_weights(manifest.summary | from_json(store.read(manifest)), weights.output)
    return parse(type(request), dict(request) | {"weights": learned})


def _criterion(request: GeneratorRequest | EvaluateRequest | RankRequest) -> str:
    return request.figure or f"{request.weights and request.weights.type} weights"


def _keep_components(request: GeneratorRequest, context: JobContext) -> Draft | None:
    """The rule of the coordinates that a plain search has finished, which another request can `extend`."""
    z = (context.checkpoints.load() or {}).get("plain_z")
    if z is None or request.sorts_inputs or len(z) < (factor := request.matrices_per_coordinate):
        return None
    base: Any = catalogue.load_rule(context.store, request.extend) if request.extend else None
    shorter = request.model_copy(update={"dimension": len(z) // factor})
    rule: Any = CONSTRUCTED_KINDS[request.kind].placeholder(shorter, base)
    return catalogue.constructed(rule.with_components(z[: len(rule.z)].tolist()), context.key, ())


@job_kind("generator", GeneratorRequest, ALGORITHM_VERSION, warm_floats, warm, keep=_keep_components)
def construction(request: GeneratorRequest, context: JobContext) -> Draft:
    def progress(fraction: float) -> None:
        if request.is_fast and request.n_min is None:
            set_stage(
                f"choosing component {int(fraction * (request.dimension - 1)) + 1:,} of {request.dimension:,}"
            )
        context.progress(fraction)

    set_stage("searching")
    base = catalogue.load_rule(context.store, request.extend) if request.extend else None
    generator = construct(request, base, progress, context.checkpoints)
    return catalogue.constructed(generator, context.key, catalogue.stored_refs(request.extend))


def order_construction(store: Store, request: GeneratorRequest, name: str | None = None) -> Order:
    checked_name = None if name is None else catalogue.checked_name(name)
    base, request = None, _with_learned_weights(store, request)
    if request.extend:
        base_id = catalogue.resolve(store, request.extend)
        base = catalogue.load_rule(store, base_id)
        request = request.model_copy(update={"extend": base_id})
    about = f"{request.kind}, n = {request.n:,}, dimension {request.dimension:,}, {_criterion(request)}"
    order = construction.order(
        request,
        request.cache_key(),
        construction_cost(request, plan_construction(request, base)),
        f"{name}: {about}" if name else about,
        dependencies=catalogue.stored_refs(request.extend),
    )
    return replace(order, name=checked_name)


@job_kind("evaluation", EvaluateRequest, ALGORITHM_VERSION, warm)
def evaluation(request: EvaluateRequest, context: JobContext) -> Draft:
    id_ = context.inputs["generator"]
    found = evaluate(catalogue.load(context.store, id_), request, context.progress)
    summary = found.model_dump(include={"n", "dimension", "criterion_value", "error_bound"}) | {
        "generator": id_
    }
    document = to_json(found.model_dump(exclude_none=True) | summary)
    return Draft(Ref(EVALUATIONS, context.key), summary, {DOCUMENT: document})


def order_evaluation(store: Store, id_or_name: str, request: EvaluateRequest) -> Order:
    id_, request = catalogue.resolve(store, id_or_name), _with_learned_weights(store, request)
    plan = plan_evaluation(request, catalogue.load(store, id_))
    return evaluation.order(
        request,
        plan.cache_key(),
        evaluation_cost(plan),
        f"{descriptions.short(id_or_name)}, n = {plan.subject.n:,}, dimension {plan.subject.dimension:,}, "
        f"{_criterion(request)}",
        inputs={"generator": id_},
        dependencies=catalogue.stored_refs(id_),
    )


def _names(store: Store, ids: tuple[str, ...]) -> dict[str, list[str]]:
    """The names of each. A built-in generator is known by its id, so the store is not asked for those."""
    refs = catalogue.stored_refs(*ids)
    found = store.names_and_owners(refs) if refs else []
    return {id_: [] for id_ in ids} | {ref.id: names for ref, (names, _) in zip(refs, found, strict=True)}


@job_kind("ranking", RankRequest, ALGORITHM_VERSION, warm)
def ranking(request: RankRequest, context: JobContext) -> Draft:
    ids = request.generators or ()

    def load(id_: str) -> tuple[str, AnyGenerator]:
        set_stage(f"evaluating {descriptions.short(id_)}")
        return id_, catalogue.load(context.store, id_)

    found = rank_labelled(map(load, ids), len(ids), request, context.progress)
    names = _names(context.store, ids)
    named = tuple(one.model_copy(update={"names": tuple(names[one.generator])}) for one in found.ranking)
    summary = {"n": request.n, "dimension": request.dimension, "best": named[0].generator if named else None}
    document = to_json(found.model_copy(update={"ranking": named}).model_dump(exclude_none=True))
    return Draft(Ref(RANKINGS, context.key), summary, {DOCUMENT: document})


def _may_serve(summary: dict[str, Any], request: RankRequest) -> bool:
    """Whether a stored generator has the request's n and dimension."""
    return catalogue.serves(summary, request.n) and summary["dimension"] >= request.dimension


def _whole_catalogue(store: Store, request: RankRequest) -> list[str]:
    stored = (one.ref.id for one in store.scan(catalogue.GENERATORS) if _may_serve(one.summary, request))
    ids = [*built_in_rules(), *sorted(islice(stored, MAX_RANKED + 1))]
    if len(ids) > MAX_RANKED:
        raise PastLimit(f"generators: more than {MAX_RANKED} serve this n and dimension; list those to rank")
    return ids


def order_ranking(store: Store, request: RankRequest) -> Order:
    request = _with_learned_weights(store, request)
    plans = plan_ranking(request)
    given = [catalogue.resolve(store, one) for one in request.generators or ()]
    ids = tuple(dict.fromkeys(given or _whole_catalogue(store, request)))
    for ref in catalogue.stored_refs(*given):
        store.manifest(ref)
    return ranking.order(
        request.model_copy(update={"generators": ids}),
        [list(_names(store, ids).items()), [plan.cache_key() for plan in plans]],
        reduce(Cost.then, map(evaluation_cost, plans)).repeated(len(ids) / len(plans)),
        f"{descriptions.counted(len(ids), 'generator')}, n = {request.n:,}, dimension {request.dimension:,}, "
        f"{_criterion(request)}",
        dependencies=catalogue.stored_refs(*ids),
    )
