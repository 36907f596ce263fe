"""The order of the points in which multiplying by a component is a rotation (Nuyens and Cools, 2006).

A point's index k is a residue modulo n, or modulo a polynomial. The residues fall into *levels*, each
a copy of a group of units, and so a product of cyclic groups: an array whose axes wrap around.
The last level holds the units themselves, which are the candidates for a component.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count, pairwise, zip_longest
from math import prod
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend
from lowdisc.construction import gf2
from lowdisc.construction.integers import divisors, factorize

BLOCK = 1024
"""The most points that a program works on at once: a few registers of them stay in the fastest cache."""


class Axis(NamedTuple):
    generator: int
    order: int


@dataclass(frozen=True)
class Level:
    points: int
    """The size of the smallest rule that holds these points."""
    first: int
    """The residue at which the axes start."""
    axes: tuple[Axis, ...]
    multiplicity: int
    """How many points each entry stands for: k and n − k are stored once."""
    offset: int

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.order for axis in self.axes)

    @cached_property
    def size(self) -> int:
        return prod(self.shape)

    @cached_property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.size)


class Group(ABC):
    """The residues of an n-point rule, level by level, on a device."""

    def __init__(self, backend: Backend, n: int, levels: list[tuple[int, int, list[Axis], int]]) -> None:
        xp = backend.xp
        self.backend, self.n = backend, n
        self.levels: list[Level] = []
        self.size = 0
        for points, first, axes, multiplicity in levels:
            self.levels.append(Level(points, first, tuple(axes or [Axis(1, 1)]), multiplicity, self.size))
            self.size += self.levels[-1].size
        self.multiplicities = np.array([level.multiplicity for level in self.levels])
        self.points = np.array([level.points for level in self.levels])

        self.residues: Array = xp.empty(self.size, np.int32)
        for level in self.levels:
            self._enumerate(level)
        self.positions: Array = xp.empty(self.size, np.int32)
        self.positions[self.residues] = xp.arange(self.size, dtype=np.int32)
        self.candidates: Array = self.residues[self.levels[-1].span]
        self._cut_into_blocks()

    @abstractmethod
    def multiply(self, residues: Any, z: int) -> Any:
        """The stored residues of `residues` (int64, on either device) times z."""

    @abstractmethod
    def accumulate(self, scores: Array, indices: Sequence[int]) -> None:
        """Add to each of these levels' scores those of the levels whose points its rule also holds.

        Levels may be left out only if n is a power of 2.
        """

    def _enumerate(self, level: Level) -> None:
        out = self.residues[level.span]
        out[0], done = level.first, 1
        for generator, order in reversed(level.axes):
            end = done * order
            while done < end:
                more = min(done, end - done)
                out[done : done + more] = self.multiply(out[:more].astype(np.int64), generator)
                done, generator = done + more, self.multiply(generator, generator)

    def _cut_into_blocks(self) -> None:
        """Cut each row (a run along a level's last axis) into blocks.

        `blocks` has the columns: row, the row's start, start within it, its length, the level's start.
        """
        starts, blocks, rows = [], [], 0
        for level in self.levels:
            length = level.shape[-1]
            row, column = np.mgrid[: level.size // length, :length:BLOCK].reshape(2, -1)
            blocks.append(
                np.stack(
                    np.broadcast_arrays(
                        rows + row, level.offset + row * length, column, length, level.offset
                    ),
                    1,
                )
            )
            starts.append(np.arange(level.offset, level.span.stop, length))
            rows += len(starts[-1])
        xp = self.backend.xp
        self.blocks: Array = xp.asarray(np.concatenate(blocks))
        self.first_blocks = np.cumsum([0, *map(len, blocks[:-1])])
        heads = self.backend.to_host(self.residues[xp.asarray(np.concatenate(starts))])
        self._row_heads: npt.NDArray[np.int64] = heads.astype(np.int64)

    def rotation(self, z: int) -> Array:
        """For each row, the residue to which z sends its first."""
        return self.backend.xp.asarray(self.multiply(self._row_heads, z))


def _generator(order: int, power: Callable[[int, int], int], is_unit: Callable[[int], bool]) -> int:
    """The least generator of a cyclic group."""
    exponents = [order // p for p in factorize(order)]
    return next(g for g in count(1) if is_unit(g) and all(power(g, e) != 1 for e in exponents))


def _unit_axes(modulus: int) -> list[Axis]:
    """The units modulo `modulus`, up to sign, on as few axes as can be, the longest last."""
    axes = []
    for p, exponent in factorize(modulus).items():
        part = p**exponent
        if p == 2:
            generator, order = 5, max(part // 4, 1)
        else:
            order = part // p * (p - 1)
            generator = _generator(order, partial(pow, mod=part), lambda g, p=p: g % p != 0)  # type: ignore[misc]
        rest = modulus // part
        axes.append(Axis((1 + (generator - 1) * rest * pow(rest, -1, part)) % modulus, order))

    # If 4 divides the modulus, leaving −1 mod 4 out of the axes has removed the sign. Otherwise,
    # tilt the axis with the fewest factors of 2 until it passes through −1, and keep half of it.
    axes = sorted((axis for axis in axes if axis.order > 1), key=lambda axis: axis.order & -axis.order)
    if modulus % 4 and axes:
        twos = axes[0].order & -axes[0].order
        tilt = prod(pow(generator, order // twos, modulus) for generator, order in axes[1:])
        axes[0] = Axis(axes[0].generator * tilt % modulus, axes[0].order // 2)
    if len(axes) == 1:
        return axes

    # Axes of coprime lengths join into one.
    by_prime = defaultdict(list)
    for generator, order in axes:
        for p, exponent in factorize(order).items():
            by_prime[p].append(Axis(pow(generator, order // p**exponent, modulus), p**exponent))
    ranked = (sorted(parts, key=lambda axis: -axis.order) for parts in by_prime.values())
    return [
        Axis(prod(part.generator for part in parts) % modulus, prod(part.order for part in parts))
        for parts in zip_longest(*ranked, fillvalue=Axis(1, 1))
    ][::-1]


def lattice_levels(n: int) -> list[tuple[int, int, list[Axis], int]]:
    """For each divisor of n, what a `Level` needs."""
    return [(d, n // d % n, _unit_axes(d), 1 + (d > 2)) for d in divisors(n)]


class IntegerGroup(Group):
    """A lattice's residues 0 to n/2, with one level for each divisor of n."""

    def __init__(self, backend: Backend, n: int) -> None:
        super().__init__(backend, n, lattice_levels(n))

    def multiply(self, residues: Any, z: int) -> Any:
        product = residues * z
        # NumPy divides by a scalar several times faster than it takes a remainder.
        return abs(product - (product + self.n // 2) // self.n * self.n)

    @cached_property
    def _links(self) -> list[tuple[Level, Level, Array | None]]:
        """Each level, the one below it for a prime, and its entries' places there (None: it repeats it)."""
        by_points = {level.points: level for level in self.levels}
        links = []
        for p in factorize(self.n):
            for level in self.levels:
                if level.points % p == 0:
                    lower = by_points[level.points // p]
                    images = {self.multiply(lower.first, axis.generator) for axis in level.axes + lower.axes}
                    places = None
                    if len(images) > 1 or len(level.axes + lower.axes) > 2:
                        places = self.positions[self.multiply(self.residues[level.span].astype(np.int64), p)]
                    links.append((level, lower, places))
        return links

    def accumulate(self, scores: Array, indices: Sequence[int]) -> None:
        chain = ((self.levels[high], self.levels[low], None) for low, high in pairwise(indices))
        for level, lower, places in self._links if len(indices) == len(self.levels) else chain:
            if places is None:
                view = scores[level.span].reshape(-1, lower.size)
                view += scores[lower.span]
            else:
                view = scores[level.span]
                view += scores.take(places)


class PolynomialGroup(Group):
    """The residues modulo an irreducible polynomial: zero, and one cyclic level."""

    def __init__(self, backend: Backend, modulus: int) -> None:
        self.modulus = modulus
        n = 1 << modulus.bit_length() - 1
        generator = _generator(n - 1, partial(gf2.power, modulus=modulus), bool)
        super().__init__(backend, n, [(1, 0, [], 1), (n, 1, [Axis(generator, n - 1)], 1)])

    def multiply(self, residues: Any, z: int) -> Any:
        return gf2.multiply(residues, z, self.modulus)

    def rotation(self, z: int) -> Array:
        return self.backend.xp.asarray(np.array([0, z]))

    def accumulate(self, scores: Array, indices: Sequence[int]) -> None:
        scores[1:] += scores[0]
