"""How a kind of job is defined: as a function from a request to the resource that it stores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Any, Generic, TypeVar, cast

from lowdisc.backend.devices import GPU_SIZE
from lowdisc.common.cost import Cost
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Device, Progress, Request
from lowdisc_workers.jobs.records import QUICK_SECONDS, Need, Order
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store

SomeRequest = TypeVar("SomeRequest", bound=Request)

Warmer = Callable[[Device], None]
"""Loads the compiled kernels of one part of the library, so that the first job need not wait for them."""


# What any job takes, for the code that it loads, its request and its result.
_LEAST = Cost(seconds=0.01, memory=64 << 20)
_DESCRIPTION_LENGTH = 200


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
    outcomes: list[bytes | None] | None = None
    """What its parts returned. In a job that was stopped, None stands for each that had not."""

    def fan_out(self, orders: Sequence[Order]) -> list[bytes]:
        """Run these orders, of kinds made by `job_part`, on any workers, and return their results.

        The job gives up its worker here, and is run again from the top when the parts are done. So do
        little before this call, give it the same orders both times, and make it only once.
        """
        if orders and self.outcomes is None:
            raise FanOut(orders)
        return cast(list[bytes], self.outcomes or [])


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
    keep: Callable[[SomeRequest, JobContext], Draft | None]
    """What a job that the time limit has stopped has found, from its checkpoint or its parts' outcomes."""
    is_part: bool

    def order(
        self,
        request: SomeRequest,
        cache_key: Any,
        cost: Cost,
        description: str = "",
        *,
        inputs: dict[str, str] | None = None,
        dependencies: tuple[Ref, ...] = (),
        open_ended: bool = False,
        in_parts: bool = False,
    ) -> Order:
        """An order for a job of this kind.

        Args:
            request: What the worker will get.
            cache_key: JSON that is equal exactly for the requests with the same result.
            cost: Its `size` decides whether a GPU is faster, its `seconds` whether the job is small or too
                long, and its `memory` which workers can take it.
            description: What it works on, in one line for people.
            inputs: Ids from the URL, which become `JobContext.inputs`.
            dependencies: The stored resources that it reads. They cannot be deleted until it ends.
            open_ended: It runs until a tolerance is met, so its seconds are a guess.
            in_parts: It fans out, so the cost is that of its parts, and the job itself is small.
        """
        need = Need(
            device=request.device,
            memory=_LEAST.memory + cost.memory,
            thread_memory=cost.thread_memory,
            threads=cost.threads,
            faster_on_gpu=cost.size >= GPU_SIZE,
            quick=in_parts or cost.seconds <= QUICK_SECONDS,
            seconds=_LEAST.seconds + cost.seconds,
            open_ended=open_ended,
        )
        printable = "".join(one if one.isprintable() else " " for one in description)  # It has users' names.
        line = shorten(printable, _DESCRIPTION_LENGTH, placeholder=" …")
        return Order(self.name, self.version, request, cache_key, need, inputs or {}, dependencies, line)


KINDS: dict[str, Kind[Any]] = {}


def job_kind(
    name: str,
    request: type[SomeRequest],
    version: int,
    *warmers: Warmer,
    keep: Callable[[SomeRequest, JobContext], Draft | None] = lambda *_: None,
    is_part: bool = False,
) -> Callable[[Callable[[SomeRequest, JobContext], Draft]], Kind[SomeRequest]]:
    """A decorator that registers a function as the kind `name`. The arguments are the fields of `Kind`."""

    def register(run: Callable[[SomeRequest, JobContext], Draft]) -> Kind[SomeRequest]:
        KINDS[name] = Kind(name, request, version, warmers, run, keep, is_part)
        return KINDS[name]

    return register


def job_part(
    name: str, request: type[SomeRequest], version: int, *warmers: Warmer
) -> Callable[[Callable[[SomeRequest, JobContext], bytes]], Kind[SomeRequest]]:
    """As `job_kind`, for the parts of `JobContext.fan_out`. They return bytes, which only their job sees."""

    def register(run: Callable[[SomeRequest, JobContext], bytes]) -> Kind[SomeRequest]:
        def drafted(part: SomeRequest, context: JobContext) -> Draft:
            return Draft(Ref(name, context.key), {}, {DOCUMENT: run(part, context)})

        return job_kind(name, request, version, *warmers, is_part=True)(drafted)

    return register
