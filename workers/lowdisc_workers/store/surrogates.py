"""Surrogates in the store, and a cache of the loaded ones."""

import io
from collections.abc import Callable
from threading import Condition
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from pydantic_core import from_json, to_json

from lowdisc.common import budget
from lowdisc.common.arrays import Floats
from lowdisc.common.validation import parse
from lowdisc.model import Device
from lowdisc.observations.values import Sample
from lowdisc.points.design import Design
from lowdisc.surrogates import loading
from lowdisc.surrogates.methods import stored_options
from lowdisc.surrogates.model.base import Surrogate
from lowdisc.surrogates.model.designs import inputs_of
from lowdisc.surrogates.model.training_set import TrainingSet
from lowdisc.surrogates.requests import SurrogateRequest
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Manifest, Ref
from lowdisc_workers.store.resources import Store
from lowdisc_workers.store.samples import echo

SURROGATES = "surrogates"
MODEL = "model"
"""The part that is the exported npz file, which carries its own format version."""

_OPTIONS = "options"
"""The JSON of the options, the design and any validation runs. It and the next three serve an extension."""
_VALUES, _POINTS, _NOISE = "values", "x", "noise"
# A large model is loaded once for many calls, so each bears a part: enough to leave the API's main process.
_SMALL_BYTES, _LARGE_SECONDS = 8 << 20, 0.02
_SUMMARY = ("method", "n", "dimension", "outputs")


def draft(model: Surrogate, request: SurrogateRequest, key: str, held: tuple[Ref, ...], **more: Any) -> Draft:
    """A model that `fit_request` has made, with its training set."""
    training, document = model.training, {**model.result, "request": echo(request), **more}
    assert training is not None
    summary = {name: document.pop(name) for name in _SUMMARY}
    settings = {**dict(training.options), "design": training.design, "validation": training.validation}
    settings |= dict(training.inputs or {}) | {"beside": training.beside}
    arrays = {_VALUES: training.values, _POINTS: training.x, _NOISE: training.noise}
    parts: dict[str, bytes | memoryview] = {
        DOCUMENT: to_json(document),
        MODEL: model.export(),
        _OPTIONS: to_json(settings),
        **{
            name: np.ascontiguousarray(a, "<f8").data
            for name, a in arrays.items()
            if a is not None and a.size
        },
    }
    return Draft(Ref(SURROGATES, key), summary, parts, held)


def read(store: Store, manifest: Manifest, device: Device) -> Surrogate:
    file = io.BytesIO()
    file.writelines(store.stream(manifest, MODEL))
    file.seek(0)
    return loading.load(file, device)


def _cache(most_bytes: int) -> Callable[[Store, Manifest], tuple[Surrogate, int]]:
    """Calls that come while a model is loading wait for it."""

    def weight(entry: tuple[Surrogate, int]) -> int:
        """The file, and the transforms that a variance adds to it."""
        model, size = entry
        terms = int(np.sum(model.result.get("trend_terms") or 0))
        return min(size + 8 * model.runs * (8 + terms), most_bytes)

    @cached(LRUCache(most_bytes, weight), key=lambda _, manifest: manifest.upload, condition=Condition())
    def load(store: Store, manifest: Manifest) -> tuple[Surrogate, int]:
        return read(store, manifest, "cpu"), manifest.sizes[MODEL]

    return load


_small, _large = _cache(128 << 20), _cache(512 << 20)


def load(store: Store, id_: str) -> Surrogate:
    """The model on the CPU. Its manifest is read every time, so a deleted one is gone at once."""
    manifest = store.manifest(Ref(SURROGATES, id_))
    if manifest.sizes[MODEL] <= _SMALL_BYTES:
        return _small(store, manifest)[0]
    budget.spend(_LARGE_SECONDS)
    return _large(store, manifest)[0]


def training_set(store: Store, manifest: Manifest) -> TrainingSet:
    """What the surrogate was fitted with."""

    def numbers(part: str, columns: str) -> Floats:
        content = store.read(manifest, part) if part in manifest.sizes else b""
        return np.frombuffer(content, "<f8").reshape(-1, manifest.summary[columns])

    fields = from_json(store.read(manifest, _OPTIONS))
    design = generator = None
    if fields.get("design"):
        generator = catalogue.load(store, fields["design"]["generator"])
        design = parse(Design, fields["design"]).resolve(generator)
    return TrainingSet(
        stored_options(fields),
        design,
        generator,
        numbers(_POINTS, "dimension"),
        numbers(_VALUES, "outputs"),
        numbers(_NOISE, "outputs") if _NOISE in manifest.sizes else None,
        inputs=inputs_of(fields),
        beside=tuple(fields.get("beside", ())),
        validation=parse(Sample, fields["validation"]) if fields.get("validation") else None,
    )
