"""Arrays in the store: little-endian doubles, under an id that follows from their content."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
from pydantic_core import from_json, to_json

from lowdisc.common import budget
from lowdisc.common.arrays import Floats
from lowdisc.observations.upload import Text, Upload
from lowdisc.observations.values import fingerprint
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Manifest, Ref, digest
from lowdisc_workers.store.resources import Store

ARRAYS = "arrays"
FORMAT = 1
LIFETIME = timedelta(days=7)
"""Of an array that nothing depends on, and of a bulk prediction."""

_DATA = "data"
# What the reader noted of text and gaps. An array of numbers alone has no such part.
_NOTES = "notes"


def draft(upload: Upload) -> Draft:
    numbers = np.ascontiguousarray(upload.numbers, "<f8")
    content = [fingerprint(numbers), upload.names]
    parts: dict[str, bytes | memoryview] = {
        DOCUMENT: to_json({"format": FORMAT, "columns": upload.names}),
        _DATA: numbers.data,
    }
    if upload.text or upload.lines or upload.blanks:
        parts[_NOTES] = notes = to_json([[*upload.text.items()], [*upload.lines.items()], upload.blanks])
        content.append(notes.decode())
    return Draft(Ref(ARRAYS, digest(content)), {"shape": numbers.shape}, parts, lifetime=LIFETIME)


def pieces(store: Store, manifest: Manifest) -> Iterator[Floats]:
    """The numbers in C order, a chunk at a time."""
    return (np.frombuffer(chunk, "<f8") for chunk in store.stream(manifest, _DATA))


def load(store: Store, id_: str) -> Upload:
    manifest = store.manifest(Ref(ARRAYS, id_))
    budget.spend(manifest.sizes[_DATA] * 1e-8)  # With the checks that follow.
    numbers = np.empty(manifest.summary["shape"])
    flat, filled = numbers.reshape(-1), 0
    for piece in pieces(store, manifest):
        flat[filled : filled + len(piece)] = piece
        filled += len(piece)
    names = from_json(store.read(manifest))["columns"]
    text, lines, blanks = (
        from_json(store.read(manifest, _NOTES)) if _NOTES in manifest.sizes else ([], [], [])
    )
    text = {place: Text(*first) for place, first in text}
    return Upload(numbers, names and tuple(names), text, dict(lines), tuple(blanks))
