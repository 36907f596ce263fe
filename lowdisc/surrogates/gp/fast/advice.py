"""What to tell a user whose design does not suit the values."""

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.surrogates.gp.fast.likelihood import Fixed
from lowdisc.surrogates.gp.fast.scaling import ScaledValues
from lowdisc.surrogates.gp.fast.selection import most_terms
from lowdisc.surrogates.gp.options import Hyperparameters
from lowdisc.surrogates.spectral.groups import PointGroup


def on_periodicity(group: PointGroup, gain: float) -> list[str]:
    """For values that a trend explained `gain` times better."""
    if group.mirrored:
        return ["Half of this tent design's points coincide with the rest. With a seed, all would differ."]
    if not group.periodic or gain < 1.3:
        return []
    return [
        "The values do not look periodic, which a plain lattice assumes. A lattice with transform=tent, "
        "or a digital net such as `sobol`, would suit this function better."
    ]


def without_trend(group: PointGroup, values: Floats, measure: str, progress: Progress) -> list[str]:
    """For methods that fit no trend: `on_periodicity`, from a rough Gaussian process with one."""
    if not group.periodic:
        return on_periodicity(group, 1)
    search = ScaledValues(values, Hyperparameters()).search(group, Fixed(), progress).coarser()
    objective = search.objective()
    guess = objective.scan(objective.first_guess(np.full(group.dimension, 2)))
    terms = min(max(16, group.dimension), 64, most_terms(search.group))
    return on_periodicity(group, search.gain(guess, measure, terms))


def on_noise(errors: Floats, values: Floats) -> list[str]:
    """If for no output the leave-one-out error is much below the values' own spread."""
    if not (spreads := np.nanstd(values, axis=1)).any() or (errors < 0.9 * spreads).any():
        return []
    return [
        "A point that is left out is predicted hardly better than by the mean. The values may be noise, "
        "too few, or in another order than the design's points; if so, give `x`."
    ]


def on_repeats(group: PointGroup, shares: Floats) -> list[str]:
    """If a variable that has a notable share of the variance moves in step with another."""
    if group.kind != "lattice":
        return []
    z = np.minimum(group.generators, group.n - group.generators)
    _, which, counts = np.unique(z, return_inverse=True, return_counts=True)
    shares = shares * (counts[which] > 1)
    if shares.max() < 0.01:
        return []
    one, other = np.flatnonzero(z == z[shares.argmax()])[:2] + 1
    return [
        f"Variables {one} and {other} move in step on this lattice, so the fit cannot tell which matters. "
        "More points, a lattice constructed with `distinct`, or `sobol` would separate them."
    ]
