"""What integrals and multilevel estimates cost, found before anything is computed."""

from dataclasses import replace
from math import prod, sqrt

from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.generators import AnyGenerator, find_generator
from lowdisc.integration.multilevel.problems import ProblemLevels
from lowdisc.integration.multilevel.requests import MultilevelRequest
from lowdisc.integration.multilevel.rule import MultilevelRule
from lowdisc.integration.options import MAX_TRAINING, bayesian_cost
from lowdisc.integration.requests import IntegralRequest
from lowdisc.integration.statistics.sample import summary_bytes
from lowdisc.integration.stopping import StoppingRule
from lowdisc.points.design import ResolvedDesign
from lowdisc.problems.cost import convergence, evaluation_cost
from lowdisc.problems.models import Asian
from lowdisc.surrogates.gp.families import dense_cost
from lowdisc.surrogates.model.options import DataShape

# What the rule does beside evaluating, for each level of a multilevel estimate.
_LEVEL_SECONDS = 0.008


def design_cost(
    request: IntegralRequest, generator: AnyGenerator, design: ResolvedDesign, outputs: int
) -> Cost:
    """Of an integral on this design."""
    count, ratios = prod(design.shape[:-1]), len(request.ratios or ())
    cost = Cost(memory=summary_bytes(design.replications or 1, design.count, outputs))
    if ratios or request.control_means:
        cost += Cost(memory=48 * outputs * (outputs + ratios))
    if request.problem is None:
        numbers = count * (outputs + design.dimension)
        cost += Cost(count * design.dimension, 10 * count * outputs * NANOSECOND, 24 * numbers)
    else:
        cost += evaluation_cost(request.problem, design.dimension, count)
    if request.method == "bayesian":
        cost += bayesian_cost(generator, design, max(outputs, ratios))
    return cost


def tolerance_cost(request: IntegralRequest, rule: StoppingRule) -> Cost:
    """The time is that of the n at which the rule should stop, and the memory that of its whole budget."""
    assert request.problem is not None
    assert request.dimension is not None
    outputs, typical = request.problem.outputs or 1, convergence(request.problem, request.dimension)
    largest = rule.points(rule.sizes[-1], device="cpu")
    tolerance = min(map(typical.tolerance, *request.tolerances(outputs)))
    needed = typical.points(tolerance, largest.generator.independent)
    if request.method == "bayesian":  # It has one point set in place of 8.
        needed *= 2
    n = next((size for size in rule.sizes if size >= needed), rule.sizes[-1])
    likely, most = (
        design_cost(request, largest.generator, design, outputs)
        for design in (rule.design(n).resolve(largest.generator), largest.design)
    )
    cost = replace(
        likely.repeated(2 if request.method == "bayesian" else 1), memory=most.memory, threads=most.threads
    )
    if request.expensive:
        fit, largest_fit = (
            dense_cost(DataShape(runs, request.dimension, outputs))
            for runs in (min(n, MAX_TRAINING), MAX_TRAINING)
        )
        # A step's values are held twice, and it has half of the points.
        cost += Cost(
            fit.size, 2 * fit.seconds, largest_fit.memory + 8 * prod(largest.design.shape[:-1]) * outputs
        )
    return cost


def multilevel_cost(request: MultilevelRequest, *, single_level: bool = False) -> Cost:
    """The time is that of the levels and points that the tolerance should need, and the memory of all.

    Raises `InvalidRequest` if the request cannot be done. `single_level` takes all points on the finest.
    """
    levels = ProblemLevels(request.model_copy(update={"device": "cpu"}))
    most_n = MultilevelRule(**levels.keywords()).hierarchy.most_n
    independent = find_generator(request.generator).independent
    problems = list(zip(levels.problems, levels.dimensions, strict=True))
    typical = convergence(request.problem, max(levels.dimensions))
    tolerance = typical.tolerance(request.abs_tol, request.rel_tol)
    # The bias falls as 1/dates, and as 1/cells².
    asian, inverse = isinstance(request.problem, Asian), typical.mean / tolerance
    finest = 3 * typical.deviation / tolerance if asian else sqrt(4 * inverse)
    count = max(
        request.min_level + 1, sum(request.coarsest << at < 2 * finest for at in range(len(problems)))
    )
    used = problems if request.finest_is_exact else problems[:count]
    n = typical.points(tolerance, independent) * (1 if independent else 10)

    def points(level: int) -> float:
        """The corrections fall as the bias does, and each level's points with them."""
        shrunk = n if single_level else n / (2.0 if asian else 4.0) ** level
        return min(max(shrunk, 2 * request.min_n), most_n)

    seconds = sum(
        _LEVEL_SECONDS + evaluation_cost(*used[at], 1.5 * request.replications * points(at)).seconds
        for at in range(len(used) - 1 if single_level else 0, len(used))
    )
    if request.max_cost:
        seconds = min(
            seconds,
            len(used) * _LEVEL_SECONDS
            + request.max_cost * levels.problems[0].cost(levels.dimensions[0]) * NANOSECOND,
        )
    # The coarser levels' meshes stay in memory, and together are no larger than the finest.
    largest = evaluation_cost(*problems[-1], request.replications * points(len(problems) - 1))
    memory = 2 * largest.memory + 24 * most_n * request.replications
    return replace(largest, size=1 << 15, seconds=seconds, memory=memory)
