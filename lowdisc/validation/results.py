"""The result of `validate`, and that of the test whether failed runs cluster."""

from typing import Any, Literal

from lowdisc.model import Model

Method = Literal["cross-validation", "new runs", "leave-one-out", "none"]
Grade = Literal["good", "rough", "poor", "unchecked"]


class Range(Model):
    """Some of an input's values. An end that is null is open."""

    input: str
    lower: float | None
    upper: float | None


class Failures(Model):
    """Whether the failed runs cluster in a region, which would bias every figure."""

    count: int
    clustered: bool
    p_value: float
    """At most the chance that random failures cluster as much."""
    region: tuple[Range, ...] = ()
    """Where they cluster."""
    runs_inside: int = 0
    failed_inside: int = 0


class OutputValidation(Model):
    """How well the surrogate knows one output."""

    output: int
    """Its number, from 0."""
    grade: Grade
    """By the lower of `explained` and `expected`: `good` from 95%, `rough` from 80%, and otherwise `poor`.
    Without held-out runs it is `poor` or `unchecked`."""
    explained: float | None
    """The share of the variance that is explained at the held-out runs, from 0 to 1. Null without such
    runs, or if the output never varies."""
    expected: float | None
    """The share that the fit itself expects at new points, if it has an estimate. Null beside `new runs`."""
    error: float | None
    """The root mean square of `predicted` − `observed`. It includes any noise."""
    observed: tuple[float, ...]
    """The values of the held-out runs."""
    predicted: tuple[float, ...]
    """What a surrogate that was not given them predicts."""
    sensitivity: dict[str, Any] | None
    """The Sobol' indices' `names`, `main` and `total`, as shares of all the variance. Their `main_interval`
    and `total_interval` allow for what is unexplained. Null if that is unknown, or past 2,048 inputs."""


class Validation(Model):
    """How well a surrogate predicts runs that it was not given."""

    method: Method
    description: str
    """How the runs were held out, or why none could be, in a sentence."""
    outputs: tuple[OutputValidation, ...]
    notes: tuple[str, ...]
    """A warning if the failed runs cluster in a region of the inputs."""
    mismatches: tuple[str, ...]
    """Where runs at the user's own points do not follow the inputs' distribution."""
