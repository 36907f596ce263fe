"""Groundwater flow, from the decay of a random field to a surrogate.

Rain feeds an aquifer between two rivers: −(a u′)′ = 1 on (0, 1), with the head u = 0 at both ends.
The conductivity is a(x, y) = 1 + Σ b_j sin(2πy_j) sin(jπx), and the quantity is the head at a well.
"""

import numpy as np
from common import compare, start

api, small = start(__doc__)
dimension, n = (10, 256) if small else (50, 4096)

SCALE, DECAY, WELL = 0.4, 2.5, 0.3
x = (np.arange(200) + 0.5) / 200
j = np.arange(1, dimension + 1)[:, None]
modes = SCALE * j**-DECAY * np.sin(np.pi * j * x)


def head(y: np.ndarray) -> np.ndarray:
    """The flux a u′ is c − x, where c is the watershed that makes u(1) = 0."""
    resistance = 1 / (1 + np.sin(2 * np.pi * y) @ modes)
    watershed = resistance @ x / resistance.sum(axis=1)
    return ((watershed[:, None] - x) * resistance)[:, x < WELL].sum(axis=1) / len(x)


weights = {"type": "regularity", "model": "periodic", "b": {"scale": SCALE, "decay": DECAY}}
rule = api.construct(n=n, dimension=dimension, weights=weights | {"goal": "approximation"})
design = {"generator": rule, "n": n, "dimension": dimension, "seed": 1}
surrogate = api.fit(head, design=design)

y = np.random.default_rng(2).random((1000, dimension))
mean, _, lower, upper = surrogate.predict(y, variance=True)
truth = head(y)
print(f"A surrogate from {n:,} solves, at 1,000 new points:")
print(f"  its RMS error is {np.sqrt(np.mean((mean - truth) ** 2)) / truth.std():.1e} of the head's spread")
print(f"  its 95% intervals cover {np.mean((lower <= truth) & (truth <= upper)):.0%}")
print(f"  the first inputs explain {np.round(surrogate.result.sensitivity.main[:3], 3)} of the variance")

compare(api, "The mean head at the well", head, design | {"replications": 8})
