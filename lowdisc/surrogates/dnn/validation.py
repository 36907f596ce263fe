"""The points on which the generalisation error is measured."""

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Progress
from lowdisc.observations.observations import Observations
from lowdisc.observations.samples import gather
from lowdisc.observations.values import ProblemValues, Sample
from lowdisc.points.design import MEASURE_FIELDS, Design, ResolvedDesign
from lowdisc.surrogates.dnn.training_set import row_keys
from lowdisc.surrogates.model.base import FitContext

POINTS, FEWEST_POINTS = 1 << 15, 1 << 8
# A problem gets fewer points if they would take more nanoseconds than this, or more numbers than that.
_TIME, _NUMBERS = 1 << 30, 1 << 23


def independent_design(design: ResolvedDesign, count: int) -> Design:
    """Independent points in the design's measure."""
    return Design(
        generator="iid",
        n=count,
        dimension=design.dimension,
        seed=(design.seed or 0) ^ 0x9E3779B97F4A7C15,
        **{name: getattr(design, name) for name in MEASURE_FIELDS},
    )


def _problem_sample(context: FitContext, design: ResolvedDesign | None) -> Sample | None:
    """Of the built-in problem that gave the values, if one did."""
    if (problem := context.problem) is None or design is None:
        return None
    affordable = min(
        _TIME // problem.cost(design.dimension), _NUMBERS // (design.dimension + (problem.outputs or 1))
    )
    return Sample(
        design=independent_design(design, max(FEWEST_POINTS, min(POINTS, affordable))),
        values=ProblemValues(problem=problem),
    )


def validation_runs(
    context: FitContext, data: Observations, x: Floats, progress: Progress
) -> tuple[Floats, Floats] | None:
    """Points that are not among the training points `x`, with their values, if there are any to be had."""
    design, dimension = data.domain.design, data.domain.dimension
    if (sample := context.validation or _problem_sample(context, design)) is None:
        return None
    other = gather(sample, context.source, data.backend, progress, "validation.", failed_runs=True)
    points, values = other.x, other.values
    if context.validation is None:
        return points, values
    field = "validation.x" if sample.design is None else "validation.design"
    if other.domain.dimension != dimension:
        raise InvalidRequest(
            f"{field}: its dimension must be the training points', {dimension}, not {other.domain.dimension}"
        )
    if values.shape[1] != data.values.shape[1]:
        raise InvalidRequest(
            f"validation.values: has {values.shape[1]} outputs, but `values` has {data.values.shape[1]}"
        )
    data.domain.check(points, field=field)
    # Points that agree in single precision are the same.
    theirs, ours = (row_keys(part.astype(np.float32)) for part in (points, x))
    unseen = ~np.isin(theirs, ours) & ~np.isnan(values).all(axis=1)
    if not unseen.any():
        remedy = "give other points" if sample.design is None else "give it another seed"
        raise InvalidRequest(f"{field}: all its points are training points; {remedy}")
    return points[unseen], values[unseen]
