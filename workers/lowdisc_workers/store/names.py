"""What can stand for an id: a permanent name, or the id's first digits.

A name is free, reserved by one unfinished job, or bound to one id for ever.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple, cast

from redis import Redis
from redis.client import Pipeline

from lowdisc.common import budget
from lowdisc.errors import InvalidRequest, NameTaken
from lowdisc_workers.store.database import key
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.limits import USED

NAME_BYTES = 512
"""What a name counts towards the limit on stored bytes."""
ID = re.compile(r"[0-9a-f]{32}")

_SHORT_ID = re.compile(r"[0-9a-f]{8,31}")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


class Name(NamedTuple):
    collection: str
    text: str


def checked_name(collection: str, text: str) -> Name:
    """A name that a member of the collection may have, unless another has it."""
    if not _NAME.fullmatch(text) or ID.fullmatch(text):
        raise InvalidRequest(
            "name: use up to 100 ASCII letters, digits, '.', '_' and '-', beginning with a letter or digit, "
            "and not 32 hexadecimal digits like an id"
        )
    return Name(collection, text)


def bound_id(redis: Redis, name: Name) -> str | None:
    """The id that has this name. Its resource may have been deleted."""
    id_ = cast(bytes | None, redis.get(key("name", *name)))
    return id_.decode() if id_ else None


def _ids_beginning(redis: Redis, collection: str, text: str) -> set[str]:
    """The stored ids of which this is a short one. Redis goes through the index, a batch at a time."""
    if not _SHORT_ID.fullmatch(text):
        return set()
    budget.spend(redis.zcard(index := key("index", collection)) * 1e-6)
    found = redis.zscan_iter(index, f"*-{text}*", 1000)
    return {position.decode().partition("-")[2] for position, _ in found}


def whole_id(redis: Redis, collection: str, text: str) -> str | None:
    """The id that an id, a name or a short id stands for, if any. Its resource may have been deleted."""
    if ID.fullmatch(text):
        return text
    if _NAME.fullmatch(text) and (id_ := bound_id(redis, Name(collection, text))):
        return id_
    if len(found := sorted(_ids_beginning(redis, collection, text))) > 1:
        raise InvalidRequest(
            f"the ids of {len(found)} {collection} begin with {text}, such as {found[0]} and {found[1]}; "
            "give more digits"
        )
    return found[0] if found else None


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
        if not id_ and _ids_beginning(pipe, *name) - {ref and ref.id}:
            raise NameTaken(f"the name {name.text} is the short id of something else; choose another")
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
