"""Counter-based random numbers (Philox), and independent points.

A random word is a function of (seed, replication, dimension, purpose, index), so any slice of a design
can be made alone, on any device.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

import numpy as np

from lowdisc.backend import Array, Backend
from lowdisc.generators.base import CubeDesign
from lowdisc.generators.sampling import kernels
from lowdisc.generators.sampling.segments import Segments


class Purpose(IntEnum):
    """What words are drawn for. The numbers enter the counter, so they never change."""

    SHIFT = 0
    DIGITAL_SHIFT = 1
    LMS = 2
    OWEN = 3
    IID = 4
    LATIN_CELLS = 5
    LATIN_INSIDE = 6


def to_unit(words: Array) -> Array:
    """Random words as uniform doubles in (0, 1): odd multiples of 2⁻⁵³."""
    return (words >> np.uint64(11) | np.uint64(1)).view(np.int64) * 2.0**-53


@dataclass(frozen=True)
class Randomness:
    """The random words of some replications of one seed."""

    backend: Backend
    seed: int
    replications: range

    def draw(self, purpose: Purpose, segments: range, fold: int, dimension: int) -> Array:
        """The words of some segments of `fold` rows, as `kernels.draw_words` lays them out."""
        shape = (len(self.replications), len(segments), 2, fold // 2 * dimension)
        out = self.backend.xp.empty(shape, np.uint64)
        counter = (np.uint64(self.seed), int(purpose), self.replications.start, segments.start * fold // 2)
        items = shape[0] * shape[1]
        self.backend.launch(kernels.draw_words, items, out, *counter, dimension, cost=fold * dimension)
        return out

    def words(self, purpose: Purpose, count: int, dimension: int) -> Array:
        """The first words, in the shape (replications, count, dimension)."""
        pairs = self.draw(purpose, range(-(-count // 2)), 2, dimension)
        return self.backend.xp.ascontiguousarray(pairs.reshape(len(pairs), -1, dimension)[:, :count])


def random_shifts(backend: Backend, design: CubeDesign, replications: range) -> Array:
    """The shifts modulo 1, of shape (replications, dimension): the seed's, the design's own, or zero."""
    if design.seed is None:
        return backend.xp.asarray([design.shift or (0.0,) * design.dimension], float)
    words = Randomness(backend, design.seed, replications).words(Purpose.SHIFT, 1, design.dimension)
    return to_unit(words[:, 0])


class IidPoints:
    """The `Sampler` of independent uniform points."""

    uses_scratch: ClassVar[bool] = True

    def __init__(
        self, randomness: Randomness, dimension: int, count: int, purpose: Purpose = Purpose.IID
    ) -> None:
        self._randomness, self._purpose = randomness, purpose
        self._segments = segments = Segments(randomness.backend, dimension, count, least=2)
        places = randomness.backend.xp.arange(segments.width)
        self._places = places.reshape(2, -1, dimension).swapaxes(0, 1).ravel()

    def fill(self, out: Array, start: int) -> None:
        segments, (_, count, dimension) = self._segments, out.shape
        words = self._randomness.draw(
            self._purpose, segments.covering(start, count), segments.fold, dimension
        )
        segments.launch(kernels.iid_points, out, start, words.reshape(-1), self._places, dimension)
