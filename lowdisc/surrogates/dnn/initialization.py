"""The weights from which training starts."""

from collections.abc import Sequence
from itertools import pairwise
from math import sqrt

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.dnn.activation import Activation
from lowdisc.surrogates.dnn.constraints import WeightLimits
from lowdisc.surrogates.dnn.network import Layers

# The sizes of the initial weights. Smaller ones give smoother fits, and take more steps.
_FIRST_GAIN, _INNER_GAIN, _LAST_GAIN, _BIAS = 0.25, 0.4, 0.1, 1.5


def glorot(sizes: Sequence[int], seed: int) -> Layers:
    """Glorot's initialisation: uniform weights of variance 2/(inputs + outputs), and no bias."""
    random = np.random.default_rng(seed)
    return [
        (sqrt(6 / (rows + columns)) * random.uniform(-1, 1, (rows, columns)), np.zeros(rows))
        for columns, rows in pairwise(sizes)
    ]


def input_scales(importance: Floats) -> Floats:
    """The factor for each input of variance 1, in proportion to its importance. The squares sum to 1."""
    factors = np.maximum(importance / (importance.max() or 1), 1e-30)
    return np.asarray(factors / np.linalg.norm(factors))


def _within_limits(limits: WeightLimits, matrix: Floats, layer: int, depth: int, slope: float) -> Floats:
    """A layer's first matrix for constrained training.

    The first layer has room to grow, the inner ones pass signals on, and the last makes up for both.
    """
    rows, columns = matrix.shape
    if layer == 0:
        return np.asarray(0.1 * limits.first * matrix / np.abs(matrix).max())
    if layer < depth:
        return np.asarray(limits.hidden * np.eye(columns)[np.arange(rows) % columns])
    return np.asarray(matrix * min(300 * (limits.hidden * slope) ** (1 - depth), 1e9))


def initial(sizes: list[int], activation: Activation, limits: WeightLimits | None, seed: int) -> Layers:
    """The default optimiser's start: a smooth network, through which a signal passes at any depth.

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
            matrix = _within_limits(limits, matrix, i, depth, rise / reach)
        level = _BIAS * reach * random.uniform(-1, 1, rows) * (i < depth)
        layers.append((matrix, level - matrix @ resting))
        resting = activation(np, level)
    return layers
