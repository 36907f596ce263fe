"""A study of cost against error, for a hierarchy of models."""

from typing import Annotated, Literal, Self, get_args

from pydantic import ConfigDict, Field, model_validator

from lowdisc.common.validation import parse
from lowdisc.integration.multilevel.requests import Dimensions, MultilevelRequest
from lowdisc.model import Model, Request
from lowdisc.problems.models import Problem

CostMethod = Literal["multilevel_qmc", "single_level_qmc", "multilevel_mc"]
REFERENCE_FACTOR = 4
"""Unless the mean is known, it is estimated to the least tolerance over this."""


class CostOptions(Model):
    """What is compared, and how often."""

    tolerances: tuple[Annotated[float, Field(gt=0)], ...] = Field(min_length=1, max_length=16)
    """Each gives one point of each curve."""
    methods: tuple[CostMethod, ...] = Field(get_args(CostMethod), min_length=1, max_length=3)
    replications: int = Field(8, ge=2, le=256)
    """The independent runs over which the cost and the squared error are averaged."""
    seed: int = Field(0, ge=0, lt=1 << 48)
    exact: float | None = None
    """The mean in the limit, if it is known."""


class CostStudyRequest(CostOptions, Request):
    """The cost and the true error of multilevel QMC, single-level QMC and multilevel Monte Carlo."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "problem": {"name": "elliptic"},
                    "dimension": 8,
                    "tolerances": [3e-4, 1e-4],
                    "replications": 2,
                }
            ]
        }
    )

    problem: Problem
    dimension: Dimensions | None = None
    coarsest: int | None = None
    """These three are as for `POST /v1/multilevel`."""

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        self.levels()
        return self

    def levels(self) -> MultilevelRequest:
        """The hierarchy, at the least tolerance."""
        fields = self.model_dump(include={"problem", "dimension", "coarsest"}, exclude_none=True)
        return parse(MultilevelRequest, fields | {"abs_tol": min(self.tolerances), "device": self.device})
