"""A training run: the problem that each optimiser is given, and the history, progress and checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from lowdisc.backend import Array, Backend, get_backend
from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats
from lowdisc.errors import LowdiscError
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Progress, no_progress
from lowdisc.surrogates.dnn.activation import Activation
from lowdisc.surrogates.dnn.adam import Recipe, train_with_adam
from lowdisc.surrogates.dnn.blind_spots import blindness
from lowdisc.surrogates.dnn.constraints import WeightLimits, project
from lowdisc.surrogates.dnn.importance import estimate_importance
from lowdisc.surrogates.dnn.initialization import glorot, initial, input_scales
from lowdisc.surrogates.dnn.least_squares import LeastSquares, Run, State
from lowdisc.surrogates.dnn.network import (
    InputMap,
    Layers,
    Network,
    convert,
    forward,
    from_named,
    rms,
    to_named,
)
from lowdisc.surrogates.dnn.options import DnnOptions
from lowdisc.surrogates.dnn.outputs import Targets, principal_targets, spread_of
from lowdisc.surrogates.dnn.stages import holdout_fit, holdout_start, train_in_stages
from lowdisc.surrogates.dnn.training_set import NetworkRuns, least_squares_weights

_TOLERANCE = 1e-3
# Adam stops when the error is so many times the first, and a run that ends so many times worse has failed.
_BLOW_UP, _WORSE = 1000, 10


class Diverged(LowdiscError):
    """Training made the network worse."""


class Holdout(NamedTuple):
    """The best network that was fitted without the held-out points."""

    network: Network
    error: float
    """Its RMS error at those points."""
    blindness: Callable[[Floats], float]
    """Given new points, how many times less certain it is there."""


@dataclass(frozen=True)
class Trained:
    """A network, and what its training found."""

    network: Network
    tolerance: float
    """On the training error, with the known noise."""
    history: Floats
    """Rows of an epoch and the training error after it: the last, and those of two significant digits."""
    importance: Floats | None
    """Of each input, if it was estimated."""
    holdout: Holdout | None
    stopped_early: bool
    """Whether the tolerance was given up because a closer fit did worse on the held-out points."""


@dataclass(frozen=True)
class _Plan:
    """An optimiser's run, and the way back from its coordinates to the data's."""

    run: Run
    start: State
    tolerance: float
    first_error: float
    fold: Callable[[Layers], Layers] = lambda layers: layers
    importance: Floats | None = None
    blindness: Callable[[State, Floats], float] = lambda state, x: 1


def _limits(options: DnnOptions, activation: Activation, inputs: InputMap) -> WeightLimits | None:
    b, largest = options.b_terms(len(inputs.span)), inputs.largest
    if options.regularization != "constrained" or b is None or activation.growth is None:
        return None
    return WeightLimits.of(b, len(options.widths), activation.growth, options.constant, -largest, largest)


def _tolerance(options: DnnOptions, data: NetworkRuns, default: float) -> float:
    """The one given, or else the default plus the known noise, with two standard errors of its RMS."""
    if options.tolerance is not None or data.noise is None:
        return default if options.tolerance is None else options.tolerance
    noise = rms(np.sqrt(data.noise[~np.isnan(data.values)]))
    return float(np.hypot(default, noise * (1 + sqrt(2 / len(data.x)))))


def _plan_adam(options: DnnOptions, problem: LeastSquares, data: NetworkRuns, saved: State) -> _Plan:
    """The published recipe, on the values as they are."""
    targets = Targets.in_unit(data, 1)
    weights, noise = least_squares_weights(targets.counts, targets.noise, _TOLERANCE)
    tolerance = max(_TOLERANCE, noise) if options.tolerance is None else options.tolerance
    problem = replace(problem, targets=targets.targets, weights=weights, tolerance=tolerance)
    sizes, power = [len(problem.inputs), *options.widths, len(problem.targets)], options.tailored_power
    layers = project(np, glorot(sizes, options.seed), problem.activation, problem.limits)
    first = rms(problem.weighted(forward(np, layers, problem.activation, problem.inputs) - problem.targets))

    b, scales, gradient = options.b_terms(sizes[0]), np.zeros(sizes[0]), float(np.abs(problem.targets).max())
    single = not 0 < tolerance < 1e-6 * gradient and gradient**2 * problem.targets.size < 1e37
    if b is not None and options.penalizes:
        scales = options.tailored_penalty ** (1 / power) * len(options.widths) / b
        matrix = np.abs(layers[0][0])
        gradient = max(gradient, power * scales.max() ** power * matrix.max() ** (power - 1) / matrix.size)
    # Adam squares the gradient. Were that to overflow, the weights would silently stop moving.
    dtype = np.float32 if single and max(gradient, options.learning_rate) < 1e19 else np.float64
    recipe, start = (
        Recipe(options.learning_rate, options.l2_penalty, scales, power),
        saved or to_named(layers),
    )
    return _Plan(train_with_adam(problem, recipe, dtype, _BLOW_UP * first, start), start, tolerance, first)


def _plan_default(
    options: DnnOptions, problem: LeastSquares, data: NetworkRuns, saved: State, inputs: InputMap
) -> _Plan:
    """Training in stages, on scaled inputs and targets."""
    deviation = inputs.deviation(problem.inputs)
    backend, xp, limits, dimension = problem.backend, problem.backend.xp, problem.limits, len(deviation)
    free, default = options.tolerance is None, _TOLERANCE * spread_of(data.values)
    tolerance = default if options.tolerance is None else options.tolerance
    varies = np.ptp(problem.inputs, axis=1) > 0
    standard = problem.inputs * (varies / deviation)[:, None]
    if limits is not None and limits.constant is not None:
        # The limit is on the size of the values themselves.
        targets = Targets.in_unit(data, rms(data.values) or limits.constant)
        limits = limits._replace(constant=limits.constant / targets.unit)
    else:
        magnify = free and options.constant is None
        targets = principal_targets(data, standard, 2 * options.widths[-1], tolerance, magnify)
    weights, noise = least_squares_weights(targets.counts, targets.noise, _TOLERANCE)
    problem = replace(
        problem,
        inputs=xp.asarray(standard),
        targets=xp.asarray(targets.targets),
        tolerance=targets.tolerance(tolerance),
        weights=None if weights is None else xp.asarray(weights),
        noise=noise,
    )
    sizes = [dimension, *options.widths, len(targets.targets)]

    b, importance = options.b_terms(dimension), saved.get("importance")
    if options.regularization == "standard":
        b = np.ones(dimension)
    elif b is None:
        if importance is None:
            importance = estimate_importance(problem, sizes, options.seed, free)
        b = importance
    scales = input_scales(b)
    factors = scales / deviation
    if limits is not None:
        limits = limits._replace(
            first=limits.first / factors, low=limits.low * factors, high=limits.high * factors
        )
    layers = project(np, initial(sizes, problem.activation, limits, options.seed), problem.activation, limits)
    problem = replace(
        problem, inputs=problem.inputs * xp.asarray(scales)[:, None], limits=limits and limits.on_device(xp)
    )

    def fold(layers: Layers) -> Layers:
        return targets.fold([(layers[0][0] * factors * varies, layers[0][1]), *layers[1:]])

    def report(misfit: Array) -> float:
        return targets.error(backend.to_host(misfit))

    def blind(state: State, x: Floats) -> float:
        new = inputs(x, backend) * xp.asarray(factors * varies)[:, None]
        with blas_threads():
            return blindness(problem, holdout_fit(state), float(state["best_damping"]), new)

    start, first = saved or to_named(layers), report(problem.misfit(convert(layers, xp.asarray)))
    run = train_in_stages(problem, start, free, report)
    return _Plan(run, start, _tolerance(options, data, default), first, fold, importance, blind)


def _thinned(history: Floats) -> Floats:
    """The last row, and those whose epoch has two significant digits."""
    epochs = history[:, 0]
    keep = epochs % 10 ** np.maximum(np.floor(np.log10(epochs + 0.5)) - 1, 0) == 0
    return np.concatenate([history[:-1][keep[:-1]], history[-1:]])


def _check_divergence(history: Floats, options: DnnOptions) -> None:
    (_, first), (epoch, last) = history[0], history[-1]
    if not last <= _WORSE * first:
        remedy = "lower learning_rate, or take optimizer = auto"
        raise Diverged(
            f"training diverged: its error went from {first:.3g} to {last:.3g} by epoch {epoch:.0f}; "
            + (remedy if options.optimizer == "adam" else "raise max_epochs, or take another seed")
        )


def train(
    options: DnnOptions,
    inputs: InputMap,
    data: NetworkRuns,
    backend: Backend,
    progress: Progress = no_progress,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> Trained:
    """Fit a network to the runs, from the last checkpoint if there is one."""
    activation, saved, done = Activation(options.activation, options.swish_c), checkpoints.load() or {}, 0.0
    if options.optimizer == "auto":
        data = data.merged()
        # Its weights refer to its own scaling of the data, which another version may do differently.
        saved = saved if saved.get("version") == options.version else {}
    features, limits = (
        np.ascontiguousarray(inputs(data.x, get_backend())),
        _limits(options, activation, inputs),
    )
    problem = LeastSquares(
        features, None, activation, limits, 0, options.epochs, backend, lambda: progress(done)
    )
    with blas_threads():
        if options.optimizer == "adam":
            plan = _plan_adam(options, problem, data, saved)
        else:
            plan = _plan_default(options, problem, data, saved, inputs)
        state, history = plan.start, saved.get("history", np.array([[0, plan.first_error]]))
        fixed = {"version": np.asarray(options.version)}
        fixed |= {} if plan.importance is None else {"importance": plan.importance}
        for state, errors in plan.run:
            epochs = history[-1, 0] + np.arange(1, len(errors) + 1)
            history = _thinned(np.concatenate([history, np.column_stack([epochs, errors])]))
            done = max(done, history[-1, 0] / options.epochs)
            if 0 < plan.tolerance < history[-1, 1] < plan.first_error:
                gained = log(plan.first_error / history[-1, 1]) / log(plan.first_error / plan.tolerance)
                done = max(done, gained)
            if checkpoints.due():
                checkpoints.save({**state, **fixed, "history": history})
            progress(done)
        _check_divergence(history, options)
        holdout = None
        if layers := holdout_fit(state):
            best, rows = (
                Network(inputs, plan.fold(layers), activation),
                slice(holdout_start(len(data.x)), None),
            )
            error = rms(best(data.x[rows], backend) - data.values[rows])
            holdout = Holdout(best, error, partial(plan.blindness, state))
    network = Network(inputs, plan.fold(from_named(state)), activation)
    return Trained(
        network, plan.tolerance, history, plan.importance, holdout, bool(state.get("stopped_early"))
    )
