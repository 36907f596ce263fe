"""Estimating how much each input matters, where no b_j are given.

A rough fit is made, and its RMS derivative by each input scales that input in the next one. That alone would
starve an input whose effect is symmetric: scaled by s, it reaches the output only through s², so a fit that
has once missed it never finds it. Hence the values and each fit's residuals are also screened for polynomial
terms, and the inputs of a term of size a keep importances whose product, power by power, is at least a.
For what no such term shows, a last fit treats all inputs alike, and overrules the estimate if it does better.
"""

from collections import deque
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.dnn import screening
from lowdisc.surrogates.dnn.initialization import initial, input_scales
from lowdisc.surrogates.dnn.least_squares import LeastSquares, State
from lowdisc.surrogates.dnn.network import convert, from_named, jacobian, to_named
from lowdisc.surrogates.dnn.stages import train_in_stages

# Each rough fit's number of points, and the error at which it stops.
_PILOTS = ((256, 1e-1), (256, 3e-2), (512, 1e-2), (512, 3e-3), (1024, 1e-3))
_EPOCHS = 12
_PROBES = 128
# An estimate is trusted only so far, so that an input that was missed can still come back.
_TRUST, _FLOOR = 0.9, 1e-4
# A network makes a nonlinear term less readily than a linear one, so it counts this many times.
_NONLINEAR = 2
# If the last rough fit's held-out error is over so many tolerances, one with equal scales gets so many
# epochs. It overrules the estimate if it lowers that error by this factor.
_UNEXPLAINED, _EQUAL_EPOCHS, _BETTER = 3, 30, 0.7
# Its derivatives then count to this power, as if each came from a term of degree 3.
_EQUAL_TRUST = 1 / 3


class _Pilot(NamedTuple):
    """What a rough fit found."""

    slopes: Floats
    """Its RMS derivative by each input."""
    residuals: Floats
    """At the points that are screened."""
    held_out_error: float


def _pilot(problem: LeastSquares, importance: Floats, start: State, early_stopping: bool) -> _Pilot:
    backend, scales = problem.backend, input_scales(importance)
    problem = replace(problem, inputs=problem.inputs * backend.xp.asarray(scales)[:, None])
    state = deque(chain([start], (state for state, _ in train_in_stages(problem, start, early_stopping))), 1)[
        0
    ]
    layers, probes = from_named(state), backend.to_host(problem.inputs[:, :_PROBES])
    slopes = scales * np.sqrt((jacobian(np, layers, problem.activation, probes) ** 2).mean(axis=(0, 2)))
    residuals = problem.head(screening.POINTS).residuals(convert(layers, backend.xp.asarray))
    return _Pilot(slopes, backend.to_host(residuals), float(state.get("best_error", np.inf)))


def _relative(slopes: Floats) -> Floats:
    return np.asarray(np.maximum(slopes / (slopes.max() or 1), _FLOOR))


def _making_room(importance: Floats, effects: list[screening.Effect]) -> Floats:
    """The importances, raised where a term needs it. The least of a term's inputs is raised first."""
    importance = importance.copy()
    for factors, size in effects:
        inputs, needed = list(factors), size * (_NONLINEAR if len(factors) > 1 else 1)
        larger = importance[inputs][importance[inputs] > needed ** (1 / len(inputs))]
        if len(larger) < len(inputs):
            level = (needed / larger.prod()) ** (1 / (len(inputs) - len(larger)))
            importance[inputs] = np.maximum(importance[inputs], min(level, 1))
    return importance


def estimate_importance(problem: LeastSquares, sizes: list[int], seed: int, early_stopping: bool) -> Floats:
    """One number in (0, 1] for each input. The problem's inputs and targets must have variance about 1."""
    importance, sample = np.ones(sizes[0]), problem.head(screening.POINTS)
    if problem.tolerance >= 1:
        return importance
    points, targets = (problem.backend.to_host(part) for part in (sample.inputs, sample.targets))
    start = to_named(initial(sizes, problem.activation, None, seed))
    in_values: list[screening.Effect] | None = None
    in_residuals: list[screening.Effect] = []
    for count, tolerance in _PILOTS:
        head = problem.head(max(count, 4 * sizes[0]))
        head = replace(head, tolerance=max(tolerance, problem.tolerance), max_epochs=_EPOCHS)
        fit = _pilot(head, importance, start, early_stopping)
        importance = _relative(fit.slopes) ** _TRUST
        terms = screening.polynomial_terms(points[:, : fit.residuals.shape[1]], importance)
        if in_values is None:
            in_values = screening.significant_terms(screening.polynomial_terms(points, importance), targets)
        # A residual's term may be that fit's own error. It stays only if the next fit makes use of it.
        in_residuals = [e for e in in_residuals if fit.slopes[list(e.factors)].min() > e.size]
        in_residuals += screening.significant_terms(terms, fit.residuals)
        effects = [e for e in in_values + in_residuals if e.size > problem.tolerance / 4]
        importance = _making_room(importance, effects)

    if fit.held_out_error > _UNEXPLAINED * max(head.tolerance, problem.noise / 2) and importance.min() < 0.5:
        equal = _pilot(replace(head, max_epochs=_EQUAL_EPOCHS), np.ones(sizes[0]), start, early_stopping)
        if equal.held_out_error < _BETTER * fit.held_out_error:
            importance = np.maximum(importance, _relative(equal.slopes) ** _EQUAL_TRUST)
    return importance
