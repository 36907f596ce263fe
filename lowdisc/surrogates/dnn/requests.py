"""The request for a neural surrogate."""

from typing import ClassVar, Self

from pydantic import ConfigDict, model_validator

from lowdisc.errors import InvalidRequest
from lowdisc.observations.values import Sample
from lowdisc.surrogates.dnn.options import DnnOptions
from lowdisc.surrogates.options import FitOptions
from lowdisc.surrogates.requests import SurrogateRequest


class DnnRequest(DnnOptions, SurrogateRequest):
    """A fully connected neural network."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "method": "dnn",
                    "design": {"generator": "lattice", "n": 512, "dimension": 50, "seed": 1},
                    "values": {"problem": {"name": "algebraic"}},
                }
            ]
        }
    )
    options_type: ClassVar[type[FitOptions]] = DnnOptions

    validation: Sample | None = None
    """Other points with their values, for the generalisation error. A built-in problem needs none."""

    @model_validator(mode="after")
    def _check_validation(self) -> Self:
        if self.design is not None and self.validation is not None and self.validation.design == self.design:
            raise InvalidRequest("validation.design: these are the training points; give it another seed")
        return self

    def options(self) -> FitOptions:
        """A built-in problem supplies `b` and `periodic`, where they are left out."""
        if (problem := self.problem) is None:
            return super().options()
        periodic = problem.law == "periodic" if self.periodic is None else self.periodic
        return super().options().model_copy(update={"b": self.b or problem.b, "periodic": periodic})
