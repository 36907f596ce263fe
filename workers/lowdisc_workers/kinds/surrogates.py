"""Fitting a surrogate, and extending one by more runs."""

from dataclasses import replace
from math import prod
from typing import Any

from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.model import Request
from lowdisc.observations.levels import with_cheaper
from lowdisc.observations.values import ProblemValues
from lowdisc.problems.cost import evaluation_cost
from lowdisc.surrogates.fitting import warm
from lowdisc.surrogates.gp.families import MAX_CENTRES
from lowdisc.surrogates.methods import AnyRequest
from lowdisc.surrogates.model.base import Surrogate
from lowdisc.surrogates.model.designs import next_rows
from lowdisc.surrogates.model.options import DataShape
from lowdisc.surrogates.model.queries import ExtendRequest
from lowdisc.surrogates.model.training_set import TrainingSet
from lowdisc.surrogates.requests import SurrogateRequest
from lowdisc.surrogates.workflow.extension import extension_request
from lowdisc.surrogates.workflow.steps import fit_request
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds import descriptions
from lowdisc_workers.kinds.base import JobContext, job_kind
from lowdisc_workers.store import catalogue, surrogates
from lowdisc_workers.store.drafts import Draft, Manifest, Ref
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import Pinned, StoreSource, pin, sample_refs
from lowdisc_workers.store.surrogates import MODEL, SURROGATES


class FitJob(Request):
    fit: AnyRequest
    extends: str | None = None
    """The surrogate that has the earlier runs. `fit` then has the new ones."""


def _training_set(store: Store, id_: str) -> TrainingSet:
    return surrogates.training_set(store, store.manifest(Ref(SURROGATES, id_)))


@job_kind("surrogate", FitJob, 2, warm)
def fitting(job: FitJob, context: JobContext) -> Draft:
    store, request = context.store, job.fit.model_copy(update={"device": job.device})
    earlier = _training_set(store, job.extends) if job.extends else None
    if earlier and request.design and request.design.start == 0:
        # A job of release 0.1 names the whole doubled design.
        request = request.model_copy(update={"design": next_rows(earlier.design, earlier.generator, None)})
    model = fit_request(request, StoreSource(store), earlier, context.progress, context.checkpoints)
    samples = (request, *request.other_samples().values(), *request.cheaper_samples().values())
    held = {ref for sample in samples for ref in sample_refs(sample)}
    held.update(catalogue.stored_refs(model.design.generator) if model.design else ())
    more = {"extends": job.extends} if job.extends else {}
    return surrogates.draft(model, request, context.key, tuple(held), **more)


def _shape(own: Pinned[Any], earlier: TrainingSet | None) -> DataShape:
    """Of all that the fit will be given. Runs that cannot join the earlier ones are refused."""
    if own.data is not None:
        return earlier.extended(own.data).shape if earlier else DataShape.of(own.data)
    assert own.points is not None
    if earlier:
        if not own.unread:
            earlier.check_outputs(own.outputs)
        return earlier.shape.continued(own.points.design)
    shape = DataShape.of_design(own.points.generator, own.points.design, own.outputs)
    return replace(shape, noisy=own.sample.noise is not None)


def _with_levels(own: Pinned[Any], levels: list[Pinned[Any]]) -> DataShape:
    """As `_shape`, with the runs of cheaper models. Those that do not suit the fit's own are refused."""
    given = [one.data for one in levels if one.data is not None]
    if own.data is not None and len(given) == len(levels):
        return DataShape.of(with_cheaper(own.data, given))
    return replace(_shape(own, None), cheaper=tuple(_shape(one, None) for one in levels))


def sample_cost(pinned: Pinned[Any]) -> Cost:
    """Of getting a sample's values and holding them: by evaluating its problem, or by reading them."""
    if pinned.data is not None:
        count, dimension = len(pinned.data.values), pinned.data.domain.dimension
    else:
        assert pinned.points is not None
        count, dimension = prod(pinned.points.design.shape[:-1]), pinned.points.design.dimension
    if not isinstance(pinned.sample.values, ProblemValues):
        numbers = count * (pinned.outputs + dimension)
        return pinned.reading.then(Cost(seconds=20 * numbers * NANOSECOND, memory=32 * numbers))
    evaluating = evaluation_cost(pinned.sample.values.problem, dimension, count)
    return replace(evaluating, size=0) + Cost(memory=24 * count * pinned.outputs)


def holding_cost(model: Surrogate, manifest: Manifest, variance: bool = True) -> Cost:
    """Of loading a stored surrogate, with the memory that its use takes."""
    factors = variance * model.factor_bytes()
    # Making a dense factor takes two more of its size. An interpolant's error is measured by a fast fit.
    memory = factors + 2 * min(factors, 8 * MAX_CENTRES**2) + 4 * manifest.sizes[MODEL]
    memory += 64 * max(model.runs, 1 << 12) * (model.outputs + model.dimension + 16)
    return Cost(seconds=5 * manifest.sizes[MODEL] * NANOSECOND, memory=memory)


def order_fit(
    store: Store, request: SurrogateRequest, extends: str | None = None, earlier: TrainingSet | None = None
) -> Order:
    """Check a fit and make its order. An extension names the surrogate that it `extends`, with its runs."""
    own = pin(store, request, failed_runs=request.takes_failed_runs)
    others = {
        name: pin(store, part, f"{name}.", failed_runs=True) for name, part in request.other_samples().items()
    }
    levels = [
        pin(store, one, f"{name}.", failed_runs=True) for name, one in request.cheaper_samples().items()
    ]
    request = own.sample.model_copy(update={name: one.sample for name, one in others.items()})
    if levels:
        request = request.model_copy(update={"fidelities": tuple(one.sample for one in levels)})
    options, shape = request.options(), _with_levels(own, levels) if levels else _shape(own, earlier)
    pinned: list[Pinned[Any]] = [own, *others.values(), *levels]
    cost = sum(map(sample_cost, pinned), options.estimate_cost(shape))
    needed = {ref for one in pinned for ref in one.dependencies} | (
        {Ref(SURROGATES, extends)} if extends else set()
    )
    return fitting.order(
        FitJob(fit=request, extends=extends, device=request.device),
        [options.version, options.canonical(), extends, [one.cache_key for one in pinned]],
        cost,
        f"{request.method}, {descriptions.of_sample(request, shape.runs, shape.dimension, own.outputs)}"
        + (f", extending {descriptions.short(extends)}" if extends else ""),
        dependencies=tuple(needed),
    )


def order_extension(store: Store, id_: str, extension: ExtendRequest) -> Order:
    earlier = _training_set(store, id_)
    return order_fit(store, extension_request(earlier, extension, StoreSource(store)), id_, earlier)
