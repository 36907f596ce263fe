"""The summary of values on a design, by counting them.

A failed run may have had any value. So a probability's interval allows for all of them on either side of the
threshold, and those of the mean and the sd for all of them at the extremes of the other runs.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from scipy.special import chdtri, ndtri

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.generators import builtin
from lowdisc.integration.estimation.estimator import Estimator
from lowdisc.integration.options import Accuracy, bayesian_cost
from lowdisc.model import Progress
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from lowdisc.summaries.draws import FEWEST_REPLICATIONS, Bounds, Draws
from lowdisc.summaries.figures import Figures, edges_between
from lowdisc.summaries.requests import SummaryOptions

# With fewer points, the Bayesian interval is no shorter than that for independent ones.
_FEWEST_BAYESIAN_POINTS = 256
# Fewer squares say little of their own spread, so the sd's upper end is at least that for normal values.
_FEW_VALUES = 64


def _means(columns: Floats, points: PointSet, confidence: float, tick: Progress) -> Floats:
    """The lower and the upper ends, (2, columns), for the integrals of the columns.

    They come from the replications, from a fast Gaussian process, or else as if the points were independent.
    """
    design, runs = points.design, len(columns)
    method: Literal["replications", "bayesian"] = "replications"
    layers = design.replications or 1
    if layers == 1 and runs >= _FEWEST_BAYESIAN_POINTS:
        with suppress(InvalidRequest):
            bayesian_cost(points.generator, design, columns.shape[1])
            method = "bayesian"
    if method == "replications" and layers < FEWEST_REPLICATIONS // 2:
        points, layers = PointSet(builtin("iid"), Design(generator="iid", n=runs, dimension=1, seed=0)), 1
    estimator = Estimator(Accuracy(method=method, confidence=confidence), "none")
    estimator.add(columns.reshape(layers, -1, columns.shape[1]), points, tick)
    found = estimator.result(points, tick)
    # Student's interval falls short on the long side of skewed values: Cornish and Fisher's term, doubled
    # because a sample shows too little of the skewness.
    gaps, z = columns - columns.mean(axis=0), ndtri((1 + confidence) / 2)
    skewness = (gaps**3).sum(axis=0) / np.maximum((gaps**2).sum(axis=0) ** 1.5, 1e-300)
    shift = np.array(found.standard_error) * skewness * (2 * z * z + 1) / 3
    return np.array([found.lower + np.minimum(shift, 0), found.upper + np.maximum(shift, 0)])


def _moments(values: Floats, points: PointSet, confidence: float, tick: Progress) -> tuple[Bounds, Bounds]:
    failed, centre = np.isnan(values), float(np.nanmean(values))
    size = float(np.nanmax(abs(values - centre))) or abs(centre) or 1.0
    gaps = (values - centre) / size
    known = gaps[~failed]
    columns = [np.where(failed, fill, gaps) for fill in ([known.min(), known.max()] if failed.any() else [0])]
    columns += [np.where(failed, fill, gaps**2) for fill in ([0, 1] if failed.any() else [0])]
    lower, upper = _means(np.column_stack(columns), points, confidence, tick)
    half = len(columns) // 2
    mean = centre + size * np.array([0, lower[:half].min(), upper[:half].max()])
    # The squares are taken about the estimate, and exceed the variance by the square of its error.
    bias = min(-lower[:half].min(), upper[:half].max()) ** 2
    variances = [np.mean(known**2), max(lower[half:].min() - bias, 0), upper[half:].max()]
    if len(known) < _FEW_VALUES:
        variances[2] = max(variances[2], known @ known / chdtri(len(known) - 1, (1 + confidence) / 2))
    return Bounds(*mean.tolist()), Bounds(*(size * np.sqrt(np.array(variances))).tolist())


def figures_of_values(
    values: Floats, points: PointSet, options: SummaryOptions, thresholds: Sequence[float], tick: Progress
) -> Figures:
    """For one output's values in the design's order, with NaN for failed runs."""
    failed, design = np.isnan(values), points.design
    layers = 1 if points.generator.independent else design.replications or 1
    replication = np.arange(len(values)) * layers // len(values)

    def draws(counted: Floats, rows: Any = slice(None)) -> Draws:
        weights = np.full(len(counted), 1 / len(counted))
        return Draws(counted, weights, replication[rows], layers, options.confidence)

    known = draws(values[~failed], np.flatnonzero(~failed))
    cases = [known]
    if failed.any():
        cases += [draws(np.where(failed, fill, values)) for fill in (-np.inf, np.inf)]

    def hull(found: list[Bounds]) -> Bounds:
        tick(0)
        return Bounds(found[0].estimate, min(one.lower for one in found), max(one.upper for one in found))

    edges = edges_between(known.values.min(), known.values.max(), options.bins)
    lost = float(failed.mean())
    bins = [Bounds(p, low * (1 - lost), high * (1 - lost) + lost) for p, low, high in known.histogram(edges)]
    return Figures(
        *_moments(values, points, options.confidence, tick),
        [hull([case.quantile(p) for case in cases]) for p in options.quantiles],
        [hull([case.exceeding(t) for case in cases]) for t in thresholds],
        edges,
        bins,
    )
