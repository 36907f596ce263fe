"""Each kind of generator under the common contract, and the registry of kinds."""

import subprocess
import sys

import pytest

from lowdisc.generators import (
    BUILT_IN_NAMES,
    KINDS,
    DigitalNet,
    Lattice,
    PolynomialLattice,
    PrimeNet,
    builtin,
)
from lowdisc.generators.registry import GeneratorName
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from tests.generators.contract import Example, GeneratorContract, cases_of
from tests.points.definitions import (
    faure_coordinate,
    halton_coordinate,
    iid_coordinate,
    kronecker_coordinate,
    latin_coordinate,
    lattice_coordinate,
    net_coordinate,
    prime_net_coordinate,
)
from tests.points.golden import GOLDEN

EMBEDDED = Lattice(n=2**31, n_min=1, dimension=37, z=tuple(pow(1234567891, j, 2**31) for j in range(37)))
PRIME = Lattice(n=1021, dimension=37, z=tuple(pow(76, j, 1021) for j in range(37)))
COMPOSITE = Lattice(n=1000, dimension=37, z=tuple(pow(77, j, 1000) for j in range(37)))
POLYNOMIALS = tuple(pow(800, j, 1021) for j in range(74))
POLYNOMIAL = PolynomialLattice(n=1024, modulus=1033, dimension=74, z=POLYNOMIALS)
INTERLACED = PolynomialLattice(n=1024, modulus=1033, dimension=37, interlacing=2, z=POLYNOMIALS)
REDUCIBLE = PolynomialLattice(n=1024, modulus=1024, dimension=37, z=tuple(q | 1 for q in POLYNOMIALS[:37]))
IMPORTED = DigitalNet(
    n=1024,
    n_min=1,
    dimension=37,
    bits=64,
    matrices=tuple(tuple((pow(3, 99 + j + c, 2**64) | 2**63) >> c for c in range(10)) for j in range(37)),
)


def prime_net(base, digits, columns):
    """Its matrices are lower triangular, with no 0 on the diagonal."""
    tops = [base ** (digits - 1 - c) for c in range(columns)]
    matrices = [[top + pow(7, 99 + j, top * (base - 1)) for top in tops] for j in range(37)]
    return PrimeNet(n=base**columns, dimension=37, base=base, digits=digits, matrices=matrices)


class TestLattice(GeneratorContract):
    examples = (
        Example("embedded", EMBEDDED, large=True),
        Example("prime", PRIME, n=1021),
        Example("composite", COMPOSITE, n=1000),
    )
    definition = lattice_coordinate


class TestPolynomialLattice(GeneratorContract):
    examples = (
        Example("polynomial", POLYNOMIAL),
        Example("interlaced", INTERLACED, stratified=False),
        Example("reducible", REDUCIBLE),
    )
    definition = net_coordinate


class TestDigitalNet(GeneratorContract):
    examples = (
        Example("sobol", "sobol", large=True),
        Example("sobol3", "sobol", interlacing=3, stratified=False),
        Example("imported", IMPORTED),
    )
    definition = net_coordinate


class TestIid(GeneratorContract):
    examples = (Example("iid", "iid", stratified=False, large=True),)
    definition = iid_coordinate


class TestHalton(GeneratorContract):
    examples = (Example("halton", "halton", n=1000, stratified=False, large=True),)
    definition = halton_coordinate


class TestFaure(GeneratorContract):
    examples = (Example("faure", "faure", n=3**7, nested=False),)
    definition = faure_coordinate


class TestPrimeNet(GeneratorContract):
    examples = (
        Example("base11", prime_net(11, 4, 3), n=11**3),
        Example("base3", prime_net(3, 40, 8), n=3**7),
    )
    definition = prime_net_coordinate


class TestKronecker(GeneratorContract):
    examples = (Example("kronecker", "kronecker", n=1000, stratified=False, large=True),)
    definition = kronecker_coordinate


class TestLatin(GeneratorContract):
    examples = (Example("latin", "latin", large=True), Example("latin1025", "latin", n=1025))
    definition = latin_coordinate


def all_cases():
    suites = GeneratorContract.__subclasses__()
    return [case for suite in suites for example in suite.examples for case in cases_of(example)]


def test_every_kind_is_under_the_contract():
    assert {case.generator.kind for case in all_cases()} == set(KINDS)


def test_no_kind_has_lost_an_order_or_a_randomisation():
    assert {str(case) for case in all_cases()} == set(GOLDEN)


def test_different_points_have_different_etags():
    cases = all_cases()
    etags = set()
    for example, generator, order, randomize, seeded in cases:
        fields = {"order": order, "randomize": randomize, "seed": 1 if seeded else None}
        design = Design(generator="g", n=example.n, dimension=2, interlacing=example.interlacing, **fields)
        etags.add(PointSet(generator, design).fingerprint())
    assert len(etags) == len(cases)


def test_a_built_in_generator_is_made_once_however_it_is_named():
    assert builtin(GeneratorName("sobol")) is builtin("sobol")


def test_no_two_kinds_claim_one_built_in_name():
    assert [name for kind in KINDS.values() for name in kind.built_in()] == list(BUILT_IN_NAMES)


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        (Lattice, {"z"}),
        (PolynomialLattice, {"z", "modulus", "interlacing"}),
        (DigitalNet, {"bits", "matrices"}),
        (PrimeNet, {"base", "digits", "matrices"}),
    ],
)
def test_the_fields_of_a_stored_id_never_change(kind, own):
    """Other fields would give a known file a second id."""
    assert kind.point_fields == {"kind", "n", "n_min", "dimension"} | own


def test_reading_a_generator_or_a_design_loads_no_numba():
    code = """
import sys
from lowdisc.generators import BUILT_IN_NAMES, Lattice, builtin
from lowdisc.points.design import Design
for name in BUILT_IN_NAMES:
    Design(generator=name, n=2, dimension=1, seed=0).resolve(builtin(name))
Design(generator=Lattice(n=2, dimension=1, z=(1,)))
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
