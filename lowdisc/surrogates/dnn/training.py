"""A training run: its coordinates, its optimiser, and its progress and checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import log

import numpy as np

from lowdisc.backend import Backend, get_backend
from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats
from lowdisc.errors import LowdiscError
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Progress, no_progress
from lowdisc.surrogates.dnn.constraints import Limits, project
from lowdisc.surrogates.dnn.importance import estimate_importance
from lowdisc.surrogates.dnn.ladder import climb, with_witness, witness_of
from lowdisc.surrogates.dnn.network import (
    Activation,
    Inputs,
    Layers,
    Network,
    forward,
    from_named,
    glorot,
    named,
    rms,
)
from lowdisc.surrogates.dnn.requests import DnnOptions
from lowdisc.surrogates.dnn.scaling import Outputs, initial, mean_of, steering
from lowdisc.surrogates.dnn.task import Run, State, Task

_TOLERANCE = 1e-3
# Adam stops when the error is so many times the first, and a run that ends so many times worse has failed.
_BLOW_UP, _WORSE = 1000, 10


class Diverged(LowdiscError):
    """Training made the network worse."""


@dataclass(frozen=True)
class Trained:
    network: Network
    tolerance: float
    history: Floats
    """Rows of an epoch and the training error after it: the last, and those of two significant digits."""
    importance: Floats | None
    """Of each input, if it was estimated."""
    witness: tuple[Network, float] | None
    """A network that was fitted to some of the points, and its error on the others."""


@dataclass(frozen=True)
class _Plan:
    """An optimiser's run, and the way back from its coordinates to the data's."""

    run: Run
    start: State
    tolerance: float
    first_error: float
    errors: Callable[[Floats], Floats] = lambda errors: errors
    fold: Callable[[Layers], Layers] = lambda layers: layers
    importance: Floats | None = None


def _limits(request: DnnOptions, activation: Activation, inputs: Inputs) -> Limits | None:
    b = request.b_terms(len(inputs.span))
    if request.regularization != "constrained" or b is None or activation.growth is None:
        return None
    return Limits.of(b, len(request.widths), activation.growth, request.constant, -inputs.reach, inputs.reach)


def _published(request: DnnOptions, task: Task, saved: State) -> _Plan:
    from lowdisc.surrogates.dnn.epochs import Recipe, adam

    sizes, power = [len(task.inputs), *request.widths, len(task.targets)], request.tailored_power
    layers = project(np, glorot(sizes, request.seed), task.activation, task.limits)
    first = rms(forward(np, layers, task.activation, task.inputs) - task.targets)
    tolerance = _TOLERANCE if request.tolerance is None else request.tolerance
    b, weights, gradient = request.b_terms(sizes[0]), None, float(np.abs(task.targets).max())
    single = not 0 < tolerance < 1e-6 * gradient
    if b is not None and request.penalizes:
        weights = request.tailored_penalty ** (1 / power) * len(request.widths) / b
        matrix = np.abs(layers[0][0])
        steepest = power * weights.max() ** power * matrix.max() ** (power - 1) / matrix.size
        gradient = max(gradient, steepest)
    # Adam squares the gradient. Were that to overflow, the weights would silently stop moving.
    dtype = np.float32 if single and max(gradient, request.learning_rate) < 1e19 else np.float64
    recipe, start = Recipe(request.learning_rate, request.l2_penalty, weights), saved or named(layers)
    run = adam(replace(task, tolerance=tolerance), recipe, power, dtype, _BLOW_UP * first, start)
    return _Plan(run, start, tolerance, first)


def _fast(request: DnnOptions, task: Task, saved: State, deviation: Floats) -> _Plan:
    """`deviation` is that of each input under the design's measure."""
    xp, limits, dimension = task.backend.xp, task.limits, len(deviation)
    spread = rms(task.targets - mean_of(task.targets)[:, None])
    tolerance = _TOLERANCE * spread if request.tolerance is None else request.tolerance
    if limits is not None and limits.constant is not None:
        # The limit is on the size of the values themselves.
        outputs = Outputs(np.zeros(len(task.targets)), rms(task.targets) or limits.constant, None, 0)
        limits = limits._replace(constant=limits.constant / outputs.unit)
    else:
        outputs = Outputs.of(task.targets, 2 * request.widths[-1], tolerance)
    targets = xp.asarray(outputs.targets(task.targets))
    sizes = [dimension, *request.widths, len(targets)]
    task = replace(
        task, inputs=xp.asarray(task.inputs), targets=targets, tolerance=outputs.tolerance(tolerance)
    )

    b, importance = request.b_terms(dimension), saved.get("importance")
    if request.regularization == "standard":
        b = np.ones(dimension)
    elif b is None:
        if importance is None:
            standard = replace(task, inputs=task.inputs / xp.asarray(deviation)[:, None])
            importance = estimate_importance(standard, sizes, request.seed)
        b = importance
    factors = steering(b) / deviation
    if limits is not None:
        limits = limits._replace(
            first=limits.first / factors, low=limits.low * factors, high=limits.high * factors
        )
    layers = project(np, initial(sizes, task.activation, limits, request.seed), task.activation, limits)
    if limits is not None:
        limits = Limits(*(None if part is None else xp.asarray(part) for part in limits))
    task = replace(task, inputs=task.inputs * xp.asarray(factors)[:, None], limits=limits)

    def fold(layers: Layers) -> Layers:
        return outputs.fold([(layers[0][0] * factors, layers[0][1]), *layers[1:]])

    start = saved or with_witness(task, named(layers))
    first = outputs.errors(np.array(task.error([(xp.asarray(w), xp.asarray(v)) for w, v in layers])))
    return _Plan(climb(task, start), start, tolerance, float(first), outputs.errors, fold, importance)


def _thinned(history: Floats) -> Floats:
    epochs = history[:, 0]
    keep = epochs % 10 ** np.maximum(np.floor(np.log10(epochs + 0.5)) - 1, 0) == 0
    return np.concatenate([history[:-1][keep[:-1]], history[-1:]])


def _check(history: Floats, request: DnnOptions) -> None:
    (_, first), (epoch, last) = history[0], history[-1]
    if not last <= _WORSE * first:
        remedy = "lower learning_rate, or take optimizer = auto"
        raise Diverged(
            f"training diverged: its error went from {first:.3g} to {last:.3g} by epoch {epoch:.0f}; "
            + (remedy if request.optimizer == "adam" else "raise max_epochs, or take another seed")
        )


def train(
    request: DnnOptions,
    inputs: Inputs,
    x: Floats,
    values: Floats,
    backend: Backend,
    progress: Progress = no_progress,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> Trained:
    """Fit points (count, dimension) to values (count, outputs). Their first rows should be spread evenly."""
    activation, saved, done = Activation(request.activation, request.swish_c), checkpoints.load() or {}, 0.0
    features, limits = np.ascontiguousarray(inputs(x, get_backend())), _limits(request, activation, inputs)
    task = Task(
        features, values.T.copy(), activation, limits, 0, request.epochs, backend, lambda: progress(done)
    )
    with blas_threads():
        plan = (
            _published(request, task, saved)
            if request.optimizer == "adam"
            else _fast(request, task, saved, inputs.deviation)
        )
        state, history = plan.start, saved.get("history", np.array([[0, plan.first_error]]))
        extra = {} if plan.importance is None else {"importance": plan.importance}
        for state, errors in plan.run:
            epochs = history[-1, 0] + np.arange(1, len(errors) + 1)
            history = _thinned(np.concatenate([history, np.column_stack([epochs, plan.errors(errors)])]))
            done = max(done, history[-1, 0] / request.epochs)
            if 0 < plan.tolerance < history[-1, 1] < plan.first_error:
                done = max(
                    done, log(plan.first_error / history[-1, 1]) / log(plan.first_error / plan.tolerance)
                )
            if checkpoints.due():
                checkpoints.save({**state, **extra, "history": history})
            progress(done)
    _check(history, request)
    witness = None
    if found := witness_of(state):
        witness = Network(inputs, plan.fold(found[0]), activation), float(plan.errors(np.array(found[1])))
    network = Network(inputs, plan.fold(from_named(state)), activation)
    return Trained(network, plan.tolerance, history, plan.importance, witness)
