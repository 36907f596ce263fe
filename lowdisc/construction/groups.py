"""The group structure behind fast CBC (Nuyens and Cools, 2006).

The points are put in an order in which multiplying their indices by a component is a cyclic shift.
The criterion of every candidate is then a circular correlation, which the FFT computes in O(n log n).

A point's index k is a residue modulo n, or modulo a polynomial. The residues fall into *levels*, each
a copy of a group of units, and so a product of cyclic groups: an array whose axes wrap around.
The last level holds the units themselves, which are the candidates for a component.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import count, pairwise, zip_longest
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from lowdisc.backend import Array, Backend
from lowdisc.common import gf2
from lowdisc.common.integers import divisors, factorize, totient
from lowdisc.generators import Lattice, PolynomialLattice

BLOCK = 1024
"""The most points that a program works on at once: a few registers of them stay in the fastest cache."""
_SHARED_FROM = 1 << 14


def worker_count(backend: Backend, items: int, size: int) -> int:
    """How many workers, each with scratch memory of its own, share these items of `size` entries in all."""
    return min(backend.width, items) if backend.name == "gpu" or size >= _SHARED_FROM else 1


class Axis(NamedTuple):
    """A cyclic group: the powers of `generator`, of which there are `order`."""

    generator: int
    order: int


@dataclass(frozen=True)
class GroupLevel:
    """The residues that have one greatest common divisor with n, as an array with cyclic axes."""

    points: int
    """The size of the smallest rule that holds these points."""
    first: int
    """The residue at which the axes start."""
    axes: tuple[Axis, ...]
    multiplicity: int
    """How many points each entry stands for: k and n − k are stored once."""
    offset: int
    """Where it starts in arrays over the whole group."""

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.order for axis in self.axes)

    @cached_property
    def size(self) -> int:
        return prod(self.shape)

    @cached_property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.size)


class ResidueGroup(ABC):
    """The indices of an n-point rule's points in the order of fast CBC, level by level, on a device."""

    row_modulus: int
    """z sends the first residue r of a row to ±r · z modulo this, as integers."""

    def __init__(self, backend: Backend, n: int, levels: list[tuple[int, int, list[Axis], int]]) -> None:
        xp = backend.xp
        self.backend, self.n = backend, n
        self.levels: list[GroupLevel] = []
        self.size = 0
        for points, first, axes, multiplicity in levels:
            self.levels.append(
                GroupLevel(points, first, tuple(axes or [Axis(1, 1)]), multiplicity, self.size)
            )
            self.size += self.levels[-1].size
        self.points, self.multiplicities, self.offsets, self.sizes = np.array(
            [(level.points, level.multiplicity, level.offset, level.size) for level in self.levels]
        ).T

        self.residues: Array = xp.empty(self.size, np.int32)
        for level in self.levels:
            self._enumerate(level)
        self.positions: Array = xp.empty(self.size, np.int32)
        self.positions[self.residues] = xp.arange(self.size, dtype=np.int32)
        self.candidates: Array = self.residues[self.levels[-1].span]
        self._cut_into_blocks()
        self.nested = all(self._repeats(low, high) for low, high in pairwise(self.levels))
        """Whether a candidate's place in each level is its own, modulo that level's size."""

    def _repeats(self, low: GroupLevel, high: GroupLevel) -> bool:
        images = {self.multiply(low.first, axis.generator) for axis in low.axes + high.axes}
        return high.points % low.points == 0 and len(high.axes) == len(images) == 1

    @classmethod
    @abstractmethod
    def of_rule(cls, backend: Backend, rule: Any, n: int) -> Self:
        """The group of `n` points of a rule of the matching kind."""

    @staticmethod
    @abstractmethod
    def level_shapes(n: int) -> list[list[int]]:
        """The shapes of the levels that take memory, without making the group."""

    @staticmethod
    @abstractmethod
    def candidate_count(n: int, taken: int) -> float:
        """The number of candidates in the CBC bound, if `taken` components may not be repeated."""

    @abstractmethod
    def multiply(self, residues: Any, z: Any) -> Any:
        """The stored residues of `residues` (int64, on either device) times z."""

    def _enumerate(self, level: GroupLevel) -> None:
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

        `blocks` has the columns: the row's first residue, its start, the start within it, its length,
        the level's start.
        """
        offsets, lengths = self.offsets, np.array([level.shape[-1] for level in self.levels])
        per_row = -(-lengths // BLOCK)
        counts = self.sizes // lengths * per_row
        self.first_blocks = counts.cumsum() - counts
        level = np.repeat(np.arange(len(counts)), counts)
        row, column = divmod(np.arange(len(level)) - self.first_blocks[level], per_row[level])
        starts = offsets[level] + row * lengths[level]
        columns = [starts, starts, column * BLOCK, lengths[level], offsets[level]]
        self.blocks: Array = self.backend.xp.asarray(np.array(columns).T.copy())
        self.blocks[:, 0] = self.residues[self.blocks[:, 1]]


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


@lru_cache(maxsize=64)
def lattice_levels(n: int) -> list[tuple[int, int, list[Axis], int]]:
    """For each divisor of n, what a `GroupLevel` needs."""
    return [(d, n // d % n, _unit_axes(d), 1 + (d > 2)) for d in divisors(n)]


class IntegerGroup(ResidueGroup):
    """A lattice's residues 0 to n/2, with one level for each divisor of n."""

    def __init__(self, backend: Backend, n: int) -> None:
        self.row_modulus = n
        super().__init__(backend, n, lattice_levels(n))

    @classmethod
    def of_rule(cls, backend: Backend, rule: Lattice, n: int) -> Self:
        return cls(backend, n)

    @staticmethod
    def level_shapes(n: int) -> list[list[int]]:
        return [[axis.order for axis in axes] or [1] for _, _, axes, _ in lattice_levels(n)]

    @staticmethod
    def candidate_count(n: int, taken: int) -> float:
        return totient(n) - 2 * taken

    def multiply(self, residues: Any, z: Any) -> Any:
        product = residues * z
        # NumPy divides by a scalar several times faster than it takes a remainder.
        return abs(product - (product + self.n // 2) // self.n * self.n)


class PolynomialGroup(ResidueGroup):
    """The residues modulo an irreducible polynomial: zero, and one cyclic level."""

    def __init__(self, backend: Backend, modulus: int) -> None:
        n = 1 << modulus.bit_length() - 1
        self.modulus, self.row_modulus = modulus, 2 * n  # The rows start at 0 and 1.
        generator = _generator(n - 1, partial(gf2.power, modulus=modulus), bool)
        super().__init__(backend, n, [(1, 0, [], 1), (n, 1, [Axis(generator, n - 1)], 1)])

    @classmethod
    def of_rule(cls, backend: Backend, rule: PolynomialLattice, n: int) -> Self:
        return cls(backend, rule.modulus)

    @staticmethod
    def level_shapes(n: int) -> list[list[int]]:
        return [[n - 1]]

    @staticmethod
    def candidate_count(n: int, taken: int) -> float:
        return (n - 1 - taken) / 2

    def multiply(self, residues: Any, z: Any) -> Any:
        return gf2.multiply(residues, z, self.modulus)


class NetGroup(PolynomialGroup):
    """The points of any digital net, in their own order. Each component has its own table of them."""

    def __init__(self, backend: Backend, n: int) -> None:
        self.row_modulus = n  # The one row starts at 0, which every component leaves in place.
        ResidueGroup.__init__(self, backend, n, [(n, 0, [Axis(1, n)], 1)])

    def _enumerate(self, level: GroupLevel) -> None:
        self.residues[:] = self.backend.xp.arange(self.n, dtype=np.int32)


GROUPS: dict[str, type[ResidueGroup]] = {"lattice": IntegerGroup, "polynomial_lattice": PolynomialGroup}
"""The group of each kind of generator that can be constructed."""
