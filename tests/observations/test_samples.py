"""Any points, failed runs and noise."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pydantic import ValidationError

from lowdisc.errors import InvalidRequest
from lowdisc.observations.columns import Columns
from lowdisc.observations.functions import checked_values
from lowdisc.observations.values import Sample, fingerprint
from lowdisc.points.point_set import PointSet
from tests.formats.tables import DESIGN, SHUFFLED, X, Y, gathered, lines, npy

FAILED = np.where(np.arange(16) == 5, np.nan, Y)
WITH_NONE = [None if i == 5 else y for i, y in enumerate(Y)]


def test_any_points_with_repeats():
    data = gathered([1, 2, 3], None, x=[[0, 5], [2, 7], [0, 5]])
    assert (data.point_set, data.x.shape, data.values.tolist()) == (None, (3, 2), [[1], [2], [3]])
    assert (data.domain.lower.tolist(), data.domain.upper.tolist()) == ([0, 5], [2, 7])
    assert gathered([1, 2, 3], None, x=[4, 5, 6]).x.shape == (3, 1)


def test_columns_that_are_points_are_no_outputs():
    file = lines("{k},{a},{y},{b},ok", "run,a,y,b,state\n", SHUFFLED)
    data = gathered(file, None, x=("b", "a"))
    assert_array_equal(np.c_[data.x, data.values], np.c_[X[:, ::-1], Y][SHUFFLED])
    assert data.columns == Columns(outputs=["y"], x=["b", "a"], run=["run"], unused=["state"])
    assert_array_equal(gathered(file, None, x=X).values.ravel(), Y)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"file": Y, "design": None}, "or the points as x"),
        ({"file": {"problem": {"name": "keister"}}, "design": None, "x": X}, "evaluated on a design"),
        ({"file": Y, "design": None, "x": X[:9]}, "16 rows for 9 points"),
        ({"file": Y, "design": None, "x": np.c_[FAILED, Y]}, "row 5, column 0"),
        ({"file": npy(np.c_[FAILED, Y]), "design": None, "x": (0,)}, "x: row 5"),
        ({"file": npy(X), "design": None, "x": npy(X)}, "say which `columns`"),
        ({"file": npy(X), "design": None, "x": (0,), "columns": [0, 1]}, "given as x or noise too"),
        ({"file": np.where(np.arange(16) == 5, np.inf, Y)}, "row 5 .* is inf"),
        ({"file": lines("{y}").replace(str(Y[5]), "inf")}, "line 6 .* is inf"),
        ({"file": [None] * 16}, "every run has failed"),
        ({"file": Y, "noise": -1}, "greater than or equal to 0"),
        ({"file": Y, "noise": FAILED**2}, "noise: row 5"),
        ({"file": Y, "noise": np.ones(9)}, "noise: there are 9 rows"),
        ({"file": Y, "noise": np.ones((16, 2))}, "2 variances, for 1 outputs"),
    ],
)
def test_faults_are_named(fields, message):
    with pytest.raises((InvalidRequest, ValidationError), match=message):
        gathered(**fields, failed_runs=True)


@pytest.mark.parametrize(
    "values",
    [
        FAILED,
        WITH_NONE,
        np.array(WITH_NONE),
        np.ma.masked_array(Y, np.isnan(FAILED)),
        json.dumps(WITH_NONE),
        npy(FAILED),
    ],
    ids=range(6),
)
def test_a_failed_run_is_kept_or_refused_by_its_row(values):
    data = gathered(values, failed_runs=True)
    assert_array_equal(data.values.ravel(), FAILED)
    assert np.flatnonzero(data.failed).tolist() == [5]
    with pytest.raises(InvalidRequest, match="values: row 5 "):
        gathered(values)


def test_the_refused_row_is_the_users_own():
    with pytest.raises(InvalidRequest, match="row 5 "):
        gathered(FAILED, x=X[SHUFFLED])


def test_one_null_stands_for_all_outputs_of_a_run():
    data = gathered([None, [1, 2], [3, None]], None, x=[1, 2, 3], failed_runs=True)
    assert_array_equal(data.values, [[np.nan, np.nan], [1, 2], [3, np.nan]])


def test_failed_runs_survive_json():
    sample = Sample(design=DESIGN, values=-FAILED, noise=0.5)
    assert sample.model_dump(mode="json")["values"][5] is None
    again = Sample.model_validate_json(sample.model_dump_json())
    assert (fingerprint(again.values), again.noise) == (fingerprint(sample.values), 0.5)


def test_a_function_may_fail_only_where_that_is_allowed():
    assert_array_equal(checked_values(WITH_NONE, X, np, failed_runs=True).ravel(), FAILED)
    with pytest.raises(InvalidRequest, match="at row 5"):
        checked_values(FAILED, X, np)
    with pytest.raises(InvalidRequest, match="at row 5"):
        checked_values(np.nan_to_num(FAILED, nan=np.inf), X, np, failed_runs=True)


def test_noise_moves_with_its_rows():
    variances = np.arange(16) / 8 + 0.01
    expected = np.c_[variances, variances]
    table = np.c_[X, Y, 2 * Y, variances][SHUFFLED]
    assert_array_equal(gathered(npy(table), noise=(4,)).noise, expected)
    assert_array_equal(gathered(npy(table[:, :4]), noise=npy(table[:, 4])).noise, expected)
    assert_array_equal(gathered(table[:, 2:4], x=table[:, :2], noise=table[:, 4]).noise, expected)
    assert_array_equal(gathered(Y, noise=2).noise, np.full((16, 1), 2))
    assert gathered(FAILED, noise=FAILED**2, failed_runs=True).noise[5] == 0


def test_the_points_are_made_only_for_a_table_that_can_hold_them(monkeypatch):
    monkeypatch.delattr(PointSet, "array")
    assert gathered(lines("{k},{y}", "run,y\n")).values.shape == (16, 1)
    with pytest.raises(InvalidRequest, match="16 rows for 1073741824 points"):
        gathered(npy(np.c_[X, Y]), DESIGN | {"n": 1 << 30})
    with pytest.raises(InvalidRequest, match="x: there are 9 rows"):
        gathered(Y, x=X[:9])
