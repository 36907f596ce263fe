"""Stored resources as JSON, and the routes that every collection has."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from fastapi import APIRouter, Response
from pydantic_core import from_json

from app.deps import TheService
from app.routing import Cursor, Limit, Page, page, respond
from lowdisc.model import Model
from workers.store import Manifest, Ref, Store


class Stored(Model):
    id: str
    names: list[str]
    created_at: datetime | None = None
    """Absent for what is built in."""
    owners: list[str] | None = None
    """The keys that asked for it. Absent if it was made without one."""
    expires_at: datetime | None = None
    """Only for what can expire, and null while something stored depends on it."""


def summaries(store: Store, manifests: Sequence[Manifest]) -> Iterator[dict[str, Any]]:
    """Resources in a list."""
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


def summary(store: Store, manifest: Manifest) -> dict[str, Any]:
    return next(summaries(store, [manifest]))


def resource(store: Store, ref: Ref) -> dict[str, Any]:
    """A resource as its GET and its job show it."""
    manifest = store.manifest(ref)
    return summary(store, manifest) | dict(from_json(store.read(manifest)))


def add_collection(router: APIRouter, collection: str, model: type[Stored]) -> None:
    """Add the list, GET and DELETE of a collection."""

    @router.get(f"/{collection}", name=f"list_{collection}", response_model=Page[dict[str, Any]])
    def list_all(service: TheService, cursor: Cursor = None, limit: Limit = 100) -> Response:
        """Summaries, newest first."""
        found = ((manifest.position, manifest) for manifest in service.store.scan(collection, cursor))
        return page(found, limit, lambda manifests: summaries(service.store, manifests))

    @router.get(f"/{collection}/{{id}}", name=f"get_from_{collection}", response_model=model)
    def get(service: TheService, id: str) -> Response:
        return respond(resource(service.store, Ref(collection, id)))

    @router.delete(f"/{collection}/{{id}}", name=f"delete_from_{collection}", status_code=204)
    def delete(service: TheService, id: str) -> None:
        service.store.delete(Ref(collection, id))
