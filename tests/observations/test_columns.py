"""Which columns of a file are taken for what, and how they order and check its rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import ndtri

from lowdisc.backend import get_backend
from lowdisc.errors import InvalidRequest
from lowdisc.formats.value_files import read_values
from lowdisc.observations.columns import Columns
from lowdisc.observations.samples import Local, gather, read_points
from lowdisc.observations.values import ArrayRef, Sample
from lowdisc.points.point_set import PointSet
from tests.formats.tables import DESIGN, SHUFFLED, X, Y, gathered, lines, npy, points_of


def csv(header, *columns):
    return (
        header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in np.column_stack(columns).tolist())
    )


def latin(n, dimension, rng):
    return (np.argsort(rng.random((n, dimension)), axis=0) + rng.random((n, dimension))) / n


@pytest.mark.parametrize("header", ["I,R", "NO,NO2", "sample,Id"])
def test_counts_are_data_whatever_their_header(header):
    counts = np.random.default_rng(0).integers(20, 700, (16, 2))
    data = gathered(csv(header, counts))
    assert_array_equal(data.values, counts)
    assert data.columns == Columns(outputs=header.split(","))


def test_a_narrow_table_is_not_compared_with_a_vast_design(monkeypatch):
    monkeypatch.setattr(PointSet, "array", lambda _: pytest.fail("the design was made"))
    design = {"generator": "sobol", "n": 8192, "dimension": 4000, "seed": 1}
    table = read_values(csv("x1,x2,y", np.random.default_rng(0).random((8192, 3))).encode())

    def gathered_with(**columns):
        sample = Sample(design=design, values={"array": "a", **columns})
        return gather(sample, Local(arrays={"a": table}), get_backend())

    with pytest.raises(InvalidRequest, match=r"\['x1', 'x2'\], but the design's dimension is 4000"):
        gathered_with()
    assert gathered_with(columns=["y"]).values.shape == (8192, 1)


def test_the_roles_are_reported():
    file = lines("{k},{b},{y},ok,{a},0.5,7", "run,x2,stress,state,x1,var,mass\n", SHUFFLED)
    data = gathered(file, columns=["stress"], noise=("var",))
    assert_array_equal(data.values.ravel(), Y)
    assert data.columns == Columns(
        outputs=["stress"], x=["x1", "x2"], run=["run"], noise=["var"], unused=["state", "mass"]
    )
    assert gathered(npy(np.c_[X, Y])).columns == Columns(outputs=[2], x=[0, 1])
    assert gathered(npy(Y)).columns is None


def test_the_report_of_a_field_is_short():
    data = gathered(npy(np.c_[X, np.outer(Y, np.arange(1, 3001))]))
    assert data.values.shape == (16, 3000)
    assert data.columns.outputs == (*range(2, 64), "…", 3001)


@pytest.mark.parametrize("generator", ["sobol", "lattice", "iid"])
@pytest.mark.parametrize(("n", "dimension"), [(16, 2), (64, 5), (2048, 3)])
@pytest.mark.parametrize("units", [lambda x: x, lambda x: 300 + 50 * x, lambda x: np.exp(ndtri(x)).round(3)])
def test_points_order_the_rows_wherever_they_stand_and_in_any_units(generator, n, dimension, units):
    design = {"generator": generator, "n": n, "dimension": dimension, "seed": 5}
    x, rng = points_of(design), np.random.default_rng(n)
    y, places = np.sin(x @ np.arange(1, dimension + 1)), rng.permutation(dimension + 2)
    table = np.c_[y, x.prod(axis=1), units(x)][rng.permutation(n)][:, places]
    data = gathered(npy(table), design, columns=[int(places.argmin())])
    assert_array_equal(data.values.ravel(), y)
    assert data.columns.x == tuple(np.argsort(places)[2:])


def test_one_input_in_other_units_orders_the_rows():
    design = DESIGN | {"dimension": 1}
    x = points_of(design)
    file = csv("load,y", 10 + 5 * x[SHUFFLED], np.cos(9 * x[SHUFFLED]))
    assert_array_equal(gathered(file, design, columns=["y"]).values, np.cos(9 * x))


def test_an_output_that_falls_with_each_input_does_not_reverse_a_symmetric_design():
    design = {"generator": "lattice", "n": 16, "dimension": 2, "seed": 1}
    x = points_of(design)
    assert_array_equal(gathered(npy(np.c_[Y, 7 - 3 * x]), design, columns=[0]).values.ravel(), Y)


def test_points_outrank_run_numbers():
    file = csv("run,a,b,y", np.arange(16), X[SHUFFLED], Y[SHUFFLED])
    assert_array_equal(gathered(file).values.ravel(), Y)
    assert_array_equal(gathered(csv("run,a,b,y", SHUFFLED, X, Y)).values.ravel(), Y)


def test_run_numbers_order_the_chosen_outputs():
    file = lines("{i},{y},{k},{a}", ",y,run,mass\n", SHUFFLED)
    assert_array_equal(gathered(file, columns=["y"]).values.ravel(), Y)
    finished = csv(",run,y", np.arange(16), SHUFFLED, Y[SHUFFLED])
    assert_array_equal(gathered(finished).values.ravel(), Y)


@pytest.mark.parametrize("design", [DESIGN, None])
def test_run_numbers_pair_two_files(design):
    x = lines("{k},{a},{b}", "run,a,b\n", SHUFFLED[::-1])
    data = gathered(lines("{k},{y}", "run,y\n", SHUFFLED), design, x=x)
    assert_array_equal(data.values.ravel(), np.round(np.exp(data.x @ [1, 0.7]) - 2, 7))


def test_run_numbers_count_beside_points_that_are_in_order():
    file = lines("{k},{y}", "run,y\n", SHUFFLED)
    assert_array_equal(gathered(file, x=X).values.ravel(), Y)
    with pytest.raises(InvalidRequest, match="x has none to pair"):
        gathered(file, None, x=X)


@pytest.mark.parametrize("columns", [None, ["y"]])
@pytest.mark.parametrize(
    ("file", "message"),
    [
        (lines("{i},{y}", "Versuch,y\n", SHUFFLED), "out of order"),
        (lines("{k},{y}", "run,y\n", [*range(15), 2]), "run 3 twice"),
        (csv("run,y", np.delete(np.arange(17), 8), Y), "skips from run 7 to 9"),
        (lines("{a},{b},{y}", "a,b,y\n").replace(str(X[4, 1]), "1.25"), "row 4 .* no point of the design"),
        (lines("{a},{b},{y}", "a,b,y\n").replace(str(X[4, 1]), ""), r"line 6 \(row 4.* column 'b' is nan"),
        (lines("{a},{b},{y}", "a,b,y\n", [*range(15), 2]), "rows 2 and 15 .* row 15 is missing"),
        (csv("a,b,y", 300 + 50 * X[[*range(15), 2]], Y), "row 15 .* no point of the design"),
        (csv("a,b,y", points_of(DESIGN | {"seed": 4}), Y), "rows are off.*seed"),
        (csv("a,b,y", 300 + 50 * points_of(DESIGN | {"seed": 4}), Y), "taken for points"),
        (csv("x1,y", X[::-1, 0], Y), "design's dimension is 2"),
    ],
    ids=range(10),
)
def test_rows_are_checked_whether_or_not_the_outputs_are_chosen(file, message, columns):
    with pytest.raises(InvalidRequest, match=message):
        gathered(file, columns=columns)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (lines("{k},{a:.4f},{b:.4f}", "run,x1,x2\n", SHUFFLED), "points and nothing else"),
        (npy(X), "points and nothing else"),
        (npy(np.c_[300 + 50 * X, Y]), "other units.*measure and bounds"),
        (csv("x1,x2,x3,y", points_of(DESIGN | {"dimension": 3}), Y), "design's dimension is 2"),
    ],
    ids=range(4),
)
def test_coordinates_are_not_outputs(file, message):
    with pytest.raises(InvalidRequest, match=message):
        gathered(file)


@pytest.mark.parametrize("generator", ["iid", "sobol"])
@pytest.mark.parametrize("n", [32, 256])
@pytest.mark.parametrize(
    "draw",
    [
        latin,
        lambda n, d, rng: rng.random((n, d)),
        lambda n, d, rng: [1, 200, -5] + latin(n, d, rng) * [1e-3, 50, 2],
        lambda n, d, rng: rng.lognormal(size=(n, d)),
    ],
)
def test_points_of_another_design_are_refused(generator, n, draw):
    x = draw(n, 3, np.random.default_rng(n))
    y = (x / x.std(axis=0)) @ [1, 0.5, 0.3]
    with pytest.raises(InvalidRequest, match="give no design"):
        gathered(npy(np.c_[x, y]), {"generator": generator, "n": n, "dimension": 3, "seed": 1})


@pytest.mark.parametrize("n", [16, 256])
def test_outputs_are_not_mistaken_for_points(n):
    design = DESIGN | {"n": n}
    x = points_of(design)
    a, b = x.T
    for outputs in (
        np.c_[np.exp(a + b), a**3, 2 * np.exp(a + b)],
        x**1.1,
        np.c_[a + b, a - b, a * b],
        np.c_[np.cos(6 * a), np.sin(6 * a), np.cos(6 * a) + np.sin(6 * a)],
        np.random.default_rng(0).normal(size=(n, 5)),
    ):
        assert_array_equal(gathered(npy(outputs), design).values, outputs)
    # Inline numbers are all values, and so are those of a file whose columns are all chosen.
    assert_array_equal(gathered(np.c_[x, a], design).values, np.c_[x, a])
    assert_array_equal(gathered(npy(np.c_[x, a]), design, columns=[0, 1, 2]).values, np.c_[x, a])


def test_seeds_and_run_times_are_not_mistaken_for_points():
    design = DESIGN | {"n": 64}
    y, other = np.exp(points_of(design).sum(axis=1)), np.random.default_rng(3).random((64, 2))
    file = csv("seed,seconds,y", (other * [1e6, 60]).round(), y)
    assert_array_equal(gathered(file, design, columns=["y"]).values.ravel(), y)


@pytest.mark.parametrize(
    "changes", [{"replications": 4}, {"generator": "lattice", "seed": None, "transform": "tent"}]
)
def test_replicated_and_repeated_points_order_the_rows_in_other_units(changes):
    design = DESIGN | {"n": 64} | changes
    x = points_of(design)
    y = np.exp(x @ [1, 0.3]).round(9)
    table = np.random.default_rng(0).permutation(np.c_[(20 + 7 * x).round(5), y])
    assert_array_equal(gathered(npy(table), design, columns=[2]).values.ravel(), y)


def test_a_row_for_each_replication():
    values = np.random.default_rng(0).normal(size=(4, 16))
    file = csv("," + ",".join(map(str, range(16))), np.arange(4), values)
    assert_array_equal(gathered(file, DESIGN | {"replications": 4}).layers[..., 0], values)


def test_flags_are_outputs_only_if_chosen_or_alone():
    file = "y,hit\n" + "".join(f"{y},{y > 0}\n" for y in Y)
    assert gathered(file).columns.unused == ("hit",)
    assert_array_equal(gathered(file, columns=["hit"]).values.ravel(), Y > 0)
    assert_array_equal(gathered("".join(f"{y > 0}\n" for y in Y)).values.ravel(), Y > 0)


def test_points_to_predict_at_lose_their_run_numbers_and_text():
    def read(file, dimension):
        return read_points(ArrayRef(array="x"), dimension, Local({}, {"x": read_values(file.encode())}))

    assert_array_equal(read(lines("{k},{a},new,{b}", "run,a,kind,b\n", SHUFFLED), 2), X[SHUFFLED])
    assert_array_equal(read(lines("{k},{a}"), 2), np.c_[np.arange(1, 17), X[:, 0]])


@pytest.mark.parametrize(
    "changes",
    [
        {"replications": 3},
        {"generator": "lattice", "seed": None, "transform": "tent"},
        {"measure": "normal"},
        {"lower": [1e4, -1e-3], "upper": [2e4, 1e-3]},
        {"dimension": 1, "n": 4096},
    ],
)
@pytest.mark.parametrize("rounded", [lambda x: x, np.float32, np.vectorize(lambda x: float(f"{x:.5g}"))])
def test_shuffled_and_rounded_points_are_matched(changes, rounded):
    design = DESIGN | {"n": 256} | changes
    x = points_of(design).reshape(-1, design["dimension"])
    order = np.random.default_rng(1).permutation(len(x))
    data = gathered(x[order].sum(axis=1), design, x=rounded(x[order]))
    assert_array_equal(data.values.ravel(), x.sum(axis=1))
