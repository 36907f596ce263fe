"""The rules of a campaign: how runs are handed out, and which results are taken. They hold for any ledger.

Each call is one transaction, which costs in proportion to its own runs. If it raises, nothing has changed.
"""

from collections.abc import Sequence
from math import isclose
from time import time as now
from typing import Any

import numpy as np

from lowdisc.campaigns.answers import Run, RunRecord, Status
from lowdisc.campaigns.ledger import Change, DesignStage, Entry, Ledger, Outputs, State, View
from lowdisc.campaigns.results import check_points, read_added, read_results
from lowdisc.campaigns.settings import MAX_RUNS, CampaignSettings, RunsRequest
from lowdisc.common.arrays import Floats
from lowdisc.errors import Conflict, InvalidRequest, PastLimit
from lowdisc.generators import Lattice
from lowdisc.observations.upload import Upload
from lowdisc.observations.values import fingerprint, to_lists

MAX_CORRECTIONS = 100
"""Of one run."""
MAX_LATTICES = 8
MAX_PLACED = 256
"""At a time."""

# A spreadsheet keeps 15 digits, so a result that has been through one is still the same.
_SAME = 1e-13


class PlacementDue(Exception):
    """The next runs must first be placed: `analysis.place` computes them, and `plan` stores them."""

    def __init__(self, state: State, count: int) -> None:
        self.state, self.count = state, count


class _Draft:
    """Collects a change, and keeps the counts in step with it."""

    def __init__(self, view: View) -> None:
        self.state, self.revision, self.total = view.state, view.state.revision + 1, view.state.total
        self.counts, self.entries = dict(view.state.counts), dict[int, Entry]()

    def create(self, x: list[float], source: Any, **fields: Any) -> Entry:
        if self.total == MAX_RUNS:
            raise PastLimit(f"a campaign may have {MAX_RUNS:,} runs; start another, with another seed")
        entry = self.entries[self.total] = Entry(self.total, x, source, self.revision, **fields)
        self.counts[entry.state] += 1
        self.total += 1
        return entry

    def update(self, old: Entry, **fields: Any) -> Entry:
        new = self.entries[old.run] = old._replace(**fields)
        self.counts[old.state] -= 1
        self.counts[new.state] += 1
        return new

    def change(self, **fields: Any) -> Change | None:
        if not self.entries:
            return None
        state = self.state.model_copy(update={"revision": self.revision, "counts": self.counts, **fields})
        return Change(state, list(self.entries.values()))


def check_settings(settings: CampaignSettings) -> None:
    """Refuse inputs from which no run can be made, before they are stored."""
    State.first(settings).stages[0].design(settings, 0, 1).points()


def _check_batch(settings: CampaignSettings, count: int, field: str) -> None:
    if count > settings.largest_batch:
        raise PastLimit(
            f"{field}: this campaign takes {settings.largest_batch:,} runs in one call, not {count:,}; "
            "make several calls"
        )


def _next_points(settings: CampaignSettings, stage: DesignStage, count: int) -> list[list[float]]:
    if stage.used + count > MAX_RUNS:
        raise PastLimit(f"a campaign may have {MAX_RUNS:,} runs; start another, with another seed")
    return list(stage.design(settings, stage.used, count).points().tolist())


def ask(ledger: Ledger, request: RunsRequest) -> list[Run]:
    """Hand out runs.

    Raises:
        PlacementDue: The campaign has a goal, its pilot is done, and too few placed runs are waiting.
    """
    settings = ledger.settings
    _check_batch(settings, request.count, "count")

    def decide(view: View) -> tuple[Change | None, list[Entry]]:
        state, draft, moment = view.state, _Draft(view), now()
        handed: dict[str, Any] = {"handed_at": moment, "holder": request.holder}
        count, stages = request.count, state.stages
        if request.again:
            runs = view.unfinished(count, 1, moment - request.older_than if request.older_than else np.inf)
            count = 0
        else:
            if request.up_to is not None:
                count = min(count, request.up_to - (state.total - state.counts["planned"] - state.added))
            waiting = min(count, state.counts["planned"]) if request.place else 0
            runs = view.unfinished(waiting, 0, 0) if waiting > 0 else []
            count -= len(runs)
        entries = [draft.update(entry, **handed) for entry in view.entries(sorted(runs))]
        if count > 0:
            if request.place and settings.goal and state.counts["done"] >= settings.pilot:
                if count > MAX_PLACED:
                    raise PastLimit(
                        f"count: up to {MAX_PLACED} runs are placed at a time, not {count}; "
                        "ask for fewer, or without `place` for more of the sequence"
                    )
                raise PlacementDue(state, count)
            points = _next_points(settings, stages[-1], count)
            entries += [draft.create(x, len(stages) - 1, **handed) for x in points]
            stages = (*stages[:-1], stages[-1].model_copy(update={"used": stages[-1].used + count}))
        return draft.change(stages=stages), entries

    return [Run.of(entry, settings) for entry in ledger.transact(decide)]


def plan(ledger: Ledger, points: Floats, revision: int) -> None:
    """Store runs that were placed as of `revision`, for `ask` to hand out. Doing so twice is harmless."""
    keys = [f"placed-{revision}-{row}" for row in range(len(points))]

    def decide(view: View) -> tuple[Change | None, None]:
        draft = _Draft(view)
        # Another placement from the same runs has chosen much the same points.
        if view.find(keys[:1]) == [None]:
            for key, x in zip(keys, points.tolist(), strict=True):
                draft.create(x, "placed", key=key)
        return draft.change(), None

    ledger.transact(decide)


def begin_stage(ledger: Ledger, lattice: Lattice) -> None:
    """Take further runs from this lattice. If they come from it already, it goes on where it is."""

    def decide(view: View) -> tuple[Change | None, None]:
        state, last = view.state, view.state.stages[-1].generator
        if isinstance(last, Lattice) and last.z == lattice.z:
            return None, None
        check_stages(state)
        stages = (
            *state.stages,
            DesignStage(generator=lattice, seed=ledger.settings.seed + len(state.stages)),
        )
        return Change(state.model_copy(update={"revision": state.revision + 1, "stages": stages})), None

    ledger.transact(decide)


def check_stages(state: State) -> None:
    if len(state.stages) > MAX_LATTICES:
        raise PastLimit(f"a campaign may learn {MAX_LATTICES} lattices; go on with its last")


def _differing(old: Outputs, new: Outputs) -> int | None:
    """The first output for which both have a value, and not the same."""
    pairs = enumerate(zip(old, new, strict=True))
    return next(
        (j for j, (a, b) in pairs if not (a is None or b is None or isclose(a, b, rel_tol=_SAME))), None
    )


def _filled(old: Outputs, new: Outputs) -> Outputs:
    return [b if a is None else a for a, b in zip(old, new, strict=True)]


def _record_all(
    draft: _Draft, entries: Sequence[Entry], rows: Sequence[Outputs], names: Sequence[str], correction: bool
) -> None:
    """Give each run its result. A value may replace a failure, but only a correction replaces a value."""
    given: dict[int, Outputs] = {}
    for row, (entry, y) in enumerate(zip(entries, rows, strict=True)):
        # A log may have a run twice: a failed attempt, and then a good one.
        if (first := given.setdefault(entry.run, y)) is not y:
            if (j := _differing(first, y)) is not None:
                raise Conflict(
                    f"row {row} (counting from 0) repeats a run with {names[j]} = {y[j]}, where an earlier "
                    f"row has {first[j]}; keep one of them. Nothing was stored"
                )
            given[entry.run] = _filled(first, y)
    for entry in {entry.run: entry for entry in entries}.values():
        y = given[entry.run]
        if entry.y and not correction:
            lost = (j for j, value in enumerate(entry.y) if value is not None and y[j] is None)
            if (j := next(lost, _differing(entry.y, y))) is not None:
                raise Conflict(
                    f"run {entry.run} has {names[j]} = {entry.y[j]} already, not "
                    f"{'a failure' if y[j] is None else y[j]}; if the new result is right, send it as a "
                    "`correction`. Nothing was stored"
                )
            y = _filled(entry.y, y)
        if y != entry.y:
            if len(entry.results) > MAX_CORRECTIONS:
                raise PastLimit(f"run {entry.run} has had {MAX_CORRECTIONS} corrections, which is the limit")
            draft.update(entry, results=[*entry.results, (draft.revision, y)])


def _with_results(draft: _Draft) -> tuple[Change | None, Status]:
    added = draft.state.added + draft.total - draft.state.total
    change = draft.change(results_revision=draft.revision, added=added)
    return change, Status.of(change.state if change else draft.state, len(draft.entries))


def tell(ledger: Ledger, table: Upload, *, correction: bool = False) -> Status:
    """Take the results of runs that were handed out: all of the table's, or none."""
    settings = ledger.settings
    _check_batch(settings, len(table.rows), "results")
    runs, values = read_results(table, settings)
    rows = to_lists(values)

    def decide(view: View) -> tuple[Change | None, Status]:
        draft = _Draft(view)
        if max(runs) >= draft.total:
            known = (
                f"so far they are numbered from 0 to {draft.total - 1}" if draft.total else "none has been"
            )
            raise InvalidRequest(
                f"results: run {max(runs)} was never handed out; {known}. Runs of your own go in by `add`"
            )
        entries = view.entries(runs)
        check_points(table, settings, runs, np.array([entry.x for entry in entries]))
        _record_all(draft, entries, rows, settings.outputs, correction)
        return _with_results(draft)

    return ledger.transact(decide)


def add(ledger: Ledger, table: Upload, *, correction: bool = False) -> Status:
    """Take runs that the user made at points of their own. A point that was added before is the same run."""
    settings = ledger.settings
    _check_batch(settings, len(table.rows), "results")
    x, values = read_added(table, settings)
    keys, rows = [fingerprint(point + 0.0) for point in x], to_lists(values)

    def decide(view: View) -> tuple[Change | None, Status]:
        draft = _Draft(view)
        known = view.entries([run for run in view.find(keys) if run is not None])
        by_key = {entry.key: entry for entry in known}
        for key, point in zip(keys, x.tolist(), strict=True):
            if key not in by_key:
                by_key[key] = draft.create(point, "added", key=key)
        _record_all(draft, [by_key[key] for key in keys], rows, settings.outputs, correction)
        return _with_results(draft)

    return ledger.transact(decide)


def status(ledger: Ledger) -> Status:
    return Status.of(current(ledger))


def current(ledger: Ledger) -> State:
    return ledger.transact(lambda view: (None, view.state))


def records(ledger: Ledger, start: int, limit: int) -> tuple[list[RunRecord], int | None]:
    """Up to `limit` runs from the number `start` on, and the number of the next if there is one."""

    def read(view: View) -> tuple[None, tuple[list[Entry], int]]:
        end = min(start + min(limit, ledger.settings.largest_batch), view.state.total)
        return None, (view.entries(range(start, end)), view.state.total)

    entries, total = ledger.transact(read)
    following = start + len(entries)
    return [
        RunRecord.of(entry, ledger.settings) for entry in entries
    ], following if following < total else None
