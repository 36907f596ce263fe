"""Shift-invariant kernels: Korobov's on a lattice, and the digitally shift-invariant ones on a net.

K(x, x') = Σ_u γ_u Π_(j∈u) k_j(x_j ⊖ x'_j), where k_j has the smoothness α_j. Every value here is K − 1,
without the constant of the empty set u, which keeps its digits when the weights are small.
"""

from functools import cached_property

import numpy as np
from scipy.special import zeta

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.surrogates.spectral import loops
from lowdisc.surrogates.spectral.groups import Integers, PointGroup, Words, to_words
from lowdisc.surrogates.spectral.loops import COEFFICIENTS, MIRRORED, TILE
from lowdisc.surrogates.spectral.weights import KernelWeights

LARGEST = 1e120
"""Of a kernel's value, whose square must be finite."""

_SCRATCH_NUMBERS = 1 << 26
# A net's kernel has no derivative, so its slope is taken across this part of the cube on either side.
_SECANT = 2.0**-5
# A gradient holds about so many values of one-dimensional factors at a time.
_FACTORS = 1 << 17


def _padded(rows: list[list[float]]) -> Floats:
    return np.array([row + [0] * (COEFFICIENTS - len(row)) for row in rows], float)


# Row α − 1 holds the coefficients of ω_α or K̃_α, in the forms of `loops`.
_TABLES = {
    "lattice": 2
    * zeta([[2], [4], [6], [8]])
    * _padded([[1, -6], [1, 0, -30], [1, 0, -21, -42], [1, 0, -20, -40, -30]]),
    "net": _padded([[1, -3], [3 / 2, -5 / 2, 0, 0, 0, -1], [25 / 18, 0, -43 / 18, -5, 5, 0, 1], [1]]),
}
_FORMS = {
    "lattice": np.array([loops.SHORT_BERNOULLI] * 2 + [loops.BERNOULLI] * 2),
    "net": np.array([loops.SHORT_WALSH] * 2 + [loops.WALSH, loops.WALSH_4]),
}
_PEAKS = {"lattice": _TABLES["lattice"][:, 0], "net": np.array([1, 3 / 2, 25 / 18, 407 / 294])}


def basis_weights(kind: str, alpha: int, count: int) -> Floats:
    """The kernel's coefficient at the frequencies 1 … `count`: of e^(2πihx), or of the Walsh function."""
    frequencies = np.arange(1, count + 1)
    if kind == "lattice":
        return np.asarray(frequencies ** (-2.0 * alpha))
    places = np.zeros(count)
    for _ in range(alpha):
        top = np.frexp(frequencies)[1]
        places += top
        frequencies = frequencies - (1 << top >> 1)
    return np.asarray(2 * 4**-places if alpha == 1 else 2**-places)


class InvariantKernel:
    """The kernel with these smoothnesses (dimension,) and weights, between any points and a design's."""

    def __init__(self, group: PointGroup, alpha: Integers, weights: KernelWeights) -> None:
        self.group, self.alpha, self.weights = group, alpha, weights
        self._peaks = _PEAKS[group.kind][alpha - 1]
        self.table = _TABLES[group.kind][alpha - 1]
        if weights.ratios is None:
            self.table, self._peaks = self.table * weights.gamma, self._peaks * weights.gamma[:, 0]
        self._forms = _FORMS[group.kind][alpha - 1]

    @cached_property
    def peak(self) -> float:
        """The value at x = x', which is the largest. It may be infinite."""
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self._combine(self._peaks[None])[0])

    def check(self, field: str) -> None:
        if not self.peak < LARGEST:
            raise InvalidRequest(f"{field}: with these the kernel exceeds {LARGEST:g}; let them decay")

    def peak_slopes(self) -> Floats:
        """The derivatives of log `peak` with respect to log γ_j."""
        return np.asarray(self._peaks / (1 + self._peaks) * (1 + self.peak) / self.peak)

    @cached_property
    def eigenvalues(self) -> Array:
        """Of the kernel matrix, by bin. Rounding can make them negative, so they are cut at 0."""
        origin = self.group.origin
        row = self._rows(origin, origin, self._forms, self.table, self.group.bins)[0]
        return self.group.backend.xp.maximum(self.group.symmetric(row), 0)

    def slopes(self, adjoint: Array) -> Array:
        """The derivatives of Σ_h adjoint_h Λ_h, over all n frequencies, with respect to log γ_j."""
        group, backend, xp = self.group, self.group.backend, self.group.backend.xp
        shares, scratch, cost = self._shares(-(-group.bins // TILE), 2 * group.dimension + 1)
        totals = xp.zeros(shares * group.dimension)
        along_row = group.symmetric(adjoint) * group.multiplicity
        factors = (*group.tables, backend.parameter(self._forms), backend.parameter(self.table))
        backend.launch(loops.weight_slopes, shares, totals, along_row, *factors, scratch, shares, cost=cost)
        return totals.reshape(shares, -1).sum(axis=0)

    def rows(self, unit: Floats, out: Array | None = None) -> Array:
        """The kernel between points of the unit cube and the design; under a tent, the preimages' mean."""
        return self._rows(*self.group.relative(unit), *self._user_forms, self.group.n, out=out)

    def on_torus(self, offsets: Floats) -> Array:
        """Between the points at these offsets from point 0 and the design, with no folding."""
        words = to_words(offsets)
        return self._rows(words, words, self._forms, self.table, self.group.n)

    def gradient(self, unit: Floats, coefficients: Array) -> Floats:
        """The gradient of `rows` times the coefficients (outputs, n): (points, outputs, dimension)."""
        n, dimension, backend = self.group.n, self.group.dimension, self.group.backend
        pairs = TILE * max(_FACTORS * max(1, backend.width // 16) // (dimension * TILE), 1)
        out, step = np.zeros((dimension, len(unit), len(coefficients))), max(1, pairs // n)

        def fill(first: int) -> None:
            # One array serves all blocks, since fresh pages would cost as much as the kernel.
            part, room = unit[first : first + step], backend.xp.empty((2, dimension * pairs))
            for begin in range(0, n, pairs):
                nodes = range(n)[begin : begin + pairs]
                slopes = self._factor_slopes(room, part, nodes)
                factors = self._factors(room[1], part, nodes, *self._user_forms)
                if self.weights.ratios is None:
                    others = backend.xp.empty(slopes.shape[1])
                    backend.launch(loops.times_others, len(others), slopes, factors, others, cost=dimension)
                else:
                    slopes *= backend.xp.asarray(self.weights.cofactors(backend.to_host(factors)))
                sums = backend.xp.dot(slopes.reshape(-1, len(nodes)), coefficients[:, begin : nodes.stop].T)
                out[:, first : first + step] += backend.to_host(sums).reshape(dimension, len(part), -1)

        backend.map(fill, range(0, len(unit), step), len(unit) * n * dimension)
        return out.transpose(1, 2, 0)

    def _factors(self, room: Array, unit: Floats, nodes: range, forms: Integers, table: Floats) -> Array:
        """Each variable's own kernel, in the shape (dimension, points × nodes). `nodes` begins a tile."""
        group, (high, low) = self.group, self.group.tables
        out = room[: unit.size * len(nodes)].reshape(-1, len(nodes))
        tables = high[nodes.start // TILE :], low
        self._rows(*group.relative(unit), forms, table, len(nodes), tables, out, apart=True)
        return out.reshape(group.dimension, -1)

    def _factor_slopes(self, room: Array, unit: Floats, nodes: range) -> Array:
        """The derivatives of `_factors`, in the first row of `room`."""
        if self.group.kind == "net":
            left, right = np.clip(unit - _SECANT, 0, 1), np.clip(unit + _SECANT, 0, 1)
            rise = self._factors(room[0], right, nodes, *self._user_forms)
            rise -= self._factors(room[1], left, nodes, *self._user_forms)
            by_point = rise.reshape(-1, len(nodes))
            by_point *= self.group.backend.xp.asarray(1 / (right - left).T.reshape(-1, 1))
            return rise
        table = np.zeros_like(self.table)
        table[:, :4] = -2 * np.arange(1, 5) * self.table[:, 1:5]
        table[:, 5:] = (0, 0.25, 0, -0.25) if self.group.folded else (0, 1, 0, 0)
        return self._factors(room[0], unit, nodes, np.full_like(self._forms, MIRRORED), table)

    def prior(self, unit: Floats) -> Floats:
        """The variance at these points."""
        if not self.group.folded:
            return np.full(len(unit), self.peak)
        return self._combine((self._peaks + self._bernoulli(unit)) / 2)

    def between(self, unit: Floats) -> Floats:
        """The covariance matrix of these points."""
        group, xp = self.group, self.group.backend.xp
        words, mirrors = group.relative(unit)
        blocks = []
        for begin in range(0, len(unit), TILE):
            low = group.tile(words[begin : begin + TILE])
            tables = group.origin, low
            blocks.append(self._rows(words, mirrors, *self._user_forms, low.shape[1], tables))
        return np.asarray(group.backend.to_host(xp.hstack(blocks)))

    @cached_property
    def _user_forms(self) -> tuple[Integers, Floats]:
        """The forms and the table for the user's points, which a tent design folds."""
        if not self.group.folded:
            return self._forms, self.table
        table = self.table.copy()
        table[:, 5:] = 0.5, 0, 0.5, 0
        return np.full_like(self._forms, MIRRORED), table

    def _bernoulli(self, x: Floats) -> Floats:
        return np.asarray(np.polynomial.polynomial.polyval(x * (1 - x), self.table[:, :5].T, tensor=False))

    def _combine(self, factors: Floats) -> Floats:
        """The kernel from the factors (count, dimension), which are never below −1 for product weights."""
        if self.weights.ratios is None:
            return np.asarray(np.expm1(np.log1p(factors).sum(axis=1)))
        terms = np.zeros((len(factors), self.weights.orders))
        terms[:, 0] = 1
        for j, factor in enumerate(factors.T):
            terms += factor[:, None] * self.weights.step(terms, j)
        return np.asarray(terms[:, 1:].sum(axis=1))

    def _shares(self, tiles: int, rows: int) -> tuple[int, Array, float]:
        """Divide tiles among threads: the number of shares, scratch `rows` for each, and a share's cost."""
        backend = self.group.backend
        shares = max(1, min(tiles, backend.width, _SCRATCH_NUMBERS // (rows * TILE)))
        cost = tiles * TILE * self.group.dimension * self.weights.orders / shares
        # Rows a little longer than a power of 2 do not compete for the same sets of the cache.
        return shares, backend.xp.empty((shares * rows, TILE + 16)), cost

    def _rows(
        self,
        words: Words,
        mirrors: Words,
        forms: Integers,
        table: Floats,
        length: int,
        tables: tuple[Array, Array] | None = None,
        out: Array | None = None,
        apart: bool = False,
    ) -> Array:
        backend, xp = self.group.backend, self.group.backend.xp
        out = xp.empty((len(words), length)) if out is None else out
        tiles = len(words) * -(-length // TILE)
        arrays = (words, mirrors, *(tables or self.group.tables))
        points = map(xp.ascontiguousarray, map(xp.asarray, arrays))
        common = (out, length, *points, backend.parameter(forms), backend.parameter(table))
        if apart or self.weights.ratios is None:
            cost = min(TILE, length) * len(table) / 2
            backend.launch(loops.product_rows, tiles, *common, int(apart), cost=cost)
        else:
            shares, scratch, cost = self._shares(tiles, self.weights.orders + 1)
            orders = xp.asarray(self.weights.gamma), xp.asarray(self.weights.ratios)
            backend.launch(loops.order_rows, shares, *common, *orders, scratch, shares, cost=cost)
        return out
