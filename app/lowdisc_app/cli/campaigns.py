"""`run`, `ask`, `tell`, `learn`, `status` and `report`: a campaign, in a folder or on a service."""

import json
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lowdisc.common.keywords import stated
from lowdisc.errors import Conflict, InvalidRequest, NotFound
from lowdisc_app.cli.groups import counted, option
from lowdisc_app.cli.running import Get, Group, NotConverged, Output, command, note, read, show, writing
from lowdisc_app.cli.summaries import numbers

if TYPE_CHECKING:
    from lowdisc.campaigns.interface import BaseCampaign
    from lowdisc.campaigns.programs.campaign_file import CampaignFile
    from lowdisc.campaigns.programs.runner import Events
    from lowdisc.campaigns.report import Report

commands = typer.Typer()

_ON_SERVICE = "service.json"
# Off a terminal, the progress is a line at most so often.
_LINE_SECONDS = 10

Json = Annotated[bool, option("Print JSON.", "--json")]


@dataclass(frozen=True)
class _Place:
    """Where a campaign is. Its folder remembers that, so later commands need only the file."""

    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The campaign's TOML file.", show_default=False)
    ]
    folder: Annotated[Path | None, option("For its runs and results. By default FILE.campaign.")] = None
    url: Annotated[str | None, option("Keep a new campaign on this service.", envvar="LOWDISC_URL")] = None
    campaign: Annotated[str | None, option("Join this campaign of the service.", metavar="ID")] = None
    local: Annotated[bool, option("Keep it in the folder, even if a service is named.", "--local")] = False

    @cached_property
    def content(self) -> "CampaignFile":
        from lowdisc.campaigns.programs.campaign_file import read_campaign_file

        return read_campaign_file(self.file)

    @property
    def home(self) -> Path:
        return self.folder or self.file.with_suffix(".campaign")

    def open(self, *, create: bool = False) -> "BaseCampaign":
        from filelock import FileLock

        from lowdisc.campaigns.campaign import Campaign
        from lowdisc.campaigns.folder import SETTINGS

        settings, home = self.content.settings, self.home
        here, there = (home / SETTINGS).exists(), (home / _ON_SERVICE).exists()
        if not (create or here or there or self.campaign):
            raise NotFound(f"{home} holds no campaign yet; `lowdisc run` or `lowdisc ask` starts it")
        if (here and self.campaign) or (self.local and (there or self.campaign)):
            raise Conflict(
                f"{home} would hold two campaigns, one of them on a service; give another --folder"
            )
        if here or self.local or not (there or self.url or self.campaign):
            return Campaign(home, **dict(settings))
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".lock"):
            return self._on_service(home / _ON_SERVICE)

    def _on_service(self, link: Path) -> "BaseCampaign":
        from lowdisc.campaigns.folder import check_same, write_whole
        from lowdisc.client.client import Client

        known = json.loads(link.read_bytes()) if link.exists() else {}
        if known and self.campaign not in (None, known["id"]):
            raise Conflict(f"{self.home} belongs to the campaign {known['id']}; give another --folder")
        client, id_, settings = (
            Client(self.url or known.get("url")),
            self.campaign or known.get("id"),
            self.content.settings,
        )
        found = client.campaign(id_) if id_ else client.campaign(**dict(settings))
        check_same(found.settings, settings, client.transport.url)
        if not known:
            write_whole(link, json.dumps({"url": client.transport.url, "id": found.id}).encode())
        if not id_:
            note(f"the campaign is on {client.transport.url}; others join it with --campaign {found.id}")
        return found


Place = Annotated[_Place, Group(_Place)]


@contextmanager
def _progress(runs: int, quiet: bool) -> Iterator["Events"]:
    """A bar on a terminal, and elsewhere a line now and then."""
    from tqdm import tqdm

    from lowdisc.campaigns.answers import Status
    from lowdisc.campaigns.programs.runner import Events
    from lowdisc.campaigns.report_text import goal_text

    due, drawn = 0.0, sys.stderr.isatty() and not quiet

    def noted(text: str) -> None:
        if not quiet:
            tqdm.write(f"lowdisc: {text}", sys.stderr)

    def counted(status: Status) -> None:
        nonlocal due
        finished = status.done + status.failed - status.added
        if drawn:
            bar.set_postfix_str(f"{status.failed} failed", refresh=False)
            if not due:  # What was done before says nothing of the time that is left.
                due, bar.initial, bar.n, bar.last_print_n = 1, finished, finished, finished
            bar.update(finished - bar.n)
        elif time.monotonic() >= due or finished == runs:
            due = time.monotonic() + _LINE_SECONDS
            noted(f"{finished} of {runs} runs finished, {status.failed} failed")

    def assessed(report: "Report") -> None:
        noted(f"after {report.done} runs, {goal_text(report.model_dump()['goal'])}")

    with tqdm(desc="runs", unit="run", total=runs, disable=not drawn, leave=False, miniters=0) as bar:
        yield Events(counted, noted, assessed)


@contextmanager
def _ended_like_ctrl_c() -> Iterator[None]:
    """A scheduler's signal or a closed terminal must leave no run behind. `nohup` still works."""
    ends = [one for one in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(one) == signal.SIG_DFL]
    for one in ends:
        signal.signal(one, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        note("stopped; the same command goes on from here")
        raise
    finally:
        for one in ends:
            signal.signal(one, signal.SIG_DFL)


def _report(campaign: "BaseCampaign", options: dict[str, Any], as_json: bool, get: str | None) -> "Report":
    from lowdisc.campaigns.campaign import Campaign
    from lowdisc.client.bars import bar

    with bar("report", None) as progress:
        if isinstance(campaign, Campaign):
            campaign.progress = progress
        found = campaign.report(**options)
    if as_json or get:
        show(found.model_dump(mode="json"), get)
    else:
        sys.stdout.buffer.write(f"{found}\n".encode())
    if pending := campaign.status().pending:
        note(f"{pending} pending runs are not in this report; `run --again` or `ask --again` takes them up")
    return found


@commands.command()
@command
def run(
    *,
    place: Place,
    runs: Annotated[
        int | None, counted("How many runs the campaign is to have in all.", "--runs", "-n")
    ] = None,
    jobs: Annotated[int | None, option("How many at a time.", "--jobs", "-j", min=1, max=1024)] = None,
    again: Annotated[bool, option("Also make the pending runs that others hold.", "--again")] = False,
    retry_failed: Annotated[bool, option("Make the failed runs again.", "--retry-failed")] = False,
    keep_going: Annotated[bool, option("Go on even if the first runs all fail.", "--keep-going")] = False,
    quiet: Annotated[bool, option("Show no progress.", "--quiet", "-q")] = False,
    as_json: Json = False,
    get: Get = None,
) -> None:
    """Run your program for each run of a campaign, and print the report. It needs no service.

    The same command resumes after Ctrl-C or a crash, and a larger --runs adds more.
    The exit status is 8 if a goal is not met.
    """
    from lowdisc.campaigns.programs.program import Program
    from lowdisc.campaigns.programs.runner import Runner

    content = place.content
    if content.program is None:
        raise InvalidRequest(f"{place.file}: `run` needs a [program] table, with its command")
    program, runs = Program(content.program, content, place.file.parent), runs or content.planned_runs
    campaign = place.open(create=True)
    with _ended_like_ctrl_c(), _progress(runs, quiet) as events:
        runner = Runner(
            campaign, program, place.home, jobs=jobs or content.jobs, keep_going=keep_going, events=events
        )
        runner.run(runs, again=again, retry_failed=retry_failed)
    goal = _report(campaign, dict(content.report), as_json, get).goal
    if goal and not goal.met:
        raise NotConverged("the goal is not met yet; a larger --runs goes on")


@commands.command()
@command
def ask(
    *,
    place: Place,
    count: Annotated[int | None, counted("How many runs; by default 1.", "--count", "-n")] = None,
    again: Annotated[bool, option("Only runs that never came back, the oldest first.", "--again")] = False,
    older_than: Annotated[float, option("With --again: only those out for so many seconds.")] = 0,
    sequence: Annotated[
        bool, option("Go on with the sequence, even if there is a goal.", "--sequence")
    ] = False,
    holder: Annotated[str | None, option("A label for who has them.")] = None,
    as_json: Json = False,
    output: Output = None,
) -> None:
    """Hand out runs of a campaign, as CSV with their numbers and inputs."""
    from lowdisc.campaigns.run_tables import runs_csv

    campaign = place.open(create=True)
    with writing(output) as file:  # First, so that no run is handed out to a file that cannot be written.
        runs = campaign.ask(
            1 if count is None else count,
            again=again,
            older_than=older_than,
            place=not sequence,
            holder=holder,
        )
        if as_json or (output and output.suffix.lower() == ".json"):
            listed = [{"run": one.run, "x": one.written(campaign.settings)} for one in runs]
            file.write(json.dumps({"runs": listed}).encode() + b"\n")
        else:
            file.write(runs_csv(runs, campaign.settings))


@commands.command()
@command
def tell(
    *,
    place: Place,
    tables: Annotated[
        list[str], typer.Argument(metavar="TABLE...", help="Files of results, or - for standard input.")
    ],
    correction: Annotated[bool, option("Replace values that the runs have already.", "--correction")] = False,
    add: Annotated[
        bool, option("They are runs of your own, with inputs in place of `run`.", "--add")
    ] = False,
    get: Get = None,
) -> None:
    """Store results, from tables with `run` and each output. Telling one twice is harmless."""
    campaign, recorded = place.open(create=add), 0
    for table in tables:
        try:
            status = (campaign.add if add else campaign.tell)(read(table), correction=correction)
        except (InvalidRequest, Conflict) as error:
            raise type(error)(f"{table}: {str(error).removeprefix('results: ')}") from None
        recorded += status.recorded or 0
    show(status.model_dump() | {"recorded": recorded}, get)


@commands.command()
@command
def learn(
    *, place: Place, output: Annotated[str | None, option("Learn from this output alone.", "--from")] = None
) -> None:
    """Let a campaign go on with a lattice that is learned from its results, and print the inputs' weights."""
    show(place.open().learn(output))


@commands.command()
@command
def status(
    *,
    place: Place,
    table: Annotated[
        bool, option("Print every run as CSV, with its result and its state.", "--table")
    ] = False,
    get: Get = None,
) -> None:
    """Count a campaign's pending, done and failed runs."""
    from lowdisc.campaigns.run_tables import records_csv

    campaign = place.open()
    if table:
        sys.stdout.buffer.write(records_csv(campaign.runs(), campaign.settings))
    else:
        show(stated(id=getattr(campaign, "id", None)) | campaign.status().model_dump(), get)


@commands.command()
@command
def report(
    *,
    place: Place,
    quantile: Annotated[
        list[str] | None, option("Probabilities in place of the file's, as 0.05,0.95.")
    ] = None,
    threshold: Annotated[list[str] | None, option("Levels for every output, likewise.")] = None,
    confidence: Annotated[float | None, option("Of the intervals; by default 0.95.")] = None,
    as_json: Json = False,
    get: Get = None,
) -> None:
    """Print a campaign's report: each output's distribution, and the inputs that matter."""
    asked = stated(
        quantiles=numbers(quantile, "--quantile"),
        thresholds=numbers(threshold, "--threshold"),
        confidence=confidence,
    )
    _report(place.open(), dict(place.content.report) | asked, as_json, get)
