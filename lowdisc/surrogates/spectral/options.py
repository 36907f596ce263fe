"""Which data the fast transforms can take, and at what cost. It loads no Numba."""

from typing import Annotated

from pydantic import Field

from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.errors import InvalidRequest
from lowdisc.surrogates.model.options import DataShape

MAX_POINTS = 1 << 26
MAX_DIMENSION = 10_000
MAX_TREND_NUMBERS = 1 << 26
"""Of a trend's terms × n."""

_Alpha = Annotated[int, Field(ge=1, le=4)]
Smoothness = _Alpha | tuple[_Alpha, ...]


def fast_cost(name: str, shape: DataShape, partial: bool = False) -> Cost:
    """The cost of a fit by fast transforms, which need one lattice or digital net.

    Raises `InvalidRequest`, with the method's `name`, for other points. If it takes a `partial` design,
    half of the points must have values; otherwise failed runs are not looked at.
    """
    generator, design = shape.generator, shape.design
    if generator is None or design is None:
        raise InvalidRequest(f"design: {name} needs a lattice or a digital net; the default `gp` takes any x")
    if generator.fast_transform is None:
        raise InvalidRequest(
            f"design.generator: {name} needs a lattice or a digital net in base 2, as `sobol` is"
        )
    if design.randomize == "owen":
        raise InvalidRequest(
            f"design.randomize: Owen's scramble destroys the structure that {name} needs; "
            "take the points with `lms` or `digital_shift`"
        )
    if (design.replications or 1) > 1:
        raise InvalidRequest(
            f"design.replications: {name} fits one point set; leave it out, and raise n in its place"
        )
    present = design.count - shape.failed
    if partial and present < design.n and present < max(design.n / 2, 2):
        raise InvalidRequest(
            f"design.n: {name} needs values at half of the set's {design.n} points, and at two or more, "
            f"not at {present}; lower n, or take another family"
        )
    if not partial and design.count != design.n:
        raise InvalidRequest(
            f"design.count: {name} needs all {design.n} points of the set, not {design.count}; "
            "leave out start and count, and lower n if need be"
        )
    if not 2 <= design.n <= MAX_POINTS:
        raise InvalidRequest(f"design.n: {name} takes from 2 to {MAX_POINTS} points, not {design.n}")
    if design.dimension > MAX_DIMENSION:
        raise InvalidRequest(f"design.dimension: {name} takes up to {MAX_DIMENSION}, not {design.dimension}")
    numbers = design.n * (24 + 6 * shape.outputs) + min(MAX_TREND_NUMBERS, 512 * design.n)
    passes = 100 * design.dimension + 1000 + 100 * shape.outputs
    if present < design.n:
        numbers, passes = 2 * numbers + (1 << 25), 10 * passes
    return Cost(design.n, design.n * passes * NANOSECOND, 8 * numbers)
