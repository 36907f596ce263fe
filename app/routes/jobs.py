"""Jobs: asking for one, waiting for it, following it and cancelling it."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic_core import to_json
from redis.exceptions import RedisError

from app.deps import Service, TheService
from app.resources import resource
from app.routing import Cursor, Limit, Page, new_router, page, respond
from lowdisc.errors import NotFound
from lowdisc.model import Model
from workers.jobs import Order, Record, State
from workers.store import Store

router = new_router("jobs")

Wait = Annotated[
    float, Query(ge=0, le=300, description="Hold the answer until the job ends, for up to so many seconds.")
]


class Job(Model):
    id: str
    kind: str
    state: State
    progress: float
    device: Literal["cpu", "gpu"] | None
    """Null until a worker takes the job."""
    seconds: float
    """How long it has computed, summed over its parts if it has any."""
    attempts: int
    """Above 1 if a worker died under it."""
    created_at: datetime
    owners: list[str]
    """The keys that asked for it."""
    result: dict[str, Any] | None
    """The resource, as its own GET returns it; in a list, only its `id`. Null again if it is deleted."""
    error: str | None


JOB_ROUTE: dict[str, Any] = {
    "response_model": Job,
    "response_description": "The job has ended.",
    "responses": {202: {"model": Job, "description": "The job is queued or running; `Location` is its URL."}},
}
"""Arguments for the decorator of a route that starts a job."""

_FIELDS = set(Job.model_fields) - {"result"}


def _show(store: Store, record: Record, *, brief: bool = False) -> dict[str, Any]:
    result = None
    if record.result:
        with suppress(NotFound):
            result = {"id": store.manifest(record.result).ref.id} if brief else resource(store, record.result)
    if record.parts and not record.ended:  # Between its parts and their combination, it is queued.
        record = record.but(state="running", attempts=max(1, record.attempts))
    return record.model_dump(include=_FIELDS) | {
        "owners": list(filter(None, record.owners)),
        "result": result,
    }


async def _answer(service: Service, record: Record, unfinished_status: int) -> Response:
    if record.ended:
        return await run_in_threadpool(lambda: respond(_show(service.store, record)))
    location = f"/v1/jobs/{record.id}" if unfinished_status == 202 else None
    return respond(_show(service.store, record), unfinished_status, location)


class _Submission:
    def __init__(self, service: Service, wait: float, recompute: bool) -> None:
        self.service, self.wait, self.recompute = service, wait, recompute

    async def __call__(self, order: Callable[[Store], Order]) -> Response:
        """Answer with the job for an order, which is made off the event loop."""
        jobs = self.service.jobs
        record = await run_in_threadpool(lambda: jobs.submit(order(jobs.store), recompute=self.recompute))
        if self.wait and not record.ended:
            record = await self.service.watcher.wait(record.id, self.wait)
        return await _answer(self.service, record, 202)


async def _submission(
    service: TheService,
    wait: Wait = 0,
    recompute: Annotated[bool, Query(description="Compute even if the result is stored.")] = False,
) -> _Submission:
    return _Submission(service, wait, recompute)


Submit = Annotated[_Submission, Depends(_submission)]


@router.get("/jobs", response_model=Page[Job])
def list_jobs(
    service: TheService,
    state: State | None = None,
    kind: str | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """Jobs, newest first."""
    found = (
        (place, record)
        for place, record in service.jobs.scan(cursor)
        if state in (None, record.state) and kind in (None, record.kind)
    )
    return page(found, limit, lambda records: (_show(service.store, one, brief=True) for one in records))


@router.get("/jobs/{id}", response_model=Job)
async def get_job(service: TheService, id: str, wait: Wait = 0) -> Response:
    return await _answer(service, await service.watcher.wait(id, wait), 200)


@router.get(
    "/jobs/{id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def follow_job(service: TheService, id: str) -> Response:
    """Server-sent events, each of whose data is the job. The last is the job that has ended."""

    async def events() -> AsyncIterator[bytes]:
        last = None
        with suppress(RedisError, NotFound):  # The stream just ends, and an EventSource reconnects.
            async with aclosing(service.watcher.follow(id)) as records:
                async for record in records:
                    if record == last:
                        yield b": waiting\n\n"
                    else:
                        yield (
                            b"data: "
                            + to_json(await run_in_threadpool(_show, service.store, record))
                            + b"\n\n"
                        )
                    last = record

    await run_in_threadpool(service.jobs.get, id)  # An unknown job is a 404, not an empty stream.
    return StreamingResponse(events(), media_type="text/event-stream", headers={"Cache-Control": "no-store"})


@router.post("/jobs/{id}/cancel", response_model=Job)
def cancel_job(service: TheService, id: str) -> Response:
    """Cancel a job. If other keys asked for it too, it goes on for them, and you are no longer an owner."""
    return respond(_show(service.store, service.jobs.cancel(id)))
