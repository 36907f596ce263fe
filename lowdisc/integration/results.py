"""What integration finds. A field is one number for one output, and otherwise a list."""

from typing import Literal

from lowdisc.model import Model

Numbers = float | tuple[float, ...]


class Integral(Model):
    """An expected value, with an interval that should hold it with the probability `confidence`."""

    estimate: Numbers
    standard_error: Numbers
    lower: Numbers
    upper: Numbers
    confidence: float
    n: int
    """The points of one replication."""
    replications: int
    evaluations: int
    """n × replications."""
    converged: bool | None
    """Whether every output meets the tolerance; null if none was asked for."""
    method: Literal["replications", "bayesian"]
    generator: str
    periodization: str
    exact: float | None = None
    """A built-in problem's integral, where a formula gives it."""
    notes: tuple[str, ...] = ()
    """Why the interval was widened, or the tolerance not met."""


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
