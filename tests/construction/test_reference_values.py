"""Values computed independently, by exhaustive search in 60-digit arithmetic."""

import json
from fractions import Fraction
from pathlib import Path

import pytest

from lowdisc.generators import Lattice
from tests.construction.oracle import assess, build, power_law

REFERENCE = json.loads(Path(__file__).with_name("reference_values.json").read_text())


def numbers(values):
    return [numbers(value) for value in values] if isinstance(values, list) else float(Fraction(values))


def near(values, digits=6):
    return pytest.approx(numbers(values), rel=0.5 * 10.0**-digits, abs=0)


def setting(case):
    given = REFERENCE["weight_sets"][case["weights"]]
    names = {"gamma": "gamma", "Gamma": "order"}
    weights = {"type": given["type"]} | {
        new: numbers(given[old]) for old, new in names.items() if old in given
    }
    return {"weights": weights} | {name: case[name] for name in ("space", "alpha") if name in case}


def lattice(n, z):
    return Lattice(n=n, dimension=len(z), z=z)


@pytest.mark.parametrize("case", REFERENCE["worst_case_error"] + REFERENCE["worst_case_error_cancellation"])
def test_worst_case_error(backend, case):
    result = assess(lattice(case["N"], case["z"]), backend, **setting(case))
    assert result.criterion_value == near(case["e2"], 9)
    assert result.error_bound**2 == near(case["e2"], 9)


@pytest.mark.parametrize("case", REFERENCE["cbc"])
def test_cbc(backend, case):
    result = build(backend, n=case["N"], dimension=5, **setting(case))
    assert list(result.z) == case["z"]
    assert list(result.criterion_by_dimension) == near(case["e2_by_dimension"])
    assert result.criterion_value == result.criterion_by_dimension[-1] < result.theoretical_bound


@pytest.mark.parametrize("case", REFERENCE["embedded_cbc"])
def test_embedded_cbc(backend, case):
    for d, loss in enumerate(case["X2_by_dimension"], 1):
        result = build(backend, n=2 ** case["m_max"], n_min=2 ** case["m_min"], dimension=d, **setting(case))
        assert list(result.z) == case["z"][:d]
        assert max(result.loss_by_level.values()) ** 2 == near(loss)


@pytest.mark.parametrize("case", REFERENCE["approximation_cbc"])
def test_approximation_cbc(backend, case):
    result = build(backend, n=case["N"], dimension=4, criterion="approximation", **setting(case))
    assert list(result.z) == case["z"]
    assert result.criterion_value == near(case["S"])
    assert result.error_bound == pytest.approx(2**0.5 * float(case["S"]) ** 0.25)


@pytest.mark.parametrize("case", REFERENCE["interlaced_polynomial_lattice_cbc"])
def test_interlaced_cbc(backend, case):
    result = build(
        backend,
        kind="polynomial_lattice",
        n=2 ** case["m"],
        modulus=case["modulus"],
        interlacing=case["alpha"],
        dimension=case["s"],
        **setting(case),
    )
    assert list(result.z) == case["q"]
    assert list(result.criterion_by_dimension) == near(case["E_by_component"][1::2])
    assert result.error_bound == result.criterion_value < result.theoretical_bound


@pytest.mark.parametrize("z", [(1, 75, 23), (1, 99, 27)])
def test_the_value_that_latnet_builder_documents(backend, z):
    result = assess(lattice(256, z), backend, weights=power_law(0, 0.7))
    assert result.criterion_value == pytest.approx(0.0239383, abs=5e-8)


def test_an_error_far_below_rounding(backend):
    result = build(backend, n=4096, dimension=1, alpha=3, weights=power_law(0))
    assert result.criterion_value == pytest.approx(4.309e-22, rel=2e-4, abs=0)


@pytest.mark.parametrize(
    ("m", "alpha", "decay", "z", "error"),
    [
        (16, 3, 8, (1, 19463, 31097, 7625, 2803, 25889, 23629, 17313, 17913, 9535), "2.841554e-25"),
        (
            20,
            2,
            6,
            (1, 387275, 181105, 106581, 170463, 132857, 445591, 431629, 336163, 70687),
            "2.526328e-21",
        ),
    ],
)
def test_smooth_spaces_where_float64_cannot_rank(backend, m, alpha, decay, z, error):
    result = build(backend, n=2**m, dimension=10, alpha=alpha, weights=power_law(decay))
    assert result.z == z
    assert result.criterion_value == near(error)


def test_the_smaller_of_an_exact_tie(backend):
    assert build(backend, n=2**20, dimension=2, weights=power_law(2)).z == (1, 387275)
