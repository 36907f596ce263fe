"""The options and requests of integrals and distributions. Nothing here loads Numba."""

from typing import Self

from pydantic import (
    ConfigDict,
    Field,
    model_validator,
)

from lowdisc.errors import InvalidRequest
from lowdisc.integration.options import IntegralOptions
from lowdisc.model import Model, Request
from lowdisc.observations.values import Given, ProblemValues, Sample, Values
from lowdisc.points.design import Design, ResolvedDesign
from lowdisc.problems.models import AnyProblem, Problem

MAX_THRESHOLDS = 10_000


def _refuse_beside_surrogate(request: Request, allowed: set[str]) -> None:
    for name, field in type(request).model_fields.items():
        value = getattr(request, name)
        default = value is None if field.default is None else value == field.default
        if not default and name not in {"surrogate", "device", *allowed}:
            raise InvalidRequest(f"{name}: a surrogate has its own inputs and runs; leave out one of the two")


class IntegralRequest(IntegralOptions, Request):
    """The expected value of `values` on a `design`, of a built-in problem, or of a `surrogate`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"values": {"problem": {"name": "keister"}}, "dimension": 3, "abs_tol": 1e-5}]
        }
    )

    values: Values | None = None
    """Of shape [replications ×] n [× outputs]: a nested list, `{"array": id}` or `{"problem": {…}}`."""
    x: Given | None = None
    """The design's points as the user has them, row for row with `values`, in any order."""
    surrogate: str | None = Field(None, min_length=1, max_length=200)
    """The id of a surrogate, in place of the design and the values."""

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.surrogate is not None:
            _refuse_beside_surrogate(self, {"confidence", "abs_tol", "rel_tol"})
            return self
        if self.values is None:
            raise InvalidRequest("values: give them, or a surrogate")
        if self.x is not None and self.problem is not None:
            raise InvalidRequest("x: a built-in problem has no points of its own; leave it out")
        if self.design is None:
            if self.problem is None:
                raise InvalidRequest("design: give the design on which the values were computed")
            self.check_tolerance()
            self.problem.check_dimension(self.dimension or 1)
        if self.problem is not None:
            if self.surrogate_control is not None:
                raise InvalidRequest("surrogate_control: a problem has no residuals; give values")
            self.check_outputs(self.problem.outputs or 1)
        return self

    @property
    def problem(self) -> AnyProblem | None:
        return self.values.problem if isinstance(self.values, ProblemValues) else None

    @property
    def sample(self) -> Sample | None:
        """The design with its values, unless the stopping rule chooses the points."""
        if self.design is None:
            return None
        return Sample.model_construct(design=self.design, values=self.values, x=self.x)


DISTRIBUTION_DESIGN = {"generator": "sobol", "n": 1024, "seed": 0, "replications": 16}
"""The design of a call of `distribution` that gives none."""


class Thresholds(Model):
    """Where a CDF and a PDF are wanted."""

    t: tuple[float, ...] = Field(min_length=1, max_length=MAX_THRESHOLDS)


class DistributionRequest(Thresholds, Request):
    """The CDF and PDF of a surrogate's output, or of a problem's by preintegration over one variable."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "problem": {"name": "asian", "output": "average"},
                    "design": {
                        "generator": "sobol",
                        "n": 256,
                        "dimension": 12,
                        "seed": 1,
                        "replications": 16,
                    },
                    "t": [90, 100, 110],
                }
            ]
        }
    )

    problem: Problem | None = None
    design: Design | None = None
    """In the problem's dimension, with replications."""
    surrogate: str | None = Field(None, min_length=1, max_length=200)
    """The id of a surrogate with one output, in place of the problem and the design."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.surrogate is not None:
            _refuse_beside_surrogate(self, {"t"})
        elif self.problem is None or self.design is None:
            missing = "problem" if self.problem is None else "design"
            raise InvalidRequest(f"{missing}: give a problem and a design, or a surrogate")
        elif not self.problem.monotone:
            raise InvalidRequest(
                f"problem: preintegration needs a value that is monotone in a variable, and this "
                f"{self.problem.name} is not; take algebraic, asian, or elliptic with its mean over the "
                "whole domain, and a scale above 0"
            )
        return self


def check_replicated(design: ResolvedDesign) -> None:
    """Refuse a design whose replications give no standard error."""
    if (design.replications or 1) < 2:
        raise InvalidRequest("design.replications: standard errors need at least 2, and 16 is usual")
