"""The component-by-component search: one loop for every criterion, rule and device.

Each step scans all candidates in float64. Only if the error bound leaves the choice or the criterion's
value in doubt does it go on: first to direct sums for a short list, then to fixed point.
"""

from collections.abc import Callable, Sequence
from math import ceil, exp, inf, log2
from typing import NamedTuple

import numpy as np

from lowdisc.construction.arithmetic.fixed_point import FixedPointMachine
from lowdisc.construction.arithmetic.floats import FloatMachine
from lowdisc.construction.arithmetic.interpreters import LIMB_BITS
from lowdisc.construction.arithmetic.machine import ByLevel, Machine, Workspace
from lowdisc.construction.criteria.omega import MAX_BITS
from lowdisc.construction.criteria.recurrence import Recurrence, Step
from lowdisc.construction.groups import ResidueGroup
from lowdisc.construction.search.selection import (
    ComponentObjective,
    Integers,
    Scan,
    Shortlist,
    narrow,
    shortlist,
)
from lowdisc.errors import InvalidRequest

SIX_DIGITS = 2e-7
FINEST_TOLERANCE = 1e-14
"""The relative error at which a value counts as exact: the weights themselves are rounded as much."""
SCAN_TOLERANCE = 1e-3
"""The relative error that a scan in fixed point aims at. It leaves few candidates."""

# A scan in fixed point costs about as much as this many direct sums: in fixed point, and in float64.
_SHORT, _SHORT_IN_FLOATS = 12, 64
# What a machine loses to rounding over a typical run.
_GUARD_BITS = 20
# Each try at a step has at most this fraction of the error of the one before.
_GAIN = 2.0**-12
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
    return float(np.ravel(numbers)[-1])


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
        self.points: ByLevel = group.points[levels]
        self._workspace = Workspace(group, recurrence, heartbeat, levels)
        self._fast = FloatMachine(self._workspace)
        self._exact: FixedPointMachine | None = None
        self.limbs = 0
        self._excluded: Integers = np.empty(0, np.int64)
        self.components = self._workspace.components
        zeros = 0.0 * self.points
        self.criterion = CriterionValue(zeros, zeros, zeros)

    def resume(self, components: Sequence[int], criterion: CriterionValue, limbs: int) -> None:
        """Go on from where another search was. The machines catch up when they are next needed."""
        for z in components:
            self._take(z)
        self.criterion, self.limbs = criterion, limbs

    def next_step(self) -> Step:
        self._fast.catch_up()
        return self._fast.step

    def add(
        self, z: int | None = None, objective: ComponentObjective = _PLAIN, among: Integers | None = None
    ) -> None:
        """Take the component z, or else the one that the tie rule finds for the objective.

        Candidates that are given, as `among`, are summed one by one. By default all are scanned.
        """
        step = self.next_step()
        if self.limbs:
            self._reduce_limbs()
        found = None
        if z is None and step.log_size == -inf:
            candidates = self._group.backend.to_host(self._group.candidates) if among is None else among
            z = int(np.setdiff1d(candidates, self._excluded)[0])
        elif z is None:
            found = self._choose(objective, among)
            z = int(found.z[0])
        self._add_to_criterion(z, found, exp(step.log_size + step.log_weight) / self.points)
        if step.log_alone > -inf:
            alone = exp(step.log_alone) * self._workspace.recurrence.omega.mean(z, 1.0 * self.points)
            self.criterion = self.criterion._replace(totals=self.criterion.totals + alone)
        self._take(z)

    def _take(self, z: int) -> None:
        self.components.append(z)
        if self._distinct and (candidate := self._group.multiply(1, z)) not in self._excluded:
            self._excluded = np.append(self._excluded, candidate)
            if len(self._excluded) == len(self._group.candidates):
                self._excluded, self._distinct = self._excluded[:0], False

    def _scan(self, machine: Machine, objective: ComponentObjective, target: float) -> Shortlist:
        errors = machine.scan(target)
        scan = Scan(self._workspace.scores, machine.step.weight, machine.constants, errors)
        return shortlist(self._group, self._levels, objective, scan, self._excluded)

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

    def _size(self, found: Shortlist) -> float:
        """About the least T of the largest rule: from the list if that shows it, else from earlier steps."""
        least, error = _of_largest_rule(found.values.min(axis=0)), _of_largest_rule(found.errors)
        if least > 2 * error:
            return least - error
        typical = float(self._group.n) ** (1 - self._workspace.recurrence.omega.decay)
        return min(
            error,
            max(_of_largest_rule(self._fast.constants), _of_largest_rule(self.criterion.values)) or typical,
        )

    def _first_list(self, objective: ComponentObjective) -> Shortlist:
        """The candidates that are left after one scan, in float64 unless that is known to be useless."""
        last = _of_largest_rule(self.criterion.values) if self.limbs and np.ndim(self._levels) == 0 else 0
        if len(self.components) > 4 and 0 < last < self._fast.errors():  # Float64 would show nothing.
            machine = self._machine(self._aim * last)
            return narrow(self._scan(machine, objective, SCAN_TOLERANCE * last), objective, self.points)
        found = narrow(self._scan(self._fast, objective, 0), objective, self.points)
        if 1 < len(found.z) <= _SHORT_IN_FLOATS:
            found = narrow(self._score(self._fast, found.z), objective, self.points)
        return found

    def _choose(self, objective: ComponentObjective, among: Integers | None) -> Shortlist:
        """Raise the precision until one candidate is left."""
        if among is None:
            found = self._first_list(objective)
        else:
            found = narrow(self._score(self._fast, among), objective, self.points)
        while len(found.z) > 1:
            size, error = self._size(found), _of_largest_rule(found.errors)
            if error <= FINEST_TOLERANCE * size:
                if np.any(objective.spread) or np.any(objective.slack):
                    raise CoarseObjective
                return narrow(found._replace(errors=0 * found.errors), objective, self.points)
            machine = self._machine(min(self._aim * size, _GAIN * error))
            if len(found.z) <= _SHORT or among is not None:
                found = self._score(machine, found.z)
            else:
                found = self._scan(machine, objective, min(SCAN_TOLERANCE * size, _GAIN * error))
            found = narrow(found, objective, self.points)
        return found

    def _add_to_criterion(self, z: int, found: Shortlist | None, scales: ByLevel) -> None:
        """Add z's step to the criterion. A step may use an eighth of the error that is still allowed."""
        before = self.criterion

        def accurate(found: Shortlist) -> bool:
            least = before.totals + scales * np.maximum(found.values[0] - found.errors, 0)
            return bool((8 * scales * found.errors <= self._tolerance * least - before.errors).all())

        if found is None or not accurate(found):
            summed = self._score(self._fast, np.array([z]))
            found = min(filter(None, [found, summed]), key=lambda one: _of_largest_rule(one.errors))
            while not accurate(found):
                target = min(self._aim * self._size(found), _GAIN * _of_largest_rule(found.errors))
                found = self._score(self._machine(target), found.z)
        values = np.maximum(found.values[0], 0)
        self.criterion = CriterionValue(
            before.totals + scales * values, before.errors + scales * found.errors, values
        )
