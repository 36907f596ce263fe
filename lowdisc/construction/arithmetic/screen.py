"""The criterion of many whole generating vectors at once, in float64, to rule out most of them.

A machine runs one step at all points before the next. Here one block of points goes through every step
while it is in the cache, and nothing is kept from one vector to the next.
"""

from itertools import islice
from math import exp, sqrt

import numpy as np

from lowdisc.backend import Array, deposit, kernel, lane, lanes
from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.floats import FloatMachine
from lowdisc.construction.arithmetic.machine import Workspace
from lowdisc.construction.groups import BLOCK
from lowdisc.construction.program import FIRST_KEPT, ONE, ROTATED, TOTAL, Instruction, encode

MAX_SCRATCH = 1 << 26
"""The most bytes of registers, if there are several workers."""


@kernel(reorder=True)
def _run_vectors(
    first: int, last: int, workers: int, vectors: Array, tables: Array, program: Array, ends: Array,
    blocks: Array, multiplicities: Array, positions: Array, modulus: int, memory: Array, totals: Array,
) -> None:  # fmt: skip
    """For each vector, add up what the `TOTAL` lines give, each times its scalar.

    Component j runs the lines from `ends[j]` to `ends[j + 1]`. A worker owns one row of `memory`, which
    holds a block of every register.
    """
    for worker in range(first, last):
        for item in range(worker, vectors.shape[0], workers):
            for block in range(blocks.shape[0]):
                column, row_length, level = blocks[block, 2], blocks[block, 3], blocks[block, 4]
                length, total = min(BLOCK, row_length - column), 0.0
                for start in range(FIRST_KEPT * BLOCK, memory.shape[1], BLOCK):
                    for i in range(lane(), length, lanes()):
                        memory[worker, np.uint64(start + i)] = 0.0
                for j in range(vectors.shape[1]):
                    image = blocks[block, 0] * vectors[item, j] % modulus
                    target = np.int64(positions[min(image, modulus - image)]) - level
                    shift = (target + column) % row_length
                    source, turn = (
                        level + target - target % row_length + shift,
                        min(length, row_length - shift),
                    )
                    for table in range(tables.shape[0]):
                        out = (1 + table) * BLOCK
                        for i in range(lane(), turn, lanes()):
                            memory[worker, np.uint64(out + i)] = tables[table, np.uint64(source + i)]
                        for i in range(turn + (lane() - turn) % lanes(), length, lanes()):
                            wrapped = np.uint64(source - row_length + i)
                            memory[worker, np.uint64(out + i)] = tables[table, wrapped]
                    for line in range(ends[j], ends[j + 1]):
                        out, keep, scalar = int(program[line, 0]) * BLOCK, program[line, 3], program[line, 4]
                        x, y = int(program[line, 1]) * BLOCK, int(program[line, 2]) * BLOCK
                        if out < 0:
                            products = 0.0
                            for i in range(lane(), length, lanes()):
                                products += (
                                    memory[worker, np.uint64(x + i)] * memory[worker, np.uint64(y + i)]
                                )
                            total += scalar * products
                        else:
                            for i in range(lane(), length, lanes()):
                                term = memory[worker, np.uint64(x + i)] * memory[worker, np.uint64(y + i)]
                                at = np.uint64(out + i)
                                memory[worker, at] = keep * memory[worker, at] + scalar * term
                deposit(totals, item, total * multiplicities[block])


class Screen:
    """Computes a criterion whose table is the same for every coordinate, with a bound on the error."""

    def __init__(self, workspace: Workspace) -> None:
        group, recurrence, machine = workspace.group, workspace.recurrence, FloatMachine(workspace)
        self._group, xp = group, group.backend.xp
        self._tables = machine.tables()
        mean = float(recurrence.omega.mean(0, np.array(1.0 * group.n)))
        codes, sizes, constants = [], [0.0], [0.0]
        for step in islice(recurrence.steps(machine.bits), recurrence.length):
            size = exp(step.log_size + step.log_weight)
            pairs = zip(ROTATED, step.signals, strict=False)
            totals = [Instruction(TOTAL, *pair, scalar=size * step.weight / group.n) for pair in pairs]
            codes.append(np.concatenate([step.readout, encode(totals), step.update]))
            sizes.append(size)
            constants.append((size * step.constant + exp(step.log_alone)) * mean)
        ends = np.cumsum([0, *map(len, codes)])
        self._program, self._ends = xp.asarray(np.concatenate(codes)), xp.asarray(ends)
        self._constants = np.cumsum(constants)
        # Every register is at most 1. Roundings that are independent shrink in the mean over the points.
        relative = 2.0**-53 * (32 + recurrence.length + 8 * sqrt(ends[-1])) + recurrence.dropped(machine.bits)
        self.error = relative * sum(sizes)
        """Bounds the error of `values`."""
        per_level = np.diff([*group.first_blocks, len(group.blocks)])
        self._multiplicities = xp.asarray(np.repeat(1.0 * group.multiplicities, per_level))
        self._registers = 1 + max(recurrence.registers(machine.bits))

    def values(self, vectors: Array) -> Floats:
        """The criterion of each row of `vectors`, which may have fewer components than the whole rule."""
        group, backend, (count, length) = self._group, self._group.backend, vectors.shape
        workers = min(backend.width, count, max(1, MAX_SCRATCH // (8 * BLOCK * self._registers)))
        memory, totals = backend.xp.zeros((workers, self._registers * BLOCK)), backend.xp.zeros(count)
        memory[:, ONE * BLOCK : (ONE + 1) * BLOCK] = 1
        backend.launch(
            _run_vectors,
            workers,
            workers,
            backend.xp.asarray(vectors),
            self._tables,
            self._program,
            self._ends,
            group.blocks,
            self._multiplicities,
            group.positions,
            group.row_modulus,
            memory,
            totals,
            cost=count / workers * group.size * length,
        )
        return np.asarray(backend.to_host(totals) + self._constants[length])
