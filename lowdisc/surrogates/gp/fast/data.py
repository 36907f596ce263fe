"""Which observations the fast family can fit, and their arrangement for it."""

import numpy as np

from lowdisc.errors import InvalidRequest
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.gp.fast.missing import likelihood_size
from lowdisc.surrogates.gp.options import Hyperparameters
from lowdisc.surrogates.model.options import DataShape
from lowdisc.surrogates.spectral.expansion import design_points
from lowdisc.surrogates.spectral.groups import group_of
from lowdisc.surrogates.spectral.options import fast_cost


def can_fit(data: Observations) -> bool:
    """Whether `FastProcess` takes these observations.

    It needs at least half of the points of one lattice or digital net, and the same noise for all values.
    """
    try:
        check(data)
    except InvalidRequest:
        return False
    return True


def check(data: Observations) -> None:
    """Raise `InvalidRequest`, with the reason, unless `can_fit`."""
    fast_cost("family = fast", DataShape.of(data), partial=True)
    _common_noise(data)
    points = design_points(data)
    design = points.design
    if design.count < design.n or data.failed.any():
        group, missing = group_of(points), np.ones(design.n, bool)
        assert group is not None
        missing[group.natural_rows(design)] = data.failed
        likelihood_size(group, missing)


def with_noise(given: Hyperparameters, data: Observations) -> Hyperparameters:
    """The hyperparameters that the user fixed, with a known noise as the nugget."""
    noise = _common_noise(data)
    if noise is None:
        return given
    if given.nugget not in (None, noise):
        raise InvalidRequest("noise: it is the same thing as hyperparameters.nugget; give one of them")
    return given.model_copy(update={"nugget": noise})


def _common_noise(data: Observations) -> float | None:
    if data.noise is None:
        return None
    variances = data.noise[~np.isnan(data.values)]
    if variances.min() < variances.max():
        raise InvalidRequest("noise: family = fast takes one variance for all runs; the others take any")
    return float(variances[0])
