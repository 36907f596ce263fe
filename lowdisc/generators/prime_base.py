"""What Halton's points and the nets in a prime base share: matrices of digits, and their scrambles."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from lowdisc.generators.base import BaseGenerator, CubeDesign, Sampler
from lowdisc.generators.primes import digit_counts

if TYPE_CHECKING:
    from lowdisc.backend import Backend

SEQUENCE_POINTS = 1 << 48
"""The length of `halton` and `faure`. Up to it, rounding never takes a radical inverse to 1."""


class PrimeBaseGenerator(BaseGenerator):
    """A coordinate's digits are its matrix times the digits of the row's number, modulo a prime."""

    randomizations = ("lms", "digital_shift")

    @abstractmethod
    def bases(self, dimension: int) -> npt.NDArray[np.int64]:
        """The prime of each coordinate."""

    @abstractmethod
    def columns(self, bases: npt.NDArray[np.int64], count: int) -> npt.NDArray[np.int64]:
        """The first `count` columns of each matrix, in the shape (dimension, count).

        A column is an integer of `primes.precisions` digits, its top row the most significant.
        """

    def table(self, design: CubeDesign) -> npt.NDArray[np.int64]:
        """For each coordinate, its base and then the columns that n points need."""
        bases = self.bases(design.dimension)
        return np.column_stack([bases, self.columns(bases, int(digit_counts(bases[0], design.n - 1)))])

    def sampler(
        self, backend: "Backend", design: CubeDesign, table: npt.NDArray[Any], replications: range
    ) -> Sampler:
        from lowdisc.generators.sampling.prime_bases import PrimeBasePoints

        return PrimeBasePoints(backend, design, table, replications)
