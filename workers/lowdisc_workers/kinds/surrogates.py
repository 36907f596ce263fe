"""Fitting a surrogate, and extending one to twice the points."""

from typing import Any

import numpy as np

from lowdisc.backend import get_backend
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.model import Request
from lowdisc.observations.observations import Observations
from lowdisc.observations.samples import gather
from lowdisc.observations.values import ProblemValues, Sample
from lowdisc.points.design import Design
from lowdisc.points.generate import PointSet
from lowdisc.surrogates.calls import ExtendRequest
from lowdisc.surrogates.doubling import check_doubling
from lowdisc.surrogates.fitting import fit_data, warm
from lowdisc.surrogates.methods import METHODS, AnyRequest
from lowdisc.surrogates.options import DataShape
from lowdisc.surrogates.requests import SurrogateRequest
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds.base import Context, job_kind
from lowdisc_workers.store import catalogue, surrogates
from lowdisc_workers.store.drafts import Draft, Ref
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import StoreSource, array_refs, pin
from lowdisc_workers.store.surrogates import SURROGATES


class FitJob(Request):
    fit: AnyRequest
    extends: str | None = None
    """The surrogate that has the first half of the values. `fit` then has the second."""


def _others(request: SurrogateRequest) -> dict[str, Sample]:
    return {name: part for name, part in request if isinstance(part, Sample)}


def _second_half(request: SurrogateRequest) -> Sample:
    half = (request.design.n or 0) // 2
    design = request.design.model_copy(update={"start": half, "count": half})
    return Sample(design=design, values=request.values, x=request.x)


@job_kind("surrogate", FitJob, 1, warm)
def fitting(job: FitJob, context: Context) -> Draft:
    store, backend = context.store, get_backend(job.device)
    request = job.fit.model_copy(update={"device": job.device})
    sample = _second_half(request) if job.extends else request
    data = gather(sample, StoreSource(store), backend, lambda fraction: context.progress(fraction / 4))
    if job.extends:
        earlier = surrogates.values(store, store.manifest(Ref(SURROGATES, job.extends)))
        points = PointSet(catalogue.load(store, request.design.generator), request.design, backend)
        data = Observations.on_design(
            points, np.concatenate([earlier, data.values.reshape(earlier.shape)], axis=1)
        )
    model = fit_data(
        request,
        data,
        StoreSource(store),
        lambda part: context.progress((1 + 3 * part) / 4),
        context.checkpoints,
    )
    samples = [request, *_others(request).values()]
    held = catalogue.stored_refs(*{one.design.generator for one in samples})
    held += array_refs(*(given for one in samples for given in (one.values, one.x)))
    more = {"extends": job.extends} if job.extends else {}
    return surrogates.draft(model, request, data.values, context.key, held, **more)


def order_fit(store: Store, request: SurrogateRequest, extends: Ref | None = None) -> Order:
    own = pin(store, _second_half(request) if extends else request)
    others = {name: pin(store, part, f"{name}.") for name, part in _others(request).items()}
    design = request.design.model_copy(update={"generator": own.sample.design.generator})
    request = request.model_copy(
        update={"design": design} | {name: one.sample for name, one in others.items()}
    )
    if extends and own.outputs != (outputs := store.manifest(extends).summary["outputs"]):
        raise InvalidRequest(f"values: the surrogate has {outputs} outputs, but these have {own.outputs}")
    resolved = design.resolve(own.points.generator)
    options = request.options()
    size, passes, memory = options.estimate_cost(
        DataShape.of_design(own.points.generator, resolved, own.outputs)
    )
    if isinstance(request.values, ProblemValues):
        passes += request.values.problem.cost(resolved.dimension)
    pinned = [own, *others.values()]
    return fitting.order(
        FitJob(fit=request, extends=extends.id if extends else None, device=request.device),
        [options.version, options.canonical(), extends, [one.meaning for one in pinned]],
        size=size,
        passes=passes,
        memory=memory,
        dependencies=(*{ref for one in pinned for ref in one.dependencies}, *([extends] if extends else [])),
    )


def order_extension(store: Store, id_: str, extension: ExtendRequest) -> Order:
    manifest = store.manifest(Ref(SURROGATES, id_))
    fields: dict[str, Any] = surrogates.options(store, manifest) | dict(extension)
    design = parse(Design, fields["design"])
    generator = catalogue.load(store, design.generator)
    check_doubling(old := design.resolve(generator), generator)
    fields["design"] = design.model_copy(update={"n": 2 * old.n, "count": None})
    return order_fit(store, parse(METHODS[fields["method"]], fields), manifest.ref)
