"""How long a planned construction or evaluation takes one core."""

from math import log2

from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.construction.arithmetic.floats import float_bits
from lowdisc.construction.criteria.recurrence import Recurrence
from lowdisc.construction.plan import EvaluationPlan, FigurePlan, Plan
from lowdisc.spaces.requests import GeneratorRequest

# Nanoseconds to prepare each point.
_POINT = 60
# Seconds for each point in each of the `passes` of a search that is not fast, or of a figure.
_PASS = 0.6 * NANOSECOND


def _step(recurrence: Recurrence, n: int) -> float:
    """Nanoseconds for one component, whatever the number of points."""
    orders = 1 if recurrence.weights.order is None else recurrence.orders(float_bits(n))
    return 15_000 * orders * _precision(recurrence, n)


def _update(recurrence: Recurrence, n: int) -> float:
    """Nanoseconds for one point and component, to keep the criterion's state."""
    return 0.5 * len(recurrence.registers(float_bits(n)))


def _precision(recurrence: Recurrence, n: int) -> float:
    """The factor that fixed point costs, where float64 cannot resolve the criterion."""
    return max(1, (recurrence.omega.decay * log2(n) - 40) / 6)


def construction_cost(request: GeneratorRequest, plan: Plan | FigurePlan) -> Cost:
    n = plan.size
    if isinstance(plan, FigurePlan) or not request.is_fast:
        return Cost(n, n * plan.passes * _PASS, plan.memory)
    recurrence = plan.recurrence
    each = (_update(recurrence, n) + 0.3 * log2(n) * recurrence.tables) * _precision(recurrence, n)
    # An embedded rule takes a plain search at each level, and then its own.
    levels, sizes = (1, 1) if request.n_min is None else (2 + log2(n / request.n_min), 4)
    work = _POINT * n * sizes + recurrence.length * (_step(recurrence, n) * levels + each * n * sizes)
    return Cost(n, work * NANOSECOND, plan.memory)


def evaluation_cost(plan: EvaluationPlan) -> Cost:
    n, recurrence = plan.subject.n, plan.recurrence
    if recurrence is None:
        return Cost(n, n * plan.passes * _PASS, plan.memory)
    each = _update(recurrence, n) * _precision(recurrence, n)
    projections = 3 * n * (plan.passes - plan.subject.dimension)
    work = _POINT * n + recurrence.length * (_step(recurrence, n) + each * n) + projections
    return Cost(n, work * NANOSECOND, plan.memory)
