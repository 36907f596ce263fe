"""The expected value of the function that a surrogate stands for."""

import numpy as np
from scipy.special import ndtri

from lowdisc.common.arrays import Floats
from lowdisc.integration.options import Accuracy
from lowdisc.integration.results import Integral
from lowdisc.integration.statistics.safeguards import allowed_errors
from lowdisc.model import Progress, no_progress
from lowdisc.points.design import Design
from lowdisc.surrogates.error_size import error_sizes
from lowdisc.surrogates.model.base import Surrogate

_POINTS, _REPLICATIONS = 1024, 16


def expected_values(
    model: Surrogate, errors: Floats | None, confidence: float, progress: Progress
) -> tuple[Floats, Floats, Floats]:
    """For each output: the estimate, its standard error and the interval's half-width.

    A Gaussian process's fit has reported them. Another surrogate is averaged over Sobol' points, and its
    `errors` may all have one sign.
    """
    z = float(ndtri((1 + confidence) / 2))
    if errors is None:
        integral = model.result["integral"]
        error = np.sqrt(np.ravel(integral["variance"]))
        return np.ravel(integral["mean"]), error, z * error
    means = np.empty((_REPLICATIONS, model.outputs))
    for seed in range(_REPLICATIONS):
        design = Design(generator="sobol", n=_POINTS, seed=seed, **model.domain.measure_fields())
        means[seed] = model.predict(design).mean.mean(axis=0)
        progress((seed + 1) / _REPLICATIONS)
    error = np.hypot(means.std(axis=0, ddof=1) / _REPLICATIONS**0.5, errors / 2)
    return means.mean(axis=0), error, z * error


def integral_of_surrogate(model: Surrogate, accuracy: Accuracy, progress: Progress = no_progress) -> Integral:
    """Under the distribution of its inputs, with an interval that includes its error."""
    accuracy.check_outputs(model.outputs)
    errors = error_sizes(model, lambda _: progress(0))
    estimate, error, half = expected_values(model, errors, accuracy.confidence, progress)
    met = bool((half <= allowed_errors(estimate, half, accuracy)).all())
    numbers = {
        "estimate": estimate,
        "standard_error": error,
        "lower": estimate - half,
        "upper": estimate + half,
    }
    replications = (model.design and model.design.replications) or 1
    return Integral(
        **{name: (one[0] if len(one) == 1 else one).tolist() for name, one in numbers.items()},
        confidence=accuracy.confidence,
        n=model.runs // replications,
        replications=replications,
        evaluations=model.runs,
        converged=met if accuracy.has_tolerance else None,
        method="surrogate",
        generator=model.design.generator if model.design else "none",
        periodization="none",
    )
