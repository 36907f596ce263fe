"""Starts the steps, and writes the table."""

import argparse
import platform
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks import gpu
from benchmarks.gpu.steps import BENCHMARKS, SELF_TEST, row
from benchmarks.service import environment
from lowdisc.backend import get_backend

_ROOT = Path(__file__).resolve().parents[2]
_TEST_FOLDERS = ("construction", "surrogates", "generators", "points", "integration")
_PYTEST = ("-v", "-m", "gpu", "--tb=short", "--continue-on-collection-errors", "--ignore=tests/service")
# The parts of the time by which the self-test and the benchmarks must be over, and the most for one of those.
_SELF_TEST_END, _BENCHMARKS_END, _ONE_BENCHMARK = 0.35, 0.7, 0.15
_CARD = (
    "import cupy; name = cupy.cuda.runtime.getDeviceProperties(0)['name'].decode();"
    "print(f'{name}, CuPy {cupy.__version__}')"
)


class Session:
    """Keeps the time, the table and a log for each step."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self._folder, self._seconds, self._began = folder, seconds, time.monotonic()
        self.failed = False
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "table.md").write_text("")

    def write(self, line: str) -> None:
        print(line, flush=True)
        with (self._folder / "table.md").open("a") as table:
            table.write(line + "\n")

    def run(self, name: str, *arguments: str, end: float = 1, most: float = 1) -> tuple[list[str], str]:
        """Python's lines of output, and why it failed, if it did. `end` and `most` are parts of the time."""
        left = min(self._began + end * self._seconds - time.monotonic(), most * self._seconds)
        log, failure = self._folder / f"{re.sub(r'[^0-9a-zα]+', '-', name.lower())}.log", "ran out of time"
        with log.open("w") as file, suppress(subprocess.TimeoutExpired):
            settings = {"env": environment(), "cwd": _ROOT, "stdout": file, "stderr": file}
            status = subprocess.run([sys.executable, "-u", *arguments], timeout=max(left, 0), **settings)
            failure = f"ended with status {status.returncode}" if status.returncode else ""
        self.failed |= bool(failure)
        return log.read_text(errors="replace").splitlines(), failure

    def step(self, name: str, device: str, **limits: float) -> None:
        lines, failure = self.run(name, "-m", "benchmarks.gpu.steps", name, device, **limits)
        rows = [line for line in lines if line.startswith("| ")]
        if not any(line.startswith(f"| {name} |") for line in rows):
            rows.append(row(name, f"FAILED: it {failure}. {''.join(lines[-1:])}"))
        for line in rows:
            self.write(line)

    def tests(self, name: str, *arguments: str) -> None:
        lines, failure = self.run(name, "-m", "pytest", *_PYTEST, *arguments)
        marks = (re.search(r"::.* (PASSED|FAILED|ERROR|SKIPPED)\b", line) for line in lines)
        counts = Counter(mark[1].lower() for mark in marks if mark)
        summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "".join(lines[-1:])
        self.failed |= not counts["passed"]
        self.write(row(name, f"FAILED: it {failure}. {summary}" if failure else summary))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=gpu.__doc__)
    parser.add_argument("words", nargs="*", help="run only the steps whose names have one of these")
    parser.add_argument("--out", type=Path, default=_ROOT / "build/gpu", help="for table.md and the logs")
    parser.add_argument("--seconds", type=float, default=570, help="the time for everything")
    parser.add_argument("--stand-in", action="store_true", help="try this command at tiny sizes, with no GPU")
    options = parser.parse_args()
    session, device = Session(options.out, options.seconds), "stand-in" if options.stand_in else "gpu"

    def wanted(name: str) -> bool:
        return not options.words or any(word in name for word in options.words)

    card = "A stand-in for a GPU, at tiny sizes: the times mean nothing"
    if not options.stand_in:
        lines, failure = session.run("card", "-c", _CARD, most=_ONE_BENCHMARK)
        card = "".join(lines[-1:])
        if failure:
            sys.exit(f"No GPU is usable here: {card}")
    cores = get_backend("cpu").width
    session.write(f"{card}; Python {platform.python_version()}; the CPU with {cores} threads.\n")
    session.write("| step | GPU | goal | CPU | result |\n|---|--:|--:|--:|---|")
    if wanted(SELF_TEST):
        session.step(SELF_TEST, device, end=_SELF_TEST_END)
    for name in filter(wanted, BENCHMARKS):
        session.step(name, device, end=_BENCHMARKS_END, most=_ONE_BENCHMARK)

    suites = {f"Tests of {folder}": [f"tests/{folder}"] for folder in _TEST_FOLDERS}
    suites["Tests of the rest"] = ["tests", *(f"--ignore=tests/{folder}" for folder in _TEST_FOLDERS)]
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(lambda name: session.tests(name, *suites[name]), filter(wanted, suites)))
    sys.exit(session.failed)


if __name__ == "__main__":
    main()
