"""What every request and result has in common."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Device = Literal["auto", "cpu", "gpu"]

Progress = Callable[[float], None]
"""Called often with the fraction done. It cancels the work by raising."""


def no_progress(fraction: float) -> None:
    """The default `Progress`, which ignores it."""


class Model(BaseModel):
    """An immutable value that refuses unknown fields and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Request(Model):
    """Work to be done: an HTTP body, a job's payload and a library argument."""

    device: Device = Field("auto", exclude=True)
    """Where to compute. It is no part of the request's meaning, so dumps leave it out."""

    def meaning(self) -> dict[str, Any]:
        """JSON that is equal for requests with the same result, however they are spelled."""
        return self.model_dump(mode="json")
