"""Arrays in the store: little-endian doubles, under an id that follows from their content."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
from pydantic_core import from_json, to_json

from lowdisc.common.arrays import Floats
from lowdisc.observations.values import Upload, fingerprint
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Manifest, Ref, digest
from lowdisc_workers.store.resources import Store

ARRAYS = "arrays"
FORMAT = 1
LIFETIME = timedelta(days=7)
"""Of an array that nothing depends on, and of a bulk prediction."""

_DATA = "data"


def draft(upload: Upload) -> Draft:
    numbers = np.ascontiguousarray(upload.numbers, "<f8")
    ref = Ref(ARRAYS, digest([fingerprint(numbers), upload.names]))
    document = to_json({"format": FORMAT, "columns": upload.names})
    return Draft(ref, {"shape": numbers.shape}, {DOCUMENT: document, _DATA: numbers.data}, lifetime=LIFETIME)


def pieces(store: Store, manifest: Manifest) -> Iterator[Floats]:
    """The numbers in C order, a chunk at a time."""
    return (np.frombuffer(chunk, "<f8") for chunk in store.stream(manifest, _DATA))


def load(store: Store, id_: str) -> Upload:
    manifest = store.manifest(Ref(ARRAYS, id_))
    numbers = np.empty(manifest.summary["shape"])
    flat, filled = numbers.reshape(-1), 0
    for piece in pieces(store, manifest):
        flat[filled : filled + len(piece)] = piece
        filled += len(piece)
    names = from_json(store.read(manifest))["columns"]
    return Upload(numbers, names and tuple(names))
