"""Product weights from what a Gaussian process has found out about its function. This loads no Numba."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lowdisc.errors import InvalidRequest
from lowdisc.spaces.weights import Learned
from lowdisc.surrogates.model.designs import inputs_of

LARGEST_WEIGHT = 0.3
# An input that seems to have no effect still gets a good component, relative to the first input's weight.
_LEAST_SHARE = 1e-6


def learned_weights(result: Mapping[str, Any], output: int | None = None) -> Learned:
    """γ_j = 0.3 S_j / max S, for the total Sobol' indices S_j in a fit's `result`.

    The variance that the surrogate does not explain is shared among all inputs. Correlated inputs each get
    their group's index. Of several outputs the largest S_j counts, unless one `output` is named.
    """
    if "sensitivity" not in result:
        raise InvalidRequest(
            f"weights.surrogate: a {result['method']} surrogate has no Sobol' indices to learn from; "
            "fit a gp to the same runs"
        )
    sensitivity, inputs = result["sensitivity"], inputs_of(result)
    totals = np.atleast_2d(sensitivity["total"]).clip(0)
    shares = totals + (1 - np.reshape(sensitivity.get("explained", 1), (-1, 1))) / totals.shape[1]
    if output is not None:
        if output >= result["outputs"]:
            raise InvalidRequest(
                f"weights.output: the outputs are numbered from 0 to {result['outputs'] - 1}, not {output}"
            )
        if len(totals) < result["outputs"]:
            raise InvalidRequest("weights.output: so many outputs have only pooled indices; leave it out")
        shares = shares[[output]]
    elif (varying := totals.any(axis=1)).any():
        shares = shares[varying]
    largest = shares.max(axis=0)
    if inputs is not None:
        group_of = {j: i for i, group in enumerate(inputs.groups) for j in group}
        largest = largest[[group_of[j] for j in range(len(group_of))]]
    relative = largest / largest.max() if largest.any() else np.ones_like(largest)
    gamma = LARGEST_WEIGHT * np.maximum(relative, _LEAST_SHARE)
    # Rounded, so that the last digits of a fit do not change the lattice.
    return Learned(gamma=tuple(float(f"{one:.3g}") for one in gamma))
