"""What a campaign answers with: its runs, and how far it is."""

from typing import Literal, Self

from pydantic import Field

from lowdisc.campaigns.ledger import Entry, RunState, State
from lowdisc.campaigns.settings import CampaignSettings
from lowdisc.model import Model


class Run(Model):
    """A run that is to be made.

    Example:
        >>> Run(run=0, x={"load": 7.1, "gap": 0.9}).x["load"]
        7.1
    """

    run: int
    """Its number, from 0."""
    x: dict[str, float]
    """Each input's value, in its own unit."""

    @classmethod
    def of(cls, entry: Entry, settings: CampaignSettings) -> Self:
        return cls(run=entry.run, x=dict(zip(settings.names, entry.x, strict=True)))

    def written(self, settings: CampaignSettings) -> dict[str, float]:
        """`x` as programs and tables get it: a whole value of a discrete input is an `int`."""
        return self.x | {
            one.name: int(self.x[one.name])
            for one in settings.inputs
            if one.values and self.x[one.name] % 1 == 0
        }


class RunRecord(Run):
    """A run, with what has become of it."""

    state: RunState
    """A run has `failed` if it lacks any output. A `planned` one is placed, and not yet handed out."""
    y: dict[str, float | None] | None
    """The outputs by name, or null until there is a result."""
    source: Literal["sequence", "placed", "added"]
    holder: str | None

    @classmethod
    def of(cls, entry: Entry, settings: CampaignSettings) -> Self:
        return cls(
            run=entry.run,
            x=dict(zip(settings.names, entry.x, strict=True)),
            state=entry.state,
            y=entry.y and dict(zip(settings.outputs, entry.y, strict=True)),
            source="sequence" if isinstance(entry.source, int) else entry.source,
            holder=entry.holder,
        )


class Status(Model):
    """How many runs a campaign has."""

    pending: int
    """Handed out, and not yet back."""
    done: int
    failed: int
    added: int
    """How many of the done and failed runs are the user's own."""
    recorded: int | None = Field(None, exclude_if=lambda value: value is None)
    """In the answer to some results: how many of them were not known already."""

    @classmethod
    def of(cls, state: State, recorded: int | None = None) -> Self:
        pending, done, failed = (state.counts[name] for name in ("pending", "done", "failed"))
        return cls(pending=pending, done=done, failed=failed, added=state.added, recorded=recorded)
