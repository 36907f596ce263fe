import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from lowdisc import Design, StoppingRule, integrate
from lowdisc.errors import InvalidRequest, PastLimit

SOBOL = {"generator": "sobol", "n": 128, "dimension": 3, "seed": 1, "replications": 16}
IID = {"generator": "iid", "n": 700, "dimension": 3, "seed": 1}
MEAN = (np.e - 1) ** 3


def three(x):
    return np.column_stack([np.exp(x.sum(axis=1)), np.cos(x[:, 0] * x[:, 1]), x.prod(axis=1)])


def posterior(z):
    """The evidence and the first moment for a normal prior and one datum. Their ratio is 5.2."""
    likelihood = np.exp(-((z[:, 0] - 1) ** 2) / 8 - np.square(z[:, 1:]).sum(axis=1) / 10)
    return np.column_stack([likelihood, (5 + z[:, 0]) * likelihood])


def controlled(x):
    """The control is the exponential's Taylor polynomial about the centre, with a mean of 9/8 e^1.5."""
    s = x.sum(axis=1) - 1.5
    return np.exp(1.5) * np.column_stack([np.exp(s), 1 + s + s * s / 2 + s**3 / 6])


CONTROL_MEAN = 9 / 8 * np.exp(1.5)


@pytest.mark.parametrize("design", [SOBOL, IID])
def test_the_covariance_is_that_of_the_independent_estimates(backend, design):
    values = three(Design(**design).points().reshape(-1, 3))
    units = values.reshape(16, -1, 3).mean(axis=1) if design is SOBOL else values
    result = integrate(
        values.reshape(design.get("replications", 1), -1, 3).squeeze(), design=design, device=backend.name
    )
    assert_allclose(result.covariance, np.cov(units.T) / len(units), rtol=1e-7)
    assert_allclose(np.diag(result.covariance), np.square(result.standard_error))


def test_the_covariance_of_independent_points_is_merged_over_steps_at_any_scale():
    scales = np.array([1e-140, 1, 1e140])
    rule = StoppingRule(dimension=3, abs_tol=1e-9, generator="iid", min_n=32, max_n=128)
    result = rule.run(lambda x: three(x) * scales)
    values = three(rule.design(128).points().reshape(-1, 3))
    assert_allclose(result.covariance / np.outer(scales, scales), np.cov(values.T) / len(values), rtol=1e-9)


def test_many_outputs_have_ratios_but_no_covariance():
    def many(x):
        return np.exp(x[:, :1] * np.linspace(0.5, 1, 129))

    result = integrate(many, design=SOBOL, ratios=[[128, 0]])
    assert result.covariance is None
    assert result.ratios[0].estimate == result.estimate[128] / result.estimate[0]
    with pytest.raises(PastLimit, match=r"^ratios: .* 128 outputs"):
        integrate(many, design=IID, ratios=[[128, 0]])


def test_a_ratio_holds_fiellers_interval_and_little_more():
    means = three(Design(**SOBOL).points().reshape(-1, 3)).reshape(16, -1, 3).mean(axis=1)
    ratio = integrate(three, design=SOBOL, ratios=[[0, 1]]).ratios[0]
    for end in (ratio.lower, ratio.upper):
        assert 0.049 < stats.ttest_1samp(means[:, 0] - end * means[:, 1], 0).pvalue <= 0.05


@pytest.mark.parametrize(
    ("design", "method", "seeds"),
    [
        (SOBOL, "replications", 100),
        (IID, "replications", 100),
        (SOBOL | {"replications": None}, "bayesian", 8),
    ],
)
def test_a_posterior_mean_has_a_short_interval_that_covers(design, method, seeds):
    held, gains = 0, []
    for seed in range(seeds):
        fields = design | {"seed": seed, "measure": "normal"}
        result = integrate(posterior, design=fields, ratios=[[1, 0]], method=method)
        ratio = result.ratios[0]
        held += ratio.lower <= 5.2 <= ratio.upper
        naive = result.upper[1] / result.lower[0] - result.lower[1] / result.upper[0]
        gains.append(naive / (ratio.upper - ratio.lower))
    assert held >= 0.87 * seeds
    assert np.median(gains) > 2


def test_a_denominator_that_may_be_zero_gives_no_bound():
    for below in (lambda x: np.sin(7 * (x.sum(axis=1) - 1.5)), lambda x: 0 * x[:, 0]):
        result = integrate(
            lambda x, below=below: np.column_stack([x[:, 0], below(x)]),
            design=SOBOL,
            ratios=[[0, 1]],
            abs_tol=9,
        )
        assert (result.ratios[0].lower, result.ratios[0].upper, result.converged) == (-1e150, 1e150, False)
        assert "no bound" in result.notes[-1]


def test_a_ratio_keeps_the_safeguards_of_its_outputs():
    def rare(x):
        return np.column_stack([1 + x[:, 0], x.sum(axis=1) < 0.01])

    result = integrate(rare, design=SOBOL, ratios=[[1, 0]], abs_tol=[None, None, 0.1])
    assert result.ratios[0].upper == pytest.approx(3.69 / 2048 / 1.5, rel=0.01)
    assert not result.converged


def test_each_output_and_ratio_has_its_own_tolerance():
    def n(**options):
        result = integrate(three, dimension=3, generator="sobol", min_n=32, **options)
        assert result.converged
        return result.n

    alone = integrate(lambda x: three(x)[:, 1], dimension=3, generator="sobol", min_n=32, abs_tol=1e-5).n
    assert n(abs_tol=[None, 1e-5, None]) == n(abs_tol=np.array([1, 1e-5, 1])) == alone < n(abs_tol=1e-5)
    assert n(abs_tol=[None, 1e-5, None], rel_tol=[0.1, None, 0.1]) == alone
    assert n(abs_tol=[1, 1, 1], ratios=[[0, 2]]) == 32 < n(abs_tol=[1, 1, 1, 1e-2], ratios=[[0, 2]])
    assert n(abs_tol=1e-2, ratios=[[0, 2]]) == n(abs_tol=[1e-2] * 4, ratios=[[0, 2]])


@pytest.mark.parametrize("design", [SOBOL, IID])
def test_a_control_variate_gives_the_intercept_of_a_regression(design):
    values = controlled(Design(**design).points().reshape(-1, 3))
    units = values.reshape(16, -1, 2).mean(axis=1) if design is SOBOL else values
    line = stats.linregress(units[:, 1] - CONTROL_MEAN, units[:, 0])
    result = integrate(controlled, design=design, control_means=CONTROL_MEAN)
    assert result.estimate == pytest.approx(line.intercept, rel=1e-12)
    assert result.standard_error == pytest.approx(line.intercept_stderr, rel=1e-6)
    twice = integrate(lambda x: controlled(x)[:, [0, 1, 1]], design=design, control_means=[CONTROL_MEAN] * 2)
    assert twice.standard_error == pytest.approx(result.standard_error, rel=1e-6)


def test_a_control_variate_saves_evaluations_and_keeps_the_coverage():
    options = {"dimension": 3, "generator": "sobol", "min_n": 32, "abs_tol": 1e-4}
    results = [
        integrate(controlled, control_means=[CONTROL_MEAN], seed=seed, **options) for seed in range(60)
    ]
    assert sum(one.lower <= MEAN <= one.upper for one in results) >= 53
    assert 2 * np.median([one.n for one in results]) <= integrate(lambda x: controlled(x)[:, 0], **options).n


def test_a_control_whose_mean_is_wrong_or_which_is_constant_is_not_used():
    plain = integrate(lambda x: controlled(x)[:, 0], design=SOBOL)
    wrong = integrate(controlled, design=SOBOL, control_means=[5.0])
    assert (wrong.estimate, wrong.upper) == pytest.approx((plain.estimate, plain.upper), rel=1e-12)
    assert "is not used" in wrong.notes[-1]
    constant = integrate(lambda x: controlled(x) * [1, 0], design=SOBOL, control_means=[0])
    assert constant.upper == pytest.approx(plain.upper, rel=1e-12)


def test_the_bayesian_method_takes_a_control():
    design = SOBOL | {"n": 512, "replications": None}
    plain = integrate(controlled, design=design, method="bayesian")
    result = integrate(controlled, design=design, method="bayesian", control_means=[CONTROL_MEAN])
    assert result.lower <= MEAN <= result.upper
    assert result.standard_error < plain.standard_error[0] / 2
    assert plain.covariance[0][1] > 0.9 * np.prod(plain.standard_error)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ratios": [[3, 0]]}, r"^ratios\[0\]: the outputs are numbered from 0 to 2"),
        ({"ratios": [[2, 0]], "control_means": 1}, "from 0 to 1"),
        ({"ratios": [[1, 1]]}, "^ratios: output 1 over itself"),
        ({"ratios": [1, 0]}, r"^ratios\[0\]: Input should be a list"),
        ({"abs_tol": [1, 2]}, "^abs_tol: has 2 entries; give one for each of the 3 outputs"),
        ({"abs_tol": [1, 0, 1]}, r"^abs_tol\[1\]: Input should be greater than 0$"),
        ({"abs_tol": [None] * 3}, "give one of them"),
        ({"control_means": [1, 2, 3]}, "^control_means: it has 3"),
        ({"control_means": [1] * 7, "replications": 8}, "at least 9 replications"),
        ({"control_means": [np.nan]}, "^control_means"),
    ],
)
def test_options_that_do_not_suit_the_outputs_are_refused_at_the_first_call(options, words):
    calls = []
    with pytest.raises(InvalidRequest, match=words):
        integrate(lambda x: calls.append(1) or three(x), dimension=3, **{"abs_tol": 1e-9} | options)
    assert len(calls) <= 1
