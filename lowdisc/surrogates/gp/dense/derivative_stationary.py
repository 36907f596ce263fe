"""The stationary family between values and derivatives, whose rows `derivative_kernels.py` describes.

An observation has the coordinates t, and either c = 1 for a value or the direction v = ∂t/∂y_j for a
derivative. With Δ = t − t′, the kernel φ of r² = |Δ|², and R, S and T each −2 ∂/∂r² of the one before,

    K = c c′ φ + R (c Δ·v′ − c′ Δ·v + v·v′) − S (Δ·v) (Δ·v′)

Matérn's 3/2 kernel is left out, since its functions' derivatives are as rough as Brownian paths.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.gp.dense.kernel import Prior, Tile
from lowdisc.surrogates.gp.dense.stationary import StationaryKernel

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Tensor

# The log of a₃, at which its term is below the rounding of the others.
_ABSENT = -40.0


class _Placed(NamedTuple):
    """Observations in the kernel's coordinates."""

    t: Array
    v: Array
    c: Array

    def part(self, rows: slice) -> "_Placed":
        return _Placed(self.t[rows], self.v[rows], self.c[rows])


def _products(a: _Placed, b: _Placed) -> tuple[Array, Array, Array, Array, Array]:
    """Δ·v, Δ·v′, and what multiplies φ, R and −S."""
    ours = (a.v * a.t).sum(axis=1)[:, None] - a.v @ b.t.T
    theirs = a.t @ b.v.T - (b.v * b.t).sum(axis=1)
    first = a.v @ b.v.T + a.c[:, None] * theirs - ours * b.c
    return ours, theirs, a.c[:, None] * b.c, first, ours * theirs


class StationaryDerivatives(StationaryKernel):
    @classmethod
    def starts(cls, dimension: int) -> list[Floats]:
        return [np.append([start[0], _ABSENT], start[2:]) for start in super().starts(dimension)]

    def prior(self) -> Prior:
        prior = super().prior()
        prior.mean[1] = prior.lower[1] = prior.upper[1] = _ABSENT
        return prior

    def _along(self, y: Array) -> Array:
        """For each observation and input, whether it is the derivative with respect to that input."""
        xp = self.backend.xp
        return (
            y[:, -1:] == xp.arange(self.dimension) if y.shape[1] > self.dimension else xp.zeros(y.shape, bool)
        )

    def _placed(self, y: Array) -> _Placed:
        (u, slope, _), along = self._bent(y[:, : self.dimension]), self._along(y)
        return _Placed(u @ self._mixing, (slope * along) @ self._mixing, 1.0 - along.any(axis=1))

    def _profiles(self, squares: Array) -> tuple[Array, Array, Array, Array, Array]:
        """exp(−r²/2), which is the Gaussian part of φ, R, S and T alike; s; and Matérn's φ, R and S."""
        gauss, s, decay = self._terms(squares)
        five, _, b = np.exp(self.parameters[:3]).tolist()
        decay *= five
        return gauss, s, decay * (1 + s * (1 + s / 3)), decay * (1 + s) * (b * b / 3), decay * (b**4 / 3)

    def rows(self, a: Array, b: Array) -> Callable[[Tile], Array]:
        rows, columns = self._placed(a), self._placed(b)
        squares = self._squares(self._halves(rows.t)[0], self._halves(columns.t)[1])

        def block(tile: Tile) -> Array:
            left, right = rows.part(tile[0]), columns.part(tile[1])
            gauss, _, value, rate, bend = self._profiles(squares(*tile))
            if a.shape[1] == self.dimension:
                theirs = left.t @ right.v.T - (right.v * right.t).sum(axis=1)
                return (1 + gauss + value) * right.c + (gauss + rate) * theirs
            *_, both, first, second = _products(left, right)
            return (1 + gauss + value) * both + (gauss + rate) * first - (gauss + bend) * second

        return block

    def diagonal(self, y: Array) -> Array:
        placed, (five, _, b) = self._placed(y), np.exp(self.parameters[:3]).tolist()
        return (2 + five) * placed.c + (1 + five * b * b / 3) * (placed.v**2).sum(axis=1)

    def _moves(self, y: Array, placed: _Placed) -> tuple[Array, Array, Array, Array]:
        """Each hyperparameter moves one column of t and of v, and ω also the ridges. These are the changes
        of t and v, and the columns that change, in the order ℓ, ω, the ridges, and ω through each ridge."""
        xp, d, along = self.backend.xp, self.dimension, self._along(y)
        u, slope, turned = self._bent(y[:, :d])
        omega = xp.asarray(self._bends)
        base = 1 + xp.tanh(omega) * xp.clip(y[:, :d], -1, 1)
        turned_slope = (1 - xp.tanh(omega) ** 2) / (omega * base**2) - slope / omega
        ridges, lengths = range(d, placed.t.shape[1]), self._mixing.diagonal()

        def changes(bent: Array, turn: Array) -> Array:
            through = [turn * self._mixing[:, r] for r in ridges]
            return xp.hstack([bent * lengths, turn * lengths, *(bent for _ in ridges), *through])

        columns = xp.asarray(
            np.concatenate([np.tile(np.arange(d), 2), *[np.repeat(np.array(ridges, int), d)] * 2])
        )
        moves = changes(u, turned), changes(slope * along, turned_slope * along)
        return *moves, placed.t[:, columns], placed.v[:, columns]

    def derivatives(self, y: Array, inverse: Array, weights: Array) -> tuple[Array, Array]:
        xp, n, d, placed = self.backend.xp, len(y), self.dimension, self._placed(y)
        mu, nu, t, v = self._moves(y, placed)
        b_squared, w = float(np.exp(2 * self.parameters[2])), weights[:, None]
        squares, own = self._squares(*self._halves(placed.t)), xp.zeros((2, 3, n))
        traces, vectors = xp.empty(mu.shape), xp.empty(mu.shape)
        # For one column, ∂K/∂t = −Δ A + v′ B + v C and ∂K/∂v = Δ C + v′ R, where C = −Bᵀ. The others'
        # moves act through the transposes.
        for_a = xp.hstack([w, t * w, mu * w, t * mu * w])
        for_b = xp.hstack([v * w, (v * mu + t * nu) * w, nu * w])
        for_c, for_r = xp.hstack([w, t * w, mu * w]), xp.hstack([v * w, nu * w])

        def visit(part: slice) -> None:
            gauss, s, value, rate, bend = self._profiles(squares(part))
            ours, theirs, both, first, second = _products(placed.part(part), placed)
            by_ratio = (bend * s * s) * (-(1 + s) / b_squared**2) * both
            by_ratio += bend * ((2 + s * (2 - s)) / b_squared * first - (4 - s) * second)
            for i, matrix in (0, value * both + rate * first - bend * second), (2, by_ratio):
                own[0, i, part] = xp.einsum("ij,ij->i", matrix, inverse[part])
                own[1, i, part] = matrix @ weights
            third = gauss + bend * b_squared / xp.maximum(s, 1e-4)
            rate, bend = gauss + rate, gauss + bend
            a = rate * both + bend * first - third * second
            b, c = rate * placed.c[part, None] - bend * ours, -rate * placed.c - bend * theirs
            t0, v0, mu0, nu0 = t[part], v[part], mu[part], nu[part]
            a_w, a_t, a_mu, a_both = _split(a @ for_a, 1, 3)
            b_v, b_both, b_nu = xp.split(b @ for_b, 3, axis=1)
            c_w, c_t, c_mu = _split(c @ for_c, 1, 2)
            r_v, r_nu = xp.split(rate @ for_r, 2, axis=1)
            vectors[part] = mu0 * (a_t - t0 * a_w + b_v + v0 * c_w) + nu0 * (t0 * c_w - c_t + r_v)
            vectors[part] += t0 * (a_mu + b_nu) - a_both - b_both + v0 * (r_nu - c_mu)
            a, b, c, rate = (matrix * inverse[part] for matrix in (a, b, c, rate))
            a_sum, c_sum = a.sum(axis=1)[:, None], c.sum(axis=1)[:, None]
            traces[part] = mu0 * (a @ t - t0 * a_sum + b @ v + v0 * c_sum) + nu0 * (
                t0 * c_sum - c @ t + rate @ v
            )

        self.each_block(n, n, visit)
        found = xp.column_stack([2 * traces.sum(axis=0), vectors.T]).reshape(-1, d, n + 1)
        kept = len(self._by_input)
        found[1] += found[kept:].sum(axis=0)
        found = xp.vstack([xp.column_stack([own[0].sum(axis=1), own[1]]), found[:kept].reshape(-1, n + 1)])
        return found[:, 0], found[:, 1:]

    def _slopes(self, a: Array, b: Array, weights: Array) -> Array:
        t, right = self._placed(a[:, : self.dimension]).t, self._placed(b)
        out, squares = (
            self.backend.xp.empty(t.shape),
            self._squares(self._halves(t)[0], self._halves(right.t)[1]),
        )

        def visit(part: slice) -> None:
            gauss, _, _, rate, bend = self._profiles(squares(part))
            theirs = t[part] @ right.v.T - (right.v * right.t).sum(axis=1)
            pull = ((gauss + rate) * right.c + (gauss + bend) * theirs) * weights
            out[part] = (
                pull @ right.t - pull.sum(axis=1)[:, None] * t[part] + ((gauss + rate) * weights) @ right.v
            )

        self.each_block(len(a), len(b), visit)
        return out @ self._mixing.T

    def onnx(self, a: "Tensor", b: Floats, weights: Floats) -> "Tensor":
        graph, (five, _, ratio) = a.graph, np.exp(self.parameters[:3]).tolist()
        t, v, c = map(self.backend.to_host, self._placed(self.backend.xp.asarray(b)))
        centres, directions, values = map(graph.constant, (t, v * weights[:, None], c * weights))

        def at(point: "Tensor") -> "Tensor":
            gaps = point - centres
            squares = (gaps * gaps).sum(1)
            s, gauss = graph.apply("Sqrt", squares) * ratio, graph.apply("Exp", squares * -0.5)
            decay = graph.apply("Exp", -s) * five
            terms = (1 + gauss + decay * (1 + s * (1 + s / 3))) * values
            both: Tensor = terms + (gauss + decay * (1 + s) * (ratio**2 / 3)) * (gaps * directions).sum(1)
            return both.sum(0)

        return graph.each_row(self._onnx_coordinates(a), at)

    def work(self) -> float:
        return 1.5 * super().work()


def _split(columns: Array, first: int, parts: int) -> list[Array]:
    """The `first` columns, and the rest in equal `parts`."""
    width = (columns.shape[1] - first) // parts
    return [
        columns[:, :first],
        *(columns[:, first + i * width : first + (i + 1) * width] for i in range(parts)),
    ]
