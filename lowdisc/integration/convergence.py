"""How an integral converged: its estimate and interval from fewer evaluations."""

from collections.abc import Iterator, Sequence

from lowdisc.integration.options import MAX_COVARIANCE, Method
from lowdisc.integration.results import Integral, Step
from lowdisc.points.point_set import PointSet

_FEWEST_POINTS = 16
_MOST_VALUES: dict[Method, int] = {"replications": 1 << 16, "bayesian": 1 << 12}
"""Of a leading part. It keeps the steps cheap, however large the integral."""


def steps_of(results: Sequence[Integral]) -> list[Step]:
    """Empty for an integral of very many outputs, whose steps would dwarf it."""
    few = (one for one in results if isinstance(one.estimate, float) or len(one.estimate) <= MAX_COVARIANCE)
    return [Step(**one.model_dump(include=set(Step.model_fields))) for one in few]


def leading_parts(points: PointSet, outputs: int, method: Method) -> Iterator[PointSet]:
    """The smaller designs, of 16, 32, … points, whose rows are the first ones of each replication."""
    design, least = points.design, points.generator.doubles_from
    if least is None or design.start or design.order == "linear" or outputs > MAX_COVARIANCE:
        return
    n = max(least, _FEWEST_POINTS)
    while n < design.count and n * (design.replications or 1) * outputs <= _MOST_VALUES[method]:
        yield PointSet(points.generator, design.model_copy(update={"n": n, "count": n}), points.backend)
        n *= 2
