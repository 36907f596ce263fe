"""The polynomial family: a weighted product kernel over the measure's orthonormal polynomials p_k.

    K(y, y′) = Π_j (1 + k_j) + Σ_j δ_j k_j,     k_j = Σ_(k ≥ 1) s_jk p_k(y_j) p_k(y′_j),
    s_jk = γ_j exp(−ρ_j (k − 1)) k^−β η_j^[k even]

γ_j says how much input j matters, δ_j how much more it does alone, ρ_j and β how smooth its effect is,
and η_j whether that is even or odd.
"""

from collections.abc import Callable
from functools import cached_property, partial, reduce
from operator import imul, mul
from typing import TYPE_CHECKING

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.common.polynomials import derivatives, polynomials, recurrence
from lowdisc.surrogates.gp.dense.kernel import Kernel, Prior, Tile

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Tensor

_MAX_DEGREE = 32
# Far from the points a polynomial of high degree explodes, so each is held within this size. Hermite's stay
# below it for |y| < 6, which the tails of a summary reach.
LARGEST = 1e4
# Degrees with a smaller s_jk change no digit of the kernel.
_NEGLIGIBLE = 1e-17
# Above this mean degree, matrix products take longer than the passes over their results.
_HIGH_DEGREE = 24


def _product(left: list[Array], right: list[Array], tile: Tile) -> Array:
    """A tile of the product of each input's Gram matrix."""
    rows, columns = tile
    out = left[0][:, rows].T @ right[0][:, columns]
    for p, q in zip(left[1:], right[1:], strict=True):
        out *= p[:, rows].T @ q[:, columns]
    return out


class PolynomialKernel(Kernel):
    """Its hyperparameters are log γ, log ρ, log η and log δ, each for every input, and then β."""

    family = "polynomial"
    _values_only = True
    """Whether every feature of degree 0 is 1."""

    @classmethod
    def starts(cls, dimension: int) -> list[Floats]:
        """A smooth function that is nearly a sum, and a rough one with interactions."""
        return [
            np.append(np.repeat([np.log(gamma / dimension), rate, 0, 0], dimension), 1)
            for gamma, rate in ((0.3, 0.5), (2, -1.5))
        ]

    def prior(self) -> Prior:
        d = self.dimension
        return Prior.joined(
            Prior.shared(d, -3, 4, 4, (-36, 6)),
            Prior.shared(d, 0.3, 1, 1, (-4, 3)),
            Prior.shared(d, 0, 1, 3.5, (-14, 14)),
            Prior.shared(d, 0, 4, 2.5, (-10, 16)),
            Prior.single(1, 2, (-6, 8)),
        )

    def of_input(self, j: int) -> list[int]:
        return list(range(j, 4 * self.dimension, self.dimension))

    @cached_property
    def _spectra(self) -> Floats:
        """s_jk, of shape (dimension, degrees)."""
        gamma, rate, even, _ = self.parameters[:-1].reshape(4, -1, 1)
        k = np.arange(1, _MAX_DEGREE * self.resolution + 1)
        logs = gamma - np.exp(rate) * (k - 1) - self.parameters[-1] * np.log(k) + even * (k % 2 == 0)
        return np.asarray(np.exp(logs))

    @cached_property
    def _alone(self) -> Floats:
        """δ_j."""
        return np.exp(self.parameters[3 * self.dimension : -1])

    @cached_property
    def _degrees(self) -> list[int]:
        """The highest that counts, for each input."""
        counts = self._spectra * (1 + self._alone[:, None]) > _NEGLIGIBLE
        counts[:, 0] = True
        return list((counts.shape[1] - counts[:, ::-1].argmax(axis=1)).tolist())

    def _by_input(self, table: Array) -> list[Array]:
        """The rows that count of a table (degrees, dimension, points), each times its √s_jk."""
        table[1:] *= self.backend.xp.asarray(np.sqrt(self._spectra.T[: len(table) - 1, :, None]))
        return [table[: degree + 1, j] for j, degree in enumerate(self._degrees)]

    def _table(self, y: Array) -> Array:
        return polynomials(self.measure, y.T, max(self._degrees), self.backend.xp)

    def _features(self, y: Array) -> list[Array]:
        """For each input, √s_jk p_k from degree 0, where it is 1. Their Gram matrix is 1 + k_j."""
        table = self._table(y)
        return self._by_input(self.backend.xp.clip(table, -LARGEST, LARGEST, out=table))

    def _summands(self, features: list[Array]) -> list[Array]:
        """For each input, the features whose Gram matrix is k_j in the sum."""
        return [p[1:] for p in features]

    def _additive(self, features: list[Array]) -> Array:
        """The features whose Gram matrix is Σ_j δ_j k_j."""
        roots = np.sqrt(self._alone).tolist()
        return self.backend.xp.concatenate(
            [p * root for p, root in zip(self._summands(features), roots, strict=True)]
        )

    def _both(self, y: Array) -> tuple[list[Array], Array]:
        """The features of the product, and those of the sum."""
        return (features := self._features(y)), self._additive(features)

    def rows(self, a: Array, b: Array) -> Callable[[Tile], Array]:
        right, theirs = self.remembered(b, self._both)
        left, ours = (right, theirs) if b is a else self._both(a)

        def block(tile: Tile) -> Array:
            out = _product(left, right, tile)
            out += ours[:, tile[0]].T @ theirs[:, tile[1]]
            return out

        def from_terms(tile: Tile) -> Array:
            """Each k_j serves both parts, which halves the multiplications."""
            product, total = 1, 0
            for p, q, alone in zip(left, right, self._alone.tolist(), strict=True):
                term = p[1:, tile[0]].T @ q[1:, tile[1]]
                total += alone * term
                term += 1
                term *= product
                product = term
            return product + total

        return from_terms if self._values_only and len(ours) > _HIGH_DEGREE * self.dimension else block

    def apply(self, a: Array, b: Array, weights: Array) -> Array:
        """The sum has a low rank, so only the product needs its entries."""
        (left, ours), (right, theirs) = self._both(a), self.remembered(b, self._both)
        return self._times(partial(_product, left, right), len(a), weights) + ours.T @ (theirs @ weights)

    def diagonal(self, y: Array) -> Array:
        xp = self.backend.xp
        each = xp.stack([(p[1:] * p[1:]).sum(axis=0) for p in self._features(y)])
        return (1 + each).prod(axis=0) + xp.asarray(self._alone) @ each

    def derivatives(self, y: Array, inverse: Array, weights: Array) -> tuple[Array, Array]:
        xp, n, features = self.backend.xp, len(y), self.remembered(y, self._both)[0]
        # Each log s_jk of the product has its terms of the trace, and its vector. Both still lack a factor.
        found = [xp.empty((2, degree, n)) for degree in self._degrees]
        weighted = [p[1:] * weights for p in features]

        def visit(part: slice) -> None:
            factors = [p[:, part].T @ p for p in features]
            product = reduce(imul, factors[1:], factors[0].copy())
            for p, q, factor, out in zip(features, weighted, factors, found, strict=True):
                others = xp.divide(product, factor, out=factor)
                out[1, :, part] = q @ others.T
                others *= inverse[part]
                out[0, :, part] = p[1:] @ others.T

        self.each_block(n, n, visit)
        summands = self._summands(features)
        solved = xp.split(xp.concatenate(summands) @ inverse, np.cumsum(self._degrees).tolist())
        # The trace is column 0. The rows are for log γ, log ρ, log η, log δ and each input's part of β.
        both, k = xp.empty((5, self.dimension, 1 + n)), np.arange(1, _MAX_DEGREE * self.resolution + 1)
        chain = xp.asarray(np.array([k**0, 1 - k, k % 2 == 0, 0 * k, -np.log(k)], float))
        for j, (p, out, alone) in enumerate(zip(features, found, self._alone.tolist(), strict=True)):
            added = alone * xp.column_stack(
                [(solved[j] * summands[j]).sum(axis=1), (summands[j] @ weights)[:, None] * summands[j]]
            )
            out *= p[1:]
            both[:, j] = chain[:, : len(added)] @ (added + xp.column_stack([out[0].sum(axis=1), out[1]]))
            both[3, j] = added.sum(axis=0)
        both[1] *= xp.asarray(np.exp(self.parameters[self.dimension : 2 * self.dimension, None]))
        both = xp.vstack([*both[:4], both[4].sum(axis=0)])
        return both[:, 0], both[:, 1:]

    def gradient(self, a: Array, b: Array, weights: Array) -> Array:
        xp, table = self.backend.xp, self._table(a)
        slopes = self._by_input(derivatives(self.measure, a.T, table, xp) * (abs(table) < LARGEST))
        left, right, out = self._features(a), self.remembered(b, self._both)[0], xp.empty(a.shape)
        sums = [
            p @ weights * alone for p, alone in zip(self._summands(right), self._alone.tolist(), strict=True)
        ]

        def visit(part: slice) -> None:
            factors = [p[:, part].T @ q for p, q in zip(left, right, strict=True)]
            product = reduce(mul, factors)
            for j, factor in enumerate(factors):
                out[part, j] = (product / factor * (slopes[j][:, part].T @ right[j])) @ weights
                out[part, j] += sums[j] @ slopes[j][1:, part]

        self.each_block(len(a), len(b), visit)
        return out

    def _onnx_centres(self, b: Floats) -> tuple[Floats, Floats, Floats]:
        """s_jk p_k (dimension, degrees, centres), and each factor's 1 and δ_j, for all centres or each."""
        most = max(self._degrees)
        table = np.clip(polynomials(self.measure, b.T, most)[1:], -LARGEST, LARGEST).transpose(1, 0, 2)
        return table * self._spectra[:, :most, None], np.ones(()), self._alone[:, None]

    def onnx(self, a: "Tensor", b: Floats, weights: Floats) -> "Tensor":
        graph, most = a.graph, max(self._degrees)
        steps = recurrence(self.measure, most)
        table = [a * 0 + 1, a / steps[0]]
        for k in range(1, most):
            table.append((a * table[k] - steps[k - 1] * table[k - 1]) / steps[k])
        ours = graph.apply("Concat", *(p.reshape(0, 0, 1) for p in table[1:]), axis=2).clip(-LARGEST, LARGEST)
        theirs, ones, alone = map(graph.constant, self._onnx_centres(b))

        def at(point: "Tensor") -> "Tensor":
            each = graph.apply("Einsum", point, theirs, equation="jk,jkn->jn")
            return (((each + ones).prod(0) + (each * alone).sum(0)) * weights).sum(0)

        return graph.each_row(ours, at)

    def importance(self) -> Floats:
        return np.asarray(self._spectra.sum(axis=1))

    def work(self) -> float:
        return sum(self._degrees) / 2 + 3 * self.dimension
