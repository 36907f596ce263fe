"""The current caller. The store and the jobs check its role, so no route or job kind has to."""

from collections.abc import Collection
from contextvars import ContextVar
from typing import Literal, NamedTuple

from lowdisc.errors import Forbidden

Role = Literal["read-only", "member", "admin"]


class Caller(NamedTuple):
    name: str
    role: Role


LOCAL = Caller("", "admin")
"""The caller of a service without keys, and of commands that reach Redis directly."""

CALLER = ContextVar("caller", default=LOCAL)


def require_writer() -> Caller:
    """The caller, if their role lets them change things. Raises `Forbidden` otherwise."""
    caller = CALLER.get()
    if caller.role == "read-only":
        raise Forbidden(f"the key {caller.name} is read-only; this call needs a member's key")
    return caller


def require_owner(owners: Collection[str], thing: object) -> Caller:
    """The caller, if they are an admin or one of the `owners` of `thing`. Raises `Forbidden` otherwise."""
    caller = require_writer()
    if caller.role != "admin" and caller.name not in owners:
        names = ", ".join(sorted(filter(None, owners))) or "nobody with a key"
        raise Forbidden(
            f"{thing} belongs to {names}; only an owner or an admin may change, cancel or delete it"
        )
    return caller
