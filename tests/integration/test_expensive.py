import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lowdisc import Design, StoppingRule, integrate
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.generators import Lattice
from lowdisc.integration.expensive import learner
from lowdisc.integration.expensive.learner import Learner
from lowdisc.problems.models import Keister

SLOPES = np.array([0.01, 0.1, 2, 0.03, 0.7])
MEAN = np.prod(np.expm1(SLOPES) / SLOPES)
SMOOTH = {"dimension": 5, "rel_tol": 1e-6, "expensive": True}


def smooth(u):
    return np.exp(u @ SLOPES)


class Guess:
    """In place of a fitted surrogate, whose mean is any function."""

    def __init__(self, function, runs, dimension):
        self.function, self.runs = function, runs
        self.result = {"sensitivity": {"total": [1] * dimension}, "estimated_error": 1.0}

    def predict(self, x):
        self.mean = self.function(x)
        return self


@pytest.fixture
def surrogate(monkeypatch):
    """Sets the surrogate's mean, and saves the search for points."""

    def set_mean(function):
        def fit(self, domain, progress):
            return Guess(function, len(self.values), domain.dimension)

        monkeypatch.setattr(Learner, "_fit", fit)
        monkeypatch.setattr(learner, "best_points", lambda like, *_: like)

    return set_mean


@pytest.fixture(scope="module")
def learned():
    rule, calls = StoppingRule(**SMOOTH), []
    rule.run(lambda x: calls.append(x.copy()) or smooth(x))
    return rule, np.concatenate(calls)


def test_it_takes_far_fewer_evaluations_and_counts_them_all(learned):
    rule, x = learned
    result = rule.result
    assert (result.converged, result.controlled) == (True, (True,))
    assert result.evaluations == len(np.unique(x, axis=0)) == len(x)
    assert result.estimate == pytest.approx(MEAN, rel=2e-6)
    assert 20 * result.evaluations < integrate(smooth, **SMOOTH | {"expensive": False}).evaluations


def test_a_state_that_is_saved_at_every_turn_gives_the_same_points_and_result(backend, learned, tmp_path):
    path, asked = tmp_path / "state", []
    StoppingRule(**SMOOTH).save(path)
    while not (rule := StoppingRule.load(path, device=backend.name)).done:
        asked.append(backend.to_host(rule.ask()))
        rule.save(path)
        rule = StoppingRule.load(path, device=backend.name)
        rule.tell(smooth(asked[-1]))
        rule.save(path)
    assert_array_equal(np.concatenate(asked), learned[1])
    assert rule.history == learned[0].history
    arrays = dict(np.load(path, allow_pickle=False))
    np.savez(tmp_path / "damaged", **{name: one for name, one in arrays.items() if name != "model.lowdisc"})
    with pytest.raises(InvalidRequest, match="damaged"):
        StoppingRule.load(tmp_path / "damaged.npz")


def test_a_request_on_the_last_stage_has_the_same_result(learned):
    rule, x = learned
    options, values = rule.as_request(smooth(x[-8 * rule.n :]).reshape(8, -1, 1))
    again = integrate(values, **{name: one for name, one in options if name in options.model_fields_set})
    assert (again.lower, again.upper) == pytest.approx((rule.result.lower, rule.result.upper), rel=1e-12)
    assert again.evaluations == rule.result.evaluations


def test_the_points_suit_the_function():
    """A lattice integrates this one best as it stands, and the last variables matter most."""

    def periodic(u):
        return np.exp(np.sin(2 * np.pi * u + 1) @ [1e-3, 1e-3, 0.01, 0.3, 1])

    rule = StoppingRule(**SMOOTH)
    rule.step(periodic)
    assert rule.points(32).generator.z[4] % 1024 == 1
    assert rule.step(periodic).periodization == "none"


def test_a_biased_surrogate_leaves_the_estimate_unbiased_and_the_interval_valid(surrogate):
    surrogate(lambda u: 0.3 + 1.02 * smooth(u) + 0.02 * np.sin(5 * u[:, 0] + u[:, 2]))
    results = [integrate(smooth, seed=seed, **SMOOTH | {"rel_tol": 1e-4}) for seed in range(60)]
    errors = np.array([one.estimate - MEAN for one in results])
    assert all(one.controlled == (True,) for one in results)
    assert sum(one.lower <= MEAN <= one.upper for one in results) >= 53
    assert abs(errors.mean()) < 3 * errors.std() / np.sqrt(60)


def test_the_interval_holds_the_error_of_the_surrogates_own_integral(surrogate):
    surrogate(smooth)
    results = [integrate(smooth, seed=seed, **SMOOTH | {"rel_tol": 1e-4}) for seed in range(30)]
    assert {one.evaluations for one in results} == {512}
    assert sum(one.lower <= MEAN <= one.upper for one in results) >= 26


def test_the_rule_ends_where_more_runs_cannot_help(surrogate, monkeypatch):
    surrogate(smooth)
    monkeypatch.setattr(learner, "_MOST_CHEAP", 0)
    result = integrate(smooth, **SMOOTH | {"rel_tol": 1e-13, "max_n": 2048})
    assert (result.converged, result.evaluations) == (False, 512)
    assert "surrogate's own integral" in result.notes[-1]


def test_each_output_uses_the_surrogate_only_if_it_helps(surrogate):
    surrogate(lambda u: np.column_stack([smooth(u), smooth(u) + np.sin(300 * u.sum(axis=1))]))
    options = SMOOTH | {"rel_tol": 1e-3, "ratios": [[0, 1]]}
    result = integrate(lambda u: np.column_stack([smooth(u), 2 + smooth(u)]), **options)
    assert (result.converged, result.controlled) == (True, (True, False))
    assert result.ratios[0].estimate == pytest.approx(MEAN / (2 + MEAN), rel=2e-3)


def test_a_jump_counts_although_the_surrogate_hides_it(surrogate):
    def step(u):
        return (u[:, 0] < 0.3) + u[:, 1] / 10

    surrogate(step)
    result = integrate(step, dimension=2, abs_tol=1e-4, expensive=True, max_n=128)
    assert not result.converged
    assert result.upper - result.estimate > 3 / (8 * result.n)


def test_a_jump_on_which_all_replications_agree_shows_in_the_residuals(surrogate):
    def slope(u):
        return u[:, 1:].sum(axis=1) / 2

    surrogate(lambda u: slope(u) + (1 - np.tanh(8 * (u[:, 0] - 0.3572))) / 2)
    options = {"dimension": 6, "abs_tol": 1e-3, "expensive": True}
    results = [integrate(lambda u: slope(u) + (u[:, 0] < 0.3572), seed=seed, **options) for seed in range(60)]
    assert sum(one.lower <= 1.6072 <= one.upper for one in results) >= 57


def test_a_peak_that_only_the_residuals_show_meets_no_tolerance(surrogate):
    def with_peak(u):
        return smooth(u) + 1e-4 * np.exp(-np.square(u - 0.5).sum(axis=1) / 5e-3)

    surrogate(smooth)
    result = integrate(with_peak, max_n=64, **SMOOTH | {"rel_tol": 1e-4})
    assert (result.converged, result.controlled) == (False, (False,))


@pytest.mark.parametrize("max_n", [8, 32, 64, 256, 300])
def test_the_budget_covers_the_pilot(surrogate, max_n):
    surrogate(lambda u: 0.9 * smooth(u))
    result = integrate(smooth, max_n=max_n, **SMOOTH)
    assert 4 * max_n < result.evaluations <= 8 * max_n
    assert "max_n" in result.notes[-1]


def test_nothing_is_fitted_for_a_loose_tolerance_or_a_constant():
    loose = integrate(smooth, **SMOOTH | {"rel_tol": 0.1})
    assert (loose.converged, loose.evaluations, loose.controlled) == (True, 256, None)
    constant = integrate(lambda u: 0 * u[:, 0], dimension=2, abs_tol=1e-6, expensive=True, max_n=128)
    assert (constant.converged, constant.controlled) == (False, None)


def test_values_that_are_refused_change_nothing(surrogate):
    surrogate(smooth)
    rule = StoppingRule(**SMOOTH)
    rule.step(smooth)
    x = rule.ask()
    with pytest.raises(InvalidRequest, match="2 outputs, but earlier ones had 1"):
        rule.tell(x[:, :2])
    assert_array_equal(rule.ask(), x)


def test_a_problem_on_the_users_own_generator(tmp_path):
    generator = Lattice(n=4096, n_min=32, dimension=2, z=(1, 1557))
    result = integrate(Keister(), dimension=2, abs_tol=1e-3, expensive=True, generator=generator)
    assert result.generator == Design(generator=generator).generator
    assert (result.converged, result.controlled) == (True, (True,))
    assert result.estimate == pytest.approx(result.exact, abs=2e-3)


def test_correlated_inputs():
    inputs = [{"name": name, "distribution": "lognormal", "log_mean": 0, "log_sd": 0.3} for name in "abc"]
    options = {"inputs": inputs, "correlation": [["a", "c", 0.5]], "rel_tol": 1e-4, "expensive": True}
    result = integrate(lambda x: x.prod(axis=1), **options)
    assert result.evaluations <= 1024
    assert result.estimate == pytest.approx(np.exp(0.045 * (3 + 4 * np.sin(np.pi / 12))), rel=2e-4)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"method": "bayesian"}, InvalidRequest, "^expensive: "),
        ({"generator": "iid"}, InvalidRequest, "^generator: "),
        ({"dimension": 501}, PastLimit, "up to 500"),
        ({"dimension": None, "design": {"generator": "sobol"}}, InvalidRequest, "^expensive: the design"),
    ],
)
def test_what_it_cannot_serve_is_refused(options, error, words):
    with pytest.raises(error, match=words):
        integrate(smooth, **SMOOTH | options)
