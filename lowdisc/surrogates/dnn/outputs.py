"""The targets that the default optimiser fits in place of the values: scaled principal components.

Centring and scaling make the values' units irrelevant. Small outputs are magnified, so that they count beside
large ones. The principal components reduce a field of thousands of outputs to a few targets. All of that is
linear, so it is folded into the last layer at the end.
"""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.dnn import screening
from lowdisc.surrogates.dnn.network import Layers, rms
from lowdisc.surrogates.dnn.training_set import NetworkRuns

# An output is magnified to this share of the largest one's spread.
_SMALL = 0.25
# So few outputs are separate quantities. More may be a field, whose faint parts can be a solver's noise.
_QUANTITIES = 16
# Then an output is magnified only until what may be its noise is this share of the largest spread.
_NOISE = 3e-4
# An output that varies by less than this share of its size holds only rounding.
_ROUNDING = 1e-12
# Below this (mean |v|)²/mean v², an output is a faint tail that a few runs dominate. A normal one has 0.64.
_SPIKY = 0.2
# A component is magnified if it is this many times more concentrated on a few outputs than the first.
_CONCENTRATED = 2
_MOST_GROUPS = 64
_OVERSAMPLING = 16


@dataclass(frozen=True)
class Targets:
    """values ≈ centre + unit · basis @ targets. Each column of an array is a point."""

    targets: Floats
    """With an RMS near 1, and 0 where missing."""
    counts: Floats
    """How many runs stand behind each target."""
    noise: Floats | None
    """The standard deviation of each target's noise, if it is known."""
    centre: Floats
    unit: float
    basis: Floats | None = None
    """Of shape (outputs, targets). None for the identity."""
    lost: float = 0
    """The RMS of what the basis leaves out, in the values' units."""

    @staticmethod
    def in_unit(data: NetworkRuns, unit: float, centre: Floats | None = None) -> "Targets":
        """One target for each output."""
        values, centre = data.values.T, np.zeros(data.values.shape[1]) if centre is None else centre
        counts = ~np.isnan(values) * (1.0 if data.repeats is None else data.repeats.T)
        noise = None if data.noise is None or not unit else np.sqrt(data.noise.T) / unit
        targets = np.ascontiguousarray(np.nan_to_num((values - centre[:, None]) / (unit or 1)))
        return Targets(targets, counts, noise, centre, unit)

    def tolerance(self, tolerance: float) -> float:
        """The RMS error in the targets that keeps the values' within `tolerance`.

        If the basis leaves out more than that, a tenth of what it leaves out is near enough.
        """
        if self.unit == 0:
            return np.inf
        allowed, lost = min(tolerance, 1e9 * self.unit) / self.unit, self.lost / self.unit
        gain = (
            1
            if self.basis is None
            else np.linalg.norm(self.basis, 2) * sqrt(np.divide(*self.basis.shape[::-1]))
        )
        return float((sqrt(allowed**2 - lost**2) if allowed > lost else lost / 10) / gain)

    def error(self, misfit: Floats) -> float:
        """The RMS error in the values, given the targets' misfit."""
        present = self.counts > 0
        misfit = misfit * present / np.sqrt(present.mean(axis=1, keepdims=True))
        if self.basis is None:
            return self.unit * rms(misfit)
        square = np.vdot(self.basis.T @ self.basis, misfit @ misfit.T) / (len(self.basis) * misfit.shape[1])
        return float(np.hypot(self.unit * sqrt(max(square, 0)), self.lost))

    def fold(self, layers: Layers) -> Layers:
        """From a network that gives the targets, the one that gives the values."""
        matrix, bias = layers[-1]
        if self.basis is not None:
            matrix, bias = self.basis @ matrix, self.basis @ bias
        return [*layers[:-1], (self.unit * matrix, self.unit * bias + self.centre)]


def mean_of(values: Floats) -> Floats:
    """Of each column, without NaN. It is exact where the column is constant."""
    base = np.fmax.reduce(values)
    return np.asarray(base + np.nanmean(values - base, axis=0))


def spread_of(values: Floats) -> float:
    """The RMS distance of the values (runs, outputs) from their outputs' means."""
    return rms(values - mean_of(values))


def _magnification(plain: Targets, inputs: Floats, most: int) -> Floats:
    """The factor for each output, at least 1."""
    peaks, present = np.abs(plain.targets).max(axis=1), (plain.counts > 0).sum(axis=1)
    rows = plain.targets / np.where(peaks > 0, peaks, 1)[:, None]
    squares = (rows**2).sum(axis=1) / present
    own = peaks * np.sqrt(squares)
    varies = (own * plain.unit > _ROUNDING * np.abs(plain.centre)) & (own > np.finfo(float).tiny * 1e20)
    factors = np.where(varies, np.maximum(_SMALL * own.max() / np.where(varies, own, 1), 1), 1)
    if len(own) <= _QUANTITIES or factors.max() == 1:
        return factors

    terms = screening.polynomial_terms(inputs[:, : screening.POINTS], np.ones(len(inputs)))
    spiky = (np.abs(rows).sum(axis=1) / present) ** 2 <= _SPIKY * squares
    factors[spiky | ~screening.has_signal(terms, rows[:, : screening.POINTS])] = 1
    noise = _possible_noise(plain.targets[:, : screening.POINTS] * factors[:, None], terms, most)
    return np.asarray(np.maximum(factors / np.maximum(noise / (_NOISE * own.max()), 1), 1))


def _possible_noise(values: Floats, terms: screening.Terms, most: int) -> Floats:
    """For each row, the RMS of what neither the inputs nor the other rows explain."""
    count = values.shape[1]
    vectors = _leading_vectors(values, max(1, min(most, count // 2)))
    scores = vectors.T @ values
    signal = screening.has_signal(terms, scores)
    by_inputs = np.mean((values - vectors[:, signal] @ scores[signal]) ** 2, axis=1)
    # A row's regression on the others leaves 1 over its diagonal entry of the inverse covariance.
    variances = np.maximum((scores**2).sum(axis=1) / max(count - len(scores), 1), 1e-30)
    beyond = np.maximum(1 - (vectors**2).sum(axis=1), 0) / variances.min()
    return np.asarray(np.sqrt(np.minimum(by_inputs, 1 / (vectors**2 @ (1 / variances) + beyond))))


def _leading_vectors(matrix: Floats, most: int) -> Floats:
    """Up to `most` left singular vectors. A large matrix is first sketched (Halko et al., 2011)."""
    if min(matrix.shape) <= 2 * (most + _OVERSAMPLING):
        # The triangular factor has the same left singular vectors as the matrix, in less memory.
        square = np.asarray(np.linalg.qr(matrix.T, mode="r")).T if matrix.shape[1] > len(matrix) else matrix
        return np.asarray(np.linalg.svd(square, full_matrices=False)[0][:, :most])
    probes = np.random.default_rng(0).standard_normal((len(matrix), most + _OVERSAMPLING))
    span = np.linalg.qr(matrix @ np.linalg.qr(matrix.T @ probes)[0])[0]
    return np.asarray(span @ _leading_vectors(span.T @ matrix, most))


def _completed(matrix: Floats, missing: Any, most: int) -> Floats:
    """The matrix with its `missing` entries filled in from approximations of growing rank."""
    most = max(1, min(most, min(matrix.shape) // 4))
    for rank in np.unique(np.geomspace(1, most, 10).round().astype(int)):
        vectors = _leading_vectors(matrix, rank)
        for _ in range(4):
            matrix = np.where(missing, vectors @ (vectors.T @ matrix), matrix)
    return matrix


def _groups(plain: Targets) -> list[Any]:
    """The outputs that are reduced together: those that the same runs have, unless holes are everywhere."""
    outputs = len(plain.targets)
    if plain.noise is not None and outputs <= _QUANTITIES and np.ptp(plain.noise, axis=0).any():
        return [[output] for output in range(outputs)]
    present = np.ascontiguousarray(np.packbits(plain.counts > 0, axis=1))
    kinds, kind = np.unique(present.view(f"V{present.shape[1]}").ravel(), return_inverse=True)
    if not 1 < len(kinds) <= _MOST_GROUPS:
        return [slice(None)]
    return [np.flatnonzero(kind == number) for number in range(len(kinds))]


def principal_targets(
    data: NetworkRuns, inputs: Floats, most: int, tolerance: float, magnify: bool
) -> Targets:
    """The targets for a training set.

    Args:
        data: The values.
        inputs: Their points (dimension, runs), with variance about 1.
        most: How many components the network can use.
        tolerance: The RMS error that the values may have. No more components are kept than it needs.
        magnify: Whether small outputs are to be fitted to their own scale, beyond the tolerance.
    """
    plain = Targets.in_unit(data, spread_of(data.values), mean_of(data.values))
    outputs, count = plain.targets.shape
    if outputs == 1:
        return plain
    if plain.unit == 0:
        return Targets(
            np.zeros((1, count)), np.ones((1, count)), None, plain.centre, 0, np.zeros((outputs, 1))
        )
    factors = _magnification(plain, inputs, most) if magnify else np.ones(outputs)
    scaled, groups = plain.targets * factors[:, None], _groups(plain)
    missing = plain.counts == 0
    if len(groups) == 1 and missing.any():
        scaled = _completed(scaled, missing, most)

    # Each component's group, its vector within that, and its scores at the points.
    parts = [(group, v) for group in groups for v in _leading_vectors(scaled[group], most).T]
    scores = np.concatenate(
        [np.array([v for g, v in parts if g is group]) @ scaled[group] for group in groups]
    )
    sizes, peaks = (scores**2).sum(axis=1), np.array([np.abs(vector).max() for _, vector in parts])
    gains = np.maximum(peaks / peaks[sizes.argmax()] / _CONCENTRATED, 1) if magnify else np.ones(len(parts))
    order = np.argsort(-sizes * gains**2, kind="stable")
    tails = np.sqrt(np.cumsum((sizes * gains**2)[order][::-1])[::-1] / scaled.size)
    needed = (tails > max(tolerance / plain.unit / 8, 1e-13)).sum()
    kept = order[: int(np.clip(needed, 1, max(most, len(groups))))]

    vectors = np.zeros((outputs, len(kept)))
    for column, (group, vector) in enumerate(parts[k] for k in kept):
        vectors[group, column] = vector
    vectors[~scaled.any(axis=1)] = 0  # A constant output stays exact.
    gains = gains[kept] / rms(scores[kept] * gains[kept, None])
    targets, basis = scores[kept] * gains[:, None], vectors / gains / factors[:, None]
    lost = plain.unit * rms(np.where(missing, np.nan, plain.targets - basis @ targets))
    noise = None
    if plain.noise is not None:
        noise = gains[:, None] * np.sqrt(vectors.T**2 @ (plain.noise * factors[:, None]) ** 2)
    counts = (vectors.T**2 @ plain.counts).round(9)
    return Targets(targets, counts, noise, plain.centre, plain.unit, basis, lost)
