"""A request's design and values: where the service finds them, and their check at the edge."""

from dataclasses import dataclass
from math import prod
from typing import Any, Generic, TypeVar

import numpy as np

from lowdisc.backend import get_backend
from lowdisc.generators import AnyGenerator
from lowdisc.model import Model
from lowdisc.observations.arranging import noise_of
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
    """A sample that has passed every check."""

    sample: SomeSample
    """As given, but with the generator's id for its name."""
    points: PointSet | None
    """The design's, if there is one."""
    data: Observations | None
    """On the CPU. None for a built-in problem, which only the job evaluates."""
    outputs: int
    cache_key: Any
    """Equal for the same points and values, however they were spelled, stored or ordered."""
    dependencies: tuple[Ref, ...]


def array_refs(*given: Any) -> tuple[Ref, ...]:
    return tuple({Ref(ARRAYS, one.array) for one in given if isinstance(one, ArrayRef)})


def sample_refs(sample: Sample) -> tuple[Ref, ...]:
    """The stored generator and arrays that a pinned sample needs."""
    generators = catalogue.stored_refs(sample.design.generator) if sample.design else ()
    return generators + array_refs(sample.values, sample.x, sample.noise, gradients_in(sample))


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
        else:
            data = gather_on(points, sample, source, prefix, failed_runs=failed_runs)
            outputs, noise = data.values.shape[1], data.noise
            cache_key.append(fingerprint(data.layers))
    cache_key += [] if noise is None else [fingerprint(noise)]
    cache_key += (
        [] if data is None or data.gradients is None else [{"gradients": fingerprint(data.gradients)}]
    )
    return Pinned(sample, points, data, outputs, cache_key, sample_refs(sample))


def echo(request: Model, limit: int = 4096) -> dict[str, Any]:
    """A request as its result shows it, where over `limit` inline numbers give way to their shape."""

    parts = {name: part for name, part in request if getattr(part, "size", 0) > limit}
    inner = {name: part for name, part in request if isinstance(part, Sample)}
    levels = getattr(request, "fidelities", None)
    shown = request.model_dump(mode="json", exclude={*parts, *inner, "fidelities"}, exclude_none=True)
    shown |= {"fidelities": [echo(one, limit) for one in levels]} if levels else {}
    shown |= {name: {"shape": part.shape} for name, part in parts.items()}
    return shown | {name: echo(part, limit) for name, part in inner.items()}
