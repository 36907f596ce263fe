"""The kinds of generator, and the names of generators.

A new kind joins one of the two unions below. The tables and the built-in names follow from them.
"""

import hashlib
from functools import cache
from math import inf
from typing import Annotated, cast, get_args

from pydantic import Field

from lowdisc.common import budget
from lowdisc.errors import NotFound
from lowdisc.generators.digital_net import DigitalNet
from lowdisc.generators.faure import Faure
from lowdisc.generators.halton import Halton
from lowdisc.generators.iid import Iid
from lowdisc.generators.kronecker import Kronecker
from lowdisc.generators.latin import Latin
from lowdisc.generators.lattice import Lattice
from lowdisc.generators.polynomial_lattice import PolynomialLattice
from lowdisc.generators.prime_net import PrimeNet
from lowdisc.generators.rule import Rule, VectorRule

_AnyRule = Lattice | PolynomialLattice | DigitalNet | PrimeNet
AnyGenerator = _AnyRule | Iid | Halton | Faure | Kronecker | Latin
"""A generator of any kind."""

Generator = Annotated[_AnyRule, Field(discriminator="kind")]
"""A generator that can be stored, imported and exported."""

KINDS: dict[str, type[AnyGenerator]] = {
    cls.model_fields["kind"].default: cls for cls in get_args(AnyGenerator)
}
"""The class of each `kind`."""
STORED_KINDS: dict[str, type[_AnyRule]] = {kind: cls for kind, cls in KINDS.items() if issubclass(cls, Rule)}
CONSTRUCTED_KINDS = {kind: cls for kind, cls in KINDS.items() if issubclass(cls, VectorRule)}

_BUILT_IN = {name: cache(make) for cls in KINDS.values() for name, make in cls.built_in().items()}
BUILT_IN_NAMES = tuple(_BUILT_IN)


def builtin(name: str) -> AnyGenerator:
    """The built-in generator of that name."""
    if name not in _BUILT_IN:
        raise NotFound(f"generator: {name!r} is not built in; those are {', '.join(BUILT_IN_NAMES)}")
    with budget.within(inf):  # It is made once and kept, so it must be made where it is asked for.
        return cast(AnyGenerator, _BUILT_IN[name]())


class GeneratorName(str):
    """The name of a generator that was given as an object. It carries that object.

    So a design's `generator` is always text, and a copy of the design still finds its generator.
    """

    generator: AnyGenerator


def name_of(generator: AnyGenerator) -> GeneratorName:
    """The generator's id if it came from a service, or else a name that follows from its points."""
    text = getattr(generator, "id", None)
    if text is None:
        digest = hashlib.sha256(generator.model_dump_json(include=set(generator.point_fields)).encode())
        text = f"unstored-{generator.kind}-{digest.hexdigest()[:16]}"
    name = GeneratorName(text)
    name.generator = generator
    return name


def find_generator(name: str) -> AnyGenerator:
    """The generator that a design names, without a service: the object it was given, or a built-in one."""
    return name.generator if isinstance(name, GeneratorName) else builtin(name)
