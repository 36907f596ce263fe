"""How a kind of job is defined: as a function from a request to the resource that it stores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from lowdisc.backend.devices import GPU_SIZE
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Device, Progress, Request
from lowdisc_workers.jobs.records import QUICK_WORK, Need, Order
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store

SomeRequest = TypeVar("SomeRequest", bound=Request)

Warmer = Callable[[Device], None]
"""Loads the compiled kernels of one part of the library, so that the first job need not wait for them."""


class FanOut(BaseException):
    """Raised by `fan_out` to stop a job until its parts are done. No `except Exception` catches it."""

    def __init__(self, orders: Sequence[Order]) -> None:
        self.orders = orders


@dataclass(frozen=True)
class JobContext:
    """What a job's function gets beside its request. The request's `device` is set to the worker's."""

    store: Store
    key: str
    """The hash of the order's cache key. Equal requests have the same, so it can serve as the result's id."""
    inputs: dict[str, str]
    """The order's ids from the URL."""
    progress: Progress
    checkpoints: Checkpoints = NO_CHECKPOINTS
    outcomes: list[bytes] | None = None
    """What its parts returned, once they all have."""

    def fan_out(self, orders: Sequence[Order]) -> list[bytes]:
        """Run these orders, of kinds made by `job_part`, on any workers, and return their results.

        The job gives up its worker here, and is run again from the top when the parts are done. So do
        little before this call, give it the same orders both times, and make it only once.
        """
        if orders and self.outcomes is None:
            raise FanOut(orders)
        return self.outcomes or []


@dataclass(frozen=True)
class Kind(Generic[SomeRequest]):
    """A registered kind of job: its request model, and the function that computes it."""

    name: str
    request: type[SomeRequest]
    version: int
    """Raising it stops the reuse of earlier results."""
    warmers: tuple[Warmer, ...]
    """A worker runs them when it starts, between its first jobs."""
    run: Callable[[SomeRequest, JobContext], Draft]

    def order(
        self,
        request: SomeRequest,
        cache_key: Any,
        *,
        size: int,
        passes: int,
        memory: int,
        inputs: dict[str, str] | None = None,
        dependencies: tuple[Ref, ...] = (),
    ) -> Order:
        """An order for a job of this kind.

        Args:
            request: What the worker will get.
            cache_key: JSON that is equal exactly for the requests with the same result.
            size: The elements of its main arrays, which decides whether a GPU is faster.
            passes: About how often it goes over them. With `size`, this decides whether the job is small.
            memory: The bytes that a worker must have for it.
            inputs: Ids from the URL, which become `JobContext.inputs`.
            dependencies: The stored resources that it reads. They cannot be deleted until it ends.
        """
        quick = size * passes <= QUICK_WORK
        need = Need(device=request.device, memory=memory, faster_on_gpu=size >= GPU_SIZE, quick=quick)
        work = max(1, size * passes)
        return Order(self.name, self.version, request, cache_key, need, inputs or {}, dependencies, work)


KINDS: dict[str, Kind[Any]] = {}


def job_kind(
    name: str, request: type[SomeRequest], version: int, *warmers: Warmer
) -> Callable[[Callable[[SomeRequest, JobContext], Draft]], Kind[SomeRequest]]:
    """A decorator that registers a function as the kind `name`. The arguments are the fields of `Kind`."""

    def register(run: Callable[[SomeRequest, JobContext], Draft]) -> Kind[SomeRequest]:
        KINDS[name] = Kind(name, request, version, warmers, run)
        return KINDS[name]

    return register


def job_part(
    name: str, request: type[SomeRequest], version: int, *warmers: Warmer
) -> Callable[[Callable[[SomeRequest, JobContext], bytes]], Kind[SomeRequest]]:
    """As `job_kind`, for the parts of `JobContext.fan_out`. They return bytes, which only their job sees."""

    def register(run: Callable[[SomeRequest, JobContext], bytes]) -> Kind[SomeRequest]:
        def drafted(part: SomeRequest, context: JobContext) -> Draft:
            return Draft(Ref(name, context.key), {}, {DOCUMENT: run(part, context)})

        return job_kind(name, request, version, *warmers)(drafted)

    return register
