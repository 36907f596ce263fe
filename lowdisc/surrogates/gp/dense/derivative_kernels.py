"""The dense kernels between values and derivatives of a function.

An observation is a row (y, j): the derivative at y with respect to input j or, for j = −1, the value. Points
without that last column are values. The covariance of two observations is K(y, y′), differentiated in
either argument as they say.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.gp.dense.derivative_polynomial import PolynomialDerivatives
from lowdisc.surrogates.gp.dense.derivative_stationary import StationaryDerivatives
from lowdisc.surrogates.gp.dense.kernel import Kernel, Prior, Tile

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Tensor


class DerivativeKernel(Kernel):
    """A family's kernel between observations, plus noise on the derivatives.

    Its hyperparameters are the family's, and then for each input the log of that noise's variance. So
    derivatives that do not suit the values, as a rough adjoint solver gives them, count for less.
    """

    _kind: ClassVar[type[Kernel]]

    @cached_property
    def _exact(self) -> Kernel:
        return self._kind(self.parameters[: -self.dimension], self.dimension, self.measure, self.backend)

    @classmethod
    def starts(cls, dimension: int) -> list[Floats]:
        return [np.append(start, np.full(dimension, -6.0)) for start in cls._kind.starts(dimension)]

    def prior(self) -> Prior:
        return Prior.joined(self._exact.prior(), Prior.shared(self.dimension, -16, 10, 3, (-36, 12)))

    def of_input(self, j: int) -> list[int]:
        return self._exact.of_input(j)

    def refinements(self, y: Array, weights: Array) -> list[Self]:
        noise = self.parameters[-self.dimension :]
        return [self.at(np.append(one.parameters, noise)) for one in self._exact.refinements(y, weights)]

    def _noise(self, y: Array) -> Array:
        """Each input's part of each observation's noise, of shape (dimension, count)."""
        xp = self.backend.xp
        variances = xp.asarray(np.exp(self.parameters[-self.dimension :]))
        return (y[:, -1] == xp.arange(self.dimension)[:, None]) * variances[:, None]

    def rows(self, a: Array, b: Array) -> Callable[[Tile], Array]:
        return self._exact.rows(a, b)

    def matrix(self, a: Array, b: Array) -> Array:
        """Between some observations and themselves, it has their noise."""
        out = super().matrix(a, b)
        if b is a and a.shape[1] > self.dimension:
            out.reshape(-1)[:: len(a) + 1] += self._noise(a).sum(axis=0)
        return out

    def apply(self, a: Array, b: Array, weights: Array) -> Array:
        return self._exact.apply(a, b, weights)

    def diagonal(self, y: Array) -> Array:
        return self._exact.diagonal(y)

    def derivatives(self, y: Array, inverse: Array, weights: Array) -> tuple[Array, Array]:
        xp, noise = self.backend.xp, self._noise(y)
        traces, vectors = self._exact.derivatives(y, inverse, weights)
        return xp.concatenate([traces, noise @ inverse.diagonal()]), xp.vstack([vectors, noise * weights])

    def gradient(self, a: Array, b: Array, weights: Array) -> Array:
        return self._exact.gradient(a, b, weights)

    def onnx(self, a: "Tensor", b: Floats, weights: Floats) -> "Tensor":
        return self._exact.onnx(a, b, weights)

    def importance(self) -> Floats:
        return self._exact.importance()

    def work(self) -> float:
        return self._exact.work()


class _Polynomial(DerivativeKernel):
    family, _kind = "polynomial", PolynomialDerivatives


class _Stationary(DerivativeKernel):
    family, _kind = "stationary", StationaryDerivatives


DERIVATIVE_KERNELS: dict[str, type[DerivativeKernel]] = {"polynomial": _Polynomial, "stationary": _Stationary}
"""By the family."""
