"""The job kind `validation`."""

from dataclasses import replace

from pydantic_core import to_json

from lowdisc.common import budget
from lowdisc.common.cost import Cost
from lowdisc.problems.cost import evaluation_cost
from lowdisc.summaries.of_surrogate import sampling_cost
from lowdisc.surrogates.fitting import warm
from lowdisc.validation.held_out import MOST_SHOWN, refits
from lowdisc.validation.requests import ValidationRequest
from lowdisc.validation.validate import VERSION, validation_of
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds.base import JobContext, job_kind
from lowdisc_workers.kinds.integrals import read_surrogate, surrogate_order
from lowdisc_workers.store import surrogates
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import StoreSource
from lowdisc_workers.store.surrogates import SURROGATES

VALIDATIONS = "validations"


@job_kind("validation", ValidationRequest, VERSION, warm)
def validation(request: ValidationRequest, context: JobContext) -> Draft:
    store, manifest = context.store, context.store.manifest(Ref(SURROGATES, request.surrogate))
    model = read_surrogate(context, request.surrogate, request)
    # The store has the runs also where the model's file leaves them out.
    model.training = replace(surrogates.training_set(store, manifest), source=StoreSource(store))
    document = validation_of(model, request, context.progress).model_dump() | {"request": request.cache_key()}
    return Draft(Ref(VALIDATIONS, context.key), {"surrogate": manifest.ref.id}, {DOCUMENT: to_json(document)})


def order_validation(store: Store, request: ValidationRequest) -> Order:
    """Check the request, and estimate its work and memory."""
    manifest = store.manifest(Ref(SURROGATES, request.surrogate))
    budget.spend(sum(manifest.sizes.values()) * 1e-9)
    model = surrogates.load(store, request.surrogate)
    chosen, training = request.chosen(model.outputs), surrogates.training_set(store, manifest)
    # Whatever is not fitted again takes about as long as one fit.
    fits = 1 if request.problem or model.method in ("kernel", "trig") else refits(model.runs)
    cost = training.options.estimate_cost(training.shape).repeated(fits)
    cost += sampling_cost(model, len(chosen)).repeated(0.1)  # Its own sample is smaller than a summary's.
    cost += evaluation_cost(request.problem, model.dimension, MOST_SHOWN) if request.problem else Cost()
    cache_key = [list(chosen), request.model_dump(mode="json")["problem"]]
    return surrogate_order(validation, store, request, manifest.ref.id, model, cache_key, cost)
