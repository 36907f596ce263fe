"""The figures of one output while they are computed, and their way into the result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.summaries.draws import Bounds
from lowdisc.summaries.results import Histogram, Interval, OutputSummary, Probability, Quantile


def edges_between(least: float, most: float, bins: int) -> Floats:
    """Of a histogram. A constant lies inside a bin."""
    if most - least <= 1e-12 * abs(most):
        step = (abs(most) or 1) / bins
        return np.asarray(most + step * (np.arange(bins + 1) - bins // 2 - 0.5))
    return np.linspace(least, most, bins + 1)


class Figures(NamedTuple):
    mean: Bounds
    sd: Bounds
    quantiles: list[Bounds]
    exceedance: list[Bounds]
    edges: Floats
    bins: list[Bounds]

    def result(
        self, probabilities: Sequence[float], thresholds: Sequence[float], **fields: Any
    ) -> OutputSummary:
        """With the `fields` that are no figures."""
        by_threshold = list(zip(thresholds, self.exceedance, strict=True))
        return OutputSummary(
            mean=Interval.around(*self.mean),
            sd=Interval.around(*self.sd),
            quantiles=tuple(
                Quantile.around(*one, probability=p)
                for p, one in zip(probabilities, self.quantiles, strict=True)
            ),
            exceedance=tuple(Probability.around(*one, threshold=t) for t, one in by_threshold),
            non_exceedance=tuple(
                Probability.around(*one.subtracted_from(1), threshold=t) for t, one in by_threshold
            ),
            histogram=Histogram(
                edges=self.edges.tolist(), probabilities=tuple(Interval.around(*one) for one in self.bins)
            ),
            **fields,
        )
