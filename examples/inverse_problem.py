"""A Bayesian inverse problem: an aquifer's conductivity, from the heads in three wells.

The prior of log a is a Gaussian field, and −(a u′)′ = 1 on (0, 1) with u = 0 at both ends. A posterior mean
is a quotient of two integrals over the prior, E[L q] / E[L], where L is the likelihood of the readings.
"""

import numpy as np
from common import report_gain, start

api, small = start(__doc__)
x = (np.arange(64) + 0.5) / 64
field = api.random_field(x, length=0.4, smoothness=2.5, variance=0.3, keep=0.999)
WELLS, NOISE, PLACE = [15, 31, 47], 0.03, 8


def heads(a: np.ndarray) -> np.ndarray:
    watershed = (x / a).sum(axis=1) / (1 / a).sum(axis=1)
    return np.cumsum((watershed[:, None] - x) / a, axis=1)[:, WELLS] / len(x)


random = np.random.default_rng(1)
true = field.at(random.standard_normal((1, field.dimension)))
readings = heads(true)[0] + NOISE * random.standard_normal(len(WELLS))


def weighted(y: np.ndarray) -> np.ndarray:
    """L, and L times log a and its square, at one place."""
    a = field.at(y)
    likelihood = np.exp(-0.5 * (((heads(a) - readings) / NOISE) ** 2).sum(axis=1))
    return likelihood[:, None] * np.log(a[:, [PLACE]]) ** np.arange(3)


design = {"n": 1024 if small else 16384, "dimension": field.dimension, "measure": "normal", "seed": 1}
ours, plain = (
    api.integrate(weighted, design=design | {"generator": name, "replications": 16}, ratios=[[1, 0], [2, 0]])
    for name in ("sobol", "iid")
)
mean, square = ours.ratios
print(f"log a at x = {x[PLACE]:.2f} has prior 0 ± {0.3**0.5:.2f}, and is truly {np.log(true[0, PLACE]):.2f}.")
print(f"Its posterior is {mean.estimate:.2f} ± {(square.estimate - mean.estimate**2) ** 0.5:.2f}.")
print(f"By {ours.evaluations:,} solves, the posterior mean is between {mean.lower:.5f} and {mean.upper:.5f}.")
report_gain(mean.upper - mean.lower, plain.ratios[0].upper - plain.ratios[0].lower)
