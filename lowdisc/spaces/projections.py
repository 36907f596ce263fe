"""Projection-dependent weights: a weight for each listed group of coordinates."""

from collections.abc import Mapping
from math import log
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, NonNegativeFloat, StrictInt, model_validator

from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.spaces.weights import ExplicitWeights, Learned, LogWeights, Weights

MAX_PROJECTIONS = 100_000
MAX_COORDINATES = 32

Listed: TypeAlias = Mapping[tuple[int, ...], float]
"""log γ_u for each listed u whose weight is not 0. The coordinates of u ascend, and count from 0."""


class WeightedProjection(Model):
    """A group of coordinates, with its weight."""

    coordinates: tuple[Annotated[StrictInt, Field(ge=1)], ...] = Field(
        min_length=1, max_length=MAX_COORDINATES, fail_fast=True
    )
    """They count from 1, as the j of γ_j does."""
    weight: NonNegativeFloat


class Projections(Model):
    """Projection-dependent weights: γ_u is the listed weight of u, plus that of `base`."""

    type: Literal["projections"] = "projections"
    projections: tuple[WeightedProjection, ...] = Field(
        min_length=1, max_length=MAX_PROJECTIONS, fail_fast=True
    )
    base: ExplicitWeights | None = None
    """Weights for every u, to which the listed ones are added. By default 0."""

    @model_validator(mode="after")
    def _check_repeats(self) -> Self:
        seen = set()
        for one in self.projections:
            group = frozenset(one.coordinates)
            if len(group) < len(one.coordinates):
                raise ValueError(f"the projection {list(one.coordinates)} has a coordinate twice")
            if group in seen:
                raise ValueError(f"the projection {sorted(group)} is listed twice; give it one weight")
            seen.add(group)
        return self

    def logs(self, dimension: int) -> LogWeights:
        """The weights of `base` alone."""
        return self.base.logs(dimension) if self.base else LogWeights(np.full((dimension, 1), -np.inf))

    def listed(self, dimension: int) -> Listed:
        for one in self.projections:
            if max(one.coordinates) > dimension:
                raise InvalidRequest(
                    f"weights.projections: {list(one.coordinates)} lies beyond dimension = {dimension}"
                )
        weights = {tuple(sorted(j - 1 for j in one.coordinates)): one.weight for one in self.projections}
        return {u: log(weights[u]) for u in sorted(weights) if weights[u]}


RuleWeights = Annotated[Weights | Projections | Learned, Field(discriminator="type")]
"""The weights by which a rule can be constructed or evaluated."""
