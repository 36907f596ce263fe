"""What a route needs to start a job, and to answer with one."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from lowdisc.client.answers import Job
from lowdisc.errors import LowdiscError, NotFound, problem_type
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.resources import resource
from lowdisc_app.api.routing import respond
from lowdisc_workers.jobs.records import Order, Record
from lowdisc_workers.store.resources import Store

Wait = Annotated[
    float, Query(ge=0, le=300, description="Hold the answer until the job ends, for up to so many seconds.")
]

JOB_ROUTE: dict[str, Any] = {
    "response_model": Job,
    "response_description": "The job has ended.",
    "responses": {202: {"model": Job, "description": "The job is queued or running; `Location` is its URL."}},
}
"""Arguments for the decorator of a route that starts a job."""

_FIELDS = set(Job.model_fields) & set(Record.model_fields)

_Submit = Callable[[Callable[[Store], Order]], Awaitable[Response]]


def job_json(store: Store, record: Record, *, brief: bool = False) -> dict[str, Any]:
    """The JSON of a `Job`. It reads the store only if the job has a result."""
    result = None
    if ref := record.result or record.kept:
        with suppress(NotFound):
            result = {"id": store.manifest(ref).ref.id} if brief else resource(store, ref)
    owners = list(filter(None, record.owners))
    error_type = problem_type(record.error_code or LowdiscError.code) if record.state == "failed" else None
    names = [name.text for name in record.names]
    return record.model_dump(include=_FIELDS) | {
        "state": record.shown_state,
        "stage": record.shown_stage,
        "open_ended": record.need.open_ended,
        "attempts": max(record.attempts, int(record.parts > 0)),
        "owners": owners,
        "names": names,
        "result": result,
        "error_type": error_type,
    }


async def _submission(
    request: Request,
    service: TheService,
    wait: Wait = 0,
    recompute: Annotated[bool, Query(description="Compute even if the result is stored.")] = False,
) -> _Submit:
    store = service.store

    async def submit(order: Callable[[Store], Order]) -> Response:
        record = await run_in_threadpool(lambda: service.jobs.submit(order(store), recompute=recompute))
        if wait and not record.ended:
            record = await service.watcher.wait(record.id, wait)
        if record.ended:
            url = f"/v1/jobs/{record.id}"
            return await service.dispatch.read(request, url, lambda: respond(job_json(store, record)))
        return respond(job_json(store, record), 202, f"/v1/jobs/{record.id}")

    return submit


Submit = Annotated[_Submit, Depends(_submission)]
"""A route's dependency. `await submit(make_order)` calls `make_order(store)` in a thread, submits the order,
waits as long as the request asks, and returns the job as the response.
"""
