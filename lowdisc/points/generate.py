"""`points`: the points of a design as one array."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

from numpy.typing import ArrayLike

from lowdisc.backend import Array
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator, Lattice, find_generator
from lowdisc.generators.base import PointOrder, Randomization
from lowdisc.model import Device
from lowdisc.points.design import Design, Dtype, MeasureName, PathConstruction, PointFormat
from lowdisc.points.inputs import InputsLike
from lowdisc.points.point_set import make_points


def points(
    generator: AnyGenerator | str | Design | Mapping[str, Any],
    *,
    n: int | None = None,
    dimension: int | None = None,
    start: int | None = None,
    count: int | None = None,
    order: PointOrder | None = None,
    seed: int | None = None,
    randomize: Randomization | None = None,
    shift: ArrayLike | None = None,
    replications: int | None = None,
    interlacing: int | None = None,
    transform: Literal["tent"] | None = None,
    measure: MeasureName | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    construction: PathConstruction | None = None,
    inputs: InputsLike | None = None,
    correlation: ArrayLike | None = None,
    dtype: Dtype | None = None,
    format: PointFormat | None = None,
    device: Device = "cpu",
) -> Array:
    """Make quasi-Monte Carlo points: `Design(...).points()` in one call.

    Args:
        generator: A built-in name (`sobol`, `lattice2`, `lattice`, `halton`, `faure`, `kronecker`, `latin`,
            `iid`) or a generator, such as `construct` returns.
            Or a whole design, whose parameters the keywords then replace.
        n: The size of the point set. By default the generator's; the built-in ones require it.
        dimension: The number of coordinates, with the same default.
        start: The first row, counted from 0.
        count: How many rows. By default all from `start` on.
        order: `radical_inverse` (the default where n is a power of 2), `gray`, or for lattices `linear`.
        seed: From 0 to 2^64 − 1. Without it the points are not randomised.
        randomize: With a seed. Lattices and `kronecker`: `shift`. Nets, `halton` and `faure`: `lms` (the
            default) or `digital_shift`. Nets in base 2 also have `owen`.
        shift: Of a lattice or `kronecker`, in place of `seed`: one number in [0, 1) for each dimension.
        replications: How many independent randomisations. They add a first axis to the shape.
        interlacing: How many of a net's coordinates are interlaced into one, from 1 to 8.
        transform: `tent` applies 1 − |2u − 1| in the unit cube.
        measure: `uniform` (the default), `normal`, `chebyshev` or `brownian`. It is applied last.
        lower: For `uniform`: one number, or one for each dimension. By default 0.
        upper: Likewise. By default 1.
        construction: For `brownian`: `pca` (the default), `bridge` or `steps`.
        inputs: Named inputs with their distributions, in place of `dimension`, `measure`, `lower` and
            `upper`: a list of `Input`s or of their fields, or those fields by name.
        correlation: Spearman's, of the `inputs`: a matrix, or a list of [name, name, correlation].
        dtype: `float64` (the default) or `float32`.
        format: The format of the service's answer. It has no effect on an array.
        device: `cpu`, `gpu`, or `auto` for a GPU where there is one and the work repays it.

    Returns:
        An array of shape (count, dimension), or (replications, count, dimension). It is NumPy's, or
        CuPy's on a GPU.

    Raises:
        InvalidRequest: If the generator has no such points. The message gives the remedy.

    Example:
        >>> points("sobol", n=4, dimension=2).tolist()
        [[0.0, 0.0], [0.5, 0.5], [0.25, 0.75], [0.75, 0.25]]
        >>> points("lattice2", n=1024, dimension=8, seed=7, replications=16, measure="normal").shape
        (16, 1024, 8)
    """
    given = {name: value for name, value in locals().items() if value is not None}
    given.pop("device", None)
    if isinstance(generator, str):
        return make_points(find_generator(generator), parse(Design, given), device)
    if isinstance(generator, AnyGenerator):  # No design is kept, so the generator needs no name.
        return make_points(generator, parse(Design, given | {"generator": ""}), device)
    if not isinstance(generator, Design | Mapping):
        raise InvalidRequest("generator: give a built-in name, or what construct or read_generator returns")
    del given["generator"]
    return parse(Design, dict(generator) | given).points(device=device)


def warm(device: Device = "cpu") -> None:
    """Load every kernel and the Sobol' matrices, so that no request waits for them."""
    small = partial(points, n=2, dimension=1, seed=0, device=device)
    small(Lattice(n=2, dimension=1, z=(1,)), measure="brownian", construction="pca")
    small("sobol", randomize="lms", measure="brownian", construction="bridge")
    small("sobol", randomize="owen", measure="chebyshev")
    small("iid", inputs=[{"name": "x", "distribution": "exponential", "rate": 1}])
    small("iid", transform="tent", upper=2)
    for name in ("halton", "kronecker", "latin"):
        small(name)
