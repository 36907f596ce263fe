"""When float64 settles a step, and the compiled loop that takes such steps one after another.

Python and that loop share the tests. A small rule spends nearly all of its steps in the loop.
"""

from math import sqrt
from typing import Any

import numpy as np

from lowdisc.backend import formula
from lowdisc.backend.native import compiled, invoke
from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.interpreters import GRID

TIE = 1e-9
"""Candidates within this of the least, relatively, tie with it."""

_EPSILON = 2.0**-53


@compiled
def sum_norms(squares: Floats, levels: Floats) -> tuple[float, float]:
    """From the signals' squares by block: their norm, and the error of a scan, for the rule of each level.

    A row of `levels` has its blocks' end, its multiplicity and its rounding, and receives those two.
    The last level's are returned.
    """
    block, whole, error = 0, 0.0, 0.0
    for row in range(len(levels)):
        own = 0.0
        while block < levels[row, 0]:
            own += levels[row, 1] * squares[block]
            block += 1
        whole, error = whole + own, error + levels[row, 2] * sqrt(own)
        levels[row, 3], levels[row, 4] = sqrt(whole), error
    return sqrt(whole), error


@formula
def float_error(
    points: Any,
    norms: Any,
    taken: int,
    lines: float,
    order: float,
    constant: float,
    biased: bool,
    drift: float,
) -> Any:
    """Bounds the error of a direct sum in float64, after `taken` steps and a readout of so many lines."""
    aligned = points**0.5 * norms
    noise = 8 * sqrt(taken + lines) + 64 * (1 + order)
    # These roundings may all point one way: those of a total's rest, and those that the criterion names.
    bias = 64 * np.minimum(points / GRID, aligned) + biased * sqrt(16 + taken) * aligned
    return _EPSILON * (noise * norms + bias) + drift * (aligned + points * constant)


@formula
def may_tie(value: Any, least: Any, error: Any) -> Any:
    """Whether a value may tie with the least one. With a negative error, whether it must."""
    return value - error <= (least + error) * (1 + TIE)


@formula
def not_negative(numbers: Any) -> Any:
    return numbers * (numbers > 0) + 0.0


@formula
def is_accurate(value: Any, error: Any, scale: Any, total: Any, spent: Any, tolerance: float) -> Any:
    """Whether a step takes no more than an eighth of the error that the criterion is still allowed."""
    return 8 * scale * error <= tolerance * (total + scale * not_negative(value - error)) - spent


@compiled
def take_clear_steps(
    launches: Any, program: Floats, steps: Floats, report: Floats, levels: Floats, scores: Floats,
    candidates: Any, shared: Any, outcomes: Floats,
) -> int:  # fmt: skip
    """Take steps until one is in doubt, and return how many. The machine is then at that one, or the last.

    The machine starts at the first step. A row of `steps` has where the lines that lead to it end in the
    `program`, and then the step's readout lines, mean order, constant, weight, drift and scale.
    A row of `outcomes` receives the component, and the fields of `CriterionValue`.
    """
    run, fold, correlate, unfold, gather = launches
    taken, biased, points, table_sum, dropped, total, spent, tolerance = shared
    blocks, z = len(report) - 3, 1
    for i in range(len(steps)):
        if i:
            for block in range(blocks):
                report[block] = 0
            invoke(run, (program[int(steps[i - 1, 0]) : int(steps[i, 0])], z, report))
        invoke(fold, ())
        invoke(correlate, ())
        invoke(unfold, ())
        invoke(gather, (report, blocks))
        norm, rough = sum_norms(report, levels)
        constant, weight, scale = steps[i, 3], steps[i, 4], steps[i, 6]
        error = float_error(points, norm, taken + i, steps[i, 1], steps[i, 2], constant, biased, steps[i, 5])
        error, shift = weight * (error + rough) + dropped, constant * table_sum
        value = least = shift + weight * report[blocks]
        z = int(report[blocks + 2])
        if may_tie(shift + weight * report[blocks + 1], least, error):
            for k in range(len(candidates)):
                if candidates[k] < z and may_tie(shift + weight * scores[k], least, error):
                    z, value = int(candidates[k]), shift + weight * scores[k]
            if not may_tie(value, least, -error):
                return i
        if not is_accurate(value, error, scale, total, spent, tolerance):
            return i
        total, spent = total + scale * not_negative(value), spent + scale * error
        outcomes[i, 0], outcomes[i, 1], outcomes[i, 2], outcomes[i, 3] = z, total, spent, not_negative(value)
    return len(steps)
