"""What a job kind is: a function from a request to a resource."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from lowdisc.backend.devices import GPU_SIZE
from lowdisc.model import Device, Progress, Request
from workers.jobs import Order
from workers.roster import Need
from workers.store import Draft, Ref, Store

# About a second of a CPU. A wrong guess is cheap, since a quick worker hands on what takes long.
_QUICK_WORK = 1 << 28

SomeRequest = TypeVar("SomeRequest", bound=Request)


@dataclass(frozen=True)
class Context:
    """What a running job has beside its request, whose `device` is the worker's."""

    store: Store
    key: str
    """Equal for jobs that mean the same, so it can serve as the result's id."""
    inputs: dict[str, str]
    progress: Progress


@dataclass(frozen=True)
class Kind(Generic[SomeRequest]):
    name: str
    request: type[SomeRequest]
    version: int
    """Raising it stops the reuse of earlier results."""
    warm: Callable[[Device], None]
    """Compiles or loads the kernels, before the worker takes any job."""
    run: Callable[[SomeRequest, Context], Draft]

    def order(
        self,
        request: SomeRequest,
        meaning: Any,
        *,
        size: int,
        passes: int,
        memory: int,
        inputs: dict[str, str] | None = None,
        dependencies: tuple[Ref, ...] = (),
    ) -> Order:
        """An order for a job that makes about `passes` passes over arrays of `size` elements."""
        quick = size * passes <= _QUICK_WORK
        need = Need(device=request.device, memory=memory, faster_on_gpu=size >= GPU_SIZE, quick=quick)
        return Order(self.name, self.version, request, meaning, need, inputs or {}, dependencies)


KINDS: dict[str, Kind[Any]] = {}


def job_kind(
    name: str, request: type[SomeRequest], version: int, warm: Callable[[Device], None]
) -> Callable[[Callable[[SomeRequest, Context], Draft]], Kind[SomeRequest]]:
    def register(run: Callable[[SomeRequest, Context], Draft]) -> Kind[SomeRequest]:
        KINDS[name] = Kind(name, request, version, warm, run)
        return KINDS[name]

    return register
