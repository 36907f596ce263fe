"""What a job kind is: a function from a request to a resource."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from lowdisc.backend.devices import GPU_SIZE
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Progress, Request
from lowdisc_workers.jobs.records import QUICK_WORK, Order
from lowdisc_workers.jobs.roster import Need
from lowdisc_workers.jobs.warming import Warmer
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store

SomeRequest = TypeVar("SomeRequest", bound=Request)


class Split(BaseException):
    """Ends a job's first run. Not an `Exception`, so that no job kind catches it."""

    def __init__(self, orders: Sequence[Order]) -> None:
        self.orders = orders


@dataclass(frozen=True)
class Context:
    """What a running job has beside its request, whose `device` is the worker's."""

    store: Store
    key: str
    """Equal for jobs that mean the same, so it can serve as the result's id."""
    inputs: dict[str, str]
    progress: Progress
    checkpoints: Checkpoints = NO_CHECKPOINTS
    outcomes: list[bytes] | None = None
    """What its parts returned, once they all have."""

    def fan_out(self, orders: Sequence[Order]) -> list[bytes]:
        """What these orders, of kinds made by `job_part`, return on any workers that suit them.

        The job gives up its worker here, and is run again from the top when the parts are done. So do
        little before this call, give it the same orders both times, and make it only once.
        """
        if orders and self.outcomes is None:
            raise Split(orders)
        return self.outcomes or []


@dataclass(frozen=True)
class Kind(Generic[SomeRequest]):
    name: str
    request: type[SomeRequest]
    version: int
    """Raising it stops the reuse of earlier results."""
    warmers: tuple[Warmer, ...]
    """A worker runs them when it starts, between its first jobs."""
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
        quick = size * passes <= QUICK_WORK
        need = Need(device=request.device, memory=memory, faster_on_gpu=size >= GPU_SIZE, quick=quick)
        work = max(1, size * passes)
        return Order(self.name, self.version, request, meaning, need, inputs or {}, dependencies, work)


KINDS: dict[str, Kind[Any]] = {}


def job_kind(
    name: str, request: type[SomeRequest], version: int, *warmers: Warmer
) -> Callable[[Callable[[SomeRequest, Context], Draft]], Kind[SomeRequest]]:
    def register(run: Callable[[SomeRequest, Context], Draft]) -> Kind[SomeRequest]:
        KINDS[name] = Kind(name, request, version, warmers, run)
        return KINDS[name]

    return register


def job_part(
    name: str, request: type[SomeRequest], version: int, *warmers: Warmer
) -> Callable[[Callable[[SomeRequest, Context], bytes]], Kind[SomeRequest]]:
    """As `job_kind`, for the parts of `Context.fan_out`. They return bytes, which only their job sees."""

    def register(run: Callable[[SomeRequest, Context], bytes]) -> Kind[SomeRequest]:
        def drafted(part: SomeRequest, context: Context) -> Draft:
            return Draft(Ref(name, context.key), {}, {DOCUMENT: run(part, context)})

        return job_kind(name, request, version, *warmers)(drafted)

    return register
