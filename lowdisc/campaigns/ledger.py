"""What a campaign stores, and the interface of the places where it can: a folder, or the service's Redis.

Every change has a revision number. A run keeps each result that it was given with its revision, so the
campaign can be read as it stood at any revision while others go on writing.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from lowdisc.campaigns.settings import MAX_RUNS, CampaignSettings
from lowdisc.generators import Lattice
from lowdisc.model import Model
from lowdisc.points.design import Design

Answer = TypeVar("Answer")
RunState = Literal["planned", "pending", "done", "failed"]
Outputs = list[float | None]
"""One value for each output, or None where the run gave none."""


class Entry(NamedTuple):
    """One run, as it is stored."""

    run: int
    x: list[float]
    source: int | Literal["placed", "added"]
    """The number of the stage whose next point it was, or else where it came from."""
    created: int
    """The revision that made it."""
    handed_at: float = 0.0
    """When it was last handed out, in seconds since 1970. 0 for a placed run that is still waiting."""
    holder: str | None = None
    results: Sequence[tuple[int, Outputs]] = ()
    """Each with its revision. The last one counts."""
    key: str | None = None
    """Makes an added or a placed run known if it comes a second time."""

    @property
    def y(self) -> Outputs | None:
        return self.results[-1][1] if self.results else None

    @property
    def state(self) -> RunState:
        if self.y is None:
            return "pending" if self.handed_at else "planned"
        return "failed" if None in self.y else "done"

    def to_json(self) -> dict[str, Any]:
        """Without the fields that have their defaults. `Entry(**fields)` reads it."""
        return {name: value for name, value in self._asdict().items() if value or name in self._fields[:4]}


class DesignStage(Model):
    """A sequence of points that runs are taken from, in its order."""

    generator: Literal["sobol"] | Lattice = "sobol"
    """Scrambled Sobol' points, or a shifted lattice that was learned from earlier runs."""
    seed: int
    used: int = 0
    """How many of its points are runs."""

    def design(self, settings: CampaignSettings, start: int, count: int) -> Design:
        """These rows, within the least power of 2 that holds them."""
        n = min(1 << (start + count - 1).bit_length(), MAX_RUNS)
        return Design(
            generator=self.generator, n=n, start=start, count=count, seed=self.seed, **settings.distribution()
        )


class State(Model):
    """All that a campaign stores beside its settings and its runs."""

    revision: int = 0
    results_revision: int = 0
    """The last revision that changed a result."""
    stages: tuple[DesignStage, ...]
    """New runs come from the last."""
    counts: dict[RunState, int] = {"planned": 0, "pending": 0, "done": 0, "failed": 0}  # noqa: RUF012
    added: int = 0
    """How many of the runs are the user's own."""

    @classmethod
    def first(cls, settings: CampaignSettings) -> "State":
        return cls(stages=(DesignStage(seed=settings.seed),))

    @property
    def total(self) -> int:
        """The runs are numbered from 0 to one less."""
        return sum(self.counts.values())


class View(Protocol):
    """A campaign at one moment. Each call costs in proportion to what it returns."""

    @property
    def state(self) -> State: ...

    def entries(self, runs: Sequence[int]) -> list[Entry]:
        """The runs with these numbers, which must exist."""

    def find(self, keys: Sequence[str]) -> list[int | None]:
        """The number of the run that has each `Entry.key`, if one has."""

    def unfinished(self, count: int, earliest: float, latest: float) -> list[int]:
        """Up to `count` runs without a result whose `handed_at` is in this range, the oldest first."""


@dataclass(frozen=True)
class Change:
    """A new state, with the runs that are new or different in it."""

    state: State
    entries: list[Entry] = field(default_factory=list)


class Ledger(Protocol):
    """Where one campaign is stored. Several threads and processes may use it at once."""

    @property
    def settings(self) -> CampaignSettings: ...

    def transact(self, decide: Callable[[View], tuple[Change | None, Answer]]) -> Answer:
        """Store the change that `decide` makes of a view, wholly and durably, and return its answer.

        No other change comes between the two. `decide` may be called more than once.
        """

    def scan(self) -> Iterable[Entry]:
        """Every run that existed when this was called, in any order, and perhaps some later ones."""


def as_of(entries: Iterable[Entry], revision: int) -> list[Entry]:
    """The runs in their order, with only the results that they had at this revision."""
    known = sorted((entry for entry in entries if entry.created <= revision), key=lambda entry: entry.run)
    return [entry._replace(results=[one for one in entry.results if one[0] <= revision]) for entry in known]
