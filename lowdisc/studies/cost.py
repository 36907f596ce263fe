"""What a cell of a study takes, found before anything is computed."""

from lowdisc.construction.plan import plan_construction
from lowdisc.errors import InvalidRequest
from lowdisc.generators import CONSTRUCTED_KINDS, builtin
from lowdisc.integration.options import bayesian_cost, check_periodization
from lowdisc.observations.samples import Source
from lowdisc.studies import rules
from lowdisc.studies.requests import MAX_DENSE, Cell
from lowdisc.surrogates.model.options import Cost, DataShape


def check(cell: Cell, source: Source) -> Cost:
    """What the cell takes. Raises `InvalidRequest` if it cannot be measured."""
    problem, method, outputs = cell.problem, cell.method, cell.problem.outputs or 1
    dimension = cell.reference_dimension or cell.dimension
    problem.check_dimension(dimension)
    size, passes, memory = (
        cell.n * cell.replications,
        problem.cost(dimension),
        8 * outputs * cell.replications,
    )
    if method is None:
        rules.independent(cell, dimension, cell.n, cell.replications).resolve(builtin("sobol"))
        if cell.quantity == "finite_elements":
            problem = rules.refined(cell)
            problem.check_dimension(dimension)
        return Cost(size, 3 * problem.cost(dimension), 3 * memory + 2 * problem.memory(dimension))
    design, request = rules.design(cell, method), rules.construction(cell, method)
    generator = (
        CONSTRUCTED_KINDS[request.kind].placeholder(request)
        if request
        else source.generator(design.generator)
    )
    resolved = design.resolve(generator)
    check_periodization(method.periodization, dimension)
    further = Cost(0, 0, 0)
    if cell.quantity == "approximation":
        further = (
            rules.surrogate_request(cell, method)
            .options()
            .estimate_cost(DataShape.of_design(generator, resolved, outputs))
        )
        size, memory = cell.n + rules.TEST_POINTS, 32 * outputs * rules.TEST_POINTS
    elif method.method == "bayesian":
        further = bayesian_cost(generator, resolved.model_copy(update={"replications": None}), outputs)
    elif method.method == "dense_gp":
        if cell.n > MAX_DENSE:
            raise InvalidRequest(f"max_n: dense_gp takes n³ operations, so its limit is {MAX_DENSE}")
        further = Cost(cell.n**2, cell.replications * cell.n // 4, 8 * cell.n * (4 * cell.n + 8 * outputs))
    memory = max(
        memory + further.memory + problem.memory(dimension),
        plan_construction(request).memory if request else 0,
    )
    return Cost(size, passes + further.size * further.passes // size, memory)
