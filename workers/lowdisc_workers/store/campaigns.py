"""Campaigns in the store: the one kind of resource that grows.

Its document is its settings. Its state is in its manifest, which every change writes again, and its runs are
in three tables: a hash of them by number, a hash of their keys, and a sorted set of the unfinished ones. So a
request reads and writes only its own runs.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from threading import Lock
from typing import IO, Any, cast
from uuid import uuid4

import orjson
from cachetools import LRUCache, cached
from redis import Redis
from redis.client import Pipeline

from lowdisc.campaigns import rules
from lowdisc.campaigns.answers import Status
from lowdisc.campaigns.ledger import Answer, Change, Entry, State, View, as_of
from lowdisc.campaigns.settings import CampaignSettings
from lowdisc.common import budget
from lowdisc_workers.store.callers import require_owner, require_writer
from lowdisc_workers.store.database import atomically, key
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Manifest, Ref
from lowdisc_workers.store.limits import USED, require_room
from lowdisc_workers.store.resources import Store

CAMPAIGNS, REPORTS, PLACEMENTS, STAGES = "campaigns", "reports", "placements", "stages"
ENTRY_BYTES = 256
"""What a run counts towards the limit on stored bytes, beside its JSON."""

_RUNS, _KEYS, _UNFINISHED = _TABLES = ("runs", "keys", "unfinished")
# The most runs in one Redis command.
_PIECE = 2048
# Writers take turns, so that a large post is not put off for ever by small ones: within a process by these
# locks, and between processes by a claim that a writer makes once it has been overtaken.
_TURNS = [Lock() for _ in range(64)]
_CLAIM_SECONDS, _PAUSE_SECONDS = 30, 0.005
_RECEIPT_SECONDS = 600


def _pieces(items: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(items)
    while piece := list(islice(rest, _PIECE)):
        yield piece


def _summary(name: str, state: State) -> dict[str, Any]:
    return {"name": name, **Status.of(state).model_dump()}


def _state(manifest: Manifest) -> State:
    return State.model_validate(manifest.state)


def _with_state(manifest: Manifest, state: State, grown: int) -> Manifest:
    summary = _summary(manifest.summary["name"], state)
    fields = state.model_dump(mode="json")
    return manifest.model_copy(update={"summary": summary, "state": fields, "grown": grown})


def _decode(stored: bytes) -> Entry:
    return Entry(**orjson.loads(stored))


def _write(pipe: Pipeline, manifest: Manifest, entries: Iterable[Entry]) -> None:
    runs, keys, unfinished = map(manifest.table, _TABLES)
    for piece in _pieces(entries):
        pipe.hset(runs, mapping={entry.run: orjson.dumps(entry.to_json()) for entry in piece})
        if known := {entry.key: entry.run for entry in piece if entry.key}:
            pipe.hset(keys, mapping=known)
        # Members with equal scores sort as text.
        if waiting := {f"{entry.run:07}": entry.handed_at for entry in piece if not entry.results}:
            pipe.zadd(unfinished, waiting)
        if finished := [f"{entry.run:07}" for entry in piece if entry.results]:
            pipe.zrem(unfinished, *finished)


def _size(entry: Entry) -> int:
    return len(orjson.dumps(entry.to_json())) + ENTRY_BYTES


def _stage_bytes(state: State) -> int:
    return sum(len(stage.generator.model_dump_json()) for stage in state.stages if stage.generator != "sobol")


class _View:
    """It notes the size of each run that it reads, since a change may replace it."""

    def __init__(self, redis: Redis, manifest: Manifest) -> None:
        self._redis, self._manifest, self.state = redis, manifest, _state(manifest)
        self.sizes: dict[int, int] = {}

    def _values(self, table: str, fields: Iterable[Any]) -> Iterator[Any]:
        for piece in _pieces(fields):
            yield from cast(list[bytes | None], self._redis.hmget(self._manifest.table(table), piece))

    def entries(self, runs: Sequence[int]) -> list[Entry]:
        stored = list(self._values(_RUNS, runs))
        if None in stored:
            Store(self._redis).manifest(self._manifest.ref)  # It has just been deleted.
        self.sizes.update((run, len(text) + ENTRY_BYTES) for run, text in zip(runs, stored, strict=True))
        return list(map(_decode, stored))

    def find(self, keys: Sequence[str]) -> list[int | None]:
        return [None if run is None else int(run) for run in self._values(_KEYS, keys)]

    def unfinished(self, count: int, earliest: float, latest: float) -> list[int]:
        found = self._redis.zrangebyscore(self._manifest.table(_UNFINISHED), earliest, latest, 0, count)
        return list(map(int, cast(list[bytes], found)))


@cached(LRUCache(64), key=lambda _, manifest: manifest.upload, lock=Lock())
def _settings(store: Store, manifest: Manifest) -> CampaignSettings:
    return CampaignSettings.model_validate_json(store.read(manifest))


class RedisLedger:
    """The `lowdisc.campaigns.ledger.Ledger` of a stored campaign. It checks no rights; `to_change` does."""

    def __init__(self, store: Store, id_: str) -> None:
        self.store, self.ref = store, Ref(CAMPAIGNS, id_)
        self._manifest = store.manifest(self.ref)
        self.settings = _settings(store, self._manifest)
        self.state = _state(self._manifest)
        """As it was when this was opened."""

    def transact(self, decide: Callable[[View], tuple[Change | None, Answer]]) -> Answer:
        receipt, answers = key("receipt", uuid4().hex), list[Answer]()
        redis, claim, attempts = self.store.redis, key("claim", *self.ref), 0

        def attempt(pipe: Pipeline) -> Answer:
            nonlocal attempts
            if (attempts := attempts + 1) > 1:
                redis.set(claim, "", ex=_CLAIM_SECONDS)
            if answers and pipe.exists(receipt):  # It was stored, and the reply was lost.
                return answers[-1]
            manifest = Store(pipe).manifest(self.ref)
            change, answer = decide(view := _View(pipe, manifest))
            if change is None:
                return answer
            answers.append(answer)
            growth = sum(_size(entry) - view.sizes.get(entry.run, 0) for entry in change.entries)
            growth += _stage_bytes(change.state) - _stage_bytes(view.state)
            if growth > 0:
                require_room(pipe, growth)
            pipe.multi()
            _write(pipe, manifest, change.entries)
            changed = _with_state(manifest, change.state, manifest.grown + growth)
            pipe.set(key("resource", *self.ref), changed.model_dump_json())
            pipe.incrby(USED, growth)
            pipe.set(receipt, "", ex=_RECEIPT_SECONDS)
            return answer

        with _TURNS[hash(self.ref) % len(_TURNS)]:
            while redis.exists(claim):
                budget.spend(_PAUSE_SECONDS)
                time.sleep(_PAUSE_SECONDS)
            try:
                return atomically(redis, attempt, key("resource", *self.ref))
            finally:
                if attempts > 1:
                    redis.delete(claim)

    def scan(self) -> Iterator[Entry]:
        manifest = self.store.manifest(self.ref)
        for piece in _pieces(range(_state(manifest).total)):
            yield from _View(self.store.redis, manifest).entries(piece)


def create(store: Store, settings: CampaignSettings) -> Ref:
    """Store a new campaign, which belongs to the caller."""
    require_writer()
    rules.check_settings(settings)
    state, ref = State.first(settings), Ref(CAMPAIGNS, uuid4().hex)
    draft = Draft(ref, _summary(settings.name, state), {DOCUMENT: settings.model_dump_json().encode()})
    store.put(replace(draft, tables=_TABLES, state=state.model_dump(mode="json")))
    return ref


def to_change(store: Store, id_: str) -> RedisLedger:
    """A campaign's ledger, if the caller owns the campaign or is an admin."""
    require_writer()
    ledger = RedisLedger(store, id_)
    require_owner(store.owners(ledger.ref), ledger.ref)
    return ledger


def back_up_runs(store: Store, manifest: Manifest, file: IO[bytes]) -> Manifest:
    """Write the runs as of this manifest, one a line. Returns the manifest that agrees with them."""
    state, counts = _state(manifest), Counter[str]()
    grown = _stage_bytes(state)
    for piece in _pieces(range(state.total)):
        for entry in as_of(_View(store.redis, manifest).entries(piece), state.revision):
            file.write(orjson.dumps(entry.to_json()) + b"\n")
            counts[entry.state] += 1  # A planned run may have been handed out since.
            grown += _size(entry)
    state = state.model_copy(update={"counts": {name: counts[name] for name in state.counts}})
    return _with_state(manifest, state, grown)


def restore_runs(redis: Redis, manifest: Manifest, lines: Iterable[bytes]) -> None:
    """Fill a campaign's tables from what `back_up_runs` wrote."""
    for piece in _pieces(map(_decode, lines)):
        with redis.pipeline() as pipe:
            _write(pipe, manifest, piece)
            pipe.execute()
