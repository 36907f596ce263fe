"""What the dense solvers ask for. A family is a subclass of `Kernel`, listed in `gp/families.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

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
    def rows(self, a: Array, b: Array) -> Callable[[slice], Array]:
        """What gives some rows of K(a, b)."""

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

    def _blocks(self, count: int, length: int) -> Iterator[slice]:
        """Of a matrix with `count` rows of this `length`."""
        step = max(32, _BLOCK * max(1, self.backend.width // 8) // length)
        return (slice(begin, min(begin + step, count)) for begin in range(0, count, step))

    def each_block(self, count: int, length: int, visit: Callable[[slice], None]) -> None:
        """Call `visit` on each block of rows, on all cores."""
        self.backend.map(visit, self._blocks(count, length), count * length * self.work() / 8)

    def matrix(self, a: Array, b: Array) -> Array:
        """K(a, b)."""
        out, rows = self.backend.xp.empty((len(a), len(b))), self.rows(a, b)
        self.each_block(len(a), len(b), lambda part: out.__setitem__(part, rows(part)))
        return out

    def apply(self, a: Array, b: Array, weights: Array) -> Array:
        """K(a, b) · weights, without holding the matrix."""
        out, rows = self.backend.xp.empty((len(a), *weights.shape[1:])), self.rows(a, b)
        self.each_block(len(a), len(b), lambda part: out.__setitem__(part, rows(part) @ weights))
        return out
