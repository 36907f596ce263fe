"""The component-by-component search: one loop for every criterion, rule and device.

Each step scans all candidates in float64. Only if the error bound leaves the choice or the criterion's
value in doubt does it go on: first to direct sums for a short list, then to fixed point.
"""

from collections.abc import Callable, Sequence
from math import ceil, exp, inf, log2
from typing import NamedTuple

import numpy as np

from lowdisc.construction.floats import FloatMachine
from lowdisc.construction.groups import Group
from lowdisc.construction.interpreters import LIMB_BITS
from lowdisc.construction.limbs import LimbMachine
from lowdisc.construction.machine import ByLevel, Machine, Workspace
from lowdisc.construction.omega import MAX_BITS
from lowdisc.construction.recurrence import Recurrence, Step
from lowdisc.construction.selection import Integers, Objective, Scan, Shortlist, narrow, shortlist
from lowdisc.errors import InvalidRequest

SIX_DIGITS = 2e-7
FINEST = 1e-14
"""The relative error at which a value counts as exact: the weights themselves are rounded as much."""
SCANNED = 1e-3
"""The relative error that a scan in fixed point aims at. It leaves few candidates."""

# A scan in fixed point costs about as much as this many direct sums: in fixed point, and in float64.
_SHORT, _SHORT_IN_FLOATS = 12, 64
# What a machine loses to rounding over a typical run.
_GUARD_BITS = 20
# Each try at a step has at most this fraction of the error of the one before.
_GAIN = 2.0**-12
_PLAIN = Objective()


class CoarseObjective(Exception):
    """The choice depends on the slack of the objective."""


class Tally(NamedTuple):
    """The criterion after a step."""

    totals: ByLevel
    errors: ByLevel
    values: ByLevel
    """The step's T."""


def _top(numbers: ByLevel) -> float:
    """That of the largest rule."""
    return float(np.ravel(numbers)[-1])


def limbs_needed(n: int, target: float) -> int:
    """How many limbs give sums over n points to within `target`."""
    return max(2, ceil((log2(n) - log2(target) + _GUARD_BITS) / LIMB_BITS))


class Search:
    """Adds components one at a time, and keeps the criterion to within a relative `tolerance`."""

    def __init__(
        self,
        group: Group,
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
        self._exact: LimbMachine | None = None
        self.limbs = 0
        self._excluded: Integers = np.empty(0, np.int64)
        self.components = self._workspace.components
        zeros = 0.0 * self.points
        self.tally = Tally(zeros, zeros, zeros)

    def resume(self, components: Sequence[int], tally: Tally, limbs: int) -> None:
        """Go on from where another search was. The machines catch up when they are next needed."""
        for z in components:
            self._take(z)
        self.tally, self.limbs = tally, limbs

    def next_step(self) -> Step:
        self._fast.catch_up()
        return self._fast.step

    def add(self, z: int | None = None, objective: Objective = _PLAIN) -> None:
        """Take the component z, or else the one that the tie rule finds for the objective."""
        step = self.next_step()
        if self.limbs:
            self._spare_limbs()
        found = None
        if z is None and step.log_size == -inf:
            z = int(np.setdiff1d(self._group.backend.to_host(self._group.candidates), self._excluded)[0])
        elif z is None:
            found = self._choose(objective)
            z = int(found.z[0])
        self._account(z, found, exp(step.log_size + step.log_weight) / self.points)
        self._take(z)

    def _take(self, z: int) -> None:
        self.components.append(z)
        if self._distinct and (candidate := self._group.multiply(1, z)) not in self._excluded:
            self._excluded = np.append(self._excluded, candidate)
            if len(self._excluded) == len(self._group.candidates):
                self._excluded, self._distinct = self._excluded[:0], False

    def _scan(self, machine: Machine, objective: Objective, target: float) -> Shortlist:
        errors = machine.scan(target)
        scan = Scan(self._workspace.scores, machine.step.weight, machine.constants, errors)
        return shortlist(self._group, self._levels, objective, scan, self._excluded)

    def _score(self, machine: Machine, candidates: Integers) -> Shortlist:
        values, errors = zip(*(machine.score(int(z)) for z in candidates), strict=True)
        return Shortlist(candidates, np.array(values), errors[0])

    def _machine(self, target: float) -> LimbMachine:
        """A machine that gives T to within `target`, brought up to this step."""
        self.limbs = max(self.limbs, limbs_needed(self._group.n, target))
        while self.limbs * LIMB_BITS <= MAX_BITS:
            if self._exact is None or self._exact.limbs != self.limbs:
                self._exact = None  # Free the old one first.
                self._exact = LimbMachine(self._workspace, self.limbs)
            self._exact.catch_up()
            if _top(self._exact.errors()) <= target:
                return self._exact
            self.limbs += 1
        raise InvalidRequest(
            f"the criterion at component {len(self.components) + 1} is too small to resolve "
            f"in {MAX_BITS} bits; take a smaller n or alpha, or weights of more similar sizes"
        )

    def _spare_limbs(self) -> None:
        """T is smallest in the first steps, so a machine with fewer limbs may repay catching up."""
        done, last = len(self.components), _top(self.tally.values)
        if done.bit_count() == 1 and 4 <= done <= self._workspace.recurrence.length / 3 and last > 0:
            self.limbs = min(self.limbs, limbs_needed(self._group.n, self._aim * last))

    def _size(self, found: Shortlist) -> float:
        """About the least T of the largest rule: from the list if that shows it, else from earlier steps."""
        least, error = _top(found.values.min(axis=0)), _top(found.errors)
        if least > 2 * error:
            return least - error
        typical = float(self._group.n) ** (1 - self._workspace.recurrence.omega.decay)
        return min(error, max(_top(self._fast.constants), _top(self.tally.values)) or typical)

    def _first_list(self, objective: Objective) -> Shortlist:
        last = _top(self.tally.values) if self.limbs and np.ndim(self._levels) == 0 else 0
        if len(self.components) > 4 and 0 < last < self._fast.errors():  # Float64 would show nothing.
            machine = self._machine(self._aim * last)
            return narrow(self._scan(machine, objective, SCANNED * last), objective, self.points)
        found = narrow(self._scan(self._fast, objective, 0), objective, self.points)
        if 1 < len(found.z) <= _SHORT_IN_FLOATS:
            found = narrow(self._score(self._fast, found.z), objective, self.points)
        return found

    def _choose(self, objective: Objective) -> Shortlist:
        found = self._first_list(objective)
        while len(found.z) > 1:
            size, error = self._size(found), _top(found.errors)
            if error <= FINEST * size:
                if np.any(objective.spread) or np.any(objective.slack):
                    raise CoarseObjective
                return narrow(found._replace(errors=0 * found.errors), objective, self.points)
            machine = self._machine(min(self._aim * size, _GAIN * error))
            if len(found.z) <= _SHORT:
                found = self._score(machine, found.z)
            else:
                found = self._scan(machine, objective, min(SCANNED * size, _GAIN * error))
            found = narrow(found, objective, self.points)
        return found

    def _account(self, z: int, found: Shortlist | None, scales: ByLevel) -> None:
        """Add z's step to the criterion. A step may use an eighth of the error that is still allowed."""
        before = self.tally

        def accurate(found: Shortlist) -> bool:
            least = before.totals + scales * np.maximum(found.values[0] - found.errors, 0)
            return bool((8 * scales * found.errors <= self._tolerance * least - before.errors).all())

        if found is None or not accurate(found):
            summed = self._score(self._fast, np.array([z]))
            found = min(filter(None, [found, summed]), key=lambda one: _top(one.errors))
            while not accurate(found):
                target = min(self._aim * self._size(found), _GAIN * _top(found.errors))
                found = self._score(self._machine(target), found.z)
        values = np.maximum(found.values[0], 0)
        self.tally = Tally(before.totals + scales * values, before.errors + scales * found.errors, values)
