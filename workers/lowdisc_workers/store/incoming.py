"""An npy file on its way into the store. Whatever its size, about a chunk of it is in memory."""

import mmap
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from math import prod
from tempfile import TemporaryFile
from typing import IO
from uuid import uuid4

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import StoreFull
from lowdisc.formats import npy
from lowdisc.observations.upload import Notes
from lowdisc.observations.values import Fingerprint
from lowdisc_workers.store import arrays
from lowdisc_workers.store.callers import require_writer
from lowdisc_workers.store.database import key
from lowdisc_workers.store.drafts import CHUNK, OVERHEAD, Draft, chunk_key, chunk_keys
from lowdisc_workers.store.limits import require_room
from lowdisc_workers.store.resources import Store

INCOMING = key("incoming")
"""A member UPLOAD:BYTES for each array that is arriving, scored by when that expires."""
LEASE_SECONDS = 180
"""What has arrived expires after so long a silence, so a killed API leaves nothing behind."""

# In a full store, an array is looked for among so many.
_RECENT = 128
_NUMBERS = CHUNK // 8
# The bytes that arrive between two looks at the room in the store.
_CLAIM = 16 * CHUNK
# So many columns of a file in Fortran order are mapped at a time.
_COLUMNS = 64


def _in_c_order(file: IO[bytes], header: npy.Header) -> Iterator[Floats]:
    """A file's numbers in chunks. A chunk's lie all over the file, so what has been read is let go again."""
    mapped, held = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.empty(0)
    for block in npy.blocks(header.view(mapped), _NUMBERS):
        rows, step = np.empty(block.shape), max(_COLUMNS, CHUNK // block.strides[-1])
        for start in range(0, block.shape[-1], step):
            rows[..., start : start + step] = block[..., start : start + step]
            mapped.madvise(mmap.MADV_DONTNEED)
        if len(held := np.concatenate([held, rows.ravel()])) >= _NUMBERS:
            yield held[:_NUMBERS]
            held = held[_NUMBERS:]
    if len(held):
        yield held


class IncomingArray:
    """Takes the bytes that follow an npy header. One thread at a time may use it, and it must be closed.

    Raises:
        StoreFull: At once if the array cannot fit, and later if others have taken the room.
    """

    def __init__(self, store: Store, header: npy.Header) -> None:
        require_writer()
        self._store, self._header, self._upload = store, header, uuid4().hex
        self._fingerprint, self._size = Fingerprint(header.shape), 8 * prod(header.shape)
        self._sent = self._claimed = 0
        self._renewed = time.monotonic()
        self._full: StoreFull | None = None
        try:
            require_room(store.redis, self._size + OVERHEAD)
        except StoreFull as full:
            # It needs no room if it is stored already, and only its numbers can tell.
            recent = islice(store.scan(arrays.ARRAYS), _RECENT)
            if not any(tuple(one.summary["shape"]) == header.shape for one in recent):
                raise
            self._full = full
        self._files = ExitStack()
        # In Fortran's order, the first row is not complete before the last column has come.
        self._spool = self._files.enter_context(TemporaryFile()) if header.fortran else None  # noqa: SIM115
        self.step = _NUMBERS * header.dtype.itemsize
        """The bytes to give to each `write` but the last."""

    def write(self, data: bytes | memoryview) -> None:
        if self._spool is None:
            self._send(np.frombuffer(data, self._header.dtype))
            return
        self._claim(self._spool.tell() + len(data))
        try:
            self._spool.write(data)
            self._spool.flush()
        except OSError as error:
            raise StoreFull(
                f"an array in Fortran order needs a temporary file: {error.strerror}; save it in C order"
            ) from None

    def draft(self, notes: Notes) -> Draft:
        """For `Store.put`, once all is written."""
        for chunk in _in_c_order(self._spool, self._header) if self._spool else ():
            self._send(chunk)
        draft = arrays.described(self._fingerprint.text, self._header.shape, notes)
        if self._full and not self._store.find(draft.ref):
            raise self._full
        return replace(draft, upload=self._upload, sent={arrays.DATA: self._size})

    def close(self) -> None:
        """Drop what no stored array has claimed."""
        self._files.close()
        self._store.drop_staged(chunk_keys(self._upload, arrays.DATA, self._sent))
        self._store.redis.zrem(INCOMING, f"{self._upload}:{self._claimed}")

    def _send(self, chunk: np.ndarray) -> None:
        numbers = np.ascontiguousarray(chunk, "<f8")
        self._fingerprint.add(numbers)
        if self._full is None:
            name = chunk_key(self._upload, arrays.DATA, self._sent // CHUNK)
            self._sent += numbers.nbytes
            self._claim(self._sent)
            self._store.redis.set(name, numbers.data.cast("B"), ex=LEASE_SECONDS)

    def _claim(self, size: int) -> None:
        """Make sure that there is room for so many bytes beside the other arrivals, and renew the lease."""
        due = time.monotonic() - self._renewed > LEASE_SECONDS / 3
        if self._full or (size <= self._claimed and not due):
            return
        pipe, now = self._store.redis.pipeline(transaction=False), time.time()
        if due:
            self._renewed = time.monotonic()
            for name in chunk_keys(self._upload, arrays.DATA, self._sent):
                pipe.expire(name, LEASE_SECONDS)
        pipe.zrem(INCOMING, f"{self._upload}:{self._claimed}")
        self._claimed = max(self._claimed, min(size + _CLAIM, self._size))
        pipe.zadd(INCOMING, {f"{self._upload}:{self._claimed}": now + LEASE_SECONDS})
        pipe.zremrangebyscore(INCOMING, 0, now)
        pipe.zrange(INCOMING, 0, -1)
        require_room(self._store.redis, sum(int(one.partition(b":")[2]) for one in pipe.execute()[-1]))
