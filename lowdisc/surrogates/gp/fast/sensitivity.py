"""Sobol' indices of a kernel expansion with a trend, from its leading Fourier or Walsh coefficients.

The closed form in the squared kernel cancels to nothing for smooth kernels; a sum of squares does not.
"""

from functools import cache

import numpy as np
from scipy.sparse import csr_array

from lowdisc.backend import Array, get_backend
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.spectral.covariance import Covariance, basis_weights
from lowdisc.surrogates.spectral.cross import Cross, among, with_signs
from lowdisc.surrogates.spectral.pairing import Integers, Pairing
from lowdisc.surrogates.spectral.transforms import walsh_hadamard
from lowdisc.surrogates.spectral.trend import MAX_DEGREE, Trend, polynomials

# So many basis functions are summed for each point of the design, between these limits.
_TERMS_A_POINT, _FEWEST_TERMS, _MOST_TERMS = 16, 1 << 11, 1 << 13
_INTERACTING, _ALONE = 128, 7
_FREQUENCIES = 1 << 11
_GRID = 1 << 15
_BLOCK = 1 << 18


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
    by_digit = values.reshape(-1, *[2] * 15).transpose(0, *range(15, 0, -1)).reshape(-1, _GRID)
    return walsh_hadamard(get_backend(), by_digit)


def _leading(covariance: Covariance) -> tuple[Cross, Floats, Integers]:
    """The leading basis functions, their weights, and which of them differ only in signs."""
    pairing, gamma = covariance.pairing, covariance.weights.gamma[:, 0]
    lattice = pairing.family == "lattice"
    tables = [_spectrum(pairing.family, alpha) for alpha in range(1, 5)]
    terms = min(max(_TERMS_A_POINT * pairing.n, _FEWEST_TERMS), _MOST_TERMS)
    # Ranked by weights below 1, so that every main effect comes before its interactions.
    ranking, count = np.minimum(gamma, 0.5 if lattice else 1), terms // 4 if lattice else terms
    cross = among(ranking, lambda j: tables[covariance.alpha[j] - 1][0], count, _INTERACTING)
    # The other variables get their first few main effects.
    rest = np.setdiff1d(np.arange(pairing.dimension), cross.dimensions[cross.entries > 0])
    alone = np.zeros((2, _ALONE * len(rest), cross.entries.shape[1]), np.int64)
    alone[0, :, 0], alone[1, :, 0] = rest.repeat(_ALONE), np.tile(np.arange(1, _ALONE + 1), len(rest))
    cross = Cross(*np.concatenate([alone, cross], axis=1))
    which = (covariance.alpha[cross.dimensions] - 1, cross.entries)
    factors = np.array([np.append(1, weights) for weights, _ in tables])[which]
    weights = (factors * np.where(cross.entries > 0, gamma[cross.dimensions], 1)).prod(axis=1)
    cross = Cross(cross.dimensions, np.array([frequencies for _, frequencies in tables])[which])
    if not lattice:
        return cross, weights, np.arange(len(weights))
    cross, owners = with_signs(cross, terms + _ALONE * len(rest))
    return cross, weights[owners], owners


def _overlaps(pairing: Pairing, cross: Cross, trend: Trend) -> csr_array:
    """The inner product of each term of the trend with each basis function."""
    table = _polynomial_coefficients(pairing.family, pairing.folded, trend.measure)
    labels = np.random.default_rng(0).integers(1 << 56, size=pairing.dimension)
    ours, theirs = ((labels[c.dimensions] * (c.entries != 0)).sum(axis=1) for c in (cross, trend.terms))
    terms, rows = np.nonzero(theirs[:, None] == ours)
    values = np.ones(len(rows), table.dtype)
    for degrees, frequencies in zip(trend.terms.entries.T, cross.entries.T, strict=False):
        values *= table[degrees[terms], frequencies[rows]]
    starts = np.searchsorted(terms, np.arange(len(theirs) + 1))
    return csr_array((values.conj(), rows, starts), shape=(len(theirs), len(ours)))


def _membership(cross: Cross, dimension: int) -> csr_array:
    """Sums over the terms: of those in each variable alone, of those that contain it, and of all."""
    terms, places = np.nonzero(cross.entries)
    variables, everything = cross.dimensions[terms, places], np.arange(len(cross.entries))
    alone = cross.orders[terms] == 1
    rows = np.concatenate([variables[alone], dimension + variables, np.full(len(everything), 2 * dimension)])
    columns = np.concatenate([terms[alone], terms, everything])
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=(2 * dimension + 1, len(everything)))


def _coefficients(pairing: Pairing, cross: Cross, weights: Floats) -> tuple[Integers, csr_array]:
    """Some bins, and the matrix from their real and imaginary parts to the basis functions' coefficients."""
    classes, phases = pairing.characters(*cross)
    mirrored, rows = classes >= pairing.bins, np.arange(len(weights))
    bins, places = np.unique(np.where(mirrored, pairing.n - classes, classes), return_inverse=True)
    factors = weights * phases.conj()
    if pairing.family == "net":
        return bins, csr_array((factors, places, np.append(rows, len(rows))))
    entries = np.stack([factors, factors * np.where(mirrored, -1j, 1j)], axis=1).ravel()
    return bins, csr_array((entries, (2 * places[:, None] + [0, 1]).ravel(), 2 * np.append(rows, len(rows))))


def sobol_indices(
    covariance: Covariance, spectra: Array, trend: Trend | None, trend_coefficients: Floats
) -> tuple[Floats, Floats]:
    """The main and total indices (outputs, dimension), given the transform of the kernel's coefficients."""
    pairing, dimension, backend = covariance.pairing, covariance.pairing.dimension, covariance.pairing.backend
    sums, shared = np.zeros((2 * dimension + 1, len(spectra))), np.zeros_like(trend_coefficients.T)
    cross, weights, owners = _leading(covariance)
    if len(weights):
        bins, matrix = _coefficients(pairing, cross, weights)
        # On a lattice each basis function stands for h and −h.
        members = _membership(cross, dimension) * (1 + (pairing.family == "lattice"))
        overlaps = None if trend is None else _overlaps(pairing, cross, trend)
        if pairing.folded:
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
            sums[:, part] = members @ (matrix @ parts if pairing.folded else parts) ** 2
            if products is not None:
                shared[:, part] = (1 + (pairing.family == "lattice")) * (products @ parts)
    if trend is not None:
        sums += _membership(trend.terms, dimension) @ (
            trend_coefficients.T * (trend_coefficients.T + 2 * shared)
        )
    shares = np.clip(sums[:-1] / np.where(sums[-1] > 0, sums[-1], np.inf), 0, 1).T
    return shares[:, :dimension], np.maximum(shares[:, dimension:], shares[:, :dimension])
