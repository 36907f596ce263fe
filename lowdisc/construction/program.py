"""Programs: what a criterion does at each point, written once for every precision and device.

A register holds one number for each point, of size at most 1. A `Machine` runs a program on a block
of points at a time, in float64 or in as many bits as the step needs.
"""

from collections.abc import Iterable
from typing import NamedTuple

# Registers that last only while a block runs.
ONE = 0
ROTATED = (1, 2)
"""The tables at the points k z, for the component z that the program is run with."""
TEMP, SPARE = 3, 4

# Registers that last.
FIRST_KEPT = 5
TABLE = (5, 6)
SIGNAL = (7, 8)
BLOCK_PRODUCT = 9
FIRST_ROW = 10

# In place of a register.
SCALAR = -1
TOTAL = -2


class Instruction(NamedTuple):
    """out ← keep · out + x · y, where y may be `SCALAR`. If out is `TOTAL`, x · y is summed instead."""

    out: int
    x: int
    y: int = SCALAR
    keep: float = 0
    scalar: float = 0
    share: float = 0
    """log2 of a bound on how much an error here weighs in the criterion; that many bits may be spared."""


Program = list[Instruction]


def combine(out: int, terms: Iterable[tuple[float, int]], keep: float = 0, share: float = 0) -> Program:
    """out ← keep · out + Σ coefficient · register"""
    terms = [term for term in terms if term[0]] or [(0, ONE)]
    return [
        Instruction(out, register, SCALAR, 1 if i else keep, coefficient, share)
        for i, (coefficient, register) in enumerate(terms)
    ]


def grow(out: int, keep: float, factor: int, terms: Iterable[tuple[float, int]], share: float = 0) -> Program:
    """out ← keep · out + factor · Σ coefficient · register"""
    return [*combine(TEMP, terms, 0, share), Instruction(out, factor, TEMP, keep, 0, share)]


def polynomial(out: int, coefficients: list[float], x: int) -> Program:
    """out ← c_0 + c_1 x + c_2 x² + …, by Horner's rule. It uses `TEMP`."""
    program = combine(out, [(coefficients[-1], x), (coefficients[-2], ONE)])
    for coefficient in coefficients[-3::-1]:
        program += [Instruction(TEMP, out, x), *combine(out, [(1, TEMP), (coefficient, ONE)])]
    return program
