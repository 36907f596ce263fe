"""A design: the parameters that single out a point set."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from numpy.typing import ArrayLike
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.generators import BUILT_IN_NAMES, INDEX_BITS, AnyGenerator, builtin, find_generator
from lowdisc.generators.base import PointOrder, Randomization
from lowdisc.generators.registry import GeneratorName, name_of
from lowdisc.model import Device
from lowdisc.points.inputs import InputsLike, MayHaveInputs

if TYPE_CHECKING:
    from lowdisc.backend import Array

MeasureName = Literal["uniform", "normal", "chebyshev", "brownian"]
PathConstruction = Literal["pca", "bridge", "steps"]
Dtype = Literal["float64", "float32"]
PointFormat = Literal["json", "npy", "csv", "raw"]

MAX_VALUES = 1 << 40
"""Of replications × count × dimension."""
MAX_REPLICATIONS = 1 << 24
MAX_INTERLACING = 8

MEASURE_FIELDS = ("measure", "lower", "upper", "construction", "inputs", "correlation")
"""The parameters of a design that together name its measure."""


def _split(value: Any) -> Any:
    """Numbers come as one number, a list, or comma-separated text."""
    if value is None:
        return None
    items = [value] if isinstance(value, str) or not hasattr(value, "__iter__") else value
    return [part for item in items for part in (item.split(",") if isinstance(item, str) else [item])]


Numbers = Annotated[tuple[float, ...] | None, BeforeValidator(_split)]

_SUMMARY = "A point set: which rows of which generator, how they are randomised, and their distribution."


class Design(MayHaveInputs):
    """A point set: which rows of which generator, how they are randomised, and their distribution.

    It holds no points, and is cheap to make and to send. `points()` makes them, the same every time.
    `fit`, `integrate` and `predict` take a design in place of an array of points.

    Args:
        generator: A built-in name (`sobol`, `lattice2`, `lattice`, `halton`, `faure`, `kronecker`, `latin`,
            `iid`), a generator such as `construct` returns,
            or the id or name of one that a service stores.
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

    Example:
        >>> Design(generator="sobol", n=32, dimension=2, seed=1).points().shape
        (32, 2)
        >>> from lowdisc.generators import Lattice
        >>> Design(generator=Lattice(n=5, dimension=2, z=(1, 2)), upper=5).points().tolist()
        [[0.0, 0.0], [1.0, 2.0], [2.0, 4.0], [3.0, 1.0], [4.0, 3.0]]
    """

    model_config = ConfigDict(json_schema_extra={"description": _SUMMARY})

    generator: str
    """An id or a name. Built in: `sobol`, `lattice2`, `lattice`, `halton`, `faure`, `kronecker`, `latin`
    and `iid`."""
    n: int | None = Field(None, ge=1, le=1 << INDEX_BITS)
    """The size of the point set; by default the generator's. Built-in generators require it."""
    dimension: int | None = Field(None, ge=1)
    """By default the generator's. Built-in generators require it."""
    start: int = Field(0, ge=0)
    """The first row, counted from 0."""
    count: int | None = Field(None, ge=1)
    """How many rows; by default all from `start` on."""
    order: PointOrder | None = None
    """By default `radical_inverse` where n is a power of 2, else `linear`, which only lattices have."""
    seed: int | None = Field(None, ge=0, lt=1 << 64)
    """Without it the points are not randomised."""
    randomize: Randomization | None = None
    """Lattices and `kronecker`: `shift`. Others: `lms` (the default), `digital_shift`, in base 2 `owen`."""
    shift: Numbers = None
    """A lattice's shift in place of `seed`: one number in [0, 1) for each dimension, comma separated."""
    replications: int | None = Field(None, ge=1, le=MAX_REPLICATIONS)
    """Independent randomisations, which add a first axis to the shape."""
    interlacing: int | None = Field(None, ge=1, le=MAX_INTERLACING)
    """How many of a net's coordinates are interlaced into one."""
    transform: Literal["tent"] | None = None
    """Applied in the unit cube."""
    measure: Literal[MeasureName, "inputs"] = "uniform"
    """Applied last. With `inputs` leave it out: it then becomes `inputs`."""
    lower: Numbers = None
    """For `uniform`: one number, or one for each dimension; by default 0."""
    upper: Numbers = None
    """For `uniform`: one number, or one for each dimension; by default 1."""
    construction: PathConstruction | None = None
    """For `brownian`; by default `pca`."""
    dtype: Dtype = "float64"
    """Points are computed in doubles, and then rounded to this."""
    format: PointFormat = "json"
    """`raw` is the numbers alone, little-endian, in C order."""

    if TYPE_CHECKING:  # What the validators accept is wider than what the fields hold.

        def __init__(
            self,
            *,
            generator: AnyGenerator | str,
            n: int | None = None,
            dimension: int | None = None,
            start: int = 0,
            count: int | None = None,
            order: PointOrder | None = None,
            seed: int | None = None,
            randomize: Randomization | None = None,
            shift: ArrayLike | None = None,
            replications: int | None = None,
            interlacing: int | None = None,
            transform: Literal["tent"] | None = None,
            measure: MeasureName = "uniform",
            lower: ArrayLike | None = None,
            upper: ArrayLike | None = None,
            construction: PathConstruction | None = None,
            inputs: InputsLike | None = None,
            correlation: ArrayLike | None = None,
            dtype: Dtype = "float64",
            format: PointFormat = "json",
        ) -> None: ...

    @field_validator("generator", mode="wrap")
    @classmethod
    def _name_generator(cls, value: Any, as_text: ValidatorFunctionWrapHandler) -> Any:
        if type(value) in (str, GeneratorName):
            return value
        return name_of(value) if isinstance(value, AnyGenerator) else as_text(value)

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        if self.inputs is None:
            if self.measure == "inputs":
                raise ValueError("inputs: required where measure is `inputs`")
            return self
        given = [field for field in ("lower", "upper", "construction") if getattr(self, field) is not None]
        if given or self.measure not in ("uniform", "inputs"):
            raise ValueError(f"inputs stand in place of {(given or ['measure'])[0]}; give only one of them")
        if self.dimension not in (None, len(self.inputs)):
            raise ValueError(f"dimension is {self.dimension}, but there are {len(self.inputs)} inputs")
        # Written out at once, so that nothing takes this design for a uniform one.
        vars(self).update(measure="inputs", dimension=len(self.inputs))
        return self

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        for field, measure in (("lower", "uniform"), ("upper", "uniform"), ("construction", "brownian")):
            if getattr(self, field) is not None and self.measure != measure:
                raise ValueError(f"{field} belongs to measure={measure}, but measure is {self.measure}")
        if self.shift is not None and self.seed is not None:
            raise ValueError("shift stands in place of seed; give only one of them")
        for j, value in enumerate(self.shift or (), 1):
            if not 0 <= value < 1:
                raise ValueError(f"shift must lie in [0, 1), but its number {j} is {value}")
        if self.replications is not None and self.seed is None:
            raise ValueError("replications are independent randomisations, so they need a seed")
        return self

    def points(self, *, device: Device = "cpu") -> "Array":
        """Make the points here. For a generator that only a service has, use `Client.points`.

        Args:
            device: `cpu`, `gpu`, or `auto` for a GPU where there is one and the work repays it.

        Returns:
            An array of shape (count, dimension), or (replications, count, dimension). It is NumPy's, or
            CuPy's on a GPU.

        Example:
            >>> Design(generator="sobol", n=4, dimension=1, lower=-1, upper=1).points().ravel().tolist()
            [-1.0, 0.0, -0.5, 0.5]
        """
        from lowdisc.points.point_set import make_points  # It loads Numba.

        return make_points(find_generator(self.generator), self, device)

    def resolve(self, generator: AnyGenerator) -> "ResolvedDesign":
        """This design with its defaults filled in, or `InvalidRequest` if `generator` cannot serve it."""
        built_in = self.generator in BUILT_IN_NAMES and generator is builtin(self.generator)
        if built_in and (self.n is None or self.dimension is None):
            missing = " and ".join(field for field in ("n", "dimension") if getattr(self, field) is None)
            raise InvalidRequest(f"{missing}: required for the built-in generator `{self.generator}`")
        n = self.n or min(generator.n, 1 << INDEX_BITS)
        generator.check_size(n)
        dimension, interlacing = generator.choose_coordinates(self.dimension, self.interlacing)
        count = self._count(n)
        values = (self.replications or 1) * count * dimension
        if values > MAX_VALUES:
            raise PastLimit(
                f"count: replications × count × dimension is {values}, and the limit is {MAX_VALUES}; "
                "take the points in slices, with start and count"
            )
        self._check_lengths(generator, dimension)
        seeded = self.seed is not None or self.shift is not None
        filled: dict[str, Any] = {
            "n": n,
            "dimension": dimension,
            "count": count,
            "interlacing": interlacing,
            "order": generator.choose_order(self.order, n),
            "randomize": generator.choose_randomization(self.randomize, seeded),
        }
        if self.measure == "uniform":
            filled |= {"lower": self.lower or (0.0,), "upper": self.upper or (1.0,)}
        if self.measure == "brownian":
            filled["construction"] = self.construction or "pca"
        return ResolvedDesign.model_validate(vars(self) | filled)

    def _count(self, n: int) -> int:
        if self.start >= n:
            raise InvalidRequest(f"start: rows count from 0, so the maximum is {n - 1}, not {self.start}")
        count = self.count or n - self.start
        if self.start + count > n:
            raise InvalidRequest(
                f"count: from row {self.start} of n = {n} the maximum is {n - self.start}, not {count}"
            )
        return count

    def _check_lengths(self, generator: AnyGenerator, dimension: int) -> None:
        if self.shift is not None and "shift" not in generator.randomizations:
            raise InvalidRequest(
                f"shift: only lattices and `kronecker` take one; give {generator.noun} a seed"
            )
        if self.shift is not None and len(self.shift) != dimension:
            raise InvalidRequest(
                f"shift: needs {dimension} numbers, one per dimension, not {len(self.shift)}"
            )
        for field, bound in (("lower", self.lower), ("upper", self.upper)):
            if bound is not None and len(bound) not in (1, dimension):
                raise InvalidRequest(
                    f"{field}: needs one number, or one for each of {dimension} dimensions, not {len(bound)}"
                )


class ResolvedDesign(Design):
    """A design that its generator can serve, with every default written out."""

    model_config = ConfigDict(json_schema_extra={"description": __doc__})

    n: int
    dimension: int
    count: int
    interlacing: int

    @property
    def shape(self) -> tuple[int, ...]:
        rows = (self.count, self.dimension)
        return rows if self.replications is None else (self.replications, *rows)
