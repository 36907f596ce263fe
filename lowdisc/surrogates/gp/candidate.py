"""A fitted model of one output, with what it takes to choose between several and to report one."""

from dataclasses import dataclass
from typing import Any

from lowdisc.surrogates.gp.summary import FitSummary
from lowdisc.surrogates.model.base import Surrogate


@dataclass(frozen=True)
class Candidate:
    model: Surrogate
    error: float
    """The root mean square to expect at new points."""
    freedom: float
    """Over the domain, that error averages to about error / √freedom."""
    fields: dict[str, Any]
    """Those of the result that describe the model."""
    summary: FitSummary | None = None
    """The integral and the indices, where the fit has given them."""
