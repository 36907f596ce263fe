"""How long a planned construction or evaluation takes one core."""

from math import log2

from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.construction.arithmetic.floats import float_bits
from lowdisc.construction.criteria.recurrence import Recurrence
from lowdisc.construction.groups import GROUPS
from lowdisc.construction.plan import EvaluationPlan, FigurePlan, Plan
from lowdisc.spaces.requests import GeneratorRequest

# Nanoseconds to prepare each point.
_POINT = 45
# Nanoseconds for a component, whatever the number of points: in the compiled loop, and with Python's part.
_CLEAR_STEP, _STEP, _EMBEDDED_STEP = 8_000, 65_000, 400_000
# Nanoseconds that each step takes for a level of several axes.
_LEVEL = 40_000
# Seconds for each point in each of the `passes` of a search that is not fast, or of a figure.
_PASS = 0.6 * NANOSECOND


def _update(recurrence: Recurrence, n: int) -> float:
    """Nanoseconds for one point and component, to keep the criterion's state."""
    return 0.25 * len(recurrence.registers(float_bits(n))) + 10 * recurrence.omega.varies


def _scan(recurrence: Recurrence, n: int, kind: str) -> float:
    """Nanoseconds for one point and component, to score all candidates."""
    # A lattice of 2^m points needs no padding, and a polynomial rule has no symmetry to halve its points.
    each = 0.6 if kind != "lattice" else 0.12 if n.bit_count() == 1 else 0.33
    return each * log2(n) * recurrence.tables


def _precision(recurrence: Recurrence, n: int) -> float:
    """The factor that fixed point costs, where float64 cannot resolve the criterion."""
    return min(max(1, (recurrence.omega.decay * log2(n) - 40) / 6), 7)


def construction_cost(request: GeneratorRequest, plan: Plan | FigurePlan) -> Cost:
    n = plan.size
    if isinstance(plan, FigurePlan) or not request.is_fast:
        return Cost(n, n * plan.passes * _PASS, plan.memory)
    recurrence = plan.recurrence
    each = (_update(recurrence, n) + _scan(recurrence, n, request.kind)) * _precision(recurrence, n)
    uneven = sum(len(shape) > 1 for shape in GROUPS[request.kind].level_shapes(request.n))
    step, sizes = _CLEAR_STEP + _LEVEL * uneven, 1
    if request.n_min is not None:  # It takes a plain search at each level, and then its own.
        step, sizes = step * (n // request.n_min).bit_length() + _EMBEDDED_STEP, 4
    work = _POINT * n * sizes + recurrence.length * (step + each * n * sizes)
    return Cost(n, work * NANOSECOND, plan.memory)


def evaluation_cost(plan: EvaluationPlan) -> Cost:
    n, recurrence = plan.subject.n, plan.recurrence
    if recurrence is None:
        return Cost(n, n * plan.passes * _PASS, plan.memory)
    each = _update(recurrence, n) * _precision(recurrence, n)
    projections = 3 * n * (plan.passes - plan.subject.dimension)
    work = _POINT * n + recurrence.length * (_STEP + each * n) + projections
    return Cost(n, work * NANOSECOND, plan.memory)
