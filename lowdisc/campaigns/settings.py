"""What a campaign is made with, and what it can be asked. Nothing here loads Numba."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model, Request
from lowdisc.observations.upload import MAX_MAGNITUDE
from lowdisc.points.inputs import RUN_COLUMN, Inputs
from lowdisc.summaries.requests import MAX_LEVELS, SummaryOptions

MAX_OUTPUTS = 256
MAX_RUNS = 1 << 20
MAX_BATCH = 1 << 16
"""Of the runs in one call. `MAX_BATCH_NUMBERS` bounds them too."""
MAX_BATCH_NUMBERS = 1 << 21
"""Of the runs in one call, times the number of inputs and outputs."""

_Name = Annotated[str, Field(min_length=1, max_length=100)]
_Level = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]


def _listed(value: Any) -> Any:
    """One name or number stands for a list of one."""
    return [value] if isinstance(value, str | int | float) else value


_Levels = Annotated[tuple[_Level, ...], Field(max_length=MAX_LEVELS), BeforeValidator(_listed)]


class Goal(Model):
    """A probability to be found: that an output lies above, or below, a threshold.

    Example:
        >>> Goal(output="flow", threshold=200).side
        'above'
    """

    output: _Name | None = None
    """Needed only if there are several."""
    threshold: _Level
    side: Literal["above", "below"] = "above"
    """`above` is P(output > threshold), and `below` is P(output ≤ threshold)."""
    rel_tol: float = Field(0.1, gt=0)
    """The goal is met when the probability's interval lies within this share of the estimate."""
    pilot: int | None = Field(None, ge=4, le=MAX_RUNS)
    """Runs are placed once so many are done. By default 4 for each input, and at least 16."""


class CampaignSettings(Inputs):
    """A simulator's inputs and outputs, and the seed of its runs. They never change."""

    model_config = ConfigDict(
        json_schema_extra={
            "description": __doc__,
            "examples": [
                {
                    "name": "beam",
                    "inputs": [
                        {"name": "load", "unit": "kN", "distribution": "lognormal", "mean": 8, "sd": 2},
                        {"name": "span", "unit": "m", "distribution": "uniform", "lower": 3, "upper": 4},
                    ],
                    "outputs": ["moment"],
                    "seed": 1,
                }
            ],
        }
    )

    name: _Name = "campaign"
    """A label. Several campaigns may have the same."""
    outputs: Annotated[
        tuple[_Name, ...], Field(min_length=1, max_length=MAX_OUTPUTS), BeforeValidator(_listed)
    ]
    """Their names."""
    seed: int = Field(0, ge=0, lt=1 << 63)
    """It fixes the sequence of runs."""
    goal: Goal | None = None
    """With one, the runs after a pilot are placed where they decide its probability."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in (self.name, *self.outputs):
            if not name.isprintable() or name != name.strip():
                raise InvalidRequest(f"{name!r}: a name must be printable, with no blank at either end")
        if RUN_COLUMN in map(str.casefold, self.outputs):
            raise InvalidRequest(
                f"outputs: `{RUN_COLUMN}` is kept for the runs' numbers; choose another name"
            )
        name, count = Counter([*self.names, *self.outputs]).most_common(1)[0]
        if count > 1:
            raise InvalidRequest(f"outputs: `{name}` names two columns; each input and output needs its own")
        if self.goal and (self.goal.output or len(self.outputs) > 1):
            self.output_number(self.goal.output, "goal.output")
        return self

    def output_number(self, name: str | None, field: str) -> int:
        """The place of an output, from 0."""
        if name not in self.outputs:
            raise InvalidRequest(
                f"{field}: must be one of the outputs, {', '.join(self.outputs)}, not {name}"
            )
        return self.outputs.index(name)

    @property
    def goal_output(self) -> int:
        """The place of the output that the goal is about."""
        return self.outputs.index(self.goal.output) if self.goal and self.goal.output else 0

    @property
    def pilot(self) -> int:
        """How many runs must be done before any are placed for a goal."""
        return (self.goal and self.goal.pilot) or max(16, 4 * len(self.inputs))

    @property
    def largest_batch(self) -> int:
        """The most runs in one call."""
        return min(MAX_BATCH, MAX_BATCH_NUMBERS // (len(self.inputs) + len(self.outputs)))

    def distribution(self) -> dict[str, Any]:
        """The keywords that give a design or a fit these inputs."""
        return {"inputs": self.inputs} | ({"correlation": self.correlation} if self.correlation else {})


class RunsRequest(Model):
    """Which runs are to be handed out."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"count": 16}]})

    count: int = Field(1, ge=1)
    again: bool = False
    """Hand out runs that never came back, the oldest first, and no new ones. There may be none."""
    older_than: float = Field(0, ge=0)
    """With `again`: only runs that were last handed out at least so many seconds ago."""
    up_to: int | None = Field(None, ge=0)
    """Hand out fewer, or none, so that the campaign has no more runs than this. Added runs do not count."""
    place: bool = True
    """With false, a campaign that has a goal goes on with its sequence."""
    holder: _Name | None = None
    """A label for who has the runs, such as a machine's name."""

    @model_validator(mode="after")
    def _check_age(self) -> Self:
        if self.older_than and not self.again:
            raise InvalidRequest("older_than: belongs to `again`; give both or neither")
        return self


class LearnRequest(Request):
    """What a lattice for the further runs is to be learned from."""

    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    output: _Name | None = None
    """By default all outputs."""


class ReportRequest(Request):
    """Which figures a report is to have."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"quantiles": [0.5, 0.95], "thresholds": [50]}]}
    )

    quantiles: _Levels = (0.05, 0.5, 0.95)
    """Their probabilities."""
    thresholds: _Levels | dict[_Name, _Levels] = ()
    """Levels whose probability of being exceeded is wanted: one list, or lists by the outputs' names."""
    confidence: float = 0.95
    bins: int = 20
    """Of each histogram."""
    gain: bool = True
    """Whether to say what more runs would gain, which takes a second fit."""

    @model_validator(mode="after")
    def _check_figures(self) -> Self:
        parse(SummaryOptions, self.model_dump(include={"quantiles", "confidence", "bins"}))
        return self

    def summary_options(self, settings: CampaignSettings) -> SummaryOptions:
        """With a list of thresholds for each output. The goal's is among them."""
        given = self.thresholds
        named = given if isinstance(given, dict) else dict.fromkeys(settings.outputs, given)
        levels: list[tuple[float, ...]] = [()] * len(settings.outputs)
        for name, own in named.items():
            levels[settings.output_number(name, "thresholds")] = own
        if settings.goal and settings.goal.threshold not in levels[settings.goal_output]:
            levels[settings.goal_output] += (settings.goal.threshold,)
        return SummaryOptions.model_construct(
            quantiles=self.quantiles, thresholds=tuple(levels), confidence=self.confidence, bins=self.bins
        )
