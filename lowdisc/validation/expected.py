"""The error to expect at new points. Held-out runs miss whatever their own design hides, and this may not."""

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.generators import Lattice
from lowdisc.model import Progress
from lowdisc.observations.samples import Local
from lowdisc.surrogates.error_size import MARGIN, error_sizes
from lowdisc.surrogates.gp.emulation import emulation_points
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.gp.process import GaussianProcess
from lowdisc.surrogates.model.base import FitContext, Surrogate
from lowdisc.surrogates.model.training_set import TrainingSet

# Up to these, a second fit is cheap.
_FEW_RUNS, _FEW_INPUTS, _FEW_OUTPUTS = 256, 32, 4


def _may_be_aliased(model: Surrogate, training: TrainingSet) -> bool:
    """On a small lattice, a periodic kernel can take one input for another, and predict every run."""
    periodic = model.method in ("kernel", "trig") or getattr(training.options, "family", None) == "fast"
    small = model.runs <= _FEW_RUNS and model.dimension <= _FEW_INPUTS and model.outputs <= _FEW_OUTPUTS
    return periodic and small and isinstance(training.generator, Lattice) and not training.beside


def _second_opinion(model: Surrogate, training: TrainingSet, progress: Progress) -> Floats:
    """How much further the model lies from a default fit than that one's own error accounts for."""
    data = training.observations(model.backend, None)
    other = GaussianProcess.fit(GpOptions(), data, FitContext(Local(), progress))
    points = emulation_points(model.domain, 1, model.backend)
    gaps = (model.predict(points).mean - other.predict(points).mean).reshape(-1, model.outputs)
    return np.asarray(np.sqrt((gaps**2).mean(axis=0)) - other.result["estimated_error"])


def expected_errors(model: Surrogate, progress: Progress) -> Floats:
    """The root mean square by output, or NaN if the surrogate has no estimate."""
    errors, training = np.ravel(model.result.get("estimated_error", np.nan)), model.training
    if training and model.method in ("kernel", "trig"):
        errors = np.asarray(error_sizes(model, progress)) / MARGIN
    if len(errors) != model.outputs:
        return np.full(model.outputs, np.nan)
    if training and _may_be_aliased(model, training):
        return np.maximum(errors, _second_opinion(model, training, progress))
    return errors
