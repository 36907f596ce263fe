from math import exp, log

import numpy as np
import pytest

from lowdisc import InvalidRequest, MultilevelRule, PastLimit, construct, integrate, multilevel, study
from lowdisc.problems.exact import lognormal_payoff
from lowdisc.problems.models import Asian, Elliptic

MEAN = np.e - 1
TOLERANCE = {"dimension": 2, "abs_tol": 2e-3}


def erring(*terms):
    """A model whose bias on level l is Σ size · ratio^l."""
    return lambda x, level: np.exp(x[:, 0]) + 2 * x[:, 1] * sum(size * ratio**level for size, ratio in terms)


def indicator(x, level):
    return x[:, 0] + 0.2 * 0.5**level * x[:, 1] > 0.7


MODELS = {
    "second order": (erring((1, 0.25)), MEAN, {}),
    "half order": (erring((0.05, 0.707)), MEAN, {"max_level": 20, "cost": 2}),
    "a correction of 0 on level 2": (erring((2, 0.25), (-1.5, 0.5)), MEAN, {"abs_tol": 0.05}),
    "a rate that slows": (erring((1, 0.25), (0.02, 0.6)), MEAN, {}),
    "corrections that grow at first": (erring((0.1, 0.5), (-0.1, 0.45)), MEAN, {}),
    "alternating": (erring((0.1, -0.5)), MEAN, {}),
    "corrections that are mostly 0": (indicator, 0.3, {"abs_tol": 1e-2}),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_interval_holds_the_limit(name):
    model, mean, more = MODELS[name]
    results = [multilevel(model, **TOLERANCE | more, seed=seed) for seed in range(6)]
    assert sum(one.lower <= mean <= one.upper for one in results) >= 5
    assert all(one.converged and one.upper - one.estimate <= (TOLERANCE | more)["abs_tol"] for one in results)


@pytest.mark.parametrize("spikes", [[], [1, -1]])
def test_an_indicators_corrections_are_not_believed_to_be_0(spikes):
    rule = MultilevelRule(dimension=1, abs_tol=0.1, min_n=8)
    values = [1.0 * (x[:, 0] > 0.5) for _, x in rule.ask()]
    values[1][: len(spikes)] += spikes
    # The rule of three on both levels, of which the finest counts twice.
    assert rule.tell(values).sampling_error > 3.68 / 64 * np.hypot(1, 2)


def test_few_solves_are_on_the_finest_level_and_all_are_counted():
    solves = np.zeros(11, int)

    def model(x, level):
        solves[level] += len(x)
        return erring((1, 0.25))(x, level)

    result = multilevel(model, dimension=2, abs_tol=1e-4, batch=1000)
    assert [level.solves for level in result.levels] == solves[solves > 0].tolist()
    assert result.levels[-1].solves <= 32 < 2000 < result.evaluations
    assert result.cost == solves @ 4.0 ** np.arange(11)
    total = sum(level.mean for level in result.levels[result.coarsest_level :])
    assert result.estimate == pytest.approx(total + result.extrapolation, rel=1e-14)
    assert result.extrapolation == pytest.approx(-(0.25 ** result.levels[-1].level), rel=0.3)


def test_a_useless_coarsest_level_is_left_out():
    def model(x, level):
        return np.exp(x[:, 0]) + 0.5**level * 1e-3 + (level == 0) * np.sin(300 * x[:, 1] * x[:, 0])

    result = multilevel(model, dimension=2, abs_tol=1e-4, cost=2, max_n=1 << 16)
    assert result.coarsest_level >= 1
    assert result.converged
    assert result.lower <= MEAN <= result.upper


def test_a_cap_on_the_level_or_the_cost_is_reported():
    capped = multilevel(erring((1, 0.5)), **TOLERANCE, max_level=3)
    assert not capped.converged
    assert "The bias is not met" in capped.notes[-1]
    assert capped.lower <= MEAN <= capped.upper
    assert capped.evaluations < 3000
    poor = multilevel(erring((1e-6, 0.5)), dimension=2, abs_tol=1e-6, max_cost=20_000)
    assert not poor.converged
    assert 10_000 < poor.cost <= 20_000
    assert "max_cost" in poor.notes[-1]
    diverging = multilevel(erring((0.01, 1.5)), **TOLERANCE, max_level=4)
    assert not diverging.converged
    assert "do not fall" in diverging.notes[0]


def test_an_exact_finest_level_has_no_bias():
    result = multilevel(erring((1, 0.5)), **TOLERANCE, cost=[1, 50], finest_is_exact=True)
    assert result.converged
    assert result.bias == 0
    assert result.lower <= MEAN + 0.5 <= result.upper


def test_levels_that_agree_exactly_cost_no_more_than_their_first_runs():
    result = multilevel(erring(), dimension=2, abs_tol=1e-5)
    assert result.converged
    assert [level.n for level in result.levels[1:]] == [8, 2]


def test_units_do_not_matter_and_outputs_have_their_own_intervals():
    model = erring((1, 0.25))
    plain = multilevel(model, dimension=2, rel_tol=1e-3)
    both = multilevel(lambda x, level: np.outer(model(x, level), [1e-30, -1e30]), dimension=2, rel_tol=1e-3)
    assert both.estimate == pytest.approx([1e-30 * plain.estimate, -1e30 * plain.estimate], rel=1e-12, abs=0)
    assert both.converged
    assert both.cost == plain.cost


@pytest.mark.parametrize("generator", ["sobol", "iid", "constructed"])
def test_ask_and_tell_through_files_is_the_same_as_a_run(generator, tmp_path):
    def model(x, level):
        assert x.shape[1] == level + 1
        return np.exp(x @ 0.3 ** np.arange(1, level + 2))

    if generator == "constructed":
        generator = construct(n=1024, n_min=2, dimension=8, weights={"type": "product", "gamma": [0.1] * 8})
    options = {
        "dimension": lambda level: level + 1,
        "abs_tol": 5e-3,
        "measure": "normal",
        "generator": generator,
    }
    rule, path = MultilevelRule(**options), tmp_path / "rule.npz"
    while not rule.done:
        values = [model(x, level) for level, x in rule.ask()]
        rule.save(path)
        rule = MultilevelRule.load(path)
        with pytest.raises(InvalidRequest, match=r"level \d+: values: at row 0"):
            rule.tell([*values[:-1], values[-1] * np.nan])
        rule.tell(values)
    expected = multilevel(model, **options)
    assert (rule.result.cost, rule.result.estimate) == (expected.cost, pytest.approx(expected.estimate))
    assert expected.lower <= exp(0.045 / 0.91) <= expected.upper


def test_a_damaged_state_is_refused(tmp_path):
    rule = MultilevelRule(**TOLERANCE)
    rule.tell([x[:, 0] for _, x in rule.ask()])
    for lost in ("header", "1.corrections.tail"):
        with pytest.raises(InvalidRequest, match="not a saved multilevel rule"):
            MultilevelRule.from_arrays({name: one for name, one in rule.to_arrays().items() if name != lost})


def test_the_asian_option_reaches_its_continuous_average(backend):
    price = exp(-0.05) * lognormal_payoff(log(100) + 0.015, 0.2 / 3**0.5, 100, 1)
    result = multilevel(Asian(average="geometric"), abs_tol=0.03, device=backend.name)
    assert result.converged
    assert result.lower <= price <= result.upper


def test_the_elliptic_problem_reaches_a_fine_mesh(backend):
    fine = integrate(Elliptic(cells=1024), dimension=5, abs_tol=1e-6).estimate
    result = multilevel({"name": "elliptic"}, dimension=5, abs_tol=1e-5, device=backend.name)
    assert result.converged
    assert result.lower <= fine <= result.upper


@pytest.mark.parametrize(
    ("model", "fields", "words"),
    [
        (erring(), {"abs_tol": None}, "abs_tol, rel_tol"),
        (erring(), {"max_level": 1}, "three levels"),
        (erring(), {"cost": [1, 2, 3], "max_level": 4}, "need 5 entries"),
        (erring(), {"dimension": [3, 2, 2]}, "fewer variables"),
        (erring(), {"coupled": True}, "tuple"),
        (erring(), {"max_cost": 10}, "first runs"),
        (erring(), {"finest_is_exact": True}, "max_level"),
        (erring(), {"dimension": [2, 4, 8], "measure": "brownian"}, "coupled"),
        (lambda x, level: np.ones((len(x), level + 1)), {}, "same quantities"),
        ({"name": "keister"}, {}, "no levels"),
        (Elliptic(cells=64), {}, "coarsest"),
        (Elliptic(output="solution"), {}, "nodes differ"),
    ],
)
def test_mistakes_are_named(model, fields, words):
    with pytest.raises(InvalidRequest, match=words):
        multilevel(model, **TOLERANCE | fields)


def test_a_level_past_a_problems_limit_is_refused():
    with pytest.raises(PastLimit, match="level 3"):
        multilevel(Elliptic(space_dimension=3), **TOLERANCE, max_level=3)


def test_a_study_shows_multilevel_qmc_to_be_the_cheapest():
    found = study(
        erring((0.3, 0.25)), dimension=2, tolerances=[1e-2, 2e-3], exact=MEAN, replications=3, cost=8
    )
    costs = {curve.method: curve.x[-1] for curve in found.curves}
    assert min(costs, key=costs.get) == "multilevel_qmc"
    assert all(curve.variable == "cost" and curve.error[-1] < 2e-3 for curve in found.curves)


NORMALS = {name: {"distribution": "normal", "mean": j, "sd": 1} for j, name in enumerate("abc", 1)}


@pytest.mark.parametrize(
    ("measure", "exact"),
    [
        ({"lower": [0, 1, 2], "upper": [1, 2, 3]}, 0.5 * 1.5 * 2.5),
        ({"inputs": NORMALS}, 6),
        (
            {"inputs": NORMALS, "correlation": [["a", "b", 0.6], ["a", "c", 0.3]]},
            6 + 3 * 2 * np.sin(0.6 * np.pi / 6) + 2 * 2 * np.sin(0.3 * np.pi / 6),
        ),
    ],
)
def test_coarser_levels_have_the_first_variables_distribution(measure, exact, tmp_path):
    rule = MultilevelRule(dimension=[1, 2, 3], finest_is_exact=True, abs_tol=0.02, **measure)
    while not rule.done:
        rule.save(tmp_path / "rule.npz")
        rule = MultilevelRule.load(tmp_path / "rule.npz")
        rule.tell([x.prod(axis=1) for _, x in rule.ask()])
    assert rule.result.converged
    assert rule.result.estimate == pytest.approx(exact, abs=0.04)


def test_a_function_of_the_level_reaches_as_far_as_min_level():
    found = multilevel(erring((1, 0.25)), **TOLERANCE, min_level=12, cost=lambda level: 2**level)
    assert [one.level for one in found.levels] == list(range(13))
    assert found.estimate == pytest.approx(MEAN, abs=TOLERANCE["abs_tol"])
