"""The weighted least-squares problem that an optimiser is given, and the form of its answer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import sqrt
from types import ModuleType
from typing import Any

import numpy.typing as npt

from lowdisc.backend import Array, Backend
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.dnn.activation import Activation
from lowdisc.surrogates.dnn.constraints import WeightLimits
from lowdisc.surrogates.dnn.network import Layers, block_size, forward

State = Mapping[str, npt.NDArray[Any]]
"""A checkpoint: the weights, as `network.to_named` names them, and all else that an optimiser needs."""
Run = Iterator[tuple[State, Floats]]
"""An optimiser at work. Now and then it gives its state, and the error after each epoch since the last."""

_MAGNIFIED = 1e3


@dataclass(frozen=True)
class LeastSquares:
    """Minimise the RMS of weights · (targets − network(inputs)). Each column of an array is a point."""

    inputs: Array
    targets: Array
    activation: Activation
    limits: WeightLimits | None
    tolerance: float
    max_epochs: int
    backend: Backend
    check_cancelled: Callable[[], None] = lambda: None
    """Called often within an epoch. It cancels the work by raising."""
    weights: Array | None = None
    """In the shape of `targets`, with a mean square of 1, and 0 where a value is missing. None for all 1."""
    noise: float = 0
    """The RMS of the targets' weighted noise, if it is known."""

    @property
    def count(self) -> int:
        """The number of points."""
        return int(self.inputs.shape[1])

    def select(self, part: slice) -> "LeastSquares":
        """The same problem on some of the points."""
        weights = None if self.weights is None else self.weights[:, part]
        return replace(self, inputs=self.inputs[:, part], targets=self.targets[:, part], weights=weights)

    def head(self, count: int) -> "LeastSquares":
        """The same problem on the first points."""
        return self.select(slice(count))

    def weighted(self, array: Array) -> Array:
        """An array in the shape of the targets, times the weights."""
        return array if self.weights is None else array * self.weights

    def blockwise(self, layers: Layers, function: Callable[["LeastSquares"], Any]) -> list[Any]:
        """The function's results on blocks of the points that fit a core's cache, in parallel."""
        size = block_size(layers, self.backend)
        if self.count <= size:
            return [function(self)]
        blocks = [self.select(slice(start, start + size)) for start in range(0, self.count, size)]
        return self.backend.map(function, blocks, self.count * sum(matrix.size for matrix, _ in layers) // 16)

    def misfit(self, layers: Layers) -> Array:
        """The targets minus the network's outputs, without the weights."""
        xp = self.backend.xp
        blocks = self.blockwise(layers, lambda b: b.targets - forward(xp, layers, self.activation, b.inputs))
        return xp.concatenate(blocks, 1)

    def residuals(self, layers: Layers) -> Array:
        """The weighted misfit."""
        return self.weighted(self.misfit(layers))

    def error(self, layers: Layers) -> float:
        return device_rms(self.residuals(layers))

    def layer_inputs(self, inputs: list[Array]) -> dict[int, "LayerInputs"]:
        """By their number, the layers that the default optimiser moves, given the inputs of all.

        Under limits the inner layers stay fixed, so the last layer's inputs are faint, and are magnified.
        """
        xp, last = self.backend.xp, len(inputs) - 1
        if self.limits is None:
            return {i: LayerInputs(xp, part) for i, part in enumerate(inputs)}
        free = self.limits.constant is None
        size = _MAGNIFIED if free else min(_MAGNIFIED, float(self.limits.constant) / _MAGNIFIED)
        return {0: LayerInputs(xp, inputs[0]), last: LayerInputs(xp, inputs[last], size)}


class LayerInputs:
    """The coordinates in which a layer is moved.

    `rows` holds its inputs, centred so that its matrix and its bias act independently, and a row of ones.
    If `size` is given, the inputs are scaled to that RMS.
    """

    def __init__(self, xp: ModuleType, inputs: Array, size: float | None = None) -> None:
        self._mean = inputs.mean(axis=1)
        centred = inputs - self._mean[:, None]
        self._gain = 1.0 if size is None else size / max(device_rms(centred), 1e-12)
        self.rows = xp.concatenate([self._gain * centred, xp.ones((1, inputs.shape[1]))])

    def moved(self, layer: tuple[Array, Array], step: Array) -> tuple[Array, Array]:
        """The layer that adds step @ rows to its result."""
        change = self._gain * step[:, :-1]
        return layer[0] + change, layer[1] + step[:, -1] - change @ self._mean

    def gradient(self, derivative: Array) -> Array:
        """From the derivative by a layer's matrix with its bias beside it, that by such a step, in place."""
        derivative[:, :-1] = self._gain * (derivative[:, :-1] - derivative[:, -1:] * self._mean)
        return derivative


def device_rms(array: Array) -> float:
    """The root mean square of an array on either device."""
    return sqrt(float((array * array).mean()))
