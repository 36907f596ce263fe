"""What the cells of a study take, found before anything is computed."""

from typing import NamedTuple, cast

from lowdisc.common import budget
from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.construction.plan import Plan, plan_construction
from lowdisc.construction.timing import construction_cost
from lowdisc.errors import InvalidRequest
from lowdisc.generators import CONSTRUCTED_KINDS, AnyGenerator, builtin
from lowdisc.integration.cost import multilevel_cost
from lowdisc.integration.options import bayesian_cost, check_periodization
from lowdisc.observations.samples import Source
from lowdisc.problems.cost import evaluation_cost
from lowdisc.spaces.requests import MAX_DIMENSION, GeneratorRequest
from lowdisc.studies import rules
from lowdisc.studies.cost_requests import REFERENCE_FACTOR, CostStudyRequest
from lowdisc.studies.requests import MAX_DENSE, Cell, StudyMethod, StudyRequest
from lowdisc.surrogates.model.options import DataShape

# A quick check plans a construction for so many variables, beside those that its weights list.
_FEW_VARIABLES = 32
_CELL_SECONDS = 2e-4


class _Sample(NamedTuple):
    """The one construction that is planned for a method. It stands for those of all its cells."""

    request: GeneratorRequest
    plan: Plan
    rule: AnyGenerator

    def generator(self, cell: Cell) -> AnyGenerator:
        """Of the cell's sizes, to check a design against. It has no components."""
        if cell.n < 2 or (self.request.kind != "lattice" and cell.n.bit_count() > 1):
            raise InvalidRequest(
                "n: a lattice needs at least 2 points, and a polynomial_lattice a power of 2"
            )
        return self.rule.model_copy(update={"n": cell.n, "dimension": min(cell.dimension, MAX_DIMENSION)})

    def cost(self, cell: Cell) -> Cost:
        one = construction_cost(self.request, self.plan._replace(size=cell.n))
        return one.repeated(cell.dimension / self.request.dimension)


def _sample(cells: list[Cell], method: StudyMethod, quickly: bool) -> _Sample | None:
    largest = max(
        (cell for cell in cells if cell.method and cell.method.name == method.name),
        key=lambda cell: (cell.n, cell.dimension),
    )
    if quickly:
        listed = method.weights.model_dump_json().count(",") if method.weights else 0
        largest = largest.model_copy(update={"dimension": min(largest.dimension, _FEW_VARIABLES + listed)})
    if (request := rules.construction(largest, method)) is None:
        return None
    return _Sample(
        request, cast(Plan, plan_construction(request)), CONSTRUCTED_KINDS[request.kind].placeholder(request)
    )


def checked_cells(request: StudyRequest, source: Source, *, quickly: bool = False) -> list[tuple[Cell, Cost]]:
    """The cells with what each takes, or `InvalidRequest` if any cannot be measured.

    `quickly` takes a time that does not grow with the dimension, and so misses weights that overflow late.
    """
    cells, found = request.all_cells(), []
    settings = max((len(str(method.settings)) for method in request.methods), default=0)
    budget.spend(len(cells) * _CELL_SECONDS * (1 + settings / 2000))
    samples: dict[str, _Sample | None] = {}
    for cell in cells:
        name = cell.method.name if cell.method else cell.quantity
        try:
            if cell.method and name not in samples:
                samples[name] = _sample(cells, cell.method, quickly)
            found.append((cell, _check(cell, source, samples.get(name))))
        except ValueError as error:
            reason = (
                error.errors()[0]["msg"].removeprefix("Value error, ") if hasattr(error, "errors") else error
            )
            raise InvalidRequest(f"{name} at n = {cell.n}: {reason}") from None
    return found


def _check(cell: Cell, source: Source, sample: _Sample | None) -> Cost:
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
    design = rules.design(cell, method)
    generator = sample.generator(cell) if sample else source.generator(design.generator)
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
    making = sample.cost(cell) if sample else Cost()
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
