"""An exported file says where it came from, in comments that change no point."""

import json
from importlib.metadata import version

import numpy as np
import pytest

from lowdisc import GeneratorRequest, construct
from lowdisc.formats.generator_files import read_generator, write_lddata
from lowdisc.generators import Lattice
from lowdisc.points.generate import points

WEIGHTS = {"type": "product", "gamma": {"decay": 2}}


def facts(text):
    lines = (line[2:].split(": ", 1) for line in text.splitlines()[1:] if line[0] == "#")
    return {line[0]: json.loads(line[1]) for line in lines if len(line) == 2 and "points" not in line[0]}


@pytest.mark.parametrize("kind", ["lattice", "polynomial_lattice"])
def test_the_comments_are_enough_to_construct_it_again(kind):
    generator = construct(GeneratorRequest(kind=kind, n=64, dimension=4, weights=WEIGHTS))
    text = write_lddata(generator, id="0123abcd", names=["plate"])
    found = facts(text)
    assert (found["lowdisc version"], found["id"], found["names"]) == (
        version("lowdisc"),
        "0123abcd",
        ["plate"],
    )
    assert (found["criterion"], found["criterion value"]) == ("integration", generator.criterion_value)
    assert construct(GeneratorRequest(weights=found["weights"], **found["rest of the request"])) == generator
    np.testing.assert_array_equal(points(read_generator(text), n=64), points(generator, n=64))


def test_users_text_stays_on_its_line():
    generator = Lattice(n=13, dimension=2, z=(1, 5))
    name = "a\n7\r# dnet\u2028\x0c9 é"
    text = write_lddata(generator, id=name, names=[name])
    assert text.isascii()
    assert facts(text) == {"lowdisc version": version("lowdisc"), "id": name, "names": [name]}
    assert read_generator(text) == generator


def test_a_comment_may_be_longer_than_a_line_of_numbers():
    generator = Lattice(n=13, dimension=2, z=(1, 5))
    assert read_generator(write_lddata(generator, names=["x" * 5_000_000])) == generator
