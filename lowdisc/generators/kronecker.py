"""The Kronecker sequence of the square roots of the primes."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from math import isqrt
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import numpy.typing as npt

from lowdisc.generators.base import INDEX_BITS, BaseGenerator, CubeDesign, Sampler
from lowdisc.generators.primes import primes
from lowdisc.spaces.requests import MAX_DIMENSION

if TYPE_CHECKING:
    from lowdisc.backend import Backend


@lru_cache(8)
def _steps(dimension: int) -> npt.NDArray[np.uint64]:
    """The first 64 binary places of each square root, the last set to 1 so that no point repeats."""
    return np.array([isqrt(p << 128) % 2**64 | 1 for p in primes()[:dimension].tolist()], np.uint64)


class Kronecker(BaseGenerator):
    """Coordinate j of row i is the fractional part of i √p, for the j-th prime p (Richtmyer, 1951)."""

    kind: Literal["kronecker"] = "kronecker"
    n: int = 1 << INDEX_BITS
    dimension: int = MAX_DIMENSION

    noun = "`kronecker`"
    randomizations = ("shift",)

    @classmethod
    def built_in(cls) -> Mapping[str, Callable[[], Self]]:
        return {"kronecker": cls}

    def table(self, design: CubeDesign) -> npt.NDArray[np.uint64]:
        return _steps(design.dimension)

    def sampler(
        self, backend: "Backend", design: CubeDesign, table: npt.NDArray[Any], replications: range
    ) -> Sampler:
        from lowdisc.generators.sampling.kronecker import KroneckerPoints

        return KroneckerPoints(backend, design, table, replications)
