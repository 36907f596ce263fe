"""The requests to construct, evaluate and rank generators, and to explain `regularity` weights."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from lowdisc.common import budget, gf2
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.model import Model, Request
from lowdisc.spaces.figures import MAX_ORDER, Figure, ProjectionChoice
from lowdisc.spaces.projections import Listed, Projections, RuleWeights
from lowdisc.spaces.regularity import MAX_ALPHA, Prescription, prescribe
from lowdisc.spaces.setting import Choices, Criterion, Kind, Setting, Space
from lowdisc.spaces.weights import Learned, OrderDependent, Pod, Regularity

MAX_POINTS = 1 << 31
MAX_DIMENSION = 100_000
MAX_WORST = 100_000
MAX_RANKED = 1000
MAX_TRIES = 1 << 20
SOBOL_DIMENSION = 21_201
_USUAL_TRIES = 100
_NO_ORDERS = "orders: here only the criteria t_value and spectral have them; use the weights"
_SECONDS_A_WEIGHT = 3e-6

ConstructedKind = Literal["lattice", "polynomial_lattice", "sobol"]
SearchName = Literal["cbc", "korobov"]


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("true or false is not a number")
    return value


_Points = Annotated[int, Field(ge=2, le=MAX_POINTS), BeforeValidator(_not_boolean)]
_Dimension = Annotated[int, Field(ge=1, le=MAX_DIMENSION), BeforeValidator(_not_boolean)]
_Smoothness = Annotated[int, Field(ge=1, le=MAX_ALPHA), BeforeValidator(_not_boolean)]
_Order = Annotated[int, Field(ge=1, le=MAX_ORDER), BeforeValidator(_not_boolean)]
_Orders = Annotated[tuple[_Order, ...], Field(min_length=1, max_length=MAX_ORDER)]


class _SpaceFields(Model):
    """The fields that name a space and a criterion."""

    weights: RuleWeights | None = None
    """How much each group of variables matters. Only `t_value` and `spectral` do without."""
    space: Space | None = None
    """By default `korobov` for a lattice, and `sobolev` or, if interlaced, `walsh` for a net."""
    alpha: _Smoothness | None = None
    """Square-integrable derivatives, for an error near n^−alpha. By default 1, or 2 if learned."""
    criterion: Criterion | Figure | None = None
    """By default `integration`."""
    anchor: Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_boolean)] | None = None
    """Take the Sobolev space that is anchored at this value of every coordinate, such as 0.5 or 1."""

    @property
    def figure(self) -> Figure | None:
        """The criterion, if it is one that needs no space."""
        return self.criterion if self.criterion in ("t_value", "spectral") else None

    @model_validator(mode="after")
    def _check_criterion(self) -> Self:
        if self.figure is None and self.weights is None:
            raise InvalidRequest(
                'weights: required, such as {"type": "product", "gamma": {"decay": 2}}; '
                "only the criteria t_value and spectral need none"
            )
        for name in ("space", "alpha", "anchor"):
            if self.figure and getattr(self, name) is not None:
                raise InvalidRequest(f"{name}: the criterion {self.figure} has none; leave it out")
        if self.anchor is not None and isinstance(self.weights, Regularity):
            raise InvalidRequest("anchor: `regularity` weights are for unanchored spaces; give explicit ones")
        return self

    def _choices(self, kind: Kind, interlacing: int | None) -> Choices:
        if interlacing is not None:
            if kind == "lattice":
                raise InvalidRequest("interlacing needs kind = polynomial_lattice")
            if self.alpha not in (None, interlacing):
                raise InvalidRequest(f"alpha = {self.alpha} must equal interlacing = {interlacing}")
        criterion = None if self.criterion in ("t_value", "spectral") else self.criterion
        return Choices(
            kind=kind, space=self.space, alpha=self.alpha, criterion=criterion, interlacing=interlacing
        )

    def setting_for(self, kind: Kind, interlacing: int | None, dimension: int) -> Setting:
        """The space, weights and criterion for a rule of this shape, with every default filled in."""
        if self.weights is None:
            raise InvalidRequest(
                f"weights: the criterion {self.criterion} was given none, so it has no space"
            )
        budget.spend(dimension * _SECONDS_A_WEIGHT)
        choices = self._choices(kind, interlacing)
        if isinstance(self.weights, Regularity):
            plan = prescribe(self.weights, choices, dimension)
            weights, squared = plan.weights.logs(dimension), plan.criterion_bounds != "error"
            tails = None if plan.a is None else np.array(plan.a)
            return Setting(
                kind, plan.space, interlacing or plan.alpha, plan.criterion, weights, squared, tails
            )
        korobov = kind == "lattice" and self.space in (None, "korobov") and self.anchor is None
        alpha = interlacing or self.alpha or (2 if korobov and isinstance(self.weights, Learned) else 1)
        usual: Space = "korobov" if kind == "lattice" else "walsh" if alpha > 1 else "sobolev"
        space = self.space or (usual if self.anchor is None else "sobolev")
        return Setting(
            kind,
            space,
            alpha,
            choices.criterion or "integration",
            self.weights.logs(dimension),
            squared=space != "walsh",
            anchor=self.anchor,
            listed=self.weights.listed(dimension) if isinstance(self.weights, Projections) else {},
        )

    def projections_for(
        self, kind: Kind, interlacing: int | None, dimension: int, orders: Sequence[int] | None
    ) -> ProjectionChoice:
        """The projections that count for a rule of this shape: those of `orders`, or else the usual ones."""
        if self.figure and (self.figure == "spectral") != (kind == "lattice"):
            raise InvalidRequest("criterion: t_value is for digital nets, and spectral for lattices")
        if orders is not None and min(orders) > dimension:
            raise InvalidRequest(
                f"orders: no projection of dimension = {dimension} has {min(orders)} coordinates"
            )
        weights, listed = None, cast(Listed, {})
        if self.weights is not None:
            setting = self.setting_for(kind, interlacing, dimension)
            weights, listed = setting.weights, setting.listed
        sizes = sorted({d for d in orders or _usual_orders(self.weights, dimension) if d <= dimension})
        if orders is not None:
            listed = {u: weight for u, weight in listed.items() if len(u) in sizes}
        largest = max((*sizes, *map(len, listed)), default=0)
        if not largest:
            raise InvalidRequest("weights: no projection of two or more coordinates has any; give `orders`")
        if largest > MAX_ORDER:
            raise PastLimit(
                f"weights: they reach projections of {largest} coordinates, and the limit of "
                f"{self.criterion} is {MAX_ORDER}; give `orders`, such as [2, 3]"
            )
        return ProjectionChoice(dimension, tuple(sizes), weights, listed)


def _usual_orders(weights: RuleWeights | None, dimension: int) -> list[int]:
    """Pairs and triples, unless the weights themselves list the orders or the projections that matter."""
    if isinstance(weights, Projections):
        return _usual_orders(weights.base, dimension) if weights.base else []
    if dimension == 1:
        return [1]
    if isinstance(weights, OrderDependent | Pod) and isinstance(weights.order, tuple):
        return [size for size, factor in enumerate(weights.order[1:], 2) if factor]
    return [2, 3]


class _RuleFields(_SpaceFields):
    """The fields that name a space, a criterion, and the kind and dimension of a rule to construct."""

    kind: ConstructedKind = "lattice"
    dimension: _Dimension
    interlacing: _Smoothness | None = None
    """Polynomial lattices: the order of the rule, which builds that many polynomials a coordinate."""

    @property
    def _shape(self) -> tuple[Kind, int | None]:
        """The kind whose spaces the rule has, and its interlacing."""
        kind: Kind = "lattice" if self.kind == "lattice" else "polynomial_lattice"
        plain = self.kind == "sobol" or (self.figure and kind != "lattice")
        return kind, 1 if plain else self.interlacing

    def setting(self) -> Setting:
        return self.setting_for(*self._shape, self.dimension)

    @model_validator(mode="after")
    def _check_setting(self) -> Self:
        if (self.kind == "sobol" or self.figure) and max(self.interlacing or 1, self.alpha or 1) > 1:
            raise InvalidRequest(
                "interlacing: only a polynomial_lattice for `integration` is constructed with one, or with "
                "an alpha above 1; a design can interlace any other net"
            )
        if not self.figure:
            self.setting()
        return self


class WeightsRequest(_RuleFields):
    """Ask for the explicit weights that theory prescribes, with the fields of a `GeneratorRequest`."""

    weights: Regularity
    criterion: Criterion | None = None

    def explain(self) -> Prescription:
        return prescribe(self.weights, self._choices(*self._shape), self.dimension)


class GeneratorRequest(_RuleFields, Request):
    """Construct a generator: component by component, or as a Korobov rule."""

    n: _Points
    """The number of points: any for a lattice, a power of 2 for a net."""
    n_min: _Points | None = None
    """Makes a lattice embedded: good at every power of 2 from here to `n`."""
    modulus: int | None = Field(None, ge=2, lt=2 * MAX_POINTS)
    """Polynomial lattices: an irreducible polynomial of degree log2(n). By default the smallest."""
    extend: str | None = Field(None, min_length=1, max_length=200)
    """The id or name of a generator whose components are kept."""
    distinct: bool | None = None
    """Take no component twice while others remain. By default for the goal `dnn` and for `projections`."""
    search: SearchName | None = None
    """By default `cbc`. `korobov` takes the best vector of the form (1, a, a², …)."""
    tries: Annotated[int, Field(ge=1, le=MAX_TRIES), BeforeValidator(_not_boolean)] | None = None
    """Random candidates for a component where no search is fast: by default 100, or for `korobov` all."""
    seed: Annotated[int, Field(ge=0, lt=1 << 64), BeforeValidator(_not_boolean)] | None = None
    """Decides those candidates. By default 0."""
    orders: _Orders | None = None
    """For `t_value` and `spectral`: the sizes of the projections that count. By default 2 and 3."""

    @property
    def is_fast(self) -> bool:
        """Whether it is fast CBC, which scans every candidate."""
        return self.kind != "sobol" and self.figure is None and self.search != "korobov"

    @property
    def sorts_inputs(self) -> bool:
        """Whether the search takes the inputs in order of falling weight."""
        return isinstance(self.weights, Learned) and self.search != "korobov"

    @property
    def sample_size(self) -> int | None:
        """The most candidates for a component, or None for all."""
        return self.tries or (None if self.is_fast or self.search == "korobov" else _USUAL_TRIES)

    @property
    def matrices_per_coordinate(self) -> int:
        """The interlacing of the result."""
        return 1 if self.figure else self.setting().interlacing

    def projections(self) -> ProjectionChoice:
        return self.projections_for(*self._shape, self.dimension, self.orders)

    def check_can_extend(self) -> None:
        if self.kind == "sobol" or self.search == "korobov":
            raise InvalidRequest("extend: Sobol' points and Korobov rules are constructed whole")

    @model_validator(mode="after")
    def _check_search(self) -> Self:
        if isinstance(self.weights, Learned) and len(self.weights.gamma or ()) not in (0, self.dimension):
            inputs = len(self.weights.known_gamma())
            raise InvalidRequest(f"dimension: the surrogate has {inputs} inputs, not {self.dimension}")
        if self.is_fast and (self.tries, self.seed) != (None, None):
            raise InvalidRequest("tries, seed: fast CBC scans every candidate; leave them out")
        if not self.is_fast and (self.n_min is not None or self.distinct):
            raise InvalidRequest(
                "n_min, distinct: only fast CBC has them, not sobol, korobov, t_value or spectral"
            )
        if self.kind == "sobol" and self.search == "korobov":
            raise InvalidRequest("search: korobov needs a lattice or a polynomial_lattice")
        if self.kind == "sobol" and self.dimension > SOBOL_DIMENSION:
            raise PastLimit(f"dimension: Sobol' points have at most {SOBOL_DIMENSION}")
        if self.extend is not None:
            self.check_can_extend()
        if self.figure:
            self.projections()
        elif self.orders is not None:
            raise InvalidRequest(_NO_ORDERS)
        return self

    @property
    def avoids_repeats(self) -> bool:
        for_network = isinstance(self.weights, Regularity) and self.weights.goal == "dnn"
        # With no weight on a pair, the best component may well be an earlier one.
        usual = for_network or isinstance(self.weights, Projections)
        return usual if self.distinct is None else self.distinct

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.kind != "polynomial_lattice" and self.modulus is not None:
            raise InvalidRequest("modulus needs kind = polynomial_lattice")
        if self.kind != "lattice":
            self._check_net()
        if self.n_min is not None:
            if self.n.bit_count() > 1 or self.n_min.bit_count() > 1:
                raise InvalidRequest(f"n_min = {self.n_min} and n = {self.n} must both be powers of 2")
            if self.n_min > self.n:
                raise InvalidRequest(f"n_min = {self.n_min} must not exceed n = {self.n}")
        return self

    def _check_net(self) -> None:
        degree = self.n.bit_length() - 1
        if self.n != 1 << degree:
            raise InvalidRequest(f"n: a {self.kind} needs a power of 2, such as {1 << degree}")
        if self.n_min is not None:
            raise InvalidRequest("n_min: only a lattice can be embedded; leave it out, or set kind = lattice")
        if self.modulus is None:
            return
        remedy = f"take {gf2.smallest_irreducible(degree)}, or leave it out"
        if self.modulus >> degree != 1:
            raise InvalidRequest(f"modulus = {self.modulus} must have degree log2(n) = {degree}; {remedy}")
        if not gf2.is_irreducible(self.modulus):
            raise InvalidRequest(f"modulus = {self.modulus} is reducible; {remedy}")

    def cache_key(self) -> dict[str, Any]:
        modulus = self.modulus
        if self.kind == "polynomial_lattice" and self.extend is None:
            modulus = modulus or gf2.smallest_irreducible(self.n.bit_length() - 1)
        fields = self.model_dump(include={"n", "n_min", "extend"})
        fields |= {"distinct": self.avoids_repeats, "modulus": modulus}
        if self.sorts_inputs:
            fields["sorted"] = True
        if not self.is_fast:
            fields["search"] = [self.kind, self.search or "cbc", self.sample_size, self.seed or 0]
        if self.figure:
            return fields | {"figure": self.figure, "projections": self.projections().cache_key()}
        return fields | self.setting().cache_key()


class EvaluateRequest(_SpaceFields, Request):
    """Evaluate an existing generator: its error for any weights, its t-value, or its spectral test."""

    n: _Points | None = None
    """By default the generator's. A lattice also takes any divisor, and a net any smaller power of 2."""
    dimension: _Dimension | None = None
    """By default the generator's."""
    interlacing: _Smoothness | None = None
    """A digital net: evaluate the points that a design with this interlacing has."""
    orders: _Orders | None = None
    """The sizes of the projections to look at. For `t_value` and `spectral`, by default 2 and 3."""
    worst: Annotated[int, Field(ge=0, le=MAX_WORST), BeforeValidator(_not_boolean)] | None = None
    """How many of the worst projections to name. By default 10."""


class RankRequest(_SpaceFields, Request):
    """Rank generators by one criterion, at one n and dimension."""

    n: _Points
    dimension: _Dimension
    interlacing: _Smoothness | None = None
    """Compare the nets that have or can take this interlacing."""
    orders: _Orders | None = None
    """For `t_value` and `spectral`: the sizes of the projections that count."""
    generators: tuple[Annotated[str, Field(min_length=1, max_length=200)], ...] | None = Field(
        None, min_length=1, max_length=MAX_RANKED, fail_fast=True
    )
    """Ids or names. By default the built-in rules, and all of the catalogue's that serve n and dimension."""

    @model_validator(mode="after")
    def _check_orders(self) -> Self:
        if self.orders is not None and not self.figure:
            raise InvalidRequest(_NO_ORDERS)
        return self
