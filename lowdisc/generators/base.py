"""What every kind of generator knows: its sizes, orders and randomisations, and how its points are made."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, Self, TypeVar

import numpy.typing as npt

from lowdisc.errors import InvalidRequest
from lowdisc.model import Model

if TYPE_CHECKING:
    from lowdisc.backend import Array, Backend
    from lowdisc.spaces.requests import GeneratorRequest

INDEX_BITS = 63
"""Rows are numbered with signed 64-bit integers."""

PointOrder = Literal["radical_inverse", "gray", "linear"]
Randomization = Literal["shift", "lms", "digital_shift", "owen"]

_Option = TypeVar("_Option", bound=str)


class CubeDesign(NamedTuple):
    """The parameters of a resolved design that decide its points in the unit cube."""

    n: int
    dimension: int
    rows: int
    """How many rows will be asked for. It may size a sampler's tables, but changes no point."""
    interlacing: int
    order: PointOrder | None
    seed: int | None
    randomize: Randomization | None
    shift: tuple[float, ...] | None


class Sampler(Protocol):
    """Makes any rows of some replications of a point set, in the unit cube, on one device."""

    uses_scratch: ClassVar[bool]
    """Whether `fill` allocates in proportion to `out`, and so should be given small blocks."""

    def fill(self, out: "Array", start: int) -> None:
        """Write the rows from `start` on to `out`, of shape (replications, rows, dimension).

        Several threads may call it at once.
        """


class BaseGenerator(Model):
    """The base class of every kind of generator. Code elsewhere asks it, and never tests the kind.

    A kind sets the class variables that apply, and defines `table` and `sampler`. By default it
    serves every n up to its own, and has no orders, randomisations or interlacing to choose from.
    """

    kind: str
    n: int
    """The largest number of points."""
    dimension: int
    """The largest dimension."""

    noun: ClassVar[str]
    """What messages call it, such as "a lattice"."""
    point_fields: ClassVar[frozenset[str]] = frozenset({"kind", "n", "dimension"})
    """The fields that decide the points. A stored generator's id follows from exactly these."""
    orders: ClassVar[tuple[PointOrder, ...]] = ()
    """The orders that its rows can have, the default first."""
    randomizations: ClassVar[tuple[Randomization, ...]] = ()
    """What a seed can do to its points, the default first."""
    needs_seed: ClassVar[bool] = False
    """Whether it has no points without a seed."""
    independent: ClassVar[bool] = False
    """Whether its rows are independent, so that the values of one replication give a standard error."""
    prefers_periodic: ClassVar[bool] = False
    """Whether it integrates periodic functions better than others, so that periodising pays."""
    fast_transform: ClassVar[Literal["fourier", "walsh"] | None] = None
    """If its points form a group, the transform that diagonalises a matching kernel's Gram matrix."""

    @classmethod
    def built_in(cls) -> Mapping[str, Callable[[], Self]]:
        """The generators of this kind that every installation has: for each name, how to make it."""
        return {}

    @property
    def doubles_from(self) -> int | None:
        """The least n from which n can double and keep its points; None if it cannot."""
        return 1

    @property
    def why_fixed(self) -> str:
        """For messages: why n cannot grow, if `doubles_from` is None."""
        return f"{self.noun} has other points for another n"

    @property
    def built_for(self) -> "GeneratorRequest | None":
        """A request with the space and weights that it suits, if they are known."""
        return None

    @property
    def number_count(self) -> int:
        """How many integers define it, as a measure of its memory."""
        return 0

    def size_for(self, rows: int) -> int:
        """The least n with so many rows, among the sizes that a growing design may take."""
        return rows

    def check_size(self, n: int) -> None:
        """Raise `InvalidRequest`, with the remedy, unless it has a point set of size `n`."""
        if n > self.n:
            raise InvalidRequest(f"n: {n} is more than this generator's maximum, {self.n}")

    def choose_coordinates(self, dimension: int | None, interlacing: int | None) -> tuple[int, int]:
        """A design's dimension and interlacing, checked, or else the defaults."""
        if interlacing not in (None, 1):
            raise InvalidRequest(f"interlacing: only digital nets in base 2 have it, not {self.noun}")
        return choose_dimension(dimension, self.dimension), 1

    def choose_order(self, order: PointOrder | None, n: int) -> PointOrder | None:
        """A design's order of `n` rows, checked, or else the default."""
        return choose_option("order", order, self.orders, self.noun)

    def choose_randomization(self, randomize: Randomization | None, seeded: bool) -> Randomization | None:
        """A design's randomisation, checked, or else the default. It is None unless `seeded`."""
        choice = choose_option("randomize", randomize, self.randomizations, self.noun)
        if seeded:
            return choice
        if self.needs_seed:
            raise InvalidRequest(f"seed: {self.noun} points need one, such as seed=0")
        if randomize is not None:
            raise InvalidRequest(f"seed: randomize={randomize} needs one, such as seed=0")
        return None

    @abstractmethod
    def table(self, design: CubeDesign) -> npt.NDArray[Any]:
        """The numbers that this design's points are made from, as one contiguous host array.

        It is computed once for all replications, and its bytes enter the points' ETag.
        """

    @abstractmethod
    def sampler(
        self, backend: "Backend", design: CubeDesign, table: npt.NDArray[Any], replications: range
    ) -> Sampler:
        """The sampler of some replications. Import it here, so that reading a generator loads no Numba."""


def choose_option(
    field: str, given: _Option | None, choices: tuple[_Option, ...], owner: str
) -> _Option | None:
    """`given` if it is one of `choices`, or the first of them if it is None."""
    if given is None:
        return choices[0] if choices else None
    if given not in choices:
        offer = f"has only {', '.join(choices)}" if choices else "has no choice here; leave it out"
        raise InvalidRequest(f"{field}: {given} is not possible, as {owner} {offer}")
    return given


def choose_dimension(given: int | None, most: int, reason: str = "") -> int:
    """`given` if it is at most `most`, or `most` if it is None."""
    dimension = given or max(most, 1)
    if dimension > most:
        raise InvalidRequest(f"dimension: {dimension} is more than this generator's maximum{reason}, {most}")
    return dimension
