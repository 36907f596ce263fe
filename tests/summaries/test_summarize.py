"""Summaries against distributions that are known in closed form."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

import lowdisc
from benchmarks.reliability import LIMIT_STATES
from lowdisc import Design, InvalidRequest, PastLimit, summarize
from lowdisc.summaries.draws import Draws
from lowdisc.summaries.placement import place_runs
from lowdisc.summaries.response import Response, to_points
from lowdisc.summaries.sampling import WeightedSample
from lowdisc.summaries.uncertainty import ErrorModel

STATES = {state.name: state for state in LIMIT_STATES}


def sobol(n, dimension=2, **more):
    return Design(**{"generator": "sobol", "n": n, "dimension": dimension, "seed": 1} | more)


def holds(interval, truth, within=np.inf):
    """Whether it covers, and reaches no further than `within` from the truth, relative to that."""
    reach = max(interval.upper - truth, truth - interval.lower)
    return interval.lower <= truth <= interval.upper and reach <= within * abs(truth)


@cache
def product():
    """A lognormal output, of correlated named inputs, and its distribution."""
    inputs = [{"name": name, "distribution": "lognormal", "log_mean": 0, "log_sd": 0.8} for name in "ab"]
    design = Design(generator="sobol", n=32, seed=1, inputs=inputs, correlation=[["a", "b", 0.5]])
    model = lowdisc.fit(lambda x: x[:, 0] * x[:, 1], design=design)
    return model, stats.lognorm(0.8 * np.sqrt(2 + 4 * np.sin(np.pi / 12)))


def test_both_far_tails_of_a_heavy_tailed_output():
    model, exact = product()
    found = summarize(
        model, quantiles=[1e-5, 0.5, 1 - 1e-7], thresholds=exact.ppf([1e-5, 1 - 1e-7]), confidence=0.99
    )
    assert holds(found.mean, exact.mean(), 0.01)
    assert holds(found.sd, exact.std(), 0.02)
    assert all(holds(one, exact.ppf(one.probability), 0.05) for one in found.quantiles)
    assert holds(found.non_exceedance[0], 1e-5, 0.15)
    assert holds(found.exceedance[1], 1e-7, 0.15)
    assert "extrapolates" in found.outputs[0].notes[0]
    masses = np.diff(exact.cdf(found.histogram.edges))
    assert sum(map(holds, found.histogram.probabilities, masses)) >= 19
    assert lowdisc.Summary.model_validate_json(found.model_dump_json()) == found


def test_the_distribution_of_a_surrogate():
    model, exact = product()
    t = exact.ppf(np.r_[1e-4, np.linspace(0.01, 0.99, 60), 1 - 1e-5])
    found = lowdisc.distribution(model, t)
    assert (abs(found.cdf - exact.cdf(t)) < 4 * np.array(found.cdf_standard_error)).all()
    assert (abs(found.pdf - exact.pdf(t)) < 4 * np.array(found.pdf_standard_error)).all()
    assert found.pdf == pytest.approx(exact.pdf(t), rel=0.2)
    with pytest.raises(InvalidRequest, match="dimension: a surrogate has its own"):
        lowdisc.distribution(model, t, dimension=2)


def test_the_boreholes_tail():
    model = lowdisc.fit(STATES["borehole"], design=sobol(64, 8, measure="normal"))
    found = summarize(model, quantiles=[], thresholds=[200]).exceedance[0]
    assert holds(found, 8.8e-4, 1.5)
    assert found.estimate == pytest.approx(8.8e-4, rel=0.15)


def test_the_error_model_matches_sample_paths():
    model = lowdisc.fit(
        lambda x: np.sin(5 * x[:, 0]) + np.cos(4 * x.sum(axis=1)),
        design=sobol(32, count=24),
        family="stationary",
    )
    random = np.random.default_rng(0)
    sample = WeightedSample(Response.of(model, 0), 1 << 13, random, lambda _: None)
    errors = ErrorModel.near(sample, 0.5, 0.95)
    _, lower, upper = errors.figure(sample, lambda draws: Draws.exceeding(draws, 0.5), 0.95).bounds
    x = to_points(model, sample.z[:1024])
    values, vectors = np.linalg.eigh(model.covariance(x))
    paths = model.predict(x).mean + random.standard_normal((400, 1024)) * np.sqrt(abs(values)) @ vectors.T
    shares = (paths > 0.5).mean(axis=1)
    assert np.mean((lower <= shares) & (shares <= upper)) > 0.95
    assert errors.common < 1.5, "errors that average out must not be added up"
    assert upper - lower < 3 * np.ptp(np.quantile(shares, [0.025, 0.975]))


def test_a_threshold_on_a_plateau():
    model = lowdisc.fit(lambda x: np.maximum(x[:, 0] - 0.4, 0), design=sobol(32))
    for found in summarize(model, quantiles=[], thresholds=[0, 1e-9]).exceedance:
        assert holds(found, 0.6)
        assert found.estimate == pytest.approx(0.6, abs=0.05), "the plateau's ripples must not count"


def test_an_input_that_no_run_has_varied_is_named():
    rare = {"distribution": "discrete", "values": [0, 10], "probabilities": [0.99, 0.01]}
    inputs = {"load": {"lower": 0, "upper": 1}, "fault": rare}
    x = np.c_[np.linspace(0, 1, 9), [0] * 8 + [10]]
    for last, named in ((np.nan, True), (11, False)):
        model = lowdisc.fit([*x[:8, 0], last], x=x, inputs=inputs)
        notes = summarize(model, quantiles=[]).outputs[0].notes
        assert any(one.startswith("`fault` has one value") for one in notes) == named


@pytest.mark.parametrize("method", ["kernel", "trig"])
def test_a_surrogate_without_a_variance(method):
    """It is periodic and the function is not, so it is poor at the ends, where the tails are."""
    weights = {"type": "product", "gamma": [1, 0.1]}
    model = lowdisc.fit(lambda x: x[:, 0], n=256, dimension=2, method=method, weights=weights)
    found = summarize(model, quantiles=[0.5, 0.9999], thresholds=[0.5, 0.999])
    assert holds(found.mean, 0.5, 0.4)
    assert holds(found.sd, 12**-0.5, 0.8)
    assert all(map(holds, found.exceedance, [0.5, 0.001]))
    assert holds(found.quantiles[0], 0.5, 0.6)
    assert found.quantiles[1].upper == 1e150
    assert lowdisc.integrate(model).upper == found.mean.upper
    with pytest.raises(InvalidRequest, match="fit a gp"):
        place_runs(model, 0.9, 1)
    model.training, model.result = None, {}
    with pytest.raises(InvalidRequest, match="no estimate of its error"):
        summarize(model)


def test_each_output_takes_the_method_that_suits_it():
    x = (design := sobol(32)).points()
    values = np.column_stack([x[:, 1], x[:, 0] > 0.7, x.sum(axis=1)])
    found = summarize(values, design=design, outputs=[2, 1], thresholds=[[1.9], [0.5]], quantiles=[])
    assert [(one.output, one.method) for one in found.outputs] == [(2, "gp"), (1, "empirical")]
    assert holds(found.outputs[0].exceedance[0], 0.005, 0.1)
    assert holds(found.outputs[1].exceedance[0], 0.3)
    with pytest.raises(InvalidRequest, match="take one"):
        _ = found.mean


@pytest.mark.parametrize("more", [{"generator": "iid", "n": 200}, {"n": 64, "replications": 8}, {"n": 256}])
def test_counted_values_cover(more):
    exact, hits = stats.lognorm(0.7), []
    truths = [exact.mean(), exact.std(), exact.ppf(0.9), exact.sf(3)]
    for seed in range(40):
        design = sobol(**{"measure": "normal", "seed": seed} | more)
        values = np.exp(0.7 * design.points() @ [0.6, 0.8])
        found = summarize(values, design=design, method="empirical", quantiles=0.9, thresholds=3, bins=1)
        hits.append([*map(holds, [found.mean, found.sd, *found.quantiles, *found.exceedance], truths)])
    assert np.mean(hits) >= 0.93
    assert np.mean(hits, axis=0).min() >= 0.85


def test_runs_that_fail_in_the_tail_are_allowed_for():
    x = (design := sobol(256, replications=8)).points()[..., 0]
    found = summarize(np.where(x > 0.9, np.nan, x), design=design, method="empirical", thresholds=0.85)
    assert found.exceedance[0].estimate == pytest.approx(0.05 / 0.9, rel=0.05)
    assert holds(found.exceedance[0], 0.15)
    assert holds(found.quantiles[2], 0.95)
    assert "failed" in found.outputs[0].notes[-1]


def test_constant_values():
    found = summarize(np.full(32, 3.0), design=sobol(32), thresholds=[3], method="empirical")
    assert (found.mean.estimate, found.sd.estimate, found.exceedance[0].estimate) == (3, 0, 0)
    assert found.exceedance[0].upper == pytest.approx(1 - 0.025 ** (1 / 32))
    assert max(one.estimate for one in found.histogram.probabilities) == 1


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"quantiles": [95]}, "such as 0.95, not 95"),
        ({"thresholds": [np.nan]}, "finite"),
        ({"thresholds": [[1], [2]]}, "one for each of 1 outputs, not 2"),
        ({"outputs": [1]}, "numbered from 0 to 0"),
        ({"design": sobol(32)}, "leave out one"),
        ({"columns": "a"}, "from a file"),
    ],
)
def test_bad_keywords(keywords, words):
    with pytest.raises(InvalidRequest, match=words):
        summarize(product()[0], **keywords)


def test_bad_sources():
    with pytest.raises(InvalidRequest, match="fit a surrogate to it"):
        summarize(np.sin)
    with pytest.raises(InvalidRequest, match="at least 2"):
        summarize([1.0, None], design=sobol(2))
    with pytest.raises(PastLimit, match="choose among them"):
        summarize(np.zeros((2, 1025)), design=sobol(2))


def test_placed_runs_find_all_four_branches():
    state, exact = STATES["four-branch"], 2.222e-3
    model = lowdisc.fit(state, design=sobol(16, measure="normal"))
    placed = []
    for _ in range(4):
        placed.append(place_runs(model, 0, 12))
        model = model.extend(state, x=placed[-1])
    assert holds(summarize(model, quantiles=[], thresholds=[0]).exceedance[0], exact, 0.25)
    x = np.vstack(placed)
    near = x[abs(state(x)) < 0.3]
    assert len({tuple(one) for one in np.sign(near)}) == 4


def test_a_batch_is_repeatable_and_keeps_away_from_pending_runs():
    model = lowdisc.fit(STATES["four-branch"], design=sobol(16, measure="normal"))
    first = place_runs(model, 0, 4)
    assert (place_runs(model, 0, 4) == first).all()
    x = np.vstack([first, place_runs(model, 0, 4, pending=first)])
    assert (np.linalg.norm(x[:, None] - x, axis=2) + np.eye(8)).min() > 0.3
    for count, error in ((0, InvalidRequest), (257, PastLimit)):
        with pytest.raises(error, match="count"):
            place_runs(model, 0, count)


def test_runs_among_few_discrete_points():
    inputs = [{"name": name, "distribution": "discrete", "values": [0, 1, 2, 3]} for name in "ab"]
    model = lowdisc.fit(lambda x: x @ [1, 4], design=Design(generator="sobol", n=8, seed=1, inputs=inputs))
    x = place_runs(model, 14.5, 15, pending=[[3, 3]])
    assert len({*map(tuple, x), (3, 3)}) == 16
    with pytest.raises(InvalidRequest, match="only 16"):
        place_runs(model, 14.5, 17)


def test_a_warping_that_turns_straight_says_so_in_the_variance():
    """The runs stay below e^4, and the fit is too rough for its logarithm to be believed at e^7.5."""

    def rough(x):
        return np.exp(1.5 * x[:, 0] + 0.02 * np.sin(40 * x[:, 1]))

    model = lowdisc.fit(rough, design=sobol(32, measure="normal"), family="polynomial")
    found = model.predict([[5.0, 0.0]], variance=True)
    assert found.mean < 0.7 * np.exp(7.5) < np.exp(7.5) < found.upper
    assert model.covariance([[5.0, 0.0]])[0] == pytest.approx(found.variance)


def test_a_tail_that_one_input_decides_far_beyond_the_runs():
    model = lowdisc.fit(lambda x: x[:, 0] ** 5, design=sobol(32, measure="normal"))
    found = summarize(model, quantiles=[], thresholds=[5.2**5], bins=1, confidence=0.99)
    assert holds(found.exceedance[0], stats.norm.sf(5.2), 0.3)
