"""The options and the request of a summary. Nothing here loads Numba."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, NonNegativeInt, Tag, field_validator, model_validator

from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.model import Model, Request
from lowdisc.observations.upload import MAX_MAGNITUDE
from lowdisc.observations.values import Given, Sample, Values
from lowdisc.points.design import Design

MAX_LEVELS = 256
"""Of quantiles, of one output's thresholds, and of bins."""
MAX_OUTPUTS = 1024
RAREST_QUANTILE = 1e-9

_Levels = Annotated[
    tuple[Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)], ...], Field(max_length=MAX_LEVELS)
]


def _form(thresholds: Any) -> str:
    nested = isinstance(thresholds, list | tuple) and thresholds and isinstance(thresholds[0], list | tuple)
    return "by output" if nested else "shared"


class SummaryOptions(Model):
    """Which figures are wanted."""

    quantiles: _Levels = (0.05, 0.5, 0.95)
    """The probabilities of the quantiles."""
    thresholds: Annotated[
        Annotated[_Levels, Tag("shared")]
        | Annotated[tuple[_Levels, ...], Field(max_length=MAX_OUTPUTS), Tag("by output")],
        Discriminator(_form),
    ] = ()
    """Levels whose probability of being exceeded is wanted: one list, or one for each summarised output."""
    outputs: tuple[NonNegativeInt, ...] | None = Field(None, min_length=1, max_length=MAX_OUTPUTS)
    """The outputs to summarise, numbered from 0; by default all."""
    confidence: float = Field(0.95, ge=0.5, le=0.999999)
    bins: int = Field(20, ge=1, le=MAX_LEVELS)
    """Of the histogram."""
    seed: int = Field(0, ge=0, lt=1 << 64)
    """It fixes the points at which a surrogate is evaluated."""

    @field_validator("quantiles")
    @classmethod
    def _check_probabilities(cls, quantiles: tuple[float, ...]) -> tuple[float, ...]:
        for p in quantiles:
            if not RAREST_QUANTILE <= p <= 1 - RAREST_QUANTILE:
                raise ValueError(
                    f"each is a probability from {RAREST_QUANTILE:g} to 1 − {RAREST_QUANTILE:g}, "
                    f"such as 0.95, not {p:g}"
                )
        return quantiles

    def chosen(self, outputs: int) -> list[tuple[int, tuple[float, ...]]]:
        """Each output to summarise, of so many, with its thresholds."""
        if self.outputs is None and outputs > MAX_OUTPUTS:
            raise PastLimit(f"outputs: a summary takes up to {MAX_OUTPUTS}, not {outputs}; choose among them")
        numbers, thresholds = self.outputs or range(outputs), list[Any](self.thresholds)
        check_output(max(numbers), outputs, "outputs")
        if _form(thresholds) == "shared":
            thresholds = [self.thresholds] * len(numbers)
        if len(thresholds) != len(numbers):
            raise InvalidRequest(
                f"thresholds: needs one list, or one for each of {len(numbers)} outputs, "
                f"not {len(thresholds)}"
            )
        return list(zip(numbers, thresholds, strict=True))


def check_output(output: int, outputs: int, field: str) -> None:
    if not 0 <= output < outputs:
        raise InvalidRequest(f"{field}: the outputs are numbered from 0 to {outputs - 1}, not {output}")


class SummaryRequest(SummaryOptions, Request):
    """The distribution of each output: of a stored `surrogate`, or of `values` on a `design`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "design": {"generator": "sobol", "n": 256, "dimension": 3, "seed": 1, "replications": 8},
                    "values": {"problem": {"name": "keister"}},
                    "method": "empirical",
                    "quantiles": [0.5, 0.95],
                    "thresholds": [4],
                }
            ]
        }
    )

    surrogate: str | None = Field(None, min_length=1, max_length=200)
    """The id of a surrogate."""
    design: Design | None = None
    values: Values | None = None
    """Of shape [replications ×] n [× outputs], with null for a failed run, as a fit takes them."""
    x: Given | None = None
    """The design's points as the user has them, row for row with `values`, in any order."""
    method: Literal["auto", "gp", "empirical"] = "auto"
    """For values: through a Gaussian process, or by counting. `auto` takes the first where it fits well."""

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if self.surrogate is not None:
            for name in ("design", "values", "x", "method"):
                if getattr(self, name) is not None and (name != "method" or self.method != "auto"):
                    raise InvalidRequest(f"{name}: a surrogate has its own; leave out one of the two")
        elif self.values is None:
            raise InvalidRequest("surrogate: give one, or a design and its values")
        elif self.design is None:
            raise InvalidRequest(
                "design: give the design on which the values were computed; "
                "for other points, fit a surrogate and summarise that"
            )
        else:
            self.sample()
        return self

    def sample(self) -> Sample:
        """The design with its values, if there is no surrogate."""
        assert self.values is not None
        return Sample(design=self.design, values=self.values, x=self.x)
