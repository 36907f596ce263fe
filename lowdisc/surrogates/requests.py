"""The request for a fit: a method's options, and the sample that it is fitted to."""

from typing import Any, ClassVar, Self

from pydantic import ConfigDict, Field, model_validator

from lowdisc.errors import InvalidRequest
from lowdisc.model import Request
from lowdisc.observations.values import GradientSample, ProblemValues, Sample
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.dnn.options import DnnOptions
from lowdisc.surrogates.gp.families import MAX_FIDELITIES
from lowdisc.surrogates.gp.names import with_numbered_groups
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.interpolation.options import KernelOptions, TrigOptions
from lowdisc.surrogates.model.designs import with_default_generator, with_level_points
from lowdisc.surrogates.model.options import FitOptions


class SurrogateRequest(Sample, Request):
    """Fit a surrogate. A subclass also inherits its method's options, and `methods.py` lists it.

    A further field that is a `Sample` is checked, and kept from deletion, like the request's own.
    """

    options_type: ClassVar[type[FitOptions]]
    takes_failed_runs: ClassVar[bool] = True
    exports_runs: ClassVar[bool] = False
    """Whether an export may keep the runs, to be extended. An interpolant discloses them anyway."""

    method: str

    @model_validator(mode="before")
    @classmethod
    def _choose_generator(cls, fields: Any) -> Any:
        """Only for a built-in problem. Given values belong to the design that they were computed on."""
        if not isinstance(fields, dict):
            return fields
        values = fields.get("values")
        built_in = isinstance(values, ProblemValues) or (isinstance(values, dict) and "problem" in values)
        if built_in and "design" in fields:
            fields = fields | {"design": with_default_generator(fields["design"], fields.get("method"))}
        return with_level_points(fields)

    @property
    def problem(self) -> AnyProblem | None:
        """The built-in problem that gives the values, if one does."""
        return self.values.problem if isinstance(self.values, ProblemValues) else None

    def other_samples(self) -> dict[str, Sample]:
        """The fields that are samples of their own, such as a network's `validation`."""
        return {name: part for name, part in self if isinstance(part, Sample)}

    def cheaper_samples(self) -> dict[str, GradientSample]:
        """The runs of cheaper models, by their place in the request."""
        return {}

    def options(self) -> FitOptions:
        """The request without its data."""
        fields = {name: getattr(self, name) for name in self.options_type.model_fields}
        return self.options_type.model_construct(**fields)


class GpRequest(GpOptions, SurrogateRequest, GradientSample):
    """A Gaussian process. What is left out is chosen from the data."""

    options_type: ClassVar[type[FitOptions]] = GpOptions
    exports_runs: ClassVar[bool] = True

    fidelities: tuple[GradientSample, ...] | None = Field(None, max_length=MAX_FIDELITIES)
    """The runs of cheaper models of the same function, in any order. In place of its own `design`, one may
    have `n`, for so many points of this request's."""

    def cheaper_samples(self) -> dict[str, GradientSample]:
        return {f"fidelities[{i}]": one for i, one in enumerate(self.fidelities or ())}

    @model_validator(mode="before")
    @classmethod
    def _number_groups(cls, fields: Any) -> Any:
        return with_numbered_groups(fields) if isinstance(fields, dict) else fields


class KernelRequest(KernelOptions, SurrogateRequest):
    """The kernel interpolant for given weights."""

    options_type: ClassVar[type[FitOptions]] = KernelOptions
    takes_failed_runs: ClassVar[bool] = False
    exports_runs: ClassVar[bool] = True


class TrigRequest(TrigOptions, SurrogateRequest):
    """The Fourier series on a weighted hyperbolic cross. It needs a lattice."""

    options_type: ClassVar[type[FitOptions]] = TrigOptions
    takes_failed_runs: ClassVar[bool] = False
    exports_runs: ClassVar[bool] = True


class DnnRequest(DnnOptions, SurrogateRequest):
    """A fully connected neural network."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "method": "dnn",
                    "design": {"generator": "lattice2", "n": 512, "dimension": 50, "seed": 1},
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
