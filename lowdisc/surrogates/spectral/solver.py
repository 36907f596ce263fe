"""Linear algebra with A = kernel matrix + nugget · I, which the design's transform diagonalises.

All is at unit scale. The kernel's constant touches frequency 0 alone, and is kept apart: its prior variance
is 1 if the mean is known, and infinite otherwise. A trend with the basis matrix B has a flat prior on its
coefficients (universal kriging), so that the values' precision matrix is Q = A⁻¹ − A⁻¹ B (Bᵀ A⁻¹ B)⁻¹ Bᵀ A⁻¹.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.spectral.groups import Integers
from lowdisc.surrogates.spectral.kernel import InvariantKernel

EPSILON = 2.0**-52

# Polynomials with the same jumps look almost alike to a smooth kernel. This keeps their matrix definite.
_RIDGE = 1e-11
_BLOCK = 1 << 19


def nugget_floor(kernel: InvariantKernel) -> float:
    """The size of the rounding errors in the eigenvalues."""
    return EPSILON * max(kernel.group.n, 64) * max(kernel.peak, 1e-30)


def power(spectra: Array) -> Array:
    """The squared magnitudes."""
    return spectra.real**2 + spectra.imag**2 if spectra.dtype.kind == "c" else spectra**2


class FastSolution(NamedTuple):
    """The posterior mean is prior mean + offset + trend · b(x) + Σ a_i k(x, x_i). Rows are outputs."""

    residual: Array
    """The transform of the values less the trend. Times `FastSolver.inverse` it is that of a."""
    offset: Floats
    trend: Floats


class FastSolver:
    """Solves with one kernel and nugget in O(n log n). `basis` is a trend's `spectra`."""

    def __init__(
        self, kernel: InvariantKernel, nugget: float, known_mean: bool, basis: Array | None = None
    ) -> None:
        self.kernel, self.nugget = kernel, nugget
        self.basis: Array = basis
        self.group = group = kernel.group
        self._xp, self._host = group.backend.xp, group.backend.to_host
        self.eigenvalues = kernel.eigenvalues + nugget
        self._rest = float(self.eigenvalues[0])
        self.eigenvalues[0] += group.n
        self.inverse = 1 / self.eigenvalues
        self._share = group.n / (group.n + self._rest) if known_mean else 1.0
        """How much of the values' mean the constant takes."""
        if not known_mean:
            self.inverse[0] = 0
        self.metric = self.inverse * group.multiplicity / group.n
        """uᵀ A⁻¹ v is Σ metric · Re(û v̂*)."""

    @cached_property
    def whitening(self) -> Floats:
        """L⁻¹, where L Lᵀ = Bᵀ A⁻¹ B. Its first k rows and columns serve the first k terms."""
        basis, root = self.basis, self._xp.sqrt(self.metric)
        matrix, step = self._xp.zeros((len(basis), len(basis))), max(1024, _BLOCK // len(basis))
        for begin in range(0, self.group.bins, step):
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
        return self._xp.repeat(self.metric, 1 + (self.group.kind == "lattice"))

    def _project(self, spectra: Array) -> Floats:
        """vᵀ A⁻¹ B for each row v̂ of `spectra`."""
        weighted = (spectra * self.metric).view(np.float64)
        return np.asarray(self._host(weighted @ self.basis.view(np.float64).T))

    def _combine(self, coefficients: Floats) -> Array:
        """The transforms of B c, for each row c."""
        basis = self.basis[: coefficients.shape[1]]
        return (self._xp.asarray(coefficients) @ basis.view(np.float64)).view(basis.dtype)

    def solve(self, spectra: Array, terms: int | None = None) -> FastSolution:
        """For the transforms of values less their prior mean, with the trend's first `terms`, or all."""
        trend = np.zeros((len(spectra), 0))
        if self.basis is not None and terms != 0:
            whitening = self.whitening[:terms, :terms]
            trend = self._project(spectra)[:, :terms] @ whitening.T @ whitening
            spectra = spectra - self._combine(trend)
        return FastSolution(spectra, self._host(spectra[:, 0].real) * self._share / self.group.n, trend)

    def leverages(self, terms: slice) -> Array:
        """These rows of L⁻¹ Bᵀ A⁻¹. Q = A⁻¹ less their outer products gives a = Q y."""
        return self.group.inverse(self._combine(self.whitening[terms, : terms.stop]) * self.inverse)

    def leverages_at(self, rows: Integers) -> Floats:
        """These columns of all `leverages`, in the shape (rows, terms)."""
        out = np.zeros((len(rows), 0 if self.basis is None else len(self.basis)))
        for terms in self.group.batches(out.shape[1], 4):
            out[:, terms] = self._host(self.leverages(terms)[:, self._xp.asarray(rows)]).T
        return out

    @cached_property
    def precision_row(self) -> Floats:
        """The entries of A⁻¹, by the `difference` of their row and column."""
        return np.asarray(self._host(self.group.symmetric(self.inverse)) / self.group.n)

    def precision_block(self, rows: Integers, columns: Integers) -> Floats:
        """The entries of A⁻¹ at these natural indices, which broadcast."""
        return self.precision_row[self.group.difference(rows, columns)]

    def precisions(self, sizes: list[int]) -> list[Array]:
        """The diagonal of Q, the inverse leave-one-out variance, for trends of these rising sizes."""
        whole = float(self.metric.sum())
        found, left, done = [], self._xp.full(self.group.n, whole), 0
        step = max(1, 4 * _BLOCK // self.group.n)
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
        """L⁻¹ times each row of `remainder`, less what the constant explains of the trend's terms."""
        means = self._host(self.basis[:, 0].real) * self._share / self.group.n
        return np.asarray((remainder - means) @ self.whitening.T)

    def variance(self, prior: Floats, spectra: Array) -> Floats:
        """The posterior variance but for the trend's part, from the transforms of the kernel rows."""
        parts = spectra.view(np.float64)
        explained = self._host(self._xp.einsum("ij,ij,j->i", parts, parts, self._metric_by_part))
        constant = self._share * (self._rest - 2 * self._host(spectra[:, 0].real)) / self.group.n
        return np.asarray(np.maximum(prior - explained + constant, 8 * EPSILON * prior))

    def covariance_matrix(self, prior: Floats, spectra: Array) -> Floats:
        """As `variance`, between all the points."""
        scaled = (spectra * self._xp.sqrt(self.metric)).view(np.float64)
        sums = self._host(spectra[:, 0].real)
        constant = self._share * (self._rest - sums - sums[:, None]) / self.group.n
        return np.asarray(prior - self._host(scaled @ scaled.T) + constant)

    def integral_variance(self) -> float:
        """The posterior variance of the function's mean over the cube."""
        variance = self._share * self._rest / self.group.n
        if self.basis is not None:
            variance += float((self.whiten(np.zeros(len(self.basis))) ** 2).sum())
        return variance

    def data_weights(self, spectra: Array) -> Array:
        """A⁻¹ k_x for kernel rows with these transforms, the constant included."""
        return self.group.inverse(spectra * self.inverse) + self._share / self.group.n
