"""A round of L-BFGS, for problems with too many residuals for Levenberg–Marquardt.

It needs only gradients. They are taken in the eigenvectors of each layer's inputs and derivatives, and
scaled by the curvature along those (George, Laurent, Bouthillier, Ballas and Vincent, 2018).
"""

from itertools import accumulate, pairwise

import numpy as np
from scipy.optimize import minimize

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.dnn.constraints import project
from lowdisc.surrogates.dnn.network import Layers, pull_back, trace
from lowdisc.surrogates.dnn.task import Basis, Task

_ITERATIONS = 50
_DAMPING = 0.3
# The curvature is estimated on so many points.
_SAMPLE = 2048


def gradient(task: Task, layers: Layers) -> tuple[float, list[Array]]:
    """Half the mean square residual, and its derivative by each layer's matrix with the bias beside it."""
    xp = task.backend.xp

    def block(inputs: Array, targets: Array) -> list[Array]:
        taken, slopes = trace(xp, layers, task.activation, inputs)
        excess = layers[-1][0] @ taken[-1] + layers[-1][1][:, None] - targets
        derivatives = [*pull_back(layers, slopes, layers[-1][0].T @ excess), excess]
        parts = [xp.column_stack([d @ h.T, d.sum(axis=1)]) for d, h in zip(derivatives, taken, strict=True)]
        return [(excess * excess).sum() / 2, *parts]

    loss, *parts = (
        sum(terms) / task.targets.size for terms in zip(*task.blockwise(layers, block), strict=True)
    )
    return float(loss), parts


class _Whitening:
    """Coordinates for one layer, in which the curvature is near 1."""

    def __init__(self, task: Task, basis: Basis, derivatives: Array, error: float) -> None:
        xp, self.basis = task.backend.xp, basis
        self.left, self.right = (xp.linalg.eigh(part @ part.T)[1] for part in (derivatives, basis.rows))
        curvature = (self.left.T @ derivatives) ** 2 @ ((self.right.T @ basis.rows) ** 2).T
        curvature /= derivatives.shape[1] * len(task.targets)
        self.scale = error / xp.sqrt(curvature + _DAMPING * error**2)

    def moved(self, layer: tuple[Array, Array], coordinates: Array) -> tuple[Array, Array]:
        step = self.left @ (coordinates.reshape(self.scale.shape) * self.scale) @ self.right.T
        return self.basis.moved(layer, step)

    def pull(self, derivative: Array) -> Array:
        return (self.left.T @ self.basis.pull(derivative) @ self.right * self.scale).ravel()


def quasi_newton_round(task: Task, layers: Layers, seed: int) -> Layers | None:
    """Better weights, or None if none were found."""
    backend, xp, sample, error = task.backend, task.backend.xp, task.head(_SAMPLE), task.error(layers)
    if error == 0:
        return None
    taken, slopes = trace(xp, layers, task.activation, sample.inputs)
    signs = xp.asarray(np.random.default_rng(seed).choice([-1.0, 1.0], sample.targets.shape))
    derivatives = [*pull_back(layers, slopes, layers[-1][0].T @ signs), signs]
    frames = {i: _Whitening(task, basis, derivatives[i], error) for i, basis in task.bases(taken).items()}
    ends = list(accumulate((frame.scale.size for frame in frames.values()), initial=0))

    def at(coordinates: Floats) -> Layers:
        moved, steps = list(layers), xp.asarray(coordinates)
        for i, (begin, end) in zip(frames, pairwise(ends), strict=True):
            moved[i] = frames[i].moved(layers[i], steps[begin:end])
        return project(xp, moved, task.activation, task.limits)

    def objective(coordinates: Floats) -> tuple[float, Floats]:
        task.pulse()
        trial = at(coordinates)
        loss, parts = gradient(task, trial)
        if task.limits is not None:
            # A weight on its limit can only move inwards.
            first = trial[0][0]
            parts[0][:, :-1] *= (xp.abs(first) < task.limits.first) | (first * parts[0][:, :-1] > 0)
        pulled = xp.concatenate([frame.pull(parts[i]) for i, frame in frames.items()])
        return loss / error**2, backend.to_host(pulled) / error**2

    options = {"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS, "ftol": 0, "gtol": 0}
    found = at(minimize(objective, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=options).x)
    return found if task.error(found) < error else None
