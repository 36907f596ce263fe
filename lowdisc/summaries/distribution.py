"""The CDF and the PDF of a surrogate's output, in the form that preintegration gives them."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numpy as np
from scipy.special import ndtri

from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats
from lowdisc.common.keywords import stated
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.integration import preintegration
from lowdisc.integration.requests import DistributionRequest
from lowdisc.integration.results import Distribution
from lowdisc.model import Progress, no_progress
from lowdisc.summaries.of_surrogate import REFINING_WORK, SurrogateOutput, check_surrogate
from lowdisc.summaries.response import Response
from lowdisc.summaries.ticks import ticks
from lowdisc.surrogates.error_size import error_sizes
from lowdisc.surrogates.model.base import Surrogate
from lowdisc.surrogates.model.interface import BaseSurrogate

_CONFIDENCE = 0.95
# Standard errors are found at up to so many thresholds, and interpolated between them.
_ANCHORS = 32
_NO_TAIL = 1e-15
# A density is the slope of the CDF over a window that holds this share of the nearer tail, on each side.
_WINDOW = 0.12
# The relative bias of that slope.
_WINDOW_BIAS = 0.01


class _Curve:
    """The CDF of weighted values, with full precision in both tails."""

    def __init__(self, values: Floats, weights: Floats) -> None:
        order = np.argsort(values)
        self.values, weights = values[order], weights[order]
        self._below = np.r_[0, np.cumsum(weights)]
        self._above = np.r_[np.cumsum(weights[::-1])[::-1], 0]

    def tails(self, t: Floats) -> tuple[Floats, Floats]:
        """The probabilities at or below t, and above it."""
        place = np.searchsorted(self.values, t, "right")
        return self._below[place], self._above[place]

    def window(self, t: Floats) -> Floats:
        """The half-width around each t."""
        below, above = self.tails(t)
        ends = [
            np.where(
                below < above,
                np.searchsorted(self._below, below * f),
                np.searchsorted(-self._above, -above * f),
            )
            for f in np.exp([-_WINDOW, _WINDOW])
        ]
        first, last = self.values[np.clip(np.array(ends) - 1, 0, len(self.values) - 1)]
        return np.asarray(np.maximum(abs(last - first) / 2, 1e-9 * np.ptp(self.values) + 1e-290))

    def density(self, t: Floats, window: Floats) -> Floats:
        (below, above), (next_below, next_above) = self.tails(t - window), self.tails(t + window)
        return np.asarray(np.where(below < above, next_below - below, above - next_above) / (2 * window))


def check_distribution(model: Surrogate) -> None:
    """Raise `InvalidRequest` unless `distribution_of_surrogate` takes this surrogate."""
    check_surrogate(model)
    if model.outputs > 1:
        raise InvalidRequest(
            f"surrogate: a distribution is of one output, not {model.outputs}; a summary takes several"
        )


def distribution_of_surrogate(
    model: Surrogate, thresholds: tuple[float, ...], progress: Progress = no_progress
) -> Distribution:
    """The standard errors include the surrogate's error. Each is half the longer side of a 95% interval."""
    check_distribution(model)
    tick, t, z = ticks(progress, 0, 1), np.array(thresholds), ndtri((1 + _CONFIDENCE) / 2)
    anchors = np.unique(np.quantile(t, np.linspace(0, 1, _ANCHORS), method="nearest"))
    with blas_threads():
        output = SurrogateOutput(Response.of(model, 0, error_sizes(model, tick)), _CONFIDENCE, 0, tick)
        output.prepare([], anchors.tolist(), REFINING_WORK / 4)
        curve = _Curve((draws := output.draws()).values, draws.weights)
        errors = np.empty((2, len(anchors)))
        for i, (level, window) in enumerate(zip(anchors, curve.window(anchors), strict=True)):
            estimate, lower, upper = output.exceeding(level)
            errors[0, i] = max(upper - estimate, estimate - lower)
            estimate, lower, upper = draws.share(abs(draws.values - level) <= window)
            sampling = (upper - estimate) / (2 * window) if estimate else 0
            # The surrogate's error changes the density in about the ratio in which it changes the tail.
            density, tail = estimate / (2 * window), max(min(curve.tails(level)), estimate / 2, 1e-100)
            errors[1, i] = np.hypot(sampling, density * (errors[0, i] / tail + _WINDOW_BIAS))
    below, above = curve.tails(t)
    # Between anchors, errors go as the root of the tail (or of its error, if that is more), from the
    # neighbour that gives the larger one.
    ratios = errors / z / np.sqrt(np.maximum(np.minimum(*curve.tails(anchors)), errors[0]) + _NO_TAIL)
    before, after = np.searchsorted(anchors, t, "right") - 1, np.searchsorted(anchors, t)
    least = np.minimum(errors[0, before], errors[0, after])
    root = np.sqrt(np.maximum(np.minimum(below, above), least) + _NO_TAIL)
    cdf_error, pdf_error = np.maximum(ratios[:, before], ratios[:, after]) * root
    return Distribution(
        t=thresholds,
        cdf=np.where(below < above, np.minimum(below, 0.5), np.maximum(1 - above, 0.5)).tolist(),
        pdf=curve.density(t, curve.window(t)).tolist(),
        cdf_standard_error=np.minimum(cdf_error, 1 / z).tolist(),
        pdf_standard_error=pdf_error.tolist(),
        n=model.runs,
        replications=1,
    )


@wraps(preintegration.distribution)
def _distribution(problem: Any, t: Any, **keywords: Any) -> Distribution:
    if not isinstance(problem, BaseSurrogate):
        return preintegration.distribution(problem, t, **keywords)
    if not isinstance(problem, Surrogate):
        raise InvalidRequest("problem: this surrogate is on a service; pass it to the client's distribution")
    progress = keywords.pop("progress", no_progress)
    if others := stated(**keywords).keys() - {"device"}:
        raise InvalidRequest(f"{', '.join(sorted(others))}: a surrogate has its own inputs; leave this out")
    request = parse(DistributionRequest, {"surrogate": "given", "t": np.ravel(t).tolist()})
    return distribution_of_surrogate(problem, request.t, progress)


distribution = cast(Callable[..., Distribution], _distribution)
"""`lowdisc.distribution`: preintegration's, with its signature and docstring, that also takes a surrogate."""
