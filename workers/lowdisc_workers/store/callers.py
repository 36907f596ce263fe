"""Who is asking. The store and the jobs consult this, so no route or job kind has to."""

from collections.abc import Collection
from contextvars import ContextVar
from typing import Literal, NamedTuple

from lowdisc.errors import Forbidden

Role = Literal["read-only", "member", "admin"]


class Caller(NamedTuple):
    name: str
    role: Role


LOCAL = Caller("", "admin")
"""Whoever reaches Redis itself, or a service that has no keys."""

CALLER = ContextVar("caller", default=LOCAL)


def writer() -> Caller:
    """The caller, who is about to change something."""
    caller = CALLER.get()
    if caller.role == "read-only":
        raise Forbidden(f"the key {caller.name} is read-only; this call needs a member's key")
    return caller


def owner_among(owners: Collection[str], thing: object) -> Caller:
    """The caller, who is about to cancel or delete `thing`."""
    caller = writer()
    if caller.role != "admin" and caller.name not in owners:
        names = ", ".join(sorted(filter(None, owners))) or "nobody with a key"
        raise Forbidden(f"{thing} belongs to {names}; only an owner or an admin may cancel or delete it")
    return caller
