"""The user's own coordinates, and the way from them to the unit cube."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from lowdisc.backend import get_backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.points.design import MEASURE_FIELDS, ResolvedDesign
from lowdisc.points.inputs import Inputs
from lowdisc.points.joint import EDGE as EDGE
from lowdisc.points.joint import JointDistribution
from lowdisc.points.marginals import Discrete
from lowdisc.points.measures import Gaussian, Measure, make_measure
from lowdisc.points.scales import Scales

# Points that were rounded may lie this far outside, relative to the box.
_SLACK = 1e-7
# Without a design, predictions reach this far beyond the points' box, relative to it.
_MARGIN = 0.5

Measures = str | tuple[str, ...]
"""The measure of a family of orthogonal polynomials: one name for all inputs, or one for each."""


def _one_or_each(names: list[str]) -> Measures:
    return names[0] if len(set(names)) == 1 else tuple(names)


class Domain:
    """The inputs' range and distribution. The tent transform is not undone: it maps the cube onto itself.

    It is a design's measure or, for points without a design, the uniform one on their box.
    Named inputs have the subclass `InputDomain`, with or without a design.
    """

    inputs: Inputs | None = None

    def __init__(self, lower: Floats, upper: Floats, design: ResolvedDesign | None = None) -> None:
        self.lower, self.upper, self.design = lower, upper, design
        self.dimension = len(lower)
        self.measure: Measures = "uniform" if design is None else design.measure
        """That of the polynomials in the inputs' standard coordinates, in which the dense kernels work."""
        self.cube_measure: Measures = self.measure
        """That of the polynomials in the coordinates of the unit cube, for the fast family's trend."""

    @staticmethod
    def of_inputs(inputs: Inputs) -> "InputDomain":
        return InputDomain(inputs)

    @classmethod
    def of_design(cls, design: ResolvedDesign) -> "Domain":
        if inputs := design.input_set:
            return InputDomain(inputs, design)
        bound = 1 if design.measure == "chebyshev" else np.inf
        lower = np.broadcast_to(design.lower or -bound, design.dimension).astype(float)
        return cls(lower, np.broadcast_to(design.upper or bound, design.dimension).astype(float), design)

    @classmethod
    def around(cls, x: Floats) -> "Domain":
        """The box of the points (runs, dimension). A coordinate that never varies gets a narrow range."""
        lower, upper = x.min(axis=0), x.max(axis=0)
        pad = (lower == upper) * _SLACK * np.where(lower == 0, 1, abs(lower))
        return cls(lower - pad, upper + pad)

    @property
    def is_box(self) -> bool:
        """Whether it is only the box of some points, with no distribution given."""
        return self.design is None and self.inputs is None

    def measure_fields(self) -> dict[str, Any]:
        """The fields with which a `Design` has this distribution, `dimension` among them."""
        if self.design is not None:
            return {name: getattr(self.design, name) for name in ("dimension", *MEASURE_FIELDS)}
        return {
            "dimension": self.dimension,
            **dict(self.inputs or {"lower": self.lower, "upper": self.upper}),
        }

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """Of where a surrogate predicts. Points never reach the ends of the range they were drawn from,
        so without a design the limits lie beyond their box."""
        if not self.is_box:
            return self.lower, self.upper
        margin = _MARGIN * (self.upper - self.lower)
        return self.lower - margin, self.upper + margin

    def check(self, x: Floats, field: str = "x") -> Floats:
        """`x`, of shape (count, dimension), or an error that names the first row outside the limits."""
        lower, upper = self.limits
        if x.min() >= lower.max() and x.max() <= upper.min():
            return x
        slack = _SLACK * (upper - lower)
        outside = (x < lower - slack) | (x > upper + slack)
        if outside.any():
            row, j = divmod(int(outside.argmax()), self.dimension)
            where = "far outside the fitted points'" if self.design is None else "outside the design's"
            raise InvalidRequest(
                f"{field}: in row {row} (counting from 0), coordinate {j + 1} is {x[row, j]}, "
                f"{where} range, {self.lower[j]:g} to {self.upper[j]:g}; a surrogate cannot extrapolate"
            )
        return np.asarray(np.clip(x, lower, upper))

    def check_design(self, other: ResolvedDesign) -> None:
        """Refuse a design whose points can lie outside the domain."""
        if other.dimension != self.dimension:
            raise InvalidRequest(
                f"design.dimension: must be the surrogate's, {self.dimension}, not {other.dimension}"
            )
        if (
            self.inputs
            and other.inputs
            and (names := self.inputs.names) != [one.name for one in other.inputs]
        ):
            raise InvalidRequest(f"design.inputs: must be the surrogate's, in its order: {', '.join(names)}")
        theirs, (lower, upper) = Domain.of_design(other), self.limits
        if (outside := (theirs.lower < lower) | (theirs.upper > upper)).any():
            j = int(outside.argmax())
            raise InvalidRequest(
                f"design: its coordinate {j + 1} runs from {theirs.lower[j]:g} to {theirs.upper[j]:g}, but "
                f"the surrogate's from {self.lower[j]:g} to {self.upper[j]:g}; give it the same measure"
            )

    def to_unit(self, x: Floats) -> Floats:
        """The points of the closed unit cube that the measure maps to `x`. Beyond a box they leave it."""
        if self.design is None:
            return np.asarray((x - self.lower) / (self.upper - self.lower))
        return np.asarray(np.clip(self._measure.invert(x), 0, 1))

    def from_unit(self, unit: Floats) -> Floats:
        """The inputs' values at points (count, dimension) of the unit cube."""
        if self.design is None:
            return np.asarray(self.lower + (self.upper - self.lower) * unit)
        self._measure.apply(x := np.array(unit, np.float64, order="C"))
        return x

    def pull_back(self, unit: Floats, gradient: Floats) -> Floats:
        """A gradient (count, outputs, dimension) at the points `unit` of the cube, with respect to x."""
        if self.measure == "uniform":
            return np.asarray(gradient / (self.upper - self.lower))
        inside = np.clip(unit, EDGE, 1 - EDGE)[:, None, :]
        if self.measure == "chebyshev":
            return np.asarray(gradient / (np.pi * np.sin(np.pi * inside)))
        assert isinstance(self._measure, Gaussian)
        return self._measure.pull_back(gradient * np.exp(-(ndtri(inside) ** 2) / 2) / np.sqrt(2 * np.pi))

    @cached_property
    def _measure(self) -> Measure:
        assert self.design is not None
        return make_measure(get_backend(), self.design.model_copy(update={"dtype": "float64"}))


class InputDomain(Domain):
    """That of named inputs. Its limits are their supports, and a discrete one takes only its values."""

    inputs: Inputs

    def __init__(self, inputs: Inputs, design: ResolvedDesign | None = None) -> None:
        lower, upper = np.array([one.support for one in inputs.inputs]).T
        super().__init__(lower, upper, design)
        self.inputs, self.joint = inputs, JointDistribution(get_backend(), inputs)
        self.scales = Scales(self.joint.marginals)
        self.measure = _one_or_each(self.scales.measures)
        by_unit = [one.is_flat for one in self.joint.marginals]
        for j in self.joint.correlated:
            by_unit[j] = False
        self.cube_measure = _one_or_each(["uniform" if flat else "normal" for flat in by_unit])

    def check(self, x: Floats, field: str = "x") -> Floats:
        allowed = np.clip(x, self.lower, self.upper)
        slack = _SLACK * np.maximum(abs(allowed), self.scales.spreads)
        for j, one in enumerate(self.joint.marginals):
            if isinstance(one, Discrete):
                allowed[:, j] = one.values[one.nearest(x[:, j])]
        if (outside := abs(x - allowed) > slack).any():
            row, j = divmod(int(outside.argmax()), self.dimension)
            problem = f"outside its range, {self.lower[j]:g} to {self.upper[j]:g}"
            if isinstance(self.joint.marginals[j], Discrete):
                problem = f"not one of its values, of which the nearest is {allowed[row, j]:g}"
            raise InvalidRequest(
                f"{field}: in row {row} (counting from 0), `{self.inputs.names[j]}` is {x[row, j]}, {problem}"
            )
        return np.asarray(allowed)

    def to_unit(self, x: Floats) -> Floats:
        return self.joint.invert(x)

    def from_unit(self, unit: Floats) -> Floats:
        self.joint.apply(x := np.array(unit, np.float64))
        return x

    def pull_back(self, unit: Floats, gradient: Floats) -> Floats:
        return self.joint.pull_back(self.from_unit(unit), gradient)
