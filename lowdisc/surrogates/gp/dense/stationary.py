"""The stationary family: a Gaussian kernel plus two of Matérn's, in coordinates t(y) that are learned.

    K(y, y′) = 1 + exp(−r²/2) + (a₅ (1 + s + s²/3) + a₃ (1 + s)) exp(−s),     r = |t(y) − t(y′)|,  s = b r

So the data choose the smoothness. A bounded input is first bent towards its logarithm, to
u_j = log(1 + y_j tanh ω_j) / ω_j. Then t has the coordinates ℓ_j u_j, and one more, w · u, for each ridge:
a direction w along which the function varies most (Constantine's active subspace).
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from lowdisc.backend import Array, exponential
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.common.polynomials import is_bounded
from lowdisc.surrogates.gp.dense.kernel import Kernel, Prior, Tile

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Tensor

_MAX_RIDGES = 2


class _Site(NamedTuple):
    """Some points in the kernel's coordinates."""

    u: Array
    turned: Array
    """∂u/∂ω."""
    t: Array
    left: Array
    right: Array
    """The halves of r²."""


class StationaryKernel(Kernel):
    """Its hyperparameters are log a₅, log a₃ and log b, then log ℓ and ω for every input, then the ridges."""

    family = "stationary"

    @classmethod
    def starts(cls, dimension: int) -> list[Floats]:
        """Long lengths, and short ones."""
        return [
            np.append([-1, -4, 0.8], np.repeat([np.log(size / np.sqrt(dimension)), 0], dimension))
            for size in (1.5, 4)
        ]

    @cached_property
    def _by_input(self) -> Floats:
        """The rows log ℓ, ω and each ridge."""
        return self.parameters[3:].reshape(-1, self.dimension)

    def prior(self) -> Prior:
        d, bend = self.dimension, np.where(is_bounded(self.measure, self.dimension), 4.0, 0.0)
        return Prior.joined(
            Prior.single(-3, 6, (-36, 10)),
            Prior.single(-8, 8, (-36, 10)),
            Prior.single(0.5, 0.7, (-3, 5)),
            Prior.shared(d, -0.5, 2, 2, (-16, 5)),
            Prior.shared(d, 0, 0.1, 0.5, (0, 0))._replace(lower=-bend, upper=bend),
            *[Prior.shared(d, 0, 0, 2 / np.sqrt(d), (-100, 100))] * (len(self._by_input) - 2),
        )

    def of_input(self, j: int) -> list[int]:
        return [3 + j]

    def refinements(self, y: Array, weights: Array) -> list[Self]:
        """One more ridge, along the leading direction of the fit's gradients that the others leave."""
        ridges = self._by_input[2:]
        if len(ridges) >= min(_MAX_RIDGES, self.dimension - 1):
            return []
        lengths = np.exp(self._by_input[0])
        slopes = self.backend.to_host(self._slopes(y[:256], y, weights))
        # In the kernel's own metric, where a step of 1 matters equally in every input.
        slopes = slopes / lengths
        known = np.linalg.qr((ridges / lengths).T)[0]
        slopes -= slopes @ known @ known.T
        direction = np.linalg.svd(slopes, full_matrices=False)[2][0]
        parameters = np.append(self.parameters, direction * lengths)
        parameters[3 : 3 + self.dimension] -= 0.5
        return [self.at(parameters)]

    @cached_property
    def _bends(self) -> Floats:
        """ω, kept from 0."""
        return np.where(abs(self._by_input[1]) < 1e-6, 1e-6, self._by_input[1])

    def _bent(self, y: Array) -> tuple[Array, Array, Array]:
        """u, ∂u/∂y and ∂u/∂ω. Beyond ±1, u goes on straight."""
        xp = self.backend.xp
        omega = xp.asarray(self._bends)
        rho, inside = xp.tanh(omega), y.clip(-1, 1)
        base = 1 + rho * inside
        slope = rho / (omega * base)
        u = xp.log1p(rho * inside) / omega + slope * (y - inside)
        turn = (1 - rho**2) / (omega * base)
        return u, slope, turn * (inside + (y - inside) / base) - u / omega

    @cached_property
    def _mixing(self) -> Array:
        """t = u · this."""
        return self.backend.xp.asarray(np.vstack([np.diag(np.exp(self._by_input[0])), self._by_input[2:]]).T)

    def _site(self, y: Array) -> _Site:
        u, _, turned = self._bent(y)
        t = u @ self._mixing
        return _Site(u, turned, t, *self._halves(t))

    def _halves(self, t: Array) -> tuple[Array, Array]:
        """r² is the first of these for some points, times the second for others."""
        xp, squares = self.backend.xp, (t * t).sum(axis=1)
        left, right = xp.ones((len(t), t.shape[1] + 2)), xp.ones((t.shape[1] + 2, len(t)))
        left[:, :-2], left[:, -2], right[:-2], right[-1] = -2 * t, squares, t.T, squares
        return left, right

    def _squares(self, left: Array, right: Array) -> Callable[..., Array]:
        """From those halves, what gives some rows of r², or some columns of those."""
        return lambda rows, columns=slice(None): self.backend.xp.maximum(left[rows] @ right[:, columns], 0)

    def _terms(self, squares: Array) -> tuple[Array, Array, Array]:
        """exp(−r²/2), s and exp(−s)."""
        xp = self.backend.xp
        s = xp.sqrt(squares)
        s *= np.exp(self.parameters[2])
        return exponential.decay(xp, squares, 0.5), s, exponential.decay(xp, s, 1.0)

    def rows(self, a: Array, b: Array) -> Callable[[Tile], Array]:
        theirs = self.remembered(b, self._site)
        squares = self._squares((theirs if b is a else self._site(a)).left, theirs.right)
        five, three = np.exp(self.parameters[:2]).tolist()

        def block(tile: Tile) -> Array:
            out, s, decay = self._terms(squares(*tile))
            s *= (five + three) + s * (five / 3)
            s += five + three
            decay *= s
            out += decay
            out += 1
            return out

        return block

    def diagonal(self, y: Array) -> Array:
        return self.backend.xp.full(len(y), 2 + np.exp(self.parameters[:2]).sum())

    def _rate(self, gauss: Array, s: Array, decay: Array) -> Array:
        """−2 ∂K/∂r²."""
        five, three, b = np.exp(self.parameters[:3]).tolist()
        return gauss + decay * (b * b * (three + five / 3) + s * (b * b * five / 3))

    def derivatives(self, y: Array, inverse: Array, weights: Array) -> tuple[Array, Array]:
        xp, n, d = self.backend.xp, len(y), self.dimension
        u, turned, t, *halves = self.remembered(y, self._site)
        ridges = range(d, t.shape[1])
        # Each hyperparameter moves one column of t, and ω also the ridges. A `moves` column is the change
        # of its `moved` one, in the order ℓ, ω, the ridges, and ω through each ridge.
        moves = xp.hstack(
            [t[:, :d], turned * self._mixing.diagonal(), *(u for _ in ridges)]
            + [turned * self._mixing[:, r] for r in ridges]
        )
        moved = xp.hstack([t[:, :d], t[:, :d], *[t[:, r : r + 1].repeat(d, axis=1) for r in ridges] * 2])
        columns = xp.hstack([xp.ones((n, 1)), moves, moved, moves * moved]) * weights[:, None]
        sums, pulls = xp.empty(columns.shape), xp.empty((n, moves.shape[1]))
        shapes, squares = xp.empty((2, 3, n)), self._squares(*halves)

        def visit(part: slice) -> None:
            r2 = squares(part)
            gauss, s, decay = self._terms(r2)
            rate, rough = self._rate(gauss, s, decay), decay * (1 + s)
            for i, matrix in enumerate((rough, decay * s * s, (gauss - rate) * r2)):
                shapes[0, i, part] = xp.einsum("ij,ij->i", matrix, inverse[part])
                shapes[1, i, part] = matrix @ weights
            sums[part] = rate @ columns
            rate *= inverse[part]
            pulls[part] = rate @ moved - rate.sum(axis=1)[:, None] * moved[part]

        self.each_block(n, n, visit)
        of_moves, of_moved, of_both = sums[:, 1:].reshape(n, 3, -1).swapaxes(0, 1)
        vectors = (moved * of_moves + moves * of_moved - of_both - sums[:, :1] * moves * moved).T
        both = xp.column_stack([2 * (moves * pulls).sum(axis=0), vectors]).reshape(-1, d, n + 1)
        both[1] += both[2 + len(ridges) :].sum(axis=0)
        five, three = np.exp(self.parameters[:2])
        mix = xp.asarray([[five, five / 3, 0], [three, 0, 0], [0, 0, 1]])
        own = mix @ xp.column_stack([shapes[0].sum(axis=1), shapes[1]])
        both = xp.vstack([own, both[: 2 + len(ridges)].reshape(-1, n + 1)])
        return both[:, 0], both[:, 1:]

    def _slopes(self, a: Array, b: Array, weights: Array) -> Array:
        """As `gradient`, with respect to u."""
        ours, theirs = self._site(a), self.remembered(b, self._site)
        s, t = ours.t, theirs.t
        out, squares = self.backend.xp.empty(s.shape), self._squares(ours.left, theirs.right)

        def visit(part: slice) -> None:
            rate = self._rate(*self._terms(squares(part))) * weights
            out[part] = rate @ t - rate.sum(axis=1)[:, None] * s[part]

        self.each_block(len(a), len(b), visit)
        return out @ self._mixing.T

    def gradient(self, a: Array, b: Array, weights: Array) -> Array:
        return self._slopes(a, b, weights) * self._bent(a)[1]

    def _onnx_coordinates(self, a: "Tensor") -> "Tensor":
        """t."""
        graph, rho = a.graph, np.tanh(self._bends)
        inside = a.clip(-1, 1)
        step = rho * inside
        base = 1 + step
        # The second term is what rounding took from 1 + step, as ONNX has no log1p.
        u = (graph.apply("Log", base) + (step - (base - 1) + rho * (a - inside)) / base) / self._bends
        t: Tensor = u @ self.backend.to_host(self._mixing)
        return t

    def onnx(self, a: "Tensor", b: Floats, weights: Floats) -> "Tensor":
        graph, host = a.graph, self.backend.to_host
        theirs = graph.constant(host(self._site(self.backend.xp.asarray(b)).t))
        five, three, ratio = np.exp(self.parameters[:3]).tolist()

        def at(point: "Tensor") -> "Tensor":
            gaps = theirs - point
            squares = (gaps * gaps).sum(1)
            s = graph.apply("Sqrt", squares) * ratio
            rough = (five + three + s * (five + three + s * (five / 3))) * graph.apply("Exp", -s)
            terms: Tensor = (1 + graph.apply("Exp", squares * -0.5) + rough) * weights
            return terms.sum(0)

        return graph.each_row(self._onnx_coordinates(a), at)

    def importance(self) -> Floats:
        return np.asarray(self.backend.to_host((self._mixing**2).sum(axis=1)))
