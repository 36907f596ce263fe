"""The commands for users. Most run in this process; pipes and terminals need one of their own."""

import io
import json
import os
import pty
import signal
import socket
import subprocess
import termios

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

from benchmarks.service import command, environment
from lowdisc.generators import BUILT_IN_NAMES
from lowdisc.points.generate import points
from lowdisc_app.cli.groups import BUILT_IN
from lowdisc_app.cli.main import main
from tests.service.support import endless

DESIGN = "-n 2^6 -d 2 --seed 4"
X = points("sobol", n=64, dimension=2, seed=4)
Y = np.exp(X.sum(axis=1))


def invoke(line, url, status=0, stdin=None):
    done = CliRunner().invoke(
        main, line, input=stdin, env={"LOWDISC_URL": url, "LOWDISC_KEY": None}, catch_exceptions=False
    )
    assert done.exit_code == status, done.output
    return done


@pytest.fixture
def alone(tmp_path, monkeypatch):
    """Runs a command with no service."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the command looked for a service"))
    return lambda line, **more: invoke(line, None, **more)


@pytest.fixture
def served(client, running, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line, **more: invoke(line, running.url, **more)


def table(done, **more):
    return np.loadtxt(io.StringIO(done.stdout), delimiter=",", **more)


def test_construct_and_points_need_no_service(alone):
    assert BUILT_IN == BUILT_IN_NAMES
    done = alone("construct -n 2^16 -d 3 --alpha 3 --decay 8 -o rule.json")
    assert (done.stdout, done.stderr) == ("", "")
    longer = alone("construct -n 2^16 -d 4 --alpha 3 --decay 8 --extend rule.json --get z")
    assert json.loads(longer.stdout) == [1, 19463, 31097, 7625]
    lddata = alone(
        "construct -n 13 -d 2 --set weights.type=product --set weights.gamma=[1,1] --format lddata"
    )
    assert_array_equal(table(alone("points - --count 2", stdin=lddata.stdout)), [[0, 0], [1 / 13, 5 / 13]])
    alone(f"points sobol {DESIGN} -o x.npy")
    assert_array_equal(np.load("x.npy"), X)


@pytest.mark.parametrize("format", ["csv", "json", "npy", "raw"])
def test_points_are_the_same_bytes_either_way(served, format):
    line = f"points lattice {DESIGN} --replications 2 --lower -1,0 --dtype float32 --format {format}"
    assert served(line).stdout_bytes == served(f"{line} --local").stdout_bytes != b""


def test_the_catalogue(served):
    line = "construct -n 128 -d 4 --model affine --decay 2 --scale 0.3"
    made = json.loads(served(f"{line} --name by-command").stdout)
    assert (made["names"], made["z"]) == (
        ["by-command"],
        json.loads(served(f"{line} --local --get z").stdout),
    )
    served("export by-command -o rule.txt")
    assert served("export by-command").stdout.startswith("# lattice")
    imported = served("import rule.txt --name imported-by-command --get id").stdout.strip()
    assert json.loads(served(f"export {imported} --format json").stdout)["z"] == made["z"]
    assert served("points imported-by-command").stdout == served("points rule.txt").stdout
    served("import rule.txt --name by-command", status=4)
    assert json.loads(served("export rule.txt --format json").stdout)["z"] == made["z"]
    for line in ("points - -n 13", "fit --problem keister -g - -n 13"):
        message = served(line, stdin="1\n5\n", status=2).stderr
        assert "-: line 1: the file has no header" in message
        assert "lowdisc import" in message


def test_the_version_is_the_services(served, client):
    assert served("--version").stdout.strip() == client.get("/v1/health").json()["version"]


def test_fit_predict_and_export(served):
    np.savetxt("y.csv", np.column_stack([X, Y])[::-1], delimiter=";", header="a;b;y", comments="")
    np.savetxt("x.csv", np.column_stack([range(5), X[:5]]), delimiter=",")
    id_ = served(f"fit y.csv -g sobol {DESIGN} --set alpha=2 --get id").stdout.strip()
    done = served(f"predict {id_} x.csv --variance")
    assert done.stdout.startswith("mean,variance,lower,upper\n")
    assert_allclose(table(done, skiprows=1)[:, 0], Y[:5], 1e-3)
    served(f"export {id_} -o model")
    here = json.loads(served("predict model - --format json", stdin=json.dumps(X[:5].tolist())).stdout)
    assert_allclose(here["mean"], table(done, skiprows=1)[:, 0])
    np.save("more.npy", np.exp(points("sobol", n=128, start=64, dimension=2, seed=4).sum(axis=1)))
    assert served(f"fit more.npy --extend {id_} --get design.n").stdout == "128\n"


def test_fit_predict_and_integrate_need_no_service(alone):
    np.savetxt("y.csv", Y)
    report = json.loads(alone(f"fit y.csv -g sobol {DESIGN} --family polynomial -o model.npz").stdout)
    assert (report["n"], report["design"]["seed"]) == (64, 4)
    assert_allclose(
        table(alone("predict model.npz -", stdin=json.dumps(X[:2].tolist())), skiprows=1), Y[:2], 1e-3
    )
    more = np.exp(points("sobol", n=128, start=64, count=5, dimension=2, seed=4).sum(axis=1))
    assert (
        alone("fit - --extend model.npz -o model.npz --get n", stdin=json.dumps(more.tolist())).stdout
        == "69\n"
    )
    alone("construct -n 64 -d 2 --decay 2 -o rule.json")
    assert "not kept" in alone("fit --problem keister -g rule.json --seed 1 --family fast").stderr
    assert "product" in alone("export rule.json").stdout
    found = json.loads(alone("integrate --problem keister -d 3 --abs-tol 1e-3").stdout)
    assert found["estimate"] == pytest.approx(found["exact"], abs=1e-3)
    done = alone(f"integrate y.csv -g sobol {DESIGN} --method bayesian --get estimate")
    assert float(done.stdout) == pytest.approx((np.e - 1) ** 2, abs=0.02)
    assert (
        "--get id needs the service"
        in alone(f"fit y.csv -g sobol {DESIGN} --local --get id", status=2).stderr
    )


@pytest.mark.xdist_group("service")
@pytest.mark.parametrize("where", ["alone", "served"])
def test_a_table_without_a_design(where, request):
    run, y = request.getfixturevalue(where), np.where(np.arange(64) == 9, np.nan, Y)
    np.savetxt("t.csv", np.c_[y, X, 1e-8 + 0 * Y], delimiter=",", header="y,a,b,var", comments="")
    options = "--x-columns a,b --noise-column var --family stationary --group 0,1 -o model.npz"
    report = json.loads(run(f"fit t.csv {options}").stdout)
    assert (report["design"], report["missing"], report["family"]) == (None, [9], "stationary")
    assert [report["columns"][role] for role in ("outputs", "x", "noise")] == [["y"], ["a", "b"], ["var"]]
    assert report["sensitivity"]["groups"][0]["inputs"] == [0, 1]
    assert_allclose(table(run("predict model.npz t.csv --x-columns a,b"), skiprows=1), Y, 0.01)


@pytest.mark.parametrize("text", ["1.5\n\n2.5\n3.5\n", "0\n1.5\n2.5\n3.5\n"])
def test_an_extension_asks_for_the_count_of_an_ambiguous_file(alone, text):
    alone("fit --problem keister -n 16 -d 2 --family polynomial -o model.npz")
    assert "count:" in alone("fit - --extend model.npz", stdin=text, status=2).stderr
    assert alone("fit - --extend model.npz --count 4 --get n", stdin=text).stdout == "20\n"


def test_integrate(served):
    found = json.loads(served("integrate --problem keister -d 3 --abs-tol 1e-4").stdout)
    assert found["estimate"] == pytest.approx(found["exact"], abs=1e-4)
    missed = served("integrate --problem keister -d 9 --abs-tol 1e-9 --max-n 256 --get n", status=8)
    assert missed.stdout == "256\n"
    x = points("sobol", n=64, dimension=2, seed=4, replications=4).reshape(-1, 2)
    text = "u,v\n" + "\n".join(f"{u},{v}" for u, v in x)
    done = served(f"integrate - -g sobol {DESIGN} --replications 4 --columns v --get estimate", stdin=text)
    assert float(done.stdout) == pytest.approx(x[:, 1].mean(), rel=1e-14)


def test_functions_of_integrals_and_expensive(alone):
    x = points("sobol", n=64, dimension=2, seed=4, replications=4).reshape(-1, 2)
    np.savetxt("y.csv", np.column_stack([np.exp(x * x[:, ::-1] + x), x.prod(axis=1)]), delimiter=",")
    options = "--replications 4 --ratio 1/0 --control-means 0.25 --abs-tol ,,0.1"
    found = json.loads(alone(f"integrate y.csv -g sobol {DESIGN} {options}").stdout)
    assert (len(found["estimate"]), found["ratios"][0]["estimate"]) == (2, pytest.approx(1, abs=0.01))
    assert (
        alone("integrate --problem keister -d 2 --abs-tol 1 --expensive --get evaluations").stdout == "256\n"
    )


def test_a_lattice_is_learned_from_a_surrogates_file(alone):
    np.savetxt("y.csv", np.exp(X @ [0.1, 1]))
    alone(f"fit y.csv -g sobol {DESIGN} --family fast -o model.npz")
    assert json.loads(alone("construct -n 64 -d 2 --surrogate model.npz").stdout)["z"][1] == 1


def test_jobs(served):
    id_ = served(["construct", "--request", json.dumps(endless()), "--no-wait", "--get", "id"]).stdout.strip()
    assert served("jobs --kind generator --limit 1").stdout.split()[:2] == [id_, "generator"]
    assert json.loads(served("jobs --json --limit 1").stdout)["id"] == id_
    assert "is still" in served(f"jobs wait {id_} --timeout 0.05", status=1).stderr
    served(f"jobs cancel {id_}")
    assert served(f"jobs show {id_} --get state").stdout == "cancelled\n"
    assert "cancelled" in served(f"jobs wait {id_}", status=1).stderr


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("points sobol -n 100 -d 2", 2, "powers of 2"),
        ("points sobol -n 8 -d 2 --measure gauss --local", 2, "measure"),
        ("points sobol -n many", 2, "2^10"),
        ("points nobody", 3, "nobody"),
        ("points ./missing.txt", 2, "cannot read"),
        ("construct -n 8 -d 2", 2, "--decay"),
        ("construct -n 8 -d 2 --decay 2 --set alpah=2 --local", 2, "alpah: unknown"),
        ("construct -n 8 -d 2 --weights {", 2, "not valid JSON"),
        ("construct -n 8 -d 2 --decay 2 --get zz", 2, "there are"),
        ("export nobody", 3, "nobody"),
    ],
)
def test_a_failure_is_a_line_and_a_status_and_keeps_the_file(served, tmp_path, line, status, words):
    (tmp_path / "out.csv").write_text("earlier")
    done = served(f"{line} -o out.csv", status=status)
    assert words in done.stderr
    assert done.stdout == ""
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "earlier"}


def test_a_named_service_is_never_replaced():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = invoke(f"points sobol {DESIGN}", f"http://127.0.0.1:{deaf.getsockname()[1]}", status=6)
    assert "cannot reach" in done.stderr


def test_a_closed_pipe_is_no_error(client, running):
    line = command("points", "sobol", "-n", "2^30", "-d", 4, "--url", running.url)
    with subprocess.Popen(line, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"0.0,0.0,0.0,0.0\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 0)


def test_a_terminal_gets_a_bar_and_ctrl_c_leaves_the_job(client, running, tmp_path):
    (tmp_path / "request.json").write_text(json.dumps(endless()))
    line = command("construct", "--request", tmp_path / "request.json", "--url", running.url)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    # A test run in the background ignores Ctrl-C, and so would its children.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(line, env=environment(), stdout=subprocess.PIPE, stderr=terminal) as process:
        signal.signal(signal.SIGINT, earlier)
        os.close(terminal)
        seen = b""
        while b"%|" not in seen:
            seen += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait(60)) == (b"", 130)
    os.close(screen)
    assert client.get("/v1/jobs", params={"limit": 1}).json()["items"][0]["state"] in ("queued", "running")


def test_a_generator_on_standard_input_exports_as_its_file_does(alone):
    made = alone("construct -n 64 -d 2 --decay 2").stdout
    assert "product" in alone("export -", stdin=made).stdout
