"""A CI job: make pinned points, and check a model against its known mean.

The same design gives the same bytes for ever, so the job cannot fail by chance. Random points would need
a tolerance so wide that a real fault could pass.
"""

import hashlib

import numpy as np
from common import report_gain, start

import lowdisc

start(__doc__)

DESIGN = {"n": 1024, "dimension": 6, "seed": 2027, "replications": 8}
SHA256 = "64a8efd6f0ecb7740dcbb369a6eebf8f30006be9056c876bcecb0d3cd0018bf7"
TOLERANCE = 1e-4
RATES = 1 / np.arange(1, 7)


def model(x: np.ndarray) -> np.ndarray:
    """The code under test, whose mean over the unit cube is 1."""
    return np.exp(x @ RATES) / np.prod(np.expm1(RATES) / RATES)


x = lowdisc.Design(generator="sobol", **DESIGN).points()
if (found := hashlib.sha256(x).hexdigest()) != SHA256:
    raise SystemExit(f"These are not the pinned points: their SHA-256 is {found}")

values = model(x)
if abs(values.mean() - 1) > TOLERANCE:
    raise SystemExit(f"The model's mean has moved to {values.mean()}")
print(f"The points are the pinned ones, and the mean is within {abs(values.mean() - 1):.1e} of 1.")

error = values.mean(axis=1).std(ddof=1) / np.sqrt(len(values))
random = model(lowdisc.Design(generator="iid", **DESIGN).points())
report_gain(error, random.std(ddof=1) / np.sqrt(random.size))
