"""API keys. Only their hashes are stored; a key is 256 random bits, so a fast hash is enough."""

import hashlib
import re
import secrets
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import cast
from uuid import uuid4

from redis import Redis
from redis.client import Pipeline

from lowdisc.errors import InvalidRequest, NameTaken, NotFound
from lowdisc.model import Model
from lowdisc_workers.store.callers import Role
from lowdisc_workers.store.database import CHANGES, atomically, key, log

KEYS = key("keys")
"""A hash, from a key's hash to its entry."""
REREAD = key("reread", "")
"""The prefix of a message on `CHANGES` that asks each API process to read the keys again.

The whole message names the channel on which they confirm it.
"""
SECRET = re.compile(r"ld_[0-9a-f]{64}")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")
_ANSWER_SECONDS = 15


class KeyEntry(Model):
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None = None


def hashed(secret: bytes) -> bytes:
    return hashlib.sha256(secret).hexdigest().encode()


def parse(stored: object) -> dict[bytes, KeyEntry]:
    """The entries in Redis's reply to HGETALL."""
    pairs = cast(Mapping[bytes, bytes], stored).items()
    return {hash_: KeyEntry.model_validate_json(entry) for hash_, entry in pairs}


def active(redis: Redis) -> dict[bytes, KeyEntry]:
    return {hash_: entry for hash_, entry in parse(redis.hgetall(KEYS)).items() if entry.revoked_at is None}


def _write(pipe: Pipeline, hash_: bytes, entry: KeyEntry) -> None:
    pipe.multi()
    pipe.hset(KEYS, hash_.decode(), entry.model_dump_json())


def broadcast_change(redis: Redis) -> None:
    """Return once every API process has read the keys, so that the next request meets them as they are."""
    answers, deadline = REREAD + uuid4().hex, time.monotonic() + _ANSWER_SECONDS
    with redis.pubsub() as channel:
        channel.subscribe(answers)
        awaited = 1
        while awaited and (message := channel.get_message(timeout=max(0, deadline - time.monotonic()))):
            # Only from Redis's confirmation on is no answer lost.
            awaited = redis.publish(CHANGES, answers) if message["type"] == "subscribe" else awaited - 1
    if awaited:
        log.warning("an API process is not answering; it takes the changed keys once it does")


def create(redis: Redis, name: str, role: Role) -> str:
    """Create a key and return its secret. It owns whatever a revoked key of the same name did."""
    if not _NAME.fullmatch(name):
        raise InvalidRequest(
            "name: use up to 64 ASCII letters, digits, '.', '_', '@' and '-', with a letter or digit first"
        )
    secret = f"ld_{secrets.token_hex(32)}"
    ours = hashed(secret.encode())

    def change(pipe: Pipeline) -> None:
        if any(entry.name == name and hash_ != ours for hash_, entry in active(pipe).items()):
            raise NameTaken(f"there is a key named {name}; revoke it first, or choose another name")
        _write(pipe, ours, KeyEntry(name=name, role=role, created_at=datetime.now(UTC)))

    atomically(redis, change, KEYS)
    broadcast_change(redis)
    return secret


def revoke(redis: Redis, name: str) -> None:
    def change(pipe: Pipeline) -> None:
        for hash_, entry in active(pipe).items():
            if entry.name == name:
                return _write(pipe, hash_, entry.model_copy(update={"revoked_at": datetime.now(UTC)}))
        raise NotFound("no key in use has that name; `lowdisc keys list` shows the names")

    atomically(redis, change, KEYS)
    broadcast_change(redis)


def forget_all(redis: Redis) -> None:
    redis.delete(KEYS)
    broadcast_change(redis)
