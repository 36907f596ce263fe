"""The size of the error of a surrogate that has no variance."""

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Progress
from lowdisc.surrogates.gp.emulation import emulation_points
from lowdisc.surrogates.gp.fast.process import FastProcess
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.model.base import FitContext, Surrogate

# The estimate is rough, and errors in the tails are larger than the average.
MARGIN = 1.5


def _reported(model: Surrogate) -> Floats | None:
    for name in ("generalization_error", "estimated_error"):
        if name in model.result:
            found = np.asarray(model.result[name], float)
            # One figure for all outputs is their root mean square, and any one of them may have it all.
            return found if found.ndim else np.full(model.outputs, found * model.outputs**0.5)
    return None


def check_error_is_known(model: Surrogate) -> None:
    """Raise `InvalidRequest` unless the model has a variance, or `error_sizes` can tell its error."""
    interpolates = model.method != "dnn" and model.training is not None
    if not (model.has_variance or interpolates or "loo" in model.result or _reported(model) is not None):
        remedy = (
            "fit it with `validation` runs" if model.method == "dnn" else "summarise its design and values"
        )
        raise InvalidRequest(
            f"surrogate: this {model.method} surrogate has no estimate of its error, so no interval would "
            f"hold; {remedy}, or fit a gp"
        )


def error_sizes(model: Surrogate, tick: Progress) -> Floats | None:
    """For each output, a cautious standard deviation of the error. None if the model has a variance.

    A network reports its error. An interpolant's leave-one-out error misses what its lattice cannot see, so
    if it keeps its runs, it is measured against a Gaussian process of them, whose own error is added.
    """
    check_error_is_known(model)
    if model.has_variance:
        return None
    errors = _reported(model)
    if errors is None and model.training is not None:
        data = model.training.observations(model.backend, None)
        other = FastProcess.fit(GpOptions(family="fast"), data, FitContext(model.training.source, tick))
        points = emulation_points(model.domain, 1, model.backend)
        gaps = model.predict(points, progress=tick).mean - other.predict(points, progress=tick).mean
        errors = np.hypot(np.sqrt((gaps**2).mean(axis=0)), other.summary.estimated_error)
    elif errors is None:
        errors = np.asarray(model.result["loo"]["rmse"])
    return np.asarray(MARGIN * np.broadcast_to(errors, model.outputs))
