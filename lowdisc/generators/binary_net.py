"""What the digital nets in base 2 share: generating matrices, interlacing and scrambling.

A *word* is a uint64 that holds 64 binary digits of a coordinate, the first in its most significant bit.
A matrix's column is one word.
"""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from lowdisc.errors import InvalidRequest
from lowdisc.generators.base import CubeDesign, Sampler, choose_dimension
from lowdisc.generators.rule import Rule

if TYPE_CHECKING:
    from lowdisc.backend import Backend


class BinaryNet(Rule):
    """A digital net in base 2, however its generating matrices are given."""

    noun = "a digital net"
    orders = ("radical_inverse", "gray")
    randomizations = ("lms", "digital_shift", "owen")
    fast_transform = "walsh"

    @property
    def matrices_per_coordinate(self) -> int:
        """The interlacing that it was built for, or 1 if a design may choose any."""
        return 1

    @abstractmethod
    def columns(self, matrices: int, n: int) -> npt.NDArray[np.uint64]:
        """The first matrices for `n` points, before interlacing, as words of shape (log2(n), `matrices`)."""

    def choose_coordinates(self, dimension: int | None, interlacing: int | None) -> tuple[int, int]:
        own = self.matrices_per_coordinate
        factor = interlacing or own
        if factor == own:
            return choose_dimension(dimension, self.dimension), own
        if own > 1:
            raise InvalidRequest(f"interlacing: this rule was built for {own}, not {factor}; leave it out")
        return choose_dimension(dimension, self.dimension // factor, f" with interlacing {factor}"), factor

    def table(self, design: CubeDesign) -> npt.NDArray[np.uint64]:
        return self.columns(design.dimension * design.interlacing, design.n)

    def sampler(
        self, backend: "Backend", design: CubeDesign, table: npt.NDArray[Any], replications: range
    ) -> Sampler:
        from lowdisc.generators.sampling.nets import NetPoints, OwenPoints

        return (OwenPoints if design.randomize == "owen" else NetPoints)(backend, design, table, replications)
