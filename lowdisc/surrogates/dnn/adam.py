"""The published recipe: full-batch Adam (Kingma and Ba, 2015) on the penalised mean square error."""

import time
from math import sqrt
from typing import NamedTuple

import numpy as np

from lowdisc.backend import Array
from lowdisc.backend.kernels import kernel, lane, lanes
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.dnn.constraints import project
from lowdisc.surrogates.dnn.full_batch import FullBatch, pack, unpack
from lowdisc.surrogates.dnn.least_squares import LeastSquares, Run, State
from lowdisc.surrogates.dnn.network import convert, from_named, sizes_of, to_named

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
# The state is given out after this long or so many epochs, so that progress and checkpoints are live.
_SECONDS, _MOST_EPOCHS = 0.1, 4096


class Recipe(NamedTuple):
    """Adam's step size, and its loss E_T² + l2 ‖θ‖² + mean((W₀[p, j] · penalty_scales[j])^power)."""

    learning_rate: float
    l2: float
    penalty_scales: Floats
    """Zeros for standard regularisation."""
    power: int
    """Even, and at most 16."""


@kernel(reorder=True)
def adam_step(
    first: int,
    last: int,
    weights: Array,
    mean: Array,
    square: Array,
    gradient: Array,
    scales: Array,
    data_factor: float,
    l2_factor: float,
    penalty_factor: float,
    power: int,
    step: float,
    correction: float,
) -> None:
    """Add the penalties' gradients, and update Adam's two moments and the weights."""
    for i in range(np.uint64(first + lane()), np.uint64(last), np.uint64(lanes())):
        # z^(power − 1), by the exponent's bits: a loop would keep the compiler from vectorising.
        z = np.float64(weights[i]) * scales[i]
        z2 = z * z
        z4 = z2 * z2
        odd = z * (z2 if (power - 1) & 2 else 1.0) * (z4 if (power - 1) & 4 else 1.0)
        odd *= z4 * z4 if (power - 1) & 8 else 1.0
        total = data_factor * gradient[i] + l2_factor * weights[i] + penalty_factor * scales[i] * odd
        m = _BETA1 * mean[i] + (1 - _BETA1) * total
        v = _BETA2 * square[i] + (1 - _BETA2) * total * total
        mean[i] = m
        square[i] = v
        weights[i] -= step * m / (np.sqrt(v * correction) + _EPSILON)


class _Adam:
    """The weights and Adam's moments, as packed vectors on the device.

    In a checkpoint, `moment1`, `moment2`, … are the first moments of W0, v0, W1, …, and then the second ones.
    """

    def __init__(self, problem: LeastSquares, recipe: Recipe, dtype: type, state: State) -> None:
        xp, layers = problem.backend.xp, from_named(state)
        self._problem, self._recipe, self._sizes = problem, recipe, sizes_of(layers)
        self.epochs = int(state.get("epochs", 0))
        zeros = convert(layers, np.zeros_like)
        parts = [state.get(f"moment{i}", zero) for i, zero in enumerate(2 * [*to_named(zeros).values()], 1)]
        moments = list(zip(parts[::2], parts[1::2], strict=True))
        self._vectors = [
            xp.asarray(pack(part), dtype) for part in (layers, moments[: len(layers)], moments[len(layers) :])
        ]
        self._scales = xp.asarray(pack([(zeros[0][0] + recipe.penalty_scales, zeros[0][1]), *zeros[1:]]))
        self._factors = 2 / problem.targets.size, 2.0 * recipe.l2, recipe.power / layers[0][0].size
        self._layers = unpack(self._vectors[0], self._sizes)
        self._limits = problem.limits and problem.limits.on_device(xp)
        self._batch = FullBatch(problem, self._sizes, self._vectors[0])
        self._evaluate()

    def _evaluate(self) -> None:
        squares, self._gradient = self._batch()
        self.error = sqrt(squares / self._problem.targets.size)

    def epoch(self) -> None:
        """Take one step, and measure the `error` after it."""
        backend, recipe = self._problem.backend, self._recipe
        self.epochs += 1
        step, correction = recipe.learning_rate / (1 - _BETA1**self.epochs), 1 / (1 - _BETA2**self.epochs)
        arrays = *self._vectors, self._gradient, self._scales
        backend.launch(adam_step, len(self._scales), *arrays, *self._factors, recipe.power, step, correction)
        if self._limits is not None:
            projected = project(backend.xp, self._layers, self._problem.activation, self._limits)
            for (matrix, bias), layer in zip(self._layers, projected, strict=True):
                matrix[...], bias[...] = layer
        self._evaluate()

    def state(self) -> State:
        to_host = self._problem.backend.to_host
        layers, mean, square = (unpack(np.array(to_host(part)), self._sizes) for part in self._vectors)
        moments = {f"moment{i}": part for i, part in enumerate(to_named(mean + square).values(), 1)}
        weights = to_named(convert(layers, lambda part: np.ascontiguousarray(part, np.float64)))
        return weights | moments | {"epochs": np.asarray(self.epochs)}


def train_with_adam(problem: LeastSquares, recipe: Recipe, dtype: type, ceiling: float, state: State) -> Run:
    """Epochs from `state`, until the tolerance, the epoch limit, or a training error past `ceiling`."""
    with np.errstate(over="ignore", invalid="ignore"):
        adam = _Adam(problem, recipe, dtype, state)

    def unfinished() -> bool:
        return problem.tolerance < adam.error < ceiling and adam.epochs < problem.max_epochs

    while unfinished():
        errors: list[float] = []
        deadline = time.perf_counter() + _SECONDS
        # A run that diverges overflows, and `training` reports it.
        with np.errstate(over="ignore", invalid="ignore"):
            while unfinished() and len(errors) < _MOST_EPOCHS and time.perf_counter() < deadline:
                adam.epoch()
                errors.append(adam.error)
        yield adam.state(), np.array(errors)
