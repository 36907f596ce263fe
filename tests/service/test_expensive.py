import numpy as np
import pytest

import lowdisc

pytestmark = pytest.mark.xdist_group("service")


def test_the_client_stores_the_result_of_the_library(lab):
    def function(u):
        return 1 / (1 + u @ [0.01, 0.5, 0.1, 0.02, 0.2])

    options = {"dimension": 5, "rel_tol": 1e-6, "expensive": True, "seed": 3}
    stored, local = lab.integrate(function, **options), lowdisc.integrate(function, **options)
    assert (stored.converged, stored.controlled, stored.evaluations) == (True, (True,), local.evaluations)
    assert (stored.lower, stored.upper) == pytest.approx((local.lower, local.upper), rel=1e-12)
    assert lab.generator(stored.generator).dimension == 5
    assert lab.get("integrals", stored.id)["evaluations"] == local.evaluations


def test_the_client_takes_ratios_and_controls_to_a_tolerance(lab):
    def function(u):
        return np.column_stack([np.exp(u[:, 0] * u[:, 1]), 1 + u[:, 0], (u[:, 0] * u[:, 1]) ** 2])

    options = {"dimension": 2, "rel_tol": [None, None, 1e-5], "ratios": [[0, 1]], "control_means": 1 / 9}
    stored, local = lab.integrate(function, **options), lowdisc.integrate(function, **options)
    assert stored.ratios[0].upper == pytest.approx(local.ratios[0].upper, rel=1e-12)
    assert (stored.converged, len(stored.covariance)) == (True, 2)


def test_a_learned_lattice_outlives_its_surrogate(lab):
    model = lab.fit(lambda u: np.exp(u @ [0.1, 0.01, 1]), n=64, dimension=3, family="fast")
    fields = {"n": 256, "dimension": 3, "weights": {"type": "learned", "surrogate": model}}
    rule = lab.construct(**fields)
    assert rule.z == lowdisc.construct(**fields).z
    assert rule.z[2] == 1
    found = lab.evaluate(rule, weights=fields["weights"])
    assert found.criterion_value == pytest.approx(rule.criterion_value, rel=1e-5)
    with pytest.raises(lowdisc.InvalidRequest, match="has 3 inputs"):
        lab.construct(**fields | {"dimension": 2})
    lab.delete("surrogates", model)
    assert lab.points(rule).shape == (256, 3)
    assert lab.construct(lab.generator(rule.id).request).id == rule.id
    with pytest.raises(lowdisc.NotFound):
        lab.construct(**fields)
