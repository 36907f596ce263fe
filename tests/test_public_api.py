"""`import lowdisc`: what it offers, what it loads, and its reference page."""

import inspect
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest

import lowdisc
from lowdisc.surrogates.methods import METHODS
from lowdisc.surrogates.model.keywords import ExtendKeywords, FitKeywords
from lowdisc.surrogates.model.queries import ExtendRequest

ROOT = Path(__file__).parents[1]


def test_dir_lists_every_name_and_each_is_there():
    assert {"Client", "Design", "construct", "evaluate", "fit", "load", "integrate"} < set(dir(lowdisc))
    assert all(getattr(lowdisc, name) for name in dir(lowdisc))
    assert not hasattr(lowdisc, "nothing")


def test_the_version_is_the_packages():
    assert lowdisc.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_the_import_is_light_and_the_client_loads_no_numba():
    script = """
import sys, lowdisc
dir(lowdisc)
assert not {"numpy", "pydantic", "httpx"} & sys.modules.keys()
client = lowdisc.Client
lowdisc.Design(generator="sobol", n=4, dimension=1), lowdisc.FitResult, lowdisc.problems
assert not {"numba", "scipy.special", "scipy.stats"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


def test_every_field_of_a_request_is_a_keyword():
    fields = {name for request in METHODS.values() for name in request.model_fields}
    assert fields - {"values"} <= FitKeywords.__annotations__.keys()
    assert ExtendRequest.model_fields.keys() - {"values"} <= ExtendKeywords.__annotations__.keys()


@pytest.mark.parametrize("name", [name for name in lowdisc.__all__ if name.islower() and name[0] != "_"])
def test_a_public_function_describes_its_arguments_and_has_an_example(name):
    function = getattr(lowdisc, name)
    text = inspect.getdoc(function)
    described = {word for line in re.findall(r"(?m)^    (\w[\w, ]*): ", text) for word in line.split(", ")}
    fields = lowdisc.Design.model_fields if "design" in described else ()  # `Design` describes these.
    assert inspect.signature(function).parameters.keys() <= {*described, *fields}
    assert ">>>" in text


def test_the_reference_is_current_and_whole():
    made = runpy.run_path(ROOT / "docs" / "make_reference.py")
    page = made["page"]()
    assert made["PAGE"].read_text() == page, "run: python docs/make_reference.py"
    assert not [name for name in lowdisc.__all__ if name[0] != "_" and not re.search(rf"`{name}[`(]", page)]


@pytest.mark.parametrize(
    "name",
    [
        *("construction.build:construct", "construction.build:evaluate", "points.generate:points"),
        *("formats.generator_files:read_generator", "formats.generator_files:write_lddata"),
        *("formats.value_files:read_values", "integration.integrate:integrate", "model:Checkpoints"),
        *("integration.periodization:periodize", "integration.preintegration:distribution"),
        *("integration.stopping:StoppingRule", "problems.models:Keister", "studies.plot:plot"),
        *("studies.requests:StudyRequest", "studies.study:run", "surrogates:fit", "surrogates:load"),
    ],
)
def test_what_the_docs_of_release_0_1_name_is_still_at_home(name):
    assert resolve_name(f"lowdisc.{name}").__module__.startswith(f"lowdisc.{name.partition(':')[0]}")
