"""A job's checkpoint in Redis: a hash of the chunks of one npz file."""

import io
import time
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from redis.client import Pipeline
from redis.exceptions import ResponseError

from lowdisc.errors import StoreFull
from lowdisc_workers.jobs.record_store import RecordStore
from lowdisc_workers.jobs.records import Record
from lowdisc_workers.store.database import key, log
from lowdisc_workers.store.drafts import CHUNK
from lowdisc_workers.store.limits import require_room
from lowdisc_workers.store.resources import STAGING_SECONDS

CHECKPOINT_SECONDS = 2.0
# Saving takes at most about one part in this many of a job's time.
_RUN_TO_SAVE_RATIO = 50


class StoredCheckpoints:
    """`lowdisc.model.Checkpoints` for one attempt. Only the current attempt can replace the checkpoint."""

    def __init__(self, record_store: RecordStore, attempt: Record) -> None:
        self._record_store, self._attempt = record_store, attempt
        self._name = key("checkpoint", attempt.id)
        self._due = time.monotonic() + CHECKPOINT_SECONDS

    def load(self) -> dict[str, NDArray[Any]] | None:
        if not self._attempt.checkpoint:
            return None
        chunks = cast(dict[bytes, bytes], self._record_store.redis.hgetall(self._name))
        if not chunks:
            return None
        log.info("resuming from a checkpoint")
        data = b"".join(chunks[index] for index in sorted(chunks, key=int))
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return dict(arrays)

    def due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        began, file = time.monotonic(), io.BytesIO()
        np.savez(file, allow_pickle=False, **arrays)
        try:
            self._replace(file.getbuffer())
        except (StoreFull, ResponseError) as error:  # The job itself may still succeed.
            log.warning("skipped a checkpoint: %s", error)
        now = time.monotonic()
        self._due = now + max(CHECKPOINT_SECONDS, _RUN_TO_SAVE_RATIO * (now - began))

    def _replace(self, data: memoryview) -> None:
        redis, staged = self._record_store.redis, key("staged", self._attempt.token)

        def update(pipe: Pipeline, old: Record) -> Record | None:
            if pipe.hlen(staged) != len(starts):  # This transaction has landed, and its reply was lost.
                return None
            pipe.multi()
            pipe.rename(staged, self._name)
            pipe.persist(self._name)
            return old.updated(checkpoint=len(data), saves=old.saves + 1, deaths=0)

        require_room(redis, len(data))
        starts = range(0, len(data), CHUNK)
        for start in starts:
            chunk = bytes(data[start : start + CHUNK])
            redis.pipeline().hset(staged, str(start), chunk).expire(staged, STAGING_SECONDS).execute()  # type: ignore[attr-defined]
        if not self._record_store.change(self._attempt.id, self._attempt.token, update):
            redis.unlink(staged)
