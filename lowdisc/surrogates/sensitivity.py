"""Sobol' indices of a kernel expansion with a trend, from its leading Fourier or Walsh coefficients.

The closed form in the squared kernel cancels to nothing for smooth kernels; a sum of squares does not.
"""

from functools import cache

import numpy as np
from scipy.sparse import csr_array

from lowdisc.backend import Array, get_backend
from lowdisc.surrogates.covariance import Covariance, Weights, basis_weights
from lowdisc.surrogates.cross import Cross, largest, with_signs
from lowdisc.surrogates.pairing import Integers, NetPairing, Pairing
from lowdisc.surrogates.trend import MAX_DEGREE, Trend, polynomials
from lowdisc.values import Floats

TERMS = 1 << 13
_FREQUENCIES = 1 << 11
_GRID = 1 << 15
_BLOCK = 1 << 20


@cache
def _spectrum(family: str, alpha: int) -> tuple[Floats, Integers]:
    """The one-dimensional weights in falling order, and 0 followed by their frequencies."""
    weights = basis_weights(family, alpha, _FREQUENCIES)
    order = np.argsort(-weights, kind="stable")
    return weights[order], np.append(0, order + 1)


@cache
def _polynomial_coefficients(family: str, folded: bool, measure: str) -> Array:
    """Of each degree at each frequency. Negative frequencies count from the end."""
    grid = (np.arange(_GRID) + 0.5) / _GRID
    values = polynomials(measure, 1 - abs(2 * grid - 1) if folded else grid, MAX_DEGREE) / _GRID
    if family == "lattice":
        return np.fft.fft(values) * np.exp(-1j * np.pi * np.fft.fftfreq(_GRID))
    none = np.zeros(0, np.uint64)
    by_digit = values.reshape(-1, *[2] * 15).transpose(0, *range(15, 0, -1)).reshape(-1, _GRID)
    return NetPairing(get_backend(), _GRID, none, none).forward(by_digit)


def _leading(covariance: Covariance) -> tuple[Cross, Floats, Integers]:
    """The leading basis functions, their weights, and which of them differ only in signs."""
    pairing, gamma = covariance.pairing, covariance.weights.gamma[:, 0]
    lattice = pairing.family == "lattice"
    tables = [_spectrum(pairing.family, alpha) for alpha in range(1, 5)]
    # Ranked by weights below 1, so that every main effect comes before its interactions.
    ranking = Weights(np.minimum(gamma, 0.5 if lattice else 1)[:, None])
    count = max(TERMS // 4 if lattice else TERMS, 4 * pairing.dimension)
    cross = largest(ranking, [tables[alpha - 1][0] for alpha in covariance.alpha], count)
    which = (covariance.alpha[cross.dimensions] - 1, cross.entries)
    factors = np.array([np.append(1, weights) for weights, _ in tables])[which]
    weights = (factors * np.where(cross.entries > 0, gamma[cross.dimensions], 1)).prod(axis=1)
    cross = Cross(cross.dimensions, np.array([frequencies for _, frequencies in tables])[which])
    if not lattice:
        return cross, weights, np.arange(len(weights))
    cross, owners = with_signs(cross, 4 * count)
    return cross, weights[owners], owners


def _overlaps(pairing: Pairing, cross: Cross, trend: Trend) -> csr_array:
    """The coefficient of each basis function in each term of the trend."""
    table = _polynomial_coefficients(pairing.family, pairing.folded, trend.measure)
    labels = np.random.default_rng(0).integers(1 << 56, size=pairing.dimension)
    ours, theirs = ((labels[c.dimensions] * (c.entries != 0)).sum(axis=1) for c in (cross, trend.terms))
    terms, rows = np.nonzero(theirs[:, None] == ours)
    width = min(cross.entries.shape[1], trend.terms.entries.shape[1])
    values = table[trend.terms.entries[terms, :width], cross.entries[rows, :width]].prod(axis=1)
    return csr_array((values, (rows, terms)), shape=(len(ours), len(theirs)))


def _membership(cross: Cross, dimension: int) -> csr_array:
    """Sums over the terms: of those in each variable alone, of those that contain it, and of all."""
    terms, places = np.nonzero(cross.entries)
    variables, everything = cross.dimensions[terms, places], np.arange(len(cross.entries))
    alone = cross.orders[terms] == 1
    rows = np.concatenate([variables[alone], dimension + variables, np.full(len(everything), 2 * dimension)])
    columns = np.concatenate([terms[alone], terms, everything])
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=(2 * dimension + 1, len(everything)))


def sobol_indices(
    covariance: Covariance, spectra: Array, trend: Trend | None, trend_coefficients: Floats
) -> tuple[Floats, Floats]:
    """The main and total indices (outputs, dimension), given the transform of the kernel's coefficients."""
    pairing, dimension = covariance.pairing, covariance.pairing.dimension
    sums = np.zeros((2 * dimension + 1, len(spectra)))
    if trend is not None:
        sums += _membership(trend.terms, dimension) @ trend_coefficients.T**2
    cross, weights, owners = _leading(covariance)
    if len(weights):
        bins, phases = pairing.characters(*cross)
        mirrored = bins >= pairing.bins
        bins = pairing.backend.xp.asarray(np.where(mirrored, pairing.n - bins, bins))
        membership, factors = _membership(cross, dimension), weights * phases.conj()
        overlaps = None if trend is None else _overlaps(pairing, cross, trend)
        starts, sizes = np.unique(owners, return_index=True, return_counts=True)[1:]
        step = max(1, _BLOCK // len(weights))
        for begin in range(0, len(spectra), step):
            part = slice(begin, begin + step)
            found = pairing.backend.to_host(spectra[part].T[bins])
            found = np.where(mirrored[:, None], found.conj(), found) * factors[:, None]
            if pairing.folded:
                found = (np.add.reduceat(found.real, starts) / sizes[:, None])[owners]
            other = found if overlaps is None else found + 2 * (overlaps @ trend_coefficients[part].T)
            # On a lattice each basis function stands for h and −h.
            sums[:, part] += (membership @ (found * other.conj()).real) * (1 + (pairing.family == "lattice"))
    shares = np.clip(sums[:-1] / np.where(sums[-1] > 0, sums[-1], np.inf), 0, 1).T
    return shares[:, :dimension], np.maximum(shares[:, dimension:], shares[:, :dimension])
