"""Whether runs at the user's own points follow the distribution that every figure assumes of the inputs."""

import numpy as np
from scipy.special import ndtri

from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import Domain
from lowdisc.observations.matching import ranks
from lowdisc.surrogates.gp.names import variable_names

# Runs that do follow the distribution get each note about this rarely.
_FALSE_ALARMS = 0.001
# However many runs show it, a smaller correlation, or distance between distribution functions, does no harm.
_HARMLESS_CORRELATION, _HARMLESS_DISTANCE = 0.3, 0.1
_MOST_RUNS, _MOST_INPUTS, _MOST_NAMED = 4096, 500, 5


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (" and others" if len(names) > _MOST_NAMED else "")


def on_spread(domain: Domain, x: Floats) -> list[str]:
    """Sentences on runs at `x`. In the unit cube's coordinates they should be uniform and independent."""
    x, names = x[:: -(-len(x) // _MOST_RUNS)], variable_names(domain)
    discrete = [one.values is not None for one in domain.inputs.inputs] if domain.inputs else False
    used = np.flatnonzero((np.ptp(x, axis=0) > 0) & ~np.array(discrete))[:_MOST_INPUTS]
    unit, runs, notes = domain.to_unit(x)[:, used], len(x), []
    if not len(used):
        return []

    # Kolmogorov's distance, with the bound of Dvoretzky, Kiefer and Wolfowitz.
    distances = abs(np.sort(unit, axis=0) - (np.arange(runs)[:, None] + 0.5) / runs).max(axis=0)
    chance = np.sqrt(np.log(2 * len(used) / _FALSE_ALARMS) / (2 * runs))
    if uneven := [names[j] for j in used[distances > max(_HARMLESS_DISTANCE, chance)]]:
        notes.append(
            f"The runs' values of {_listed(uneven)} do not follow the distribution that the figures assume. "
            "That is right if you chose the runs freely. If they are a sample of what really occurs, give "
            "the inputs their own distributions."
        )

    if len(used) > 1 and runs > 4:
        correlations = np.triu(np.abs(np.corrcoef(ranks(unit).T)), 1)
        chance = np.tanh(-ndtri(_FALSE_ALARMS / len(used) / (len(used) - 1)) * np.sqrt(1.06 / (runs - 3)))
        pairs = used[np.argwhere(correlations > max(_HARMLESS_CORRELATION, chance))]
        if len(pairs):
            notes.append(
                f"The runs' values of {_listed([f'{names[i]} and {names[j]}' for i, j in pairs])} are "
                "correlated otherwise than the figures assume, so these rest on combinations that no run "
                "has tried. If the inputs really go together, state their correlation."
            )
    return notes
