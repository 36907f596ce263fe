"""Stored resources as JSON, and the routes that every collection has."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field
from pydantic_core import from_json

from lowdisc.client.answers import Stored
from lowdisc.model import Model
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.routing import Cursor, Limit, Page, page, respond
from lowdisc_workers.store.drafts import Draft, Manifest, Ref
from lowdisc_workers.store.resources import Store


class Named(Model):
    """A part of the request of a job whose result can have names."""

    name: str | None = Field(None, exclude=True)
    """A permanent name for the result. It is checked at once, and given when the result is stored."""


def _summaries(store: Store, manifests: Sequence[Manifest]) -> Iterator[dict[str, Any]]:
    """The JSON of resources, without their documents."""
    marks = store.names_and_owners(manifest.ref for manifest in manifests)
    for manifest, (names, owners) in zip(manifests, marks, strict=True):
        yield {
            "id": manifest.ref.id,
            **manifest.summary,
            "names": names,
            "created_at": manifest.created_at,
            **({"owners": list(filter(None, owners))} if any(owners) else {}),
            **({} if manifest.lifetime is None else {"expires_at": store.expires_at(manifest)}),
        }


def resource(store: Store, ref: Ref) -> dict[str, Any]:
    """A resource as its GET and its job show it."""
    manifest = store.manifest(ref)
    return next(_summaries(store, [manifest])) | dict(from_json(store.read(manifest)))


def listed(store: Store, manifests: Iterable[Manifest], limit: int) -> Response:
    """A page of these resources, each with its summary and its labels."""

    def show(shown: list[Manifest]) -> Iterator[dict[str, Any]]:
        for summary, labels in zip(_summaries(store, shown), store.labels(shown), strict=True):
            yield summary | {name: value for name, value in labels.items() if name not in summary}

    return page(((manifest.position, manifest) for manifest in manifests), limit, show)


def stored(store: Store, draft: Draft) -> Response:
    """Store an upload, and answer with it: 201, or 200 if it was stored already."""
    status = 201 if store.put(draft) else 200
    return respond(resource(store, draft.ref), status, f"/v1/{draft.ref}")


def add_collection(router: APIRouter, collection: str, model: type[Stored] | None) -> None:
    """Add the list of a collection, and the routes of `add_members`."""

    @router.get(f"/{collection}", name=f"list_{collection}", response_model=Page[dict[str, Any]])
    def list_all(service: TheService, cursor: Cursor = None, limit: Limit = 100) -> Response:
        """Summaries, newest first."""
        return listed(service.store, service.store.scan(collection, cursor), limit)

    add_members(router, collection, model)


def add_members(router: APIRouter, collection: str, model: type[Stored] | None) -> None:
    """Add the DELETE of a collection's member and, given the `model` that describes one, its GET."""
    if model:

        @router.get(f"/{collection}/{{id}}", name=f"get_from_{collection}", response_model=model)
        def get(service: TheService, id: str) -> Response:
            return respond(resource(service.store, Ref(collection, id)))

    @router.delete(f"/{collection}/{{id}}", name=f"delete_from_{collection}", status_code=204)
    def delete(service: TheService, id: str) -> None:
        service.store.delete(Ref(collection, id))
