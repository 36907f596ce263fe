"""The compiled loops that run a program on a group's points, in float64 or in fixed point.

They take the same arguments. A work item is a *worker*, which owns one block of each short-lived
register, and runs the whole program on one block of points after another.

    memory      all registers
    layout      for each register: its start in `memory`, the distance between its limbs, its limbs
    program     one `Instruction` a row
    blocks, positions, modulus     from the `ResidueGroup`
    z           the component by which the tables are rotated
    totals      zeros, which receive the parts of each `TOTAL` for each block

In fixed point, a number is Σ_i limb_i · 2^(−28 (i + 1)). Only limb 0 can be negative. Integers make every
device agree to the bit, and an instruction errs by at most 4 · limbs + 8 units of its last limb.
"""

import numpy as np

from lowdisc.backend import Array, deposit, formula, kernel, lane, lanes
from lowdisc.construction.groups import BLOCK
from lowdisc.construction.program import FIRST_KEPT, INTERNAL, ONE, TOTAL

LIMB_BITS = 28
_BASE = float(1 << LIMB_BITS)
_MASK = (1 << LIMB_BITS) - 1
# A scalar has at most 3 digits, so a column of this many terms stays within 63 bits.
_TERMS = 16

GRID = 2.0**20
"""Multiples of 1 / GRID multiply exactly in float64, and a block of their products sums exactly."""


@formula
def _at(start: int, i: int) -> np.uint64:
    # An unsigned index spares the test for a negative one, which would keep Numba from vectorising.
    return np.uint64(start + i)


@formula
def _start(layout: Array, which: int, limb: int, worker: int, point: int) -> int:
    """Where a limb of a register starts, for the block at `point`."""
    place = point if which >= FIRST_KEPT else worker * BLOCK
    return int(layout[which, 0] + limb * layout[which, 1] + place)


@formula
def _open_block(
    memory: Array, layout: Array, tables: int, blocks: Array, positions: Array, z: int, modulus: int,
    worker: int, block: int,
) -> tuple[int, int]:  # fmt: skip
    """Copy the rotated tables' part for a block. Returns the block's first point and its length."""
    column, row_length, level = blocks[block, 2], blocks[block, 3], blocks[block, 4]
    length = min(BLOCK, row_length - column)
    image = blocks[block, 0] * z % modulus
    target = np.int64(positions[min(image, modulus - image)]) - level
    target_row = level + target - target % row_length
    shift = (target + column) % row_length
    unwrapped = min(length, row_length - shift)
    for table in range(tables):
        for limb in range(layout[FIRST_KEPT + table, 2]):
            out = _start(layout, 1 + table, limb, worker, 0)
            source = _start(layout, FIRST_KEPT + table, limb, worker, target_row + shift)
            for i in range(lane(), unwrapped, lanes()):
                memory[_at(out, i)] = memory[_at(source, i)]
            for i in range(unwrapped + (lane() - unwrapped) % lanes(), length, lanes()):
                memory[_at(out, i)] = memory[_at(source - row_length, i)]
    return blocks[block, 1] + column, length


@kernel(reorder=True)
def run_floats(
    first: int, last: int, workers: int, memory: Array, layout: Array, tables: int, blocks: Array,
    positions: Array, modulus: int, program: Array, z: int, totals: Array,
) -> None:  # fmt: skip
    """Run a program in float64.

    A total of two registers has two parts, times GRID²: an exact one from their leading bits, and the
    small rest. Sums of squares, in which nothing cancels, are taken plainly and share one part.
    """
    count = blocks.shape[0]
    for worker in range(first, last):
        for block in range(count * worker // workers, count * (worker + 1) // workers):
            point, length = _open_block(memory, layout, tables, blocks, positions, z, modulus, worker, block)
            slot = block
            for line in range(program.shape[0]):
                keep, scalar = program[line, 3], program[line, 4]
                out = _start(layout, max(int(program[line, 0]), 0), 0, worker, point)
                x = _start(layout, int(program[line, 1]), 0, worker, point)
                y = _start(layout, int(program[line, 2]), 0, worker, point)
                if program[line, 0] == TOTAL and x == y:
                    squares = 0.0
                    for i in range(lane(), length, lanes()):
                        squares += memory[_at(x, i)] * memory[_at(x, i)]
                    deposit(totals, slot, squares)
                elif program[line, 0] == TOTAL:
                    exact, rest = 0.0, 0.0
                    for i in range(lane(), length, lanes()):
                        a, b = memory[_at(x, i)] * GRID, memory[_at(y, i)] * GRID
                        exact += np.rint(a) * np.rint(b)
                        rest += np.rint(a) * (b - np.rint(b)) + (a - np.rint(a)) * b
                    deposit(totals, slot, exact)
                    deposit(totals, slot + count, rest)
                    slot += 2 * count
                elif keep == 1 and scalar == 0:
                    pass
                elif program[line, 2] == ONE:
                    for i in range(lane(), length, lanes()):
                        memory[_at(out, i)] = keep * memory[_at(out, i)] + scalar * memory[_at(x, i)]
                else:
                    for i in range(lane(), length, lanes()):
                        product = scalar * memory[_at(x, i)] * memory[_at(y, i)]
                        memory[_at(out, i)] = keep * memory[_at(out, i)] + product


@formula
def _add_scaled(
    memory: Array, layout: Array, carries: Array, worker: int, point: int, length: int,
    column: int, x: int, scalar: float,
) -> None:  # fmt: skip
    """Add a column of scalar · x to the carries."""
    own, rest = worker * BLOCK, scalar
    for low in range(column - 1, -1, -1):
        digit = np.int32(rest * _BASE)
        rest = rest * _BASE - digit
        if digit != 0 and low < layout[x, 2]:
            a = _start(layout, x, low, worker, point)
            for i in range(lane(), length, lanes()):
                carries[_at(own, i)] += np.int64(digit) * np.int64(memory[_at(a, i)])


@formula
def _multiply_add(
    memory: Array, layout: Array, carries: Array, worker: int, point: int, length: int,
    limbs: int, out: int, x: int, y: int, keep: float, program: Array, first: int, last: int,
) -> None:  # fmt: skip
    """out ← keep · out + x · y, and if y is `ONE`, the sum of scalar · x over these lines in its place.

    It goes by columns from the lowest, and no column reads a limb that an earlier one wrote.
    """
    own = worker * BLOCK
    for column in range(limbs, 0, -1):
        for line in range(first - 1, last if y == ONE else first):
            term, scalar = out, keep
            if line >= first:
                term, scalar = x if line == first else int(program[line, 1]), program[line, 4]
            _add_scaled(memory, layout, carries, worker, point, length, column, term, scalar)
        if y != ONE:
            for low in range(max(0, column - layout[y, 2]), min(column, layout[x, 2])):
                a, b = (
                    _start(layout, x, low, worker, point),
                    _start(layout, y, column - 1 - low, worker, point),
                )
                for i in range(lane(), length, lanes()):
                    carries[_at(own, i)] += np.int64(memory[_at(a, i)]) * np.int64(memory[_at(b, i)])
        if column < limbs:
            limb = _start(layout, out, column, worker, point)
            for i in range(lane(), length, lanes()):
                carry = carries[_at(own, i)]
                memory[_at(limb, i)] = np.int32(carry & _MASK)
                carries[_at(own, i)] = carry >> LIMB_BITS
        else:
            for i in range(lane(), length, lanes()):
                carries[_at(own, i)] = carries[_at(own, i)] >> LIMB_BITS
    limb = _start(layout, out, 0, worker, point)
    for i in range(lane(), length, lanes()):
        memory[_at(limb, i)] = np.int32(carries[_at(own, i)])
        carries[_at(own, i)] = 0


@formula
def _end_of_sum(program: Array, line: int) -> int:
    """The end of the lines that only add further terms to this one's, and so can share its carries."""
    out, end = program[line, 0], line + 1
    while end < program.shape[0] and end < line + _TERMS and program[line, 2] == ONE and out != TOTAL:
        adds = program[end, 0] == out and program[end, 1] != out and program[end, 2] == ONE
        if not (adds and program[end, 3] == 1 and program[end, 5] == program[line, 5]):
            break
        end += 1
    return end


@kernel
def run_limbs(
    first: int, last: int, workers: int, memory: Array, layout: Array, tables: int, blocks: Array,
    positions: Array, modulus: int, program: Array, z: int, totals: Array, carries: Array,
) -> None:  # fmt: skip
    """Run a program in fixed point.

    A total has one part for each limb. `carries` is a block of int64 zeros for each worker.
    """
    count = blocks.shape[0]
    for worker in range(first, last):
        for block in range(count * worker // workers, count * (worker + 1) // workers):
            point, length = _open_block(memory, layout, tables, blocks, positions, z, modulus, worker, block)
            slot, end = block, 0 * block  # Zero, of the type of an index on either device.
            for line in range(program.shape[0]):
                keep, scalar = program[line, 3], program[line, 4]
                if line < end or (keep == 1 and scalar == 0):
                    continue
                out = INTERNAL if program[line, 0] == TOTAL else int(program[line, 0])
                x, y, end = int(program[line, 1]), int(program[line, 2]), _end_of_sum(program, line)
                limbs = layout[FIRST_KEPT, 2] - int(-program[line, 5] / LIMB_BITS)
                # A product with a scalar takes a first turn, in which y is scaled.
                scaled = y != ONE and scalar != 1
                for turn in range(0 if scaled else 1, 2):
                    to, factor, other, kept = INTERNAL + 0 * out, y, ONE + 0 * y, 0.0
                    if turn == 1:
                        to, factor, other, kept = out, x, INTERNAL + 0 * y if scaled else y, keep
                    _multiply_add(
                        memory, layout, carries, worker, point, length,
                        limbs, to, factor, other, kept, program, line, end,
                    )  # fmt: skip
                if program[line, 0] == TOTAL:
                    for limb in range(layout[out, 2]):
                        x, total = _start(layout, out, limb, worker, point), 0
                        for i in range(lane(), length, lanes()):
                            total += memory[_at(x, i)]
                        deposit(totals, slot, np.float64(total))
                        slot += count
