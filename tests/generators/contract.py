"""What holds for every kind of generator, in each of its orders and randomisations, on every backend.

A kind's tests inherit `GeneratorContract`, and give it `examples` and the `definition` of a coordinate.
"""

import hashlib
import json
import pickle
from typing import Any, NamedTuple, get_args

import numpy as np
import pytest

from lowdisc.errors import InvalidRequest
from lowdisc.generators import KINDS, STORED_KINDS, builtin
from lowdisc.generators.base import PointOrder, Randomization
from lowdisc.points.design import Design
from lowdisc.points.point_set import PointSet
from tests.backend.simulated import Simulated
from tests.points.definitions import unit_points
from tests.points.golden import GOLDEN


class Example(NamedTuple):
    """A generator with at least 37 dimensions and about 1024 points, and what to expect of it."""

    name: str
    """Unique among all kinds. It names the points' hashes in `GOLDEN`."""
    generator: Any
    """The generator, or a built-in one's name."""
    n: int = 1024
    interlacing: int | None = None
    stratified: bool = True
    """Whether each coordinate has one point in each of n equal cells."""
    large: bool = False
    """Whether to test it with 2^15 points too."""
    nested: bool = True
    """Whether more dimensions keep the earlier ones."""


class Case(NamedTuple):
    example: Example
    generator: Any
    order: str | None
    randomize: str | None
    seeded: bool

    def __str__(self):
        randomness = (self.randomize or self.generator.kind) if self.seeded else None
        return f"{self.example.name}-{self.order}-{randomness}"


def cases_of(example):
    """Each order and randomisation that the generator says it has."""
    generator = builtin(example.generator) if isinstance(example.generator, str) else example.generator
    seeds = [(randomize, True) for randomize in generator.randomizations or [None]]
    seeds += [] if generator.needs_seed else [(None, False)]
    for order in generator.orders or [None]:
        try:
            generator.choose_order(order, example.n)
        except InvalidRequest:
            continue
        yield from (Case(example, generator, order, *seed) for seed in seeds)


def only(keep):
    """Run a test on the cases that `keep` accepts."""

    def mark(test):
        test.keep = keep
        return test

    return mark


class GeneratorContract:
    examples: tuple[Example, ...]
    definition: Any
    """From (generator, design, replication, row, coordinate) to its exact value, as the docs define it."""

    def pytest_generate_tests(self, metafunc):
        if "case" in metafunc.fixturenames:
            cases = [case for example in self.examples for case in cases_of(example)]
            metafunc.parametrize(
                "case", list(filter(getattr(metafunc.function, "keep", None), cases)), ids=str
            )

    @pytest.fixture
    def design(self, case):
        name, _, n, interlacing, *_ = case.example
        fields = {"generator": name, "n": n, "dimension": 3, "order": case.order, "interlacing": interlacing}
        if case.seeded:
            fields |= {"seed": 2**63 + 12345, "randomize": case.randomize}
        return lambda **changes: Design(**fields | changes)

    @pytest.fixture
    def point_set(self, case, design, backend):
        return lambda **changes: PointSet(case.generator, design(**changes), backend)

    @pytest.fixture
    def get(self, point_set, backend):
        return lambda **changes: backend.to_host(point_set(**changes).array())

    def test_points_follow_the_documented_definition(self, case, point_set, get):
        replications = {"replications": 2} if case.seeded else {}
        # 37 dimensions run through both the vectorised and the scalar part of a loop.
        for design in (
            {"start": 763, "count": 11, **replications},
            {"start": 998, "count": 1, "dimension": 37},
        ):
            fast = point_set(**design)
            np.testing.assert_array_equal(
                get(**design), unit_points(fast.generator, fast.design, type(self).definition), strict=True
            )

    def test_slices_are_rows_of_the_whole(self, get):
        whole = get()
        assert get(count=3).tobytes() + get(start=3, count=5).tobytes() == whole[:8].tobytes()
        for start, count in [(2, 3), (255, 2), (1, 998), (511, 300), (len(whole) - 1, 1)]:
            np.testing.assert_array_equal(get(start=start, count=count), whole[start : start + count])
        np.testing.assert_array_equal(get(start=700), whole[700:])

    def test_block_size_changes_no_byte(self, case, point_set, backend, get):
        design = {"start": 5, "count": 41, **({"replications": 5} if case.seeded else {})}
        for size in (1, 50, 300, 10**6):
            blocks = point_set(**design).blocks(size)
            assert b"".join(backend.to_host(block).tobytes() for block in blocks) == get(**design).tobytes()

    @only(lambda case: case.example.nested)
    def test_more_dimensions_keep_the_earlier_ones(self, get):
        np.testing.assert_array_equal(get(dimension=3)[:, :2], get(dimension=2))
        np.testing.assert_array_equal(get(dimension=37)[:, :3], get(dimension=3))

    @only(lambda case: case.seeded)
    def test_more_replications_keep_the_earlier_ones(self, get):
        three = get(replications=3)
        np.testing.assert_array_equal(three[:2], get(replications=2))
        np.testing.assert_array_equal(three[:1], get(replications=1), strict=True)
        np.testing.assert_array_equal(three[0], get(), strict=True)

    @only(lambda case: case.generator.doubles_from == 1 and case.order != "linear")
    def test_more_points_keep_the_earlier_ones(self, get):
        for n in (1, 2, 4, 8):
            np.testing.assert_array_equal(get(n=n), get()[:n], strict=True)

    @only(lambda case: case.seeded)
    def test_seeds_replications_and_dimensions_differ(self, get):
        rows = [get(seed=seed, replications=4, count=1) for seed in (0, 1, 2**32, 2**64 - 1)]
        assert len(np.unique(rows)) == 4 * 4 * 3

    @only(lambda case: case.seeded)
    def test_each_randomised_point_is_uniform(self, get):
        x = get(replications=4000, start=5, count=1)[:, 0]
        cells = np.bincount((x * 3).astype(int) @ [1, 3, 9], minlength=27)
        assert ((cells - 4000 / 27) ** 2).sum() / (4000 / 27) < 65  # χ² with 26 degrees of freedom

    @only(lambda case: case.example.stratified)
    def test_each_coordinate_has_one_point_per_cell(self, case, get):
        x = np.sort(get(), axis=0)
        if len(x) != 1024 and case.generator.fast_transform:
            np.testing.assert_allclose(np.diff(x, axis=0), 1 / len(x), rtol=1e-11)
        else:
            assert (np.floor(x * len(x) + 1e-12) == np.arange(len(x))[:, None]).all()

    @pytest.mark.parametrize("dtype", ["float64", "float32"])
    def test_points_lie_in_the_unit_cube(self, case, get, dtype):
        x = get(dtype=dtype)
        assert x.dtype == dtype
        assert x.max() < 1
        assert x.min() > 0 if case.seeded else x.min() == 0
        np.testing.assert_allclose(x, get(), rtol=2**-24)

    @only(lambda case: case.seeded)
    def test_randomised_points_are_odd_multiples_so_never_0_half_or_1(self, get):
        assert (get() * 2**53 % 2 == 1).all()
        assert (get(transform="tent") * 2**52 % 2 == 1).all()
        assert np.isfinite(get(transform="tent", measure="normal", dtype="float32")).all()

    @only(lambda case: case.example.large and case.order != "gray")
    def test_a_large_array_equals_its_small_blocks(self, case, point_set, backend, get):
        """Only large arrays are shared among threads."""
        for design in [{"n": 2**15}] + [{"n": 512, "replications": 40}] * case.seeded:
            blocks = point_set(dimension=37, **design).blocks(20_000)
            joined = b"".join(backend.to_host(block).tobytes() for block in blocks)
            assert joined == get(dimension=37, **design).tobytes()

    def test_golden_hashes(self, case, get):
        """A points URL keeps its points. If this fails, mend the code, never the hash."""
        design = {"dimension": 5, **({"replications": 2} if case.seeded else {})}
        variants = (
            {},
            {"dtype": "float32"},
            {"transform": "tent", "lower": -0.1, "upper": (1, 2, 3, 4, 5.5)},
        )
        data = b"".join(get(**design, **variant).tobytes() for variant in variants)
        assert hashlib.sha256(data).hexdigest()[:16] == GOLDEN.get(str(case))

    def test_lanes_make_the_same_points_without_a_race(self, case, design):
        chosen, gpu = design(dimension=2, start=7, count=17), Simulated(lanes=3)
        found = gpu.to_host(PointSet(case.generator, chosen, gpu).array())
        np.testing.assert_array_equal(found, PointSet(case.generator, chosen).array())

    @only(lambda case: not isinstance(case.example.generator, str))
    def test_a_design_takes_the_generator_itself(self, case, design):
        given, wanted = design(generator=case.generator), PointSet(case.generator, design()).array()
        for copy in (given, Design(**given.model_dump()), pickle.loads(pickle.dumps(given))):
            np.testing.assert_array_equal(copy.points(), wanted)

    def test_a_resolved_design_can_be_stored_and_resolved_again(self, case, design):
        resolved = design().resolve(case.generator)
        assert Design.model_validate_json(resolved.model_dump_json()).resolve(case.generator) == resolved

    @only(lambda case: case.generator.fast_transform and case.randomize != "owen")
    def test_points_with_a_fast_transform_are_a_shifted_group(self, case, design):
        x = PointSet(case.generator, design(dimension=2)).array()
        if case.generator.fast_transform == "fourier":
            steps = np.rint((x - x[0]) * len(x)).astype(int) % len(x)
            moved = (steps + steps[5]) % len(x)
        else:
            steps = (x * 2**53).astype(int) ^ (x[0] * 2**53).astype(int)
            moved = steps ^ steps[5]
        assert sorted(moved.tolist()) == sorted(steps.tolist())

    def test_it_refuses_what_it_does_not_have(self, case, design):
        generator = case.generator
        refused = [{"dimension": generator.dimension + 1}]
        refused += [{"n": generator.n + 1}] if generator.n < 2**63 else []
        refused += [{"order": one} for one in get_args(PointOrder) if one not in generator.orders]
        others = set(get_args(Randomization)) - set(generator.randomizations)
        for changes in [*refused, *({"randomize": one, "seed": 1} for one in others)]:
            with pytest.raises(InvalidRequest, match=f"^{next(iter(changes))}: "):
                design(**changes).resolve(generator)

    def test_its_json_gives_it_back_and_its_point_fields_decide_its_points(self):
        for example in self.examples:
            generator = next(cases_of(example)).generator
            kind = KINDS[generator.kind]
            assert generator.point_fields <= kind.model_fields.keys()
            if not isinstance(example.generator, str):
                text = generator.model_dump_json(include=set(generator.point_fields), exclude_none=True)
                assert kind.model_validate_json(text) == generator
                assert STORED_KINDS[generator.kind].from_stored(json.loads(text)) == generator
