"""The branches of the exception tree that only a service can cause, and the one for each HTTP status."""

from lowdisc.errors import Conflict, InvalidRequest, LowdiscError, NotFound, Unavailable


class Forbidden(LowdiscError):
    """The key is missing, unknown or revoked, or does not allow this."""


class StoreFull(LowdiscError):
    """The service has no room for more."""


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
