"""Running a program for each run of a campaign, several at a time, in a way that can be resumed.

A run is pending in the campaign, under this folder's label, from before it starts until its result is stored.
Its outcome is first saved in its own folder, so not even a result that could not be sent is computed twice.
"""

import json
import socket
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from filelock import FileLock, Timeout

from lowdisc.campaigns.answers import Run, Status
from lowdisc.campaigns.folder import write_whole
from lowdisc.campaigns.interface import BaseCampaign
from lowdisc.campaigns.programs.program import Outcome, Program
from lowdisc.campaigns.report import Report
from lowdisc.campaigns.rules import MAX_PLACED
from lowdisc.errors import Conflict, LowdiscError

FIRST_FAILURES = 5
"""So many failures, before any run has worked, mean that the program or its settings are wrong."""
PLACED_BATCH = 4
"""The fewest runs between two fits, on the way to a goal."""

_OUTCOME = "outcome.json"


class AllRunsFail(LowdiscError):
    """The first runs have all failed. They stay pending, to be made again once the cause is mended."""


@dataclass(frozen=True)
class Events:
    """How a `Runner` tells of its progress."""

    counted: Callable[[Status], None] = lambda status: None
    noted: Callable[[str], None] = lambda text: None
    assessed: Callable[[Report], None] = lambda report: None
    """After each batch on the way to a goal."""


class Runner:
    """Makes a campaign's runs on this machine. Several may share a campaign, and also a folder.

    Args:
        campaign: In a folder or on a service.
        program: What makes a run.
        folder: Where each run gets a folder of its own, under `runs`.
        jobs: How many runs are made at a time.
        keep_going: Go on even if the first runs all fail.
        events: What hears of the progress.
    """

    def __init__(
        self,
        campaign: BaseCampaign,
        program: Program,
        folder: Path,
        *,
        jobs: int = 1,
        keep_going: bool = False,
        events: Events | None = None,
    ) -> None:
        self.campaign, self.program, self.jobs, self.events = campaign, program, jobs, events or Events()
        self.folder = folder.absolute() / "runs"
        (self.folder / ".locks").mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".locks" / "holder"):
            if not (label := self.folder / ".holder").exists():
                write_whole(label, f"{socket.gethostname()[:60]}-{token_hex(4)}".encode())
        self.holder = label.read_text()
        self._status = campaign.status()
        self._proven = keep_going or self._status.done > self._status.added
        self._held_back: list[tuple[Run, Outcome]] = []
        self._queue: deque[Run] = deque()
        self._retried: set[int] = set()
        self._assessed = -1

    def folder_of(self, run: Run) -> Path:
        return self.folder / f"{run.run:06}"

    def _save(self, run: Run, outcome: Outcome) -> None:
        fields = {"run": run.run, "x": run.x, **outcome._asdict()}
        write_whole(self.folder_of(run) / _OUTCOME, json.dumps(fields, indent=2).encode())

    def _saved(self, run: Run) -> Outcome | None:
        try:
            fields = json.loads((self.folder_of(run) / _OUTCOME).read_bytes())
        except FileNotFoundError:
            return None
        stale = fields["x"] != run.x or (fields["y"] is None and run.run in self._retried)
        return None if stale else Outcome(fields["y"], fields["error"])

    def _make(self, run: Run) -> Outcome | None:
        """In a thread. None if another process is making this run."""
        try:
            with FileLock(self.folder / ".locks" / str(run.run), blocking=False):
                if (outcome := self._saved(run)) is None:
                    outcome = self.program.run(run, self.folder_of(run))
                    if outcome.y or self._proven:
                        self._save(run, outcome)
                return outcome
        except Timeout:
            return None

    def _tell(self, run: Run, outcome: Outcome) -> None:
        names = self.campaign.settings.outputs
        if outcome.error:
            self.events.noted(f"run {run.run} failed: {outcome.error}")
        try:
            y = dict(zip(names, outcome.y, strict=True)) if outcome.y else dict.fromkeys(names)
            self._status = self.campaign.tell([{"run": run.run, **y}])
        except Conflict:
            self.events.noted(f"run {run.run} has another result from elsewhere, which stays")
        self.events.counted(self._status)

    def _take(self, run: Run, outcome: Outcome) -> None:
        """Store an outcome. Failures wait until some run has shown that the program works at all."""
        if outcome.y is None and not self._proven:
            self._held_back.append((run, outcome))
            return
        self._proven = True
        while self._held_back:
            self._save(*self._held_back[0])
            self._tell(*self._held_back.pop(0))
        self._tell(run, outcome)

    def _give_up(self) -> AllRunsFail:
        run, outcome = self._held_back[0]
        return AllRunsFail(
            f"the first {len(self._held_back)} runs have all failed. Run {run.run}: {outcome.error}\n"
            f"Its files are in {self.folder_of(run)}. Mend the cause and run again, or give --keep-going"
        )

    def _ask(self, runs: int, busy: int) -> list[Run]:
        """More runs for the free places. On the way to a goal, a batch waits for the results of the last."""
        settings, free = self.campaign.settings, self.jobs - busy
        if settings.goal is None or self._status.done < settings.pilot:
            return self.campaign.ask(
                min(free, settings.largest_batch), up_to=runs, place=False, holder=self.holder
            )
        if busy:
            return []
        if self._status.done > self._assessed:
            self._assessed, report = self._status.done, self.campaign.report(quantiles=(), gain=False)
            self.events.assessed(report)
            if report.goal and report.goal.met:
                return []
        return self.campaign.ask(min(max(free, PLACED_BATCH), MAX_PLACED), up_to=runs, holder=self.holder)

    def _take_up_earlier(self, again: bool, retry_failed: bool) -> None:
        if self._status.pending:
            self._queue += (
                one for one in self.campaign.runs("pending") if again or one.holder == self.holder
            )
        if retry_failed and self._status.failed:
            failed = [one for one in self.campaign.runs("failed") if one.source != "added"]
            self._retried = {one.run for one in failed}
            self._queue += failed

    def run(self, runs: int, *, again: bool = False, retry_failed: bool = False) -> Status:
        """Go on until the campaign has so many runs, or has met its goal.

        On any exception, Ctrl-C included, the runs under way are killed and stay pending for the next call.

        Args:
            runs: How many the campaign is to have in all, beside those that were added.
            again: Also make the pending runs that others hold.
            retry_failed: Make the failed runs again.
        """
        self._take_up_earlier(again, retry_failed)
        self.events.counted(self._status)
        running: dict[Future[Outcome | None], Run] = {}
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                while True:
                    doubtful = len(self._held_back) >= FIRST_FAILURES
                    if not (self._queue or doubtful) and len(running) < self.jobs:
                        self._queue += self._ask(runs, len(running))
                    # Crashes come back first, so the runs that are under way still get their chance.
                    while self._queue and len(running) < self.jobs and not doubtful:
                        run = self._queue.popleft()
                        running[pool.submit(self._make, run)] = run
                    if not running:
                        break
                    for future in sorted(
                        wait(running, return_when=FIRST_COMPLETED).done, key=lambda one: running[one].run
                    ):
                        run = running.pop(future)
                        if outcome := future.result():
                            self._take(run, outcome)
            except BaseException:
                self.program.stop()
                raise
        if self._held_back:
            raise self._give_up()
        return self.campaign.status()
