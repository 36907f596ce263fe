"""The wide benchmark's runner: what it writes into the docs, and that a broken case fails it."""

import shutil
import sys

import pytest

from benchmarks.wide import __main__ as runner
from benchmarks.wide import measure, tables
from benchmarks.wide.case import Case, Work


def row(name, time):
    return tables.line(name, time, "2 s", "", "", "SciPy 9 s", "9×, 4.5×", "", "1", "", "")


def test_new_rows_replace_their_own_and_renew_the_headlines(tmp_path):
    shutil.copy(tables.DOCS / "benchmarks.md", tmp_path)
    (tmp_path / "speed.md").write_text("# Speed\n")
    tables.write("points", [row("kept", "1 s"), row("gone", "1 s")], ["kept", "gone"], tmp_path)
    tables.write("construction", [row("n = 2^20", "7 s")], ["n = 2^20"], tmp_path)
    tables.write("construction", [row("n = 2^20", "1 s")], ["n = 2^20"], tmp_path)
    tables.write("points", [row("new", "1 s")], ["new", "kept"], tmp_path)
    assert (tmp_path / "speed.md").read_text() == (
        f"# Speed\n\n{tables.heading('construction')}\n{row('n = 2^20', '1 s')}\n\n"
        f"{tables.heading('points')}\n{row('new', '1 s')}\n{row('kept', '1 s')}\n"
    )
    assert "dimensions | 1 s | 2 s | SciPy 9 s | 9× |\n\n" in (tmp_path / "benchmarks.md").read_text()


def test_every_headline_is_a_case():
    cases = {(part, case.name) for part, chosen in runner.parts([]) for case in chosen}
    assert set(tables.HEADLINES.values()) <= cases


def test_the_quick_check_goes_past_a_broken_case_and_then_fails(monkeypatch):
    calls = []
    cases = [
        Case("broken", lambda bench, size: Work(lambda: 1 / 0), 8),
        Case("whole", lambda bench, size: Work(lambda: calls.append(size)), 80, 8),
    ]
    monkeypatch.setattr(runner, "parts", lambda words: [("points", cases)])
    monkeypatch.setattr(measure, "_repeated", True)
    monkeypatch.setattr(sys, "argv", ["wide", "--quick"])
    with pytest.raises(SystemExit, match=r"\n  broken$"):
        runner.main()
    assert calls == [8]
