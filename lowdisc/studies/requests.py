"""What a study compares, and the cells that it is made of."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from lowdisc.errors import InvalidRequest
from lowdisc.integration.options import Periodization
from lowdisc.model import Model, Request
from lowdisc.problems.models import Algebraic, AnyProblem, Elliptic, Problem
from lowdisc.spaces.weights import Weights
from lowdisc.studies.functions import OwnFunction
from lowdisc.studies.results import Quantity, Variable
from lowdisc.surrogates.methods import METHODS

INTEGRATORS = ("monte_carlo", "lattice", "sobol", "polynomial_lattice", "bayesian", "dense_gp")
"""Every other method is a surrogate's."""

MAX_CELLS = 512
MAX_METHOD_BYTES = 1 << 17
MAX_DENSE = 2048
REFERENCE_FACTOR = 4
"""Truncation is measured against this many times the largest dimension."""
# A difference of two models on the same points needs few of them.
_DIFFERENCE_POINTS = 256

_Size = Annotated[int, Field(ge=1, le=1 << 30)]


class Doublings(Model):
    """`from`, twice that, and so on up to `to`."""

    model_config = ConfigDict(serialize_by_alias=True)

    first: _Size = Field(alias="from")
    to: _Size


def _form(value: Any) -> str:
    return (
        "range"
        if isinstance(value, dict | Model)
        else "list"
        if isinstance(value, list | tuple)
        else "number"
    )


Sizes = Annotated[
    Annotated[_Size, Tag("number")]
    | Annotated[tuple[_Size, ...], Field(min_length=1, max_length=64), Tag("list")]
    | Annotated[Doublings, Tag("range")],
    Discriminator(_form),
]


def _listed(name: str, sizes: Sizes) -> list[int]:
    if not isinstance(sizes, Doublings):
        return [sizes] if isinstance(sizes, int) else sorted(set(sizes))
    if sizes.first > sizes.to:
        raise InvalidRequest(f"{name}: from = {sizes.first} must not exceed to = {sizes.to}")
    return [sizes.first << step for step in range((sizes.to // sizes.first).bit_length())]


class StudyMethod(Model):
    """One way to integrate or approximate. A name alone stands for this with its defaults."""

    method: str = Field(description=f"One of {', '.join([*INTEGRATORS, *METHODS])}.")
    label: str | None = Field(None, pattern=r"^[^\p{C}]{1,60}$")
    """For the legend; by default the method."""
    generator: str | None = Field(None, min_length=1, max_length=200)
    """In place of the method's own, which for a lattice is constructed for the problem at each n."""
    weights: Weights | None = None
    """Construct the generator for these, in place of the problem's `regularity` weights."""
    interlacing: int | None = Field(None, ge=1, le=4)
    """For nets and polynomial lattice rules."""
    periodization: Periodization | None = None
    """By default none, but `tent` for a surrogate that assumes a periodic function where there is none."""
    max_n: int | None = Field(None, ge=1)
    """Leave out the larger n."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """A surrogate's own fields, as `POST /v1/surrogates` takes them."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.method not in (*INTEGRATORS, *METHODS):
            raise InvalidRequest(
                f"method: {self.method[:40]!r} is none of {', '.join([*INTEGRATORS, *METHODS])}"
            )
        if self.settings and self.method in INTEGRATORS:
            raise InvalidRequest(f"settings: only a surrogate has them, not {self.method}")
        if taken := self.settings.keys() & {"method", "design", "values", "x", "device", "validation"}:
            raise InvalidRequest(f"settings: the study sets {', '.join(sorted(taken))}; leave it out")
        if self.method in METHODS and self.periodization not in (None, "none", "tent"):
            raise InvalidRequest(f"periodization: a surrogate takes none or tent, not {self.periodization}")
        if self.weights and (self.generator or self.method in ("monte_carlo", "sobol", "dense_gp")):
            raise InvalidRequest("weights: this method's generator is not constructed; leave them out")
        if len(self.model_dump_json()) > MAX_METHOD_BYTES:
            raise InvalidRequest(
                f"weights, settings: every cell carries them, so the limit is {MAX_METHOD_BYTES} bytes of "
                "JSON; give a formula in place of a list"
            )
        return self

    @property
    def name(self) -> str:
        return self.label or self.method

    def reaches(self, n: int) -> bool:
        return n <= (self.max_n or (MAX_DENSE // 2 if self.method == "dense_gp" else n))


def _or_function(value: Any, as_problem: ValidatorFunctionWrapHandler) -> Any:
    return value if isinstance(value, OwnFunction) else as_problem(value)


_Subject = Annotated[Problem, WrapValidator(_or_function)]
"""A built-in problem. In the library, the user's function can take its place."""


class Cell(Request):
    """One measurement, which needs no other."""

    problem: _Subject
    quantity: Quantity
    method: StudyMethod | None = None
    n: int
    dimension: int
    replications: int
    seed: int
    reference_dimension: int | None = None

    @property
    def key(self) -> tuple[Any, ...]:
        """What tells it from the other cells of its study."""
        return self.quantity, self.method and self.method.name, self.n, self.dimension, self.problem


class Line(NamedTuple):
    """A curve before it is measured."""

    label: str
    variable: Variable
    cells: dict[int, Cell]


_Method = Annotated[StudyMethod, BeforeValidator(lambda v: {"method": v} if isinstance(v, str) else v)]


class StudyRequest(Request):
    """The error of each method against each of `n`, `dimension` and `cells` that has several values."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "problem": {"name": "algebraic"},
                    "dimension": 20,
                    "methods": [{"method": "monte_carlo"}, {"method": "lattice"}, {"method": "sobol"}],
                    "n": {"from": 64, "to": 4096},
                }
            ]
        }
    )

    problem: _Subject
    methods: tuple[_Method, ...] = Field(
        ("monte_carlo", "lattice", "sobol"), max_length=16, validate_default=True
    )
    n: Sizes = Doublings.model_validate({"from": 64, "to": 4096})
    """A number, a list, or `{"from": …, "to": …}` in doublings."""
    dimension: Sizes
    cells: Sizes | None = None
    """For the elliptic problem, in place of its own: the mesh width is 1/cells."""
    replications: int = Field(16, ge=2, le=256)
    """The randomisations over which an integral's error is averaged. A surrogate is fitted once."""
    seed: int = Field(0, ge=0, lt=1 << 63)

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [method.name for method in self.methods]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InvalidRequest(f"methods: two are called {twice!r}; give each its own label")
        if self.cells is not None and not isinstance(self.problem, Elliptic):
            raise InvalidRequest(f"cells: only the elliptic problem has a mesh, not {self.problem.name}")
        for method in self.methods:
            if not method.reaches(self.sizes()["n"][0]):
                raise InvalidRequest(
                    f"n: every n is too large for {method.name}; add smaller ones, or raise its max_n"
                )
        cells = self.all_cells()
        if not cells:
            raise InvalidRequest("methods: give at least one")
        if len(cells) > MAX_CELLS:
            raise InvalidRequest(f"methods: the study has {len(cells)} cells, and the limit is {MAX_CELLS}")
        return self

    def sizes(self) -> dict[Variable, list[int]]:
        sizes: dict[Variable, list[int]] = {
            "n": _listed("n", self.n),
            "dimension": _listed("dimension", self.dimension),
        }
        if isinstance(self.problem, Elliptic):
            sizes["cells"] = _listed("cells", self.cells or self.problem.cells)
        return sizes

    def lines(self) -> list[Line]:
        """Each varies one size, with the others at their largest."""
        sizes = self.sizes()
        varied = [variable for variable in sizes if len(sizes[variable]) > 1] or ["n"]
        found = []
        for variable in varied:
            for method in self.methods:
                reached = sizes.copy()
                reached["n"] = [n for n in sizes["n"] if method.reaches(n)]
                quantity: Quantity = "integral" if method.method in INTEGRATORS else "approximation"
                found.append(Line(method.name, variable, self._along(variable, reached, quantity, method)))
        sizes["n"] = [min(1 << sizes["n"][-1].bit_length() - 1, _DIFFERENCE_POINTS)]
        for quantity, variable in self._model_errors(varied):
            found.append(
                Line(quantity.replace("_", " "), variable, self._along(variable, sizes, quantity, None))
            )
        return found

    def all_cells(self) -> list[Cell]:
        """Each once, though curves share the cell at the largest sizes."""
        return list({cell.key: cell for line in self.lines() for cell in line.cells.values()}.values())

    def title(self) -> str:
        """The problem, with the sizes that stay fixed."""
        fixed = [f"{name} {listed[0]}" for name, listed in self.sizes().items() if len(listed) == 1]
        field = [self.problem.model] if isinstance(self.problem, Algebraic | Elliptic) else []
        return ", ".join([self.problem.name, *field, *fixed])

    def cache_key(self) -> dict[str, Any]:
        return super().cache_key() | {"cells": None} | dict(self.sizes().items())

    def _model_errors(self, varied: list[Variable]) -> Iterator[tuple[Quantity, Variable]]:
        if isinstance(self.problem, Elliptic) and varied != ["n"]:
            yield from (("truncation", "dimension"), ("finite_elements", "cells"))
        elif isinstance(self.problem, Algebraic) and "dimension" in varied:
            yield "truncation", "dimension"

    def _along(
        self,
        variable: Variable,
        sizes: dict[Variable, list[int]],
        quantity: Quantity,
        method: StudyMethod | None,
    ) -> dict[int, Cell]:
        cells = {}
        for size in sizes[variable]:
            at = {name: listed[-1] for name, listed in sizes.items()} | {variable: size}
            cells[size] = Cell(
                problem=on_mesh(self.problem, at.get("cells")),
                quantity=quantity,
                method=method,
                n=at["n"],
                dimension=at["dimension"],
                replications=self.replications,
                seed=self.seed,
                reference_dimension=REFERENCE_FACTOR * sizes["dimension"][-1]
                if quantity == "truncation"
                else None,
                device=self.device,
            )
        return cells


def on_mesh(problem: AnyProblem, cells: int | None) -> AnyProblem:
    return problem if cells is None else Elliptic.model_validate(dict(problem) | {"cells": cells})
