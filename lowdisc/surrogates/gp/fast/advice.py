"""What to tell a user whose design does not suit the values."""

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.generators import BUILT_IN_NAMES
from lowdisc.model import Progress
from lowdisc.observations.domain import Measures
from lowdisc.points.design import ResolvedDesign
from lowdisc.surrogates.gp.fast.likelihood import Fixed
from lowdisc.surrogates.gp.fast.scaling import ScaledValues
from lowdisc.surrogates.gp.fast.selection import most_terms
from lowdisc.surrogates.gp.options import Hyperparameters
from lowdisc.surrogates.spectral.groups import PointGroup

# Past this ratio of the error at new points to that at left-out ones, a constructed lattice does better.
_ALIASING = 2.0
# Values count as not periodic if a trend lowers their leave-one-out error by this factor.
_JUMPS = 1.3


def on_mirrors(group: PointGroup) -> list[str]:
    if not group.mirrored:
        return []
    return ["Half of this tent design's points coincide with the rest. With a seed, all would differ."]


def on_aliasing(group: PointGroup, design: ResolvedDesign, aliasing: float) -> list[str]:
    """If the built-in lattice, which has to serve every size and dimension, is poor at this one."""
    if design.generator not in BUILT_IN_NAMES or not group.periodic or aliasing < _ALIASING:
        return []
    return [
        "Most of the error comes from frequencies that the built-in lattice cannot tell apart at this n. "
        "A lattice constructed for this n and dimension would lower it."
    ]


def on_periodicity(group: PointGroup, values: Floats, measure: Measures, progress: Progress) -> list[str]:
    """For methods without a trend: if a rough Gaussian process finds that the values jump at the faces."""
    if not group.periodic:
        return on_mirrors(group)
    search = ScaledValues(values, Hyperparameters()).search(group, Fixed(), progress).coarser()
    objective = search.objective()
    guess = objective.scan(objective.first_guess(np.full(group.dimension, 2)))
    terms = min(max(16, group.dimension), 64, most_terms(search.group))
    if search.gain(guess, measure, terms) < _JUMPS:
        return []
    return [
        "The values do not look periodic, which this method assumes on a plain lattice. The method `gp`, "
        "or a lattice with transform=tent, would suit this function better."
    ]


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
