"""The best Korobov rule, z = (1, a, a², …), by its worst-case error.

No coordinate lowers the criterion, so a multiplier is dropped as soon as its first coordinates alone are
worse than the best whole rule. Those that float64 cannot tell apart are evaluated exactly.
"""

from functools import partial
from math import inf

import numpy as np

from lowdisc.common import gf2
from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.machine import Workspace
from lowdisc.construction.arithmetic.screen import Screen
from lowdisc.construction.arithmetic.verdicts import TIE
from lowdisc.construction.criteria.recurrence import Recurrence
from lowdisc.construction.groups import ResidueGroup
from lowdisc.construction.search.cbc import Search
from lowdisc.construction.search.selection import ComponentObjective, Integers, Shortlist, narrow
from lowdisc.errors import PastLimit
from lowdisc.generators.rule import VectorRule
from lowdisc.model import Progress, part_of

MAX_EXACT_WORK = 1 << 34
"""The most multipliers × points × components that are evaluated exactly."""

_BATCH_WORK = 1 << 27
_LEADERS = 16
_EXACT = 1e-12


def powers(rule: VectorRule, multipliers: Integers, length: int) -> Integers:
    """The first `length` powers of each multiplier, in the ring of this rule's components."""
    modulus = getattr(rule, "modulus", None)
    vectors = np.ones((len(multipliers), length), np.int64)
    for j in range(1, length):
        last = vectors[:, j - 1]
        vectors[:, j] = gf2.multiply(last, multipliers, modulus) if modulus else last * multipliers % rule.n
    return vectors


def _screened(
    screen: Screen, rule: VectorRule, multipliers: Integers, length: int, progress: Progress
) -> Floats:
    values, at_once = np.empty(len(multipliers)), max(1, _BATCH_WORK // (length * max(rule.n, 1024)))
    for start in range(0, len(values), at_once):
        progress(start / len(values))
        values[start : start + at_once] = screen.values(
            powers(rule, multipliers[start : start + at_once], length)
        )
    return values


def _shortlist(screen: Screen, rule: VectorRule, multipliers: Integers, progress: Progress) -> Shortlist:
    whole, best, done = len(rule.z), inf, 0.0
    for length in sorted({max(whole // 8, 2), max(whole // 3, 2)} & set(range(whole))):
        part, done = part_of(progress, done, done + 0.3), done + 0.3
        values = _screened(screen, rule, multipliers, length, part)
        leaders = multipliers[np.argsort(values)[:_LEADERS]]
        best = min(best, _screened(screen, rule, leaders, whole, part_of(part, 1, 1)).min())
        multipliers = multipliers[values - screen.error <= (best + screen.error) * (1 + TIE)]
    values = _screened(screen, rule, multipliers, whole, part_of(progress, done, 1))
    return narrow(Shortlist(multipliers, values, screen.error), ComponentObjective(), rule.n)


def best_multiplier(
    rule: VectorRule, group: ResidueGroup, recurrence: Recurrence, multipliers: Integers, progress: Progress
) -> int:
    """Of the multipliers whose criterion is within a relative `TIE` of the least, the smallest."""
    screen = Screen(Workspace(group, recurrence, lambda: progress(0)))
    found = _shortlist(screen, rule, multipliers, part_of(progress, 0, 0.9))
    count, length = len(found.z), recurrence.length
    if count == 1:
        return int(found.z[0])
    if count * length * rule.n > MAX_EXACT_WORK:
        raise PastLimit(
            f"tries: float64 cannot tell {count} of these multipliers apart, and only "
            f"{MAX_EXACT_WORK // (length * rule.n)} can be evaluated exactly; give no more `tries` than that"
        )
    values = np.full(count, inf)
    for done, place in enumerate(np.argsort(found.values)):
        fraction, limit = 0.9 + 0.1 * done / count, values.min() * (1 + 2 * TIE)
        search = Search(group, recurrence, partial(progress, fraction), tolerance=_EXACT)
        for z in powers(rule, found.z[place, None], length)[0].tolist():
            search.add(z)
            if search.criterion.totals > limit:
                break
        values[place] = search.criterion.totals
    return int(found.z[values <= values.min() * (1 + TIE)].min())
