"""What a cell is measured on and against: generators, designs, and the finer mesh."""

from typing import Any

from pydantic import ValidationError

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.points.design import Design
from lowdisc.problems.models import AnyProblem, BaseProblem, Elliptic
from lowdisc.spaces.requests import GeneratorRequest
from lowdisc.spaces.weights import Regularity, Weights
from lowdisc.studies.functions import OwnFunction
from lowdisc.studies.requests import INTEGRATORS, Cell, StudyMethod, on_mesh
from lowdisc.surrogates.methods import METHODS
from lowdisc.surrogates.requests import SurrogateRequest

CONSTRUCTED = "constructed"
"""In a cell's design, the name of the generator that is made for it."""
TEST_POINTS = 1 << 12
"""On which a surrogate's error is taken."""

_BUILT_IN = {"monte_carlo": "iid", "dense_gp": "iid", "sobol": "sobol"}


def _suitable_weights(cell: Cell, method: StudyMethod) -> Weights | None:
    """The problem's weights for the method's goal, where theory has some."""
    problem: BaseProblem = cell.problem
    if method.method == "polynomial_lattice":
        if isinstance(problem, OwnFunction) and not problem.b.scale:
            raise InvalidRequest("b: a polynomial lattice rule is constructed for b or `weights`; give one")
        return problem.regularity().model_copy(update={"model": "affine"})
    if problem.b.decay <= 1 or problem.b.scale == 0:
        return None
    if method.method in INTEGRATORS:
        return problem.regularity()
    if method.method == "dnn":
        return None if problem.law == "lognormal" else problem.regularity("dnn")
    # Product weights, whose kernel is cheap. The tent makes a function that is not periodic rough.
    p = None if problem.law == "periodic" else 0.95
    return Regularity(model="periodic", b=problem.b, p=p, goal="approximation", serendipitous=True)


def _weights(cell: Cell, method: StudyMethod) -> Weights | None:
    """Those for which the cell's generator is constructed, or None if it takes one that exists."""
    if method.generator or method.method in _BUILT_IN:
        return None
    return method.weights or _suitable_weights(cell, method)


def construction(cell: Cell, method: StudyMethod) -> GeneratorRequest | None:
    """The generator to construct for the cell, if any."""
    if (weights := _weights(cell, method)) is None:
        return None
    kind = {"kind": "polynomial_lattice", "interlacing": method.interlacing}
    fields: dict[str, Any] = kind if method.method == "polynomial_lattice" else {}
    return GeneratorRequest(n=cell.n, dimension=cell.dimension, weights=weights, device=cell.device, **fields)


def _needs_tent(cell: Cell, method: StudyMethod) -> bool:
    return method.method != "dnn" and method.generator != "sobol" and cell.problem.law != "periodic"


def design(cell: Cell, method: StudyMethod) -> Design:
    built_in = _BUILT_IN.get(method.method, "lattice2")
    name = CONSTRUCTED if _weights(cell, method) else method.generator or built_in
    fields: dict[str, Any] = {"generator": name, "n": cell.n, "dimension": cell.dimension, "seed": cell.seed}
    fields["interlacing"] = method.interlacing
    if method.method == "polynomial_lattice":
        fields["randomize"] = "digital_shift"  # A scramble would undo the construction.
    if method.method in INTEGRATORS:
        fields["replications"] = cell.replications
    elif method.periodization == "tent" or (method.periodization is None and _needs_tent(cell, method)):
        fields["transform"] = "tent"
    return Design(**fields)


def surrogate_request(cell: Cell, method: StudyMethod, values: Floats | None = None) -> SurrogateRequest:
    """With a function's `values`. Before they are known, it serves only for checking the options."""
    given: Any = {"problem": cell.problem} if isinstance(cell.problem, AnyProblem) else [0]
    fields = {
        "design": design(cell, method),
        "values": given if values is None else values,
        "device": cell.device,
    }
    # A study is about one kernel's rate on one kind of points, so it does not pay for trying the others.
    family = {"family": "fast"} if method.method == "gp" else {}
    try:
        return METHODS[method.method].model_validate(family | method.settings | fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidRequest(".".join(map(str, ("settings", *fault["loc"]))) + f": {fault['msg']}") from None


def independent(cell: Cell, dimension: int, n: int, replications: int | None) -> Design:
    """Points that are independent of every method's."""
    seed = cell.seed | 1 << 63
    return Design(generator="sobol", n=n, dimension=dimension, seed=seed, replications=replications)


def refined(cell: Cell) -> AnyProblem:
    """The problem on a mesh twice as fine."""
    if not isinstance(cell.problem, Elliptic):
        raise InvalidRequest(f"cells: only the elliptic problem has a mesh, not {cell.problem.name}")
    try:
        return on_mesh(cell.problem, 2 * cell.problem.cells)
    except ValueError:
        raise InvalidRequest(
            f"cells: the error of {cell.problem.cells} cells is measured on twice as many, which is past "
            "the limit; take fewer"
        ) from None
