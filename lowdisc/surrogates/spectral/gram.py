"""Linear algebra with A = kernel matrix + nugget · I, at unit scale, and with a trend's basis B.

The kernel's constant touches frequency 0 alone, and is kept apart: its prior variance is 1 if the mean
is known, and infinite otherwise. The trend's coefficients have a flat prior.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.spectral.covariance import Covariance

EPSILON = 2.0**-52

# Polynomials with the same jumps look almost alike to a smooth kernel. This keeps their matrix definite.
_RIDGE = 1e-11
_BLOCK = 1 << 19


def nugget_floor(covariance: Covariance) -> float:
    """The size of the rounding errors in the eigenvalues."""
    return EPSILON * max(covariance.pairing.n, 64) * max(covariance.peak, 1e-30)


def power(spectra: Array) -> Array:
    return spectra.real**2 + spectra.imag**2 if spectra.dtype.kind == "c" else spectra**2


class Solution(NamedTuple):
    """The posterior mean is prior mean + offset + trend · b(x) + Σ a_i k(x, x_i). Rows are outputs."""

    residual: Array
    """The transform of the values less the trend. Times `Gram.inverse` it is that of a."""
    offset: Floats
    trend: Floats


class Gram:
    def __init__(
        self, covariance: Covariance, nugget: float, known_mean: bool, basis: Array | None = None
    ) -> None:
        """`basis` is the trend's `spectra`."""
        self.covariance, self.nugget = covariance, nugget
        self.basis: Array = basis
        self.pairing = pairing = covariance.pairing
        self._xp, self._host = pairing.backend.xp, pairing.backend.to_host
        self.eigenvalues = covariance.eigenvalues + nugget
        self._rest = float(self.eigenvalues[0])
        self.eigenvalues[0] += pairing.n
        self.inverse = 1 / self.eigenvalues
        self._share = pairing.n / (pairing.n + self._rest) if known_mean else 1.0
        """How much of the values' mean the constant takes."""
        if not known_mean:
            self.inverse[0] = 0
        self.metric = self.inverse * pairing.multiplicity / pairing.n
        """uᵀ A⁻¹ v is Σ metric · Re(û v̂*)."""

    @cached_property
    def whitening(self) -> Floats:
        """L⁻¹, where L Lᵀ = Bᵀ A⁻¹ B. Its first k rows and columns serve the first k terms."""
        basis, root = self.basis, self._xp.sqrt(self.metric)
        matrix, step = self._xp.zeros((len(basis), len(basis))), max(1024, _BLOCK // len(basis))
        for begin in range(0, self.pairing.bins, step):
            block = (basis[:, begin : begin + step] * root[begin : begin + step]).view(np.float64)
            matrix += block @ block.T
        matrix = self._host(matrix)
        # A term can be constant on a small design. It then gets the coefficient 0.
        sizes = np.sqrt(np.maximum(matrix.diagonal(), EPSILON * matrix.diagonal().max() + 1e-300))
        factor = np.linalg.cholesky(matrix / sizes / sizes[:, None] + _RIDGE * np.eye(len(basis)))
        return np.asarray(dtrtri(factor, lower=1)[0] / sizes)

    @cached_property
    def _metric_by_part(self) -> Array:
        """For a spectrum's real and imaginary parts in turn, where it has both."""
        return self._xp.repeat(self.metric, 1 + (self.pairing.family == "lattice"))

    def _project(self, spectra: Array) -> Floats:
        """vᵀ A⁻¹ B for each row v̂ of `spectra`."""
        weighted = (spectra * self.metric).view(np.float64)
        return np.asarray(self._host(weighted @ self.basis.view(np.float64).T))

    def _combine(self, coefficients: Floats) -> Array:
        """The transforms of B c, for each row c."""
        basis = self.basis[: coefficients.shape[1]]
        return (self._xp.asarray(coefficients) @ basis.view(np.float64)).view(basis.dtype)

    def solve(self, spectra: Array, terms: int | None = None) -> Solution:
        """For the transforms of values less their prior mean, with the trend's first `terms`, or all."""
        trend = np.zeros((len(spectra), 0))
        if self.basis is not None and terms != 0:
            whitening = self.whitening[:terms, :terms]
            trend = self._project(spectra)[:, :terms] @ whitening.T @ whitening
            spectra = spectra - self._combine(trend)
        return Solution(spectra, self._host(spectra[:, 0].real) * self._share / self.pairing.n, trend)

    def leverages(self, terms: slice) -> Array:
        """These rows of L⁻¹ Bᵀ A⁻¹. Q = A⁻¹ less their outer products gives a = Q y."""
        return self.pairing.inverse(self._combine(self.whitening[terms, : terms.stop]) * self.inverse)

    def precisions(self, sizes: list[int]) -> list[Array]:
        """The diagonal of Q, the inverse leave-one-out variance, for trends of these rising sizes."""
        whole = float(self.metric.sum())
        found, left, done = [], self._xp.full(self.pairing.n, whole), 0
        step = max(1, 4 * _BLOCK // self.pairing.n)
        for size in sizes:
            for begin in range(done, size, step):
                rows = self.leverages(slice(begin, min(begin + step, size)))
                left -= (rows * rows).sum(axis=0)
            found.append(self._xp.maximum(left, 1e-9 * whole))
            done = size
        return found

    def unexplained(self, spectra: Array, basis: Floats) -> Floats:
        """L⁻¹ (b(x) − Bᵀ A⁻¹ k_x), for kernel rows with these transforms and the trend's terms there."""
        return self.whiten(basis - self._project(spectra))

    def whiten(self, remainder: Floats) -> Floats:
        """As `unexplained`, from all but the constant's part of it."""
        means = self._host(self.basis[:, 0].real) * self._share / self.pairing.n
        return np.asarray((remainder - means) @ self.whitening.T)

    def variance(self, prior: Floats, spectra: Array) -> Floats:
        """The posterior variance but for the trend's part, from the transforms of the kernel rows."""
        parts = spectra.view(np.float64)
        explained = self._host(self._xp.einsum("ij,ij,j->i", parts, parts, self._metric_by_part))
        constant = self._share * (self._rest - 2 * self._host(spectra[:, 0].real)) / self.pairing.n
        return np.asarray(np.maximum(prior - explained + constant, 8 * EPSILON * prior))

    def covariance_matrix(self, prior: Floats, spectra: Array) -> Floats:
        """As `variance`, between all the points."""
        scaled = (spectra * self._xp.sqrt(self.metric)).view(np.float64)
        sums = self._host(spectra[:, 0].real)
        constant = self._share * (self._rest - sums - sums[:, None]) / self.pairing.n
        return np.asarray(prior - self._host(scaled @ scaled.T) + constant)

    def integral_variance(self) -> float:
        variance = self._share * self._rest / self.pairing.n
        if self.basis is not None:
            variance += float((self.whiten(np.zeros(len(self.basis))) ** 2).sum())
        return variance

    def data_weights(self, spectra: Array) -> Array:
        """A⁻¹ k_x for kernel rows with these transforms, the constant included."""
        return self.pairing.inverse(spectra * self.inverse) + self._share / self.pairing.n
