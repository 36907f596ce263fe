"""Generators: the integers that define a point set. Each kind is one class, in a file of its own.

`base.BaseGenerator` says what a kind must know, and `registry` lists the kinds and the built-in generators.
The compiled loops are in `sampling`, which is loaded only when points are made.
"""

from lowdisc.generators.base import INDEX_BITS, BaseGenerator
from lowdisc.generators.digital_net import DigitalNet
from lowdisc.generators.faure import Faure
from lowdisc.generators.halton import Halton
from lowdisc.generators.iid import Iid
from lowdisc.generators.kronecker import Kronecker
from lowdisc.generators.latin import Latin
from lowdisc.generators.lattice import Lattice
from lowdisc.generators.polynomial_lattice import PolynomialLattice
from lowdisc.generators.prime_net import PrimeNet
from lowdisc.generators.registry import (
    BUILT_IN_NAMES,
    CONSTRUCTED_KINDS,
    KINDS,
    STORED_KINDS,
    AnyGenerator,
    Generator,
    builtin,
    find_generator,
)

__all__ = [
    "BUILT_IN_NAMES",
    "CONSTRUCTED_KINDS",
    "INDEX_BITS",
    "KINDS",
    "STORED_KINDS",
    "AnyGenerator",
    "BaseGenerator",
    "DigitalNet",
    "Faure",
    "Generator",
    "Halton",
    "Iid",
    "Kronecker",
    "Latin",
    "Lattice",
    "PolynomialLattice",
    "PrimeNet",
    "builtin",
    "find_generator",
]
