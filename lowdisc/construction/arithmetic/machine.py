"""The base of the register machines, which score the candidates for the next component.

T(z) is what the candidate z adds to the criterion, up to a positive factor (see `Step`).
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lowdisc.backend import Array, DeviceKernel
from lowdisc.backend.rows import aligned_zeros
from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.scoring import Correlator
from lowdisc.construction.criteria.recurrence import Recurrence, Step
from lowdisc.construction.groups import BLOCK, ResidueGroup, worker_count
from lowdisc.construction.program import FIRST_KEPT, ONE, ROTATED, TABLE, TOTAL, Code, Instruction, encode

ByLevel: TypeAlias = Any
"""A number for a rule of one size. For an embedded rule, an array with one for each of its levels."""

# Between rows of memory, so that their blocks do not all fall on the same cache lines.
_GAP = 80
_NOTHING = encode([])


@dataclass
class Workspace:
    """What the machines of one search share: the group, the criterion and the components."""

    group: ResidueGroup
    recurrence: Recurrence
    heartbeat: Callable[[], None]
    """Called between pieces of work, so that it can cancel them."""
    levels: ByLevel = -1
    """The levels whose criteria are wanted: the last alone, or for an embedded lattice one for each n."""
    components: list[int] = field(default_factory=list)

    @cached_property
    def embedded(self) -> bool:
        return isinstance(self.levels, np.ndarray)

    @cached_property
    def barred(self) -> Array:
        """1 at the candidates that may not be chosen."""
        return self.group.backend.xp.zeros(len(self.group.candidates), np.uint8)


class Scan(NamedTuple):
    """The scores of all candidates: T = constants + weight · scores, to within the errors."""

    correlator: Correlator
    """It holds the scores, until its next scan."""
    weight: float
    constants: ByLevel
    errors: ByLevel
    least: list[float]
    """The least score, the next, and the candidate that has the least. Not for an embedded lattice."""


@cache
def totals_of(left: tuple[int, ...], right: tuple[int, ...]) -> Code:
    """The program that sums the products of two lists of registers."""
    return encode([Instruction(TOTAL, *pair) for pair in zip(left, right, strict=False)])


class Machine(ABC):
    """A criterion's state at every point, on a device and at one precision.

    `catch_up` applies the components chosen so far. Then `scan` gives T(z) for all candidates by FFT,
    and `score` for one by a direct sum. Both come with a bound on their error.
    """

    _kernel: DeviceKernel
    _dtype: type[np.generic]
    _one: float
    step: Step

    def __init__(self, workspace: Workspace, bits: float) -> None:
        self._workspace, self.bits = workspace, bits
        self._group, self._recurrence = workspace.group, workspace.recurrence
        self._backend = self._group.backend
        self._workers = worker_count(self._backend, len(self._group.blocks), self._group.size)
        self._points = (
            (1.0 * self._group.points[workspace.levels]) if workspace.embedded else float(self._group.n)
        )
        self._dropped = self._points * self._recurrence.dropped(bits)
        self._allocate()
        self._steps = self._recurrence.steps(bits)
        self._ahead: deque[Step] = deque()
        self._taken = self._table_of = -1
        self._instructions = 0
        self._launches: dict[int, Callable[..., None]] = {}
        self._no_totals = self._backend.xp.zeros(1)

    @abstractmethod
    def _limbs(self, share: float) -> int:
        """How many numbers hold one value of a register."""

    @abstractmethod
    def _store(self, register: int, values: Array) -> None: ...

    @abstractmethod
    def _sum_products(self, totals: Floats) -> ByLevel:
        """From the totals of `score` (table, part, block), the sum over the points."""

    @abstractmethod
    def _score_errors(self) -> ByLevel:
        """Bounds the error of `_sum_products`, with that of the state."""

    @abstractmethod
    def scan(self, target: float) -> Scan:
        """Score all candidates, with T to within `target` if possible. The step must have a signal."""

    @abstractmethod
    def _forget_tables(self) -> None:
        """Drop what was prepared from tables that have changed."""

    def _arguments(self) -> tuple[Any, ...]:
        return ()

    def _advance(self, update: Code, z: int) -> None:
        """Run the last step's update and this one's readout."""
        self._run(np.concatenate((update, self.step.readout)), z, self._no_totals)

    def _allocate(self) -> None:
        shares = dict.fromkeys(range(FIRST_KEPT), 0.0) | self._recurrence.registers(self.bits)
        layout, used = np.zeros((max(shares) + 1, 3), np.int64), 0
        for register, share in shares.items():
            stride = (
                -(-(self._group.size if register >= FIRST_KEPT else self._workers * BLOCK) // 16) * 16 + _GAP
            )
            layout[register] = used, stride, 1 if register == ONE else self._limbs(share)
            used += stride * layout[register, 2]
        self._layout, self._device_layout = layout, self._backend.xp.asarray(layout)
        self._memory = aligned_zeros(self._backend, used, self._dtype)
        self._memory[: self._workers * BLOCK] = self._one

    def _register(self, register: int) -> Array:
        """A view of shape (limbs, points)."""
        start, stride, limbs = self._layout[register].tolist()
        return self._memory[start : start + stride * limbs].reshape(limbs, stride)[:, : self._group.size]

    def _launch(self, lines: int) -> Callable[..., None]:
        """The launch of a program of so many lines, to be called with it, the component and the totals."""
        if lines not in self._launches:
            group, workers = self._group, self._workers
            shared = self._memory, self._device_layout, self._recurrence.tables, group.blocks, group.positions
            cost = max(BLOCK, group.size / workers * lines * self._limbs(0) ** 2 / 3)
            self._launches[lines] = self._backend.prepare(
                self._kernel, workers, workers, *shared, group.row_modulus, cost=cost
            )
        return self._launches[lines]

    def _run(self, code: Code, z: int, totals: Array) -> None:
        """Run `code` with the tables rotated by z. Its totals are added by pair, part and block."""
        self._workspace.heartbeat()
        if len(code):
            self._launch(len(code))(self._backend.parameter(code), z, totals, *self._arguments())

    def _peek(self, count: int) -> list[Step]:
        """The steps after this one, up to `count`."""
        self._ahead.extend(islice(self._steps, max(0, count - len(self._ahead))))
        return list(islice(self._ahead, count))

    def _load_table(self, j: int) -> None:
        """Make the tables those of the coordinate j, or of the component j if each has its own."""
        if j != self._table_of:
            omega, self._table_of = self._recurrence.omega, j
            values, program = omega.table(self._group, j)
            self._store(TABLE[0], values)
            del values
            self._run(encode(program + self._recurrence.further_tables()), 1, self._no_totals)
            self._forget_tables()
            sums = self._points * omega.mean(j, np.asarray(self._points))
            self._table_sums = sums if self._workspace.embedded else float(sums)

    @property
    def constants(self) -> ByLevel:
        """The part of T that is the same for every rotation of the table."""
        return self.step.constant * self._table_sums

    @property
    def is_current(self) -> bool:
        """Whether it has applied all the components."""
        return self._taken == len(self._workspace.components)

    def catch_up(self) -> None:
        """Apply the components that were chosen meanwhile, and read out the next step."""
        components, omega = self._workspace.components, self._recurrence.omega
        while self._taken < len(components):
            update, z = (self.step.update, components[self._taken]) if self._taken >= 0 else (_NOTHING, 1)
            if omega.by_component and self._taken >= 0:
                self._load_table(z)
            self.step = self._ahead.popleft() if self._ahead else next(self._steps)
            self._taken += 1
            self._instructions += len(update) + len(self.step.readout)
            self._advance(update, z)
            if not omega.by_component:
                self._load_table(self.step.coordinate if omega.varies else 0)

    def _by_level(self, totals: Floats) -> Floats:
        """Totals by block, as those of the rule of each wanted level: each point as often as it occurs."""
        own = np.add.reduceat(totals, self._group.first_blocks, axis=-1) * self._group.multiplicities
        return np.asarray(np.add.accumulate(own, axis=-1)[..., self._workspace.levels])

    def errors(self) -> ByLevel:
        """A bound on the error of T when it is summed directly."""
        return self.step.weight * self._score_errors() + self._dropped

    def score(self, z: int) -> tuple[ByLevel, ByLevel]:
        """T(z), summed directly, and its error."""
        if self._recurrence.omega.by_component:
            self._load_table(z)
        backend, code = self._backend, totals_of(ROTATED, self.step.signals)
        totals = backend.xp.zeros((len(code), max(2, self._limbs(0)), len(self._group.blocks)))
        self._run(code, z, totals.reshape(-1))
        sums = self._sum_products(backend.to_host(totals))
        return self.constants + self.step.weight * sums, self.errors()
