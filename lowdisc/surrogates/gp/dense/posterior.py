"""A dense Gaussian process after it has met the runs."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lowdisc.backend import Array, Backend
from lowdisc.backend.dense import Cholesky
from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import Measures
from lowdisc.surrogates.gp.dense.derivative_kernels import DERIVATIVE_KERNELS, DerivativeKernel
from lowdisc.surrogates.gp.dense.kernel import Kernel
from lowdisc.surrogates.gp.dense.warping import Warping
from lowdisc.surrogates.gp.families import DENSE_FAMILIES
from lowdisc.surrogates.model.base import Arrays

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Tensor

_NUMBERS = ("centre", "scale", "nugget", "shrinkage", "floor")


def kernel_class(family: str) -> type[Kernel]:
    found: type[Kernel] = resolve_name(DENSE_FAMILIES[family])
    return found


def unwarp(warping: Warping | None, z: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The values at z, and the factor on z's standard deviation: the slope across its 95% interval."""
    if warping is None:
        return z, np.ones_like(z)
    half = np.maximum(2 * np.sqrt(variance), 1e-7)
    lower, middle, upper = warping.inverse(z + np.array([[-1], [0], [1]]) * half)[0]
    return middle, abs(upper - lower) / (2 * half)


@dataclass(frozen=True)
class Posterior:
    """Its mean is the unwarped `centre` + K(y, `centres`) · `weights`. Results are on the host."""

    kernel: Kernel
    warping: Warping | None
    centres: Array
    weights: Array
    noise: Floats
    """The given noise at the centres. Like `nugget` and `floor`, it is a variance of z over `scale`."""
    centre: float
    scale: float
    nugget: float
    shrinkage: float = 1
    """With `floor`, turns the variance given the centres alone into that of a regression on more runs."""
    floor: float = 0

    @cached_property
    def factor(self) -> Cholesky:
        """Of the centres' covariance. It is made again on loading, since it is far larger than the rest."""
        backend, nugget = self.kernel.backend, self.nugget
        while True:  # Another machine may round otherwise.
            matrix = self.kernel.matrix(self.centres, self.centres)
            matrix.reshape(-1)[:: len(matrix) + 1] += backend.xp.asarray(nugget + self.noise)
            if factor := Cholesky.of(backend, matrix):
                return factor
            if not 0 < (nugget := 4 * nugget) < np.inf:
                raise FloatingPointError("the kernel matrix is not finite")

    def _latent(self, y: Array) -> Floats:
        return np.asarray(
            self.kernel.backend.to_host(self.kernel.apply(y, self.centres, self.weights)) + self.centre
        )

    def mean(self, y: Array) -> Floats:
        z = self._latent(y)
        return self.warping.inverse(z)[0] if self.warping else z

    def _conditioned(self, y: Array) -> tuple[Floats, Floats, Array]:
        """z's mean, its variance over `scale` without the nugget, and L⁻¹ K(centres, y)."""
        host, rows = self.kernel.backend.to_host, self.kernel.matrix(y, self.centres)
        whitened = self.factor.whiten(rows.T)
        left = np.maximum(host(self.kernel.diagonal(y) - (whitened * whitened).sum(axis=0)), 0)
        return host(rows @ self.weights) + self.centre, self.shrinkage * left + self.floor, whitened

    def moments(self, y: Array, detail: float) -> tuple[Floats, Floats]:
        """The mean and the variance, if the share `detail` of the nugget belongs to the function."""
        z, variance, _ = self._conditioned(y)
        variance = self.scale * (variance + detail * self.nugget)
        mean, slope = unwarp(self.warping, z, variance)
        return mean, variance * slope**2

    def covariance(self, y: Array, detail: float) -> Floats:
        z, variance, whitened = self._conditioned(y)
        matrix = self.shrinkage * self.kernel.backend.to_host(
            self.kernel.matrix(y, y) - whitened.T @ whitened
        )
        np.fill_diagonal(matrix, variance + detail * self.nugget)
        slope = unwarp(self.warping, z, self.scale * matrix.diagonal())[1]
        return np.asarray(self.scale * matrix * np.outer(slope, slope))

    def gradient(self, y: Array) -> Floats:
        gradient = self.kernel.backend.to_host(self.kernel.gradient(y, self.centres, self.weights))
        return gradient * self.warping.inverse(self._latent(y))[1][:, None] if self.warping else gradient

    def onnx_mean(self, y: "Tensor") -> "Tensor":
        host = self.kernel.backend.to_host
        z = self.kernel.onnx(y, host(self.centres), host(self.weights)) + self.centre
        return self.warping.onnx_inverse(z) if self.warping else z

    def state(self) -> tuple[dict[str, Any], Arrays]:
        """All but the centres, which several posteriors share."""
        settings = {name: getattr(self, name) for name in _NUMBERS}
        settings |= {"family": self.kernel.family, "warping": self.warping and asdict(self.warping)}
        settings["derivatives"] = isinstance(self.kernel, DerivativeKernel)
        settings["resolution"] = self.kernel.resolution
        weights = self.kernel.backend.to_host(self.weights)
        return settings, {"parameters": self.kernel.parameters, "weights": weights, "noise": self.noise}

    @classmethod
    def restore(
        cls, settings: dict[str, Any], arrays: Arrays, centres: Array, measure: Measures, backend: Backend
    ) -> Self:
        family, derivatives = settings["family"], settings.get("derivatives", False)
        kind = DERIVATIVE_KERNELS[family] if derivatives else kernel_class(family)
        kernel = kind(
            arrays["parameters"], centres.shape[1] - derivatives, measure, backend, settings["resolution"]
        )
        warping = settings["warping"] and Warping(**settings["warping"])
        weights, numbers = backend.xp.asarray(arrays["weights"]), (settings[name] for name in _NUMBERS)
        return cls(kernel, warping, centres, weights, arrays["noise"], *numbers)
