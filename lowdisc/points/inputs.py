"""A simulator's named inputs: each one's distribution, and their correlation.

This file holds the descriptions and their checks, and needs no SciPy. `marginals.py` has the mathematics.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import inf, isfinite
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from lowdisc.common.arrays import Floats
from lowdisc.errors import PastLimit
from lowdisc.model import Model
from lowdisc.points.correlation import Correlation, check_correlation, copula_factor, correlated_groups

MAX_INPUTS = 1000
MAX_DISCRETE_VALUES = 10_000
_LARGEST_VALUE = 1e150
RUN_COLUMN = "run"
"""The column that a table of points has beside the inputs."""

DistributionName = Literal[
    "uniform", "loguniform", "normal", "lognormal", "triangular", "beta",
    "gamma", "weibull", "gumbel", "exponential", "student", "discrete",
]  # fmt: skip

# For each distribution: the sets of parameters of which one is required, and the optional ones.
_PARAMETERS: dict[str, tuple[tuple[str, ...], str]] = {
    "uniform": (("lower upper",), "truncate"),
    "loguniform": (("lower upper",), "truncate"),
    "normal": (("mean sd",), "lower upper truncate"),
    "lognormal": (("log_mean log_sd", "mean sd"), "lower upper truncate"),
    "triangular": (("lower mode upper",), "truncate"),
    "beta": (("alpha beta",), "lower upper truncate"),
    "gamma": (("shape scale", "shape rate", "mean sd"), "location lower upper truncate"),
    "weibull": (("shape scale",), "location lower upper truncate"),
    "gumbel": (("location scale", "mean sd"), "lower upper truncate"),
    "exponential": (("rate", "scale", "mean"), "location lower upper truncate"),
    "student": (("df",), "location scale lower upper truncate"),
    "discrete": (("values",), "probabilities"),
}
_RANGED = ("uniform", "loguniform", "triangular", "beta")
"""`lower` and `upper` are parameters of these, and truncate the others."""


def _spelled(value: Any) -> Any:
    """`Log-Uniform` is `loguniform`."""
    return value.lower().replace("-", "").replace("_", "") if isinstance(value, str) else value


class Input(Model):
    """One input of a simulator: its name, its unit and its distribution.

    | distribution | parameters |
    |---|---|
    | `uniform`, `loguniform` | `lower`, `upper` |
    | `normal` | `mean`, `sd` |
    | `lognormal` | `log_mean`, `log_sd`; or `mean`, `sd` |
    | `triangular` | `lower`, `mode`, `upper` |
    | `beta` | `alpha`, `beta`; on `lower` to `upper`, by default 0 to 1 |
    | `gamma` | `shape` with `scale` or `rate`; or `mean`, `sd` |
    | `weibull` | `shape`, `scale` |
    | `gumbel` | `location`, `scale`; or `mean`, `sd` |
    | `exponential` | `rate`, `scale` or `mean` |
    | `student` | `df`; `location` and `scale` are 0 and 1 by default |
    | `discrete` | `values`; `probabilities` are equal by default |

    Example:
        >>> Input(name="load", unit="kN", distribution="normal", mean=5, sd=2, lower=0).support
        (0.0, inf)
    """

    name: str = Field(min_length=1, max_length=100)
    unit: str | None = Field(None, max_length=100)
    """A label. Nothing is converted."""
    distribution: Annotated[DistributionName, BeforeValidator(_spelled)] = "uniform"
    lower: float | None = None
    """The range of `uniform`, `loguniform`, `triangular` and `beta`. It truncates the others."""
    upper: float | None = None
    mode: float | None = None
    mean: float | None = None
    """Like `sd`, of the distribution before any truncation."""
    sd: float | None = Field(None, gt=0)
    log_mean: float | None = Field(None, ge=-600, le=600)
    """The mean of the natural logarithm."""
    log_sd: float | None = Field(None, gt=0)
    alpha: float | None = Field(None, ge=1e-6, le=1e9)
    beta: float | None = Field(None, ge=1e-6, le=1e9)
    shape: float | None = Field(None, gt=0)
    scale: float | None = Field(None, gt=0)
    rate: float | None = Field(None, gt=0)
    """1 / `scale`."""
    location: float | None = None
    """Where `gamma`, `weibull` and `exponential` begin; the mode of `gumbel` and `student`."""
    df: float | None = Field(None, gt=0)
    """Degrees of freedom."""
    values: tuple[float, ...] | None = Field(None, min_length=1, max_length=MAX_DISCRETE_VALUES)
    probabilities: tuple[float, ...] | None = Field(None, max_length=MAX_DISCRETE_VALUES)
    truncate: tuple[float, float] | None = None
    """Only this interval is kept, of any distribution but `discrete`."""

    @model_serializer(mode="wrap")
    def _only_given(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def] # noqa: ANN202
        # With no return type, the schema stays that of the fields.
        return {field: value for field, value in dump(self).items() if value is not None}

    @model_validator(mode="wrap")
    @classmethod
    def _check(cls, given: Any, build: ModelWrapValidatorHandler[Self]) -> Self:
        """Every complaint names the input."""
        if isinstance(given, Input):
            return cast(Self, given)
        if not isinstance(given, Mapping):
            return build(given)
        label = f"input `{str(given['name'])[:100]}`: " if given.get("name") else ""
        try:
            self = build(given)
        except ValidationError as error:
            fault = error.errors(include_input=False)[0]
            message = "unknown field" if fault["type"] == "extra_forbidden" else fault["msg"]
            raise ValueError(f"{label}{str(fault['loc'][0])[:100]}: {message}") from None
        if problem := self._name_problem() or self._parameter_problem() or self._value_problem():
            raise ValueError(label + problem)
        return self

    def _name_problem(self) -> str | None:
        if not (self.name + (self.unit or "")).isprintable() or self.name != self.name.strip():
            return "its name and unit must be printable, and the name has no blank at either end"
        if self.name.casefold() == RUN_COLUMN:
            return "this name is kept for a column of tables; choose another"
        return None

    def _parameter_problem(self) -> str | None:
        choices, optional = _PARAMETERS[self.distribution]
        given = {field for field, value in vars(self).items() if value is not None} - {
            "name",
            "unit",
            "distribution",
        }
        if any(given - set(optional.split()) == set(choice.split()) for choice in choices):
            return None
        wanted = ", or ".join(" and ".join(choice.split()) for choice in choices)
        return (
            f"{self.distribution} takes {wanted} (and may have {optional.replace(' ', ', ')}), "
            f"but it has {', '.join(sorted(given)) or 'none'}"
        )

    def _value_problem(self) -> str | None:
        if self.values is not None:
            return _discrete_problem(self.values, self.probabilities)
        start, end = self.untruncated_support
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            return f"lower must be less than upper, but they are {self.lower:g} and {self.upper:g}"
        if self.distribution in _RANGED and not (start < end and isfinite(end - start)):
            return f"its range, {start:g} to {end:g}, must have a positive and finite width"
        if self.distribution == "loguniform" and start <= 0:
            return f"lower must be positive, not {start:g}"
        if self.mode is not None and not start <= self.mode <= end:
            return f"mode must lie between lower and upper, {start:g} and {end:g}, not at {self.mode:g}"
        if self.mean is not None and self.mean <= start:
            return f"mean must be above {start:g}, where {self.distribution} begins, not {self.mean:g}"
        low, high = self.support
        if low >= high:
            return f"its truncation leaves nothing of the range {start:g} to {end:g}"
        return None

    @property
    def untruncated_support(self) -> tuple[float, float]:
        """The range of the distribution before it is truncated."""
        if self.values is not None:
            return min(self.values), max(self.values)
        if self.distribution in _RANGED:
            return self.lower or 0.0, 1.0 if self.upper is None else self.upper
        return -inf if self.distribution in ("normal", "gumbel", "student") else self.location or 0.0, inf

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest value that the input can take."""
        (start, end), (low, high) = self.untruncated_support, self.truncate or (-inf, inf)
        return (
            max(start, low, -inf if self.lower is None else self.lower),
            min(end, high, inf if self.upper is None else self.upper),
        )


def _discrete_problem(values: tuple[float, ...], probabilities: tuple[float, ...] | None) -> str | None:
    value, count = Counter(values).most_common(1)[0]
    if count > 1:
        return f"values has {value:g} more than once; give it once, with its probability"
    if max(map(abs, values)) > _LARGEST_VALUE:
        return f"values must lie within ±{_LARGEST_VALUE:g}"
    if probabilities is None:
        return None
    if len(probabilities) != len(values):
        return f"it has {len(values)} values but {len(probabilities)} probabilities"
    if min(probabilities) <= 0 or abs(sum(probabilities) - 1) > 2e-3:
        return f"probabilities must be positive and sum to 1; their sum is {sum(probabilities):g}"
    return None


def _listed(given: Any) -> Any:
    """Inputs come as a list, or by name: {"load": {"distribution": …}}."""
    if isinstance(given, Mapping) and all(isinstance(one, Mapping) for one in given.values()):
        given = [{"name": name, **fields} for name, fields in given.items()]
    if isinstance(given, Sequence) and len(given) > MAX_INPUTS:
        raise PastLimit(f"there are {len(given)}, and the limit is {MAX_INPUTS}")
    return given


InputList = Annotated[tuple[Input, ...], Field(min_length=1), BeforeValidator(_listed)]
InputsLike = Sequence[Input | Mapping[str, Any]] | Mapping[str, Mapping[str, Any]]
"""What a keyword `inputs` takes."""


def _absent(value: Any) -> bool:
    return value is None


class MayHaveInputs(Model):
    """The fields `inputs` and `correlation`, checked. Dumps leave them out where they are not given."""

    inputs: InputList | None = Field(None, exclude_if=_absent)
    """The inputs' names, units and distributions."""
    correlation: Correlation | None = Field(None, exclude_if=_absent)
    """Spearman's rank correlations of the `inputs`, through a Gaussian copula: a matrix, or a list of
    [name, name, correlation]."""

    @field_validator("inputs")
    @classmethod
    def _distinct_names(cls, inputs: tuple[Input, ...] | None) -> tuple[Input, ...] | None:
        for name, count in Counter(one.name for one in inputs or ()).items():
            if count > 1:
                raise ValueError(f"{count} inputs have the name `{name}`")
        return inputs

    @field_validator("correlation", mode="before", json_schema_input_type=list[list[float | str]] | None)
    @classmethod
    def _possible_correlation(cls, given: Any, info: ValidationInfo) -> Correlation | None:
        if given is None or "inputs" not in info.data:  # The inputs have a complaint of their own.
            return None
        if info.data["inputs"] is None:
            raise ValueError("it belongs to `inputs`, and there are none")
        return check_correlation(given, [one.name for one in info.data["inputs"]])

    @property
    def input_set(self) -> "Inputs | None":
        """The two fields as one value, if there are inputs."""
        if self.inputs is None:
            return None
        return Inputs.model_construct(inputs=self.inputs, correlation=self.correlation)


class Inputs(MayHaveInputs):
    """All the inputs of a simulator, with their correlation. `Design(**dict(inputs), …)` gives points.

    Example:
        >>> ranges = {name: {"lower": 0, "upper": 1} for name in "abc"}
        >>> Inputs(inputs=ranges, correlation=[["a", "c", 0.4]]).groups
        ((0, 2), (1,))
    """

    model_config = ConfigDict(
        json_schema_extra={"description": "Named inputs, with their correlation."}, defer_build=True
    )

    inputs: InputList

    @property
    def names(self) -> list[str]:
        return [one.name for one in self.inputs]

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """The inputs' places, in the smallest groups that are independent of each other."""
        if self.correlation is None:
            return tuple((j,) for j in range(len(self.inputs)))
        return correlated_groups(np.array(self.correlation))

    def copula(self) -> tuple[list[int], Floats]:
        """The places of the correlated inputs, and L: their normal scores are L times independent ones."""
        return _copula(self.correlation)


@lru_cache(maxsize=4)
def _copula(correlation: Correlation | None) -> tuple[list[int], Floats]:
    matrix = np.array(correlation or np.eye(0))
    places = np.flatnonzero(np.count_nonzero(matrix, axis=0) > 1)
    return places.tolist(), copula_factor(matrix[np.ix_(places, places)])
