"""A real `lowdisc serve` on a free loopback port, for benchmarks and tests."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_STOP_SECONDS = 20


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", "app.cli", *map(str, arguments)]


def environment() -> dict[str, str]:
    """Runs this checkout's code, and keeps a user's settings from pointing it at their own store."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("LOWDISC_") or k == "LOWDISC_THREADS"}
    paths = [str(Path(__file__).resolve().parents[1]), os.environ.get("PYTHONPATH")]
    return kept | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


@contextmanager
def supervised(data_dir: Path, *options: object) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """The URL and the supervisor's process, once every worker is warm."""
    arguments = command("serve", "--port", 0, "--data-dir", data_dir, *options)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, env=environment()) as process:
        try:
            lines = (re.search(r"ready at (\S+);", line) for line in process.stdout or ())
            ready = next(filter(None, lines), None)
            if ready is None:
                raise RuntimeError(f"lowdisc serve ended with status {process.wait()}")
            yield ready[1], process
        finally:
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            finally:
                process.kill()


@contextmanager
def service(*options: object) -> Iterator[str]:
    """The URL of a warm service with an empty, temporary data directory. `options` go to `lowdisc serve`."""
    with (
        tempfile.TemporaryDirectory(prefix="lowdisc-") as folder,
        supervised(Path(folder), *options) as (url, _),
    ):
        yield url
