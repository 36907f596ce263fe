"""The coordinates in which the default optimiser works, whatever the units of the data."""

from dataclasses import dataclass
from itertools import pairwise
from math import sqrt

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.dnn.constraints import Limits
from lowdisc.surrogates.dnn.network import Activation, Layers, rms

# Of the initial weights. Smaller ones give smoother fits, and take more steps.
_FIRST_GAIN, _INNER_GAIN, _LAST_GAIN, _BIAS = 0.25, 0.4, 0.1, 1.5
_QUANTITIES, _SMALL, _ROUNDING = 16, 0.25, 1e-12


@dataclass(frozen=True)
class Outputs:
    """values ≈ centre + unit · basis @ targets, with an orthogonal basis and targets of size 1."""

    centre: Floats
    unit: float
    basis: Floats | None
    """None for the identity."""
    lost: float
    """The RMS of what the basis leaves out, in the values' units."""

    @staticmethod
    def of(values: Floats, most: int, tolerance: float) -> "Outputs":
        """Keeps at most `most` principal components, and no more than the tolerance needs."""
        centre = mean_of(values)
        spread, outputs = rms(values - centre[:, None]), len(values)
        if outputs == 1 or spread == 0:
            return Outputs(centre, spread, None, 0)
        # The triangular factor has the same left singular vectors as the values, in less memory.
        triangle = np.asarray(np.linalg.qr((values - centre[:, None]).T / spread, mode="r"))
        vectors, sizes, _ = np.linalg.svd(triangle.T, full_matrices=False)
        tails = np.sqrt(np.append(np.cumsum(sizes[::-1] ** 2)[::-1], 0) / values.size)
        rank = int(np.clip((tails > max(tolerance / spread / 8, 1e-13)).sum(), 1, most))
        return Outputs(centre, spread, vectors[:, :rank] * sqrt(outputs / rank), spread * tails[rank])

    def targets(self, values: Floats) -> Floats:
        scaled = (values - self.centre[:, None]) / (self.unit or 1)
        if self.basis is None:
            return scaled
        return np.asarray(self.basis.T @ scaled * (self.basis.shape[1] / len(values)))

    def errors(self, errors: Floats) -> Floats:
        """RMS errors in the values, from those in the targets."""
        return np.hypot(self.unit * errors, self.lost)

    def tolerance(self, tolerance: float) -> float:
        """On the targets. If more is lost than the tolerance allows, a tenth of that is near enough."""
        if self.unit == 0:
            return np.inf
        allowed, lost = min(tolerance, 1e9 * self.unit) / self.unit, self.lost / self.unit
        return sqrt(allowed**2 - lost**2) if allowed > lost else lost / 10

    def fold(self, layers: Layers) -> Layers:
        matrix, bias = layers[-1]
        if self.basis is not None:
            matrix, bias = self.basis @ matrix, self.basis @ bias
        return [*layers[:-1], (self.unit * matrix, self.unit * bias + self.centre)]


def mean_of(values: Floats) -> Floats:
    """Of each row; exact where it is constant."""
    return np.asarray(values[:, 0] + (values - values[:, :1]).mean(axis=1))


def shares(values: Floats) -> Floats:
    """What to divide each row by, so that a small one counts beside the others.

    A few outputs are separate quantities, each in its own unit. Many are a field, whose faint parts may
    hold nothing but a solver's noise.
    """
    own = np.array([rms(row - mean_of(row[None])) for row in values[:_QUANTITIES]])
    if len(values) > _QUANTITIES or not own.any():
        return np.ones(len(values))
    varies = own > _ROUNDING * np.abs(values).max(axis=1)
    return np.where(varies, np.minimum(own / (_SMALL * own.max()), 1), 1)


def steering(importance: Floats) -> Floats:
    """The factor for each input of variance 1. The squares sum to 1."""
    factors = np.maximum(importance / (importance.max() or 1), 1e-30)
    return np.asarray(factors / np.linalg.norm(factors))


def _within(limits: Limits, matrix: Floats, layer: int, depth: int, slope: float) -> Floats:
    """The first matrix has room to grow, the inner ones pass signals on, and the last makes up for both."""
    rows, columns = matrix.shape
    if layer == 0:
        return np.asarray(0.1 * limits.first * matrix / np.abs(matrix).max())
    if layer < depth:
        return np.asarray(limits.hidden * np.eye(columns)[np.arange(rows) % columns])
    return np.asarray(matrix * min(300 * (limits.hidden * slope) ** (1 - depth), 1e9))


def initial(sizes: list[int], activation: Activation, limits: Limits | None, seed: int) -> Layers:
    """Weights under which the network is smooth, and a signal passes through it at any depth.

    The biases are random, since an odd activation without them starts on a saddle for an even function.
    """
    random, depth = np.random.default_rng(seed), len(sizes) - 2
    # The activation bends over `reach`, and rises by `rise` there.
    reach = 1 / (activation.growth or (1, 1))[1]
    rise = float(activation(np, np.array(reach)) - activation(np, np.array(-reach))) / 2
    gain = _INNER_GAIN ** (3 / max(depth, 3)) * reach / rise
    layers, resting = [], np.zeros(sizes[0])
    for i, (columns, rows) in enumerate(pairwise(sizes)):
        size = _FIRST_GAIN * reach if i == 0 else (gain if i < depth else _LAST_GAIN / rise) / sqrt(columns)
        matrix = size * sqrt(3) * random.uniform(-1, 1, (rows, columns))
        if limits is not None:
            matrix = _within(limits, matrix, i, depth, rise / reach)
        level = _BIAS * reach * random.uniform(-1, 1, rows) * (i < depth)
        layers.append((matrix, level - matrix @ resting))
        resting = activation(np, level)
    return layers
