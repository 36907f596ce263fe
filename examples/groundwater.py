"""Groundwater flow, from the covariance of a random field to a multilevel estimate.

Rain feeds an aquifer between two rivers: −(a u′)′ = 1 on (0, 1), with the head u = 0 at both ends. The
logarithm of the conductivity a has a Matérn covariance, and the quantity is the head at a well.
"""

from functools import cache

import numpy as np
from common import report_gain, start

import lowdisc

api, small = start(__doc__)
tolerance, WELL = 5e-4 if small else 1e-4, 0.25


def centres(cells: int) -> np.ndarray:
    return (np.arange(cells) + 0.5) / cells


field = api.random_field(centres(512), length=0.3, smoothness=1.5, variance=0.5, keep=0.9999)
print(
    f"{field.dimension} modes keep {field.variance_kept:.2%} of the variance; b starts {field.b[:4].round(2)}"
)


@cache
def conductivity(level: int) -> lowdisc.RandomField:
    """The same field, with the same variables, on a level's mesh."""
    return field.on(centres(4 << level))


def head(u: np.ndarray, level: int) -> np.ndarray:
    """The flux a u′ is c − x, where c is the watershed that makes u(1) = 0."""
    x, resistance = centres(4 << level), 1 / conductivity(level)(u)
    watershed = resistance @ x / resistance.sum(axis=1)
    return ((watershed[:, None] - x) * resistance)[:, x < WELL].sum(axis=1) / len(x)


rule = api.construct(n=1 << 16, n_min=2, dimension=field.dimension, weights=field.regularity())
levels = {"dimension": field.dimension, "cost": 2, "max_level": 7, "abs_tol": tolerance, "seed": 1}
found = api.multilevel(head, generator=rule, **levels)
print(f"The mean head at the well is {found.estimate:.6f}, between {found.lower:.6f} and {found.upper:.6f}.")
print(f"Of that half-width, {found.bias:.1e} allows for the mesh. The solves were:")
for level in found.levels:
    print(f"  {level.solves:9,} on {4 << level.level:3} cells")

random = api.multilevel(head, generator="iid", **levels)
print(
    f"Multilevel Monte Carlo gives {random.estimate:.6f}, at {random.cost / found.cost:.0f} times the cost."
)
report_gain(found.standard_error, random.standard_error * (random.cost / found.cost) ** 0.5)
