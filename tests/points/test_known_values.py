"""Published numbers, and small inputs that other libraries get wrong."""

import hashlib

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc

from lowdisc.backend import get_backend
from lowdisc.generators import DigitalNet, Lattice, PolynomialLattice, builtin
from lowdisc.generators.sampling import kernels
from lowdisc.generators.sobol import joe_kuo, sobol_columns
from lowdisc.points.design import Design
from lowdisc.points.generate import points
from lowdisc.points.point_set import PointSet
from tests.points.definitions import iid_coordinate, lattice_coordinate, net_coordinate, philox, unit_points

SMALL = Lattice(n=8, dimension=2, z=(1, 3))


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ((0,) * 4, (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ((0xFFFFFFFF,) * 4, (0xFFFFFFFF,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_philox_gives_random123s_known_answers(counter, key, expected):
    assert philox(counter, key) == expected
    even, odd, seed = (np.uint64(low | high << 32) for low, high in (counter[:2], counter[2:], key))
    rounds = numba.njit(lambda *arguments: kernels._philox(*arguments))
    even, odd = rounds(*map(np.uint64, rounds(even, odd, seed, 0)), seed, 5)
    assert (even % 2**32, even >> 32, odd % 2**32, odd >> 32) == expected


def test_joe_kuo_numbers_are_unchanged():
    polynomials, initial = joe_kuo()
    assert (polynomials.shape, initial.shape) == ((21201,), (21201, 18))
    digest = hashlib.sha256(polynomials.astype("<i8").tobytes() + initial.astype("<i8").tobytes())
    assert digest.hexdigest() == "4fb13a6891dd539f095ea6306eb6d180f4e0b5dc9b4546c8b9c9ca36518ecfc0"


def test_sobol_columns_follow_the_recurrence():
    """Joe and Kuo's example: x³ + x + 1 with m = 1, 3, 7 goes on 5, 7, 43."""
    columns = sobol_columns([1, 11], [[9, 9, 9], [1, 3, 7]], 6)
    assert columns.tolist() == [[32, 16, 8, 4, 2, 1], [m << 5 - c for c, m in enumerate([1, 3, 7, 5, 7, 43])]]
    assert sobol_columns([11], [[1, 3, 7]], 2).tolist() == [[2, 3]]


def test_the_built_in_sobol_net_is_valid():
    sobol = builtin("sobol")
    assert DigitalNet(**vars(sobol)).dimension == 21201


@pytest.mark.parametrize(("n", "dimension"), [(2**14, 40), (64, 21201)])
def test_sobol_equals_scipy(make, n, dimension):
    expected = qmc.Sobol(dimension, scramble=False).random(n)
    np.testing.assert_array_equal(make("sobol", n=n, dimension=dimension, order="gray"), expected)


def test_sobol_matrices_equal_scipys_in_every_column():
    expected = qmc.Sobol(2000, scramble=False, bits=63)._sv
    np.testing.assert_array_equal(np.array(builtin("sobol").matrices[:2000], np.uint64), expected)


@pytest.mark.parametrize(
    ("order", "rows"),
    [
        ("linear", [(0, 0), (1, 3), (2, 6), (3, 1), (4, 4)]),
        ("radical_inverse", [(0, 0), (4, 4), (2, 6), (6, 2), (1, 3)]),
        (None, [(0, 0), (4, 4), (2, 6), (6, 2), (1, 3)]),
        ("gray", [(0, 0), (4, 4), (6, 2), (2, 6), (3, 1)]),
    ],
)
def test_lattice_orders(make, order, rows):
    np.testing.assert_array_equal(make(SMALL, order=order, count=5) * 8, rows)


@pytest.mark.parametrize("shift", [(0, 0), (0.5, 0.25), (0.3, 0.9), (1 - 2**-53, 1e-300)])
def test_an_explicit_shift_is_added_as_numpy_adds_it(make, shift):
    expected = (make(SMALL, order="linear") + shift) % 1
    np.testing.assert_array_equal(make(SMALL, order="linear", shift=shift), expected)
    np.testing.assert_array_equal(make(SMALL, order="linear", shift=shift, start=2, count=3), expected[2:5])


def test_the_last_row_of_the_largest_prime_lattice(make):
    n = 2**31 - 1
    assert make(Lattice(n=n, dimension=1, z=(1234567891,)), start=n - 1).item() == 912915756 / n


@given(st.integers(2, 2**31) | st.integers(2**31 - 99, 2**31), st.randoms(), st.sampled_from([None, 3]))
def test_any_row_of_any_lattice(n, random, seed):
    z = [c for c in (1, n - 1, *(random.randrange(1, n) for _ in range(60))) if np.gcd(c, n) == 1]
    lattice = Lattice(n=n, dimension=len(z), z=z)
    fast = PointSet(lattice, Design(generator="", start=n - 1 - random.randrange(n), count=1, seed=seed))
    np.testing.assert_array_equal(fast.array(), unit_points(lattice, fast.design, lattice_coordinate))


def test_a_far_sobol_row(make):
    assert make("sobol", n=2**31, dimension=2, start=2**30, count=1)[0, 0] == 2**-31
    assert make("sobol", n=2**53, dimension=2, start=2**52, count=1)[0, 0] == 2**-53


@pytest.mark.parametrize("start", [2**32 - 3, 2**33 - 3, 2**63 - 6])
@pytest.mark.parametrize(
    "design",
    [
        {"generator": "sobol", "order": "gray"},
        {"generator": "sobol", "seed": 1},
        {"generator": "sobol", "seed": 1, "randomize": "owen"},
        {"generator": "iid", "seed": 1},
    ],
)
def test_rows_past_32_bits(backend, design, start):
    fast = PointSet(
        builtin(design["generator"]), Design(n=2**63, dimension=2, start=start, count=6, **design), backend
    )
    coordinate = iid_coordinate if fast.generator.independent else net_coordinate
    wanted = unit_points(fast.generator, fast.design, coordinate)
    np.testing.assert_array_equal(backend.to_host(fast.array()), wanted)


def test_float32_stays_below_1(make):
    row = {"n": 2**25, "dimension": 1, "start": 2**25 - 1}
    assert make("sobol", **row).item() == 1 - 2**-25
    assert make("sobol", **row, dtype="float32").item() == 1 - 2**-24


def test_64_digits_of_ones_stay_below_1(make):
    net = DigitalNet(n=2, dimension=1, bits=64, matrices=((2**64 - 1,),))
    assert make(net)[1, 0] == 1 - 2**-53


def test_an_interlaced_polynomial_lattice(make):
    rule = PolynomialLattice(n=32, modulus=37, interlacing=2, dimension=3, z=(1, 21, 31, 25, 9, 13))
    expected = [[0, 0, 0], [279, 996, 208], [92, 913, 833], [331, 117, 913]]
    np.testing.assert_array_equal(make(rule, count=4) * 2**10, expected)
    plain = PolynomialLattice(n=32, modulus=37, dimension=6, z=rule.z)
    np.testing.assert_array_equal(make(plain, interlacing=2), make(rule))


@pytest.mark.parametrize("interlacing", range(2, 9))
def test_every_interlacing_factor(interlacing):
    design = Design(generator="sobol", n=2**40, dimension=2, start=2**39 + 77, count=2, seed=5)
    fast = PointSet(builtin("sobol"), design.model_copy(update={"interlacing": interlacing}), get_backend())
    np.testing.assert_array_equal(fast.array(), unit_points(fast.generator, fast.design, net_coordinate))


@pytest.mark.parametrize("randomize", ["lms", "digital_shift", "owen"])
def test_100_replications_of_16_sobol_points(make, randomize):
    x = make("sobol", n=16, dimension=2, seed=0, replications=100, randomize=randomize)
    assert len({np.sort(replication, axis=0).tobytes() for replication in x}) == 100
    assert (np.sort(np.floor(x * 16), axis=1) == np.arange(16)[:, None]).all()
    assert (np.sort(np.floor(x * 4) @ [1, 4], axis=1) == np.arange(16)).all()


def test_the_structure_describes_the_points():
    design = Design(generator="", n=8, dimension=2, seed=4, replications=3)
    lattice = PointSet(SMALL, design.model_copy(update={"order": "linear"}))
    cube = lattice.cube()
    rows = np.arange(8)[:, None] * cube.z % 8 / 8
    np.testing.assert_allclose(lattice.array(), (rows + cube.shifts[:, None]) % 1, atol=2**-52)
    cube = PointSet(builtin("sobol"), design).cube(range(1, 3))
    word = cube.shifts ^ cube.columns[:, 0] ^ cube.columns[:, 2]
    expected = points("sobol", n=8, dimension=2, seed=4, replications=3)[1:, 5]
    np.testing.assert_array_equal((word >> 11 | 1) / 2**53, expected)
