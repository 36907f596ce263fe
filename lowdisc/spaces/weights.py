"""The weights γ_u of a function space, as users write them and as the algorithms read them."""

from dataclasses import dataclass
from functools import reduce
from math import lgamma
from operator import or_
from typing import Annotated, Any, Literal, Self

import numpy as np
import numpy.typing as npt
from pydantic import Discriminator, Field, NonNegativeFloat, Tag, model_validator

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model

MAX_DEGREE = 8


@np.errstate(divide="ignore")
def log(values: npt.ArrayLike) -> Floats:
    """The logarithm, quietly −inf at 0."""
    return np.asarray(np.log(np.asarray(values, dtype=float)))


class PowerLaw(Model):
    """The sequence scale · j^−decay, for j = 1, 2, …"""

    scale: NonNegativeFloat = 1
    decay: float = Field(ge=-100, le=100)


class Factorials(Model):
    """Γ_ℓ = ((ℓ + offset)!)^factorial_power, for ℓ = 1, 2, …"""

    factorial_power: float = Field(ge=-100, le=100)
    offset: int = Field(0, ge=0, le=1000)


def _shape(value: Any) -> str:
    return "formula" if isinstance(value, dict | Model) else "list"


_Numbers = Annotated[tuple[NonNegativeFloat, ...], Field(min_length=1, fail_fast=True)]
Sequence = Annotated[
    Annotated[_Numbers, Tag("list")] | Annotated[PowerLaw, Tag("formula")], Discriminator(_shape)
]
OrderFactors = Annotated[
    Annotated[_Numbers, Tag("list")] | Annotated[Factorials, Tag("formula")], Discriminator(_shape)
]


def _require_terms(name: str, count: int, dimension: int) -> None:
    if count < dimension:
        raise InvalidRequest(
            f"weights.{name} has {count} terms, but dimension is {dimension}; give one for each dimension"
        )


def log_sequence(sequence: Sequence, dimension: int, name: str) -> Floats:
    """The logarithms of the first `dimension` terms of the field `name`."""
    if isinstance(sequence, PowerLaw):
        return log(sequence.scale) - sequence.decay * log(np.arange(1, dimension + 1))
    _require_terms(name, len(sequence), dimension)
    return log(sequence[:dimension])


def _log_order(order: OrderFactors, highest: int) -> Floats:
    if isinstance(order, Factorials):
        terms = [order.factorial_power * lgamma(ell + order.offset + 1) for ell in range(1, highest + 1)]
        return np.array([0.0, *terms])
    return log(np.trim_zeros([1.0, *order[:highest]], "b"))


@dataclass(frozen=True)
class LogWeights:
    """Any weights in the SPOD form that the algorithms read, in logarithms, since 171! overflows.

    γ_u = Σ_{ν ∈ {1..σ}^u} Γ_|ν| Π_{j∈u} γ_{j,ν_j}
    """

    gamma: Floats
    """log γ_{j,ν}, of shape (dimension, σ)."""
    order: Floats | None = None
    """log Γ_0, log Γ_1, … up to the last that is not zero; None for product weights."""

    def vanish(self) -> bool:
        """Whether γ_u = 0 for every non-empty u."""
        orders = 1  # Bit ℓ is set if some term has order ℓ.
        for present in np.isfinite(self.gamma).tolist():
            orders = reduce(or_, (orders << nu for nu, there in enumerate(present, 1) if there), orders)
        if self.order is None:
            return orders == 1
        return not any(orders >> ell & 1 for ell in np.flatnonzero(np.isfinite(self.order))[1:].tolist())


class Product(Model):
    """Product weights, γ_u = Π_{j∈u} γ_j."""

    type: Literal["product"] = "product"
    gamma: Sequence

    def logs(self, dimension: int) -> LogWeights:
        return LogWeights(log_sequence(self.gamma, dimension, "gamma")[:, None])


class OrderDependent(Model):
    """Order-dependent weights, γ_u = Γ_|u|."""

    type: Literal["order_dependent"] = "order_dependent"
    order: OrderFactors

    def logs(self, dimension: int) -> LogWeights:
        return LogWeights(np.zeros((dimension, 1)), _log_order(self.order, dimension))


class Pod(Model):
    """Product and order-dependent weights, γ_u = Γ_|u| Π_{j∈u} γ_j."""

    type: Literal["pod"] = "pod"
    gamma: Sequence
    order: OrderFactors

    def logs(self, dimension: int) -> LogWeights:
        gamma = log_sequence(self.gamma, dimension, "gamma")
        return LogWeights(gamma[:, None], _log_order(self.order, dimension))


class Spod(Model):
    """Smoothness-driven POD weights, γ_u = Σ_ν Γ_|ν| Π_{j∈u} γ_{j,ν_j}."""

    type: Literal["spod"] = "spod"
    gamma: tuple[Annotated[_Numbers, Field(max_length=MAX_DEGREE)], ...] = Field(fail_fast=True)
    """For each dimension j, the list γ_{j,1}, γ_{j,2}, …"""
    order: OrderFactors

    def logs(self, dimension: int) -> LogWeights:
        _require_terms("gamma", len(self.gamma), dimension)
        rows = self.gamma[:dimension]
        degree = max(map(len, rows))
        gamma = log([row + (0.0,) * (degree - len(row)) for row in rows])
        return LogWeights(gamma, _log_order(self.order, degree * dimension))


class Regularity(Model):
    """The weights that theory prescribes for a random field whose terms have sizes b_j."""

    type: Literal["regularity"] = "regularity"
    model: Literal["affine", "periodic", "lognormal"]
    b: Sequence
    p: float | None = Field(None, gt=0, lt=1)
    """An exponent with Σ b_j^p < ∞. Left out, it is taken from the decay of b."""
    lambda_: float | None = Field(None, gt=0, le=1, alias="lambda", exclude_if=lambda given: given is None)
    """The exponent of the CBC bound that the weights are fitted to. Left out, it follows from p."""
    goal: Literal["integration", "approximation", "dnn"] = "integration"
    serendipitous: bool = False
    """For periodic approximation: product weights in place of the SPOD weights of the proof."""
    norm: Literal["hilbert", "supremum"] = "hilbert"
    """For the periodic model: `supremum` proves the rate 1/p, but errs more at practical n."""

    model_config = Model.model_config | {"serialize_by_alias": True, "validate_by_name": True}


class Learned(Model):
    """Product weights from a surrogate's Sobol' indices, for inputs in any order of importance."""

    type: Literal["learned"] = "learned"
    surrogate: str | None = Field(None, min_length=1, max_length=200)
    """The id of a `gp`. The library and the client also take the surrogate itself."""
    output: int | None = Field(None, ge=0)
    """The output to learn from, numbered from 0. By default all of them."""
    gamma: _Numbers | None = None
    """The weights, in place of `surrogate`. A constructed generator's request shows them."""

    @model_validator(mode="before")
    @classmethod
    def _learn(cls, fields: Any) -> Any:
        surrogate = fields.get("surrogate") if isinstance(fields, dict) else None
        if not hasattr(surrogate, "learned_weights"):
            return fields
        checked = cls.model_validate(fields | {"surrogate": "given"})
        return dict(surrogate.learned_weights(checked.output))  # type: ignore[union-attr]

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.surrogate is None) == (self.gamma is None) or (self.gamma and self.output is not None):
            raise ValueError(
                "give either a surrogate, perhaps with its output, or the gamma learned from one"
            )
        return self

    def known_gamma(self) -> tuple[float, ...]:
        if self.gamma is None:
            raise InvalidRequest(
                "weights.surrogate: only a service knows an id; without one, give the surrogate itself"
            )
        return self.gamma

    def logs(self, dimension: int) -> LogWeights:
        """Until the surrogate is read, equal weights stand in, so that a request can be checked."""
        gamma = self.gamma or (1 / dimension,) * dimension
        if len(gamma) < dimension:
            raise InvalidRequest(f"dimension: the surrogate has {len(gamma)} inputs, not {dimension}")
        return LogWeights(log(gamma[:dimension])[:, None])


_Explicit = Product | OrderDependent | Pod | Spod
"""Each has its own `type`, and a method `logs` from the dimension to `LogWeights`."""
ExplicitWeights = Annotated[_Explicit, Field(discriminator="type")]
Weights = Annotated[_Explicit | Regularity, Field(discriminator="type")]
