"""From the unit cube to what a design asks for (transform, measure, dtype), and back."""

from typing import Any

import numpy as np
import numpy.typing as npt
from scipy.special import ndtr

from lowdisc.backend import Array, Backend
from lowdisc.errors import InvalidRequest
from lowdisc.points.brownian import Interpolation, PrincipalComponents
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.normal import normal_quantiles


def tent(backend: Backend, x: Array) -> None:
    """Replace x by 1 − |2x − 1|, without rounding."""
    backend.xp.minimum(x, 1 - x, out=x)
    x *= 2


class Uniform:
    """lower + (upper − lower) u, kept inside the box whatever the rounding."""

    def __init__(self, backend: Backend, design: ResolvedDesign) -> None:
        self._xp = backend.xp
        self._scaled = (design.lower, design.upper) != ((0,), (1,))
        # Adding 0 turns −0 into 0, since libraries differ in which of the two `clip` prefers.
        self._lower, upper = np.broadcast_arrays(np.array(design.lower) + 0.0, np.array(design.upper) + 0.0)
        with np.errstate(over="ignore"):
            self._width = upper - self._lower
            least, most = self._lower.astype(design.dtype), upper.astype(design.dtype)
            finite = np.isfinite(self._width) & np.isfinite(least) & np.isfinite(most)
            # Only the tent of an exact ½ is 1, and reaches `upper`.
            closed = design.transform == "tent" and design.seed is None
            least = np.where(least < self._lower, np.nextafter(least, np.inf), least)
            most = np.where(most > upper if closed else most >= upper, np.nextafter(most, -np.inf), most)
        for bad, problem in (
            (self._width <= 0, "lower must be less than upper"),
            (~finite, f"both, and their difference, must be finite in {design.dtype}"),
            (least > most, f"no {design.dtype} lies between them; use float64"),
        ):
            if bad.any():
                j = int(bad.argmax())
                raise InvalidRequest(
                    f"lower, upper: in dimension {j + 1} they are {self._lower[j]} and {upper[j]}, "
                    f"but {problem}"
                )
        self._box = [self._xp.asarray(array) for array in (self._lower, self._width, least, most)]

    def apply(self, out: Array, unit: Array) -> None:
        lower, width, least, most = self._box
        if self._scaled:
            unit *= width
            unit += lower
        out[...] = unit
        self._xp.clip(out, least, most, out=out)

    def invert(self, x: npt.NDArray[Any]) -> npt.NDArray[Any]:
        return np.asarray((x - self._lower) / self._width)


class Chebyshev:
    """−cos(πu), which has the density 1/(π√(1 − x²)) on [−1, 1]."""

    def __init__(self, backend: Backend) -> None:
        self._xp = backend.xp

    def apply(self, out: Array, unit: Array) -> None:
        unit -= 0.5
        unit *= np.pi
        out[...] = self._xp.sin(unit, out=unit)

    def invert(self, x: npt.NDArray[Any]) -> npt.NDArray[Any]:
        return np.asarray(np.arcsin(x) / np.pi + 0.5)


class Gaussian:
    """Standard normal coordinates, or the Brownian path that they drive."""

    def __init__(self, backend: Backend, design: ResolvedDesign) -> None:
        self._backend = backend
        self._path: Interpolation | PrincipalComponents | None = None
        if design.construction == "pca":
            self._path = PrincipalComponents(backend, design.dimension)
        elif design.construction is not None:
            self._path = Interpolation(backend, design.dimension, design.construction == "bridge")

    def apply(self, out: Array, unit: Array) -> None:
        direct = out.dtype == np.float64
        result = out if direct and self._path is None else self._backend.xp.empty_like(unit)
        normal_quantiles(self._backend, result, unit)
        if self._path is not None:
            normals, result = result, out if direct else unit
            self._path.apply(result, normals)
        if not direct:
            out[...] = result

    def invert(self, x: npt.NDArray[Any]) -> npt.NDArray[Any]:

        return np.asarray(ndtr(x if self._path is None else self._path.invert(x)))


Measure = Uniform | Chebyshev | Gaussian
"""`apply(out, unit)` maps rows of the unit cube to `out` and may overwrite them; `invert` maps back."""


def make_measure(backend: Backend, design: ResolvedDesign) -> Measure:
    if design.measure == "uniform":
        return Uniform(backend, design)
    return Chebyshev(backend) if design.measure == "chebyshev" else Gaussian(backend, design)
