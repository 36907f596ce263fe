"""Embedded lattices, which are good at every power of 2 in a range (Cools, Kuo and Nuyens, 2006).

Each component minimises X², the largest ratio, over the levels, of the criterion to that of plain CBC
for that level alone.
"""

from collections.abc import Sequence
from math import exp

import numpy as np

from lowdisc.construction.groups import IntegerGroup
from lowdisc.construction.machine import ONE_AT_A_TIME
from lowdisc.construction.search import FINEST, CoarseObjective, Search, Tally
from lowdisc.construction.selection import Objective
from lowdisc.construction.work import Run, Work

# Ratios of criteria are compared, which takes more of their digits than a report does.
_TOLERANCE = 1e-8
# Where a weight is 0, the gaps between levels count as they would for this one.
_TINY = 1e-150


def _objective(search: Search, plain: Tally) -> Objective:
    """X², less the part that no candidate changes, and with the coordinate's weight factored out, like T.

    `plain` is what plain CBC reaches with this step, at each of the search's levels.
    """
    own, points, step = search.tally, search.points, search.next_step()
    if not plain.totals.all():  # Every weight so far is 0.
        return Objective(slopes=1 / np.maximum(plain.values, _TINY))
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
    return Objective((ratios - ratios[lead]) / unit, worth / worth[lead], slack / unit, spread)


def _complete(work: Work, run: Run, plain: dict[int, Run], distinct: bool, tolerance: float) -> Tally:
    """Complete the plain runs and then `run`. Returns what the plain ones reach."""
    work.plan([*plain, max(plain)])
    together = max(plain) < ONE_AT_A_TIME
    backend = work.backend.unshared() if together else work.backend
    work.backend.map(
        lambda n: work.complete(plain[n], IntegerGroup(backend, n), tolerance),
        reversed(plain),
        together * max(plain) * work.length / 4,
    )
    best = [Tally(*step) for step in np.stack([alone.tallies for alone in plain.values()], axis=-1)]

    def objective(search: Search) -> Objective:
        found = _objective(search, best[len(search.components)])
        return found.certain() if tolerance == FINEST else found

    levels = np.array([n.bit_length() - 1 for n in plain])
    work.complete(run, IntegerGroup(work.backend, max(plain)), tolerance, distinct, levels, objective)
    return best[-1]


def embed(
    work: Work, n_min: int, n: int, kept: Sequence[int], distinct: bool
) -> tuple[Run, dict[int, float]]:
    """The embedded search, and for each level its error over that of plain CBC."""
    sizes = [1 << level for level in range(n_min.bit_length() - 1, n.bit_length())]
    run, plain = work.run("embedded", kept), {size: work.run(f"plain{size}", [1]) for size in sizes}
    try:
        best = _complete(work, run, plain, distinct, _TOLERANCE)
    except CoarseObjective:
        # The components so far stand. Only their criteria are needed again, to more digits.
        run = work.run("embedded_again", run.components)
        plain = {size: work.run(f"plain{size}_again", alone.components) for size, alone in plain.items()}
        best = _complete(work, run, plain, distinct, FINEST)
    losses = np.divide(run.tallies[-1].totals, best.totals, out=np.ones(len(plain)), where=best.totals > 0)
    return run, dict(zip(plain, np.sqrt(losses).tolist(), strict=True))
