"""The register machine in float64. Every step tries it first."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate, chain, count, pairwise, takewhile
from math import exp, inf, log2, sqrt
from operator import add
from typing import Any

import numpy as np

from lowdisc.backend import Array
from lowdisc.backend.native import native
from lowdisc.backend.rows import aligned_zeros
from lowdisc.backend.vectors import WIDTH
from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.correlation import rounding
from lowdisc.construction.arithmetic.folding import Channels
from lowdisc.construction.arithmetic.interpreters import GRID, run_floats
from lowdisc.construction.arithmetic.machine import ByLevel, Machine, Scan, Workspace, totals_of
from lowdisc.construction.arithmetic.scoring import Correlator, Scorer, least_two, score_columns
from lowdisc.construction.arithmetic.verdicts import float_error, sum_norms, take_clear_steps
from lowdisc.construction.criteria.recurrence import Step
from lowdisc.construction.program import TABLE, Code

# Reports are zeroed for this many steps at once.
_REPORTS = 32


def float_bits(n: int) -> float:
    """The precision of a float64 sum over n points, in bits. Orders that weigh less can be dropped."""
    return 52 + log2(n) / 2


class FloatMachine(Machine):
    """A `Machine` in float64.

    Its error bounds treat roundings as independent, with a margin of ten or more standard deviations.
    A rounding in any step is small beside the signal's 2-norm: what it multiplies is a sum of some
    of the signal's terms, and their Fourier coefficients are all positive.

    If n is a power of 2 and u(2x) = gain · (u(x) + u(x + ½)), a level's table is a sum over the table
    above it. Its signal, repeated and times the gain, can then join the signal above. A *bundle* of
    levels takes one correlation, which halves the work, but gives the scores of its top level alone.
    """

    _kernel, _dtype, _one = run_floats, np.float64, 1.0

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, float_bits(workspace.group.n))
        self._drift = self._stalling = 0.0
        group, gain, depth = self._group, self._recurrence.gain, 1
        if gain and group.n.bit_count() == 1 and not workspace.embedded:
            # The gain magnifies rounding errors too, and the larger n is, the fewer bits can be spared.
            depth += int(min(max(45 - 2 * log2(group.n), 2), 7) / log2(gain))
        short = sum(level.size < WIDTH for level in group.levels) if depth > 1 else 0
        tops = range(len(group.levels) - 1, short - 1, -depth)[::-1]
        self._depths = dict.fromkeys(range(short), 1) | {top: min(depth, top + 1 - short) for top in tops}
        """For the top level of each bundle, how many levels that has."""

        # What a level's norm is to be multiplied by, to bound its part of a scan's error, as |u| ≤ 1.
        roundings = (np.sqrt(group.sizes * group.multiplicities) * rounding(group.sizes + 64)).tolist()
        for top, joined in self._depths.items():
            for below in range(1, joined):
                roundings[top - below] = roundings[top] * (gain * sqrt(2)) ** below
        ends = [*group.first_blocks.tolist()[1:], len(group.blocks)]
        self._levels = np.array([ends, group.multiplicities, roundings, ends, ends]).T.copy()
        self._reports, self._blocks = self._zeroed_reports(), len(group.blocks)
        self._norms: tuple[ByLevel, ByLevel] | None = None
        self._scorers: dict[tuple[int, ...], Scorer] = {}

    def _zeroed_reports(self) -> Iterator[Array]:
        """A step's report is all that the host reads of it: the squares by block, and the least scores."""
        xp, length = self._backend.xp, len(self._group.blocks) + 3 * score_columns(self._group)
        return (report for _ in count() for report in xp.zeros((_REPORTS, length)))

    def _limbs(self, share: float) -> int:
        return 1

    def _store(self, register: int, values: Array) -> None:
        self._register(register)[0] = values

    def tables(self) -> Array:
        """A copy of the first step's tables, one in each row."""
        self.catch_up()
        return self._backend.xp.concatenate([self._register(one) for one in TABLE[: self._recurrence.tables]])

    @staticmethod
    def _leading_to(step: Step, update: Code) -> tuple[Code, ...]:
        return update, step.readout, totals_of(step.signals, step.signals)

    def _advance(self, update: Code, z: int) -> None:
        self._report, self._norms = next(self._reports), None
        self._run(np.concatenate(self._leading_to(self.step, update)), z, self._report)
        self._drift += self._stalling
        self._stalling = self.step.stalling

    def _sum_products(self, totals: Floats) -> ByLevel:
        exact, rest = self._by_level(totals).sum(axis=0)
        return (exact + rest) / GRID**2

    def _read_norms(self, report: Floats) -> tuple[ByLevel, ByLevel]:
        """The signals' norms, and the errors that a scan's transforms add."""
        self._norms = sum_norms(report, self._levels)
        if self._workspace.embedded:
            norms, errors = self._levels[self._workspace.levels, 3:].T
            self._norms = norms, errors
        return self._norms

    def _score_errors(self) -> ByLevel:
        step, (norms, _) = self.step, self._norms or self._read_norms(self._backend.to_host(self._report))
        rest = len(step.readout), step.mean_order, step.constant, self._recurrence.biased, self._drift
        return float_error(self._points, norms, self._taken, *rest)

    def _channels(self, registers: tuple[int, ...]) -> Channels:
        start, distance, _ = self._layout[registers[0]].tolist()
        return Channels(self._memory[start:], distance, len(registers))

    def _forget_tables(self) -> None:
        self._scorers = {}

    @cached_property
    def _correlator(self) -> Correlator:
        space = self._workspace
        return Correlator(self._group, space.levels, space.barred, self._depths, self._recurrence.gain)

    def _scorer(self) -> Scorer:
        signals = self.step.signals
        if not self._scorers:
            tables = self._channels(TABLE[: self._recurrence.tables])
            self._correlator.load(tables, aligned_zeros(self._backend, self._correlator.size))
        if signals not in self._scorers:
            terms = np.array([(0.0, t, t, 1) for t in range(len(signals))])
            self._scorers[signals] = self._correlator.prepare(self._channels(signals), terms)
        return self._scorers[signals]

    def scan(self, target: float) -> Scan:
        self._scorer()(self._report, self._blocks)
        report, weight = self._backend.to_host(self._report), self.step.weight
        errors = weight * self._read_norms(report)[1] + self.errors()
        return Scan(self._correlator, weight, self.constants, errors, least_two(report[self._blocks :]))

    def _native_launches(self) -> tuple[Any, ...] | None:
        """A step's launches as compiled code takes them, if each is a single call on a CPU."""
        scorer = self._scorer()
        every: list[Callable[..., object]] = [self._launch(1), *scorer.launches, scorer.last]
        launches = tuple(map(native, every))
        plain = self._group.nested and len(every) == 5 and self._correlator.columns == 1
        return launches if plain and None not in launches and not self._recurrence.omega.varies else None

    def _tabulate(self, steps: list[Step], drifts: list[float]) -> tuple[Code, Floats]:
        """The program and the table of `take_clear_steps`, for these steps from the present one on."""
        codes = [self._leading_to(step, before.update) for before, step in pairwise(steps)]
        ends = list(accumulate((len(a) + len(b) + len(c) for a, b, c in codes), initial=0))
        each: Any = Step._make(zip(*steps, strict=True))
        scales = np.array(list(map(exp, map(add, each.log_size, each.log_weight)))) / self._points
        columns = (
            ends,
            list(map(len, each.readout)),
            each.mean_order,
            each.constant,
            each.weight,
            drifts,
            scales,
        )
        return np.concatenate([np.empty((0, 6)), *filter(len, chain(*codes))]), np.array(columns).T.copy()

    def take_clear_steps(self, most: int, total: float, spent: float, tolerance: float) -> Floats | None:
        """Choose up to `most` components in compiled code, as far as a scan settles them.

        The criterion so far is `total`, with the error `spent`. Returns the rows of `take_clear_steps`, whose
        components the caller must take. None if the loop cannot serve this search, as on a GPU.
        """
        self.catch_up()
        signals = self.step.signals

        def is_plain(step: Step) -> bool:
            return step.signals == signals and step.log_alone == -inf < step.log_size

        if signals not in self._scorers or not is_plain(self.step):
            return np.empty((0, 4))
        if not (launches := self._native_launches()):
            return None
        steps = [self.step, *takewhile(is_plain, self._peek(most - 1))]
        drifts = list(accumulate((step.stalling for step in steps[:-1]), initial=self._drift))
        criterion, outcomes = (float(total), float(spent), tolerance), np.empty((len(steps), 4))
        shared = (
            self._taken,
            self._recurrence.biased,
            self._points,
            self._table_sums,
            self._dropped,
            *criterion,
        )
        scores = self._correlator.scores[self._correlator.top :]
        arguments: tuple[Any, ...] = (
            self._report,
            self._levels,
            scores,
            self._group.candidates,
            shared,
            outcomes,
        )
        done = take_clear_steps(launches, *self._tabulate(steps, drifts), *arguments)
        at = min(done, len(steps) - 1)
        for _ in range(at):
            self.step = self._ahead.popleft()
        self._taken, self._drift, self._stalling = self._taken + at, drifts[at], self.step.stalling
        self._norms = None
        return outcomes[:done]
