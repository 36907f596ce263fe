"""`make gpu`, on the stand-in."""

import subprocess
import sys

import pytest

pytest.importorskip("cupy")

from benchmarks.gpu import steps
from benchmarks.gpu.__main__ import Session
from benchmarks.service import environment
from tests.backend.simulated import simulate_gpu

pytestmark = pytest.mark.slow


def test_it_writes_its_table(tmp_path):
    command = [sys.executable, "-m", "benchmarks.gpu", "--stand-in", "--out", tmp_path, "Lattice points"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    assert done.stdout == (tmp_path / "table.md").read_text()
    assert "the times mean nothing" in done.stdout
    assert done.stdout.endswith(" ms | the CPU's answer |\n")


def test_it_goes_on_past_a_step_that_fails_or_hangs(tmp_path):
    session = Session(tmp_path, 600)
    session.step("slow", "stand-in", most=1e-5)
    session.tests("missing", "--no-such-option")
    slow, missing = (tmp_path / "table.md").read_text().splitlines()
    assert "FAILED: it ran out of time" in slow
    assert "FAILED: it ended with status 4" in missing
    assert session.failed


@pytest.mark.parametrize("name", steps.BENCHMARKS)
def test_each_benchmark_gives_the_same_answer_on_both_devices(name, monkeypatch, capsys):
    simulate_gpu(monkeypatch, lanes=3)
    monkeypatch.setattr(steps, "median_seconds", lambda work: 1.0)
    assert steps.benchmark(name, tiny=True)
    assert capsys.readouterr().out.startswith(f"| {name} | 1,000.0 ms |")
