"""The request of a validation. Nothing here loads Numba."""

from collections.abc import Sequence

from pydantic import ConfigDict, Field, NonNegativeInt

from lowdisc.errors import PastLimit
from lowdisc.model import Request
from lowdisc.problems.models import Problem
from lowdisc.summaries.requests import check_output

MAX_OUTPUTS = 256


class ValidationRequest(Request):
    """Check a stored surrogate against runs that it was not given."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"surrogate": "ID", "problem": {"name": "algebraic"}}]}
    )

    surrogate: str = Field(min_length=1, max_length=200)
    """The id of a surrogate."""
    outputs: tuple[NonNegativeInt, ...] | None = Field(None, min_length=1, max_length=MAX_OUTPUTS)
    """The outputs to judge, numbered from 0; by default all."""
    problem: Problem | None = None
    """The built-in problem that the surrogate stands for. It is evaluated at new points."""

    def chosen(self, outputs: int) -> Sequence[int]:
        """The outputs to judge, of so many."""
        if self.outputs is None and outputs > MAX_OUTPUTS:
            raise PastLimit(f"outputs: up to {MAX_OUTPUTS} are validated, not {outputs}; choose among them")
        check_output(max(self.outputs or [0]), outputs, "outputs")
        return self.outputs or range(outputs)
