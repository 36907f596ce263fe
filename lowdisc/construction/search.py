"""The component-by-component search: one loop for every criterion, rule and device.

Each step scans all candidates in float64. Only if the error bound leaves the choice or the criterion's
value in doubt does it go on: first to direct sums for a short list, then to fixed point.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil, inf, log2
from typing import NamedTuple

import numpy as np

from lowdisc.construction.floats import FloatMachine
from lowdisc.construction.groups import Group
from lowdisc.construction.interpreters import LIMB_BITS
from lowdisc.construction.limbs import LimbMachine
from lowdisc.construction.machine import Machine, Workspace
from lowdisc.construction.omega import MAX_BITS
from lowdisc.construction.recurrence import Recurrence, Step
from lowdisc.construction.selection import Integers, Objective, Scan, Shortlist, narrow, shortlist
from lowdisc.construction.weights import Floats
from lowdisc.errors import InvalidRequest

SIX_DIGITS = 2e-7
FINEST = 1e-14
"""The relative error at which a value counts as exact: the weights themselves are rounded as much."""

# A scan in fixed point costs about as much as this many direct sums: in fixed point, and in float64.
_SHORT, _SHORT_IN_FLOATS = 12, 64
# What a machine loses to rounding over a typical run.
_GUARD_BITS = 20


class CoarseObjective(Exception):
    """The choice depends on the slack of the objective."""


class Record(NamedTuple):
    """The criterion after a step, for each level that is followed."""

    totals: Floats
    errors: Floats
    values: Floats
    """The step's T."""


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
        levels: Sequence[int] = (-1,),
        tolerance: float = SIX_DIGITS,
        distinct: bool = False,
    ) -> None:
        self._group, self._tolerance = group, tolerance
        self.levels: Integers = np.array(levels) % len(group.levels)
        self.points: Integers = group.points[self.levels]
        self._workspace = Workspace(group, recurrence, heartbeat)
        self._fast = FloatMachine(self._workspace, every_level=len(levels) > 1)
        self._exact: LimbMachine | None = None
        self.limbs = 0
        self._plain = Objective.of_level(self.levels[-1])
        self._used: set[int] | None = set() if distinct else None
        self.components = self._workspace.components
        zeros = np.zeros(len(levels))
        self.record = Record(zeros, zeros, zeros)

    def resume(self, components: Sequence[int], record: Record, limbs: int) -> None:
        """Go on from where another search was. The machines catch up when they are next needed."""
        self.components += components
        self.record, self.limbs = record, limbs
        if self._used is not None:
            self._used.update(self._group.multiply(1, z) for z in components)

    def next_step(self) -> Step:
        self._fast.catch_up()
        return self._fast.step

    def add(self, z: int | None = None, objective: Objective | None = None) -> None:
        """Take the component z, or else the one that the tie rule finds for the objective."""
        step = self.next_step()
        found = None
        if z is None and step.log_size == -inf:
            z = int(np.setdiff1d(self._group.backend.to_host(self._group.candidates), self._excluded())[0])
        elif z is None:
            found = self._choose(objective or self._plain)
            z = int(found.z[0])
        self._account(z, found, np.exp(step.log_size + step.log_weight) / self.points)
        self.components.append(z)
        if self._used is not None:
            self._used.add(self._group.multiply(1, z))

    def _excluded(self) -> Integers:
        remain = self._used and len(self._used) < self._group.levels[-1].size
        return np.fromiter(self._used if self._used and remain else (), np.int64)

    def _scan(self, machine: Machine, objective: Objective, target: float) -> Shortlist:
        errors, constants = machine.scan(target)[self.levels], machine.constants[self.levels]
        scan = Scan(self._workspace.scores, machine.step.weight, constants, errors)
        return shortlist(self._group, objective, scan, self._excluded())

    def _score(self, machine: Machine, candidates: Integers) -> Shortlist:
        values, errors = zip(*(machine.score(int(z)) for z in candidates), strict=True)
        return Shortlist(candidates, np.array(values).T[self.levels], errors[0][self.levels])

    def _machine(self, target: float) -> LimbMachine:
        """A machine that gives T to within `target`, brought up to this step."""
        self.limbs = max(self.limbs, limbs_needed(self._group.n, target))
        if self._exact is None or self._exact.limbs < self.limbs:
            if self.limbs * LIMB_BITS > MAX_BITS:
                raise InvalidRequest(
                    f"the criterion at component {len(self.components) + 1} is too small to resolve "
                    f"in {MAX_BITS} bits; take a smaller n or alpha, or weights of more similar sizes"
                )
            self._exact = None  # Free the old one first.
            self._exact = LimbMachine(self._workspace, self.limbs)
        self._exact.catch_up()
        return self._exact

    def _size(self, found: Shortlist) -> float:
        """About the least T of the largest rule: from the list if that shows it, else from earlier steps."""
        least, error = found.values[-1].min(), found.errors[-1]
        if least > 2 * error:
            return float(least - error)
        typical = float(self._group.n) ** (1 - self._workspace.recurrence.omega.decay)
        return float(min(error, max(self._fast.constants[-1], self.record.values[-1]) or typical))

    def _choose(self, objective: Objective) -> Shortlist:
        found = narrow(self._scan(self._fast, objective, 0), objective, self._group.points)
        if 1 < len(found.z) <= _SHORT_IN_FLOATS:
            found = narrow(self._score(self._fast, found.z), objective, self._group.points)
        while len(found.z) > 1:
            size, error = self._size(found), found.errors[-1]
            if error <= FINEST * size:
                if objective.spread.any() or objective.slack.any():
                    raise CoarseObjective
                return narrow(replace(found, errors=0 * found.errors), objective, self._group.points)
            machine = self._machine(min(FINEST * size, 2.0**-20 * error))
            if len(found.z) <= _SHORT:
                found = self._score(machine, found.z)
            else:
                found = self._scan(machine, objective, min(1e-3 * size, 2.0**-20 * error))
            found = narrow(found, objective, self._group.points)
        return found

    def _account(self, z: int, found: Shortlist | None, scales: Floats) -> None:
        """Add z's step to the criterion. A step may use an eighth of the error that is still allowed."""
        before, candidate = self.record, np.array([z])

        def accurate(found: Shortlist) -> bool:
            least = before.totals + scales * np.maximum(found.values[:, 0] - found.errors, 0)
            return bool((8 * scales * found.errors <= self._tolerance * least - before.errors).all())

        if found is None or not accurate(found):
            found = min(
                filter(None, [found, self._score(self._fast, candidate)]), key=lambda one: one.errors[-1]
            )
            while not accurate(found):
                target = min(self._tolerance / 64 * self._size(found), 2.0**-20 * found.errors[-1])
                found = self._score(self._machine(target), candidate)
        values = np.maximum(found.values[:, 0], 0)
        self.record = Record(before.totals + scales * values, before.errors + scales * found.errors, values)
