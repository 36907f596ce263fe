"""What every request and result has in common."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

Device = Literal["auto", "cpu", "gpu"]

Progress = Callable[[float], None]
"""Called often with the fraction done. It cancels the work by raising."""


def no_progress(fraction: float) -> None:
    """The default `Progress`, which ignores it."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a part of the work, which goes from `start` to `end` of the whole."""
    return lambda fraction: progress(start + fraction * (end - start))


STAGE: ContextVar[str | None] = ContextVar("stage", default=None)
"""What the work in this thread is doing, in a few words. A `Progress` may read it."""


def set_stage(text: str | None) -> None:
    STAGE.set(text)


class Checkpoints(Protocol):
    """Where long work keeps its state, as named NumPy arrays, so that it can resume on any device."""

    def load(self) -> Mapping[str, Any] | None:
        """What an earlier attempt at the same work last saved."""

    def due(self) -> bool:
        """Whether it is time to save. It costs a look at the clock."""

    def save(self, arrays: Mapping[str, Any]) -> None:
        """Replace what was saved, wholly or not at all."""


class _NoCheckpoints:
    def load(self) -> None:
        return None

    def due(self) -> bool:
        return False

    def save(self, arrays: Mapping[str, Any]) -> None:
        pass


NO_CHECKPOINTS: Checkpoints = _NoCheckpoints()


class Model(BaseModel):
    """An immutable value that refuses unknown fields and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Request(Model):
    """Work to be done: an HTTP body, a job's payload and a library argument."""

    device: Device = Field("auto", exclude=True)
    """Where to compute. It is no part of the request's cache key, so dumps leave it out."""

    def cache_key(self) -> dict[str, Any]:
        """JSON that is equal for requests with the same result, however they are spelled."""
        return self.model_dump(mode="json")
