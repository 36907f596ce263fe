"""Permanent names of resources, and their reservation by the jobs that will give them.

A name is free, reserved by one unfinished job, or bound to one id for ever.
"""

from collections.abc import Iterable
from typing import NamedTuple, cast

from redis import Redis
from redis.client import Pipeline

from lowdisc.errors import NameTaken
from lowdisc_workers.store.database import key
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.limits import USED

NAME_BYTES = 512
"""What a name counts towards the limit on stored bytes."""


class Name(NamedTuple):
    collection: str
    text: str


def bound_id(redis: Redis, name: Name) -> str | None:
    """The id that has this name. Its resource may have been deleted."""
    id_ = cast(bytes | None, redis.get(key("name", *name)))
    return id_.decode() if id_ else None


def unbound(pipe: Pipeline, names: Iterable[Name], ref: Ref | None, job_id: str | None = None) -> list[Name]:
    """Those of `names` that `ref` lacks. The transaction becomes conditional on their being available.

    Args:
        pipe: A transaction that is still reading.
        names: The names to be given.
        ref: What will have them, or None if its id is not known yet.
        job_id: The job that may have reserved them.

    Raises:
        NameTaken: One is bound to another id, or reserved by another job.
    """
    lacking = []
    for name in dict.fromkeys(names):
        keys = key("name", *name), key("reserved", *name)
        pipe.watch(*keys)
        id_, job = (value and value.decode() for value in cast(list[bytes | None], pipe.mget(keys)))
        if id_ and not (ref and ref.id == id_):
            raise NameTaken(
                f"the name {name.text} belongs to {id_!s}, and a name never moves; choose another"
            )
        if not id_ and job not in (None, job_id):
            raise NameTaken(
                f"the name {name.text} is reserved for the result of job {job!s}; "
                "choose another, or cancel that job"
            )
        if not id_:
            lacking.append(name)
    return lacking


def bind(pipe: Pipeline, ref: Ref, names: Iterable[Name]) -> None:
    for name in names:
        pipe.set(key("name", *name), ref.id)
        pipe.sadd(key("names", *ref), name.text)
        pipe.incrby(USED, NAME_BYTES)


def update_reservations(pipe: Pipeline, job_id: str, before: set[Name], after: set[Name]) -> None:
    for name in before - after:
        pipe.delete(key("reserved", *name))
    for name in after - before:
        pipe.set(key("reserved", *name), job_id)
