"""Generators: the integers that define a point set, and how they were made."""

from math import gcd
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lowdisc.model import Model
from lowdisc.spaces.requests import MAX_DIMENSION, MAX_POINTS, GeneratorRequest


class _Generator(Model):
    n: int = Field(ge=2)
    """The number of points."""
    n_min: int | None = Field(None, ge=1)
    """If set, every power of 2 from here to `n` is served; otherwise `n` alone."""
    dimension: int = Field(ge=1, le=MAX_DIMENSION)

    criterion_value: float | None = None
    """What CBC minimised. This and the fields below are known only for a constructed generator."""
    criterion_by_dimension: tuple[float, ...] | None = None
    """The criterion of the first 1, 2, … coordinates."""
    error_bound: float | None = None
    """The worst-case error that `criterion_value` implies."""
    theoretical_bound: float | None = None
    """What theory guarantees for `criterion_value`, where it guarantees anything."""
    loss_by_level: dict[int, float] | None = None
    """Embedded rules: for each n, the square root of the criterion over that of CBC for this n alone."""
    request: GeneratorRequest | None = None

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if self.n_min is not None and (
            self.n.bit_count() + self.n_min.bit_count() > 2 or self.n_min > self.n
        ):
            raise ValueError(f"n_min = {self.n_min} and n = {self.n} must be powers of 2 with n_min ≤ n")
        return self


class Lattice(_Generator):
    """A rank-1 lattice, whose points are {k z / n}."""

    kind: Literal["lattice"] = "lattice"
    n: int = Field(ge=2, le=MAX_POINTS)
    z: tuple[int, ...]

    @model_validator(mode="after")
    def _check_vector(self) -> Self:
        if len(self.z) != self.dimension:
            raise ValueError(f"z has {len(self.z)} components, but dimension is {self.dimension}")
        for j, component in enumerate(self.z, 1):
            if not 0 < component < self.n:
                raise ValueError(f"z_{j} = {component} must lie between 1 and n − 1 = {self.n - 1}")
            if gcd(component, self.n) > 1:
                raise ValueError(f"z_{j} = {component} shares a factor with n = {self.n}")
        return self


class PolynomialLattice(_Generator):
    """A polynomial lattice rule over GF(2). A polynomial is written as its value at x = 2."""

    kind: Literal["polynomial_lattice"] = "polynomial_lattice"
    modulus: int
    """Of degree log2(n)."""
    interlacing: int = Field(1, ge=1, le=4)
    z: tuple[int, ...]
    """`interlacing` polynomials for each coordinate."""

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


class DigitalNet(_Generator):
    """A digital net in base 2: point i is the XOR of the columns that the bits of i choose."""

    kind: Literal["digital_net"] = "digital_net"
    bits: int = Field(ge=1, le=64)
    matrices: tuple[tuple[int, ...], ...]
    """For each coordinate, log2(n) columns. A column's top row is the most significant of its `bits`."""

    @model_validator(mode="after")
    def _check_matrices(self) -> Self:
        if len(self.matrices) != self.dimension:
            raise ValueError(f"there are {len(self.matrices)} matrices, but dimension is {self.dimension}")
        for j, columns in enumerate(self.matrices, 1):
            if 1 << len(columns) != self.n:
                raise ValueError(f"matrix {j} has {len(columns)} columns, which do not give n = {self.n}")
            if min(columns) < 0 or max(columns) >> self.bits:
                raise ValueError(f"matrix {j} has a column that does not fit in {self.bits} bits")
        return self


Generator = Annotated[Lattice | PolynomialLattice | DigitalNet, Field(discriminator="kind")]
