"""The objective of an embedded lattice (Cools, Kuo and Nuyens, 2006).

It is X², the largest ratio, over the levels, of the criterion to that of plain CBC for that level alone.
As with T, the part that no candidate changes is taken off, and the coordinate's weight factored out.
"""

from math import exp

import numpy as np

from lowdisc.construction.recurrence import Step
from lowdisc.construction.search import Record, Search
from lowdisc.construction.selection import Objective

# Where a weight is 0, the gaps between levels count as they would for this one.
_TINY = 1e-150


def objective(search: Search, step: Step, plain: Record) -> Objective:
    """`plain` is what plain CBC reaches with this step, at each of the search's levels."""
    own, points = search.record, search.points
    if not plain.totals.all():  # Every weight so far is 0.
        zeros = np.zeros(len(points))
        return Objective(search.levels, zeros, 1 / np.maximum(plain.values, _TINY), zeros, zeros)
    ratios = own.totals / plain.totals
    lead = ratios.argmax()
    worth = 1 / (points * (plain.totals / plain.totals[lead]))
    unit = max(exp(step.log_size + step.log_weight) / plain.totals[lead], _TINY) * worth[lead]

    # An error that all levels share changes nothing, so the leading level's is passed to the others.
    spread = plain.errors / plain.totals
    spread += spread[lead]
    slack = own.errors / plain.totals
    slack += slack[lead] + spread * ratios
    spread[lead] = slack[lead] = 0
    return Objective(search.levels, (ratios - ratios[lead]) / unit, worth / worth[lead], slack / unit, spread)
