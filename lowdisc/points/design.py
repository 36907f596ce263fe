"""A design: the parameters that single out a point set."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from lowdisc.errors import InvalidRequest
from lowdisc.generators import DigitalNet, Lattice, PolynomialLattice
from lowdisc.model import Model
from lowdisc.points.builtin import INDEX_BITS, NAMES, Iid

AnyGenerator = Lattice | PolynomialLattice | DigitalNet | Iid

MAX_VALUES = 1 << 40
"""Of replications × count × dimension."""
MAX_REPLICATIONS = 1 << 24
MAX_INTERLACING = 8

# The first of each is the default.
_ORDERS = {"lattice": ("radical_inverse", "gray", "linear"), "net": ("radical_inverse", "gray"), "iid": ()}
_RANDOMIZATIONS = {"lattice": ("shift",), "net": ("lms", "digital_shift", "owen"), "iid": ()}
_FAMILY_NAMES = {"lattice": "a lattice", "net": "a digital net", "iid": "`iid`"}

MEASURE_FIELDS = ("measure", "lower", "upper", "construction")
"""The parameters of a design that together name its measure."""


def _split(value: Any) -> Any:
    """Numbers come as one number, a list, or comma-separated text."""
    if value is None:
        return None
    items = [value] if isinstance(value, str) or not hasattr(value, "__iter__") else value
    return [part for item in items for part in (item.split(",") if isinstance(item, str) else [item])]


Numbers = Annotated[tuple[float, ...] | None, BeforeValidator(_split)]


class Design(Model):
    """Which points of which generator, how they are randomised, and where they are mapped to."""

    generator: str
    """An id or a name. `lattice`, `sobol` and `iid` are built in."""
    n: int | None = Field(None, ge=1, le=1 << INDEX_BITS)
    """The size of the point set; by default the generator's. Built-in generators require it."""
    dimension: int | None = Field(None, ge=1)
    """By default the generator's. Built-in generators require it."""
    start: int = Field(0, ge=0)
    """The first row, counted from 0."""
    count: int | None = Field(None, ge=1)
    """How many rows; by default all from `start` on."""
    order: Literal["radical_inverse", "gray", "linear"] | None = None
    """By default `radical_inverse` where n is a power of 2, else `linear`, which only lattices have."""
    seed: int | None = Field(None, ge=0, lt=1 << 64)
    """Without it the points are not randomised."""
    randomize: Literal["shift", "lms", "digital_shift", "owen"] | None = None
    """Lattices: `shift`. Nets: `lms` (the default), `digital_shift` or `owen`."""
    shift: Numbers = None
    """A lattice's shift in place of `seed`: one number in [0, 1) for each dimension, comma separated."""
    replications: int | None = Field(None, ge=1, le=MAX_REPLICATIONS)
    """Independent randomisations, which add a first axis to the shape."""
    interlacing: int | None = Field(None, ge=1, le=MAX_INTERLACING)
    """How many of a net's coordinates are interlaced into one."""
    transform: Literal["tent"] | None = None
    """Applied in the unit cube."""
    measure: Literal["uniform", "normal", "chebyshev", "brownian"] = "uniform"
    """Applied last."""
    lower: Numbers = None
    """For `uniform`: one number, or one for each dimension; by default 0."""
    upper: Numbers = None
    """For `uniform`: one number, or one for each dimension; by default 1."""
    construction: Literal["pca", "bridge", "steps"] | None = None
    """For `brownian`; by default `pca`."""
    dtype: Literal["float64", "float32"] = "float64"
    """Points are computed in doubles, and then rounded to this."""
    format: Literal["json", "npy", "csv", "raw"] = "json"
    """`raw` is the numbers alone, little-endian, in C order."""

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

    def resolve(self, generator: AnyGenerator) -> "ResolvedDesign":
        """This design with its defaults filled in, or `InvalidRequest` if `generator` cannot serve it."""
        if self.generator in NAMES and (self.n is None or self.dimension is None):
            missing = " and ".join(field for field in ("n", "dimension") if getattr(self, field) is None)
            raise InvalidRequest(f"{missing}: required for the built-in generator `{self.generator}`")
        family = generator.kind if generator.kind in _ORDERS else "net"
        n = self._size(generator)
        interlacing, dimension = self._coordinates(generator, family)
        count = self._count(n)
        values = (self.replications or 1) * count * dimension
        if values > MAX_VALUES:
            raise InvalidRequest(
                f"count: replications × count × dimension is {values}, and the limit is {MAX_VALUES}; "
                "take the points in slices, with start and count"
            )
        self._check_lengths(family, dimension)
        filled: dict[str, Any] = {
            "n": n,
            "dimension": dimension,
            "count": count,
            "interlacing": interlacing,
            "order": self._order(family, n),
            "randomize": self._randomization(family),
        }
        if self.measure == "uniform":
            filled |= {"lower": self.lower or (0.0,), "upper": self.upper or (1.0,)}
        if self.measure == "brownian":
            filled["construction"] = self.construction or "pca"
        return ResolvedDesign.model_validate(vars(self) | filled)

    def _size(self, generator: AnyGenerator) -> int:
        n = self.n or min(generator.n, 1 << INDEX_BITS)
        if n > generator.n:
            raise InvalidRequest(f"n: {n} is more than this generator's maximum, {generator.n}")
        if n == generator.n or isinstance(generator, Iid):
            return n
        if generator.n_min is None:
            raise InvalidRequest(
                f"n: this generator was built for n = {generator.n} alone, not {n}; "
                "construct one for that n, or take some of its rows with count"
            )
        if n.bit_count() > 1 or n < generator.n_min:
            enough = max(generator.n_min, 1 << (n - 1).bit_length())
            raise InvalidRequest(
                f"n: this generator serves the powers of 2 from {generator.n_min} to {generator.n}, not {n}; "
                f"ask for n={enough}, with count={n} if only that many rows will do"
            )
        return n

    def _coordinates(self, generator: AnyGenerator, family: str) -> tuple[int, int]:
        """The interlacing and the dimension."""
        own = generator.interlacing if isinstance(generator, PolynomialLattice) else 1
        interlacing = self.interlacing or own
        if interlacing != own and family != "net":
            raise InvalidRequest(f"interlacing: only digital nets have it, not {_FAMILY_NAMES[family]}")
        if interlacing != own and own > 1:
            raise InvalidRequest(
                f"interlacing: this rule was built for {own}, not {interlacing}; leave it out"
            )
        most = generator.dimension * own // interlacing
        dimension = self.dimension or max(most, 1)
        if dimension > most:
            reason = f" with interlacing {interlacing}" if interlacing != own else ""
            raise InvalidRequest(
                f"dimension: {dimension} is more than this generator's maximum{reason}, {most}"
            )
        return interlacing, dimension

    def _count(self, n: int) -> int:
        if self.start >= n:
            raise InvalidRequest(f"start: rows count from 0, so the maximum is {n - 1}, not {self.start}")
        count = self.count or n - self.start
        if self.start + count > n:
            raise InvalidRequest(
                f"count: from row {self.start} of n = {n} the maximum is {n - self.start}, not {count}"
            )
        return count

    def _check_lengths(self, family: str, dimension: int) -> None:
        if self.shift is not None and family != "lattice":
            raise InvalidRequest(f"shift: only lattices take one; give {_FAMILY_NAMES[family]} a seed")
        if self.shift is not None and len(self.shift) != dimension:
            raise InvalidRequest(
                f"shift: needs {dimension} numbers, one per dimension, not {len(self.shift)}"
            )
        for field, bound in (("lower", self.lower), ("upper", self.upper)):
            if bound is not None and len(bound) not in (1, dimension):
                raise InvalidRequest(
                    f"{field}: needs one number, or one for each of {dimension} dimensions, not {len(bound)}"
                )

    def _order(self, family: str, n: int) -> str | None:
        if family == "lattice" and n.bit_count() > 1:
            return _choose("order", self.order, ("linear",), f"n = {n}, which is no power of 2,")
        return _choose("order", self.order, _ORDERS[family], _FAMILY_NAMES[family])

    def _randomization(self, family: str) -> str | None:
        choice = _choose("randomize", self.randomize, _RANDOMIZATIONS[family], _FAMILY_NAMES[family])
        if self.seed is not None or self.shift is not None:
            return choice
        if family == "iid":
            raise InvalidRequest("seed: `iid` points need one, such as seed=0")
        if self.randomize is not None:
            raise InvalidRequest(f"seed: randomize={self.randomize} needs one, such as seed=0")
        return None


def _choose(field: str, given: str | None, choices: tuple[str, ...], owner: str) -> str | None:
    if given is None:
        return choices[0] if choices else None
    if given not in choices:
        offer = f"has only {', '.join(choices)}" if choices else "has no choice here; leave it out"
        raise InvalidRequest(f"{field}: {given} is not possible, as {owner} {offer}")
    return given


class ResolvedDesign(Design):
    """A design that its generator can serve, with every default written out."""

    n: int
    dimension: int
    count: int
    interlacing: int

    @property
    def shape(self) -> tuple[int, ...]:
        rows = (self.count, self.dimension)
        return rows if self.replications is None else (self.replications, *rows)
