"""A Levenberg–Marquardt step in its n × n form.

The step is Jᵀ(JJᵀ + μI)⁻¹r. No Jacobian is formed, since JJᵀ = Σ_ℓ (H_ℓᵀH_ℓ + 1) ∘ (D_ℓᵀD_ℓ), from each
layer's inputs H and the derivatives D of the outputs by its result. The loss has narrow curved valleys,
which the step follows by chord iterations: they reuse the factorisation, and cost a forward pass each.
"""

from collections.abc import Callable

from lowdisc.backend import Array
from lowdisc.backend.dense import Cholesky
from lowdisc.surrogates.dnn.constraints import project
from lowdisc.surrogates.dnn.least_squares import LeastSquares, device_rms
from lowdisc.surrogates.dnn.network import Layers, backpropagate, forward_pass

_CHORDS = 4
_ATTEMPTS = 12
# The damping is relative to the trace of JJᵀ. Less than this is lost in rounding.
_LEAST_DAMPING = 1e-17
# If a step gains this share of what the linear model predicted, the damping falls by that factor.
_EASING = ((0.9, 0.1), (0.75, 0.2), (0.4, 0.5), (0.2, 1.0))
_TILE = 128


class Linearization:
    """The Jacobian of the weighted outputs, with one row for each output and point, in that order."""

    def __init__(self, problem: LeastSquares, layers: Layers) -> None:
        self.backend, xp, outputs = problem.backend, problem.backend.xp, len(problem.targets)
        layer_inputs, slopes = forward_pass(xp, layers, problem.activation, problem.inputs)
        hidden = backpropagate(layers, slopes, layers[-1][0][:, :, None])
        derivatives = [xp.concatenate(list(derivative), axis=1) for derivative in hidden]
        derivatives.append(xp.repeat(xp.eye(outputs), problem.count, axis=1))
        if problem.weights is not None:
            derivatives = [derivative * problem.weights.ravel() for derivative in derivatives]
        self.bases = problem.layer_inputs(layer_inputs)
        self.inputs = [xp.tile(basis.rows, (1, outputs)) for basis in self.bases.values()]
        self.derivatives = [derivatives[i] for i in self.bases]

    def gram(self) -> Array:
        """JJᵀ, of which only the lower triangle is filled in."""
        backend, rows = self.backend, self.inputs[0].shape[1]
        gram, tile = backend.xp.zeros((rows, rows)), _TILE * max(1, backend.width // 64)

        def fill(start: int) -> None:
            band = slice(start, min(start + tile, rows))
            for begin in range(0, band.stop, 4 * tile):
                part = slice(begin, min(begin + 4 * tile, band.stop))
                for inputs, derivatives in zip(self.inputs, self.derivatives, strict=True):
                    product = inputs[:, band].T @ inputs[:, part]
                    product *= derivatives[:, band].T @ derivatives[:, part]
                    gram[band, part] += product

        backend.map(fill, range(0, rows, tile)[::-1], rows * rows * len(self.inputs) // 4)
        return gram

    def moved(self, layers: Layers, dual: Array) -> Layers:
        """The weights plus Jᵀ · dual."""
        result = list(layers)
        for i, inputs, derivatives in zip(self.bases, self.inputs, self.derivatives, strict=True):
            result[i] = self.bases[i].moved(layers[i], (derivatives * dual) @ inputs.T)
        return result


def _chord_iterations(
    problem: LeastSquares,
    layers: Layers,
    linear: Linearization,
    solve: Callable[[Array], Array],
    mu: float,
    residuals: Array,
) -> tuple[Layers, float, float]:
    """Iterate towards residuals = μ · dual with one factorisation.

    Returns the best weights on the way, their error, and the error that the linear model predicts.
    """
    xp, dual = problem.backend.xp, solve(residuals)
    best, least, predicted = layers, float("inf"), mu * device_rms(dual)
    for chord in range(_CHORDS + 1):
        trial = project(xp, linear.moved(layers, dual), problem.activation, problem.limits)
        residuals = problem.residuals(trial).ravel()
        error = device_rms(residuals)
        if not error < least:
            break
        best, least = trial, error
        if chord == _CHORDS or error < 1.05 * predicted:
            break
        dual = dual + solve(residuals - mu * dual)
    return best, least, predicted


def levenberg_marquardt_step(
    problem: LeastSquares, layers: Layers, damping: float
) -> tuple[Layers, float] | None:
    """Better weights and the damping for the next step, or None if no step helps."""
    xp, residuals = problem.backend.xp, problem.residuals(layers).ravel()
    error, linear = device_rms(residuals), Linearization(problem, layers)
    gram, diagonal = linear.gram(), xp.arange(len(residuals))
    for _ in range(_ATTEMPTS):
        problem.check_cancelled()
        damped, mu = gram.copy(), damping * float(xp.trace(gram))
        damped[diagonal, diagonal] += mu
        if cholesky := Cholesky.of(problem.backend, damped):
            trial, reached, predicted = _chord_iterations(
                problem, layers, linear, cholesky.solve, mu, residuals
            )
            if reached < error:
                gain, predicted_gain = error**2 - reached**2, error**2 - predicted**2
                factor = next((f for share, f in _EASING if gain > share * predicted_gain), 2)
                return trial, max(damping * factor, _LEAST_DAMPING)
        damping *= 5
    return None
