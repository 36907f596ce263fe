"""The default optimiser: fit the first points, and take more as soon as the network overfits those.

The first 2^m points of a lattice sequence or a net are one too, and a step on a quarter of the
points costs a twentieth or less. So most of the way is gone cheaply. On the way, the points that are still
to come test the network, and the state keeps the weights that did best as a *witness*.
"""

import numpy as np

from lowdisc.surrogates.dnn.marquardt import marquardt_step
from lowdisc.surrogates.dnn.network import Layers, convert, from_named, named
from lowdisc.surrogates.dnn.quasi_newton import quasi_newton_round
from lowdisc.surrogates.dnn.task import Run, State, Task, size_of

MAX_RESIDUALS = 4096
"""Of points × outputs in a Levenberg–Marquardt step."""
_MAX_OUTPUTS = 4
_FIRST_POINTS = 128
_FIRST_DAMPING = 1e-3
# The error on all points is this many times that on the fitted ones when it is time to take more.
_OVERFIT = 2
# A rung is left, and the last one given up, if so many epochs lower its error by less than this factor.
_PATIENCE, _GAIN = 10, 0.98
# A witness is tested on at least this share of the points.
_HELD_OUT = 0.25
_WITNESS = "witness_"


def witness_of(state: State) -> tuple[Layers, float] | None:
    """The weights that did best on points that they were not fitted to, and their error there."""
    own = {name.removeprefix(_WITNESS): part for name, part in state.items() if name.startswith(_WITNESS)}
    return (from_named(own), float(own["error"])) if own else None


def _witness(state: State) -> State:
    return {name: part for name, part in state.items() if name.startswith(_WITNESS)}


def with_witness(task: Task, start: State) -> State:
    """The first state. If the first rung leaves too few points, a run on half of them gives the witness."""
    half, found = task.count // 2, start
    if (1 - _HELD_OUT) * task.count < _FIRST_POINTS:
        for found, _ in climb(task, {**start, "count": np.asarray(half)}):
            if found["count"] != half:
                break
    return {**start, **_witness(found)}


def climb(task: Task, state: State) -> Run:
    """Epochs, each a Levenberg–Marquardt step or a round of L-BFGS. Errors are those on all points."""
    backend, outputs = task.backend, len(task.targets)
    layers = convert(from_named(state), backend.xp.asarray)
    count = int(state.get("count", min(task.count, _FIRST_POINTS)))
    damping, epochs = float(state.get("damping", _FIRST_DAMPING)), int(state.get("epochs", 0))
    recent, error = [float(past) for past in state.get("recent", ())], task.error(layers)
    witness = _witness(state)
    while error > task.tolerance and epochs < task.max_epochs and count > 0:
        rung = task.head(count)
        if count * outputs <= MAX_RESIDUALS and outputs <= _MAX_OUTPUTS:
            better, damping = marquardt_step(rung, layers, damping) or (None, _FIRST_DAMPING)
        else:
            better = quasi_newton_round(rung, layers, epochs)
        layers, epochs = better or layers, epochs + 1
        residuals = task.residuals(layers)
        error, recent = size_of(residuals), [*recent[-_PATIENCE:], size_of(residuals[:, :count])]
        weights = named(convert(layers, backend.to_host))
        if count <= (1 - _HELD_OUT) * task.count:
            unseen = np.asarray(size_of(residuals[:, count:]))
            if unseen < witness.get(f"{_WITNESS}error", np.inf):
                witness = {_WITNESS + name: part for name, part in (weights | {"error": unseen}).items()}
        stalled = better is None or (len(recent) > _PATIENCE and recent[-1] > _GAIN * recent[0])
        if stalled or recent[-1] <= max(task.tolerance, error / _OVERFIT):
            # A count of 0 says that nothing is left to try.
            count, recent = min(2 * count, task.count) if count < task.count else 0, []
            damping *= 4
        rest = {"count": count, "damping": damping, "epochs": epochs, "recent": recent}
        yield {**weights, **witness, **{k: np.asarray(v) for k, v in rest.items()}}, np.array([error])
