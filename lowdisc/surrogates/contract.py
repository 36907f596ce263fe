"""What the request of every method has, and what a prediction is."""

from typing import Any, ClassVar, NamedTuple

from lowdisc.common.arrays import Floats
from lowdisc.model import Request
from lowdisc.observations.values import Sample
from lowdisc.points.design import AnyGenerator, ResolvedDesign


class Demand(NamedTuple):
    """A fit makes about `passes` passes over arrays of `size` elements, in `memory` bytes."""

    size: int
    passes: int
    memory: int


class SurrogateRequest(Sample, Request):
    """Fit a surrogate. A subclass narrows `method` to one name, and `methods.py` lists it.

    A further field that is a `Sample` is checked, and kept from deletion, like the request's own.
    """

    implementation: ClassVar[str]
    """`module:class` of its `Surrogate`, which is imported only when it is needed."""
    version: ClassVar[int] = 1
    """Of the algorithm. Raising it stops the reuse of earlier results."""

    method: str

    def demand(self, generator: AnyGenerator, design: ResolvedDesign, outputs: int) -> Demand:
        """What the fit takes, or `InvalidRequest` if it cannot be done. `outputs` is 0 until it is known."""
        raise NotImplementedError

    def options(self) -> dict[str, Any]:
        """The JSON of all but the samples."""
        samples = {*Sample.model_fields, *(name for name, part in self if isinstance(part, Sample))}
        return self.model_dump(mode="json", exclude=samples)


class Prediction(NamedTuple):
    """Each has the shape (points,) for one output, and otherwise (points, outputs)."""

    mean: Floats
    variance: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
