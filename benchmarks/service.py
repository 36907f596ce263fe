"""A real `lowdisc serve` on a free loopback port, for benchmarks and tests."""

import os
import re
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

import httpx
import psutil

ROOT = Path(__file__).resolve().parents[1]

_STOP_SECONDS = 60
# Trusts nothing, and so spares each client the loading of the certificates.
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

Value = TypeVar("Value")


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", "lowdisc_app.cli.main", *map(str, arguments)]


def environment(root: Path = ROOT) -> dict[str, str]:
    """Runs a checkout's code, and keeps a user's settings from pointing it at their own store."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("LOWDISC_") or k == "LOWDISC_THREADS"}
    paths = [str(root), str(root / "app"), str(root / "workers"), os.environ.get("PYTHONPATH")]
    return kept | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def run(*arguments: object) -> str:
    """The output of a `lowdisc` command that must succeed."""
    done = subprocess.run(command(*arguments), env=environment(), capture_output=True, text=True, timeout=120)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout.strip()


def eventually(condition: Callable[[], Value], seconds: float = 180) -> Value:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} stayed false")
        time.sleep(0.02)
    return value


def client_for(url: str, key: str | None = None) -> httpx.Client:
    headers = {"Authorization": f"Bearer {key}"} if key else None
    return httpx.Client(base_url=url, headers=headers, timeout=330, trust_env=False, verify=_NO_TLS)


class Running:
    """A supervisor that this process started, and its descendants."""

    def __init__(self, data_dir: Path, options: Sequence[object], log: Path | None) -> None:
        self.data_dir, self._options, self.log = data_dir, options, log
        self.url = ""

    def start(self) -> None:
        """Return once it says that it is ready."""
        arguments = command("serve", "--port", 0, "--data-dir", self.data_dir, *self._options)
        with self.log.open("a") if self.log else nullcontext() as log:
            self.supervisor = subprocess.Popen(
                arguments, stdout=subprocess.PIPE, stderr=log, text=True, env=environment()
            )
        lines = (re.search(r"ready at (\S+);", line) for line in self.supervisor.stdout or ())
        ready = next(filter(None, lines), None)
        if ready is None:
            said = self.log.read_text()[-2000:] if self.log else ""
            raise RuntimeError(f"lowdisc serve ended with status {self.supervisor.wait()}\n{said}")
        self.url = ready[1]

    def stop(self) -> None:
        with self.supervisor as process:
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            finally:
                process.kill()

    @property
    def redis_url(self) -> str:
        return f"unix://{(self.data_dir / 'redis' / 'socket').resolve()}"

    def processes(self, *words: str, recursive: bool = True) -> list[psutil.Process]:
        """The supervisor's descendants whose command lines have all these words."""
        found = []
        for process in psutil.Process(self.supervisor.pid).children(recursive):
            with suppress(psutil.NoSuchProcess):
                if all(word in " ".join(process.cmdline()) for word in words):
                    found.append(process)
        return found

    def child(self, *words: str) -> psutil.Process:
        """One of the supervisor's own, once it runs. A fork of it has the same command line for a moment."""
        return eventually(lambda: self.processes(*words, recursive=False))[0]

    def api(self) -> psutil.Process:
        return self.child("lowdisc_app.api.server")

    def redis(self) -> psutil.Process:
        return self.child("unixsocket")

    def worker(self, quick: bool = False) -> psutil.Process:
        return self.child("lowdisc_workers.runtime.worker", '"device":"cpu"', f'"quick":{str(quick).lower()}')

    def computing(self, quick: bool = False) -> psutil.Process:
        """The process that computes that worker's jobs."""

        def find() -> set[psutil.Process]:
            with suppress(psutil.NoSuchProcess):
                return set(self.processes("lowdisc_workers.runtime.compute")) & set(
                    self.worker(quick).children()
                )
            return set()

        return eventually(find).pop()

    def wait_until_warm(self) -> None:
        """Until the quick worker is ready too."""

        def warm() -> bool:
            workers = client.get("/v1/health").json().get("workers", ())
            return len(workers) >= 2 and all(worker["state"] == "ready" for worker in workers)

        with client_for(self.url) as client:
            eventually(warm)


@contextmanager
def serving(data_dir: Path, *options: object, log: Path | None = None) -> Iterator[Running]:
    """`options` go to `lowdisc serve`."""
    running = Running(data_dir, options, log)
    try:
        running.start()
        yield running
    finally:
        running.stop()


@contextmanager
def temporary(*options: object) -> Iterator[Running]:
    """A warm service with an empty data directory and a log, which are removed at the end."""
    with (
        tempfile.TemporaryDirectory(prefix="lowdisc-") as folder,
        serving(Path(folder, "data"), *options, log=Path(folder, "log")) as running,
    ):
        running.wait_until_warm()
        yield running


@contextmanager
def service(*options: object) -> Iterator[str]:
    """The URL of a `temporary` service."""
    with temporary(*options) as running:
        yield running.url
