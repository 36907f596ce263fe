"""The limit on a job's seconds: refusing a job whose estimate is past it, and stopping one that passes it."""

from uuid import uuid4

from redis import Redis

from lowdisc.common.cost import format_seconds
from lowdisc.errors import OutOfTime, PastLimit
from lowdisc_workers.jobs.records import Need, Record
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.limits import max_seconds


def _remedy(need: Need) -> str:
    less = "loosen the tolerance, lower max_n" if need.open_ended else "ask for fewer points"
    return f"{less} or make the problem smaller, or have --max-seconds raised"


def require_time(redis: Redis, need: Need, estimate: float) -> None:
    """Refuse a job whose estimate is past the limit."""
    if estimate > (limit := max_seconds(redis)):
        raise PastLimit(
            f"this request would take about {format_seconds(estimate)}, and the limit for a job is "
            f"{format_seconds(limit)}; {_remedy(need)}"
        )


def out_of_time(record: Record, kept: Ref | None = None) -> OutOfTime:
    """The error of a job that was stopped. `kept` is what it had found by then."""
    found = f" What it had found is its `result`, /v1/{kept}." if kept else ""
    return OutOfTime(
        f"the job was stopped after {format_seconds(record.seconds)}, which is past the limit; "
        f"{_remedy(record.need)}.{found}"
    )


def within_limit(redis: Redis, record: Record) -> Record:
    """The record as it is, or that of the job stopped, if it runs and is past the limit.

    A job with a checkpoint or parts is queued once more, to store what it has found.
    """
    if record.estimated_seconds is None:  # An earlier release accepted it, under no limit.
        return record
    ending = record.stopped or (record.parts and not record.awaited)
    if record.state != "running" or ending or record.part or record.seconds <= max_seconds(redis):
        return record
    if not (record.checkpoint or record.parts):
        return record.failed(out_of_time(record))
    need, attempts = record.need.model_copy(update={"quick": True}), record.attempts - (not record.awaited)
    blank = {"worker": None, "token": uuid4().hex, "awaited": 0}
    return record.updated(state="queued", stopped=True, need=need, attempts=attempts, **blank)
