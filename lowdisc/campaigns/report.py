"""A campaign's report. Nothing here loads Numba."""

from collections.abc import Callable
from typing import Any, Self

from pydantic import PrivateAttr

from lowdisc.campaigns.settings import Goal
from lowdisc.errors import NotFound
from lowdisc.model import Model
from lowdisc.summaries.results import OutputSummary, Probability
from lowdisc.surrogates.model.interface import BaseSurrogate
from lowdisc.validation.results import Failures


class Gain(Model):
    """What more runs would gain, if the surrogate's error goes on falling as it has."""

    fewer_runs: int
    error_at_fewer: float
    """The estimated error of a surrogate of the first `fewer_runs` runs."""
    more_runs: int
    error_at_more: float
    """The error to expect once there are `more_runs` in all."""


class OutputReport(OutputSummary):
    """One output's distribution, what it depends on, and how well the surrogate knows it."""

    estimated_error: float
    """The surrogate's root mean square error, in the output's unit."""
    sensitivity: dict[str, Any]
    """The Sobol' indices, as a fit reports them."""
    gain: Gain | None
    """Null if it was not asked for, or if there are too few runs to tell."""


class GoalReport(Goal):
    """How near a campaign is to its goal."""

    probability: Probability
    met: bool
    """Whether the interval lies within `rel_tol`, and runs lie on both sides of the threshold."""


class Report(Model):
    """What a campaign's runs say of its simulator. `print(report)` shows it as text."""

    name: str
    done: int
    failed: int
    confidence: float
    """Of every interval but those of the Sobol' indices, which have 95%."""
    surrogate: str | None
    """Its id on the service, or the path of its file. `model` is the surrogate itself."""
    outputs: dict[str, OutputReport]
    failures: Failures
    goal: GoalReport | None
    notes: tuple[str, ...]
    """What limits all the figures."""

    _load: Callable[[str], BaseSurrogate] | None = PrivateAttr(None)

    def opened_by(self, load: Callable[[str], BaseSurrogate]) -> Self:
        """This report, whose `model` comes from `load(surrogate)`."""
        self._load = load
        return self

    @property
    def model(self) -> BaseSurrogate:
        """The surrogate, which predicts all outputs in their order."""
        if self._load is None or self.surrogate is None:
            raise NotFound("this report does not know where its surrogate is; ask the campaign for it")
        return self._load(self.surrogate)

    def __str__(self) -> str:
        from lowdisc.campaigns.report_text import as_text

        return as_text(self.model_dump(mode="json"))
