"""The polynomial family between values and derivatives, whose rows `derivative_kernels.py` describes.

The kernel is a product and a sum of Gram matrices of each input's polynomials. So for a derivative with
respect to input j, that input's polynomials give way to their derivatives, and the sum keeps only its term.
"""

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.common.polynomials import derivatives
from lowdisc.surrogates.gp.dense.polynomial import LARGEST, PolynomialKernel

# At the centre the factor between a value and a derivative is 0, and the kernel's derivatives divide by it.
_OFF_CENTRE = 1e-14


class PolynomialDerivatives(PolynomialKernel):
    _values_only = False

    def _table(self, y: Array) -> Array:
        xp, points = self.backend.xp, y[:, : self.dimension]
        return super()._table(xp.where(points == 0, _OFF_CENTRE, points))

    def _observed(self, y: Array) -> Array:
        """Each p_k or its derivative, of shape (degrees, dimension, count)."""
        xp, table = self.backend.xp, self._table(y)
        values = xp.clip(table, -LARGEST, LARGEST)
        if y.shape[1] == self.dimension:
            return values
        slopes = derivatives(self.measure, y[:, :-1].T, table, xp) * (abs(table) < LARGEST)
        return xp.where(y[:, -1] == xp.arange(self.dimension)[:, None], slopes, values)

    def _features(self, y: Array) -> list[Array]:
        return self._by_input(self._observed(y))

    def _in_sum(self, ones: Array) -> Array:
        """Whether each input's term of the sum counts, from the features of degree 0 (dimension, count)."""
        return (ones == 0) | ones.all(axis=0)

    def _summands(self, features: list[Array]) -> list[Array]:
        counts = self._in_sum(self.backend.xp.stack([p[0] for p in features]))
        return [p[1:] * count for p, count in zip(features, counts, strict=True)]

    def diagonal(self, y: Array) -> Array:
        xp, features = self.backend.xp, self._features(y)
        product = xp.stack([(p * p).sum(axis=0) for p in features]).prod(axis=0)
        return product + (self._additive(features) ** 2).sum(axis=0)

    def _onnx_centres(self, b: Floats) -> tuple[Floats, Floats, Floats]:
        table = self.backend.to_host(self._observed(self.backend.xp.asarray(b)))
        weighted = table[1:].transpose(1, 0, 2) * self._spectra[:, : len(table) - 1, None]
        return weighted, table[0], np.asarray(self._alone[:, None] * self._in_sum(table[0]))
