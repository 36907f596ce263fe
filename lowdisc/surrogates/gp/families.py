"""The one list of dense families, with their limits and cost. It loads no Numba."""

from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.generators import Lattice
from lowdisc.surrogates.model.options import DataShape

DENSE_FAMILIES = {
    "polynomial": "lowdisc.surrogates.gp.dense.polynomial:PolynomialKernel",
    "stationary": "lowdisc.surrogates.gp.dense.stationary:StationaryKernel",
}
"""`module:class` of each `Kernel`, by its `family`."""

MAX_DENSE_RUNS = 100_000
"""Of points on which the fast family cannot help."""
JOINED_RUNS = 1 << 15
"""Beside the fast family, which takes all runs, the dense ones take so many."""
MAX_DENSE_DIMENSION = 500
MAX_CENTRES = 4096
"""Up to so many runs are solved exactly. More are a regression on the kernel's translates to so many."""
SEPARATE_OUTPUTS = 16
"""Up to so many outputs are always fitted one by one."""
MAX_COMPONENTS = 128
"""Of a field."""
MAX_FIDELITIES = 8
MAX_GRADIENT_RUNS = 3072
"""Of a dense fit with gradients. They must leave room for derivatives among `MAX_CENTRES` observations."""
MAX_BLOCK_NUMBERS = 1 << 27
"""Of runs × (1 + dimension)², in the fast family's fit with gradients."""
MAX_INFORMED_OUTPUTS = 64
"""With gradients or cheaper models, every output is fitted by itself."""


def dense_cost(shape: DataShape, fast: Cost | None = None) -> Cost:
    """Of the dense families, together with the `fast` one if that can take these points."""
    runs, dimension, outputs = shape.runs, shape.dimension, max(shape.outputs, 1)
    remedy = "family = fast takes more, on a lattice or a digital net"
    if dimension > MAX_DENSE_DIMENSION:
        raise PastLimit(
            f"x: a dense family takes up to {MAX_DENSE_DIMENSION} inputs, not {dimension}; {remedy}"
        )
    if runs > MAX_DENSE_RUNS and not fast:
        raise PastLimit(f"x: a dense family takes up to {MAX_DENSE_RUNS:,} runs, not {runs:,}; {remedy}")
    models = min(outputs, 2 * SEPARATE_OUTPUTS)
    centres, used = min(runs, MAX_CENTRES), min(runs, JOINED_RUNS if fast else MAX_DENSE_RUNS)
    search = (3 + dimension) * (10**8 + 600 * min(runs, 256) ** 2 + 200 * min(runs, 1024) ** 2)
    work = models * (search + used * centres**2 // 50 + runs * centres * dimension // 4)
    numbers = (5 + 2 * models) * centres**2 + 300 * dimension * min(runs, 2048) + 8 * (4 * dimension) ** 2
    numbers += (
        8 * runs * outputs + 6 * used * dimension + (1 << 12) * (40 * min(outputs, 256) + 64 * dimension)
    )
    return Cost(centres**2, work * NANOSECOND, 8 * numbers + (1 << 27)) + (fast or Cost()).repeated(models)


def derivative_cost(shape: DataShape) -> Cost:
    """Of the dense families' fit to values and derivatives."""
    if shape.runs > MAX_GRADIENT_RUNS:
        raise PastLimit(
            f"gradients: a dense fit takes them with up to {MAX_GRADIENT_RUNS:,} runs, not {shape.runs:,}; "
            "leave them out, fit fewer runs or, for a periodic function, take all points of a lattice"
        )
    observed = min(shape.runs * (1 + shape.dimension), MAX_CENTRES)
    values = dense_cost(DataShape(observed, shape.dimension, shape.outputs))
    given = 4 * shape.runs * shape.dimension * max(shape.outputs, 1)
    return values.repeated(4) + Cost(memory=8 * (given + 2 * observed**2 + 100 * shape.dimension * observed))


def fast_derivative_cost(shape: DataShape, alpha: int | tuple[int, ...] | None) -> Cost:
    """Of the fast family's fit to values and gradients. Raises `InvalidRequest` if it cannot take them."""
    generator, design = shape.generator, shape.design
    if (
        not isinstance(generator, Lattice)
        or design is None
        or design.transform == "tent"
        or design.measure != "uniform"
    ):
        needed = "a lattice with the uniform measure and no transform"
    elif (
        shape.runs != design.n
        or design.count != design.n
        or shape.failed
        or shape.gradient_gaps
        or shape.noisy
    ):
        needed = "the exact value and whole gradient at every point of one lattice"
    elif alpha not in (None, 2, 3, 4):
        needed = "one alpha from 2 to 4"
    elif (numbers := design.n * (1 + shape.dimension) ** 2) > MAX_BLOCK_NUMBERS:
        raise PastLimit(
            f"gradients: family = fast takes n × (1 + dimension)² up to {MAX_BLOCK_NUMBERS:,}, "
            f"not {numbers:,}"
        )
    else:
        kept = (4 + shape.outputs) * numbers + (40 + 8 * shape.outputs) * design.n * (1 + shape.dimension)
        return Cost(numbers, numbers * (500 + 10 * shape.dimension) * NANOSECOND, 8 * kept)
    raise InvalidRequest(f"gradients: family = fast needs {needed}; the other families take any")
