"""The points on which the generalisation error is measured."""

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Progress
from lowdisc.observations.observations import Observations
from lowdisc.observations.samples import gather
from lowdisc.observations.values import ProblemValues, Sample
from lowdisc.points.design import MEASURE_FIELDS, Design, ResolvedDesign
from lowdisc.surrogates.base import Context

POINTS, FEWEST_POINTS = 1 << 15, 1 << 8
# A problem gets fewer points if they would take more nanoseconds than this, or more numbers than that.
_TIME, _NUMBERS = 1 << 30, 1 << 23


def rows(data: Observations) -> tuple[Floats, Floats]:
    """The points and the values, one row each, of all replications."""
    return data.x, data.values


def fresh(design: ResolvedDesign, count: int) -> Design:
    """Independent points in the design's measure."""
    return Design(
        generator="iid",
        n=count,
        dimension=design.dimension,
        seed=(design.seed or 0) ^ 0x9E3779B97F4A7C15,
        **{name: getattr(design, name) for name in MEASURE_FIELDS},
    )


def _automatic(context: Context, design: ResolvedDesign) -> Sample | None:
    if (problem := context.problem) is None:
        return None
    affordable = min(
        _TIME // problem.cost(design.dimension), _NUMBERS // (design.dimension + (problem.outputs or 1))
    )
    return Sample(
        design=fresh(design, max(FEWEST_POINTS, min(POINTS, affordable))),
        values=ProblemValues(problem=problem),
    )


def _keys(x: Floats) -> Floats:
    """Equal for rows that agree in single precision."""
    return np.ascontiguousarray(x, np.float32).view(f"V{4 * x.shape[1]}").ravel()


def held_out(
    context: Context, data: Observations, x: Floats, progress: Progress
) -> tuple[Floats, Floats] | None:
    """Points that are not among the training points `x`, with their values, if there are any to be had."""
    design = data.domain.design
    assert design is not None
    if (sample := context.validation or _automatic(context, design)) is None:
        return None
    other = gather(sample, context.source, data.backend, progress, "validation.")
    points, values = rows(other)
    if context.validation is None:
        return points, values
    if other.domain.dimension != design.dimension:
        raise InvalidRequest(f"validation.design.dimension: must be the training points', {design.dimension}")
    if values.shape[1] != data.values.shape[1]:
        raise InvalidRequest(
            f"validation.values: has {values.shape[1]} outputs, but `values` has {data.values.shape[1]}"
        )
    data.domain.check(points, field="validation.design")
    unseen = ~np.isin(_keys(points), _keys(x))
    if not unseen.any():
        raise InvalidRequest("validation.design: all its points are training points; give it another seed")
    return points[unseen], values[unseen]
