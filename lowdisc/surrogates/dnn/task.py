"""What an optimiser is given, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import sqrt
from types import ModuleType
from typing import Any

import numpy.typing as npt

from lowdisc.backend import Array, Backend
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.dnn.constraints import Limits
from lowdisc.surrogates.dnn.network import Activation, Layers, block_size, forward

State = Mapping[str, npt.NDArray[Any]]
"""The weights, as `network.named` names them, and all else that an optimiser needs to go on."""
Run = Iterator[tuple[State, Floats]]
"""Now and then the state, and the training error after each epoch since the last."""

_MAGNIFIED = 1e3


@dataclass(frozen=True)
class Task:
    """A least-squares problem. Each column of `inputs` and of `targets` belongs to a point."""

    inputs: Array
    targets: Array
    activation: Activation
    limits: Limits | None
    tolerance: float
    max_epochs: int
    backend: Backend
    pulse: Callable[[], None] = lambda: None
    """Called often within an epoch. It cancels the work by raising."""

    @property
    def count(self) -> int:
        return int(self.inputs.shape[1])

    def head(self, count: int) -> "Task":
        """The same problem on the first points."""
        return replace(self, inputs=self.inputs[:, :count], targets=self.targets[:, :count])

    def blockwise(self, layers: Layers, function: Callable[[Array, Array], Any]) -> list[Any]:
        """The function of each block's inputs and targets."""
        size = block_size(layers, self.backend)
        parts = [slice(start, start + size) for start in range(0, self.count, size)]
        cost = self.count * sum(matrix.size for matrix, _ in layers) // 16
        return self.backend.map(
            lambda part: function(self.inputs[:, part], self.targets[:, part]), parts, cost
        )

    def residuals(self, layers: Layers) -> Array:
        xp = self.backend.xp
        return xp.concatenate(
            self.blockwise(layers, lambda x, y: y - forward(xp, layers, self.activation, x)), 1
        )

    def error(self, layers: Layers) -> float:
        return size_of(self.residuals(layers))

    def bases(self, taken: list[Array]) -> dict[int, "Basis"]:
        """For each layer that the default optimiser moves, given what each takes in.

        Under limits the inner layers stay fixed, so the last layer's inputs are faint, and are magnified.
        """
        xp, last = self.backend.xp, len(taken) - 1
        if self.limits is None:
            return {i: Basis(xp, inputs) for i, inputs in enumerate(taken)}
        free = self.limits.constant is None
        size = _MAGNIFIED if free else min(_MAGNIFIED, float(self.limits.constant) / _MAGNIFIED)
        return {0: Basis(xp, taken[0]), last: Basis(xp, taken[last], size)}


class Basis:
    """A layer's inputs, centred so that its matrix and its bias act independently, and a row of ones."""

    def __init__(self, xp: ModuleType, inputs: Array, size: float | None = None) -> None:
        self._mean = inputs.mean(axis=1)
        centred = inputs - self._mean[:, None]
        self._gain = 1.0 if size is None else size / max(size_of(centred), 1e-12)
        self.rows = xp.concatenate([self._gain * centred, xp.ones((1, inputs.shape[1]))])

    def moved(self, layer: tuple[Array, Array], step: Array) -> tuple[Array, Array]:
        """The layer that adds step @ rows to its result."""
        change = self._gain * step[:, :-1]
        return layer[0] + change, layer[1] + step[:, -1] - change @ self._mean

    def pull(self, derivative: Array) -> Array:
        """From the derivative by a layer's matrix with its bias beside it, that by such a step, in place."""
        derivative[:, :-1] = self._gain * (derivative[:, :-1] - derivative[:, -1:] * self._mean)
        return derivative


def size_of(residuals: Array) -> float:
    """The root mean square."""
    return sqrt(float((residuals * residuals).mean()))
