"""What a Gaussian process of any family reports about its function: its error, integral and sensitivity."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.gp.indices import Indices, report_outputs

Z = float(ndtri(0.975))
"""A 95% interval reaches so many standard deviations to either side."""

MAX_REPORTED_OUTPUTS = 256
"""More outputs share one `sensitivity` and one `estimated_error`, which keeps the JSON small."""


def per_output(values: Floats) -> Any:
    """JSON with one entry for each output, or the entry itself if there is one output."""
    return (values[0] if len(values) == 1 else values).tolist()


@dataclass(frozen=True)
class FitSummary:
    """Every field has one entry for each output, in the units of the values."""

    estimated_error: Floats
    """The root-mean-square error of the mean at new points."""
    integral: Floats
    integral_variance: Floats
    variance: Floats
    """Of the fitted mean, over the inputs' distribution."""
    indices: Sequence[Indices]
    relative_error: Floats
    """With `freedom`, what `indices.bounds` takes."""
    freedom: Floats

    def to_json(self) -> dict[str, Any]:
        """The fields `estimated_error`, `integral` and `sensitivity` of a fit's result."""
        half = Z * np.sqrt(self.integral_variance)
        integral = {
            "mean": self.integral,
            "variance": self.integral_variance,
            "lower": self.integral - half,
            "upper": self.integral + half,
        }
        each = self.indices, self.relative_error, self.freedom
        variances = np.array([self.variance, self.estimated_error**2])
        if len(self.indices) > MAX_REPORTED_OUTPUTS:
            each, variances = self.pooled(), variances.mean(axis=1, keepdims=True)
            del integral["lower"], integral["upper"]
        explained = variances[0] / np.maximum(variances.sum(axis=0), np.finfo(float).tiny)
        return {
            "estimated_error": per_output(np.sqrt(variances[1])),
            "integral": {name: per_output(values) for name, values in integral.items()},
            "sensitivity": report_outputs(*each) | {"explained": per_output(explained)},
        }

    def pooled(self) -> tuple[list[Indices], Floats, Floats]:
        """The shares of the variance summed over all outputs (Gamboa, Janon, Klein and Lagnoux 2014)."""
        weights = self.variance / self.variance.max() if self.variance.any() else np.ones_like(self.variance)
        weights = weights / weights.sum()
        groups = {
            inputs: tuple((weights @ np.array([one.groups[inputs] for one in self.indices])).tolist())
            for inputs in self.indices[0].groups
        }
        main = weights @ np.array([one.main for one in self.indices])
        total = weights @ np.array([one.total for one in self.indices])
        # Outputs may err together, so pooling adds no degrees of freedom.
        error, freedom = np.sqrt(weights @ self.relative_error**2), 1 / (weights @ (1 / self.freedom))
        return [Indices(main, total, {}, groups)], np.array([error]), np.array([freedom])
