"""Polynomial lattice rules, plain and interlaced."""

from typing import ClassVar, Literal, Self

import numpy as np
import numpy.typing as npt
from pydantic import Field, model_validator

from lowdisc.common import gf2
from lowdisc.errors import InvalidRequest
from lowdisc.generators.binary_net import BinaryNet
from lowdisc.generators.rule import VectorRule
from lowdisc.spaces.requests import GeneratorRequest


class PolynomialLattice(BinaryNet, VectorRule):
    """A polynomial lattice rule over GF(2). A polynomial is written as its value at x = 2."""

    kind: Literal["polynomial_lattice"] = "polynomial_lattice"
    modulus: int
    """Of degree log2(n)."""
    interlacing: int = Field(1, ge=1, le=4)
    z: tuple[int, ...]
    """`interlacing` polynomials for each coordinate."""

    point_fields: ClassVar[frozenset[str]] = VectorRule.point_fields | {"modulus", "interlacing", "z"}

    @model_validator(mode="after")
    def _check_polynomials(self) -> Self:
        if self.n.bit_count() > 1 or not self.n <= self.modulus < 2 * self.n:
            raise ValueError(f"n = {self.n} must be 2 to the degree of the modulus {self.modulus}")
        if len(self.z) != self.dimension * self.interlacing:
            raise ValueError(f"z has {len(self.z)} polynomials, not {self.dimension * self.interlacing}")
        for j, component in enumerate(self.z, 1):
            if not 0 < component < self.n:
                raise ValueError(
                    f"z_{j} = {component} must be non-zero, and of lower degree than the modulus"
                )
        return self

    @classmethod
    def placeholder(cls, request: GeneratorRequest, base: Self | None = None) -> Self:
        n, dimension, factor = request.n, request.dimension, request.matrices_per_coordinate
        modulus = base.modulus if base else request.modulus or gf2.smallest_irreducible(n.bit_length() - 1)
        z = (1,) * (factor * dimension)
        return cls(n=n, dimension=dimension, modulus=modulus, interlacing=factor, z=z, request=request)

    @property
    def matrices_per_coordinate(self) -> int:
        return self.interlacing

    def columns(self, matrices: int, n: int) -> npt.NDArray[np.uint64]:
        # Column c holds digits c + 1 … c + m of z_j / P, which long division yields for any P of degree m.
        degree, count = self.modulus.bit_length() - 1, n.bit_length() - 1
        tail = np.uint64((self.modulus ^ 1 << degree) << 64 - degree)
        remainder = np.array(self.z[:matrices], np.uint64) << np.uint64(64 - degree)
        digits = np.zeros_like(remainder)
        columns = np.empty((count, len(remainder)), np.uint64)
        for c in range(1 - degree, count):
            digit = remainder >> 63
            remainder = remainder << 1 ^ digit * tail
            digits = digits << 1 | digit
            if c >= 0:
                columns[c] = digits << 64 - degree
        return columns

    def check_extension(self, request: GeneratorRequest) -> None:
        super().check_extension(request)
        if self.interlacing != request.matrices_per_coordinate:
            raise InvalidRequest(f"interlacing must be {self.interlacing}, that of the generator to extend")
        if request.modulus not in (None, self.modulus):
            raise InvalidRequest(f"modulus must be {self.modulus}, that of the generator to extend")
        if not gf2.is_irreducible(self.modulus):
            raise InvalidRequest(f"extend: that generator's modulus {self.modulus} is reducible")
