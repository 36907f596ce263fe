import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import gamma, kv

from lowdisc import Design, InvalidRequest, PastLimit, construct, random_field
from lowdisc.fields import circulant, karhunen_loeve
from lowdisc.fields.quadrature import estimate_weights

RNG = np.random.default_rng


def matern(nu):
    def correlation(r):
        z = np.sqrt(2 * nu) * r + 1e-30
        return 2 ** (1 - nu) / gamma(nu) * z**nu * kv(nu, z)

    return correlation


COVARIANCES = [
    ({"covariance": "exponential"}, lambda r: np.exp(-r)),
    ({"covariance": "gaussian"}, lambda r: np.exp(-(r**2) / 2)),
    ({}, matern(1.5)),
    ({"smoothness": 2.5}, matern(2.5)),
    ({"smoothness": 0.8}, matern(0.8)),
]


def grid_points(grid, extent=1):
    axes = [np.linspace(0, end, count) for count, end in np.broadcast(grid, extent)]
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(grid))


def covariance_of(field):
    """A normal field is linear in its variables."""
    terms = field.at(np.eye(field.dimension))
    return terms.T @ terms


@pytest.mark.parametrize(("fields", "correlation"), COVARIANCES)
@pytest.mark.parametrize("dense", [10_000, 0])
def test_modes_are_those_of_a_dense_solver(fields, correlation, dense, monkeypatch):
    monkeypatch.setattr(karhunen_loeve, "_DENSE", dense)
    x, w = RNG(1).random((520 if dense else 300, 2)), RNG(2).random(520 if dense else 300)
    field = random_field(x, weights=w, length=(0.2, 0.5), variance=3, modes=12, **fields)
    roots = np.sqrt(w / w.sum())
    values, vectors = np.linalg.eigh(3 * roots[:, None] * correlation(cdist(*[x / (0.2, 0.5)] * 2)) * roots)
    np.testing.assert_allclose(field.eigenvalues, values[:-13:-1], rtol=1e-6)
    np.testing.assert_allclose(np.abs(field.modes * roots @ vectors[:, :-13:-1]), np.eye(12), atol=1e-3)
    assert field.variance_kept == pytest.approx(values[-12:].sum() / 3)


@pytest.mark.parametrize(
    ("covariance", "length"), [("gaussian", 0.4), ("gaussian", 9), ("exponential", 0.02)]
)
def test_lanczos_finds_the_equal_eigenvalues_of_a_symmetric_mesh(covariance, length, monkeypatch):
    options = {"grid": (9, 9, 9), "method": "karhunen_loeve", "covariance": covariance, "length": length}
    found = random_field(**options, modes=20).eigenvalues
    monkeypatch.setattr(karhunen_loeve, "_DENSE", 10_000)
    np.testing.assert_allclose(found, random_field(**options, modes=20).eigenvalues, rtol=1e-6, atol=1e-13)


def test_clusters_give_nearly_the_same_modes_and_never_overstate_the_variance(monkeypatch):
    x, options = RNG(1).random((900, 2)) + 5e6, {"covariance": "exponential", "length": 0.3, "modes": 10}
    exact = random_field(x, **options)
    monkeypatch.setattr(karhunen_loeve, "FEWEST_CENTRES", 0)
    found = random_field(x, **options)
    assert len(found.to_arrays()["centres"]) == 240
    assert ((0.97 * exact.eigenvalues < found.eigenvalues) & (found.eigenvalues < exact.eigenvalues)).all()
    w = estimate_weights(x)
    np.testing.assert_allclose(found.modes * w / w.sum() @ found.modes.T, np.eye(10), atol=1e-10)
    np.testing.assert_allclose(found.on(x[::7]).modes, found.modes[:, ::7], atol=1e-8)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_graded_mesh_has_the_eigenvalues_of_its_domain(axes):
    u = Design(generator="sobol", n=1024, dimension=axes, seed=1).points()
    even, graded = (random_field(x, length=0.4, modes=4) for x in (u, (u + 4 * u**3) / 5))
    np.testing.assert_allclose(graded.eigenvalues, even.eigenvalues, rtol=0.12 if axes == 3 else 0.05)
    unweighted = random_field((u + 4 * u**3) / 5, weights=np.ones(1024), length=0.4, modes=4)
    assert unweighted.eigenvalues[0] > 1.05 * even.eigenvalues[0]


@pytest.mark.parametrize(("fields", "correlation"), COVARIANCES)
@pytest.mark.parametrize("grid", [(17,), (6, 5), (3, 4, 2)])
def test_an_embedding_is_padded_until_it_has_the_covariance(fields, correlation, grid):
    length = 0.6 if len(grid) < 3 else 0.3
    field = random_field(grid=grid, extent=2, length=length, variance=2, model="normal", **fields)
    x = grid_points(grid, 2) / length
    np.testing.assert_allclose(covariance_of(field), 2 * correlation(cdist(x, x)), atol=1e-9)
    assert not field.notes
    assert (np.diff(field.eigenvalues) <= 0).all()
    assert (np.abs(field.modes).max(axis=1) * field.eigenvalues**0.5 <= field.b * (1 + 1e-12)).all()


def test_an_embedding_that_stays_negative_says_what_it_lost(monkeypatch):
    options = {"grid": (6, 6), "length": 1.0, "covariance": "gaussian", "model": "normal"}
    assert min(random_field(**options).report().embedding) > 40
    monkeypatch.setattr(circulant, "MAX_EMBEDDING", 900)
    field, x = random_field(**options), grid_points((6, 6))
    error = np.abs(covariance_of(field) - np.exp(-cdist(x, x, "sqeuclidean") / 2)).max()
    assert error > 1e-4
    assert f"off by up to {error:.2g}" in field.notes[0]


@pytest.mark.parametrize("model", ["lognormal", "normal", "affine", "periodic"])
@pytest.mark.parametrize("method", ["karhunen_loeve", "circulant"])
def test_samples_have_the_mean_and_the_covariance(model, method):
    field = random_field(grid=9, length=0.3, variance=0.04, mean=2, model=model, method=method, keep=1)
    a = field(Design(generator="sobol", n=4096, dimension=field.dimension, seed=1).points())
    z, x = np.log(a) if model == "lognormal" else a, grid_points((9,)) / 0.3
    np.testing.assert_allclose(z.mean(axis=0), 2, atol=1e-3)
    np.testing.assert_allclose(np.cov(z.T), 0.04 * matern(1.5)(cdist(x, x)), atol=4e-4)
    assert construct(n=32, dimension=field.dimension, weights=field.regularity()).n == 32


@pytest.mark.parametrize(("model", "size"), [("affine", 0.5), ("periodic", 1)])
def test_b_is_each_term_over_the_least_coefficient(model, size):
    field = random_field(np.linspace(0, 1, 30), length=0.5, variance=0.02, model=model, modes=5)
    terms = field.at(np.eye(5)) - 1
    least = field.at(-size * np.sign(terms.T)).min()
    np.testing.assert_allclose(field.b, np.abs(terms).max(axis=1) / least)


def test_keep_takes_the_fewest_modes_or_says_that_it_could_not():
    options = {"points": np.linspace(0, 1, 300), "length": 0.1, "covariance": "exponential", "keep": 0.98}
    field = random_field(**options)
    assert field.kept[-2] < 0.98 <= field.kept[-1]
    assert "not 0.98" in random_field(**options, modes=5).notes[0]
    assert "no variance" in random_field([0, 0, 1], length=1, modes=3).notes[0]
    assert random_field([[1, 2]], length=1).b.tolist() == [1]


def test_a_file_of_nodes_is_read_without_its_numbers(tmp_path):
    x = RNG(1).random((12, 2))
    rows = [f"{i};{a!r};{b!r}" for i, (a, b) in enumerate(x.tolist(), 1)]
    (tmp_path / "nodes.csv").write_text("\n".join(["id;x;y", *rows]))
    np.testing.assert_array_equal(
        random_field(tmp_path / "nodes.csv", length=1).b, random_field(x, length=1).b
    )


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"points": np.ones((2, 9))}, "one row for each point"),
        ({"points": [0, np.nan]}, "row 1"),
        ({"points": None}, "points, grid"),
        ({"weights": [1, -1]}, "negative"),
        ({"weights": [1]}, "each of the 2 points"),
        ({"length": (1, 2)}, "length"),
        ({"method": "circulant"}, "regular grid"),
        ({"model": "affine"}, "stay positive"),
        ({"covariance": "gaussian", "smoothness": 1}, "smoothness"),
    ],
)
def test_mistakes_are_named(fields, words):
    with pytest.raises(InvalidRequest, match=words):
        random_field(**{"points": [0, 1], "length": 1} | fields)


def test_limits_and_wrong_variables_are_refused():
    for fields in ({"grid": (10**4, 10**4)}, {"grid": (10**5, 10**5), "method": "karhunen_loeve"}):
        with pytest.raises(PastLimit):
            random_field(length=1, **fields)
    with pytest.raises(InvalidRequest, match="own variables"):
        random_field([0, 1], length=1)([[-0.3, 0.2]])
