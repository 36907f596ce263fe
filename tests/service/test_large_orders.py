"""An order is made from a large array's shape. Its job reads the numbers, and has the memory for them."""

from types import SimpleNamespace

import numpy as np
import pytest

from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest, PredictionTooLarge
from lowdisc.integration.requests import IntegralRequest
from lowdisc.model import no_progress
from lowdisc.observations.upload import Upload
from lowdisc.summaries.requests import SummaryRequest
from lowdisc.surrogates.methods import parse_request
from lowdisc.surrogates.model.queries import BulkRequest, PredictRequest
from lowdisc_app.api.routes.surrogates import predict
from lowdisc_workers.jobs.lifecycle import job_key
from lowdisc_workers.kinds import KINDS
from lowdisc_workers.kinds.base import JobContext
from lowdisc_workers.kinds.integrals import order_integral
from lowdisc_workers.kinds.predictions import order_prediction
from lowdisc_workers.kinds.summaries import order_summary
from lowdisc_workers.kinds.surrogates import order_fit
from lowdisc_workers.store import arrays
from lowdisc_workers.store.drafts import DOCUMENT
from lowdisc_workers.store.resources import Store

DESIGN = {"generator": "lattice2", "n": 16, "dimension": 2, "seed": 1}
KERNEL = {"method": "kernel", "weights": {"type": "product", "gamma": [1, 1]}}
VALUES = np.random.default_rng(1).normal(9, size=(16, 1)) * [1, 2, 3]
ORDERS = {
    "integral": lambda store, **fields: order_integral(
        store, parse(IntegralRequest, fields | {"design": DESIGN | {"generator": "iid"}})
    ),
    "summary": lambda store, **fields: order_summary(store, parse(SummaryRequest, fields)),
    "fit": lambda store, **fields: order_fit(store, parse_request(KERNEL | fields)),
}


@pytest.fixture
def store(redis):
    return Store(redis)


def put(store, numbers, names=None):
    store.put(draft := arrays.draft(Upload(numbers, names)))
    return {"array": draft.ref.id}


def run(store, order):
    request = order.request.model_copy(update={"device": "cpu"})
    return KINDS[order.kind].run(request, JobContext(store, job_key(order), {}, no_progress))


def unread(make):
    """What `make` gives if every array is large. It may load none."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "LARGE", 0)
        patch.setattr(arrays, "load", lambda *_: pytest.fail("the array was loaded"))
        return make()


def surrogate(store):
    store.put(draft := run(store, ORDERS["fit"](store, design=DESIGN, values=VALUES[:, 0].tolist())))
    return draft.ref.id


@pytest.mark.parametrize("kind", ORDERS)
def test_the_order_is_as_if_the_values_were_read_and_the_job_finds_their_faults(store, kind):
    def order(values, **fields):
        return ORDERS[kind](store, design=DESIGN, values=values, **fields)

    plain, named = put(store, VALUES), put(store, VALUES, ("a", "b", "c"))
    given = [
        plain,
        named,
        plain | {"columns": [0]},
        plain | {"columns": [1]},
        named | {"columns": ["b", "c"]},
    ]
    read, orders = [*map(order, given)], unread(lambda: [*map(order, given)])
    assert [(one.request, one.need) for one in orders] == [(one.request, one.need) for one in read]
    assert len({*map(job_key, orders)}) == len(given)

    def message(call):
        with pytest.raises(InvalidRequest) as error:
            call()
        return str(error.value)

    short, infinite = put(store, VALUES[1:]), put(store, np.r_[VALUES[1:], [[9, np.inf, 9]]])
    assert message(lambda: unread(lambda: order(short))) == message(lambda: order(short))
    made = unread(lambda: order(infinite))
    assert message(lambda: run(store, made)) == message(lambda: order(infinite))


def test_only_the_job_knows_that_a_column_numbers_the_runs(store):
    def order(tolerances):
        return ORDERS["integral"](store, design=DESIGN, values=values, abs_tol=tolerances)

    values = put(store, np.c_[np.arange(16.0), VALUES][::-1])
    assert (
        run(store, unread(lambda: order([1, 1, 1]))).parts[DOCUMENT]
        == (run(store, order([1, 1, 1])).parts[DOCUMENT])
    )
    with pytest.raises(InvalidRequest, match="each of the 3 outputs"):
        run(store, unread(lambda: order([1, 1, 1, 1])))


def test_a_prediction_is_ordered_or_refused_by_the_shape_of_its_points(store, monkeypatch):
    id_, points = surrogate(store), put(store, VALUES[:, :2] % 1)

    def order(x):
        return order_prediction(store, parse(BulkRequest, {"surrogate": id_, "x": x}))

    read, made = order(points), unread(lambda: order(points))
    assert (made.need, made.description) == (read.need, read.description)
    assert job_key(made) != job_key(unread(lambda: order(points | {"columns": [1, 0]})))
    with pytest.raises(InvalidRequest, match="cannot extrapolate"):
        run(store, unread(lambda: order(put(store, VALUES[:, :2]))))
    monkeypatch.setattr("lowdisc_app.api.routes.surrogates.MAX_DIRECT_NUMBERS", 15)
    with pytest.raises(PredictionTooLarge, match="not 16"):
        unread(lambda: predict(SimpleNamespace(store=store), id_, parse(PredictRequest, {"x": points})))


def test_an_estimate_has_room_for_the_whole_array_however_few_columns_are_used(store, monkeypatch):
    id_, array, size = surrogate(store), put(store, VALUES), 1 << 32
    find = store.find

    def swollen(ref):
        found = find(ref)
        return (
            found.model_copy(update={"sizes": found.sizes | {"data": size}})
            if "data" in found.sizes
            else found
        )

    monkeypatch.setattr(store, "find", swollen)
    orders = [make(store, design=DESIGN, values=array | {"columns": [0]}) for make in ORDERS.values()]
    orders.append(
        order_prediction(store, parse(BulkRequest, {"surrogate": id_, "x": array | {"columns": [0, 1]}}))
    )
    assert min(one.need.memory for one in orders) > size
