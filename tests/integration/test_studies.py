from xml.etree import ElementTree

import numpy as np
import pytest

import lowdisc
from lowdisc import InvalidRequest
from lowdisc.integration.integrate import integrate
from lowdisc.points.generate import points
from lowdisc.problems.models import Algebraic, Elliptic
from lowdisc.studies.dense import dense_cubature
from lowdisc.studies.plot import plot
from lowdisc.studies.requests import StudyRequest
from lowdisc.studies.study import run

ALGEBRAIC = {"problem": {"name": "algebraic"}, "dimension": 4}


def rates(study, variable="n"):
    return {curve.label: curve.rate for curve in study.curves if curve.variable == variable}


def test_rates_on_the_elliptic_problem(backend):
    fields = {"dimension": 20, "n": {"from": 32, "to": 2048}, "device": backend.name}
    methods = ["monte_carlo", "lattice", "polynomial_lattice"]
    affine = rates(run(StudyRequest(problem=Elliptic(cells=16), methods=methods, **fields)))
    assert affine["monte_carlo"] == pytest.approx(0.5, abs=0.12)
    assert affine["lattice"] == pytest.approx(1, abs=0.15)
    assert affine["polynomial_lattice"] > 1.5
    periodic = run(StudyRequest(problem=Elliptic(cells=16, model="periodic"), methods=["lattice"], **fields))
    assert periodic.curves[0].rate > 1.5


def test_the_error_is_that_of_one_randomisation():
    (curve,) = run(StudyRequest(methods=["sobol"], n=[64], seed=3, replications=5, **ALGEBRAIC)).curves
    y = np.sin(2 * np.pi * points("sobol", n=64, dimension=4, seed=3, replications=5))
    errors = (1 / (1 + y @ Algebraic().terms(4))).mean(axis=1) - Algebraic().exact(4)
    assert curve.error == pytest.approx([np.sqrt(np.mean(errors**2))], rel=1e-9)
    assert curve.rate is None


def test_rounding_is_left_out_of_a_rate():
    study = run(StudyRequest(problem=Algebraic(), dimension=1, methods=["lattice"], n=[4, 8, 256, 512]))
    (curve,) = study.curves
    assert curve.rate == pytest.approx(np.log2(curve.error[0] / curve.error[1]))


def test_truncation_agrees_with_the_exact_integrals():
    (curve,) = run(StudyRequest(problem=Algebraic(), methods=[], dimension=[2, 4, 8])).curves
    assert curve.error == pytest.approx(
        [Algebraic().exact(32) - Algebraic().exact(s) for s in curve.x], rel=0.03
    )


def test_the_error_of_the_elliptic_problem_splits():
    fields = {"methods": ["sobol"], "n": 256, "dimension": [2, 4, 8], "cells": {"from": 16, "to": 64}}
    study = run(StudyRequest(problem=Elliptic(), **fields))
    assert rates(study, "cells")["finite elements"] == pytest.approx(2, abs=0.05)
    assert rates(study, "dimension")["truncation"] > 3
    coarse, fine = (integrate(Elliptic(cells=c), dimension=8, abs_tol=1e-8).estimate for c in (64, 1024))
    assert study.split.finite_elements == pytest.approx(fine - coarse, rel=0.02)
    assert study.split.truncation < study.split.finite_elements
    assert study.split.quadrature == {"sobol": study.curves[0].error[-1]}


@pytest.mark.parametrize("sides", [1, 2])
def test_a_whole_solution_is_compared_at_the_coarser_nodes(sides):
    problem = Elliptic(output="solution", space_dimension=sides)
    study = run(StudyRequest(problem=problem, methods=[], n=16, dimension=2, cells=[8, 16], replications=2))
    assert rates(study, "cells")["finite elements"] == pytest.approx(2, abs=0.25)


def test_surrogates_and_bayesian_cubature_improve_with_n():
    methods = ["gp", "kernel", {"method": "trig", "settings": {"alpha": 2}}, "bayesian"]
    methods += [{"method": "dense_gp", "max_n": 128}]
    study = run(StudyRequest(methods=methods, n=[32, 128, 512], replications=3, **ALGEBRAIC))
    assert [curve.quantity for curve in study.curves] == ["approximation"] * 3 + ["integral"] * 2
    assert study.curves[-1].x == (32, 128)
    assert min(curve.rate for curve in study.curves[:-1]) > 0.7


def test_the_dense_baseline_beats_the_mean_of_its_points():
    x = points("iid", n=100, dimension=2, seed=1)
    y = np.column_stack([np.exp(x.sum(axis=1)), np.full(100, 7)])
    assert dense_cubature(x, y) == pytest.approx([np.expm1(1) ** 2, 7], abs=1e-3)


def test_a_label_stays_text_in_the_plot():
    label = r"_<script>$\bad$ & </svg>"
    request = StudyRequest(methods=[{"method": "sobol", "label": label}], n=[16, 32], **ALGEBRAIC)
    curves = run(request).curves
    svg = plot(curves, request.title())
    texts = [element.text or "" for element in ElementTree.fromstring(svg).iter()]
    assert any(text.startswith(f"{label}: rate") for text in texts)
    assert svg == plot(curves, request.title())


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"methods": ["simpson"]}, "none of monte_carlo"),
        ({"methods": ["sobol", "sobol"]}, "label"),
        ({"methods": ["sobol"], "n": [100, 200]}, "sobol at n = 100"),
        ({"methods": ["polynomial_lattice"], "n": 100}, "power of 2"),
        ({"methods": [{"method": "gp", "settings": {"alfa": 2}}]}, "settings.alfa"),
        ({"methods": [{"method": "dense_gp", "max_n": 4096}]}, "limit is 2048"),
        ({"cells": [4, 8]}, "only the elliptic"),
        ({"n": {"from": 64, "to": 8}}, "must not exceed"),
        ({"methods": []}, "at least one"),
    ],
)
def test_refusals(fields, words):
    with pytest.raises(ValueError, match=words):
        run(StudyRequest(**ALGEBRAIC, **fields))


def test_a_function_gives_the_study_of_the_problem_that_it_copies():
    problem, methods = Algebraic(model="affine"), ["monte_carlo", "lattice", "bayesian", "dense_gp", "trig"]
    options = {"dimension": 3, "n": [32, 64], "methods": methods, "replications": 3}
    own = {"b": problem.b, "exact": problem.exact(3), "lower": -0.5, "upper": 0.5}
    found = lowdisc.study(lambda y: 1 / (1 + y @ problem.terms(3)), **options, **own)
    for ours, built_in in zip(found.curves, lowdisc.study(problem, **options).curves, strict=True):
        assert ours.error == pytest.approx(built_in.error, rel=1e-3)


def test_a_function_may_have_several_outputs_and_named_inputs():
    inputs = [{"name": name, "distribution": "normal", "mean": 1, "sd": 0.1} for name in "ab"]
    options = {"inputs": inputs, "n": [32, 256], "methods": ["monte_carlo", "sobol", "trig"]}
    random, sobol, _ = lowdisc.study(lambda x: x, **options).curves
    assert random.error[-1] == pytest.approx(0.1 / 16, rel=0.1)
    assert sobol.error[-1] < random.error[-1] / 5
    with pytest.raises(InvalidRequest, match="exact"):
        lowdisc.study(lambda x: x, **options, exact=1)
