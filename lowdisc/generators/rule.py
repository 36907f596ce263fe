"""Rules: generators that are given by a vector or by matrices, and so can be stored and exchanged."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator, model_validator

from lowdisc.errors import InvalidRequest
from lowdisc.generators.base import BaseGenerator
from lowdisc.spaces.requests import MAX_DIMENSION, GeneratorRequest


class Rule(BaseGenerator):
    """A generator for one n, or for a range of powers of 2, with what is known of its quality."""

    n: int = Field(ge=2)
    """The number of points."""
    n_min: int | None = Field(None, ge=1)
    """If set, every power of 2 from here to `n` is served; otherwise `n` alone."""
    dimension: int = Field(ge=1, le=MAX_DIMENSION)

    criterion_value: float | None = None
    """What CBC minimised. This and the fields below are known only for a constructed generator."""
    criterion_by_dimension: tuple[float, ...] | None = None
    """The criterion of the first 1, 2, … coordinates."""
    error_bound: float | None = None
    """The worst-case error that `criterion_value` implies."""
    theoretical_bound: float | None = None
    """What theory guarantees for `criterion_value`, where it guarantees anything."""
    loss_by_level: dict[int, float] | None = None
    """Embedded rules: for each n, the square root of the criterion over that of CBC for this n alone."""
    request: GeneratorRequest | None = None

    point_fields: ClassVar[frozenset[str]] = BaseGenerator.point_fields | {"n_min"}

    @field_validator("request", mode="wrap")
    @classmethod
    def _check_once(cls, request: Any, check: ValidatorFunctionWrapHandler) -> Any:
        """Pydantic would run a request's own checks again, and they compute all its weights."""
        return request if isinstance(request, GeneratorRequest) else check(request)

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if self.n_min is not None and (
            self.n.bit_count() + self.n_min.bit_count() > 2 or self.n_min > self.n
        ):
            raise ValueError(f"n_min = {self.n_min} and n = {self.n} must be powers of 2 with n_min ≤ n")
        return self

    @classmethod
    def from_stored(cls, document: Mapping[str, Any]) -> Self:
        """A rule from its own JSON, unchecked: what was stored stays readable, whatever is refused later."""
        fields = {name: _as_tuples(value) for name, value in document.items() if name != "request"}
        if losses := fields.get("loss_by_level"):
            fields["loss_by_level"] = {int(n): loss for n, loss in losses.items()}
        if request := document.get("request"):
            with suppress(ValidationError):  # A request that this version would refuse is left out.
                fields["request"] = GeneratorRequest.model_validate(request)
        return cast(Self, cls.model_construct(**fields))

    @property
    def doubles_from(self) -> int | None:
        return self.n_min

    @property
    def built_for(self) -> GeneratorRequest | None:
        return self.request

    @property
    def why_fixed(self) -> str:
        return f"it was built for n = {self.n} alone"

    def size_for(self, rows: int) -> int:
        return 1 << (rows - 1).bit_length()

    def check_size(self, n: int) -> None:
        super().check_size(n)
        if n == self.n:
            return
        if self.n_min is None:
            raise InvalidRequest(
                f"n: this generator was built for n = {self.n} alone, not {n}; "
                "construct one for that n, or take some of its rows with count"
            )
        if n.bit_count() > 1 or n < self.n_min:
            enough = max(self.n_min, self.size_for(n))
            raise InvalidRequest(
                f"n: this generator serves the powers of 2 from {self.n_min} to {self.n}, not {n}; "
                f"ask for n={enough}, with count={n} if only that many rows will do"
            )


def _as_tuples(value: Any) -> Any:
    """A JSON vector or matrix as tuples; anything else as it is."""
    if not isinstance(value, list):
        return value
    return tuple(map(tuple, value) if value and isinstance(value[0], list) else value)


class VectorRule(Rule):
    """A rule that is given by a generating vector `z`, which can be constructed component by component."""

    if TYPE_CHECKING:  # Each kind declares the field, with its own description.
        z: tuple[int, ...]

    @classmethod
    @abstractmethod
    def placeholder(cls, request: GeneratorRequest, base: Self | None = None) -> Self:
        """The rule that `request` will give, but with every component 1. `base` is the rule it extends.

        A design can be checked against it before the search has run.
        """

    def with_components(self, z: Sequence[int], **quality: Any) -> Self:
        """This rule with another generating vector, and the fields that tell its quality."""
        return self.model_validate(dict(self) | quality | {"z": z})

    @property
    def number_count(self) -> int:
        return len(self.z)

    def check_extension(self, request: GeneratorRequest) -> None:
        """Raise `InvalidRequest` unless `request`, which is for this kind, can add components to it."""
        if self.dimension >= request.dimension:
            raise InvalidRequest(f"dimension must exceed the {self.dimension} of the generator to extend")
        if self.n != request.n:
            raise InvalidRequest(f"n must be {self.n}, that of the generator to extend")
