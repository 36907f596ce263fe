"""The user's simulator as a program: how it gets a run's inputs, and how one run of it is made.

No shell is involved. Only the command line does this, on the user's own machine; the service never does.
"""

import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

import psutil
from pydantic import Field, field_validator

from lowdisc.campaigns.answers import Run
from lowdisc.campaigns.programs.output import read_outputs
from lowdisc.campaigns.settings import CampaignSettings
from lowdisc.errors import InvalidRequest
from lowdisc.formats.text import decode
from lowdisc.model import Model
from lowdisc.points.inputs import RUN_COLUMN

STDOUT, STDERR = "stdout.txt", "stderr.txt"

_PROCESS = ".process"
_ENDING, _GRACE_SECONDS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP), 1
# Outputs are looked for in so many of the last bytes.
_SEARCHED = 16 << 20


class ProgramSettings(Model):
    """The `[program]` table of a campaign's file. `{name}` stands for an input, `{run}` for the number."""

    command: tuple[str, ...] = Field(min_length=1)
    """The program and its arguments."""
    templates: dict[str, str] = {}  # noqa: RUF012
    """For each file that the program reads: the template from which it is filled in."""
    files: tuple[str, ...] = ()
    """Files and folders that are copied into each run's folder."""
    output_file: str | None = None
    """Where the program writes its outputs. By default on standard output."""
    timeout: float | None = Field(None, gt=0, le=1e8)
    """The seconds after which a run has failed."""

    @field_validator("command", mode="before")
    @classmethod
    def _listed(cls, command: object) -> object:
        if isinstance(command, str):
            raise ValueError('no shell splits it, so give a list, such as ["python3", "model.py", "{load}"]')
        return (
            [str(one) if type(one) in (int, float) else one for one in command]
            if isinstance(command, list)
            else command
        )


class Outcome(NamedTuple):
    """A finished run: its outputs, or why it has none."""

    y: list[float] | None
    error: str | None = None


class Stopped(Exception):
    """The run was broken off by `Program.stop`, so it has neither failed nor finished."""


def _tail(file: Path, size: int) -> str:
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - size))
        content = stream.read()
    try:
        return decode(content)
    except InvalidRequest:  # A log may have binary noise in it.
        return content.decode(errors="replace")


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def end_orphan(folder: Path) -> None:
    """Kill the run in this folder, if it has outlived a command that was killed."""
    with suppress(OSError, ValueError, psutil.Error):
        pid, born = (folder / _PROCESS).read_text().split()
        process = psutil.Process(int(pid))
        if abs(process.create_time() - float(born)) < 2 and Path(process.cwd()).is_relative_to(
            folder.resolve()
        ):
            _kill_group(process.pid)


class Program:
    """Makes runs, in any number of threads.

    Args:
        settings: The program's.
        campaign: The names of the inputs and outputs.
        home: The folder that the settings' paths start from.

    Raises:
        InvalidRequest: A file is missing, or an input would not reach the program.
    """

    def __init__(self, settings: ProgramSettings, campaign: CampaignSettings, home: Path) -> None:
        self.settings, self._outputs, self._home = settings, campaign.outputs, home.absolute()
        self._campaign = campaign
        names = "|".join(map(re.escape, [*campaign.names, RUN_COLUMN]))
        self._placeholder = re.compile(rf"\{{({names})(?::([^{{}}\n]{{0,20}}))?\}}")
        for name in (*settings.templates, settings.output_file or STDOUT):
            if PurePath(name).is_absolute() or ".." in PurePath(name).parts:
                raise InvalidRequest(f"program: {name} must lie in the run's own folder; give its bare name")
        # Whatever a template's encoding and line endings are, they come out as they went in.
        self._templates = {
            name: self._existing(source, "templates").read_bytes().decode(errors="surrogateescape")
            for name, source in settings.templates.items()
        }
        self._files = [self._existing(name, "files") for name in settings.files]
        self._command = self._resolved_command()
        used = {
            found[1]
            for text in (*self._command, *self._templates.values())
            for found in self._placeholder.finditer(text)
        }
        stray_brace = "{" in self._placeholder.sub("", " ".join(settings.command))
        if not (used - {RUN_COLUMN} or self._templates or stray_brace):
            self._command += [f"{{{name}}}" for name in campaign.names]
        elif unused := [name for name in campaign.names if name not in used]:
            raise InvalidRequest(
                f"program: the input `{unused[0]}` would not reach it; write {{{unused[0]}}} in the command "
                "or in a template"
            )
        trial = Run(run=0, x={one.name: one.values[0] if one.values else 0.5 for one in campaign.inputs})
        for text in (*self._command, *self._templates.values()):
            self._filled(text, trial)
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._running: set[subprocess.Popen[bytes]] = set()

    def _existing(self, name: str, field: str) -> Path:
        if not (path := self._home / name).exists():
            raise InvalidRequest(f"program.{field}: there is no {path}")
        return path

    def _resolved_command(self) -> list[str]:
        """A run has a folder of its own, so the names of files beside the settings are made absolute."""
        settings = self.settings
        own = {*settings.templates, *(path.name for path in self._files), settings.output_file}
        command = [
            str(self._home / word)
            if os.path.normpath(word) not in own and os.path.isfile(self._home / word)
            else word
            for word in settings.command
        ]
        copied = {path.name: path for path in self._files}.get(os.path.normpath(command[0]))
        if not shutil.which(copied or command[0]):
            reason = (
                "may not be executed"
                if os.path.isfile(copied or command[0])
                else f"is neither in {self._home} nor on PATH"
            )
            raise InvalidRequest(f"program.command: {settings.command[0]} {reason}")
        return [f"./{copied.name}", *command[1:]] if copied else command

    def _filled(self, text: str, run: Run) -> str:
        values: Mapping[str, float] = {**run.written(self._campaign), RUN_COLUMN: run.run}

        def spelled(found: re.Match[str]) -> str:
            try:
                return format(values[found[1]], found[2] or "")
            except ValueError:
                raise InvalidRequest(
                    f"program: {found[0]} has no valid format; write one such as .6e"
                ) from None

        return self._placeholder.sub(spelled, text)

    def _prepare(self, run: Run, folder: Path) -> None:
        end_orphan(folder)
        shutil.rmtree(
            folder, ignore_errors=True
        )  # An earlier attempt's outputs must not pass for this one's.
        folder.mkdir(parents=True)
        for path in self._files:
            (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / path.name)
        for name, text in self._templates.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(self._filled(text, run).encode(errors="surrogateescape"))

    def _execute(self, run: Run, folder: Path) -> str | None:
        """Run the program to its end, and say what went wrong if anything did."""
        command = [self._filled(word, run) for word in self._command]
        with (folder / STDOUT).open("wb") as out, (folder / STDERR).open("wb") as errors, self._lock:
            if self._stopping.is_set():
                raise Stopped
            try:
                process = subprocess.Popen(
                    command,
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=errors,
                    start_new_session=True,
                )
            except OSError as error:
                raise InvalidRequest(
                    f"program.command: cannot start {command[0]}: {error.strerror}"
                ) from None
            self._running.add(process)
        try:
            with suppress(psutil.Error):
                (folder / _PROCESS).write_text(f"{process.pid} {psutil.Process(process.pid).create_time()}")
            code = process.wait(self.settings.timeout)
        except subprocess.TimeoutExpired:
            return f"it was stopped at the timeout of {self.settings.timeout:g} s"
        finally:
            _kill_group(process.pid)  # With all that it has started.
            process.wait()
            with self._lock:
                self._running.remove(process)
            (folder / _PROCESS).unlink(missing_ok=True)
        # A scheduler signals the command and its runs together, and a run may go first.
        if code and self._stopping.wait(_GRACE_SECONDS if abs(code) % 128 in _ENDING else 0):
            raise Stopped
        if code < 0:
            return f"it was ended by signal {-code} ({signal.strsignal(-code)})"
        return f"its exit status was {code}" if code else None

    def run(self, run: Run, folder: Path) -> Outcome:
        """Make one run in `folder`, which is emptied first and keeps all that the program wrote."""
        self._prepare(run, folder)
        if (error := self._execute(run, folder)) is None:
            name = self.settings.output_file or STDOUT
            try:
                return Outcome(read_outputs(_tail(folder / name, _SEARCHED), self._outputs))
            except OSError:
                error = f"it wrote no {name}"
            except InvalidRequest as problem:
                error = f"its {self.settings.output_file or 'standard output'} gives no result: {problem}"
        with suppress(OSError):
            if said := _tail(folder / STDERR, 2000).strip():
                error += f"; its last words were: {said.splitlines()[-1][:200]}"
        return Outcome(None, error)

    def stop(self) -> None:
        """Kill the runs that are under way, and start no more."""
        with self._lock:
            self._stopping.set()
            for process in self._running:
                _kill_group(process.pid)
