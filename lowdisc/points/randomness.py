"""Random words as a function of (seed, replication, dimension, purpose, index), and independent points."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from lowdisc.backend import Array, Backend
from lowdisc.points import kernels


class Purpose(IntEnum):
    """What words are drawn for. The numbers enter the counter, so they never change."""

    SHIFT = 0
    DIGITAL_SHIFT = 1
    LMS = 2
    OWEN = 3
    IID = 4


def count_tiles(rows: int) -> int:
    """Into how many work items a kernel splits `rows`."""
    return -(-rows // kernels.TILE)


def to_unit(backend: Backend, out: Array, words: Array) -> None:
    """Write random words to the contiguous `out`, as odd multiples of 2⁻⁵³."""
    backend.launch(kernels.words_to_unit, out.size, out.reshape(-1), words.ravel(), np.uint64(1))


@dataclass(frozen=True)
class Randomness:
    """The random words of some replications of one seed."""

    backend: Backend
    seed: int
    replications: range

    def words(self, purpose: Purpose, count: int, dimension: int, start: int = 0) -> Array:
        """Words `start` to `start + count − 1`, in the shape (replications, count, dimension)."""
        skipped = start % 2
        rows = (skipped + count + 1) // 2 * 2
        # Four dimensions, in one vector register, take less time than two that are drawn singly.
        width = -(-dimension // 4) * 4 if 1 < dimension < 16 else dimension
        out = self.backend.xp.empty((len(self.replications), rows, width), np.uint64)
        tiles = count_tiles(rows)
        counter = (int(purpose), self.replications.start, start // 2)
        cost = min(rows, kernels.TILE) * dimension
        self.backend.launch(
            kernels.draw_words, len(out) * tiles, out, tiles, np.uint64(self.seed), *counter, cost=cost
        )
        return self.backend.xp.ascontiguousarray(out[:, skipped : skipped + count, :dimension])

    def uniform(self, purpose: Purpose, out: Array, start: int = 0) -> None:
        """Fill `out`, of shape (replications, count, dimension), with the same words as numbers in (0, 1)."""
        to_unit(self.backend, out, self.words(purpose, out.shape[1], out.shape[2], start))


@dataclass(frozen=True)
class IidPoints:
    """Some replications of independent uniform points."""

    randomness: Randomness

    def fill(self, out: Array, start: int) -> None:
        self.randomness.uniform(Purpose.IID, out, start)
