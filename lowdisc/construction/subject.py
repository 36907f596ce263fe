"""The part of a generator that is evaluated: its first coordinates, at one n."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np
import numpy.typing as npt

from lowdisc.common import gf2
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.generators import AnyGenerator, Lattice, PolynomialLattice
from lowdisc.generators.binary_net import BinaryNet
from lowdisc.generators.faure import Faure
from lowdisc.generators.interlacing import interlace
from lowdisc.generators.prime_net import PrimeNet
from lowdisc.generators.primes import precisions
from lowdisc.spaces.requests import MAX_POINTS, EvaluateRequest
from lowdisc.spaces.setting import Kind

Evaluable = Lattice | BinaryNet | PrimeNet | Faure
"""The kinds that can be evaluated: lattices, and digital nets in one base."""


@dataclass(frozen=True)
class Subject:
    """A lattice or a digital net, with the n, dimension and interlacing to evaluate."""

    generator: Evaluable
    n: int
    dimension: int
    interlacing: int | None
    """None for a lattice."""

    @property
    def kind(self) -> Kind:
        """The kind whose spaces it has."""
        return "lattice" if self.interlacing is None else "polynomial_lattice"

    @cached_property
    def base(self) -> int:
        """A net's base."""
        return (
            int(self.generator.bases(self.dimension)[0])
            if isinstance(self.generator, PrimeNet | Faure)
            else 2
        )

    @property
    def digits(self) -> int:
        """The m of a net's base^m points."""
        return round(log(self.n, self.base))

    @cached_property
    def vector(self) -> list[int] | None:
        """The generating vector, if its points form one of the groups of fast CBC."""
        rule = self.generator
        if isinstance(rule, Lattice) or (
            isinstance(rule, PolynomialLattice) and gf2.is_irreducible(rule.modulus)
        ):
            return [z % self.n for z in rule.z[: self.dimension * (self.interlacing or 1)]]
        return None

    @cached_property
    def matrices(self) -> npt.NDArray[np.uint64]:
        """A net's generating matrices before interlacing, as columns of shape (matrices, m).

        A column is a word in base 2, and otherwise a whole number of `precisions(base)` digits.
        """
        net = self.generator
        assert not isinstance(net, Lattice)
        if isinstance(net, BinaryNet):
            return net.columns(self.dimension * (self.interlacing or 1), self.n).T
        columns = net.columns(net.bases(self.dimension), self.digits).astype(np.uint64)
        return columns if self.base > 2 else columns << np.uint64(64 - precisions(2))

    @property
    def interlaced_matrices(self) -> npt.NDArray[np.uint64]:
        """A net's generating matrices, one for each coordinate."""
        return np.asarray(interlace(self.matrices.T, self.interlacing or 1).T)

    def repeated_components(self) -> list[list[int]]:
        """The groups of coordinates, from 1, that are equal, or in a lattice mirror one another.

        Coordinates of a net count as equal if their first m digits are.
        """
        keys: list[object]
        if isinstance(self.generator, Lattice):
            keys = [min(z, self.n - z) for z in self.vector or ()]
        else:
            held = 64 if self.base == 2 else int(precisions(self.base))
            last = np.uint64(self.base ** (held - self.digits))
            keys = [row.tobytes() for row in self.interlaced_matrices // last]
        groups = defaultdict(list)
        for j, key in enumerate(keys, 1):
            groups[key].append(j)
        return [group for group in groups.values() if len(group) > 1]


def subject_of(generator: AnyGenerator, request: EvaluateRequest) -> Subject:
    """What the request evaluates of the generator, or `InvalidRequest` if that cannot be done."""
    if not isinstance(generator, Evaluable):
        raise InvalidRequest(
            f"generator: only a lattice or a digital net in one base can be evaluated, not {generator.kind}"
        )
    n = request.n or generator.n
    if n > MAX_POINTS:
        raise PastLimit(f"n: give one, such as n=1024; at most 2^31 of this generator's {n} can be evaluated")
    if isinstance(generator, PrimeNet | Faure):
        generator.check_size(n)
    elif generator.n % n:
        raise InvalidRequest(f"n = {n} must divide the generator's {generator.n}")
    if isinstance(generator, PolynomialLattice) and n != generator.n:
        raise InvalidRequest(f"n: this polynomial_lattice has only its own {generator.n} points")
    if (request.dimension or 0) > generator.dimension:
        raise InvalidRequest(f"dimension = {request.dimension} exceeds the generator's {generator.dimension}")
    dimension, interlacing = generator.choose_coordinates(request.dimension, request.interlacing)
    if isinstance(generator, Lattice):
        return Subject(generator, n, dimension, None)
    if request.interlacing is None and interlacing == 1 and (request.alpha or 1) > 1:
        raise InvalidRequest(
            f"alpha = {request.alpha} must equal a net's interlacing, which is 1 unless given"
        )
    subject = Subject(generator, n, dimension, interlacing)
    if (power := subject.base ** max(subject.digits, 1)) != n:
        raise InvalidRequest(
            f"n: this net is evaluated at a power of its base {subject.base}, such as {power}"
        )
    return subject
