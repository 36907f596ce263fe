"""A request's design and values: where the service finds them, and their check at the edge."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from lowdisc.model import Model
from lowdisc.observations.samples import arrange
from lowdisc.observations.values import ArrayRef, ProblemValues, Sample, Upload, fingerprint
from lowdisc.points.design import AnyGenerator
from lowdisc.points.generate import PointSet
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
    points: PointSet
    outputs: int
    meaning: Any
    """Equal for the same points and values, however they were spelled, stored or ordered."""
    dependencies: tuple[Ref, ...]


def array_refs(*given: Any) -> tuple[Ref, ...]:
    return tuple({Ref(ARRAYS, one.array) for one in given if isinstance(one, ArrayRef)})


def pin(store: Store, sample: SomeSample, prefix: str = "") -> Pinned[SomeSample]:
    """Check a sample before a job is made of it. `prefix` is its place in the request, for messages."""
    id_ = catalogue.resolve(store, sample.design.generator)
    sample = sample.model_copy(update={"design": sample.design.model_copy(update={"generator": id_})})
    points = PointSet(catalogue.load(store, id_), sample.design)
    values: Any
    if isinstance(sample.values, ProblemValues):
        sample.values.problem.check_design(points.design)
        outputs, values = sample.values.problem.outputs or 1, sample.values.model_dump(mode="json")
    else:
        arranged = arrange(sample, points, StoreSource(store), prefix)
        outputs, values = arranged.shape[-1], fingerprint(arranged)
    meaning = [points.design.model_dump(mode="json", exclude={"format"}), values]
    dependencies = catalogue.stored_refs(id_) + array_refs(sample.values, sample.x)
    return Pinned(sample, points, outputs, meaning, dependencies)


def echo(request: Model, limit: int = 4096) -> dict[str, Any]:
    """A request as its result shows it, where over `limit` inline numbers give way to their shape."""

    parts = {name: part for name, part in request if getattr(part, "size", 0) > limit}
    inner = {name: part for name, part in request if isinstance(part, Sample)}
    shown = request.model_dump(mode="json", exclude={*parts, *inner}, exclude_none=True)
    shown |= {name: {"shape": part.shape} for name, part in parts.items()}
    return shown | {name: echo(part, limit) for name, part in inner.items()}
