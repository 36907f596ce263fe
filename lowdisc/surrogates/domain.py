"""The user's own coordinates, and the way from them to the unit cube."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from lowdisc.arrays import Floats
from lowdisc.backend import get_backend
from lowdisc.errors import InvalidRequest
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.measures import make_measure

# Points that were rounded may lie this far outside, relative to the box.
_SLACK = 1e-7
# The normal quantile and the slope of the arcsine are finite this far inside the cube.
EDGE = 2.0**-53


class Domain:
    """Where a design's points lie. The tent transform is not undone: it maps the cube onto itself."""

    def __init__(self, design: ResolvedDesign) -> None:
        self.design = design
        self.dimension = design.dimension
        self._measure = make_measure(get_backend(), design.model_copy(update={"dtype": "float64"}))
        bound = 1 if design.measure == "chebyshev" else np.inf
        self.lower = np.broadcast_to(design.lower or -bound, self.dimension).astype(float)
        self.upper = np.broadcast_to(design.upper or bound, self.dimension).astype(float)

    def check(self, x: Floats, field: str = "x") -> Floats:
        """`x`, of shape (count, dimension), or an error that names the first row outside the domain."""
        if x.min() >= self.lower.max() and x.max() <= self.upper.min():
            return x
        slack = _SLACK * (self.upper - self.lower)
        outside = (x < self.lower - slack) | (x > self.upper + slack)
        if outside.any():
            row, j = divmod(int(outside.argmax()), self.dimension)
            raise InvalidRequest(
                f"{field}: in row {row} (counting from 0), coordinate {j + 1} is {x[row, j]}, "
                f"outside the design's range, {self.lower[j]:g} to {self.upper[j]:g}; "
                "a surrogate cannot extrapolate"
            )
        return np.asarray(np.clip(x, self.lower, self.upper))

    def check_design(self, other: ResolvedDesign) -> None:
        """Refuse a design whose points can lie outside the domain."""
        if other.dimension != self.dimension:
            raise InvalidRequest(
                f"design.dimension: must be the surrogate's, {self.dimension}, not {other.dimension}"
            )
        theirs = Domain(other)
        if (outside := (theirs.lower < self.lower) | (theirs.upper > self.upper)).any():
            j = int(outside.argmax())
            raise InvalidRequest(
                f"design: its coordinate {j + 1} runs from {theirs.lower[j]:g} to {theirs.upper[j]:g}, but "
                f"the surrogate's from {self.lower[j]:g} to {self.upper[j]:g}; give it the same measure"
            )

    def to_unit(self, x: Floats) -> Floats:
        """The points of the closed unit cube that the design's measure maps to `x`."""
        return np.asarray(np.clip(self._measure.invert(x), 0, 1))

    def pull_back(self, unit: Floats, gradient: Floats) -> Floats:
        """A gradient (count, outputs, dimension) at the points `unit` of the cube, with respect to x."""
        if self.design.measure == "uniform":
            return np.asarray(gradient / (self.upper - self.lower))
        inside = np.clip(unit, EDGE, 1 - EDGE)[:, None, :]
        if self.design.measure == "chebyshev":
            return np.asarray(gradient / (np.pi * np.sin(np.pi * inside)))
        gradient = gradient * np.exp(-(ndtri(inside) ** 2) / 2) / np.sqrt(2 * np.pi)
        return np.asarray(gradient if self.design.measure == "normal" else gradient @ self._whitening.T)

    @cached_property
    def _whitening(self) -> Floats:
        """A Brownian path times this matrix gives the normal numbers that drive it."""
        small = 2.0**-10 / np.sqrt(self.dimension)
        return np.asarray(ndtri(self._measure.invert(small * np.eye(self.dimension))) / small)
