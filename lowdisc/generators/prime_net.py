"""Digital nets in an odd prime base that are given by their generating matrices."""

from typing import ClassVar, Literal, Self

import numpy as np
import numpy.typing as npt
from pydantic import Field, model_validator

from lowdisc.generators.base import INDEX_BITS, BaseGenerator
from lowdisc.generators.prime_base import PrimeBaseGenerator
from lowdisc.generators.primes import MAX_BASE, is_base, precisions
from lowdisc.generators.rule import Rule


class PrimeNet(PrimeBaseGenerator, Rule):
    """A digital net in an odd prime base. It serves its first n points for any n.

    Example:
        >>> from lowdisc import Design
        >>> net = PrimeNet(n=5, dimension=2, base=5, digits=1, matrices=((1,), (2,)))
        >>> Design(generator=net).points().tolist()
        [[0.0, 0.0], [0.2, 0.4], [0.4, 0.8], [0.6, 0.2], [0.8, 0.6]]
    """

    kind: Literal["prime_net"] = "prime_net"
    n: int = Field(ge=3, le=1 << INDEX_BITS)
    """The number of points, a power of `base`."""
    base: int = Field(ge=3, le=MAX_BASE)
    digits: int = Field(ge=1, le=64)
    """The rows of a matrix. `base` to this power is at most 2^64."""
    matrices: tuple[tuple[int, ...], ...]
    """For each coordinate, log_base(n) columns. A column's top row is its most significant digit."""

    noun = "a net in an odd base"
    point_fields: ClassVar[frozenset[str]] = Rule.point_fields | {"base", "digits", "matrices"}

    @model_validator(mode="after")
    def _check_matrices(self) -> Self:
        base, size = self.base, self.base**self.digits
        if not is_base(base):
            raise ValueError(f"base = {base} must be a prime")
        if size > 1 << 64:
            raise ValueError(f"{self.digits} digits in base {base} do not fit in 64 bits; keep fewer rows")
        if len(self.matrices) != self.dimension:
            raise ValueError(f"there are {len(self.matrices)} matrices, but dimension is {self.dimension}")
        for j, columns in enumerate(self.matrices, 1):
            if len(columns) > INDEX_BITS or base ** len(columns) != self.n:
                raise ValueError(f"matrix {j} has {len(columns)} columns, which do not give n = {self.n}")
            if min(columns) < 0 or max(columns) >= size:
                raise ValueError(f"matrix {j} has a column that does not fit in {self.digits} digits")
        return self

    @property
    def doubles_from(self) -> int:
        return 1

    @property
    def number_count(self) -> int:
        return self.dimension * len(self.matrices[0])

    def size_for(self, rows: int) -> int:
        return rows

    def check_size(self, n: int) -> None:
        BaseGenerator.check_size(self, n)

    def bases(self, dimension: int) -> npt.NDArray[np.int64]:
        return np.full(dimension, self.base)

    def columns(self, bases: npt.NDArray[np.int64], count: int) -> npt.NDArray[np.int64]:
        given = np.array([matrix[:count] for matrix in self.matrices[: len(bases)]], np.uint64)
        spare = self.digits - int(precisions(self.base))
        scale = np.uint64(self.base ** abs(spare))
        return (given // scale if spare > 0 else given * scale).astype(np.int64)
