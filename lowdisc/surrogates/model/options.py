"""How a surrogate is to be fitted, apart from the data, and what such a fit costs.

Nothing here loads Numba, so a client can check a fit before it evaluates the user's function.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from lowdisc.common.cost import Cost
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator
from lowdisc.model import Model
from lowdisc.points.design import ResolvedDesign
from lowdisc.surrogates.model.designs import joined

if TYPE_CHECKING:
    from lowdisc.observations.observations import Observations


@dataclass(frozen=True)
class DataShape:
    """All that checks and estimates need to know of a fit's data. Most is known before the values are."""

    runs: int
    """Of all replications, the failed ones included."""
    dimension: int
    outputs: int = 0
    """0 until the values are known."""
    generator: AnyGenerator | None = None
    design: ResolvedDesign | None = None
    """None, as is `generator`, for points without a design."""
    failed: int = 0
    """How many runs failed."""
    noisy: bool = False
    """Whether the variance of the noise is given."""
    gradients: bool = False
    """Whether derivatives are."""
    gradient_gaps: bool = False
    """Whether some of those are missing."""
    cheaper: tuple["DataShape", ...] = ()
    """The runs of cheaper models."""

    @classmethod
    def of_design(cls, generator: AnyGenerator, design: ResolvedDesign, outputs: int = 0) -> Self:
        return cls(design.count * (design.replications or 1), design.dimension, outputs, generator, design)

    @classmethod
    def of(cls, data: "Observations") -> Self:
        points, (runs, outputs) = data.point_set, data.values.shape
        generator, design = (None, None) if points is None else (points.generator, points.design)
        failed, noisy = int(data.failed.sum()), data.noise is not None
        gaps = data.gradients is not None and bool(np.isnan(data.gradients).any())
        beside = data.gradients is not None, gaps, tuple(map(DataShape.of, data.cheaper))
        return cls(runs, data.domain.dimension, outputs, generator, design, failed, noisy, *beside)

    def grown(self, runs: int) -> Self:
        """With so many more runs at other points than the design's."""
        return replace(self, runs=self.runs + runs, generator=None, design=None) if runs else self

    def continued(self, rows: ResolvedDesign) -> Self:
        """With the runs on the design's next rows."""
        runs = self.runs + rows.count * (rows.replications or 1)
        return replace(self, runs=runs, design=self.design and joined(self.design, rows))


class FitOptions(Model):
    """The settings of one method, with no data. A subclass narrows `method` to one name."""

    implementation: ClassVar[str]
    """`module:class` of its `base.Method`, which is imported only when it is needed."""
    version: ClassVar[int] = 1
    """Of the algorithm. Raising it stops the reuse of earlier results."""

    method: str

    def estimate_cost(self, shape: DataShape) -> Cost:
        """What a fit to such data costs. Raises `InvalidRequest` if the method cannot fit them."""
        raise NotImplementedError

    def canonical(self) -> dict[str, Any]:
        """JSON that is equal for options that give the same fit, however they are spelled."""
        return self.model_dump(mode="json")


def check_length(name: str, given: Any, length: int, each: str) -> None:
    """Refuse a list that does not have one number for each dimension, or output."""
    if isinstance(given, tuple) and len(given) != length:
        raise InvalidRequest(
            f"{name}: needs one number, or one for each of {length} {each}, not {len(given)}"
        )
