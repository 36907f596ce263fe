"""What to tell the user of a default fit. The fast family adds its own, in `fast/advice.py`."""

import numpy as np

from lowdisc.observations.observations import Observations
from lowdisc.surrogates.gp.fast.advice import on_noise, on_repeats
from lowdisc.surrogates.gp.summary import Summary
from lowdisc.surrogates.rounding import is_constant
from lowdisc.surrogates.spectral.groups import group_of


def advise(data: Observations, summary: Summary) -> list[str]:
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
