"""The instruction set of the register machine, in which a criterion says what it computes at each point.

A register holds one number in [−1, 1] for each point. A `Machine` runs a program on a block of points
at a time, in float64 or in as many bits as the step needs. So a criterion is written only once.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lowdisc.common.arrays import Floats

# Registers that last only while a block runs.
ONE = 0
"""The constant 1."""
ROTATED = (1, 2)
"""The tables at the points k z, for the component z that the program is run with."""
TEMP, SPARE = 3, 4
INTERNAL = 5
"""The interpreter's own."""

# Registers that last for the whole search.
FIRST_KEPT = 6
TABLE = (6, 7)
"""The one-dimensional kernel at each point k / n, and for approximation its square."""
SIGNAL = (8, 9)
"""What the components so far contribute at each point. Each is correlated with its table."""
BLOCK_PRODUCT = 10
"""Interlaced rules: the product over the components that the present coordinate has so far."""
FIRST_ROW = 11
"""The state of the recurrence starts here, with one register for each order."""

TOTAL = -1
"""In place of a register to write to."""


Coefficient: TypeAlias = Any
"""A float, or an array with one for each of several steps."""


class Instruction(NamedTuple):
    """out ← keep · out + scalar · x · y. If out is `TOTAL`, x · y is summed over the points instead."""

    out: int
    x: int
    y: int = ONE
    keep: Coefficient = 0
    scalar: Coefficient = 1
    share: float = 0
    """log2 of a bound on how much an error here weighs in the criterion; that many bits may be spared."""


Program = list[Instruction]
Code: TypeAlias = Floats
"""A program as a machine takes it, with one instruction in each row."""


def encode(program: Program) -> Code:
    return np.fromiter(chain.from_iterable(program), float, 6 * len(program)).reshape(-1, 6)


def encode_steps(program: Program, steps: int) -> Floats:
    """The `Code` of each step, for a program whose coefficients are arrays."""
    codes = np.empty((steps, len(program), 6))
    codes[:] = encode([line._replace(keep=0, scalar=0) for line in program])
    for place, line in enumerate(program):
        codes[:, place, 3], codes[:, place, 4] = line.keep, line.scalar
    return codes


def combine(out: int, terms: Iterable[tuple[Coefficient, int]], keep: float = 0, share: float = 0) -> Program:
    """out ← keep · out + Σ coefficient · register"""
    return [
        Instruction(out, register, ONE, 1 if i else keep, coefficient, share)
        for i, (coefficient, register) in enumerate(terms)
    ]


def grow(
    out: int, keep: Coefficient, factor: int, terms: list[tuple[Coefficient, int]], share: float = 0
) -> Program:
    """out ← keep · out + factor · Σ coefficient · register, with no coefficient below 0. It uses `TEMP`."""
    if len(terms) == 1:
        return [Instruction(out, factor, terms[0][1], keep, terms[0][0], share)]
    changes = sum(coefficient for coefficient, _ in terms) > 0
    return [*combine(TEMP, terms, 0, share), Instruction(out, factor, TEMP, keep, changes, share)]


def polynomial(out: int, coefficients: list[float], x: int) -> Program:
    """out ← c_0 + c_1 x + c_2 x² + …, by Horner's rule. It uses `TEMP`."""
    program = combine(out, [(coefficients[-1], x), (coefficients[-2], ONE)])
    for coefficient in coefficients[-3::-1]:
        program += [Instruction(TEMP, out, x), *combine(out, [(1, TEMP), (coefficient, ONE)])]
    return program
