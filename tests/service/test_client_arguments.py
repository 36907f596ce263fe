"""What one call returns, or the library takes, the client takes too."""

import pytest
from numpy.testing import assert_array_equal

import lowdisc
from lowdisc.points.generate import points

DESIGN = {"generator": "sobol", "n": 8, "dimension": 2, "seed": 71}
X = points(**DESIGN)
Y = X.sum(axis=1)


def test_one_design_serves_every_call(lab):
    assert_array_equal(lab.points(**DESIGN), X)
    assert_array_equal(lab.points(DESIGN, count=3), X[:3])
    model = lab.fit(design=DESIGN, values=Y)
    assert lab.get("surrogates", model) == model.result
    lab.delete("surrogates", model)
    with pytest.raises(lowdisc.NotFound):
        lab.surrogate(model.id)


def test_an_export_imports_again(lab):
    rule = lab.import_generator("1\n12\n", n=29)
    assert lab.import_generator(lab.export_generator(rule)).z == (1, 12)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda lab: lab.import_generator([1, 5], n=13), "^file: "),
        (lambda lab: lab.fit(Y, design="sobol"), "^design: "),
        (lambda lab: lab.fit(Y, design=DESIGN, method="dnn", validation=(X, Y)), "^validation: "),
        (lambda lab: lab.distribution(sum, t=[1], dimension=2), "library"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(lab, call, words):
    with pytest.raises(lowdisc.InvalidRequest, match=words):
        call(lab)
