"""A request's design and values: where the service finds them, and their check at the edge."""

from dataclasses import dataclass
from math import prod
from typing import Any, Generic, TypeVar, cast

import numpy as np

from lowdisc.backend import get_backend
from lowdisc.common.cost import Cost
from lowdisc.generators import AnyGenerator
from lowdisc.model import Model
from lowdisc.observations.arranging import check_shape, noise_of
from lowdisc.observations.observations import Observations
from lowdisc.observations.samples import gather, gather_on
from lowdisc.observations.upload import Upload
from lowdisc.observations.values import ArrayRef, ProblemValues, Sample, fingerprint, gradients_in
from lowdisc.points.point_set import PointSet
from lowdisc_workers.store import arrays, catalogue
from lowdisc_workers.store.arrays import ARRAYS
from lowdisc_workers.store.drafts import Ref
from lowdisc_workers.store.resources import Store

SomeSample = TypeVar("SomeSample", bound=Sample)


@dataclass(frozen=True)
class StoreSource:
    """The `lowdisc.observations.samples.Source` of the service."""

    store: Store

    def generator(self, id_: str) -> AnyGenerator:
        return catalogue.load(self.store, id_)

    def array(self, id_: str) -> Upload:
        return arrays.load(self.store, id_)


@dataclass(frozen=True)
class Pinned(Generic[SomeSample]):
    """A sample that has passed every check, but for those of a large array's numbers."""

    sample: SomeSample
    """As given, but with the generator's id for its name."""
    points: PointSet | None
    """The design's, if there is one."""
    data: Observations | None
    """On the CPU. None for a built-in problem or a large array, which only the job evaluates or reads."""
    outputs: int
    """Each column of a large array counts, unless some are chosen."""
    cache_key: Any
    """Equal for the same points and values, however they were spelled, stored or ordered, unless large."""
    dependencies: tuple[Ref, ...]
    reading: Cost
    """Of its stored arrays."""

    @property
    def unread(self) -> bool:
        """Whether its values are a large array."""
        return self.data is None and isinstance(self.sample.values, ArrayRef)


def array_refs(*given: Any) -> tuple[Ref, ...]:
    return tuple({Ref(ARRAYS, one.array) for one in given if isinstance(one, ArrayRef)})


def sample_refs(sample: Sample) -> tuple[Ref, ...]:
    """The stored generator and arrays that a pinned sample needs."""
    generators = catalogue.stored_refs(sample.design.generator) if sample.design else ()
    return generators + array_refs(sample.values, sample.x, sample.noise, gradients_in(sample))


def _unread_outputs(store: Store, sample: Sample, leading: tuple[int, ...], prefix: str) -> int | None:
    """The outputs of a large array of values, by its shape. None for values that must be read."""
    if gradients_in(sample) is not None or not (manifest := arrays.large(store, sample.values)):
        return None
    shape, runs = tuple(manifest.summary["shape"]), prod(leading)
    if (columns := cast(ArrayRef, sample.values).columns) and len(shape) > 1:
        shape = (*shape[:-1], len(columns))
    if arrays.is_plain(store, manifest):
        # One row too many may be a header of numbers.
        shape = (runs, *shape[1:]) if shape[0] == runs + 1 and len(shape) < 3 else shape
        check_shape(shape, leading, f"{prefix}values")
    return max(1, prod(shape) // runs)


def pin(
    store: Store, sample: SomeSample, prefix: str = "", *, failed_runs: bool = False
) -> Pinned[SomeSample]:
    """Check a sample before a job is made of it. `prefix` and `failed_runs` are as for `gather`."""
    source, points, data = StoreSource(store), None, None
    if sample.design is not None:
        id_ = catalogue.resolve(store, sample.design.generator)
        design = sample.design.model_copy(update={"generator": id_})
        sample = sample.model_copy(update={"design": design})
        points = PointSet(catalogue.load(store, id_), design)
    cache_key: list[Any]
    if points is None:
        data = gather(sample, source, get_backend(), prefix=prefix, failed_runs=failed_runs)
        outputs, noise = data.values.shape[1], data.noise
        cache_key = [fingerprint(data.x), fingerprint(data.values)]
        cache_key += [inputs.model_dump(mode="json")] if (inputs := sample.input_set) else []
    else:
        cache_key = [points.design.model_dump(mode="json", exclude={"format"})]
        if isinstance(sample.values, ProblemValues):
            sample.values.problem.check_design(points.design)
            outputs, noise = sample.values.problem.outputs or 1, None
            cache_key.append(sample.values.model_dump(mode="json"))
            if sample.noise is not None:
                leading = points.design.shape[:-1]
                noise = noise_of(
                    sample, np.broadcast_to(0.0, (prod(leading), outputs)), leading, source.array, prefix
                )
        elif unread := _unread_outputs(store, sample, points.design.shape[:-1], prefix):
            outputs, noise = unread, None
            cache_key.append(sample.model_dump(mode="json", include={"values", "x", "noise"}))
        else:
            data = gather_on(points, sample, source, prefix, failed_runs=failed_runs)
            outputs, noise = data.values.shape[1], data.noise
            cache_key.append(fingerprint(data.layers))
    cache_key += [] if noise is None else [fingerprint(noise)]
    cache_key += (
        [] if data is None or data.gradients is None else [{"gradients": fingerprint(data.gradients)}]
    )
    refs = sample_refs(sample)
    return Pinned(sample, points, data, outputs, cache_key, refs, arrays.reading_cost(store, refs))


def echo(request: Model, limit: int = 4096) -> dict[str, Any]:
    """A request as its result shows it, where over `limit` inline numbers give way to their shape."""

    parts = {name: part for name, part in request if getattr(part, "size", 0) > limit}
    inner = {name: part for name, part in request if isinstance(part, Sample)}
    levels = getattr(request, "fidelities", None)
    shown = request.model_dump(mode="json", exclude={*parts, *inner, "fidelities"}, exclude_none=True)
    shown |= {"fidelities": [echo(one, limit) for one in levels]} if levels else {}
    shown |= {name: {"shape": part.shape} for name, part in parts.items()}
    return shown | {name: echo(part, limit) for name, part in inner.items()}
