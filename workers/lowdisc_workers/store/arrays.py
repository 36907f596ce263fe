"""Arrays in the store: little-endian doubles, under an id that follows from their content."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from math import prod
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from lowdisc.common import budget
from lowdisc.common.arrays import Floats
from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.observations.upload import Notes, Text, Upload
from lowdisc.observations.values import ArrayRef, fingerprint
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Manifest, Ref, digest
from lowdisc_workers.store.resources import Store

ARRAYS = "arrays"
FORMAT = 1
LIFETIME = timedelta(days=7)
"""Of an array that nothing depends on, and of a bulk prediction."""
LARGE = 64 << 20
"""An array of more bytes is left for its job to read, wherever its shape is enough to make the order."""

DATA = "data"
# What the reader noted of text and gaps. An array of numbers alone has no such part.
_NOTES = "notes"


def described(numbers: str, shape: tuple[int, ...], notes: Notes) -> Draft:
    """The draft of an array whose numbers have this fingerprint, but without the part that has them."""
    content = [numbers, notes.names]
    parts = {DOCUMENT: to_json({"format": FORMAT, "columns": notes.names})}
    if notes.text or notes.lines or notes.blanks:
        parts[_NOTES] = to_json([[*notes.text.items()], [*notes.lines.items()], notes.blanks])
        content.append(parts[_NOTES].decode())
    return Draft(Ref(ARRAYS, digest(content)), {"shape": shape}, parts, lifetime=LIFETIME)


def draft(upload: Upload) -> Draft:
    numbers = np.ascontiguousarray(upload.numbers, "<f8")
    rest = described(fingerprint(numbers), numbers.shape, Notes.of(upload))
    return replace(rest, parts={**rest.parts, DATA: numbers.data})


def pieces(store: Store, manifest: Manifest) -> Iterator[Floats]:
    """The numbers in C order, a chunk at a time."""
    return (np.frombuffer(chunk, "<f8") for chunk in store.stream(manifest, DATA))


def large(store: Store, given: Any) -> Manifest | None:
    """The manifest of the array that a request's field names, if it names a `LARGE` one."""
    manifest = store.manifest(Ref(ARRAYS, given.array)) if isinstance(given, ArrayRef) else None
    return manifest if manifest and manifest.sizes[DATA] > LARGE else None


def is_plain(store: Store, manifest: Manifest) -> bool:
    """Whether it is numbers alone, without a header, text or empty lines."""
    return _NOTES not in manifest.sizes and not from_json(store.read(manifest))["columns"]


def point_count(manifest: Manifest, dimension: int) -> int:
    """How many points it holds, if it holds points. A vector is one, unless they have one coordinate."""
    shape = manifest.summary["shape"]
    return int(shape[0] if len(shape) == dimension == 1 else prod(shape[:-1]))


def reading_cost(store: Store, refs: Iterable[Ref]) -> Cost:
    """Of loading the arrays among these, whole however few columns are used, and searching those."""
    size = sum(store.manifest(ref).sizes[DATA] for ref in refs if ref.collection == ARRAYS)
    return Cost(seconds=2 * size * NANOSECOND, memory=3 * size)


def load(store: Store, id_: str) -> Upload:
    manifest = store.manifest(Ref(ARRAYS, id_))
    budget.spend(manifest.sizes[DATA] * 1e-8)  # With the checks that follow.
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
