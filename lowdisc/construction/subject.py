"""The part of a generator that is evaluated: its first coordinates, at one n."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.typing as npt

from lowdisc.common import gf2
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.generators import AnyGenerator, Lattice, PolynomialLattice
from lowdisc.generators.binary_net import BinaryNet
from lowdisc.generators.interlacing import interlace
from lowdisc.spaces.requests import MAX_POINTS, EvaluateRequest
from lowdisc.spaces.setting import Kind


@dataclass(frozen=True)
class Subject:
    """A lattice or a digital net in base 2, with the n, dimension and interlacing to evaluate."""

    generator: Lattice | BinaryNet
    n: int
    dimension: int
    interlacing: int | None
    """None for a lattice."""

    @property
    def kind(self) -> Kind:
        """The kind whose spaces it has."""
        return "lattice" if self.interlacing is None else "polynomial_lattice"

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
        """A net's generating matrices before interlacing, as words of shape (matrices, log2(n))."""
        assert isinstance(self.generator, BinaryNet)
        return self.generator.columns(self.dimension * (self.interlacing or 1), self.n).T

    @property
    def interlaced_matrices(self) -> npt.NDArray[np.uint64]:
        """A net's generating matrices, one for each coordinate."""
        return np.asarray(interlace(self.matrices.T, self.interlacing or 1).T)

    def repeated_components(self) -> list[list[int]]:
        """The groups of coordinates, from 1, that are equal, or in a lattice mirror one another.

        Coordinates of a net count as equal if their first log2(n) digits are.
        """
        keys: list[object]
        if isinstance(self.generator, Lattice):
            keys = [min(z, self.n - z) for z in self.vector or ()]
        else:
            keys = [row.tobytes() for row in self.interlaced_matrices >> np.uint64(65 - self.n.bit_length())]
        groups = defaultdict(list)
        for j, key in enumerate(keys, 1):
            groups[key].append(j)
        return [group for group in groups.values() if len(group) > 1]


def subject_of(generator: AnyGenerator, request: EvaluateRequest) -> Subject:
    """What the request evaluates of the generator, or `InvalidRequest` if that cannot be done."""
    if not isinstance(generator, Lattice | BinaryNet):
        raise InvalidRequest(
            f"generator: only a lattice or a digital net in base 2 can be evaluated, not {generator.kind}"
        )
    n = request.n or generator.n
    if n > MAX_POINTS:
        raise PastLimit(f"n: give one, such as n=1024; at most 2^31 of this generator's {n} can be evaluated")
    if generator.n % n:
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
    return Subject(generator, n, dimension, interlacing)
