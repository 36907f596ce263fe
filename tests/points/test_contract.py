"""What holds for every generator, order, randomisation and backend."""

import hashlib

import numpy as np
import pytest

from lowdisc.generators import DigitalNet, Lattice, PolynomialLattice, builtin
from lowdisc.points.design import Design
from lowdisc.points.generate import PointSet
from tests.points.definitions import unit_points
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

SEQUENCE_ORDERS = ("radical_inverse", "gray")
NET = (SEQUENCE_ORDERS, (None, "lms", "digital_shift", "owen"))
FAMILIES = {
    "embedded": (EMBEDDED, {}, (*SEQUENCE_ORDERS, "linear"), (None, "shift")),
    "prime": (PRIME, {"n": 1021}, ("linear",), (None, "shift")),
    "composite": (COMPOSITE, {"n": 1000}, ("linear",), (None, "shift")),
    "sobol": ("sobol", {}, *NET),
    "sobol3": ("sobol", {"interlacing": 3}, *NET),
    "imported": (IMPORTED, {}, *NET),
    "polynomial": (POLYNOMIAL, {}, *NET),
    "interlaced": (INTERLACED, {}, *NET),
    "reducible": (REDUCIBLE, {}, *NET),
    "iid": ("iid", {}, (None,), ("iid",)),
}
CASES = [
    (name, order, randomize)
    for name, (_, _, orders, randomizations) in FAMILIES.items()
    for order in orders
    for randomize in randomizations
]


def over(keep=lambda name, order, randomize: True):
    return pytest.mark.parametrize(
        "case", [c for c in CASES if keep(*c)], ids=lambda c: "-".join(map(str, c))
    )


every = over()
randomised = over(lambda name, order, randomize: randomize)


@pytest.fixture
def point_set(case, backend):
    name, order, randomize = case
    generator, own, *_ = FAMILIES[name]
    design = {"generator": name, "n": 1024, "dimension": 3, "order": order, **own}
    if randomize:
        design |= {"seed": 2**63 + 12345, "randomize": None if name == "iid" else randomize}
    generator = builtin(generator) if isinstance(generator, str) else generator
    return lambda **changes: PointSet(generator, Design(**design | changes), backend)


@pytest.fixture
def get(point_set, backend):
    return lambda **changes: backend.to_host(point_set(**changes).array())


@every
def test_points_follow_the_documented_definition(case, point_set, get):
    replications = {"replications": 2} if case[2] else {}
    # 37 dimensions run through both the vectorised and the scalar part of a loop.
    for design in ({"start": 763, "count": 11, **replications}, {"start": 998, "count": 1, "dimension": 37}):
        fast = point_set(**design)
        np.testing.assert_array_equal(get(**design), unit_points(fast.generator, fast.design), strict=True)


@every
def test_slices_are_rows_of_the_whole(get):
    whole = get()
    assert get(count=3).tobytes() + get(start=3, count=5).tobytes() == whole[:8].tobytes()
    for start, count in [(2, 3), (255, 2), (1, 998), (511, 300), (len(whole) - 1, 1)]:
        np.testing.assert_array_equal(get(start=start, count=count), whole[start : start + count])
    np.testing.assert_array_equal(get(start=700), whole[700:])


@every
def test_block_size_changes_no_byte(case, point_set, backend, get):
    design = {"start": 5, "count": 41, **({"replications": 5} if case[2] else {})}
    for size in (1, 50, 300, 10**6):
        blocks = point_set(**design).blocks(size)
        assert b"".join(backend.to_host(block).tobytes() for block in blocks) == get(**design).tobytes()


@every
def test_more_dimensions_keep_the_earlier_ones(get):
    np.testing.assert_array_equal(get(dimension=3)[:, :2], get(dimension=2))
    np.testing.assert_array_equal(get(dimension=37)[:, :3], get(dimension=3))


@randomised
def test_more_replications_keep_the_earlier_ones(get):
    three = get(replications=3)
    np.testing.assert_array_equal(three[:2], get(replications=2))
    np.testing.assert_array_equal(three[:1], get(replications=1), strict=True)
    np.testing.assert_array_equal(three[0], get(), strict=True)


@over(lambda name, order, _: name in ("embedded", "sobol", "sobol3", "imported", "iid") and order != "linear")
def test_more_points_keep_the_earlier_ones(get):
    for n in (1, 2, 4, 8):
        np.testing.assert_array_equal(get(n=n), get()[:n], strict=True)


@randomised
def test_seeds_replications_and_dimensions_differ(get):
    rows = [get(seed=seed, replications=4, count=1) for seed in (0, 1, 2**32, 2**64 - 1)]
    assert len(np.unique(rows)) == 4 * 4 * 3


@randomised
def test_each_randomised_point_is_uniform(get):
    x = get(replications=4000, start=5, count=1)[:, 0]
    cells = np.bincount((x * 3).astype(int) @ [1, 3, 9], minlength=27)
    assert ((cells - 4000 / 27) ** 2).sum() / (4000 / 27) < 65  # χ² with 26 degrees of freedom


@over(lambda name, *_: name not in ("iid", "interlaced", "sobol3"))
def test_each_coordinate_has_one_point_per_cell(case, get):
    x = np.sort(get(), axis=0)
    if case[0] in ("prime", "composite"):
        np.testing.assert_allclose(np.diff(x, axis=0), 1 / len(x), rtol=1e-11)
    else:
        assert (np.floor(x * 1024) == np.arange(1024)[:, None]).all()


@every
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_points_lie_in_the_unit_cube(case, get, dtype):
    x = get(dtype=dtype)
    assert x.dtype == dtype
    assert x.max() < 1
    assert x.min() > 0 if case[2] else x.min() == 0
    np.testing.assert_allclose(x, get(), rtol=2**-24)


@randomised
def test_randomised_points_are_odd_multiples_so_never_0_half_or_1(get):
    assert (get() * 2**53 % 2 == 1).all()
    assert (get(transform="tent") * 2**52 % 2 == 1).all()
    assert np.isfinite(get(transform="tent", measure="normal", dtype="float32")).all()


@over(lambda name, order, randomize: order != "gray" and name in ("embedded", "sobol", "iid"))
def test_a_large_array_equals_its_small_blocks(case, point_set, backend, get):
    """Only large arrays are shared among threads."""
    for design in [{"n": 2**15}] + [{"n": 512, "replications": 40}] * bool(case[2]):
        blocks = point_set(dimension=37, **design).blocks(20_000)
        joined = b"".join(backend.to_host(block).tobytes() for block in blocks)
        assert joined == get(dimension=37, **design).tobytes()


@every
def test_golden_hashes(case, get):
    """A points URL keeps its points. If this fails, mend the code, never the hash."""
    design = {"dimension": 5, **({"replications": 2} if case[2] else {})}
    variants = ({}, {"dtype": "float32"}, {"transform": "tent", "lower": -0.1, "upper": (1, 2, 3, 4, 5.5)})
    data = b"".join(get(**design, **variant).tobytes() for variant in variants)
    assert hashlib.sha256(data).hexdigest()[:16] == GOLDEN["-".join(map(str, case))]
