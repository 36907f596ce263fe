"""Weighted hyperbolic crosses: the multi-indices h with the largest γ_(supp h) Π w_j(h_j)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.spectral.groups import Integers
from lowdisc.surrogates.spectral.weights import KernelWeights


class MultiIndices(NamedTuple):
    """Multi-indices by their non-zero entries, one a row. Rows are padded at the end with zeros."""

    dimensions: Integers
    entries: Integers

    @property
    def orders(self) -> Integers:
        return np.asarray(np.count_nonzero(self.entries, axis=1), np.int64)

    def take(self, rows: Integers | slice) -> "MultiIndices":
        return MultiIndices(self.dimensions[rows], self.entries[rows])

    def gradient(self, factors: Array, slopes: Array, coefficients: Array, dimension: int) -> Floats:
        """Of Re Σ_t coefficients[o, t] Π_k factors[t, k, i], in the shape (points i, outputs o, dimension).

        `slopes` are the derivatives of the factors, each by its own variable. They are overwritten.
        """
        count, places, points = factors.shape
        for along in range(places), reversed(range(places)):
            others = np.ones((count, points), factors.dtype)
            for k in along:
                slopes[:, k] *= others
                others *= factors[:, k]
        terms, ks = np.nonzero(self.entries)
        rows = np.arange(len(coefficients))[:, None] * dimension + self.dimensions[terms, ks]
        columns = np.tile(terms * places + ks, len(coefficients))
        shape = len(coefficients) * dimension, count * places
        sums = coo_array((coefficients[:, terms].ravel(), (rows.ravel(), columns)), shape)
        return np.asarray((sums @ slopes.reshape(-1, points)).real.T).reshape(points, -1, dimension)


def _ranges(counts: Integers) -> tuple[Integers, Integers]:
    """Each i `counts[i]` times, and beside it 0 … counts[i] − 1."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def largest(weights: KernelWeights, factors: Sequence[Floats], count: int) -> MultiIndices:
    """Up to `count` multi-indices h ≠ 0, heaviest first. `factors[j]` is w_j(1) ≥ w_j(2) ≥ …

    A beam passes through the dimensions, and ranks each beginning by its best possible ending.
    """
    size, dimension = count + 1, len(factors)
    skip, take = np.ones((dimension + 1, weights.orders)), np.empty((dimension, weights.orders))
    for j in reversed(range(dimension)):
        take[j] = weights.step_back(skip[j + 1], j)
        skip[j] = np.maximum(skip[j + 1], take[j] * factors[j][0])
    terms, nodes, used = np.zeros((size, weights.orders)), np.zeros(size, np.int64), 1
    terms[0, 0] = 1
    tree, grown = [np.zeros((3, 1), np.int64)], 1  # A node is its parent, a dimension and an entry.
    for j, factor in enumerate(factors):
        kept, offered = (
            np.einsum("to,o->t", terms[:used], skip[j + 1]),
            np.einsum("to,o->t", terms[:used], take[j]),
        )
        least = kept.min() if used == size else 0.0
        parents = np.flatnonzero(offered * factor[0] > least)
        if not len(parents):
            continue
        parents = parents[np.argsort(-offered[parents], kind="stable")]
        enough = np.searchsorted(-factor, -least / offered[parents])
        owners, entries = _ranges(np.minimum(enough, size // np.arange(1, len(parents) + 1)))
        worth = np.concatenate([kept, offered[parents][owners] * factor[entries]])
        chosen = np.ones(len(worth), bool)
        if len(worth) > size:
            bar = np.partition(worth, -size)[-size]
            chosen = worth > bar
            chosen[np.flatnonzero(worth == bar)[: size - chosen.sum()]] = True
        parents, entries = parents[owners[chosen[used:]]], entries[chosen[used:]]
        slots = np.concatenate([np.flatnonzero(~chosen[:used]), np.arange(used, size)])[: len(parents)]
        tree.append(np.stack([nodes[parents], np.full(len(parents), j), entries + 1]))
        terms[slots] = weights.step(terms[parents], j) * factor[entries, None]
        nodes[slots] = grown + np.arange(len(slots))
        used, grown = min(size, len(worth)), grown + len(slots)
    nodes = nodes[np.lexsort((nodes[:used], -terms[:used].sum(axis=1)))]
    nodes, (parent, dimensions, entries) = nodes[nodes > 0][:count], np.concatenate(tree, axis=1)
    path = [nodes]
    while (nodes := parent[nodes]).any():
        path.append(nodes)
    paths = np.stack(path, axis=1)
    return MultiIndices(dimensions[paths], entries[paths])


def among(gamma: Floats, factors: Callable[[int], Floats], count: int, variables: int) -> MultiIndices:
    """`largest` for product weights, in only so many of the heaviest variables."""
    chosen = np.sort(np.argsort(-gamma, kind="stable")[:variables])
    cross = largest(KernelWeights(gamma[chosen, None]), [factors(j) for j in chosen], count)
    return MultiIndices(chosen[cross.dimensions], cross.entries)


def with_signs(cross: MultiIndices, limit: int) -> tuple[MultiIndices, Integers]:
    """The first `limit` ways to sign the entries, one of each pair ±h; and the row that each came from."""
    ends = np.minimum(np.cumsum(1 << np.minimum(cross.orders - 1, 31)), limit)
    owners, patterns = _ranges(np.diff(ends, prepend=0))
    signs = 1 - 2 * (2 * patterns[:, None] >> np.minimum(np.arange(cross.entries.shape[1]), 62) & 1)
    return MultiIndices(cross.dimensions[owners], cross.entries[owners] * signs), owners
