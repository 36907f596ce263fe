"""Embedded lattices, which are good at every power of 2 in a range (Cools, Kuo and Nuyens, 2006).

Each component minimises X², the largest ratio, over the levels, of the criterion to that of plain CBC
for that level alone.
"""

from collections.abc import Sequence
from math import exp

import numpy as np

from lowdisc.construction.groups import IntegerGroup
from lowdisc.construction.search.cbc import FINEST_TOLERANCE, CoarseObjective, CriterionValue, Search
from lowdisc.construction.search.runner import SearchRunner, SearchState
from lowdisc.construction.search.selection import ComponentObjective

SEQUENTIAL_FROM = 1 << 23
"""From this n on, the plain searches run in turn, which halves their memory."""

# Ratios of criteria are compared, which takes more of their digits than a report does.
_TOLERANCE = 1e-8
# Where a weight is 0, the gaps between levels count as they would for this one.
_TINY = 1e-150


def _objective(search: Search, plain: CriterionValue) -> ComponentObjective:
    """What the next component of an embedded lattice minimises: its worst ratio to plain CBC, X².

    The part that no candidate changes is left out, and the coordinate's weight is factored out, as in T.
    `plain` is what plain CBC reaches with this step, at each of the search's levels.
    """
    own, points, step = search.criterion, search.points, search.next_step()
    if not plain.totals.all():  # Every weight so far is 0.
        return ComponentObjective(slopes=1 / np.maximum(plain.values, _TINY))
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
    return ComponentObjective((ratios - ratios[lead]) / unit, worth / worth[lead], slack / unit, spread)


def _complete(
    runner: SearchRunner, run: SearchState, plain: dict[int, SearchState], distinct: bool, tolerance: float
) -> CriterionValue:
    """Complete the plain runs and then `run`. Returns what the plain ones reach."""
    runner.share_progress([*plain, max(plain)])
    together = max(plain) < SEQUENTIAL_FROM
    backend = runner.backend.unshared() if together else runner.backend
    runner.backend.map(
        lambda n: runner.complete(plain[n], IntegerGroup(backend, n), tolerance),
        reversed(plain),
        together * max(plain) * runner.length / 4,
    )
    best = [CriterionValue(*step) for step in np.stack([alone.history for alone in plain.values()], axis=-1)]

    def objective(search: Search) -> ComponentObjective:
        found = _objective(search, best[len(search.components)])
        return found.certain() if tolerance == FINEST_TOLERANCE else found

    levels = np.array([n.bit_length() - 1 for n in plain])
    runner.complete(run, IntegerGroup(runner.backend, max(plain)), tolerance, distinct, levels, objective)
    return best[-1]


def embed(
    runner: SearchRunner, n_min: int, n: int, kept: Sequence[int], distinct: bool
) -> tuple[SearchState, dict[int, float]]:
    """The embedded search, and for each level its error over that of plain CBC."""
    sizes = [1 << level for level in range(n_min.bit_length() - 1, n.bit_length())]
    run, plain = runner.run("embedded", kept), {size: runner.run(f"plain{size}", [1]) for size in sizes}
    try:
        best = _complete(runner, run, plain, distinct, _TOLERANCE)
    except CoarseObjective:
        # The components so far stand. Only their criteria are needed again, to more digits.
        run = runner.run("embedded_again", run.components)
        plain = {size: runner.run(f"plain{size}_again", alone.components) for size, alone in plain.items()}
        best = _complete(runner, run, plain, distinct, FINEST_TOLERANCE)
    losses = np.divide(run.history[-1].totals, best.totals, out=np.ones(len(plain)), where=best.totals > 0)
    return run, dict(zip(plain, np.sqrt(losses).tolist(), strict=True))
