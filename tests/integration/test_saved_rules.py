import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Lattice
from lowdisc.integration.integrate import compute, integrate
from lowdisc.integration.requests import IntegralRequest
from lowdisc.integration.results import Integral
from lowdisc.integration.stopping import StoppingRule
from lowdisc.observations.samples import Local
from lowdisc_workers.kinds.base import JobContext
from lowdisc_workers.kinds.integrals import integral
from lowdisc_workers.store.drafts import DOCUMENT

EMBEDDED = Lattice(n=1024, n_min=32, dimension=2, z=(1, 275))
SAMPLE = Path(__file__).with_name("saved_rule_1.npz")
"""`StoppingRule(**OF_SAMPLE)` after two steps on `function`, in version 1 of the format. Never change it."""
OF_SAMPLE = {"dimension": 2, "abs_tol": 1e-7, "min_n": 32, "replications": 8, "generator": EMBEDDED}


def function(x):
    return np.column_stack([np.exp(x.sum(axis=1) / 3), np.cos(x[:, 0])])


@pytest.mark.parametrize(
    "options",
    [
        {"dimension": 5, "rel_tol": 1e-5, "min_n": 32, "max_n": 256, "lower": -1, "upper": [1, 2, 3, 4, 5]},
        {"dimension": 3, "abs_tol": 1e-9, "min_n": 64, "max_n": 256, "method": "bayesian", "seed": 2**64 - 1},
        {"dimension": 4, "abs_tol": 0.02, "min_n": 32, "generator": "iid", "measure": "brownian"},
        {"dimension": 2, "abs_tol": 1e-12, "generator": EMBEDDED, "periodic": True},
        {"dimension": 2, "abs_tol": 1, "max_n": 8},
    ],
)
def test_a_rule_that_is_saved_at_every_turn_ends_as_one_that_is_not(backend, options, tmp_path):
    whole, path = StoppingRule(**options), tmp_path / "state"
    StoppingRule(**options).save(path)
    while not whole.done:
        rule = StoppingRule.load(path, device=backend.name)
        x = backend.to_host(rule.ask())
        assert_array_equal(x, whole.ask())
        rule.save(path)
        rule = StoppingRule.load(path)
        assert rule.tell(function(x)) == whole.tell(function(x))
        rule.save(path)
    rule = StoppingRule.load(path)
    assert (rule.done, rule.history) == (True, whole.history)
    assert [file.name for file in tmp_path.iterdir()] == ["state"]


def test_another_process_takes_the_values(tmp_path):
    rule = StoppingRule(**OF_SAMPLE)
    rule.step(function)
    np.save(tmp_path / "y.npy", values := function(rule.ask()))
    rule.save(tmp_path / "rule.npz")
    code = (
        "import numpy, sys; from lowdisc.integration.stopping import StoppingRule; "
        "print(StoppingRule.load(sys.argv[1]).tell(numpy.load(sys.argv[2])).model_dump_json())"
    )
    command = [sys.executable, "-c", code, tmp_path / "rule.npz", tmp_path / "y.npy"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert printed.strip() == rule.tell(values).model_dump_json()


def test_the_first_version_of_the_format_resumes():
    rule, fresh = StoppingRule.load(SAMPLE), integrate(function, **OF_SAMPLE)
    assert [step.n for step in rule.history] == [32, 64]
    result = rule.run(function)
    assert (result.n, result.generator) == (fresh.n, fresh.generator)
    assert result.upper == pytest.approx(fresh.upper, rel=1e-12)


def test_other_files_are_refused(tmp_path):
    path, arrays = tmp_path / "rule.npz", dict(np.load(SAMPLE))
    header = json.loads(arrays["header"].tobytes())

    def with_header(**changes):
        return arrays | {"header": np.frombuffer(json.dumps(header | changes).encode(), np.uint8)}

    for content, words in [
        (with_header(version=3), "version 3 .* upgrade"),
        (with_header(format="other"), "not a saved"),
        (with_header(history=header["history"][:1]), "damaged"),
        ({name: array for name, array in arrays.items() if name != "tail"}, "damaged"),
        ({"y": np.ones(3)}, "not a saved"),
        (arrays | {"tail": np.array([{}])}, "not a saved"),  # It would need pickle.
    ]:
        np.savez(path, **content)
        with pytest.raises(InvalidRequest, match=words):
            StoppingRule.load(path)
    for content in (b"", b"1,2\n", SAMPLE.read_bytes()[:-100]):
        path.write_bytes(content)
        with pytest.raises(InvalidRequest, match="not a saved"):
            StoppingRule.load(path)


def test_a_save_that_fails_leaves_the_earlier_state(tmp_path, monkeypatch):
    rule, path = StoppingRule.load(SAMPLE), tmp_path / "rule.npz"
    rule.save(path)
    rule.step(function)

    def full_disk(file, **arrays):
        file.write(b"PK")
        raise OSError("no space left")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="no space"):
        rule.save(path)
    assert StoppingRule.load(path).result.n == 64
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_posterior_counts_no_value_twice():
    options, calls = {"dimension": 2, "abs_tol": 1e-9, "method": "bayesian", "min_n": 64}, []

    def interrupt(fraction):
        if calls:
            raise KeyboardInterrupt

    rule = StoppingRule(**options)
    with pytest.raises(KeyboardInterrupt):
        rule.step(lambda x: calls.append(1) or function(x), interrupt)
    assert rule.step(function) == StoppingRule(**options).step(function)


class Memory:
    """Checkpoints that are always due, and a worker that dies after its second."""

    def __init__(self):
        self.saved = []

    def load(self):
        return self.saved[-1] if self.saved else None

    def due(self):
        return True

    def save(self, arrays):
        self.saved.append(arrays)
        if len(self.saved) == 2:
            raise KeyboardInterrupt


def test_a_job_goes_on_from_its_checkpoint():
    problem = {"name": "elliptic", "output": "solution", "cells": 4}
    fields = {"values": {"problem": problem}, "dimension": 6, "rel_tol": 1e-6, "min_n": 32, "device": "cpu"}
    request, checkpoints, fractions = parse(IntegralRequest, fields), Memory(), []
    with pytest.raises(KeyboardInterrupt):
        integral.run(request, JobContext(None, "key", {}, lambda fraction: None, checkpoints))
    draft = integral.run(request, JobContext(None, "key", {}, fractions.append, checkpoints))
    result = Integral.model_validate_json(draft.parts[DOCUMENT], extra="ignore")
    assert result == compute(request, Local())
    assert result.converged
    assert fractions[0] > 0.09
