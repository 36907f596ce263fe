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
from lowdisc.surrogates.dnn.least_squares import LayerInputs, LeastSquares
from lowdisc.surrogates.dnn.network import Layers, backpropagate, forward_pass

_ITERATIONS = 50
_DAMPING = 0.3
# The curvature is estimated on so many points.
_SAMPLE = 2048


def gradient(problem: LeastSquares, layers: Layers) -> tuple[float, list[Array]]:
    """Half the mean square residual, and its derivative by each layer's matrix with the bias beside it."""
    xp = problem.backend.xp

    def block(part: LeastSquares) -> list[Array]:
        layer_inputs, slopes = forward_pass(xp, layers, problem.activation, part.inputs)
        residuals = part.weighted(layers[-1][0] @ layer_inputs[-1] + layers[-1][1][:, None] - part.targets)
        excess = part.weighted(residuals)
        derivatives = [*backpropagate(layers, slopes, layers[-1][0].T @ excess), excess]
        parts = [
            xp.column_stack([d @ h.T, d.sum(axis=1)]) for d, h in zip(derivatives, layer_inputs, strict=True)
        ]
        return [(residuals * residuals).sum() / 2, *parts]

    loss, *parts = (
        sum(terms) / problem.targets.size for terms in zip(*problem.blockwise(layers, block), strict=True)
    )
    return float(loss), parts


class _Preconditioner:
    """Coordinates for one layer, in which the curvature is near 1."""

    def __init__(self, problem: LeastSquares, basis: LayerInputs, derivatives: Array, error: float) -> None:
        xp, self.basis = problem.backend.xp, basis
        self.left, self.right = (xp.linalg.eigh(part @ part.T)[1] for part in (derivatives, basis.rows))
        curvature = (self.left.T @ derivatives) ** 2 @ ((self.right.T @ basis.rows) ** 2).T
        curvature /= derivatives.shape[1] * len(problem.targets)
        self.scale = error / xp.sqrt(curvature + _DAMPING * error**2)

    def moved(self, layer: tuple[Array, Array], coordinates: Array) -> tuple[Array, Array]:
        step = self.left @ (coordinates.reshape(self.scale.shape) * self.scale) @ self.right.T
        return self.basis.moved(layer, step)

    def gradient(self, derivative: Array) -> Array:
        return (self.left.T @ self.basis.gradient(derivative) @ self.right * self.scale).ravel()


def lbfgs_round(problem: LeastSquares, layers: Layers, seed: int) -> Layers | None:
    """Better weights, or None if none were found."""
    backend, xp, sample, error = (
        problem.backend,
        problem.backend.xp,
        problem.head(_SAMPLE),
        problem.error(layers),
    )
    if error == 0:
        return None
    layer_inputs, slopes = forward_pass(xp, layers, problem.activation, sample.inputs)
    signs = xp.asarray(np.random.default_rng(seed).choice([-1.0, 1.0], sample.targets.shape))
    signs = sample.weighted(signs)
    derivatives = [*backpropagate(layers, slopes, layers[-1][0].T @ signs), signs]
    preconditioners = {
        i: _Preconditioner(problem, basis, derivatives[i], error)
        for i, basis in problem.layer_inputs(layer_inputs).items()
    }
    ends = list(accumulate((one.scale.size for one in preconditioners.values()), initial=0))

    def at(coordinates: Floats) -> Layers:
        moved, steps = list(layers), xp.asarray(coordinates)
        for i, (begin, end) in zip(preconditioners, pairwise(ends), strict=True):
            moved[i] = preconditioners[i].moved(layers[i], steps[begin:end])
        return project(xp, moved, problem.activation, problem.limits)

    def objective(coordinates: Floats) -> tuple[float, Floats]:
        problem.check_cancelled()
        trial = at(coordinates)
        loss, parts = gradient(problem, trial)
        if problem.limits is not None:
            # A weight on its limit can only move inwards.
            first = trial[0][0]
            parts[0][:, :-1] *= (xp.abs(first) < problem.limits.first) | (first * parts[0][:, :-1] > 0)
        scaled = xp.concatenate([one.gradient(parts[i]) for i, one in preconditioners.items()])
        return loss / error**2, backend.to_host(scaled) / error**2

    options = {"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS, "ftol": 0, "gtol": 0}
    found = at(minimize(objective, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=options).x)
    return found if problem.error(found) < error else None
