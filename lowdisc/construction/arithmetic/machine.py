"""The base of the register machines, which score the candidates for the next component.

T(z) is what the candidate z adds to the criterion, up to a positive factor (see `Step`).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np

from lowdisc.backend import Array, DeviceKernel
from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.correlation import Correlation, correlation
from lowdisc.construction.criteria.recurrence import Recurrence, Step
from lowdisc.construction.groups import BLOCK, ResidueGroup
from lowdisc.construction.program import FIRST_KEPT, ONE, ROTATED, TABLE, TOTAL, Code, Instruction, encode

Result = TypeVar("Result")
ByLevel: TypeAlias = Any
"""A number for a rule of one size. For an embedded rule, an array with one for each of its levels."""

# Between rows of memory, so that their blocks do not all fall on the same cache lines.
_GAP = 80
# From this size, levels are transformed in turn, which halves the memory that transforms take.
SEQUENTIAL_FROM = 1 << 23
_THREADS_FROM = 1 << 14
_NOTHING = encode([])


@dataclass
class Workspace:
    """What the machines of one search share: the group, the criterion, the components and the scores."""

    group: ResidueGroup
    recurrence: Recurrence
    heartbeat: Callable[[], None]
    """Called between pieces of work, so that it can cancel them."""
    levels: ByLevel = -1
    """The levels whose criteria are wanted: the last alone, or for an embedded lattice one for each n."""
    components: list[int] = field(default_factory=list)

    _correlations: dict[int, Correlation] = field(default_factory=dict)

    def correlation(self, piece: int) -> Correlation:
        if piece not in self._correlations:
            self._correlations[piece] = correlation(self.group, piece)
        return self._correlations[piece]

    @cached_property
    def scores(self) -> Array:
        """After a scan: Σ table · signal for the rule of each level, at each of its candidates."""
        return self.group.backend.xp.empty(self.group.size)


@cache
def _sums(left: tuple[int, ...], right: tuple[int, ...]) -> Code:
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
        self._workers = min(self._backend.width, len(self._group.blocks))
        self._points = self._group.points[workspace.levels].astype(float)
        self._dropped = self._points * self._recurrence.dropped(bits)
        self._allocate()
        self._steps = self._recurrence.steps(bits)
        self._taken = self._table_of = -1
        self._instructions = 0
        self._spectra: dict[tuple[int, int], Array] = {}

    @abstractmethod
    def _limbs(self, share: float) -> int:
        """How many numbers hold one value of a register."""

    @abstractmethod
    def _store(self, register: int, values: Array) -> None: ...

    @abstractmethod
    def _sum_products(self, totals: Floats) -> Floats:
        """From the totals of `score` (table, part, block), the sum up to each level."""

    @abstractmethod
    def _score_errors(self) -> ByLevel:
        """Bounds the error of `_sum_products`, with that of the state."""

    @abstractmethod
    def _correlate(self, target: float) -> ByLevel:
        """Fill the scores, to within `target` if possible. Returns the errors that the transforms add."""

    def _arguments(self) -> tuple[Any, ...]:
        return ()

    def _advance(self, code: Code, z: int) -> None:
        """Run the last step's update and this one's readout."""
        self._run(code, z)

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
        self._memory = self._backend.xp.zeros(used, self._dtype)
        self._memory[: self._workers * BLOCK] = self._one

    def _register(self, register: int) -> Array:
        """A view of shape (limbs, points)."""
        start, stride, limbs = self._layout[register].tolist()
        return self._memory[start : start + stride * limbs].reshape(limbs, stride)[:, : self._group.size]

    def _run(self, code: Code, z: int = 1, left: tuple[int, ...] = (), right: tuple[int, ...] = ()) -> Floats:
        """Run `code` with the tables rotated by z, and then sum the products of two lists of registers.

        Returns those totals, by pair, part and block.
        """
        self._workspace.heartbeat()
        backend, group, limbs, sums = self._backend, self._group, self._limbs(0), _sums(left, right)
        totals = backend.xp.zeros((len(sums), max(2, limbs), len(group.blocks)))
        if len(code := np.concatenate([code, sums])):
            backend.launch(
                self._kernel,
                self._workers,
                self._workers,
                self._memory,
                self._device_layout,
                self._recurrence.tables,
                backend.xp.asarray(code),
                group.blocks,
                group.positions,
                z,
                group.row_modulus,
                totals.reshape(-1),
                *self._arguments(),
                cost=group.size / self._workers * len(code) * limbs**2 / 3,
            )
        return backend.to_host(totals)

    def _load_table(self, j: int) -> None:
        """Make the tables those of the coordinate j, or of the component j if each has its own."""
        if j != self._table_of:
            omega, self._table_of = self._recurrence.omega, j
            values, program = omega.table(self._group, j)
            self._store(TABLE[0], values)
            del values
            self._run(encode(program + self._recurrence.further_tables()))
            self._spectra.clear()
            self._table_sums = self._points * omega.mean(j, self._points)

    @property
    def constants(self) -> ByLevel:
        """The part of T that is the same for every rotation of the table."""
        return self.step.constant * self._table_sums

    def catch_up(self) -> None:
        """Apply the components that were chosen meanwhile, and read out the next step."""
        components, omega = self._workspace.components, self._recurrence.omega
        while self._taken < len(components):
            update, z = (self.step.update, components[self._taken]) if self._taken >= 0 else (_NOTHING, 1)
            if omega.by_component and self._taken >= 0:
                self._load_table(z)
            self.step = next(self._steps)
            self._taken += 1
            self._instructions += len(update) + len(self.step.readout)
            self._advance(np.concatenate([update, self.step.readout]), z)
            if not omega.by_component:
                self._load_table(self.step.coordinate if omega.varies else 0)

    def _by_level(self, totals: Floats) -> Floats:
        """Totals by block, as totals by level, each point as often as it occurs."""
        return np.asarray(
            np.add.reduceat(totals, self._group.first_blocks, axis=-1) * self._group.multiplicities
        )

    def errors(self) -> ByLevel:
        """A bound on the error of T when it is summed directly."""
        return self.step.weight * self._score_errors() + self._dropped

    def score(self, z: int) -> tuple[ByLevel, ByLevel]:
        """T(z), summed directly, and its error."""
        if self._recurrence.omega.by_component:
            self._load_table(z)
        sums = self._sum_products(self._run(_NOTHING, z, ROTATED, self.step.signals))[self._workspace.levels]
        return self.constants + self.step.weight * sums, self.errors()

    def _each_piece(
        self, function: Callable[[int], Result], pieces: Sequence[int], cost: float
    ) -> list[Result]:
        """Apply `function` to these pieces, at a `cost` for each entry. The largest starts first."""
        levels = self._group.levels
        if self._group.size < _THREADS_FROM:
            return [function(piece) for piece in pieces]
        total = sum(levels[piece].size for piece in pieces)
        together = total < SEQUENTIAL_FROM

        def run(piece: int) -> Result:
            with self._backend.fft_share(levels[piece].size, levels[piece].size / total if together else 1):
                return function(piece)

        return self._backend.map(run, reversed(pieces), cost * total * together)[::-1]

    def scan(self, target: float) -> ByLevel:
        """Score all candidates, so that T = `constants` + weight · scores. Returns a bound on T's error."""
        if self.step.signals:
            return self.step.weight * self._correlate(target / self.step.weight) + self.errors()
        self._workspace.scores[:] = 0
        return self.errors()
