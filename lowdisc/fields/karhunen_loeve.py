"""Karhunen–Loève modes on any points: the eigenpairs of Σ_k w_k ρ(x_i, x_k) φ(x_k) = λ φ(x_i), with Σ w = 1.

On many points the problem is solved on the centroids of clusters. Nyström's formula carries those modes to
all points, where they are made orthonormal again. That is the field conditioned on some averages of itself,
so its covariance never exceeds the true one, and the eigenvalues are exactly the variances that it keeps.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from lowdisc.common.arrays import Floats
from lowdisc.fields.covariance import correlation_blocks
from lowdisc.fields.quadrature import clusters
from lowdisc.fields.requests import DEFAULT_KEEP, FieldOptions
from lowdisc.model import Progress, no_progress

FEWEST_CENTRES, MOST_CENTRES, CENTRES_PER_MODE = 3072, 8192, 24
_DENSE, _MOST_BLOCKS = 600, 16
_ROUNDING = 1e-13
"""Smaller eigenvalues, relative to the largest, are noise."""
_FIRST_TRY = 48


@dataclass(frozen=True)
class KarhunenLoeve:
    """The leading modes of a field of variance 1."""

    options: FieldOptions
    eigenvalues: Floats
    modes: Floats
    """Of shape (modes, points), with a weighted mean square of 1."""
    centres: Floats
    coefficients: Floats
    """Of shape (modes, centres): φ_j(x) = Σ_k coefficients[j, k] ρ(x, centres[k])."""

    @property
    def peaks(self) -> Floats:
        """The largest |φ_j|."""
        return np.asarray(np.maximum(self.modes.max(axis=1), -self.modes.min(axis=1)))

    def reach(self) -> float:
        """The largest Σ √λ_j |φ_j(x)|."""
        return float((np.sqrt(self.eigenvalues) @ np.abs(self.modes)).max())

    def combine(self, factors: Floats) -> Floats:
        """Σ_j factors[i, j] φ_j, for the first modes."""
        return factors @ self.modes[: factors.shape[1]]

    def on(self, points: Floats) -> Self:
        modes = _extend(self.options, self.centres, self.coefficients, points)
        return type(self)(self.options, self.eigenvalues, modes, self.centres, self.coefficients)


def _extend(
    options: FieldOptions, centres: Floats, coefficients: Floats, x: Floats, progress: Progress = no_progress
) -> Floats:
    modes = np.empty((len(coefficients), len(x)))
    for part, block in correlation_blocks(options, x, centres):
        progress(part.start / len(x))
        modes[:, part] = coefficients @ block.T
    return modes


def _times(rows: Floats, lower: Floats) -> Floats:
    """The rows times the symmetric matrix that has this lower triangle."""
    return np.asarray(scipy.linalg.blas.dsymm(1.0, lower.T, rows.T).T)


def _leading(matrix: Floats, count: int, precision: float, progress: Progress) -> tuple[Floats, Floats]:
    """Ritz pairs, largest first, from the lower triangle, by Lanczos' method.

    Its blocks are wide enough to find equal eigenvalues, which symmetric meshes have.
    """
    size, width = len(matrix), count // 2 + 8
    if size <= max(_DENSE, _MOST_BLOCKS * width):
        values, vectors = scipy.linalg.eigh(matrix, subset_by_index=(size - min(count, size), size - 1))
        return values[::-1], vectors[:, ::-1]
    basis, projected = np.empty((_MOST_BLOCKS * width, size)), np.zeros((_MOST_BLOCKS * width,) * 2)
    image, before = _times(np.random.default_rng(0).standard_normal((width, size)), matrix), np.zeros(count)
    for end in range(width, len(basis) + 1, width):
        progress(0)
        known, block = basis[: end - width], slice(end - width, end)
        for _ in range(2):  # Once leaves too much where the image is nearly in their span.
            image = scipy.linalg.qr((image - image @ known.T @ known).T, mode="economic")[0].T
        basis[block] = image
        image = _times(image, matrix)
        projected[block, :end] = image @ basis[:end].T
        if end > count:
            values = scipy.linalg.eigvalsh(projected[:end, :end])[: -count - 1 : -1]
            if (np.abs(values - before) <= precision * values + _ROUNDING * values[0]).all():
                break
            before = values
    values, rotation = scipy.linalg.eigh(projected[:end, :end], subset_by_index=(end - count, end - 1))
    return values[::-1], basis[:end].T @ rotation[:, ::-1]


def centre_count(modes: int) -> int:
    """Up to so many points are solved as they are, and more in so many clusters."""
    return min(max(CENTRES_PER_MODE * modes, FEWEST_CENTRES), MOST_CENTRES)


def _on_centres(
    options: FieldOptions, points: Floats, weights: Floats, count: int, progress: Progress
) -> tuple[Floats, Floats, Floats, Floats | None]:
    """The centres, the eigenvalues there, and the coefficients of uncorrelated terms of variance 1.

    Last come those terms' fields at the points, if the matrix gives them.
    """
    centres, precision = points, 1e-9
    if len(points) > centre_count(count):
        lengths = options.by_axis("length", points.shape[1])
        centres, weights = clusters(points, weights, lengths, centre_count(count))
        count, precision = count + count // 4 + 4, 1e-2
    matrix, roots = np.zeros((len(centres), len(centres))), np.sqrt(weights)
    for part, block in correlation_blocks(options, centres, centres, lower=True):
        progress(0)
        matrix[part, : part.stop] = block * roots[: part.stop] * roots[part, None]
    values, vectors = _leading(matrix, count, precision, progress)
    # A table's errors show as negative eigenvalues, and as positive ones of the same size.
    tabulated = options.smoothness not in (None, 0.5, 1.5, 2.5) and len(centres) > 512
    real = values > (1e-9 if tabulated else _ROUNDING) * values[0]
    scaled = (vectors[:, real] / np.sqrt(values[real])).T
    fields = _times(scaled, matrix) / roots if centres is points and roots.all() else None
    return centres, values[real], scaled * roots, fields


def needed(eigenvalues: Floats, keep: float | None) -> int:
    """How many of them keep this share of the variance; one more than there are, if they all do not."""
    return int(np.searchsorted(np.cumsum(eigenvalues), (keep or 2) - 1e-12)) + 1


def karhunen_loeve(
    options: FieldOptions, points: Floats, weights: Floats, progress: Progress = no_progress
) -> KarhunenLoeve:
    """The modes that the options ask for, or all that are above rounding. The weights sum to 1."""
    keep, most = options.keep or (None if options.modes else DEFAULT_KEEP), options.most_modes(len(points))
    count = min(_FIRST_TRY, most) if keep else most
    while True:
        centres, values, terms, fields = _on_centres(options, points, weights, count, progress)
        last = count == most or len(values) < count
        if last or needed(values, keep) <= count:
            if fields is None:
                fields = _extend(options, centres, terms, points, progress)
            blocks = (slice(begin, begin + 4096) for begin in range(0, len(points), 4096))
            gram = sum((fields[:, part] * weights[part]) @ fields[:, part].T for part in blocks)
            values, rotation = scipy.linalg.eigh(gram)
            values, rotation = values[: -count - 1 : -1], rotation[:, : -count - 1 : -1]
            if last or needed(values, keep) <= count:
                break
        count = min(3 * count, most)
    kept = min(needed(values, keep), int((values > _ROUNDING * values[0]).sum()))
    rotation = (rotation[:, :kept] / np.sqrt(values[:kept])).T
    modes, coefficients = rotation @ fields, rotation @ terms
    for mode, row in zip(modes, coefficients, strict=True):  # An eigensolver's signs are arbitrary.
        sign = np.sign(mode[np.argmax(np.abs(mode) > 0.1)])
        mode *= sign
        row *= sign
    return KarhunenLoeve(options, values[:kept], modes, centres, coefficients)
