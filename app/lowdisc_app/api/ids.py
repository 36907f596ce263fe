"""Names and short ids in a request become whole ids here, before a route sees them.

A generator in a body or a query may also be built in, so `catalogue.resolve` sees to those.
"""

from typing import Any, TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from lowdisc_workers.store.arrays import ARRAYS
from lowdisc_workers.store.names import ID
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.surrogates import SURROGATES

Body = TypeVar("Body", bound=BaseModel)

_COLLECTIONS = {"surrogate": SURROGATES, "array": ARRAYS}
"""By the name of the field that refers to one of their members."""


async def resolve_path(request: Request) -> None:
    """Replace the `id` of a path such as /v1/COLLECTION/{id}/…."""
    given = request.path_params.get("id")
    if given is not None and not ID.fullmatch(given):
        store, collection = request.app.state.service.store, request.scope["route"].path.split("/")[2]
        request.path_params["id"] = await run_in_threadpool(store.resolve, collection, given)


def with_whole_ids(store: Store, body: Body) -> Body:
    """The body with whole ids in its fields `surrogate` and `array`, at any depth."""

    def resolved(name: str, value: Any) -> Any:
        if isinstance(value, str) and name in _COLLECTIONS:
            return store.resolve(_COLLECTIONS[name], value)
        if isinstance(value, tuple) and value and isinstance(value[0], BaseModel):
            return tuple(resolved(name, one) for one in value)
        return with_whole_ids(store, value) if isinstance(value, BaseModel) else value

    changes = {
        name: new
        for name in type(body).model_fields
        if (new := resolved(name, old := getattr(body, name))) is not old
    }
    return body.model_copy(update=changes) if changes else body
