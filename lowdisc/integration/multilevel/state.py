"""Where a multilevel estimate stands, and what it runs next."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.integration.multilevel.assessment import Assessment
from lowdisc.integration.multilevel.bias import SLOWEST
from lowdisc.integration.multilevel.hierarchy import Hierarchy
from lowdisc.integration.multilevel.level import Level
from lowdisc.integration.multilevel.planning import LevelPlan, Prices, make_plan
from lowdisc.integration.multilevel.results import LevelResult, Multilevel
from lowdisc.integration.options import FEWEST_POINTS
from lowdisc.integration.results import Numbers
from lowdisc.observations.upload import MAX_MAGNITUDE

# The coarsest level is left out if the rest of the work then costs less than this share.
_WORTH_DROPPING = 0.8
_NEARLY = 8


def _numbers(array: Floats) -> Numbers:
    array = array.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
    return float(array[0]) if len(array) == 1 else tuple(array.tolist())


@dataclass(frozen=True)
class MultilevelState:
    """The levels so far, and the runs that are wanted next. Every change makes a new one."""

    hierarchy: Hierarchy
    levels: tuple[Level, ...]
    base: int
    """The coarsest level of the telescoping sum."""
    wanted: dict[int, int]
    """By level, the n that it is to reach in this step. It is empty at the end."""

    @classmethod
    def first(cls, hierarchy: Hierarchy) -> "MultilevelState":
        options = hierarchy.options
        last = hierarchy.last if options.finest_is_exact else options.min_level
        state = cls(hierarchy, (), 0, {level: hierarchy.first_n(level) for level in range(last + 1)})
        if (cost := state._cost_of(state.wanted)) > (options.max_cost or np.inf):
            raise InvalidRequest(f"max_cost: the first runs alone cost {cost:g}; allow at least that")
        return state

    def n(self, level: int) -> int:
        return self.levels[level].n if level < len(self.levels) else 0

    def with_level(self, number: int, level: Level) -> "MultilevelState":
        """After the wanted runs of one level. Those of the coarser levels come first."""
        levels = (*self.levels[:number], level, *self.levels[number + 1 :])
        wanted = {other: n for other, n in self.wanted.items() if other != number}
        state = replace(self, levels=levels, wanted=wanted)
        return state if wanted or state.assessment.converged else state._planned()

    @cached_property
    def assessment(self) -> Assessment:
        return Assessment.of(self.levels, self.base, self.hierarchy.options)

    def _spent(self, number: int) -> float:
        level, cost = self.levels[number], self.hierarchy.cost
        return cost(number, level.paired_n, True) + cost(number, level.n - level.paired_n, False)

    def _cost_of(self, wanted: dict[int, int]) -> float:
        return sum(self.hierarchy.cost(at, n - self.n(at), at > self.base) for at, n in wanted.items())

    def _plan(self, budget: float) -> LevelPlan:
        hierarchy, numbers = self.hierarchy, range(self.base, len(self.levels))
        doubling = [self._cost_of({at: 2 * self.n(at)}) for at in numbers]
        room = [
            int(np.log2(min(hierarchy.most_n / self.n(at), 1 + budget / cost)))
            for at, cost in zip(numbers, doubling, strict=True)
        ]
        finer = [self._cost_of({at: hierarchy.first_n(at)}) for at in range(numbers.stop, hierarchy.last + 1)]
        finer = finer[: int((np.cumsum(finer) <= budget).sum())]
        return make_plan(self.assessment, Prices(doubling, room, finer, hierarchy.generator.independent))

    def _planned(self) -> "MultilevelState":
        """With the next step's runs, and without the coarsest level if that is cheaper."""
        options, count = self.hierarchy.options, len(self.levels)
        budget = (options.max_cost or np.inf) - sum(map(self._spent, range(count)))
        plan = self._plan(budget)
        # The bias is judged from three corrections, so those stay.
        if (
            self.base + (1 if options.finest_is_exact else 4) < count
            and self.n(self.base + 1) >= FEWEST_POINTS
        ):
            shorter = replace(self, base=self.base + 1)
            if shorter.assessment.terms[0].trusted and not shorter.assessment.converged:
                other = shorter._plan(budget)
                if max(other.doublings) > 1 and other.cost < _WORTH_DROPPING * plan.cost:
                    return shorter._planned()
        steps = enumerate(plan.first_step(), self.base)
        wanted = {at: self.n(at) << doublings for at, doublings in steps if doublings}
        if plan.new_levels:
            wanted[count] = self.hierarchy.first_n(count)
        wanted = wanted or self._second_look()
        while wanted and self._cost_of(wanted) > budget:
            del wanted[max(wanted, key=lambda at: self._cost_of({at: wanted[at]}))]
        return replace(self, wanted=wanted)

    def _second_look(self) -> dict[int, int]:
        """Before giving up on a bias that is nearly met, more points for its noisy corrections."""
        state = self.assessment
        near = state.remainder.bound < _NEARLY * state.tolerance(np.abs(state.estimate))
        last = (
            [] if self.hierarchy.options.finest_is_exact else list(enumerate(state.terms, self.base))[1:][-3:]
        )
        return {
            at: 2 * self.n(at)
            for at, term in last
            if near.all()
            and self.n(at) < FEWEST_POINTS
            and (_NEARLY * term.half_width > np.abs(term.mean)).any()
        }

    def _notes(self) -> list[str]:
        state, options, finest = self.assessment, self.hierarchy.options, len(self.levels) - 1
        notes = [f"Level {self.base}: {note}" for note in state.terms[0].notes]
        if state.converged or self.wanted:
            return notes
        if (state.remainder.ratio >= SLOWEST).any():
            notes.append(
                "The corrections do not fall yet, so the bias is a guess; the levels may be too coarse."
            )
        bound = state.remainder.bound
        if (bound > 0.9 * state.tolerance(np.abs(state.estimate))).any():
            limit = (
                "is the finest that is allowed" if finest == self.hierarchy.last else "is as far as it got"
            )
            notes.append(f"The bias is not met: it may be {bound.max():.2g}, and level {finest} {limit}.")
            if finest == self.hierarchy.last:
                return notes
        full = options.max_cost is None or any(level.n == self.hierarchy.most_n for level in self.levels)
        return [*notes, f"The tolerance is not met, and {'max_n' if full else 'max_cost'} allows no more."]

    def _level_result(self, number: int) -> LevelResult:
        level, options = self.levels[number], self.hierarchy.options
        term = level.correction if number > self.base else level.value
        above = 0 if options.coupled else sum(one.paired_n for one in self.levels[number + 1 : number + 2])
        return LevelResult(
            level=number,
            n=level.n,
            solves=(level.n + above) * options.replications,
            mean=_numbers(term.mean),
            standard_error=_numbers(term.standard_error),
            cost=self._spent(number),
        )

    def result(self) -> Multilevel:
        state, options = self.assessment, self.hierarchy.options
        levels = tuple(map(self._level_result, range(len(self.levels))))
        errors = state.weighted([term.standard_error for term in state.terms])
        return Multilevel(
            estimate=_numbers(state.estimate),
            standard_error=_numbers(np.hypot.reduce(errors)),
            lower=_numbers(state.estimate - state.error),
            upper=_numbers(state.estimate + state.error),
            sampling_error=_numbers(state.sampling_error),
            bias=_numbers(state.remainder.bound),
            extrapolation=_numbers(state.remainder.estimate),
            confidence=options.confidence,
            converged=state.converged,
            coarsest_level=self.base,
            levels=levels,
            replications=options.replications,
            evaluations=sum(level.solves for level in levels),
            cost=sum(level.cost for level in levels),
            generator=str(options.generator),
            notes=tuple(self._notes()),
        )
