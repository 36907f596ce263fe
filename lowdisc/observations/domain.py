"""The user's own coordinates, and the way from them to the unit cube."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from lowdisc.backend import get_backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.measures import Measure, make_measure

# Points that were rounded may lie this far outside, relative to the box.
_SLACK = 1e-7
# Without a design, predictions reach this far beyond the points' box, relative to it.
_MARGIN = 0.5
# The normal quantile and the slope of the arcsine are finite this far inside the cube.
EDGE = 2.0**-53


class Domain:
    """The inputs' range and distribution. The tent transform is not undone: it maps the cube onto itself.

    It is a design's measure or, for points without a design, the uniform one on their box.
    """

    def __init__(self, lower: Floats, upper: Floats, design: ResolvedDesign | None = None) -> None:
        self.lower, self.upper, self.design = lower, upper, design
        self.dimension = len(lower)
        self.measure = "uniform" if design is None else design.measure

    @classmethod
    def of_design(cls, design: ResolvedDesign) -> Self:
        bound = 1 if design.measure == "chebyshev" else np.inf
        lower = np.broadcast_to(design.lower or -bound, design.dimension).astype(float)
        return cls(lower, np.broadcast_to(design.upper or bound, design.dimension).astype(float), design)

    @classmethod
    def around(cls, x: Floats) -> Self:
        """The box of the points (runs, dimension). A coordinate that never varies gets a narrow range."""
        lower, upper = x.min(axis=0), x.max(axis=0)
        pad = (lower == upper) * _SLACK * np.where(lower == 0, 1, abs(lower))
        return cls(lower - pad, upper + pad)

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """Of where a surrogate predicts. Points never reach the ends of the range they were drawn from,
        so without a design the limits lie beyond their box."""
        if self.design is not None:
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

    def pull_back(self, unit: Floats, gradient: Floats) -> Floats:
        """A gradient (count, outputs, dimension) at the points `unit` of the cube, with respect to x."""
        if self.measure == "uniform":
            return np.asarray(gradient / (self.upper - self.lower))
        inside = np.clip(unit, EDGE, 1 - EDGE)[:, None, :]
        if self.measure == "chebyshev":
            return np.asarray(gradient / (np.pi * np.sin(np.pi * inside)))
        gradient = gradient * np.exp(-(ndtri(inside) ** 2) / 2) / np.sqrt(2 * np.pi)
        return np.asarray(gradient if self.measure == "normal" else gradient @ self._whitening.T)

    @cached_property
    def _measure(self) -> Measure:
        assert self.design is not None
        return make_measure(get_backend(), self.design.model_copy(update={"dtype": "float64"}))

    @cached_property
    def _whitening(self) -> Floats:
        """A Brownian path times this matrix gives the normal numbers that drive it."""
        small = 2.0**-10 / np.sqrt(self.dimension)
        return np.asarray(ndtri(self._measure.invert(small * np.eye(self.dimension))) / small)
