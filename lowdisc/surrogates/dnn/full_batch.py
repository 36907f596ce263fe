"""The gradient of the squared error over all points, in arrays that are allocated once.

A small network's epoch takes microseconds, so every call counts. All weights lie in one vector, each bias is
a last column of its matrix, and each layer's inputs end in a row of ones: a layer is then one matrix product
forwards and two backwards.
"""

from itertools import pairwise

import numpy as np

from lowdisc.backend import Array
from lowdisc.backend.kernels import kernel, lane, lanes
from lowdisc.surrogates.dnn.least_squares import LeastSquares
from lowdisc.surrogates.dnn.network import Layers

# A CPU takes the points in shards of this size or, for many points, in this many shards. Neither depends on
# the number of threads, so the sums do not.
_SHARD_POINTS, _MOST_SHARDS = 1024, 16


@kernel
def times_sigmoid_slope(first: int, last: int, derivative: Array, value: Array) -> None:
    """derivative *= the sigmoid's slope, where it has that value."""
    for i in range(np.uint64(first + lane()), np.uint64(last), np.uint64(lanes())):
        derivative[i] *= value[i] * (np.float32(1) - value[i])


def pack(layers: Layers) -> Array:
    """Layers on the host as one vector: each matrix by rows, with the bias as its last column."""
    return np.concatenate([np.column_stack(layer).ravel() for layer in layers])


def _matrices(vector: Array, sizes: list[int]) -> list[Array]:
    matrices, start = [], 0
    for columns, rows in pairwise(sizes):
        matrices.append(vector[start : start + rows * (columns + 1)].reshape(rows, -1))
        start += matrices[-1].size
    return matrices


def unpack(vector: Array, sizes: list[int]) -> Layers:
    """The inverse of `pack`, as views of the vector."""
    return [(matrix[:, :-1], matrix[:, -1]) for matrix in _matrices(vector, sizes)]


class _Shard:
    """Backpropagation on some of the points."""

    def __init__(
        self, problem: LeastSquares, part: slice, sizes: list[int], weights: Array, gradient: Array
    ) -> None:
        xp, dtype = problem.backend.xp, weights.dtype
        self._backend, self._activation = problem.backend.unshared(), problem.activation
        self._targets = xp.asarray(problem.targets[:, part], dtype)
        self._scales = None if problem.weights is None else xp.asarray(problem.weights[:, part], dtype)
        count = self._targets.shape[1]
        inputs = [xp.ones((size + 1, count), dtype) for size in sizes[:-1]]
        inputs[0][:-1] = xp.asarray(problem.inputs[:, part], dtype)
        sums = [xp.empty((size, count), dtype) for size in sizes[1:]]
        deltas = [*(xp.empty_like(part) for part in sums[:-1]), sums[-1]]
        matrices, gradients = _matrices(weights, sizes), _matrices(gradient, sizes)
        activations = [part[:-1] for part in inputs[1:]]
        self._forward = list(zip(matrices, inputs, sums, [*activations, None], strict=True))
        self._backward = [
            (matrix[:, :-1].T, above, delta, delta.reshape(-1), before.reshape(-1), value.reshape(-1))
            for matrix, above, delta, before, value in zip(
                matrices[1:], deltas[1:], deltas, sums, activations, strict=False
            )
        ][::-1]
        self._outer = list(zip(deltas, (part.T for part in inputs), gradients, strict=True))
        self._residuals = sums[-1]

    def __call__(self) -> float:
        """Write the gradient of half the sum of squares, and return that sum."""
        xp, activation, residuals = self._backend.xp, self._activation, self._residuals
        for matrix, inputs, sums, activations in self._forward:
            xp.matmul(matrix, inputs, out=sums)
            if activations is not None:
                activation(xp, sums, activations)
        residuals -= self._targets
        if self._scales is not None:
            residuals *= self._scales
        squares = float(xp.vdot(residuals, residuals))
        if self._scales is not None:
            residuals *= self._scales
        for transposed, above, delta, flat, before, value in self._backward:
            # For an inner size of 1, NumPy's matmul leaves BLAS aside.
            (xp.multiply if len(above) == 1 else xp.matmul)(transposed, above, out=delta)
            if activation.name == "sigmoid":
                self._backend.launch(times_sigmoid_slope, len(flat), flat, value)
            else:
                flat *= activation.slope(xp, before, value)
        for delta, inputs, gradient in self._outer:
            xp.matmul(delta, inputs, out=gradient)
        return squares


class FullBatch:
    """The error and its gradient at `weights`, a packed vector that the caller updates in place."""

    def __init__(self, problem: LeastSquares, sizes: list[int], weights: Array) -> None:
        self._backend, count = problem.backend, problem.count
        shards = 1 if self._backend.name == "gpu" else min(-(-count // _SHARD_POINTS), _MOST_SHARDS)
        self._gradients = self._backend.xp.empty((shards, len(weights)), weights.dtype)
        self._shards = [
            _Shard(problem, slice(count * i // shards, count * (i + 1) // shards), sizes, weights, gradient)
            for i, gradient in enumerate(self._gradients)
        ]
        self._cost, self._first = count * len(weights) // 16, self._gradients[0]

    def __call__(self) -> tuple[float, Array]:
        """The sum of the squared weighted residuals, and the gradient of half of it."""
        if len(self._shards) == 1:
            return self._shards[0](), self._first
        return sum(self._backend.map(_Shard.__call__, self._shards, self._cost)), self._gradients.sum(axis=0)
