"""Figures of the true function, from a weighted sample of its surrogate.

The surrogate's errors at different points go together, so they neither average out nor all add up. Near a
level t they are taken to be

    error(x) = sd(x) · (ρ Z + √(1 − ρ²) ε(x))

with one standard normal Z for all points and an independent ε at each. ρ² is the mean correlation of the
errors at two points of the level set, which gives P(f > t) the right variance to first order. Each figure is
monotone in Z, so its interval comes from two values of Z. The sampling error adds in quadrature.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from lowdisc.common.arrays import Floats
from lowdisc.summaries.draws import Bounds, Draws
from lowdisc.summaries.mixture import resample
from lowdisc.summaries.response import to_points
from lowdisc.summaries.sampling import RAREST, WeightedSample

_CORRELATED_POINTS = 192
# A kernel that does not quite suit the function understates ρ². It gets this factor, plus so much ÷ runs.
_CORRELATION_FACTOR, _LEAST_CORRELATION = 1.25, 1.5
# Beyond every run nothing has checked the variance. Errors grow by so much for each decade of rarity.
_EXTRAPOLATION = 0.15
# Nor does a calibration that has narrowed the intervals hold there. It is undone, up to this factor.
_MOST_UNDONE = 3


class Figure(NamedTuple):
    bounds: Bounds
    sampling: float
    """The width that the sampling error alone would give the interval."""


def mean_correlation(sample: WeightedSample, density: Floats, signs: Floats | None = None) -> float:
    """ρ² for the integral of the standardised errors, times `signs`, against a `density` on the points."""
    response = sample.response
    if not (density.any() and response.has_variance):
        return 1.0
    rows = resample(density, min(_CORRELATED_POINTS, response.most_covariances))
    sign = np.ones(len(rows)) if signs is None else signs[rows]
    matrix = response.correlation(to_points(response.model, sample.z[rows]))
    found = float(sign @ matrix @ sign - len(rows)) / (len(rows) * (len(rows) - 1))
    return float(min(_CORRELATION_FACTOR * max(found, 0) + _LEAST_CORRELATION / response.runs, 1))


def level_set(sample: WeightedSample, level: float) -> Floats:
    """For each point, how much its error matters to P(f > level): weight × the error's density at the gap.

    Where the errors are smaller than the gaps between the sample's values, the nearest points stand in.
    """
    gap = abs(sample.mean - level)
    least = np.partition(gap, _CORRELATED_POINTS)[_CORRELATED_POINTS] / 2
    width = np.maximum(np.maximum(sample.sd, least), 1e-300)
    with np.errstate(divide="ignore"):
        logs = np.log(sample.weights * (sample.sd / width)) - np.minimum(gap / width, 1e100) ** 2 / 2
    return np.asarray(np.exp(logs - max(logs.max(), -1e300)))


class ErrorModel(NamedTuple):
    """The errors near one level, as multiples of the surrogate's sd."""

    common: float
    """How far all of them may lean to one side: ρ times the end of Z's interval."""
    separate: float

    @classmethod
    def near(cls, sample: WeightedSample, level: float, confidence: float) -> "ErrorModel":
        response, density = sample.response, level_set(sample, level)
        # A smooth surrogate spreads a value that many runs share to both sides of it, which is one error.
        on_plateau = density.any() and response.repeats(level, 2 * np.average(sample.sd, weights=density))
        shared = 1 if on_plateau else mean_correlation(sample, density)
        common = float(ndtri((1 + confidence) / 2) * shared**0.5)
        if not response.has_seen(level):
            tail = min(float(sample.weights @ side) for side in (sample.mean > level, sample.mean <= level))
            decades = max(-np.log10(max(tail, RAREST) * response.runs), 0)
            undone = min(max(response.calibration, 1e-8) ** -0.5, _MOST_UNDONE) ** min(decades, 1)
            common *= (1 + _EXTRAPOLATION * decades) * max(undone, 1)
        return cls(common, (1 - shared) ** 0.5)

    def figure(self, sample: WeightedSample, of: Callable[[Draws], Bounds], confidence: float) -> Figure:
        """Of a figure that grows with the values.

        A calibrated sd is cautious, so the interval allows for the separate errors to be absent.
        """

        def given(errors: Floats) -> Bounds:
            return of(sample.draws(sample.mean + errors, confidence))

        common, separate = self.common * sample.sd, self.separate * sample.errors
        central = given(self.separate * sample.typical_errors)
        low, high = (
            min(given(-common), given(separate - common)),
            max(given(common), given(separate + common)),
        )
        estimate = central.estimate
        below = np.hypot(max(estimate - low.estimate, 0), low.estimate - low.lower)
        above = np.hypot(max(high.estimate - estimate, 0), high.upper - high.estimate)
        return Figure(Bounds(estimate, estimate - below, estimate + above), central.upper - central.lower)
