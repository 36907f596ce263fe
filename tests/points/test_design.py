import inspect

import pytest

from lowdisc.construction.build import construct, evaluate
from lowdisc.errors import InvalidRequest, NotFound
from lowdisc.generators import Lattice, PolynomialLattice
from lowdisc.points.design import Design
from lowdisc.points.generate import points
from lowdisc.points.point_set import PointSet
from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest

PLAIN = Lattice(n=8, dimension=2, z=(1, 3))
PRIME = Lattice(n=13, dimension=2, z=(1, 5))
EMBEDDED = Lattice(n=64, n_min=8, dimension=2, z=(1, 27))
INTERLACED = PolynomialLattice(n=32, modulus=37, interlacing=2, dimension=1, z=(1, 21))
SIZE = {"n": 8, "dimension": 2}


@pytest.mark.parametrize(
    ("generator", "design", "message"),
    [
        (PLAIN, {"n": 16}, "n: .*maximum, 8"),
        (PLAIN, {"n": 4}, "n: .*n = 8 alone"),
        (INTERLACED, {"n": 16}, "n: .*n = 32 alone"),
        (EMBEDDED, {"n": 4}, "n: .*from 8 to 64"),
        ("sobol", {"n": 1000, "dimension": 2}, "n=1024, with count=1000"),
        ("sobol", {"dimension": 2}, "n: required"),
        ("iid", {"seed": 1}, "n and dimension: required"),
        (PLAIN, {"dimension": 3}, "dimension: .*maximum, 2"),
        ("sobol", {"n": 8, "dimension": 21202}, "maximum, 21201"),
        ("sobol", {"n": 8, "dimension": 10601, "interlacing": 2}, "with interlacing 2, 10600"),
        (PLAIN, {"start": 8}, "start: .*maximum is 7"),
        (PLAIN, {"start": 6, "count": 3}, "count: .*maximum is 2"),
        (PLAIN, {"count": 0}, "count"),
        (PRIME, {"order": "gray"}, "order: .*no power of 2.*linear"),
        ("sobol", {**SIZE, "order": "linear"}, "order: .*radical_inverse, gray"),
        ("iid", {**SIZE, "seed": 1, "order": "gray"}, "order: .*leave it out"),
        (PLAIN, {"seed": 1, "randomize": "owen"}, "randomize: .*only shift"),
        ("sobol", {**SIZE, "seed": 1, "randomize": "shift"}, "lms, digital_shift, owen"),
        (PLAIN, {"seed": 1, "randomize": "shfit"}, "'shift', 'lms', 'digital_shift' or 'owen'"),
        ("sobol", {**SIZE, "randomize": "owen"}, "seed: .*needs one"),
        ("iid", SIZE, "seed: .*need one"),
        (PLAIN, {"seed": -1}, "seed"),
        (PLAIN, {"seed": 2**64}, "seed"),
        (PLAIN, {"replications": 2}, "need a seed"),
        (PLAIN, {"shift": "0.1,0.2", "seed": 0}, "only one"),
        (PLAIN, {"shift": "0.1"}, "shift: needs 2 numbers"),
        (PLAIN, {"shift": "0.1,1"}, r"\[0, 1\)"),
        (PLAIN, {"shift": "0.1,nan"}, "finite"),
        (PLAIN, {"shift": []}, "shift"),
        ("sobol", {**SIZE, "shift": "0.1,0.2"}, "shift: only lattices"),
        (PLAIN, {"interlacing": 2}, "interlacing: only digital nets"),
        (INTERLACED, {"interlacing": 1}, "built for 2"),
        (PLAIN, {"lower": "0,0,0"}, "lower: needs one number"),
        (PLAIN, {"lower": "0,2", "upper": 2}, "dimension 2 .*less than upper"),
        (PLAIN, {"lower": -1e308, "upper": 1e308}, "finite in float64"),
        (PLAIN, {"upper": 1e39, "dtype": "float32"}, "finite in float32"),
        (PLAIN, {"lower": 0.1, "upper": 0.1 + 1e-12, "dtype": "float32"}, "use float64"),
        (PLAIN, {"lower": 0, "measure": "normal"}, "lower belongs to measure=uniform"),
        (PLAIN, {"construction": "pca"}, "construction belongs to measure=brownian"),
        ({"generator": PLAIN, "dimensions": 2}, {}, "dimensions: unknown"),
        (PLAIN, {"lower": ["a", "b"]}, r"^lower\[0\]: .*number"),
        ([1, 5], {"n": 13}, "generator: .*read_generator"),
        ("sobol", {"n": 2**40, "dimension": 2}, "limit is 1099511627776.*slices"),
        ("sobol", {"n": 2**39, "dimension": 2}, "this device has.*slices"),
        ("sobol", {"n": 2**31, "dimension": 2, "start": 1, "measure": "normal"}, "limited to.*give a seed"),
    ],
)
def test_a_refusal_names_the_cause(generator, design, message):
    with pytest.raises(InvalidRequest, match=message):
        points(generator, **design)


def test_an_unknown_name():
    with pytest.raises(NotFound, match="lattice, sobol, iid"):
        points("niederreiter", **SIZE)


def test_defaults_come_from_the_generator():
    design = Design(generator="g", start=3).resolve(PRIME)
    assert (design.n, design.shape, design.order, design.randomize) == (13, (10, 2), "linear", None)
    assert Design(generator="g", seed=0).resolve(INTERLACED).randomize == "lms"


def test_the_fingerprint_follows_the_meaning():
    def fingerprint(generator=PLAIN, name="g", **design):
        return PointSet(generator, Design(generator=name, **design)).fingerprint()

    spelled_out = {"n": 8, "count": 8, "order": "radical_inverse", "randomize": "shift", "lower": "0"}
    assert fingerprint(seed=0) == fingerprint(name="other", seed=0, **spelled_out)
    others = [
        {},
        {"seed": 0},
        {"seed": 1},
        {"start": 1},
        {"dtype": "float32"},
        {"format": "raw"},
        {"upper": 2},
    ]
    digests = {fingerprint(**design) for design in others} | {
        fingerprint(Lattice(n=8, dimension=2, z=(1, 5)))
    }
    assert len(digests) == len(others) + 1


def test_a_design_holds_a_generator_under_a_name_that_follows_from_its_points():
    design = Design(generator=PLAIN, seed=1)
    assert design == Design(generator=PLAIN.model_copy(update={"error_bound": 1.0}), seed=1)
    assert design != Design(generator=Lattice(n=8, dimension=2, z=(1, 5)), seed=1)
    with pytest.raises(NotFound, match="unstored-lattice"):
        Design.model_validate_json(design.model_dump_json()).points()


def test_points_takes_a_whole_design_and_changes_to_it():
    wanted = points(PLAIN, seed=1, upper=2)
    for design in (Design(generator=PLAIN, seed=1, upper=2), {"generator": PLAIN, "seed": 1, "upper": 2}):
        assert (points(design) == wanted).all()
        assert (points(design, start=3) == wanted[3:]).all()


@pytest.mark.parametrize(
    ("call", "model"),
    [(Design, Design), (points, Design), (construct, GeneratorRequest), (evaluate, EvaluateRequest)],
)
def test_a_call_takes_and_explains_every_field_of_its_request(call, model):
    parameters = inspect.signature(call).parameters
    assert model.model_fields.keys() <= parameters.keys()
    assert [name for name in parameters if f"\n    {name}: " not in inspect.getdoc(call)] == []
