"""A Levenberg–Marquardt step in its n × n form.

The step is Jᵀ(JJᵀ + μI)⁻¹r. No Jacobian is formed, since JJᵀ = Σ_ℓ (H_ℓᵀH_ℓ + 1) ∘ (D_ℓᵀD_ℓ), from each
layer's inputs H and the derivatives D of the outputs by its result. The loss has narrow curved valleys,
which the step follows by chord iterations: they reuse the factorisation, and cost a forward pass each.
"""

from collections.abc import Callable

from lowdisc.backend import Array
from lowdisc.backend.dense import cholesky_solver
from lowdisc.surrogates.dnn.constraints import project
from lowdisc.surrogates.dnn.network import Layers, pull_back, trace
from lowdisc.surrogates.dnn.task import Task, size_of

_CHORDS = 4
_ATTEMPTS = 12
# The damping is relative to the trace of JJᵀ. Less than this is lost in rounding.
_LEAST_DAMPING = 1e-17
# If a step gains this share of what the linear model promised, the damping falls by that factor.
_EASING = ((0.9, 0.1), (0.75, 0.2), (0.4, 0.5), (0.2, 1.0))
_TILE = 128


class Linearization:
    """The Jacobian at some weights, with one row for each output and point, in that order."""

    def __init__(self, task: Task, layers: Layers) -> None:
        self.backend, xp, outputs = task.backend, task.backend.xp, len(task.targets)
        taken, slopes = trace(xp, layers, task.activation, task.inputs)
        hidden = pull_back(layers, slopes, layers[-1][0][:, :, None])
        derivatives = [xp.concatenate(list(derivative), axis=1) for derivative in hidden]
        derivatives.append(xp.repeat(xp.eye(outputs), task.count, axis=1))
        self.bases = task.bases(taken)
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


def _follow(
    task: Task,
    layers: Layers,
    linear: Linearization,
    solve: Callable[[Array], Array],
    mu: float,
    residuals: Array,
) -> tuple[Layers, float, float]:
    """The best weights on the way to residuals = μ · dual, their error, and the linear model's."""
    xp, dual = task.backend.xp, solve(residuals)
    best, least, promised = layers, float("inf"), mu * size_of(dual)
    for chord in range(_CHORDS + 1):
        trial = project(xp, linear.moved(layers, dual), task.activation, task.limits)
        residuals = task.residuals(trial).ravel()
        error = size_of(residuals)
        if not error < least:
            break
        best, least = trial, error
        if chord == _CHORDS or error < 1.05 * promised:
            break
        dual = dual + solve(residuals - mu * dual)
    return best, least, promised


def marquardt_step(task: Task, layers: Layers, damping: float) -> tuple[Layers, float] | None:
    """Better weights and the damping for the next step, or None if no step helps."""
    xp, residuals = task.backend.xp, task.residuals(layers).ravel()
    error, linear = size_of(residuals), Linearization(task, layers)
    gram, diagonal = linear.gram(), xp.arange(len(residuals))
    for _ in range(_ATTEMPTS):
        task.pulse()
        damped, mu = gram.copy(), damping * float(xp.trace(gram))
        damped[diagonal, diagonal] += mu
        if solve := cholesky_solver(task.backend, damped):
            trial, reached, promised = _follow(task, layers, linear, solve, mu, residuals)
            if reached < error:
                gain, hoped = error**2 - reached**2, error**2 - promised**2
                factor = next((f for share, f in _EASING if gain > share * hoped), 2)
                return trial, max(damping * factor, _LEAST_DAMPING)
        damping *= 5
    return None
