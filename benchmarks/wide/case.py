"""What a part of the benchmark describes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.wide.bench import Bench

Call = Callable[[], object]
INTERFACES = ("library", "http", "client", "command")


class Seconds(float):
    """A call that returns this is given that time, in place of its own."""


@dataclass(frozen=True)
class Work:
    """The same work, done in each way that there is. Nothing may run until it is called."""

    library: Call | None = None
    http: Call | None = None
    client: Call | None = None
    command: Call | None = None
    peers: Mapping[str, Call] = field(default_factory=dict)
    floor: Call | None = None
    """The least that any program must do, such as the bare transforms."""
    note: Callable[[Mapping[str, float]], str] | None = None
    """Called last, with the seconds of each interface and peer that ran; for accuracy, say."""
    store: Call | None = None
    """Puts on the service what the calls there refer to. It is not timed."""


class Case(NamedTuple):
    name: str
    work: Callable[[Bench, int], Work]
    """The work at a size. What it does itself, to prepare, is not timed."""
    size: int
    other: int | None = None
    """A size about ten times larger or smaller, at which the first interface is timed for the growth."""
    quick: int | None = None
    """The size for `--quick`, if the lesser of those two is too large. With 0 the case is left out."""
