"""Real programs, for the most part in `sh`, which starts quickly."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from lowdisc.campaigns.answers import Run
from lowdisc.campaigns.campaign import Campaign
from lowdisc.campaigns.programs.campaign_file import read_campaign_file
from lowdisc.campaigns.programs.output import read_outputs
from lowdisc.campaigns.programs.program import Program, ProgramSettings
from lowdisc.campaigns.programs.runner import AllRunsFail, Runner
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest, Unavailable
from tests.campaigns.support import BEAM, beam
from tests.service.support import alive, eventually

RUN = Run(run=7, x={"load": 0.1, "span": 3.0})
TOML = """
outputs = ["moment"]
runs = 8
jobs = 2
[inputs]
load = { distribution = "lognormal", mean = 8, sd = 2 }
span = { lower = 3, upper = 4 }
[program]
command = ["sh", "model.sh", "{run}", "{load}", "{span}"]
"""


def program(home, script="", settings=None, **fields):
    """The script gets the run's number and its inputs, and notes each start in the file `starts`."""
    (home / "model.sh").write_text(f"echo $1 >> '{home}/starts'\n{script}\n")
    fields.setdefault("command", ["sh", "model.sh", "{run}", "{load}", "{span}"])
    return Program(parse(ProgramSettings, fields), settings or beam(), home)


def starts(home):
    return sorted(map(int, (home / "starts").read_text().split()))


def process_in(file):
    return psutil.Process(int(eventually(lambda: file.exists() and file.read_text())))


@pytest.mark.parametrize(
    "text",
    [
        "a = 9\nb=2 a=1.5\nmax a = 7\na: 1.5 m\n",
        '{"iterations":4,"a":1.5,"b":2}',
        "Final a [m] = 1,5; final b (s) = 2.\n",
        "solving 3 4 5\n 1.5D+00  2\n\n",
        "t;B [s];a\n0;1;1\n1;2;1,5\n",
        "b a\n2 1.5",
        "[1.5, 2]",
        "a = 1.5 x1 = 7 b = 2 E2 (GPa) = 9",
        "Computing a: 100 steps\na = 1.5 m3/yr\nb = 2 1/s",
        "a = 0.015 E+02\nb = 2 d-1",
        "0.015 D+02 20 e-1",
        "Final a: 1.5\nFinal b = 2 m3/yr +/- 0.1",
        "a = 0\rb = 0\ra = 1.5\rb = 2\r",
        "a = 0\nb = 0\nstep 9 a = 1.5 b = 2\n",
        "b (s)  a [m]\n2 1.5\n",
        '{"a": 1.5,\n "b": 2,\n "tolerance": {"a": 1e-6, "b": 1e-6}}',
        'solving\n{"a": 1.5, "b": 2, "start": {"a": 0}}',
        "\x1b[1ma\x1b[0m = \x1b[32m1.5\x1b[0m\nb = 2",
    ],
)
def test_outputs_are_found(text):
    assert read_outputs(text, ["a", "b"]) == [1.5, 2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\n", "empty"),
        ("1 2 3", "last line, '1 2 3'"),
        ("a = 1\n3 4", "no `b = NUMBER`"),
        ("a = 1\nb = 2\nb = NaN", "'NaN' for b"),
        ("Computing a: 100 steps\nb = 2", "'Computing a: 100 steps', which may be a message"),
        ("Meshing for a: 100 cells\nb = 2", "may be a message"),
        ("a = 1\nb = 2\nb: 3 of 10", "may be a message"),
        *(
            (f"a = {number}\nb = 2", "more than one number follows a")
            for number in ("1 234.5", "1\u202f234,5", "1'234.5", "3.5 E 02", "3.5 x 10^2", "1.5  -2.5")
        ),
        ("1 inf", "'inf' for b"),
        ("1 2\nsolver diverged", "'solver' for a"),
    ],
)
def test_doubtful_output_is_no_result(text, words):
    with pytest.raises(InvalidRequest, match=words):
        read_outputs(text, ["a", "b"])


def test_arguments_reach_the_program_as_they_are(tmp_path):
    script = 'printf "%s\\n" "$@" > arguments; echo 1'
    words = ["$(touch x); *", "--load={load:.2e}", "{span}", "{run:03}", "{other}"]
    assert program(tmp_path, script, command=["sh", "model.sh", *words]).run(RUN, tmp_path / "a").y == [1]
    assert (tmp_path / "a/arguments").read_text().split("\n")[:-1] == [
        words[0],
        "--load=1.00e-01",
        "3.0",
        "007",
        "{other}",
    ]
    discrete = beam(inputs=BEAM["inputs"] | {"span": {"distribution": "discrete", "values": [3, 4]}})
    program(tmp_path, script, discrete, command=["sh", "model.sh"]).run(RUN, tmp_path / "a")
    assert (tmp_path / "a/arguments").read_text() == "0.1\n3\n"


def test_a_template_files_and_an_output_file(tmp_path):
    (tmp_path / "deck").write_bytes(b"caf\xe9 {\r\n {load} {span:.2f} }\r\n")
    (tmp_path / "mesh").write_text("4")
    (tmp_path / "out").write_text("99")
    fields = {"templates": {"in/deck": "deck"}, "files": ["mesh"], "output_file": "out"}
    made = program(tmp_path, 'cat "$1" > "$2"', command=["sh", "model.sh", "mesh", "out"], **fields)
    assert made.run(RUN, tmp_path / "a").y == [4]
    assert (tmp_path / "out").read_text() == "99"
    assert (tmp_path / "a/in/deck").read_bytes() == b"caf\xe9 {\r\n 0.1 3.00 }\r\n"
    # The earlier attempt's file is not taken for this one's.
    assert program(tmp_path, **fields).run(RUN, tmp_path / "a").error == "it wrote no out"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"command": "sh model.sh"}, "no shell splits it"),
        ({"command": ["no-such-solver"]}, "no-such-solver is neither in"),
        ({"command": ["./model.sh"]}, "may not be executed"),
        ({"command": ["sh", "{load}", "{spna}"]}, "`span` would not reach it"),
        ({"command": ["sh", "{load}", "{span:%d}"]}, "no valid format"),
        ({"templates": {"a": "absent"}}, "there is no .*absent"),
        ({"output_file": "../out"}, "the run's own folder"),
    ],
)
def test_a_mistake_shows_before_any_run(tmp_path, fields, words):
    with pytest.raises(InvalidRequest, match=words):
        program(tmp_path, **fields)


def test_a_key_below_a_table_is_explained(tmp_path):
    (tmp_path / "a.toml").write_text(TOML + "seed = 1\n")
    with pytest.raises(InvalidRequest, match=r"a\.toml: program\.seed: .* above the first \[table\]"):
        read_campaign_file(tmp_path / "a.toml")


def test_crashes_and_timeouts_are_failed_runs(tmp_path):
    script = """
case $1 in
0) echo 5; echo no mesh >&2; exit 3;;
1) kill -SEGV $$;;
2) sleep 600 & echo $! > child; wait;;
*) echo $2;;
esac"""
    campaign = Campaign(tmp_path, **BEAM)
    status = Runner(campaign, program(tmp_path, script, timeout=2), tmp_path, jobs=3).run(7)
    assert (status.pending, status.done, status.failed) == (0, 4, 3)
    assert all(one.y["moment"] == one.x["load"] for one in campaign.runs("done"))
    errors = [
        json.loads((tmp_path / f"runs/00000{run}/outcome.json").read_text())["error"] for run in range(3)
    ]
    assert "status was 3; its last words were: no mesh" in errors[0]
    assert "signal 11" in errors[1]
    assert "timeout of 2 s" in errors[2]
    assert (tmp_path / "runs/000000/stderr.txt").read_text() == "no mesh\n"
    child = int((tmp_path / "runs/000002/child").read_text())
    eventually(lambda: not alive([one for one in psutil.process_iter() if one.pid == child]))

    mended = program(tmp_path, "echo 1")
    assert Runner(campaign, mended, tmp_path).run(8).failed == 3
    assert Runner(campaign, mended, tmp_path).run(8, retry_failed=True).done == 8
    assert starts(tmp_path) == [0, 0, 1, 1, 2, 2, 3, 4, 5, 6, 7]


@pytest.mark.slow
def test_a_broken_program_stops_early_and_spoils_nothing(tmp_path):
    campaign, broken = Campaign(tmp_path, **BEAM), "echo no licence >&2; exit 1"
    with pytest.raises(AllRunsFail, match=r"first 5 runs .*no licence"):
        Runner(campaign, program(tmp_path, broken), tmp_path).run(100)
    assert (starts(tmp_path), campaign.status().failed) == ([0, 1, 2, 3, 4], 0)
    assert Runner(campaign, program(tmp_path, "echo 1"), tmp_path).run(6).done == 6
    other = Campaign(tmp_path / "other", **BEAM)
    assert Runner(other, program(tmp_path, broken), other.folder, keep_going=True).run(7).failed == 7


def test_a_result_that_could_not_be_sent_is_not_computed_again(tmp_path, monkeypatch):
    def refuse(*_):
        raise Unavailable("down")

    campaign = Campaign(tmp_path, **BEAM)
    campaign.ask(1, holder="cluster")
    monkeypatch.setattr(campaign, "_tell", refuse)
    with pytest.raises(Unavailable):
        Runner(campaign, program(tmp_path, "echo 1"), tmp_path).run(3)
    monkeypatch.undo()
    assert Runner(campaign, program(tmp_path, "echo 1"), tmp_path).run(3).pending == 1
    assert starts(tmp_path) == [1, 2]
    assert Runner(campaign, program(tmp_path, "echo 1"), tmp_path).run(3, again=True).done == 3


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_command_resumes_without_repeating_a_run(tmp_path, how):
    (tmp_path / "beam.toml").write_text(TOML)
    program(tmp_path, f"[ $1 -lt 3 ] || {{ echo $$ > '{tmp_path}'/hung$1; exec sleep 600; }}; echo $2")
    command = [sys.executable, "-m", "lowdisc_app.cli.main", "run", "--local", tmp_path / "beam.toml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        hung = [process_in(tmp_path / f"hung{run}") for run in (3, 4)]
        eventually(lambda: (tmp_path / "beam.campaign/runs/000004/.process").exists())
        process.send_signal(how)
        said = process.stderr.read()
    if how == signal.SIGTERM:
        assert process.returncode == 130
        assert b"the same command goes on" in said
        assert not alive(hung)
    campaign = Campaign(tmp_path / "beam.campaign")
    status = Runner(campaign, program(tmp_path, "echo $2"), campaign.folder).run(8)
    assert (status.done, starts(tmp_path)) == (8, [0, 1, 2, 3, 3, 4, 4, 5, 6, 7])
    eventually(lambda: not alive(hung))


@pytest.mark.parametrize("number", ["{run}", "{run:04d}"])
def test_a_command_that_names_only_the_run_gets_the_inputs_appended(tmp_path, number):
    made = program(tmp_path, command=["sh", "model.sh", number])
    assert made._command[-3:] == [number, "{load}", "{span}"]
