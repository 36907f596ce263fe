"""The client gives what the library gives."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import qmc_quad
from scipy.stats import qmc

import lowdisc
from lowdisc.client import surrogate
from lowdisc.generators import Lattice
from lowdisc.observations import batches
from lowdisc.points.design import Design
from lowdisc.points.generate import points
from lowdisc.problems.models import Keister
from tests.service.support import endless, fresh

DESIGN = {"generator": "lattice", "n": 128, "dimension": 3, "seed": 5}


def smooth(x):
    return np.exp(np.sin(2 * np.pi * x) @ 0.5 ** np.arange(1, x.shape[-1] + 1))


def two(x):
    return np.column_stack([smooth(x), x[:, 0] ** 2])


def never(x):
    pytest.fail("the function was called")


@pytest.mark.parametrize(
    "design",
    [
        {"n": np.int64(2**15), "seed": 2**64 - 1, "replications": 2},
        {"n": 16, "seed": 0, "dtype": "float32", "lower": np.array([-1, 0.1, 1e-3]), "upper": 3},
    ],
)
def test_points(lab, design):
    x, expected = lab.points("sobol", dimension=3, **design), points("sobol", dimension=3, **design)
    assert_array_equal(x, expected, strict=True)
    assert (x.flags.writeable, x.flags.aligned) == (True, True)
    assert_array_equal(lab.points(Design(generator="sobol", dimension=3, **design)), x)


def test_generators(lab):
    request = lowdisc.GeneratorRequest(**fresh(n=256, n_min=16))
    rule = lab.construct(request)
    assert isinstance(rule, Lattice)
    assert rule.z == lowdisc.construct(request).z
    assert lab.name(rule, "by-the-client").names == ["by-the-client"]
    assert lab.generator("by-the-client").id == rule.id
    assert_array_equal(lab.points(rule, n=16, seed=1), points(rule, n=16, seed=1))
    assert lab.evaluate(rule, weights=request.weights).criterion_value == pytest.approx(rule.criterion_value)
    assert lab.construct(**fresh(n=256, n_min=16, dimension=5), extend=rule).z[:3] == rule.z
    again = lab.import_generator(lab.export_generator(rule).encode())
    assert again.z == rule.z
    assert {rule.id, again.id} <= {one["id"] for one in lab.search("generators", n=256, limit=1)}
    with pytest.raises(lowdisc.Conflict):
        lab.name(again, "by-the-client")
    lab.delete("generators", again)
    with pytest.raises(lowdisc.NotFound):
        lab.generator(again)


def test_a_local_generator_must_be_imported(lab):
    rule = Lattice(n=21, dimension=2, z=(1, 8))
    with pytest.raises(lowdisc.InvalidRequest, match="import_generator"):
        lab.points(rule)
    with pytest.raises(lowdisc.InvalidRequest, match="import_generator"):
        lab.fit(never, design=Design(generator=rule))
    assert_array_equal(lab.points(lab.import_generator(rule)), points(rule))


def test_weights_distributions_and_studies(lab):
    plan = lab.weights(dimension=3, weights={"type": "regularity", "model": "affine", "b": {"decay": 2}})
    assert lab.construct(n=32, dimension=3, weights=plan.weights, space=plan.space).error_bound > 0
    found = lab.distribution(problem={"name": "algebraic"}, design=DESIGN | {"replications": 4}, t=np.ones(1))
    assert found.cdf[0] == pytest.approx(0.5, abs=0.01)
    study = lab.study(problem=Keister(), dimension=2, n={"from": 16, "to": 32}, methods=["monte_carlo"])
    assert study.curves[0].x == (16, 32)
    assert b"<svg" in lab.plot(study)


def test_jobs(lab, capsys, monkeypatch):
    monkeypatch.setattr("lowdisc.client.bars._DELAY", 0)
    job = lab.submit("generators", **endless())
    lab.transport.progress = True
    with pytest.raises(TimeoutError, match=job.id):
        lab.wait(job, timeout=0.05)
    assert "generator" in capsys.readouterr().err
    assert lab.cancel(job).state == "cancelled"
    with pytest.raises(lowdisc.JobCancelled):
        lab.wait(job.id)


@pytest.mark.parametrize("generator", ["lattice", "sobol", "iid"])
def test_an_engine_continues_one_sequence(lab, generator):
    engine, expected = (
        lab.engine(generator, dimension=3, seed=1),
        points(generator, n=2**14, dimension=3, seed=1),
    )
    assert isinstance(engine, qmc.QMCEngine)
    assert_array_equal(
        np.concatenate([engine.random(n) for n in (0, 3, 5000, 900, 1, 6000)]), expected[:11904]
    )
    engine.reset().random(4)[:] = 0
    assert_array_equal(engine.reset().fast_forward(2).random_base2(3), expected[2:10])
    assert engine.num_generated == 10


def test_an_engine_works_in_scipy(lab):
    engine = lab.engine("sobol", dimension=2, seed=3)
    found = qmc_quad(lambda x: np.exp(x.sum(axis=0)), [0, 0], [1, 1], qrng=engine, n_estimates=4)
    assert 0 < found.standard_error < 1e-3
    assert found.integral == pytest.approx((np.e - 1) ** 2, abs=1e-3)
    assert_allclose(
        qmc.MultivariateNormalQMC([1, 2], engine=engine.reset()).random(1024).mean(0), [1, 2], 0.01
    )


def test_an_engine_has_limits(lab):
    engine = lab.engine(lab.import_generator(b'{"n": 13, "z": [1, 5]}'))
    engine.random(10)
    with pytest.raises(lowdisc.InvalidRequest, match="3 of this generator's 13"):
        engine.random(4)
    assert len(engine.random(3)) == 3
    with pytest.raises(lowdisc.InvalidRequest, match="unit cube"):
        lab.engine("sobol", dimension=2, measure="normal")


@pytest.mark.parametrize("function", [smooth, two])
def test_a_surrogate(lab, function, monkeypatch):
    model, x = lab.fit(function, design=DESIGN), points("iid", n=50, dimension=3, seed=1)
    local = lowdisc.load(io.BytesIO(model.export()))
    assert_allclose(
        model.predict(x).mean,
        lowdisc.fit(design=DESIGN, values=function(points("lattice", n=128, dimension=3, seed=5)))
        .predict(x)
        .mean,
        1e-5,
    )
    expected = local.predict(x, variance=True, confidence=0.9)
    assert_allclose(model.covariance(x[:3]), local.covariance(x[:3]), atol=1e-12)
    for limit in (1 << 17, 100):  # Directly, and then in slices and jobs.
        monkeypatch.setattr(surrogate, "_DIRECT_NUMBERS", limit)
        monkeypatch.setattr(surrogate, "_BULK_NUMBERS", 150)
        assert_allclose(
            lab.surrogate(model.id).predict(x, variance=True, confidence=0.9), expected, 1e-6, 1e-12
        )
        assert_allclose(model.gradient(x), local.gradient(x), 1e-6, 1e-9)
    on_design = model.predict({"generator": "iid", "n": 50, "dimension": 3, "seed": 1})
    assert_allclose(on_design.mean, expected.mean, 1e-6, strict=True)
    assert on_design.variance is None


def test_too_much_work_for_a_direct_answer_is_divided(lab):
    model = lab.fit(smooth, design=DESIGN | {"n": 2**16, "dimension": 1}, method="kernel", alpha=1)
    directly, sizes = model._directly, []
    with pytest.raises(lowdisc.PredictionTooLarge):
        directly(points("iid", n=2**18, dimension=1, seed=1), gradient=True)

    def two_at_most(rows, **asked):
        sizes.append(len(rows))
        if len(rows) > 2:
            raise lowdisc.PredictionTooLarge("in any words")
        return directly(rows, **asked)

    model._directly, x = two_at_most, np.array([0.1, 0.2, 0.3])
    assert model.gradient(x).shape == (3, 1, 1)
    assert_allclose(model.predict(x).mean, smooth(x[:, None]), 1e-4)
    assert sizes == [3, 2, 1, 3]
    with pytest.raises(lowdisc.InvalidRequest, match=r"1\.25"):
        model.predict([1.25])


def test_extending_evaluates_only_the_new_points(lab):
    seen = []
    model = lab.fit(smooth, design=DESIGN).extend(lambda x: seen.append(x) or smooth(x), batch=100)
    whole = points("lattice", n=256, dimension=3, seed=5)
    assert [len(x) for x in seen] == [100, 28]
    assert_array_equal(np.concatenate(seen), whole[128:])
    assert_allclose(model.predict(whole).mean, smooth(whole), 1e-3)
    with pytest.raises(lowdisc.InvalidRequest, match="linear order"):
        lab.fit(smooth, design=DESIGN | {"order": "linear"}).extend(never)


def test_a_network_is_validated_on_the_same_function(lab):
    other = {"design": DESIGN | {"seed": 6, "n": 32}, "values": smooth}
    model = lab.fit(smooth, design=DESIGN, method="dnn", max_epochs=3, validation=other)
    x = points("lattice", n=32, dimension=3, seed=6)
    error = np.sqrt(np.mean((model.predict(x).mean - smooth(x)) ** 2))
    assert model.result["generalization_error"] == pytest.approx(error)


def test_a_bad_integral_costs_no_evaluation(lab):
    with pytest.raises(lowdisc.InvalidRequest, match="replications"):
        lab.integrate(never, design=DESIGN)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: 1.0, "shape"),
        (lambda x: x.T, "shape"),
        (lambda x: x[:, 0] * 1j, "complex"),
        (lambda x: np.where(x[:, 0] > 0.9, np.inf, 1), r"the point \[0.9.*inf"),
    ],
)
def test_bad_values_are_named(lab, function, words):
    with pytest.raises(lowdisc.InvalidRequest, match=words):
        lab.fit(function, design=DESIGN)


def test_values_survive_a_failure(lab):
    with pytest.raises(lowdisc.InvalidRequest, match="mean") as raised:
        lab.fit(smooth, design=DESIGN, hyperparameters={"mean": [1, 2]})
    assert lab.fit(raised.value.values, design=DESIGN).id == lab.fit(smooth, design=DESIGN).id


@pytest.mark.parametrize(
    "fields",
    [
        {"dimension": 2, "abs_tol": 1e-5, "min_n": 64, "lower": -1, "upper": [1, 1.5]},
        {"dimension": 3, "rel_tol": 1e-3, "periodic": True, "min_n": 32},
        {"dimension": 5, "abs_tol": 1e-9, "max_n": 1024, "measure": "normal"},
        {"dimension": 5, "abs_tol": 0.1, "generator": "lattice", "method": "bayesian", "min_n": 128},
        {"design": DESIGN | {"replications": 3, "start": 64}, "periodization": "c1"},
    ],
)
def test_an_integral(lab, fields, monkeypatch):
    monkeypatch.setattr(batches, "_HELD_COORDINATES", 20_000)
    found, expected = lab.integrate(two, **fields), lowdisc.integrate(two, **fields)
    for name in ("n", "converged", "notes", "generator", "periodization"):
        assert getattr(found, name) == getattr(expected, name)
    assert_allclose([found.estimate, found.upper], [expected.estimate, expected.upper], 1e-9)


def test_the_size_of_an_upload_ends_the_doubling(lab, monkeypatch):
    monkeypatch.setattr("lowdisc.client.session._SURELY_STORED", 0)
    monkeypatch.setattr(lab, "room", lambda: 8 * 1024)
    found = lab.integrate(smooth, dimension=5, abs_tol=1e-12)
    assert (found.n, found.converged) == (1024, False)
    assert "takes no more values" in found.notes[-1]


def test_arrays_files_and_problems_as_values(lab, tmp_path):
    design = DESIGN | {"n": 4096, "replications": 2}
    x = points("lattice", n=4096, dimension=3, seed=5, replications=2)
    # These look like an index and the points, which a file's columns would be taken for.
    values = np.column_stack([np.arange(8192), x.reshape(-1, 3), np.ones(8192)])
    assert_allclose(lab.integrate(values, design=design).estimate, values.mean(axis=0))
    np.savetxt(tmp_path / "y.csv", smooth(x).ravel())
    for given in (smooth(x), tmp_path / "y.csv"):
        assert lab.integrate(given, design=design).estimate == pytest.approx(smooth(x).mean())
    found = lab.integrate(Keister(), dimension=3, abs_tol=1e-3)
    assert found.estimate == pytest.approx(found.exact, abs=1e-3)
    assert_array_equal(lab.array(lab.upload(x)), x)


def test_a_function_may_reuse_its_output(lab):
    out = np.empty(32)
    found = lab.integrate(lambda x: np.add(x[:, 0], 0, out), design=DESIGN | {"replications": 2}, batch=32)
    assert found.estimate == pytest.approx(
        points("lattice", n=128, dimension=1, seed=5, replications=2).mean()
    )
