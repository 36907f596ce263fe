"""Named inputs: their checks, and their points against scipy.stats."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from lowdisc import Design
from lowdisc.backend import get_backend
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.formats.input_files import read_inputs
from lowdisc.observations.domain import Domain
from lowdisc.points.inputs import Input, Inputs
from lowdisc.points.joint import JointDistribution

LOG_SD = np.sqrt(np.log(1.25))
CASES = [
    ("uniform", {"lower": -2, "upper": 5}, stats.uniform(-2, 7)),
    ("log-uniform", {"lower": 1e-3, "upper": 10}, stats.loguniform(1e-3, 10)),
    ("normal", {"mean": 3, "sd": 2}, stats.norm(3, 2)),
    ("lognormal", {"log_mean": 2, "log_sd": 0.3}, stats.lognorm(0.3, scale=np.exp(2))),
    ("lognormal", {"mean": 4, "sd": 2}, stats.lognorm(LOG_SD, scale=4 / np.sqrt(1.25))),
    ("triangular", {"lower": 0, "mode": 1, "upper": 4}, stats.triang(0.25, 0, 4)),
    ("triangular", {"lower": 0, "mode": 0, "upper": 4}, stats.triang(0, 0, 4)),
    ("triangular", {"lower": 0, "mode": 4, "upper": 4}, stats.triang(1, 0, 4)),
    ("beta", {"alpha": 2, "beta": 5, "lower": 0, "upper": 3}, stats.beta(2, 5, 0, 3)),
    ("beta", {"alpha": 0.1, "beta": 0.9}, stats.beta(0.1, 0.9)),
    ("beta", {"alpha": 900, "beta": 3000}, stats.beta(900, 3000)),
    ("gamma", {"shape": 3, "scale": 2, "location": 1}, stats.gamma(3, 1, 2)),
    ("gamma", {"shape": 0.08, "rate": 4}, stats.gamma(0.08, 0, 0.25)),
    ("gamma", {"mean": 100, "sd": 1}, stats.gamma(1e4, 0, 0.01)),
    ("weibull", {"shape": 1.7, "scale": 3}, stats.weibull_min(1.7, 0, 3)),
    ("gumbel", {"location": 1013, "scale": 558}, stats.gumbel_r(1013, 558)),
    ("gumbel", {"mean": np.euler_gamma, "sd": np.pi / 6**0.5}, stats.gumbel_r()),
    ("exponential", {"rate": 4}, stats.expon(0, 0.25)),
    ("exponential", {"mean": 3, "location": 1}, stats.expon(1, 2)),
    ("student", {"df": 4, "location": 1, "scale": 2}, stats.t(4, 1, 2)),
    ("student", {"df": 1}, stats.cauchy()),
    ("student", {"df": 1e6}, stats.t(1e6)),
    ("normal", {"mean": 0, "sd": 1, "lower": -1, "upper": 2}, stats.truncnorm(-1, 2)),
    ("normal", {"mean": 0, "sd": 1, "lower": 30, "upper": 30.2}, stats.truncnorm(30, 30.2)),
    ("normal", {"mean": 1, "sd": 2, "truncate": [-41, -39]}, stats.truncnorm(-21, -20, 1, 2)),
    ("exponential", {"scale": 1, "lower": 500}, stats.expon(500)),
    ("weibull", {"shape": 2, "scale": 1, "lower": 5, "upper": 6}, stats.truncweibull_min(2, 5, 6)),
    ("uniform", {"lower": 0, "upper": 9, "truncate": [1, 2]}, stats.uniform(1, 1)),
]
PROBABILITIES = np.concatenate(
    [np.logspace(-15, -1, 30), np.linspace(0.1, 0.9, 40), 1 - np.logspace(-1, -15, 30)]
)
MIXED = [
    {"name": "load", "unit": "kN", "distribution": "lognormal", "log_mean": 2, "log_sd": 0.3},
    {"name": "bolts", "distribution": "discrete", "values": [8, 2, 4], "probabilities": [0.5, 0.2, 0.3]},
    {"name": "gap", "distribution": "triangular", "lower": 0, "mode": 1, "upper": 4},
    {"name": "wear", "distribution": "gamma", "shape": 2, "scale": 1},
]
PAIRS = [["load", "gap", 0.6], ["wear", "gap", -0.4]]


def joint(distribution, fields):
    return JointDistribution(
        get_backend(), Inputs(inputs=[dict(name="x", distribution=distribution, **fields)])
    )


def quantiles(measure, p):
    measure.apply(x := p[:, None].copy())
    return x[:, 0]


@pytest.mark.parametrize(("distribution", "fields", "oracle"), CASES)
def test_quantiles_and_densities_are_scipys(distribution, fields, oracle):
    measure, p = joint(distribution, fields), PROBABILITIES
    x = quantiles(measure, p)
    expected = np.where(p < 0.5, oracle.ppf(p), oracle.isf(1 - p))
    np.testing.assert_allclose(x, expected, rtol=1e-9, atol=1e-13 * (oracle.support()[0] != 0))
    inner = (p > 1e-3) & (p < 1 - 1e-3)
    np.testing.assert_allclose(measure.invert(x[:, None])[inner, 0], p[inner], rtol=1e-7)
    np.testing.assert_allclose(measure.marginals[0].density(x)[inner], oracle.pdf(x[inner]), rtol=1e-8)


@pytest.mark.parametrize(("distribution", "fields", "oracle"), CASES[:22])
def test_any_distribution_can_be_truncated(distribution, fields, oracle):
    ends, p = oracle.ppf([0.6, 0.99]), np.linspace(0, 1, 21)
    x = quantiles(joint(distribution, fields | {"truncate": ends.tolist()}), p)
    np.testing.assert_allclose(x, oracle.ppf(0.6 + 0.39 * p), rtol=1e-9)
    assert ends[0] <= x.min()
    assert x.max() <= ends[1]


def test_correlation_is_spearmans_and_keeps_the_marginals():
    design = Design(generator="sobol", n=1 << 13, seed=1, inputs=MIXED, correlation=PAIRS)
    x = design.points()
    np.testing.assert_allclose(stats.spearmanr(x).statistic, design.correlation, atol=4e-3)
    assert stats.kstest(x[:, 2], stats.triang(0.25, 0, 4).cdf).statistic < 5e-3
    assert stats.kstest(x[:, 3], stats.gamma(2).cdf).statistic < 5e-3
    np.testing.assert_allclose([np.mean(x[:, 1] == v) for v in (2, 4, 8)], [0.2, 0.3, 0.5], atol=1e-3)
    assert design.input_set.groups == ((0, 2, 3), (1,))


def test_a_slice_has_the_same_digits():
    fields = {"generator": "sobol", "n": 256, "seed": 1, "inputs": MIXED, "correlation": PAIRS}
    assert np.array_equal(Design(**fields, start=37, count=3).points(), Design(**fields).points()[37:40])


def test_the_domain_inverts_the_points_and_pulls_gradients_back():
    smooth = [one for one in MIXED if one["name"] != "bolts"]
    domain = Domain.of_inputs(Inputs(inputs=smooth, correlation=PAIRS))
    unit = Design(generator="sobol", n=16, dimension=3, seed=1).points()
    x = domain.from_unit(unit)
    np.testing.assert_allclose(domain.to_unit(x), unit, atol=1e-10)
    slopes = np.stack([domain.to_unit(x + h) - domain.to_unit(x - h) for h in 1e-6 * np.eye(3)], -1) / 2e-6
    np.testing.assert_allclose(domain.pull_back(unit, np.tile(np.eye(3), (16, 1, 1))), slopes, atol=1e-6)


def test_the_domain_names_the_input_that_is_out_of_range():
    domain = Domain.of_inputs(Inputs(inputs=MIXED))
    with pytest.raises(InvalidRequest, match=r"`load` is -1\.0, outside its range, 0 to inf"):
        domain.check(np.array([[-1.0, 2, 1, 1]]))
    with pytest.raises(InvalidRequest, match=r"`bolts` is 5\.0, not one of its values"):
        domain.check(np.array([[1.0, 5, 1, 1]]))


def test_float32_points_stay_in_range():
    inputs = [Input(name="x", distribution="beta", alpha=0.05, beta=0.05, lower=0.7, upper=1.1)]
    x = Design(generator="sobol", n=64, seed=1, inputs=inputs, dtype="float32").points().astype(float)
    assert x.min() >= 0.7
    assert x.max() <= 1.1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"distribution": "normal", "mean": 0, "sd": -1}, "sd: Input should be greater than 0"),
        ({"distribution": "normal", "mean": 0, "sigma": 1}, "sigma: unknown field"),
        ({"distribution": "cauchy"}, "distribution: Input should be"),
        (
            {"distribution": "lognormal", "mean": 1, "log_sd": 1},
            "lognormal takes log_mean and log_sd, or mean and sd",
        ),
        ({"distribution": "lognormal", "mean": -1, "sd": 1}, "mean must be above 0"),
        ({"distribution": "lognormal", "log_mean": 0, "log_sd": 200}, "its parameters give values too large"),
        ({"distribution": "normal", "mean": 1, "sd": 1e-30}, "its parameters leave it no spread"),
        ({"lower": 2, "upper": 1}, "lower must be less than upper"),
        ({"lower": -1e308, "upper": 1e308}, "its range"),
        ({"distribution": "loguniform", "lower": 0, "upper": 1}, "lower must be positive"),
        ({"distribution": "triangular", "lower": 0, "mode": 2, "upper": 1}, "mode must lie between"),
        ({"distribution": "exponential", "rate": 1, "upper": -1}, "its truncation leaves nothing"),
        (
            {"distribution": "normal", "mean": 0, "sd": 1, "lower": 50},
            "its truncation, 50 to inf, keeps too little",
        ),
        ({"distribution": "beta", "alpha": 1e17, "beta": 1}, "alpha: Input should be less"),
        ({"distribution": "discrete", "values": [1e300]}, "values must lie within"),
        ({"distribution": "discrete", "values": [1, 1]}, "values has 1 more than once"),
        ({"distribution": "discrete", "values": [1, 2], "probabilities": [1]}, "it has 2 values but 1"),
        (
            {"distribution": "discrete", "values": [1, 2], "probabilities": [0.5, 0.4]},
            "probabilities must be",
        ),
    ],
)
def test_impossible_parameters_name_the_input(fields, message):
    with pytest.raises(InvalidRequest, match=f"input `load`: {message}"):
        parse(
            Design, {"generator": "sobol", "n": 2, "seed": 1, "inputs": [dict(name="load", **fields)]}
        ).points()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"correlation": [[1, 0.4], [0.4, 1]]}, "4 inputs need a 4 × 4 matrix"),
        ({"correlation": 0.4}, "give a matrix"),
        ({"correlation": [["load", "gap", 1]]}, "`load` and `gap` is 1, but it must lie strictly"),
        ({"correlation": [["load", "gaps", 0.1]]}, "no input has the name `gaps`"),
        ({"correlation": [["load", "gap", 0.1], ["gap", "load", 0.2]]}, "given twice"),
        (
            {"correlation": np.eye(4) + np.eye(4, k=1) / 2},
            "`load` and `bolts` is 0.5, but the matrix must be sym",
        ),
        ({"correlation": np.eye(4) * 2}, "`load` and `load` is 2"),
        (
            {"correlation": [["load", "gap", 0.9], ["bolts", "gap", 0.9]]},
            "those of `gap` with `load`, `bolts`",
        ),
        ({"inputs": None, "dimension": 1, "correlation": [[1]]}, "it belongs to `inputs`"),
        ({"inputs": MIXED + MIXED[:1]}, "2 inputs have the name `load`"),
        ({"inputs": {"Run": {"lower": 0, "upper": 1}}}, "kept for a column"),
        ({"inputs": {"a\nb": {"lower": 0, "upper": 1}}}, "printable"),
        ({"lower": 0}, "in place of lower"),
        ({"measure": "normal"}, "in place of measure"),
        ({"dimension": 3}, "dimension is 3, but there are 4 inputs"),
        ({"seed": None}, "give a seed"),
    ],
)
def test_impossible_designs_are_refused(fields, message):
    with pytest.raises(InvalidRequest, match=message):
        parse(Design, {"generator": "sobol", "n": 2, "seed": 1, "inputs": MIXED} | fields).points()


def test_too_many_inputs_are_past_the_limit():
    with pytest.raises(PastLimit, match="1001"):
        parse(Inputs, {"inputs": [{}] * 1001})
    with pytest.raises(PastLimit, match="correlation: it takes up to 300 inputs"):
        parse(Inputs, {"inputs": {f"x{j}": {"lower": 0, "upper": 1} for j in range(301)}, "correlation": []})


def test_dumps_have_only_what_was_given_and_read_back():
    assert not {"inputs", "correlation"} & set(Design(generator="sobol").model_dump())
    design = Design(generator="sobol", n=4, inputs=MIXED, correlation=PAIRS)
    assert design.model_dump(mode="json")["inputs"] == MIXED
    assert Design.model_validate_json(design.model_dump_json()) == design


def test_reading_a_design_loads_neither_numba_nor_scipy():
    code = (
        f"import sys, lowdisc; lowdisc.Design(generator='sobol', inputs={MIXED}, correlation={PAIRS}); "
        "assert not {'numba', 'scipy.stats', 'scipy.special'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_files_of_inputs(tmp_path):
    text = 'correlation = [["a", "b", 0.5]]\r\n[inputs]\r\na = {lower = 0, upper = 1, unit = "µm"}\r\n'
    text += "b = {lower = 0, upper = 2}\r\n"
    (toml := tmp_path / "inputs.toml").write_bytes(text.encode("utf-8-sig"))
    inputs = read_inputs(toml)
    assert (inputs.names, inputs.inputs[0].unit, inputs.groups) == (["a", "b"], "µm", ((0, 1),))
    (json := tmp_path / "inputs.json").write_bytes(inputs.model_dump_json().encode("utf-16"))
    assert read_inputs(json) == inputs
    toml.write_text(text.replace("correlation", "correlations"), "utf-8")
    with pytest.raises(InvalidRequest, match=r"inputs\.toml: correlations: unknown field"):
        read_inputs(toml)
