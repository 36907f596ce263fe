"""A campaign's ledger in a folder: its settings in `campaign.json`, and its changes in `journal.jsonl`.

A change is one line, which is appended under a file lock and flushed to the disk before it is acknowledged.
A writer that is killed can leave only a last line without its end. That counts for nothing.
"""

import heapq
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from secrets import token_hex

import orjson
from filelock import FileLock

from lowdisc.campaigns.ledger import Answer, Change, Entry, State, View
from lowdisc.campaigns.settings import CampaignSettings
from lowdisc.common.validation import parse
from lowdisc.errors import Conflict, LowdiscError, NotFound, Unavailable
from lowdisc.formats.text import parse_json

FORMAT = 1
SETTINGS, JOURNAL = "campaign.json", "journal.jsonl"


def _flush_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_whole(path: Path, content: bytes) -> None:
    """Write a file durably, and wholly or not at all."""
    partial = path.with_name(f".{path.name}.{token_hex(4)}")
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _flush_folder(path.parent)


def check_same(stored: CampaignSettings, given: CampaignSettings, where: object) -> None:
    """Refuse settings under which the stored runs would mean something else."""
    for field in ("inputs", "correlation", "outputs", "seed", "goal"):
        if getattr(stored, field) != getattr(given, field):
            raise Conflict(
                f"{field}: the campaign in {where} was made with other {field.removesuffix('s')} settings, "
                "which never change; put them back, or start a new campaign and add this one's runs to it"
            )


class FolderLedger:
    """It keeps the runs in memory, and reads only the lines that others have appended since it last looked.

    Args:
        folder: Where the campaign is, or is to be.
        settings: Of a new campaign. One that exists must have the same.
    """

    def __init__(self, folder: Path, settings: CampaignSettings | None = None) -> None:
        self.folder, self._journal = folder, folder / JOURNAL
        self._threads, self._processes = threading.Lock(), FileLock(folder / ".lock")
        if settings and not (folder / SETTINGS).exists():
            self._create(settings)
        self.settings = self._read_settings()
        if settings:
            check_same(self.settings, settings, folder)
        self.state = State.first(self.settings)
        self._entries: dict[int, Entry] = {}
        self._keys: dict[str, int] = {}
        self._unfinished: dict[int, float] = {}
        self._read = 0

    def _create(self, settings: CampaignSettings) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._processes:
            if (self.folder / SETTINGS).exists():
                return
            if self._journal.exists() and self._journal.stat().st_size:
                raise Conflict(f"{self.folder} has a {JOURNAL} but no {SETTINGS}; put that file back")
            self._journal.touch()
            fields = {"format": FORMAT, **settings.model_dump(mode="json")}
            write_whole(self.folder / SETTINGS, orjson.dumps(fields, option=orjson.OPT_INDENT_2) + b"\n")
            _flush_folder(self.folder.parent)

    def _read_settings(self) -> CampaignSettings:
        try:
            fields = parse_json((self.folder / SETTINGS).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise NotFound(
                f"{self.folder} holds no campaign; to start one, give inputs and outputs"
            ) from None
        if fields.pop("format", FORMAT) > FORMAT:
            raise Unavailable(f"a later release has made the campaign in {self.folder}; upgrade this one")
        return parse(CampaignSettings, fields)

    def _apply(self, change: Change) -> None:
        self.state = change.state
        for entry in change.entries:
            self._entries[entry.run] = entry
            if entry.key:
                self._keys[entry.key] = entry.run
            if entry.results:
                self._unfinished.pop(entry.run, None)
            else:
                self._unfinished[entry.run] = entry.handed_at

    def _catch_up(self) -> None:
        with self._journal.open("rb") as file:
            file.seek(self._read)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                try:
                    fields = orjson.loads(line)
                    change = Change(State(**fields["state"]), [Entry(**run) for run in fields["runs"]])
                    if change.state.revision != self.state.revision + 1:
                        raise ValueError
                except (ValueError, LookupError, TypeError):
                    raise LowdiscError(
                        f"{self._journal} is damaged at line {self.state.revision + 1}; restore a copy, "
                        "or remove the lines from there on and send those results again"
                    ) from None
                self._apply(change)
                self._read += len(line)

    def _append(self, change: Change) -> None:
        fields = {
            "runs": [entry.to_json() for entry in change.entries],
            "state": change.state.model_dump(mode="json"),
        }
        with self._journal.open("r+b") as file:
            file.seek(self._read)
            file.truncate()
            file.write(orjson.dumps(fields) + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def transact(self, decide: Callable[[View], tuple[Change | None, Answer]]) -> Answer:
        with self._threads, self._processes:
            self._catch_up()
            change, answer = decide(self)
            if change:
                self._append(change)  # The next transaction reads it back, like any other's.
            return answer

    def scan(self) -> list[Entry]:
        return self.transact(lambda _: (None, list(self._entries.values())))

    def entries(self, runs: Sequence[int]) -> list[Entry]:
        return [self._entries[run] for run in runs]

    def find(self, keys: Sequence[str]) -> list[int | None]:
        return [self._keys.get(key) for key in keys]

    def unfinished(self, count: int, earliest: float, latest: float) -> list[int]:
        due = ((at, run) for run, at in self._unfinished.items() if earliest <= at <= latest)
        return [run for _, run in heapq.nsmallest(count, due)]
