"""The one exception tree. A message names the field, the limit and the remedy."""


class LowdiscError(Exception):
    """Base of every error that Lowdisc raises on purpose."""


class InvalidRequest(LowdiscError, ValueError):
    """The input is malformed, contradictory or past a stated limit."""


class NotFound(LowdiscError, LookupError):
    """Nothing is stored under that id or name."""


class Conflict(LowdiscError):
    """The request contradicts what is stored."""


class Unavailable(LowdiscError):
    """Something that the request needs, such as a GPU or the store, is not there."""


class Forbidden(LowdiscError):
    """The key is missing, unknown or revoked, or does not allow this."""


class StoreFull(LowdiscError):
    """The service has no room for more."""
