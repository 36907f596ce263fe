"""The exceptions for a job that did not succeed, and the one for each HTTP status."""

from functools import cache
from typing import Any

from lowdisc.errors import (
    Conflict,
    Forbidden,
    InvalidRequest,
    LowdiscError,
    NotFound,
    PastLimit,
    StoreFull,
    Unauthorized,
    Unavailable,
    error_class,
)


class JobFailed(LowdiscError):
    """The job did not succeed.

    If the service gave a cause, the error is also of that class and has its `code`. So
    `except InvalidRequest` catches a fault that only the worker could find, as it does in the library.
    """

    code = "job_failed"


class JobCancelled(JobFailed):
    """Somebody cancelled the job."""

    code = "job_cancelled"


@cache
def _failure_class(error_type: str | None) -> type[JobFailed]:
    cause = error_class(error_type) or JobFailed
    if issubclass(cause, JobFailed):
        return cause

    def reduce(error: JobFailed) -> tuple[Any, ...]:
        """Lets it cross between processes, although its class cannot be imported."""
        return job_failure, (error_type, str(error))

    members = {"code": cause.code, "__module__": __name__, "__reduce__": reduce}
    return type(JobFailed.__name__, (JobFailed, cause), members)


def job_failure(error_type: str | None, message: str) -> JobFailed:
    """The exception for a job that failed with this `error_type`."""
    return _failure_class(error_type)(message)


BY_STATUS: dict[int, type[LowdiscError]] = {
    **dict.fromkeys((400, 422, 501), InvalidRequest),
    401: Unauthorized,
    403: Forbidden,
    **dict.fromkeys((404, 405), NotFound),
    **dict.fromkeys((409, 412), Conflict),
    **dict.fromkeys((413, 414), PastLimit),
    **dict.fromkeys((408, 429, 502, 503, 504), Unavailable),
    507: StoreFull,
}
"""For a refusal that has no finer class: one by the HTTP layer or a proxy, or with a later release's code."""
