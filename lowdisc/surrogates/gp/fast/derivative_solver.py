"""Korobov's kernel between the values and the derivatives of a periodic function, on a lattice.

Each of the (1 + dimension)² blocks of the covariance matrix is circulant. So the FFT leaves one small matrix
for each frequency, and a solve takes O(n log n). With the derivatives' transforms divided by i, those
matrices are real. Arrays have the kind of observation on their last axis but one: the value, and then the
derivative with respect to each coordinate of the unit cube.
"""

from functools import cached_property

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.spectral.groups import PointGroup
from lowdisc.surrogates.spectral.kernel import InvariantKernel
from lowdisc.surrogates.spectral.solver import EPSILON
from lowdisc.surrogates.spectral.weights import KernelWeights

# The nugget is so many times the rounding of the eigenvalues.
_ROUNDING = 4


class DerivativeSolver:
    """For the kernel Π_j F_j, with F_j = 1 + γ_j ω_α(x_j − x′_j) and α ≥ 2, at unit scale."""

    def __init__(self, group: PointGroup, alpha: int, gamma: Floats) -> None:
        self.group, self.alpha, self.gamma, self._xp = group, alpha, gamma, group.backend.xp
        self.kernel = InvariantKernel(group, np.full(len(gamma), alpha), KernelWeights(gamma[:, None], None))
        self._phases = self._xp.asarray(np.append(1, np.full(len(gamma), 1j)))[:, None]

    @cached_property
    def nodes(self) -> Array:
        """The lattice's points, of shape (dimension, n)."""
        return self._xp.stack([self.group.coordinate(j) for j in range(self.group.dimension)])

    def factors(self, gaps: Array) -> tuple[Array, Array, Array]:
        """F, F′/F and F″/F at differences of points (…, dimension, n)."""
        t = gaps - self._xp.floor(gaps)
        q, turn = t * (1 - t), 1 - 2 * t
        value, slope, half_bend = 0, 0, 0
        for coefficients in self._xp.asarray(self.kernel.table[:, self.alpha :: -1].T.copy())[:, :, None]:
            value, slope, half_bend = value * q + coefficients, slope * q + value, half_bend * q + slope
        value = value + 1
        return value, slope * turn / value, 2 * (half_bend * turn**2 - slope) / value

    @cached_property
    def _at_offsets(self) -> tuple[Array, Array, Array, Array]:
        """K and `factors`, between each point and point 0."""
        factors, slopes, bends = self.factors(self.nodes - self.nodes[:, :1])
        return factors.prod(axis=0), factors, slopes, bends

    def _columns(self, a: int) -> Array:
        """The first columns of the blocks (a, 0) … (a, a)."""
        kernel, _, slopes, bends = self._at_offsets
        if not a:
            return kernel[None]
        first = kernel * slopes[a - 1]
        return self._xp.vstack([first, -first * slopes[: a - 1], -kernel * bends[a - 1]])

    @cached_property
    def whitening(self) -> Array:
        """L⁻¹ for each frequency's matrix L Lᵀ, of shape (bins, kinds, kinds). The matrices are too nearly
        singular for their inverses to be of use."""
        xp, group, kinds = self._xp, self.group, self.group.dimension + 1
        out = xp.zeros((kinds, kinds, group.bins))
        for a in range(kinds):
            columns = self._columns(a)
            spectra = group.forward(columns)
            row = xp.vstack([spectra[0].imag, spectra[1:].real]) if a else spectra.real
            nugget = _ROUNDING * EPSILON * max(group.n, 64) * columns[a, 0]
            # Row a of L, and from it that of L⁻¹.
            lower = xp.einsum("ijh,jh->ih", out[:a, :a], row[:a])
            out[a, :a], out[a, a] = -xp.einsum("ih,ijh->jh", lower, out[:a, :a]), 1
            out[a] /= xp.sqrt(xp.maximum(row[a] - (lower * lower).sum(axis=0), 0) + nugget)
        return xp.ascontiguousarray(out.transpose(2, 0, 1))

    @cached_property
    def value_precisions(self) -> Array:
        """For each frequency, the values' entry of the inverse matrix."""
        return (self.whitening[:, :, 0] ** 2).sum(axis=1)

    def forward(self, observations: Array) -> Array:
        """The transforms of arrays (…, kinds, n), as real arrays (…, bins, kinds, 2)."""
        spectra = (self.group.forward(observations) / self._phases).swapaxes(-1, -2)
        return self._xp.stack([spectra.real, spectra.imag], axis=-1)

    def coefficients(self, spectra: Array) -> Array:
        """A⁻¹ y of shape (kinds, n), from y's transform."""
        solved = self.whitening.swapaxes(1, 2) @ (self.whitening @ spectra)
        return self.group.inverse((solved[..., 0] + 1j * solved[..., 1]).T * self._phases)

    def rows(self, unit: Floats) -> Array:
        """The covariances of the values at these points with the observations: (points, kinds, n)."""
        factors, slopes, _ = self.factors(self._xp.asarray(unit)[:, :, None] - self.nodes)
        kernel = factors.prod(axis=1)[:, None]
        return self._xp.concatenate([kernel, -kernel * slopes], axis=1)

    def whitened(self, unit: Floats) -> Array:
        """Of shape (bins, kinds, points, 2), such that the products of two points' parts sum to kᵀ A⁻¹ k′."""
        group, spectra = self.group, self.forward(self.rows(unit))
        white = self.whitening @ spectra.transpose(1, 2, 0, 3).reshape(group.bins, group.dimension + 1, -1)
        white *= self._xp.sqrt(group.multiplicity / group.n)[:, None, None]
        return white.reshape(*white.shape[:2], len(unit), 2)

    def variances(self, unit: Floats) -> Array:
        """The posterior variance at these points, as a sum over the frequencies: (bins, points)."""
        white, prior = (
            self.whitened(unit),
            self.group.multiplicity / self.whitening[:, 0, 0] ** 2 / self.group.n,
        )
        left = prior[:, None] - self._xp.einsum("hkpr,hkpr->hp", white, white)
        return self._xp.maximum(left, EPSILON * prior[:, None])

    @property
    def precision(self) -> float:
        """Of a value, given all observations at the other points. The derivatives at its own point are
        uncorrelated with it even then, by symmetry."""
        return float(self.value_precisions @ self.group.multiplicity) / self.group.n

    @property
    def integral_variance(self) -> float:
        return max(1 - self.group.n * float(self.value_precisions[0]), EPSILON)

    def loss(self, spectra: Array) -> tuple[float, Floats]:
        """Minus twice the log-likelihood for each observation, with the scale profiled out and less a
        constant, and its gradient with respect to log γ."""
        xp, group, root = self._xp, self.group, self.whitening
        white, count = root @ spectra, group.n * (group.dimension + 1)
        misfit = max(float((white * white).sum(axis=(1, 2)) @ group.multiplicity), 1e-300)
        determinant = -2 * float(xp.log(xp.einsum("hkk->hk", root)).sum(axis=1) @ group.multiplicity)
        solved = root.swapaxes(1, 2) @ white
        adjoint = root.swapaxes(1, 2) @ root / count - solved @ solved.swapaxes(1, 2) / misfit
        # A block is proportional to γ_j if it has a derivative in j, and otherwise has the factor F_j.
        everywhere, own = xp.zeros(group.n), xp.zeros((group.dimension, group.n))
        for a in range(group.dimension + 1):
            weights = adjoint[:, a, : a + 1].T * (2.0 * group.n + 0j)
            weights[0] *= 1j if a else 1
            weights[a] /= 2
            terms = group.inverse(weights) * self._columns(a)
            everywhere += terms.sum(axis=0)
            if a:
                own[a - 1] += terms.sum(axis=0)
                own[: a - 1] += terms[1:a]
        factors = self._at_offsets[1]
        gradient = (everywhere - (everywhere - own) / factors).sum(axis=1)
        return float(np.log(misfit / group.n / count) + determinant / count), group.backend.to_host(gradient)
