"""The results of `integrate` and `distribution`."""

from typing import Literal, Self

from lowdisc.model import Model
from lowdisc.observations.columns import Columns

Numbers = float | tuple[float, ...]


class Ratio(Model):
    """The quotient of two outputs' integrals, with its interval."""

    estimate: float
    lower: float
    upper: float
    """The ends are ±1e150 if the denominator's interval holds 0."""


class Integral(Model):
    """An expected value, with an interval that should hold it with the probability `confidence`.

    The first four fields are numbers for one output, and otherwise have one number for each output.
    """

    estimate: Numbers
    standard_error: Numbers
    """Of the estimate, by the method alone. The interval also has the safeguards' allowances."""
    lower: Numbers
    upper: Numbers
    """The interval need not be symmetric. An end of ±1e150 says that the values give no bound there."""
    confidence: float
    n: int
    """The points of one replication."""
    replications: int
    evaluations: int
    """n × replications, and with `expensive` also the runs that the surrogate was fitted to."""
    converged: bool | None
    """Whether every output and ratio meets its tolerance; null if none was asked for."""
    method: Literal["replications", "bayesian", "surrogate"]
    generator: str
    periodization: str
    covariance: tuple[tuple[float, ...], ...] | None = None
    """Of the outputs' estimates, for up to 128 outputs. Its diagonal is the square of `standard_error`."""
    ratios: tuple[Ratio, ...] | None = None
    """One for each pair in the request's `ratios`."""
    controlled: tuple[bool, ...] | None = None
    """With `expensive`, once there is a surrogate: for each output, whether it is a control variate."""
    columns: Columns | None = None
    """For values from a file, what each of its columns was taken for."""
    exact: float | None = None
    """A built-in problem's integral, where a formula gives it."""
    notes: tuple[str, ...] = ()
    """Why the interval was widened, or the tolerance not met."""

    def with_note(self, note: str) -> Self:
        """A copy with one more note."""
        return self.model_copy(update={"notes": (*self.notes, note)})


class Step(Model):
    """An integral as it stood after some of its evaluations."""

    evaluations: int
    estimate: Numbers
    lower: Numbers
    upper: Numbers


class Distribution(Model):
    """The distribution of a value X, at each threshold."""

    t: tuple[float, ...]
    cdf: tuple[float, ...]
    """P(X ≤ t)."""
    pdf: tuple[float, ...]
    cdf_standard_error: tuple[float, ...]
    pdf_standard_error: tuple[float, ...]
    n: int
    replications: int
