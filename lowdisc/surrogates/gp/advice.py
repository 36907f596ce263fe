"""What to tell the user of a default fit. The fast family adds its own, in `fast/advice.py`."""

from typing import Any

import numpy as np

from lowdisc.observations.observations import Observations
from lowdisc.surrogates.common.rounding import is_constant
from lowdisc.surrogates.gp.families import MAX_CENTRES
from lowdisc.surrogates.gp.fast.advice import on_noise, on_repeats
from lowdisc.surrogates.gp.summary import FitSummary
from lowdisc.surrogates.spectral.groups import group_of


def advise(data: Observations, summary: FitSummary) -> list[str]:
    if is_constant(data.values).all():
        return []
    spreads = np.nanstd(data.values, axis=0)
    # The mean of noise is known well, so the error of a fit to noise alone is small.
    advice = on_noise(
        np.where(summary.variance < 0.1 * spreads**2, spreads, summary.estimated_error), data.values.T
    )
    if data.point_set is not None and (group := group_of(data.point_set)) is not None:
        advice += on_repeats(group, np.max([one.total for one in summary.indices], axis=0))
    return advice


def on_unused(fields: dict[str, Any]) -> list[str]:
    """Of the derivatives and the cheaper models that a result with these fields has left aside."""
    advice = []
    counts = np.atleast_1d(fields.get("gradients", [])).tolist()
    levels = np.atleast_2d(fields.get("fidelities", []))
    if any(one["used"] for one in levels.flat):
        counts = [one for one in counts if one["used"]]  # The correction may have no need of them.
    if any(one["given"] and not one["used"] for one in counts):
        advice.append(
            "The gradients do not improve on the values alone, and are left out. Check them against finite "
            "differences: their signs, their units, and the order of their rows and columns. In the fast "
            "family they help only a periodic function."
        )
    elif any(one["used"] < one["given"] for one in counts):
        advice.append(
            f"Only some of the derivatives are used. A dense fit takes {MAX_CENTRES:,} values and "
            "derivatives in all, and none of a failed run or of an input that never varies."
        )
    for i, outputs in enumerate(levels.T):
        if not any(one["used"] for one in outputs):
            advice.append(f"The cheaper model fidelities[{i}] does not improve the fit, and is left out.")
    return advice
