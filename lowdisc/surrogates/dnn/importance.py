"""Estimating how much each input matters, where no b_j are given.

A rough fit is made, and its RMS derivative by each input scales that input in the next one. That alone would
starve an input whose effect is symmetric: scaled by s, it reaches the output only through s², so a fit that
has once missed it never finds it. Hence the values and each fit's residuals are also screened for polynomial
terms, and the inputs of a term of size a keep importances whose product, power by power, is at least a.
"""

from collections import deque
from dataclasses import replace

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.dnn import screening
from lowdisc.surrogates.dnn.initialization import initial, input_scales
from lowdisc.surrogates.dnn.least_squares import LeastSquares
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
    backend, importance, sample = problem.backend, np.ones(sizes[0]), problem.head(screening.POINTS)
    points = backend.to_host(sample.inputs)
    in_values: list[screening.Effect] | None = None
    in_residuals: list[screening.Effect] = []
    for count, tolerance in _PILOTS:
        scales = input_scales(importance)
        on_device, head = backend.xp.asarray(scales)[:, None], problem.head(max(count, 4 * sizes[0]))
        tolerance = max(tolerance, problem.tolerance)
        pilot = replace(head, inputs=head.inputs * on_device, tolerance=tolerance, max_epochs=_EPOCHS)
        start = to_named(initial(sizes, problem.activation, None, seed))
        for state, _ in deque(train_in_stages(pilot, start, early_stopping), 1):
            layers = from_named(state)
            slopes = jacobian(np, layers, problem.activation, scales[:, None] * points[:, :_PROBES])
            slopes = scales * np.sqrt((slopes**2).mean(axis=(0, 2)))
            importance = np.maximum(slopes / (slopes.max() or 1), _FLOOR) ** _TRUST

            terms = screening.polynomial_terms(points, importance)
            scaled = replace(sample, inputs=sample.inputs * on_device)
            residuals = scaled.residuals(convert(layers, backend.xp.asarray))
            if in_values is None:
                in_values = screening.significant_terms(terms, backend.to_host(sample.targets))
            # A residual's term may be that fit's own error. It stays only if the next fit makes use of it.
            in_residuals = [e for e in in_residuals if slopes[list(e.factors)].min() > e.size]
            in_residuals += screening.significant_terms(terms, backend.to_host(residuals))
            effects = [e for e in in_values + in_residuals if e.size > problem.tolerance / 4]
            importance = _making_room(importance, effects)
    return importance
