"""Mixtures of normal distributions, as proposals for importance sampling of standard normal variables."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt
import scipy
from scipy.special import ndtri

from lowdisc.common.arrays import Floats

_FITTED_POINTS = 512
_MOST_COMPONENTS = 8
# A proposal that is too narrow costs far more than one that is too wide.
_WIDENING = 1.3
_NARROWEST = 1e-4


def resample(weights: Floats, count: int) -> npt.NDArray[np.intp]:
    """`count` indices, each about as often as its weight says: systematic resampling, without randomness."""
    mass = np.cumsum(weights)
    return np.asarray(np.searchsorted(mass, (np.arange(count) + 0.5) / count * mass[-1]))


@dataclass(frozen=True)
class NormalMixture:
    """Its standard deviation is `scales` along the orthonormal rows of `axes`, and 1 across them."""

    mean: Floats
    axes: Floats
    scales: Floats

    @classmethod
    def standard(cls, dimension: int) -> Self:
        return cls(np.zeros(dimension), np.zeros((0, dimension)), np.zeros(0))

    @classmethod
    def fit(cls, z: Floats, weights: Floats) -> Self:
        """It departs from the standard normal only where the points show more than chance would.

        Otherwise the noise of many idle coordinates would ruin the importance weights. By chance alone a
        sample covariance has eigenvalues within (1 ± √(dimension / points))² (Marchenko and Pastur 1967).
        """
        weights = weights / weights.sum()
        points, mean = 1 / (weights @ weights), weights @ z
        centred, ratio = (z - mean) * np.sqrt(weights)[:, None], z.shape[1] / points
        mean = np.where(mean**2 * points > 4 * (centred**2).sum(axis=0), mean, 0)
        _, scales, axes = np.linalg.svd(centred, full_matrices=False)
        narrow, wide = scales < 0.9 * (1 - np.sqrt(ratio)), scales > 1.1 * (1 + np.sqrt(ratio))
        if narrow.any():
            scales = np.where(narrow, np.maximum(_WIDENING * scales / np.sqrt(1 - ratio), _NARROWEST), scales)
        return cls(mean, axes[narrow | wide], scales[narrow | wide])

    def transform(self, standard: Floats) -> Floats:
        return np.asarray(self.mean + standard + (standard @ self.axes.T * (self.scales - 1)) @ self.axes)

    def log_ratio(self, z: Floats) -> Floats:
        """The logarithm of its density over the standard normal one."""
        along = z @ self.axes.T - self.axes @ self.mean
        constant = self.mean @ self.mean / 2 + np.log(self.scales).sum()
        return np.asarray(z @ self.mean - (along * along) @ ((self.scales**-2 - 1) / 2) - constant)


@dataclass(frozen=True)
class Mixture:
    components: tuple[NormalMixture, ...]
    shares: Floats

    @classmethod
    def of(cls, component: NormalMixture) -> Self:
        return cls((component,), np.ones(1))

    @classmethod
    def fit(cls, z: Floats, weights: Floats, random: np.random.Generator) -> Self:
        """One component for each k-means cluster. Light ones get more than their share, to stay in sight."""
        rows, counts = np.unique(resample(weights, _FITTED_POINTS), return_counts=True)
        z = z[rows]
        clusters = min(max(len(z) // max(20, 5 * z.shape[1]), 1 + (len(z) > 40)), _MOST_COMPONENTS)
        with warnings.catch_warnings(action="ignore"):  # An empty cluster does no harm.
            labels = scipy.cluster.vq.kmeans2(z, clusters, minit="++", seed=random)[1]
        members = [labels == label for label in np.unique(labels)]
        shares = np.sqrt([counts[member].sum() for member in members])
        return cls(
            tuple(NormalMixture.fit(z[member], counts[member]) for member in members), shares / shares.sum()
        )

    @classmethod
    def joined(cls, parts: list[tuple[float, Self]]) -> Self:
        """Of mixtures, each with its share."""
        shares = np.concatenate([share * part.shares for share, part in parts])
        return cls(tuple(one for _, part in parts for one in part.components), shares / shares.sum())

    def transform(self, unit: Floats) -> Floats:
        """Points of the unit cube as draws. Their first coordinate chooses the component, and is reused."""
        starts = np.cumsum(self.shares) - self.shares
        which, unit = np.searchsorted(starts, unit[:, 0], "right") - 1, unit.copy()
        unit[:, 0] = (unit[:, 0] - starts[which]) / self.shares[which]
        z = np.asarray(ndtri(np.clip(unit, 1e-16, 1 - 1e-16)))
        for i, component in enumerate(self.components):
            z[which == i] = component.transform(z[which == i])
        return z

    def log_ratio(self, z: Floats) -> Floats:
        """As `NormalMixture.log_ratio`."""
        total = np.full(len(z), -np.inf)
        for share, component in zip(self.shares, self.components, strict=True):
            np.logaddexp(total, component.log_ratio(z) + np.log(share), out=total)
        return total
