"""How an integral is to be computed, apart from its data. This loads no Numba."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    Tag,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from lowdisc.common.cost import Cost
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.generators import AnyGenerator
from lowdisc.generators.registry import GeneratorName, name_of
from lowdisc.model import Model
from lowdisc.observations.upload import MAX_MAGNITUDE
from lowdisc.points.design import Design, ResolvedDesign
from lowdisc.surrogates.gp.families import MAX_DENSE_DIMENSION
from lowdisc.surrogates.model.options import DataShape
from lowdisc.surrogates.spectral.options import fast_cost

Periodization = Literal["none", "tent", "c0", "c1", "c1sin", "c2sin", "c3sin"]
Method = Literal["replications", "bayesian"]

FEWEST_POINTS = 32
"""With fewer points in a replication, no tolerance counts as met."""
_FEWEST_BAYESIAN_POINTS = 8
BAYESIAN_PARTS = 32
"""The Bayesian method finds how the outputs' errors go together from so many parts of its point set."""
# In more dimensions, the Jacobian of a smooth transform adds more variance than its smoothness removes.
SMOOTH_DIMENSION = 4
MAX_JACOBIAN_DIMENSION = 10
_LATTICE_DIMENSION = 10_000
_FEWEST_REPLICATIONS = 8
MAX_COVARIANCE = 128
"""With more outputs, a result has no covariance."""
MAX_TRAINING = 4096
"""With `expensive`, the surrogate is fitted to at most so many runs."""
MAX_RATIOS, MAX_CONTROLS = 1024, 64
MAX_COMBINED = 2048
"""The most outputs, controls included, beside `ratios` or `control_means`."""


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


_ByOutput = Annotated[
    Annotated[PositiveFloat, Tag("number")]
    | Annotated[tuple[PositiveFloat | None, ...], Field(min_length=1, fail_fast=True), Tag("list")],
    Discriminator(lambda value: "list" if _is_list(value) else "number"),
]
_Number = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
_Means = Annotated[
    tuple[_Number, ...],
    Field(min_length=1, max_length=MAX_CONTROLS),
    BeforeValidator(lambda value: value if _is_list(value) else [value]),
]


def has_jacobian(periodization: str | None) -> bool:
    """Whether the values are multiplied by a Jacobian under this change of variables."""
    return periodization not in (None, "auto", "none", "tent")


def check_periodization(name: str | None, dimension: int) -> None:
    if has_jacobian(name) and dimension > MAX_JACOBIAN_DIMENSION:
        raise PastLimit(
            f"periodization: {name} takes up to {MAX_JACOBIAN_DIMENSION} dimensions, not {dimension}. Beyond "
            "that its Jacobian is near 0 at almost every point, which hides the error; take tent"
        )


def bayesian_cost(generator: AnyGenerator, design: ResolvedDesign, outputs: int) -> Cost:
    """What Bayesian cubature costs. Raises `InvalidRequest` if the design has no fast Gaussian process."""
    if design.count < _FEWEST_BAYESIAN_POINTS:
        raise InvalidRequest(
            f"n: method = bayesian needs at least {_FEWEST_BAYESIAN_POINTS} points, not {design.count}"
        )
    return fast_cost("method = bayesian", DataShape.of_design(generator, design, outputs))


class Accuracy(Model):
    """How an interval is found, and how short it should be."""

    method: Method = "replications"
    """A Student interval from independent randomisations, or the posterior of a Gaussian process."""
    confidence: float = Field(0.95, ge=0.5, le=0.999999)
    abs_tol: _ByOutput | None = None
    """The half-width wanted: one number, or one for each output and then each ratio, null for none."""
    rel_tol: _ByOutput | None = None
    """The same, relative to the integral. If both tolerances are given, meeting either is enough."""
    ratios: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] | None = Field(None, max_length=MAX_RATIOS)
    """Pairs [numerator, denominator] of outputs, numbered from 0, whose quotients are wanted."""
    control_means: _Means | None = None
    """The known means of the last outputs. They serve as control variates, and the result omits them."""
    periodization: Literal["auto"] | Periodization = "auto"
    """A change of variables that makes the integrand periodic. On a given design, `auto` is `none`."""

    @property
    def has_tolerance(self) -> bool:
        given = (one if isinstance(one, tuple) else [one] for one in (self.abs_tol, self.rel_tol))
        return any(map(any, given))

    def tolerances(self, count: int) -> list[tuple[float | None, ...]]:
        """The absolute and the relative one of each of `count` outputs and ratios."""
        return [
            one + (None,) * (count - len(one)) if isinstance(one, tuple) else (one,) * count
            for one in (self.abs_tol, self.rel_tol)
        ]

    def check_outputs(self, columns: int, independent: bool = False) -> None:
        """Raise `InvalidRequest` unless the options suit values with so many columns, controls included."""
        outputs, ratios = columns - len(self.control_means or ()), self.ratios or ()
        if outputs < 1:
            raise InvalidRequest(
                f"control_means: it has {columns - outputs}, but there are only {columns} outputs; give the "
                "outputs that you want first, and then one for each control variate"
            )
        most = MAX_COVARIANCE if independent else MAX_COMBINED
        if columns > most and (ratios or self.control_means):
            raise PastLimit(
                f"{'ratios' if ratios else 'control_means'}: on these points it takes up to {most} outputs, "
                f"not {columns}; leave out those that it does not need"
            )
        for i, pair in enumerate(ratios):
            if max(pair) >= outputs:
                raise InvalidRequest(
                    f"ratios[{i}]: the outputs are numbered from 0 to {outputs - 1}, not {max(pair)}"
                )
        for name, given in (("abs_tol", self.abs_tol), ("rel_tol", self.rel_tol)):
            if isinstance(given, tuple) and len(given) not in (outputs, outputs + len(ratios)):
                more = f", and perhaps for each of the {len(ratios)} ratios" if ratios else ""
                raise InvalidRequest(
                    f"{name}: has {len(given)} entries; give one for each of the {outputs} outputs{more}, "
                    "or one number for all"
                )

    @field_validator("ratios")
    @classmethod
    def _check_ratios(cls, pairs: tuple[tuple[int, int], ...] | None) -> tuple[tuple[int, int], ...] | None:
        for above, below in pairs or ():
            if above == below:
                raise ValueError(f"output {above} over itself is 1; give [numerator, denominator]")
        return pairs or None

    @property
    def given_periodization(self) -> Periodization:
        """The periodisation on a design that the user gave."""
        return "none" if self.periodization == "auto" else self.periodization

    def check_design(self, generator: AnyGenerator, design: ResolvedDesign) -> None:
        """Raise `InvalidRequest` unless values on this design give an interval."""
        check_periodization(self.periodization, design.dimension)
        if self.method == "bayesian":
            if (design.replications or 1) > 1:
                raise InvalidRequest(
                    "design.replications: method = bayesian takes one point set; leave it out"
                )
            bayesian_cost(generator, design, 1)
            units = min(design.count // 2, BAYESIAN_PARTS)
        elif (units := (design.replications or 1) * (design.count if generator.independent else 1)) < 2:
            raise InvalidRequest(
                "design.replications: a Student interval needs at least 2, and 16 is usual; "
                "for one point set take method = bayesian"
            )
        if (controls := len(self.control_means or ())) > units - 2:
            raise InvalidRequest(
                f"control_means: {controls} control variates need at least {controls + 2} replications, and "
                f"these points count as {units}"
            )


class Tolerance(Accuracy):
    """The options of the stopping rule."""

    dimension: int | None = Field(None, ge=1)
    expensive: bool = False
    """Spend computing to save evaluations: learn the points, and a control variate, from the first runs."""
    seed: int = Field(0, ge=0, lt=1 << 64)
    min_n: int | None = Field(None, ge=FEWEST_POINTS, le=1 << 40)
    """A replication's points at the first step: by default 512, 32 if `expensive`, 4096 for `bayesian`."""
    max_n: int | None = Field(None, ge=2, le=1 << 40)
    """The budget: no replication gets more points than this, or than the generator has. By default 2^21."""
    replications: int | None = Field(None, ge=_FEWEST_REPLICATIONS, le=1024)
    """For the method `replications`; by default 8, and 2 more for each control variate."""
    generator: str | None = Field(None, min_length=1, max_length=200)
    """An extensible generator; by default `lattice2` or `sobol`, whichever should be faster."""

    @field_validator("generator", mode="wrap")
    @classmethod
    def _carry_generator(cls, value: Any, as_text: ValidatorFunctionWrapHandler) -> Any:
        """The library takes a generator itself, as `Design` does."""
        name = name_of(value) if isinstance(value, AnyGenerator) else value
        return name if isinstance(name, GeneratorName) else as_text(name)

    def check_tolerance(self) -> None:
        """Raise `InvalidRequest` unless these options are enough for a stopping rule."""
        if not self.has_tolerance:
            raise InvalidRequest("abs_tol, rel_tol: give one of them, or give a design")
        if self.dimension is None:
            raise InvalidRequest("dimension: give the number of variables")
        check_periodization(self.periodization, self.dimension)
        if self.method == "bayesian" and self.replications is not None:
            raise InvalidRequest("replications: method = bayesian takes one point set; leave it out")
        if self.expensive and self.method == "bayesian":
            raise InvalidRequest(
                "expensive: its interval comes from replications; leave out method = bayesian"
            )
        if self.expensive and self.dimension > MAX_DENSE_DIMENSION:
            raise PastLimit(
                f"expensive: it takes up to {MAX_DENSE_DIMENSION} variables, not {self.dimension}"
            )

    def chosen_generator(self, periodic: bool) -> str:
        """The generator's name. `periodic` says that the integrand is periodic as it stands."""
        if self.periodization != "auto":
            lattice = self.periodization != "none"
        else:
            most = SMOOTH_DIMENSION if self.method == "bayesian" else _LATTICE_DIMENSION
            lattice = (self.dimension or 0) <= most and not self.expensive
        return self.generator or ("lattice2" if periodic or lattice else "sobol")

    def chosen_replications(self) -> int | None:
        """Few long replications converge faster than many short ones. Each control variate uses one up."""
        if self.method == "bayesian":
            return None
        return self.replications or _FEWEST_REPLICATIONS + 2 * len(self.control_means or ())

    def chosen_periodization(self, generator: AnyGenerator, periodic: bool) -> Periodization:
        """The periodisation, with `auto` settled."""
        if self.periodization != "auto":
            return self.periodization
        if periodic or not generator.prefers_periodic:
            return "none"
        # A pilot's points should be spread as the variables are, for the surrogate to learn from.
        return "c1sin" if (self.dimension or 0) <= SMOOTH_DIMENSION and not self.expensive else "tent"

    def sizes(self, generator: AnyGenerator, outputs: int = 1) -> list[int]:
        """n at each step."""
        least = generator.doubles_from
        if least is None:
            raise InvalidRequest(
                f"generator: {generator.why_fixed}, so n cannot double; "
                "construct a lattice with n_min, or give a design in place of the tolerance"
            )
        if self.expensive and generator.independent:
            raise InvalidRequest("generator: expensive needs quasi-random points; leave one of the two out")
        # The first two hold all values, or those of a step, so many outputs get fewer points.
        if self.method == "bayesian":
            usual_first, usual_last = 4096, min(1 << 20, (1 << 24) // outputs)
        elif self.expensive:
            usual_first, usual_last = FEWEST_POINTS, min(1 << 20, (1 << 22) // outputs)
        else:
            usual_first, usual_last = (
                (512, 1 << 21) if (self.chosen_replications() or 0) < 16 else (256, 1 << 20)
            )
        most = self.max_n or max(least, FEWEST_POINTS, usual_last)
        if least > most:
            raise InvalidRequest(f"max_n: this generator starts at n = {least}; allow at least that")
        last = min(most, generator.n).bit_length() - 1
        first = min((max(self.min_n or usual_first, least) - 1).bit_length(), last)
        return [1 << level for level in range(first, last + 1)]


RULE_FIELDS = Tolerance.model_fields.keys() - Accuracy.model_fields.keys()


class SurrogateControl(Model):
    """A surrogate g as a control variate. The values have the outputs f, and then as many columns f − g."""

    integrals: tuple[tuple[_Number, ...], ...] = Field(fail_fast=True)
    """For each replication, an independent estimate of g's integral for each output."""
    allowances: tuple[Annotated[_Number, Field(ge=0)], ...] = Field(fail_fast=True)
    """For each output, what those may all miss of a heavy tail."""
    earlier_evaluations: int = Field(0, ge=0, le=1 << 50)
    """The runs that g cost."""

    def check_shape(self, replications: int, columns: int) -> None:
        lengths = {2 * len(row) for row in (*self.integrals, self.allowances)}
        if len(self.integrals) != replications or lengths != {columns}:
            raise InvalidRequest(
                f"surrogate_control: it needs integrals for each of the {replications} replications, and one "
                f"number for each output; the {columns} columns of the values are those and their residuals"
            )

    def as_if_exact(self) -> Self:
        """With the replications' mean for each of them."""
        means = tuple(sum(column) / len(column) for column in zip(*self.integrals, strict=True))
        exact = {"integrals": (means,) * len(self.integrals), "allowances": (0.0,) * len(means)}
        return self.model_copy(update=exact)


class IntegralOptions(Tolerance):
    """All that a request says but its values: a `design`, or else the options of the stopping rule."""

    design: Design | None = None
    sequential: bool = False
    """With a design: the result decides whether more values follow, so it needs a wider margin."""
    surrogate_control: SurrogateControl | None = None
    """With a design: how the client stores the last stage of an `expensive` integration."""

    def check_design(self, generator: AnyGenerator, design: ResolvedDesign) -> None:
        super().check_design(generator, design)
        if self.surrogate_control and (generator.independent or self.method == "bayesian"):
            raise InvalidRequest("surrogate_control: it needs replications of quasi-random points")

    @model_validator(mode="after")
    def _check_one_source_of_points(self) -> Self:
        for field in sorted(RULE_FIELDS) if self.design is not None else ():
            if getattr(self, field) != Tolerance.model_fields[field].default:
                raise InvalidRequest(f"{field}: the design settles the points; leave out one of the two")
        if self.surrogate_control is not None and self.design is None:
            raise InvalidRequest("surrogate_control: it needs a design; to a tolerance, say expensive")
        return self
