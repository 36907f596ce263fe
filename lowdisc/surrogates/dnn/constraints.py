"""Constrained training: projecting the weights so that S_L β_j ≤ b_j and C_L ≤ C.

Rows of W_1, …, W_{L−1} are kept within the ℓ₁ norm 1/(ξτ). Then every P_ℓ ≤ 1 and S_L ≤ τL, so
that |W_0[p, j]| ≤ b_j/(τL) is enough, and P_L/S_L ≤ ξR_L.
"""

from types import ModuleType
from typing import Any, NamedTuple

from lowdisc.surrogates.dnn.activation import Activation
from lowdisc.surrogates.dnn.network import Layers

# Rounding, even in float32, does not carry a weight past its limit.
_MARGIN = 1 - 2.0**-14


class WeightLimits(NamedTuple):
    """Bounds on the weights under which the conditions of `regularity` hold."""

    first: Any
    """On the size of the entries in each column of the first matrix."""
    hidden: Any
    """On the absolute row sums of the matrices between the first and the last."""
    xi: Any
    """The activation's ξ."""
    constant: Any
    """C, or None if the last layer is free."""
    low: Any
    high: Any
    """Each input lies between these."""

    @staticmethod
    def of(
        b: Any, depth: int, growth: tuple[float, float], constant: Any, low: Any, high: Any
    ) -> "WeightLimits":
        xi, tau = growth
        constant = None if constant is None else _MARGIN * constant
        return WeightLimits(_MARGIN * b / (tau * depth), _MARGIN / (xi * tau), xi, constant, low, high)

    def on_device(self, xp: ModuleType) -> "WeightLimits":
        return WeightLimits(*(None if part is None else xp.asarray(part) for part in self))


def supremum(xp: ModuleType, layers: Layers, activation: Activation, low: Any, high: Any) -> Any:
    """A bound on the size of each output for inputs between `low` and `high`, by interval arithmetic."""
    for matrix, bias in layers:
        centre, radius = matrix @ ((low + high) / 2) + bias, xp.abs(matrix) @ ((high - low) / 2)
        low, high = activation.image(xp, centre - radius, centre + radius)
    return xp.abs(centre) + radius


def project_rows(xp: ModuleType, matrix: Any, radius: Any) -> Any:
    """The nearest matrix whose absolute row sums are at most `radius`."""
    sizes = xp.abs(matrix)
    sums = xp.cumsum(xp.sort(sizes, axis=1)[:, ::-1], axis=1)
    ranks = xp.arange(1, matrix.shape[1] + 1, dtype=matrix.dtype)
    threshold = xp.maximum(xp.max((sums - radius) / ranks, axis=1, keepdims=True), 0)
    return xp.sign(matrix) * xp.maximum(sizes - threshold, 0)


def project(xp: ModuleType, layers: Layers, activation: Activation, limits: WeightLimits | None) -> Layers:
    """The layers, moved within the limits if there are any."""
    if limits is None:
        return layers
    (first, first_bias), *hidden, (last, last_bias) = layers
    layers = [(xp.clip(first, -limits.first, limits.first), first_bias)]
    layers += [(project_rows(xp, matrix, limits.hidden), bias) for matrix, bias in hidden]
    if limits.constant is None:
        return [*layers, (last, last_bias)]
    size = supremum(xp, [*layers, (last, last_bias)], activation, limits.low, limits.high)
    size = xp.maximum(size, limits.xi * xp.abs(last).sum(axis=1))
    shrink = limits.constant / xp.maximum(size, limits.constant)
    return [*layers, (last * shrink[:, None], last_bias * shrink)]
