"""The exceptions for a job without a result, and the one for each HTTP status."""

from lowdisc.errors import Conflict, Forbidden, InvalidRequest, LowdiscError, NotFound, StoreFull, Unavailable


class JobFailed(LowdiscError):
    """The job ended without a result."""


class JobCancelled(JobFailed):
    """Somebody cancelled the job."""


BY_STATUS: dict[int, type[LowdiscError]] = {
    **dict.fromkeys((400, 413, 414, 422), InvalidRequest),
    **dict.fromkeys((401, 403), Forbidden),
    404: NotFound,
    409: Conflict,
    **dict.fromkeys((408, 429, 502, 503, 504), Unavailable),
    507: StoreFull,
}
