"""The result of `summarize`."""

from typing import Any, Literal, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.observations.columns import Columns
from lowdisc.observations.upload import MAX_MAGNITUDE

_FIGURES = ("mean", "sd", "quantiles", "exceedance", "non_exceedance", "histogram")


class Interval(Model):
    """An estimate, with the range that holds the true figure at the summary's `confidence`."""

    estimate: float
    lower: float
    upper: float
    """An end of ±1e150 says that the runs give no bound there."""

    @classmethod
    def around(cls, estimate: float, lower: float, upper: float, **more: float) -> Self:
        """With ends that are finite, and that enclose the estimate whatever the rounding."""
        lower, upper = max(min(lower, estimate), -MAX_MAGNITUDE), min(max(upper, estimate), MAX_MAGNITUDE)
        return cls(estimate=estimate, lower=lower, upper=upper, **more)


class Quantile(Interval):
    """The value that the output stays at or below with this `probability`."""

    probability: float


class Probability(Interval):
    """The probability that the output lies on one side of this `threshold`."""

    threshold: float


class Histogram(Model):
    """The probabilities of bins of equal width. A little probability lies outside them all."""

    edges: tuple[float, ...]
    probabilities: tuple[Interval, ...]
    """Of edges[i] < output ≤ edges[i + 1]. The first bin also has its lower edge."""


class OutputSummary(Model):
    """The distribution of one output."""

    output: int
    """Its number, from 0."""
    method: Literal["gp", "kernel", "trig", "dnn", "empirical"]
    """The kind of surrogate that gave the figures, or `empirical` for the values alone."""
    mean: Interval
    sd: Interval
    quantiles: tuple[Quantile, ...]
    exceedance: tuple[Probability, ...]
    """P(output > threshold), for each threshold."""
    non_exceedance: tuple[Probability, ...]
    """P(output ≤ threshold)."""
    histogram: Histogram
    notes: tuple[str, ...] = ()
    """What limits these figures, and what would improve them."""


class Summary(Model):
    """The distributions of the outputs. The figures of a single output are also the summary's own."""

    confidence: float
    runs: int
    """The simulator's runs behind it, failed ones included."""
    failed: int
    outputs: tuple[OutputSummary, ...]
    columns: Columns | None = None
    """For values from a file, what each of its columns was taken for."""

    @model_serializer(mode="wrap")
    def _repeat_single_output(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields: dict[str, Any] = dump(self)
        outputs = fields.get("outputs", ())
        return fields | ({name: outputs[0][name] for name in _FIGURES} if len(outputs) == 1 else {})

    @model_validator(mode="before")
    @classmethod
    def _drop_repeated(cls, fields: Any) -> Any:
        return {k: v for k, v in fields.items() if k not in _FIGURES} if isinstance(fields, dict) else fields

    @property
    def _single(self) -> OutputSummary:
        if len(self.outputs) > 1:
            raise InvalidRequest(f"this summary has {len(self.outputs)} outputs; take one, as in .outputs[0]")
        return self.outputs[0]

    @property
    def mean(self) -> Interval:
        """Of the only output."""
        return self._single.mean

    @property
    def sd(self) -> Interval:
        """Of the only output."""
        return self._single.sd

    @property
    def quantiles(self) -> tuple[Quantile, ...]:
        """Of the only output."""
        return self._single.quantiles

    @property
    def exceedance(self) -> tuple[Probability, ...]:
        """Of the only output."""
        return self._single.exceedance

    @property
    def non_exceedance(self) -> tuple[Probability, ...]:
        """Of the only output."""
        return self._single.non_exceedance

    @property
    def histogram(self) -> Histogram:
        """Of the only output."""
        return self._single.histogram
