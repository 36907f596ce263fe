"""Exact kernel values, and posteriors from 8 × 8 algebra in extended precision."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lowdisc.generators import Lattice
from lowdisc.surrogates import fit
from lowdisc.surrogates.gp.fast.likelihood import Fixed, Objective, Parameters
from lowdisc.surrogates.spectral.groups import LatticeGroup, NetPointGroup, to_words
from lowdisc.surrogates.spectral.kernel import InvariantKernel
from lowdisc.surrogates.spectral.solver import FastSolver
from lowdisc.surrogates.spectral.weights import KernelWeights

REFERENCE = json.loads(Path(__file__).with_name("reference_values.json").read_text())


def number(text):
    return np.vectorize(lambda one: float(Fraction(one)))(text)


@pytest.mark.parametrize("alpha", [1, 2, 3, 4])
def test_digital_kernels(backend, alpha):
    group = NetPointGroup(backend, 2, to_words(np.array([[0.5]])), np.zeros(1, np.uint64))
    kernel = InvariantKernel(group, np.array([alpha]), KernelWeights(np.ones((1, 1))))
    x, expected = (number([case[key] for case in REFERENCE["dsi_kernel"]]) for key in ("x", f"K{alpha}"))
    assert_allclose(backend.to_host(kernel.rows(x[:, None]))[:, 0], expected, atol=2e-15, rtol=0)
    assert kernel.peak == pytest.approx(expected[0])


@pytest.mark.parametrize("case", REFERENCE["gaussian_process"], ids=lambda case: case["pairing"])
def test_algebra(backend, case):
    if case["pairing"] == "lattice":
        group = LatticeGroup(backend, 8, np.uint64(case["z"]), to_words(number(case["shift"])), False)
    else:
        columns, shift = np.array(case["columns"]).T / 32, np.array(case["digital_shift"]) / 32
        group = NetPointGroup(backend, 8, to_words(columns), to_words(shift))
    host, scale, nugget, mean = (
        backend.to_host,
        *map(float, number([case[k] for k in ("scale", "nugget", "prior_mean")])),
    )
    parameters = Parameters(np.array([2, 2]), number(case["gamma"]))
    solver = FastSolver(parameters.kernel(group), nugget / scale, known_mean=True)
    spectra = group.forward(backend.xp.asarray(number(case["y"])[None] - mean))
    eigenvalues = np.repeat(host(solver.eigenvalues), host(group.multiplicity).astype(int))
    assert_allclose(np.sort(eigenvalues) * scale, number(case["eigenvalues_sorted"]), rtol=1e-13)
    a = host(group.inverse(spectra * solver.inverse))[0]
    assert_allclose(a / scale, number(case["coefficients"]), rtol=1e-11)
    assert_allclose(a / host(solver.precisions([0])[0]), number(case["loo_residuals"]), rtol=1e-11)

    def evaluate(loss):
        return Objective(group, spectra, Fixed(None, scale, nugget, True, loss), lambda _: None).evaluate(
            parameters
        )

    loss, gradient, _ = evaluate("mll")
    assert_allclose(-4 * (loss + np.log(2 * np.pi)), number(case["log_marginal_likelihood"]), rtol=1e-13)
    assert_allclose(-4 * gradient[:2] / parameters.gamma, number(case["d_lml_d_gamma"]), rtol=1e-12)
    assert_allclose(np.exp(evaluate("gcv")[0]), number(case["gcv"]), rtol=1e-13)

    offset = mean + solver.solve(spectra).offset[0]
    assert_allclose(offset, number(case["integral_mean"]), rtol=1e-13)
    assert_allclose(scale * solver.integral_variance(), number(case["integral_variance"]), rtol=1e-12)
    x, means, variances = (number([p[key] for p in case["predictions"]]) for key in ("x", "mean", "variance"))
    rows = solver.kernel.rows(x)
    assert_allclose(offset + host(rows) @ a, means, rtol=1e-12)
    assert_allclose(
        scale * solver.variance(solver.kernel.prior(x), group.forward(rows)), variances, rtol=1e-12
    )


def test_four_given_hyperparameters_yield_the_textbook_posterior(backend):
    case = REFERENCE["gaussian_process"][0]
    given = {"gamma": [1, 0.5], "scale": 2, "nugget": 1e-3, "mean": 0.5}
    design = {"generator": Lattice(n=8, dimension=2, z=(1, 3)), "shift": number(case["shift"]).tolist()}
    fields = {"x": number(case["x"]), "values": number(case["y"]), "device": backend.name}
    model = fit(design=design, alpha=2, hyperparameters=given, **fields)
    x, means, variances = (number([p[key] for p in case["predictions"]]) for key in ("x", "mean", "variance"))
    found, result = model.predict(x, variance=True), model.result
    assert_allclose([found.mean, found.variance], [means, variances], rtol=1e-12)
    assert_allclose((found.upper - found.lower) / np.sqrt(variances), 2 * 1.959963984540054)
    assert result["hyperparameters"] == given
    assert_allclose(result["log_likelihood"], number(case["log_marginal_likelihood"]), rtol=1e-13)
    assert_allclose(result["loo"]["rmse"] ** 2, number(case["gcv"]), rtol=1e-12)
    assert_allclose(
        [result["integral"][key] for key in ("mean", "variance")],
        number([case["integral_mean"], case["integral_variance"]]),
    )
