"""Completes the OpenAPI document's examples, so that each runs as it stands.

An id follows from what it names. So the id in an example is that of what the collection's POST example makes.
"""

from typing import Any

from pydantic_core import to_json

from lowdisc.fields.requests import FieldRequest
from lowdisc.formats.generator_files import read_generator
from lowdisc.formats.value_files import read_values
from lowdisc.integration.multilevel.requests import MultilevelRequest
from lowdisc.integration.requests import DistributionRequest, IntegralRequest
from lowdisc.spaces.requests import EvaluateRequest, RankRequest
from lowdisc.studies.requests import StudyRequest
from lowdisc.summaries.requests import SummaryRequest
from lowdisc_app.api.routes.surrogates import FitRequest
from lowdisc_workers.jobs.lifecycle import job_key
from lowdisc_workers.kinds.fields import order_field
from lowdisc_workers.kinds.generators import order_evaluation, order_ranking
from lowdisc_workers.kinds.integrals import order_distribution, order_integral
from lowdisc_workers.kinds.multilevel import order_multilevel
from lowdisc_workers.kinds.studies import order_study
from lowdisc_workers.kinds.summaries import order_summary
from lowdisc_workers.kinds.surrogates import order_fit
from lowdisc_workers.store import arrays, catalogue
from lowdisc_workers.store.resources import Store

_EVALUATE = "/v1/generators/{id}/evaluate"
_PLACEHOLDER = "ID"
"""Stands for a surrogate's id in a model's example."""
_PARAMETERS: dict[str, dict[str, Any]] = {
    "/v1/points": {"generator": "sobol", "n": 8, "dimension": 3, "seed": 1},
    "/v1/generators/{id}/names/{name}": {"name": "example"},
    "/v1/surrogates/{id}/names/{name}": {"name": "example"},
    _EVALUATE: {"id": "lattice2"},
}
_MAKERS = {"generators": "/v1/generators/import", "evaluations": _EVALUATE}


def _body(document: dict[str, Any], path: str) -> Any:
    """The example of a POST, or None if it has none."""
    operation = document["paths"][path].get("post", {})
    media = operation.get("requestBody", {}).get("content", {}).get("application/json")
    if not media or "example" in media:
        return media and media["example"]
    model = document["components"]["schemas"].get(media["schema"].get("$ref", "").rpartition("/")[2], {})
    return model.get("examples", [None])[0]


def _ids(document: dict[str, Any], store: Store) -> dict[str, str]:
    """By collection. The examples use only what is built in, so nothing is read from the store."""

    def body(collection: str) -> Any:
        return _body(document, _MAKERS.get(collection, f"/v1/{collection}"))

    orders = {
        "evaluations": order_evaluation(store, "lattice2", EvaluateRequest(**body("evaluations"))),
        "rankings": order_ranking(store, RankRequest(**body("rankings"))),
        "surrogates": order_fit(store, FitRequest(body("surrogates")).root),
        "integrals": order_integral(store, IntegralRequest(**body("integrals"))),
        "distributions": order_distribution(store, DistributionRequest(**body("distributions"))),
        "summaries": order_summary(store, SummaryRequest(**body("summaries"))),
        "multilevel": order_multilevel(store, MultilevelRequest(**body("multilevel"))),
        "fields": order_field(store, FieldRequest(**body("fields"))),
        "studies": order_study(store, StudyRequest(**body("studies"))),
    }
    return {collection: job_key(order) for collection, order in orders.items()} | {
        "generators": catalogue.imported(read_generator(to_json(body("generators")))).ref.id,
        "arrays": arrays.draft(read_values(to_json(body("arrays")))).ref.id,
    }


def _fill(parameter: dict[str, Any], path: str, method: str, ids: dict[str, str]) -> None:
    name, collection = parameter["name"], path.split("/")[2]
    if name in _PARAMETERS.get(path, {}):
        parameter["example"] = _PARAMETERS[path][name]
    elif name == "wait" and method == "post":
        parameter["example"] = 60
    elif name == "id" and collection in ids:
        maker = _MAKERS.get(collection, f"/v1/{collection}")
        parameter["example"] = ids[collection]
        parameter["description"] = f"The example is what the example of `POST {maker}` makes; run that first."
    elif name == "id":
        parameter["description"] = f"An `id` from `GET /v1/{collection}`."


def add_examples(document: dict[str, Any], store: Store) -> None:
    _body(document, _EVALUATE).update(n=1024, dimension=10)  # A small part of the built-in lattice.
    ids = _ids(document, store)
    for path, operations in document["paths"].items():
        if isinstance(body := _body(document, path), dict):
            for field in [field for field, value in body.items() if value == _PLACEHOLDER]:
                body[field] = ids["surrogates"]
                operations["post"]["description"] += "\n\nRun the example of `POST /v1/surrogates` first."
        for method, operation in operations.items():
            for parameter in operation.get("parameters", ()):
                _fill(parameter, path, method, ids)
