"""What a cell of a study takes, found before anything is computed."""

from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.construction.plan import plan_construction
from lowdisc.construction.timing import construction_cost
from lowdisc.errors import InvalidRequest
from lowdisc.generators import CONSTRUCTED_KINDS, builtin
from lowdisc.integration.cost import multilevel_cost
from lowdisc.integration.options import bayesian_cost, check_periodization
from lowdisc.observations.samples import Source
from lowdisc.problems.cost import evaluation_cost
from lowdisc.studies import rules
from lowdisc.studies.cost_requests import REFERENCE_FACTOR, CostStudyRequest
from lowdisc.studies.requests import MAX_DENSE, Cell
from lowdisc.surrogates.model.options import DataShape


def check(cell: Cell, source: Source) -> Cost:
    """What the cell takes. Raises `InvalidRequest` if it cannot be measured."""
    problem, method, outputs = cell.problem, cell.method, cell.problem.outputs or 1
    dimension = cell.reference_dimension or cell.dimension
    problem.check_dimension(dimension)
    count, results = cell.n * cell.replications, Cost(memory=24 * outputs * cell.replications)
    if method is None:
        rules.independent(cell, dimension, cell.n, cell.replications).resolve(builtin("sobol"))
        if cell.quantity == "finite_elements":
            problem = rules.refined(cell)
            problem.check_dimension(dimension)
        one = evaluation_cost(problem, dimension, count)
        return results + one + one
    design, request = rules.design(cell, method), rules.construction(cell, method)
    generator = (
        CONSTRUCTED_KINDS[request.kind].placeholder(request)
        if request
        else source.generator(design.generator)
    )
    resolved = design.resolve(generator)
    check_periodization(method.periodization, dimension)
    further = Cost()
    if cell.quantity == "approximation":
        options = rules.surrogate_request(cell, method).options()
        further = options.estimate_cost(DataShape.of_design(generator, resolved, outputs))
        count = cell.n + rules.TEST_POINTS
        further += Cost(
            seconds=rules.TEST_POINTS * cell.n * dimension * NANOSECOND / 4, memory=32 * outputs * count
        )
    elif method.method == "bayesian":
        one = bayesian_cost(generator, resolved.model_copy(update={"replications": None}), outputs)
        further = one.repeated(cell.replications)
    elif method.method == "dense_gp":
        if cell.n > MAX_DENSE:
            raise InvalidRequest(f"max_n: dense_gp takes n³ operations, so its limit is {MAX_DENSE}")
        seconds = cell.replications * cell.n**2 * (100 + cell.n / 8) * NANOSECOND
        further = Cost(cell.n**2, seconds, 8 * cell.n * (4 * cell.n + 8 * outputs))
    making = construction_cost(request, plan_construction(request)) if request else Cost()
    return making.then(results + evaluation_cost(problem, dimension, count) + further)


def comparison_cost(request: CostStudyRequest) -> Cost:
    """What a study of cost against error takes: its reference, and every method at every tolerance."""
    levels = request.levels()
    cost = multilevel_cost(levels.model_copy(update={"abs_tol": min(request.tolerances) / REFERENCE_FACTOR}))
    for tolerance in set(request.tolerances):
        for method in set(request.methods):
            changes = {"abs_tol": tolerance} | ({"generator": "iid"} if method == "multilevel_mc" else {})
            one = multilevel_cost(
                levels.model_copy(update=changes), single_level=method == "single_level_qmc"
            )
            cost = cost.then(one.repeated(request.replications))
    return cost
