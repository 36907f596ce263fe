"""Lowdisc's exceptions, each with a stable code.

A message is for people: it names the field, the limit and the remedy, and its wording may change.
A program acts on the class or on its `code`. The service sends the code in a problem's `type`, and the
client raises the same class again.

>>> kind = error_class("urn:lowdisc:name_taken")
>>> kind.__name__, kind.code, issubclass(kind, Conflict)
('NameTaken', 'name_taken', True)
"""

from typing import ClassVar

_CLASSES: dict[str, type["LowdiscError"]] = {}


def problem_type(code: str) -> str:
    """The URI that stands for an error's code in the `type` of an RFC 9457 problem."""
    return f"urn:lowdisc:{code}"


def error_class(uri: object) -> type["LowdiscError"] | None:
    """The exception for a problem's `type`, or None if this release does not know it."""
    return _CLASSES.get(str(uri))


class LowdiscError(Exception):
    """Base of every error that Lowdisc raises on purpose."""

    code: ClassVar[str] = "internal"
    """Never changes. A subclass that does not set its own has its parent's."""

    def __init_subclass__(cls) -> None:
        _CLASSES.setdefault(problem_type(cls.code), cls)


_CLASSES[problem_type(LowdiscError.code)] = LowdiscError


class InvalidRequest(LowdiscError, ValueError):
    """The input is malformed, contradictory or past a stated limit."""

    code = "invalid_request"


class PastLimit(InvalidRequest):
    """The input is larger than a stated limit allows. A smaller one of the same form would do."""

    code = "past_limit"


class PredictionTooLarge(PastLimit):
    """A direct prediction would take too long. Send fewer points at a time, or predict as a job."""

    code = "prediction_too_large"


class FileNeedsN(InvalidRequest):
    """A generator file does not state its number of points, so `n` must."""

    code = "file_needs_n"


class FileNeedsFormat(InvalidRequest):
    """A generator file could be read in several ways, so `format` must say which."""

    code = "file_needs_format"


class NoSuitableWorker(InvalidRequest):
    """No worker has the device or the memory that the job needs."""

    code = "no_suitable_worker"


class NotFound(LowdiscError, LookupError):
    """Nothing is stored under that id or name."""

    code = "not_found"


class Conflict(LowdiscError):
    """The request contradicts what is stored."""

    code = "conflict"


class NameTaken(Conflict):
    """The name is reserved, belongs to something else, or is promised to an unfinished job."""

    code = "name_taken"


class StillNeeded(Conflict):
    """It cannot be deleted, because a stored result or an unfinished job depends on it."""

    code = "still_needed"


class Forbidden(LowdiscError):
    """The caller may not do this."""

    code = "forbidden"


class Unauthorized(Forbidden):
    """The API key is missing, unknown or revoked."""

    code = "unauthorized"


class Unavailable(LowdiscError):
    """Something that the request needs, such as a GPU or the store, is not there."""

    code = "unavailable"


class TooManyJobs(Unavailable):
    """The caller has as many unfinished jobs as the service allows."""

    code = "too_many_jobs"


class StoreFull(LowdiscError):
    """The service has no room for more."""

    code = "store_full"


class OutOfMemory(LowdiscError):
    """A worker ran out of memory during the job."""

    code = "out_of_memory"


class OutOfTime(LowdiscError):
    """The job was stopped, because it ran past the service's limit on a job's time."""

    code = "out_of_time"


class WorkersDied(LowdiscError):
    """The job was given up, because worker after worker died under it."""

    code = "workers_died"
