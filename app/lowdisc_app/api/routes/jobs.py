"""Jobs: listing them, and waiting for one, following it or cancelling it."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Literal

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic_core import to_json
from redis.exceptions import RedisError

from lowdisc.client.answers import Job
from lowdisc.errors import NotFound
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.routing import Cursor, Limit, Page, new_router, page, respond
from lowdisc_app.api.submission import Wait, job_json
from lowdisc_workers.jobs.records import State
from lowdisc_workers.kinds import KINDS

router = new_router("jobs")

if TYPE_CHECKING:
    JobKind = str
else:
    JobKind = Literal[tuple(sorted(name for name, kind in KINDS.items() if not kind.is_part))]


@router.get("/jobs", response_model=Page[Job])
def list_jobs(
    service: TheService,
    state: State | None = None,
    kind: JobKind | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """Jobs, newest first."""
    found = (
        (place, record)
        for place, record in service.jobs.scan(cursor)
        if state in (None, record.shown_state) and kind in (None, record.kind)
    )
    return page(found, limit, lambda records: (job_json(service.store, one, brief=True) for one in records))


@router.get("/jobs/{id}", response_model=Job)
async def get_job(service: TheService, id: str, wait: Wait = 0) -> Response:
    record = await service.watcher.wait(id, wait)
    return await run_in_threadpool(lambda: respond(job_json(service.store, record)))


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
                    if (record, record.shown_state) == last:
                        yield b": waiting\n\n"
                    else:
                        yield b"data: %s\n\n" % to_json(
                            await run_in_threadpool(job_json, service.store, record)
                        )
                    last = record, record.shown_state

    await run_in_threadpool(service.jobs.get, id)  # An unknown job is a 404, not an empty stream.
    return StreamingResponse(events(), media_type="text/event-stream", headers={"Cache-Control": "no-store"})


@router.post("/jobs/{id}/cancel", response_model=Job)
def cancel_job(service: TheService, id: str) -> Response:
    """Cancel a job. If other keys asked for it too, it goes on for them, and you are no longer an owner."""
    return respond(job_json(service.store, service.jobs.cancel(id)))
