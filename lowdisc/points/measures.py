"""From the unit cube to what a design asks for (transform, measure, dtype), and back."""

from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt
import scipy

from lowdisc.backend import Array, Backend
from lowdisc.errors import InvalidRequest
from lowdisc.generators.sampling import kernels
from lowdisc.generators.sampling.segments import Segments
from lowdisc.points.brownian import make_path
from lowdisc.points.joint import JointDistribution
from lowdisc.points.normal import normal_quantiles
from lowdisc.points.sine import sine

if TYPE_CHECKING:
    from lowdisc.points.design import ResolvedDesign


def tent(backend: Backend, x: Array) -> None:
    """Replace the contiguous x by 1 − |2x − 1|, without rounding."""
    backend.launch(kernels.tent, x.size, x.reshape(-1))


class Box:
    """The uniform distribution on a box: lower + (upper − lower) u, kept inside whatever the rounding."""

    def __init__(self, backend: Backend, design: "ResolvedDesign") -> None:
        box = np.empty((4, design.dimension))
        # Adding 0 turns −0 into 0, since devices differ in which of the two `min` prefers.
        box[1], box[3] = design.lower, design.upper
        box[1::2] += 0.0
        self._width, self._lower, upper = box[0], box[1], box[3].copy()
        with np.errstate(over="ignore"):
            box[0] = upper - self._lower
            least, most = box[1::2].astype(design.dtype)
            finite = np.isfinite(self._width) & np.isfinite(least) & np.isfinite(most)
            # Only the tent of an exact ½ is 1, and reaches `upper`.
            closed = design.transform == "tent" and design.seed is None
            box[2] = np.nextafter(least, np.inf, out=least, where=least < self._lower)
            box[3] = np.nextafter(most, -np.inf, out=most, where=most > upper if closed else most >= upper)
        for bad, problem in (
            (self._width <= 0, "lower must be less than upper"),
            (~finite, f"both, and their difference, must be finite in {design.dtype}"),
            (least > most, f"no {design.dtype} lies between them; use float64"),
        ):
            if bad[j := int(bad.argmax())]:
                raise InvalidRequest(
                    f"lower, upper: in dimension {j + 1} they are {self._lower[j]} and {upper[j]}, "
                    f"but {problem}"
                )
        self._segments = Segments(backend, design.dimension, design.count * (design.replications or 1))
        self._box = self._segments.tile(backend.xp.asarray(box))

    def apply(self, x: Array) -> None:
        self._segments.launch(kernels.into_box, x[None], 0, self._box)

    def invert(self, x: npt.NDArray[Any]) -> npt.NDArray[Any]:
        return np.asarray((x - self._lower) / self._width)


class Chebyshev:
    """The Chebyshev (arcsine) distribution: −cos(πu), which has the density 1/(π√(1 − x²)) on [−1, 1]."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def apply(self, x: Array) -> None:
        sine(self._backend, x, 0.5, -0.25)

    def invert(self, x: npt.NDArray[Any]) -> npt.NDArray[Any]:
        return np.asarray(np.arcsin(x) / np.pi + 0.5)


class Gaussian:
    """Standard normal coordinates, or the Brownian path that they drive."""

    def __init__(self, backend: Backend, design: "ResolvedDesign") -> None:
        self._backend = backend
        self._path = design.construction and make_path(backend, design.dimension, design.construction)

    def apply(self, x: Array) -> None:
        normal_quantiles(self._backend, x)
        if self._path:
            self._path.apply(x, x.copy())

    def invert(self, x: npt.NDArray[Any]) -> npt.NDArray[Any]:
        return np.asarray(scipy.special.ndtr(self._path.invert(x) if self._path else x))

    def pull_back(self, gradient: npt.NDArray[Any]) -> npt.NDArray[Any]:
        """A gradient with respect to the normal numbers, as one with respect to the coordinates."""
        return self._path.pull_back(gradient) if self._path else gradient


Measure = Box | Chebyshev | Gaussian | JointDistribution
"""`apply` maps contiguous rows of the unit cube in place, as doubles that the dtype may then round.
`invert` maps back, on the host."""


def make_measure(backend: Backend, design: "ResolvedDesign") -> Measure:
    if inputs := design.input_set:
        return JointDistribution(backend, inputs, design.dtype)
    if design.measure == "uniform":
        return Box(backend, design)
    return Chebyshev(backend) if design.measure == "chebyshev" else Gaussian(backend, design)
