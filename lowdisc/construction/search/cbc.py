"""The component-by-component search: one loop for every criterion, rule and device.

Each step scans all candidates in float64. Only if the error bound leaves the choice or the criterion's
value in doubt does it go on: first to direct sums for a short list, then to fixed point.
"""

from collections.abc import Callable, Sequence
from math import ceil, exp, inf, log2, sqrt
from typing import NamedTuple

import numpy as np

from lowdisc.construction.arithmetic.fixed_point import FixedPointMachine
from lowdisc.construction.arithmetic.floats import FloatMachine
from lowdisc.construction.arithmetic.interpreters import LIMB_BITS
from lowdisc.construction.arithmetic.machine import ByLevel, Machine, Workspace
from lowdisc.construction.arithmetic.verdicts import is_accurate, not_negative
from lowdisc.construction.criteria.omega import MAX_BITS
from lowdisc.construction.criteria.recurrence import Recurrence, Step
from lowdisc.construction.groups import ResidueGroup
from lowdisc.construction.search.selection import (
    ComponentObjective,
    Integers,
    Shortlist,
    clear_choice,
    narrow,
    shortlist,
)
from lowdisc.errors import InvalidRequest

SIX_DIGITS = 2e-7
FINEST_TOLERANCE = 1e-14
"""The relative error at which a value counts as exact: the weights themselves are rounded as much."""
SCAN_TOLERANCE = 1e-2
"""The relative error that a scan in fixed point aims at. It leaves few candidates."""

# A scan in fixed point costs about as much as this many direct sums: in fixed point, and in float64.
_SHORT, _SHORT_IN_FLOATS = 12, 64
# What a machine loses to rounding over a typical run.
_GUARD_BITS = 20
# Each try at a step has at most this fraction of the error of the one before.
_GAIN = 2.0**-12
# Float64 is worth a try if T is above this times √n, which is about 10⁴ times its error.
_FLOATS_FROM = 3e-11
# The most steps that are taken between two reports of progress, and the most numbers that they may update.
_STRIDE, _STRIDE_WORK = 512, 1 << 24
_PLAIN = ComponentObjective()


class CoarseObjective(Exception):
    """Raised when the objective itself is not known to enough digits to choose a component."""


class CriterionValue(NamedTuple):
    """The value of the criterion after a step."""

    totals: ByLevel
    """The criterion of all the components so far."""
    errors: ByLevel
    """Bounds on the errors of `totals`."""
    values: ByLevel
    """The step's T."""


def _of_largest_rule(numbers: ByLevel) -> float:
    """Of one number for each level, that of the largest n."""
    return float(numbers.flat[-1] if isinstance(numbers, np.ndarray) else numbers)


def limbs_needed(n: int, target: float) -> int:
    """How many limbs give sums over n points to within `target`."""
    return max(2, ceil((log2(n) - log2(target) + _GUARD_BITS) / LIMB_BITS))


class Search:
    """One CBC search. `add` appends a component, and keeps the criterion to a relative `tolerance`.

    With `distinct`, no component is taken twice while others remain.
    """

    def __init__(
        self,
        group: ResidueGroup,
        recurrence: Recurrence,
        heartbeat: Callable[[], None],
        levels: ByLevel = -1,
        tolerance: float = SIX_DIGITS,
        distinct: bool = False,
    ) -> None:
        self._group, self._levels, self._tolerance, self._distinct = group, levels, tolerance, distinct
        self._aim = tolerance / 64
        """The relative error that a machine in fixed point is chosen for."""
        self._workspace = Workspace(group, recurrence, heartbeat, levels)
        self.points: ByLevel = group.points[levels] if self._workspace.embedded else group.n
        self._fast = FloatMachine(self._workspace)
        self._exact: FixedPointMachine | None = None
        self.limbs = 0
        plain = not distinct and not self._workspace.embedded
        self._longest_stride = plain * min(
            _STRIDE, _STRIDE_WORK // (group.size * len(recurrence.registers(self._fast.bits)))
        )
        self._stride = self._longest_stride
        """How many steps `add_clear` prepares. It shrinks where they are often in doubt."""
        self._in_doubt = -1
        """The place of the last component that `add_clear` could not settle."""
        self._excluded: Integers = np.empty(0, np.int64)
        self.components = self._workspace.components
        zeros = 0.0 * self.points
        self.criterion = CriterionValue(zeros, zeros, zeros)

    def resume(self, components: Sequence[int], criterion: CriterionValue, limbs: int) -> None:
        """Go on from where another search was. The machines catch up when they are next needed."""
        for z in components:
            self._take(z)
        self.criterion, self.limbs = criterion, limbs

    def _too_fine_for_floats(self) -> bool:
        """Whether the last step shows that float64 would leave too many candidates."""
        if not self.limbs or self._workspace.embedded:
            return False
        return bool(0 < self.criterion.values < _FLOATS_FROM * sqrt(self._group.n))

    def _leader(self) -> Machine:
        """The machine that tries this step first, brought up to it. The other may be left behind."""
        if self._too_fine_for_floats():
            return self._machine(self._aim * self.criterion.values)
        self._fast.catch_up()
        return self._fast

    def next_step(self) -> Step:
        return self._leader().step

    def add(
        self, z: int | None = None, objective: ComponentObjective = _PLAIN, among: Integers | None = None
    ) -> None:
        """Take the component z, or else the one that the tie rule finds for the objective.

        Candidates that are given, as `among`, are summed one by one. By default all are scanned.
        """
        if self.limbs:
            self._reduce_limbs()
        machine = self._leader()
        step, found = machine.step, None
        scales = exp(step.log_size + step.log_weight) / self.points
        if z is None and (step.log_size == -inf or not (step.signals or among is not None)):
            z = int((self._group.candidates[self._workspace.barred == 0] if among is None else among).min())
        elif z is None:
            found = self._choose(machine, objective, among)
            z = int(found.z[0])
        self._add_to_criterion(machine, z, found, scales)
        if step.log_alone > -inf:
            alone = exp(step.log_alone) * self._workspace.recurrence.omega.mean(
                z, np.asarray(1.0 * self.points)
            )
            self.criterion = self.criterion._replace(totals=self.criterion.totals + alone)
        self._take(z)

    def add_clear(self) -> list[CriterionValue]:
        """Take the next components for as long as one scan in float64 settles each, if a compiled loop can.

        Returns the criterion after each. There may be none.
        """
        most = min(self._stride, self._workspace.recurrence.length - len(self.components))
        if not most or self._in_doubt == len(self.components) or self._too_fine_for_floats():
            return []
        self._workspace.heartbeat()
        found = self._fast.take_clear_steps(most, *self.criterion[:2], self._tolerance)
        if found is None:
            self._stride = self._longest_stride = 0
            return []
        self.components += found[:, 0].astype(int).tolist()
        if len(found) < most:
            self._in_doubt = len(self.components)
        self._stride = min(max(3 * len(found), self._stride // 2), self._longest_stride)
        history = list(map(CriterionValue._make, found[:, 1:].tolist()))
        self.criterion = history[-1] if history else self.criterion
        return history

    def _take(self, z: int) -> None:
        self.components.append(z)
        if self._distinct and (candidate := self._group.multiply(1, z)) not in self._excluded:
            self._excluded = np.append(self._excluded, candidate)
            barred, group = self._workspace.barred, self._group
            barred[group.positions[candidate : candidate + 1] - group.levels[-1].offset] = 1
            if len(self._excluded) == len(barred):
                barred[:] = 0
                self._excluded, self._distinct = self._excluded[:0], False

    def _scan(self, machine: Machine, objective: ComponentObjective, target: float) -> Shortlist:
        scan = machine.scan(target)
        if not self._workspace.embedded and (choice := clear_choice(scan)):
            return Shortlist(np.array(choice[:1]), np.array(choice[1:]), scan.errors)
        return narrow(
            shortlist(self._group, self._levels, objective, scan, self._excluded), objective, self.points
        )

    def _score(self, machine: Machine, candidates: Integers) -> Shortlist:
        values, errors = zip(*(machine.score(int(z)) for z in candidates), strict=True)
        return Shortlist(candidates, np.array(values), errors[0])

    def _machine(self, target: float) -> FixedPointMachine:
        """A machine that gives T to within `target`, brought up to this step."""
        self.limbs = max(self.limbs, limbs_needed(self._group.n, target))
        while self.limbs * LIMB_BITS <= MAX_BITS:
            if self._exact is None or self._exact.limbs != self.limbs:
                self._exact = None  # Free the old one first.
                self._exact = FixedPointMachine(self._workspace, self.limbs)
            self._exact.catch_up()
            if _of_largest_rule(self._exact.errors()) <= target:
                return self._exact
            self.limbs += 1
        raise InvalidRequest(
            f"the criterion at component {len(self.components) + 1} is too small to resolve "
            f"in {MAX_BITS} bits; take a smaller n or alpha, or weights of more similar sizes"
        )

    def _reduce_limbs(self) -> None:
        """Lower the precision where that repays recomputing the state: T is smallest in the first steps."""
        done, last = len(self.components), _of_largest_rule(self.criterion.values)
        if done.bit_count() == 1 and 4 <= done <= self._workspace.recurrence.length / 3 and last > 0:
            self.limbs = min(self.limbs, limbs_needed(self._group.n, self._aim * last))

    def _size(self, machine: Machine, found: Shortlist) -> float:
        """About the least T of the largest rule: from the list if that shows it, else from earlier steps."""
        least, error = _of_largest_rule(found.values.min(axis=0)), _of_largest_rule(found.errors)
        if least > 2 * error:
            return least - error
        typical = float(self._group.n) ** (1 - self._workspace.recurrence.omega.decay)
        return min(
            error,
            max(_of_largest_rule(machine.constants), _of_largest_rule(self.criterion.values)) or typical,
        )

    def _choose(self, machine: Machine, objective: ComponentObjective, among: Integers | None) -> Shortlist:
        """Raise the precision until one candidate is left."""
        if among is not None:
            found = narrow(self._score(machine, among), objective, self.points)
        else:
            found = self._scan(
                machine, objective, 0 if machine is self._fast else SCAN_TOLERANCE * self.criterion.values
            )
            if len(found.z) == 1:
                self._stride = max(self._stride, min(16, self._longest_stride))
            elif len(found.z) <= (_SHORT_IN_FLOATS if machine is self._fast else _SHORT):
                found = narrow(self._score(machine, found.z), objective, self.points)
        while len(found.z) > 1:
            size, error = self._size(machine, found), _of_largest_rule(found.errors)
            if error <= FINEST_TOLERANCE * size:
                if np.any(objective.spread) or np.any(objective.slack):
                    raise CoarseObjective
                return narrow(found._replace(errors=0 * found.errors), objective, self.points)
            machine = self._machine(min(self._aim * size, _GAIN * error))
            if len(found.z) <= _SHORT or among is not None:
                found = narrow(self._score(machine, found.z), objective, self.points)
            else:
                found = self._scan(machine, objective, min(SCAN_TOLERANCE * size, _GAIN * error))
        return found

    def _accurate(self, found: Shortlist, scales: ByLevel) -> bool:
        fits = is_accurate(found.values[0], found.errors, scales, *self.criterion[:2], self._tolerance)
        return bool(fits.all() if self._workspace.embedded else fits)

    def _add_to_criterion(self, machine: Machine, z: int, found: Shortlist | None, scales: ByLevel) -> None:
        if self._exact and self._exact.is_current:
            # A scan in fixed point depends on earlier ones, and a resumed search must give the same bits.
            machine, found = self._exact, None
        if found is None or not self._accurate(found, scales):
            summed = self._score(machine, np.array([z]))
            found = min(filter(None, [found, summed]), key=lambda one: _of_largest_rule(one.errors))
            while not self._accurate(found, scales):
                target = min(self._aim * self._size(machine, found), _GAIN * _of_largest_rule(found.errors))
                found = self._score(self._machine(target), found.z)
        (totals, errors, _), values = self.criterion, not_negative(found.values[0])
        self.criterion = CriterionValue(totals + scales * values, errors + scales * found.errors, values)
