"""What the dense solvers ask for. A family is a subclass of `Kernel`, listed in `gp/families.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from math import isqrt
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar, cast

import numpy as np
from scipy.linalg import block_diag

from lowdisc.backend import Array, Backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.domain import Measures

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Tensor

# A block of a kernel matrix has about so many entries, and so stays in a core's cache.
_BLOCK = 1 << 15
_TIE = 10.0
# What is prepared for some centres is kept if it is about as small as their matrix, or as so many numbers.
_REMEMBERED = 1 << 16

_Prepared = TypeVar("_Prepared")

Tile = tuple[slice, slice]
"""Some rows and columns of a matrix."""


def _slices(count: int, step: int) -> Iterator[slice]:
    return (slice(begin, min(begin + step, count)) for begin in range(0, count, step))


class Prior(NamedTuple):
    """A normal prior on some hyperparameters, and their bounds. Where these are equal, one is fixed."""

    mean: Floats
    precision: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def shared(
        cls, count: int, mean: float, sd: float, between: float, bounds: tuple[float, float]
    ) -> "Prior":
        """For `count` alike: their common level is `mean` ± `sd`, and each differs from it by ± `between`."""
        precision = (np.eye(count) - sd**2 / (between**2 + count * sd**2)) / between**2
        return cls(np.full(count, mean), precision, np.full(count, bounds[0]), np.full(count, bounds[1]))

    @classmethod
    def single(cls, mean: float, sd: float, bounds: tuple[float, float]) -> "Prior":
        return cls.shared(1, mean, 0, sd, bounds)

    @classmethod
    def joined(cls, *parts: "Prior") -> "Prior":
        """Of independent parts, one after the other."""
        means, precisions, lowers, uppers = zip(*parts, strict=True)
        return cls(np.hstack(means), block_diag(*precisions), np.hstack(lowers), np.hstack(uppers))

    def tie(self, first: list[int], second: list[int]) -> None:
        """Hold these hyperparameters close to those, one by one."""
        for one, other in ((first, second), (second, first)):
            self.precision[one, one] += _TIE
            self.precision[one, other] -= _TIE


class Kernel(ABC):
    """A covariance function K(y, y′) at unit scale, with given hyperparameters θ.

    Points are device arrays (count, dimension) in standard coordinates: a bounded input lies in [−1, 1],
    and an unbounded one is standard normal.
    """

    family: ClassVar[str]
    """Its name in a request, in a result and in a stored surrogate."""

    def __init__(
        self, parameters: Floats, dimension: int, measure: Measures, backend: Backend, resolution: int = 1
    ) -> None:
        self.parameters, self.dimension, self.measure, self.backend = parameters, dimension, measure, backend
        self.resolution = resolution
        """A kernel that is a truncated series keeps so many times its usual number of terms."""
        self._remembered: tuple[Array, Any] = None, None

    def remembered(self, centres: Array, prepare: Callable[[Array], _Prepared]) -> _Prepared:
        """`prepare(centres)`, which is kept for the next call with that array, as predictions make it."""
        known, prepared = self._remembered
        if known is not centres:
            prepared = prepare(centres)
            small = 4 * len(centres) * self.work() <= max(len(centres) ** 2, _REMEMBERED)
            self._remembered = (centres, prepared) if small else (None, None)
        return cast(_Prepared, prepared)

    def at(self, parameters: Floats) -> Self:
        """The same kernel with other hyperparameters."""
        return type(self)(parameters, self.dimension, self.measure, self.backend, self.resolution)

    def finer(self, runs: int) -> Self:
        """For thousands of runs, which resolve more detail."""
        resolution = 2 if runs <= 8192 else 4
        return type(self)(self.parameters, self.dimension, self.measure, self.backend, resolution)

    @classmethod
    @abstractmethod
    def starts(cls, dimension: int) -> list[Floats]:
        """Hyperparameters from which to maximise the likelihood."""

    @abstractmethod
    def prior(self) -> Prior:
        """Of the hyperparameters."""

    def of_input(self, j: int) -> list[int]:
        """The places of the hyperparameters, if any, that say how much input j matters, and how smoothly."""
        return []

    def refinements(self, y: Array, weights: Array) -> list[Self]:
        """Richer kernels to try next, given the coefficients (n,) of a fit with this one."""
        return []

    @abstractmethod
    def rows(self, a: Array, b: Array) -> Callable[[Tile], Array]:
        """What gives a tile of K(a, b)."""

    @abstractmethod
    def diagonal(self, y: Array) -> Array:
        """K(y_i, y_i)."""

    @abstractmethod
    def derivatives(self, y: Array, inverse: Array, weights: Array) -> tuple[Array, Array]:
        """tr(inverse · ∂K/∂θ), of shape (parameters,), and ∂K/∂θ · weights, of shape (parameters, n).

        The likelihood passes the inverse of the runs' covariance, and its product with their values.
        """

    @abstractmethod
    def gradient(self, a: Array, b: Array, weights: Array) -> Array:
        """Of K(a, b) · weights with respect to a, in the shape of a."""

    def onnx(self, a: "Tensor", b: Floats, weights: Floats) -> "Tensor":
        """K(a, b) · weights in an ONNX graph, for a family that has one."""
        raise InvalidRequest(f"format: the family {self.family} has no ONNX form; take npz")

    @abstractmethod
    def importance(self) -> Floats:
        """A weight for each input, which the result reports as `gamma`."""

    def work(self) -> float:
        """About how many multiply-adds one entry takes. By default an exponential of a distance."""
        return 40.0 + self.dimension / 4

    @property
    def _block(self) -> int:
        return _BLOCK * max(1, self.backend.width // 8)

    def each_block(self, count: int, length: int, visit: Callable[[slice], None]) -> None:
        """Call `visit` on each block of rows, on all cores."""
        blocks = _slices(count, max(32, self._block // length))
        self.backend.map(visit, blocks, count * length * self.work() / 8)

    def _each_band(self, count: int, length: int, visit: Callable[[slice, int], None]) -> None:
        """Likewise for bands of rows, with the width of their tiles. Squarish ones multiply fastest."""
        height = max(1, min(count, max(isqrt(self._block // 2), self._block // length)))
        bands = reversed(list(_slices(count, height)))  # The longest rows of a triangle first.
        cost = count * length * self.work() / 8
        self.backend.map(lambda band: visit(band, self._block // height), bands, cost)

    def matrix(self, a: Array, b: Array) -> Array:
        """K(a, b)."""
        out, tile = self.backend.xp.empty((len(a), len(b))), self.rows(a, b)

        def visit(band: slice, width: int) -> None:
            for columns in _slices(band.stop if b is a else len(b), width):
                out[band, columns] = tile((band, columns))
            if b is a and band.start:
                out[: band.start, band] = out[band, : band.start].T

        self._each_band(len(a), len(b), visit)
        return out

    def apply(self, a: Array, b: Array, weights: Array) -> Array:
        """K(a, b) · weights, without holding the matrix."""
        return self._times(self.rows(a, b), len(a), weights)

    def _times(self, tile: Callable[[Tile], Array], count: int, weights: Array) -> Array:
        """The matrix of these tiles, which has `count` rows, times the weights."""
        out = self.backend.xp.zeros((count, *weights.shape[1:]))

        def visit(band: slice, width: int) -> None:
            for columns in _slices(len(weights), width):
                out[band] += tile((band, columns)) @ weights[columns]

        self._each_band(count, len(weights), visit)
        return out
