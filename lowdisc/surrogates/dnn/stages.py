"""The default optimiser: training in stages on more and more of the points, with early stopping.

It fits the first points, and doubles them as soon as the network overfits those. The first 2^m points of a
lattice sequence or a net are one too, and a step on a quarter of the points costs a twentieth or less, so
most of the way is gone cheaply.

The last quarter of the points is held out until the last stage, and the weights that did best there are kept
as the *holdout fit*. If a closer fit of the other three quarters does worse than that, the values are noisy
or rough. The last stage then only takes the held-out points in, starting from the holdout fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from math import sqrt
from typing import Any

import numpy as np

from lowdisc.backend import Array
from lowdisc.surrogates.dnn.lbfgs import lbfgs_round
from lowdisc.surrogates.dnn.least_squares import LeastSquares, Run, State, device_rms
from lowdisc.surrogates.dnn.levenberg_marquardt import levenberg_marquardt_step
from lowdisc.surrogates.dnn.network import Layers, convert, from_named, to_named

# The most points × outputs, and the most outputs, of a Levenberg–Marquardt step.
_MAX_RESIDUALS, _MAX_OUTPUTS = 4096, 4
_FIRST_POINTS = 128
_FIRST_DAMPING = 1e-3
_FEWEST_HELD_OUT = 3
# An early stage ends when the error on all points is this many times that on the fitted ones.
_OVERFIT = 2
# A stage has stalled if so many epochs lower its error by less than this factor.
_PATIENCE, _GAIN = 10, 0.98
# After a stage that overfitted, slow progress is taken for fitting noise, and gets fewer epochs.
_NOISY_PATIENCE = 3
# The held-out points are taken in when this share of the epochs is spent, at the latest.
_HOLDOUT_EPOCHS = 0.8
# After early stopping, the last stage has so many steps.
_CLOSING_STEPS = 2
_HOLDOUT = "holdout_"


@dataclass
class _Schedule:
    """All that a checkpoint holds beside the weights."""

    count: int
    """The points of this stage, or 0 when nothing is left to try."""
    epochs: int = 0
    damping: float = _FIRST_DAMPING
    recent: list[float] = field(default_factory=list)
    """This stage's last errors on its own points."""
    closing: int = 0
    """After early stopping, the steps that are left."""
    stopped_early: bool = False
    overfitted: bool = False
    """Whether the stage before this one did."""
    best_error: float = np.inf
    """The holdout fit's error on the held-out points."""
    best_fitted: float = np.inf
    """And on those that it was fitted to."""
    best_damping: float = _FIRST_DAMPING
    best_epoch: int = 0


def holdout_start(count: int) -> int:
    """The first of `count` points that is held out. With too few points none is, and this is `count`."""
    return count - count // 4 if count // 4 >= _FEWEST_HELD_OUT else count


def holdout_fit(state: State) -> Layers:
    """The weights that did best on the held-out points. The list is empty if none were tested there."""
    return from_named({k.removeprefix(_HOLDOUT): part for k, part in state.items() if k.startswith(_HOLDOUT)})


def _step(problem: LeastSquares, layers: Layers, schedule: _Schedule) -> Layers | None:
    """One epoch: better weights, if any are found."""
    if problem.targets.size > _MAX_RESIDUALS or len(problem.targets) > _MAX_OUTPUTS:
        return lbfgs_round(problem, layers, schedule.epochs)
    found = levenberg_marquardt_step(problem, layers, schedule.damping)
    better, schedule.damping = found or (None, _FIRST_DAMPING)
    return better


def _next_count(count: int, total: int, early_stopping: bool) -> int:
    split = holdout_start(total)
    if count >= split:
        return total if count < total else 0
    if not early_stopping:
        return 2 * count if 2 * count <= split else total
    return 2 * count if 2.5 * count <= split else split


def train_in_stages(
    problem: LeastSquares, state: State, early_stopping: bool, report: Callable[[Array], float] = device_rms
) -> Run:
    """Epochs from `state`, each a Levenberg–Marquardt step or a round of L-BFGS.

    Args:
        problem: The points, in an order in which the first ones, however many, cover the domain.
        state: The first weights, or a state that an earlier run gave.
        early_stopping: Whether the tolerance may be given up where the held-out points speak against it.
        report: The error to give out, from the misfit on all points.
    """
    backend, total, split = problem.backend, problem.count, holdout_start(problem.count)
    saved: dict[str, Any] = {f.name: state[f.name].tolist() for f in fields(_Schedule) if f.name in state}
    now = _Schedule(**saved) if saved else _Schedule(min(split, _FIRST_POINTS))
    layers, best = convert(from_named(state), backend.xp.asarray), holdout_fit(state)
    # The held-out error is measured on few points. A rise by less than this factor may be chance.
    chance = 1 + 1 / sqrt(max(total - split, 1))
    error = problem.error(layers)
    while error > problem.tolerance and now.epochs < problem.max_epochs and now.count > 0:
        count, damping = now.count, now.damping
        better = _step(problem.head(count), layers, now)
        layers, now.epochs = better or layers, now.epochs + 1
        misfit = problem.misfit(layers)
        residuals = problem.weighted(misfit)
        error, fitted = device_rms(residuals), device_rms(residuals[:, :count])
        patience = _NOISY_PATIENCE if now.overfitted else _PATIENCE
        now.recent = [*now.recent[-patience:], fitted]
        stalled = better is None or (len(now.recent) > patience and fitted > _GAIN * now.recent[0])
        ended, overfitted = stalled or fitted <= problem.tolerance, False

        if count < total:
            held_out = device_rms(residuals[:, split:])
            if held_out < now.best_error:
                best = convert(layers, backend.to_host)
                now.best_error, now.best_fitted = held_out, fitted
                now.best_damping, now.best_epoch = damping, now.epochs
            ended |= now.epochs >= _HOLDOUT_EPOCHS * problem.max_epochs
            if count < split or not early_stopping:
                ended |= fitted <= error / _OVERFIT
            if early_stopping:
                ended |= held_out > chance**2 * now.best_error and fitted < 0.7 * now.best_fitted
                ended |= fitted <= 0.7 * problem.noise
                overfitted = held_out > chance * now.best_error or fitted <= problem.noise
                overfitted |= stalled and (now.overfitted or now.epochs - now.best_epoch >= _PATIENCE)
        elif now.closing:
            now.closing, now.damping = now.closing - 1, max(now.damping, damping)
            ended = not now.closing
        elif early_stopping:
            ended |= fitted <= problem.noise

        if ended and error > problem.tolerance:
            now.count, now.recent = _next_count(count, total, early_stopping), []
            now.damping, now.overfitted = 4 * now.damping, overfitted
            if overfitted and now.epochs < problem.max_epochs:
                layers, now.damping = convert(best, backend.xp.asarray), now.best_damping
                misfit = problem.misfit(layers)
                if now.count == total:
                    now.closing, now.stopped_early = _CLOSING_STEPS, True
        weights = to_named(convert(layers, backend.to_host))
        weights |= {_HOLDOUT + name: part for name, part in to_named(best).items()}
        yield weights | {name: np.asarray(v) for name, v in vars(now).items()}, np.array([report(misfit)])
