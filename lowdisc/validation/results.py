"""The result of `validate`."""

from typing import Any, Literal

from lowdisc.model import Model

Method = Literal["cross-validation", "new runs", "leave-one-out", "none"]
Grade = Literal["good", "rough", "poor", "unchecked"]


class OutputValidation(Model):
    """How well the surrogate knows one output."""

    output: int
    """Its number, from 0."""
    grade: Grade
    """`good` from 95% explained and `rough` from 80%. Without held-out runs, `poor` or `unchecked`."""
    explained: float | None
    """The share of the variance, from 0 to 1: the lower of what the held-out runs show and what the fit
    expects. Null if neither is known, or if the output never varies."""
    error: float | None
    """The root mean square of `predicted` − `observed`. It includes any noise."""
    estimated_error: float | None
    """The error at new points that the fit itself expects."""
    observed: tuple[float, ...]
    """The values of the held-out runs."""
    predicted: tuple[float, ...]
    """What a surrogate that was not given them predicts."""
    sensitivity: dict[str, Any] | None
    """The Sobol' indices' `names`, `main` and `total`: the surrogate's own, times `explained`. Their
    `main_interval` and `total_interval` allow for the rest. Null if `explained` is, or past 2,048 inputs."""


class Validation(Model):
    """How well a surrogate predicts runs that it was not given."""

    method: Method
    description: str
    """How the runs were held out, or why none could be, in a sentence."""
    outputs: tuple[OutputValidation, ...]
    notes: tuple[str, ...]
    """Where runs at the user's own points do not follow the inputs' distribution."""
