"""Halton's sequence."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import numpy.typing as npt

from lowdisc.generators.base import CubeDesign, Sampler
from lowdisc.generators.prime_base import SEQUENCE_POINTS, PrimeBaseGenerator
from lowdisc.generators.primes import precisions, primes
from lowdisc.spaces.requests import MAX_DIMENSION

if TYPE_CHECKING:
    from lowdisc.backend import Backend


class Halton(PrimeBaseGenerator):
    """Coordinate j of row i is i with its digits mirrored at the point, in the j-th prime (Halton, 1960)."""

    kind: Literal["halton"] = "halton"
    n: int = SEQUENCE_POINTS
    dimension: int = MAX_DIMENSION

    noun = "`halton`"

    @classmethod
    def built_in(cls) -> Mapping[str, Callable[[], Self]]:
        return {"halton": cls}

    def bases(self, dimension: int) -> npt.NDArray[np.int64]:
        return primes()[:dimension]

    def columns(self, bases: npt.NDArray[np.int64], count: int) -> npt.NDArray[np.int64]:
        """Of identity matrices."""
        places = precisions(bases)[:, None] - 1 - np.arange(count)
        return np.where(places < 0, 0, bases[:, None] ** np.maximum(places, 0))

    def sampler(
        self, backend: "Backend", design: CubeDesign, table: npt.NDArray[Any], replications: range
    ) -> Sampler:
        from lowdisc.generators.sampling.prime_bases import PrimeBasePoints

        return PrimeBasePoints(backend, design, table, replications, mirror=design.seed is None)
