"""Sobol' indices of a kernel expansion with a trend, from its leading Fourier or Walsh coefficients.

An index is a sum of squared coefficients (Parseval). The closed form in the squared kernel is not used,
since rounding destroys it for smooth kernels.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, repeat
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from lowdisc.backend import Array, get_backend
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.common.polynomials import each_measure, polynomials, variable
from lowdisc.surrogates.gp.indices import PAIRED_INPUTS, Indices
from lowdisc.surrogates.spectral.groups import Integers, PointGroup
from lowdisc.surrogates.spectral.kernel import InvariantKernel, basis_weights
from lowdisc.surrogates.spectral.multi_indices import MultiIndices, among, with_signs
from lowdisc.surrogates.spectral.solver import power
from lowdisc.surrogates.spectral.transforms import walsh_hadamard
from lowdisc.surrogates.spectral.trend import MAX_DEGREE, Trend

# So many basis functions are summed for each point of the design, between these limits.
_TERMS_A_POINT, _FEWEST_TERMS, _MOST_TERMS = 16, 1 << 11, 1 << 13
_INTERACTING, _ALONE = 128, 7
_FREQUENCIES = 1 << 11
_GRID = 1 << 15
_BLOCK = 1 << 18

MAX_PAIRED_OUTPUTS = 32
"""With more outputs, no pairs are reported."""

Groups = Sequence[Sequence[int]]


class Decomposition(NamedTuple):
    """The analysis of variance of each output's fitted mean."""

    indices: list[Indices]
    variance: Floats
    remainder: Floats
    """The variance in the basis functions that were not summed."""


@cache
def _spectrum(kind: str, alpha: int) -> tuple[Floats, Integers]:
    """The one-dimensional weights in falling order, and 0 followed by their frequencies."""
    weights = basis_weights(kind, alpha, _FREQUENCIES)
    order = np.argsort(-weights, kind="stable")
    return weights[order], np.append(0, order + 1)


@cache
def _polynomial_coefficients(kind: str, folded: bool, measure: str) -> Array:
    """Of each degree at each frequency. Negative frequencies count from the end."""
    grid = (np.arange(_GRID) + 0.5) / _GRID
    values = (
        polynomials(measure, variable(measure, 1 - abs(2 * grid - 1) if folded else grid), MAX_DEGREE) / _GRID
    )
    if kind == "lattice":
        return np.fft.fft(values) * np.exp(-1j * np.pi * np.fft.fftfreq(_GRID))
    by_digit = values.reshape(-1, *[2] * 15).transpose(0, *range(15, 0, -1)).reshape(-1, _GRID)
    return walsh_hadamard(get_backend(), by_digit)


def _leading(kernel: InvariantKernel) -> tuple[MultiIndices, Floats, Integers]:
    """The leading basis functions, their weights, and which of them differ only in signs."""
    group, gamma = kernel.group, kernel.weights.gamma[:, 0]
    lattice = group.kind == "lattice"
    tables = [_spectrum(group.kind, alpha) for alpha in range(1, 5)]
    terms = min(max(_TERMS_A_POINT * group.n, _FEWEST_TERMS), _MOST_TERMS)
    # Ranked by weights below 1, so that every main effect comes before its interactions.
    ranking, count = np.minimum(gamma, 0.5 if lattice else 1), terms // 4 if lattice else terms
    cross = among(ranking, lambda j: tables[kernel.alpha[j] - 1][0], count, _INTERACTING)
    # The other variables get their first few main effects.
    rest = np.setdiff1d(np.arange(group.dimension), cross.dimensions[cross.entries > 0])
    alone = np.zeros((2, _ALONE * len(rest), cross.entries.shape[1]), np.int64)
    alone[0, :, 0], alone[1, :, 0] = rest.repeat(_ALONE), np.tile(np.arange(1, _ALONE + 1), len(rest))
    cross = MultiIndices(*np.concatenate([alone, cross], axis=1))
    which = (kernel.alpha[cross.dimensions] - 1, cross.entries)
    factors = np.array([np.append(1, weights) for weights, _ in tables])[which]
    weights = (factors * np.where(cross.entries > 0, gamma[cross.dimensions], 1)).prod(axis=1)
    cross = MultiIndices(cross.dimensions, np.array([frequencies for _, frequencies in tables])[which])
    if not lattice:
        return cross, weights, np.arange(len(weights))
    cross, owners = with_signs(cross, terms + _ALONE * len(rest))
    return cross, weights[owners], owners


def _overlaps(group: PointGroup, cross: MultiIndices, trend: Trend) -> csr_array:
    """The inner product of each term of the trend with each basis function."""
    measures, which = np.unique(each_measure(trend.measure, group.dimension), return_inverse=True)
    tables = [_polynomial_coefficients(group.kind, group.folded, one) for one in measures.tolist()]
    table = np.stack(tables) if len(tables) > 1 else tables[0][None]
    labels = np.random.default_rng(0).integers(1 << 56, size=group.dimension)
    ours, theirs = ((labels[c.dimensions] * (c.entries != 0)).sum(axis=1) for c in (cross, trend.terms))
    terms, rows = np.nonzero(theirs[:, None] == ours)
    values = np.ones(len(rows), table.dtype)
    for inputs, degrees, frequencies in zip(*(part.T for part in trend.terms), cross.entries.T, strict=False):
        values *= table[which[inputs[terms]], degrees[terms], frequencies[rows]]
    starts = np.searchsorted(terms, np.arange(len(theirs) + 1))
    return csr_array((values.conj(), rows, starts), shape=(len(theirs), len(ours)))


def _pair_codes(terms: MultiIndices, dimension: int) -> tuple[Integers, Integers]:
    """The terms in exactly two variables j < k, and j · dimension + k for each."""
    rows = np.flatnonzero(terms.orders == 2)
    both = terms.dimensions[rows, :2]
    return rows, both.min(axis=1) * dimension + both.max(axis=1)


def _membership(terms: MultiIndices, dimension: int, pairs: Integers, groups: Groups) -> csr_array:
    """The matrix that sums the terms' variances into each index's numerator, and last into their sum.

    Its rows are: main and total by input, main and total by group, and the `pairs`, which are sorted codes.
    """
    (which, places), orders = np.nonzero(terms.entries), terms.orders
    variables = terms.dimensions[which, places]
    alone, count = orders[which] == 1, len(orders)
    rows, columns = [variables[alone], dimension + variables], [which[alone], which]
    for g, inputs in enumerate(groups, 2 * dimension):
        inside = np.bincount(which[np.isin(variables, inputs)], minlength=count)
        columns += [np.flatnonzero(inside == orders), np.flatnonzero(inside)]
        rows += [np.full(len(columns[-2]), g), np.full(len(columns[-1]), g + len(groups))]
    first = 2 * (dimension + len(groups))
    if len(pairs):
        paired, codes = _pair_codes(terms, dimension)
        rows, columns = [*rows, first + np.searchsorted(pairs, codes)], [*columns, paired]
    where = (
        np.concatenate([*rows, np.full(count, first + len(pairs))]),
        np.concatenate([*columns, np.arange(count)]),
    )
    return csr_array((np.ones(len(where[0])), where), shape=(first + len(pairs) + 1, count))


def _coefficients(group: PointGroup, classes: Integers, factors: Array) -> tuple[Integers, csr_array]:
    """Some bins, and the matrix from their real and imaginary parts to the basis functions' coefficients.

    Each coefficient is its entry of `factors` times the transform at its entry of `classes`.
    """
    mirrored, rows = classes >= group.bins, np.arange(len(classes))
    bins, places = np.unique(np.where(mirrored, group.n - classes, classes), return_inverse=True)
    if group.kind == "net":
        return bins, csr_array((factors, places, np.append(rows, len(rows))))
    entries = np.stack([factors, factors * np.where(mirrored, -1j, 1j)], axis=1).ravel()
    return bins, csr_array((entries, (2 * places[:, None] + [0, 1]).ravel(), 2 * np.append(rows, len(rows))))


def _remainder(kernel: InvariantKernel, classes: Integers, weights: Floats, spectra: Array) -> Floats:
    """About the variance of the kernel's part that lies beyond the leading basis functions."""
    group, backend = kernel.group, kernel.group.backend
    bins = group.difference(classes, np.zeros(1, np.int64))
    rest = kernel.eigenvalues / group.n - backend.xp.asarray(np.bincount(bins, weights, group.bins))
    return np.asarray(backend.to_host(power(spectra) @ (rest**2 * group.multiplicity)))


def decompose(
    kernel: InvariantKernel, spectra: Array, trend: Trend | None, trend_coefficients: Floats, groups: Groups
) -> Decomposition:
    """The fitted mean's variance and its shares, given the transform of the kernel's coefficients."""
    group, dimension, backend = kernel.group, kernel.group.dimension, kernel.group.backend
    cross, weights, owners = _leading(kernel)
    pairs = np.zeros(0, np.int64)
    if len(spectra) <= MAX_PAIRED_OUTPUTS:
        bases = [cross] if trend is None else [cross, trend.terms]
        pairs = np.unique(np.concatenate([_pair_codes(terms, dimension)[1] for terms in bases]))
    # On a lattice each basis function stands for h and −h.
    doubled = 1 + (group.kind == "lattice")
    members = _membership(cross, dimension, pairs, groups) * doubled
    sums, shared = np.zeros((members.shape[0], len(spectra))), np.zeros_like(trend_coefficients.T)
    remainder = np.zeros(len(spectra))
    if len(weights):
        classes, phases = group.characters(*cross)
        remainder = _remainder(kernel, classes, weights, spectra)
        bins, matrix = _coefficients(group, classes, weights * phases.conj())
        overlaps = None if trend is None else _overlaps(group, cross, trend)
        if group.folded:
            # The mean over all preimages is that over the signs of h.
            signs = csr_array((np.ones(len(owners)), (np.arange(len(owners)), owners)))
            matrix, members = (signs / signs.sum(axis=0)).T.tocsr() @ matrix.real, members @ signs
            overlaps = None if overlaps is None else overlaps @ signs
        else:
            members = members @ csr_array(matrix.multiply(matrix.conj()).real)
        products = None if overlaps is None else (overlaps @ matrix).real
        step = max(1, _BLOCK // matrix.shape[0])
        for begin in range(0, len(spectra), step):
            part = slice(begin, begin + step)
            parts = backend.to_host(spectra[part].take(backend.xp.asarray(bins), axis=1)).view(float).T.copy()
            sums[:, part] = members @ (matrix @ parts if group.folded else parts) ** 2
            if products is not None:
                shared[:, part] = doubled * (products @ parts)
    if trend is not None:
        variances = trend_coefficients.T * (trend_coefficients.T + 2 * shared)
        sums += _membership(trend.terms, dimension, pairs, groups) @ variances
    shares = np.clip(sums[:-1] / np.where(sums[-1] > 0, sums[-1], np.inf), 0, 1).T
    return Decomposition(_as_indices(shares, dimension, pairs, groups), np.maximum(sums[-1], 0), remainder)


def _as_indices(shares: Floats, dimension: int, pairs: Integers, groups: Groups) -> list[Indices]:
    """From each output's shares, in the order of `_membership`'s rows."""
    ends = np.cumsum([dimension, dimension, len(groups), len(groups)])
    mains, totals, closed, touched, paired = np.split(shares, ends, axis=1)
    totals, touched, found = np.maximum(totals, mains), np.maximum(touched, closed), []
    if len(shares) > MAX_PAIRED_OUTPUTS and not groups:
        return list(map(Indices, mains, totals, repeat({}), repeat({})))
    for o, (main, total) in enumerate(zip(mains, totals, strict=True)):
        by_pair = {}
        if len(shares) <= MAX_PAIRED_OUTPUTS:
            known = dict(zip(pairs.tolist(), paired[o].tolist(), strict=True))
            leading = sorted(np.argsort(-total, kind="stable")[:PAIRED_INPUTS].tolist())
            by_pair = {(j, k): known.get(j * dimension + k, 0.0) for j, k in combinations(leading, 2)}
        by_group = {
            tuple(inputs): (float(closed[o, g]), float(touched[o, g])) for g, inputs in enumerate(groups)
        }
        found.append(Indices(main, total, by_pair, by_group))
    return found
