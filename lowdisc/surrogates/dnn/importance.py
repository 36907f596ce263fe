"""Estimating how much each input matters, where no b_j are given.

A rough fit is made, and its RMS derivative by each input steers the next one. Unlike a regression,
this also finds inputs that act only through even terms or together with others.
"""

from collections import deque
from dataclasses import replace

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.dnn.ladder import climb
from lowdisc.surrogates.dnn.network import from_named, jacobian, named
from lowdisc.surrogates.dnn.scaling import initial, steering
from lowdisc.surrogates.dnn.task import Task

# Each rough fit's number of points, and the error at which it stops.
_PILOTS = ((256, 1e-1), (256, 3e-2), (512, 1e-2), (512, 3e-3), (1024, 1e-3))
_EPOCHS = 12
_PROBES = 128
# An estimate is trusted only so far, so that an input that was missed can still come back.
_TRUST, _FLOOR = 0.9, 1e-4


def estimate_importance(task: Task, sizes: list[int], seed: int) -> Floats:
    """One number in (0, 1] for each input, which must have variance 1."""
    backend, importance = task.backend, np.ones(sizes[0])
    for count, tolerance in _PILOTS:
        factors, head = steering(importance), task.head(max(count, 4 * sizes[0]))
        inputs = head.inputs * backend.xp.asarray(factors)[:, None]
        pilot = replace(head, inputs=inputs, tolerance=max(tolerance, task.tolerance), max_epochs=_EPOCHS)
        for state, _ in deque(climb(pilot, named(initial(sizes, task.activation, None, seed))), 1):
            slopes = jacobian(np, from_named(state), task.activation, backend.to_host(inputs[:, :_PROBES]))
            found = factors * np.sqrt((slopes**2).mean(axis=(0, 2)))
            importance = np.maximum(found / (found.max() or 1), _FLOOR) ** _TRUST
    return importance
