import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def check(name, monkeypatch, capsys, *options):
    script = str(EXAMPLES / f"{name}.py")
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [script, "--small", *options])
    monkeypatch.delenv("LOWDISC_KEY", raising=False)
    names = runpy.run_path(script, run_name="__main__")
    said = capsys.readouterr().out
    assert float(re.search(r"Gain over Monte Carlo: ([\d.]+)", said)[1]) > 4, said
    # Both methods estimate the same number.
    if estimates := re.findall(r"Carlo +([\d.e-]+) ± (\S+)", said):
        (ours, _), (random, error) = (map(float, pair) for pair in estimates)
        assert abs(ours - random) < 4 * error, said
    return names


@pytest.mark.parametrize("name", sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"common"}))
def test_an_example_beats_monte_carlo(name, monkeypatch, capsys):
    check(name, monkeypatch, capsys)


def test_an_example_runs_on_a_service(client, running, monkeypatch, capsys):
    names = check("groundwater", monkeypatch, capsys, "--url", running.url)
    with names["api"] as api:
        assert api.field(names["field"].id).dimension == names["field"].dimension
    assert names["found"].converged
