"""The built-in lattice is data that points URLs depend on."""

import hashlib

import numpy as np

from lowdisc.construction.build import construct
from lowdisc.generators import builtin
from lowdisc.points.data.make_lattice import REQUEST
from lowdisc.points.generate import points


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


def test_it_never_changes():
    assert digest(np.array(builtin("lattice").z, "<i8")) == "2a08e9896cd26bd0"
    assert digest(points("lattice", n=1024, dimension=8, seed=7).astype("<f8")) == "4d6e2150bc240dae"


def test_it_is_large_and_repeats_no_component():
    lattice = builtin("lattice")
    assert (lattice.n, lattice.dimension, lattice.request) == (1 << 22, 10_000, REQUEST)
    assert len({min(z, lattice.n - z) for z in lattice.z}) == 10_000
    assert list(lattice.loss_by_level) == [1 << m for m in range(5, 23)]


def test_its_command_gives_its_first_components():
    assert construct(REQUEST.model_copy(update={"dimension": 6})).z == builtin("lattice").z[:6]
