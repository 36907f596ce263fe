"""A user's slip gets `InvalidRequest` that names it, and never a confident wrong model."""

import numpy as np
import pytest

from lowdisc import InvalidRequest, fit, load
from lowdisc.observations.upload import Upload
from lowdisc.points.generate import points

DESIGN = {"generator": "sobol", "n": 16, "dimension": 2, "seed": 1}
X = points(**DESIGN)
Y = np.exp(X.sum(axis=1))
WEIGHTS = {"type": "product", "gamma": [1, 1]}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"method": "GP"}, "^method: .*gp"),
        ({"alpha": 9}, "^alpha: "),
        ({"design": DESIGN | {"sed": 1}}, "^design.sed: unknown"),
        (
            {"method": "kernel", "weights": WEIGHTS, "values": np.ma.masked_array(Y, np.arange(16) == 5)},
            "^values: row 5 .*nan",
        ),
    ],
)
def test_a_bad_field_is_named(fields, words):
    with pytest.raises(InvalidRequest, match=words):
        fit(**{"design": DESIGN, "values": Y} | fields)


@pytest.mark.parametrize("forgotten", [{"lower": [10, -3], "upper": [20, 3]}, {"measure": "normal"}])
def test_the_points_of_another_measure_are_not_taken_for_outputs(forgotten):
    file = Upload(np.column_stack([points(**DESIGN, **forgotten), Y]))
    assert fit(design=DESIGN | forgotten, values=file).outputs == 1
    with pytest.raises(InvalidRequest, match="measure and bounds"):
        fit(design=DESIGN, values=file)


def test_two_points_claim_no_certainty():
    found = fit(design=DESIGN | {"n": 2}, values=Y[:2]).predict(X[2:], variance=True)
    assert (found.upper - found.lower).min() > abs(Y[0] - Y[1])


def test_an_export_loads():
    model = fit(design=DESIGN, values=Y)
    assert np.array_equal(load(model.export()).predict(X).mean, model.predict(X).mean)
