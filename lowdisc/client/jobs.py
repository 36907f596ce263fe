"""Jobs and lists as plain JSON, which the commands use without waiting for NumPy or the models."""

import time
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from typing import Any

from lowdisc.client.bars import bar
from lowdisc.client.errors import JobCancelled, job_failure
from lowdisc.client.transport import Query, Transport, path
from lowdisc.errors import NotFound

UNFINISHED = ("queued", "running")
HOLD_SECONDS = 0.5
"""How long the service is asked to hold an answer. It answers as soon as the job ends."""

Json = dict[str, Any]


def search(transport: Transport, collection: str, filters: Query) -> Iterator[Json]:
    page: Json = {"next": None}
    while True:
        page = transport.json("GET", path(collection), {**filters, "cursor": page["next"]})
        yield from page["items"]
        if page["next"] is None:
            return


def collection_of(transport: Transport, id_or_name: str) -> str:
    """`generators` if one of those has this id or name, or else `surrogates`. Raises `NotFound`."""
    for collection in ("generators", "surrogates"):
        with suppress(NotFound):
            transport.get(path(collection, id_or_name))
            return collection
    raise NotFound(f"no generator or surrogate has the id or name {id_or_name!r}")


def submit(transport: Transport, target: str, body: bytes, *, recompute: bool, hold: float) -> Json:
    """An equal request joins the job, so it can be repeated. One that recomputes could run twice."""
    parameters = {"wait": hold, "recompute": recompute}
    return dict(transport.json("POST", target, parameters, body, repeatable=not recompute))


def cancel(transport: Transport, id_: str) -> Json:
    return dict(transport.json("POST", path("jobs", id_, "cancel"), repeatable=False))


def result(transport: Transport, job: Json, timeout: float | None = None) -> Json:
    """The job's result, once it has one."""
    id_, deadline = job["id"], time.monotonic() + (inf if timeout is None else timeout)
    with bar(job["kind"], transport.progress if job["state"] in UNFINISHED else False) as progress:
        while job["state"] in UNFINISHED:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"job {id_} is still {job['state']} after {timeout:g} seconds")
            progress(job["progress"])
            job = transport.json("GET", path("jobs", id_), {"wait": min(HOLD_SECONDS, left)})
    if job["state"] == "cancelled":
        raise JobCancelled(f"job {id_} was cancelled")
    if job["state"] == "failed":
        raise job_failure(job.get("error_type"), f"job {id_} failed: {job['error']}")
    if job["result"] is None:
        raise NotFound(f"the result of job {id_} has been deleted; ask for it again")
    return dict(job["result"])
