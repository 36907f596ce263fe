"""Surrogates in the store, and a cache of the loaded ones."""

import io
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from pydantic_core import from_json, to_json

from lowdisc.common.arrays import Floats
from lowdisc.model import Device
from lowdisc.surrogates import fitting as library
from lowdisc.surrogates.base import Surrogate
from lowdisc.surrogates.requests import SurrogateRequest
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Manifest, Ref
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import echo

SURROGATES = "surrogates"
MODEL = "model"
"""The part that is the exported npz file, which carries its own format version."""

_VALUES = "values"
_OPTIONS = "options"
_CACHED_BYTES = 1 << 30


def draft(
    model: Surrogate, request: SurrogateRequest, values: Floats, key: str, held: tuple[Ref, ...], **more: Any
) -> Draft:
    """The model with what an extension needs: its values in the design's order, and its options."""
    design = model.design
    summary = {
        "method": model.method,
        "n": design.count if design else model.runs,
        "dimension": model.domain.dimension,
        "outputs": model.outputs,
    }
    document = {
        "design": design and design.model_dump(exclude_none=True),
        **model.result,
        "request": echo(request),
        **more,
    }
    parts: dict[str, bytes | memoryview] = {
        DOCUMENT: to_json(document),
        MODEL: model.export(),
        _VALUES: np.ascontiguousarray(values, "<f8").data,
        _OPTIONS: request.model_dump_json(exclude={"values", "x"}, exclude_none=True).encode(),
    }
    return Draft(Ref(SURROGATES, key), summary, parts, held)


def _weight(entry: tuple[Surrogate, int]) -> int:
    """The file, and the transforms that a variance adds to it."""
    model, size = entry
    return min(size + 8 * model.runs * (8 + model.result.get("trend_terms", 0)), _CACHED_BYTES)


@cached(LRUCache(_CACHED_BYTES, _weight), key=lambda _, manifest: manifest.upload, lock=Lock())
def _cached(store: Store, manifest: Manifest) -> tuple[Surrogate, int]:
    return read(store, manifest, "cpu"), manifest.sizes[MODEL]


def read(store: Store, manifest: Manifest, device: Device) -> Surrogate:
    return library.load(io.BytesIO(store.read(manifest, MODEL)), device)


def load(store: Store, id_: str) -> Surrogate:
    """The model on the CPU. Its manifest is read every time, so a deleted one is gone at once."""
    return _cached(store, store.manifest(Ref(SURROGATES, id_)))[0]


def options(store: Store, manifest: Manifest) -> dict[str, Any]:
    """Its request without `values` and `x`."""
    return dict(from_json(store.read(manifest, _OPTIONS)))


def values(store: Store, manifest: Manifest) -> Floats:
    """Of shape (replications or 1, count, outputs)."""
    shape = (-1, manifest.summary["n"], manifest.summary["outputs"])
    return np.frombuffer(store.read(manifest, _VALUES), "<f8").reshape(shape)
