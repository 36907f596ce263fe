"""A design as a group, with the transform that diagonalises every kernel matrix on it.

Points are in *natural* order: k for the lattice point {k z/n + Δ}, and i for the net point whose
columns the bits of i choose. Transforms act on the last axis, and the forward ones are not normalised.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend
from lowdisc.common.arrays import Floats
from lowdisc.generators.sampling.lattices import LatticePoints
from lowdisc.generators.sampling.nets import NetPoints
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.spectral.loops import DIGITS, MASK, TILE, octal
from lowdisc.surrogates.spectral.transforms import even_transform, walsh_hadamard

Words = npt.NDArray[np.uint64]
Integers = npt.NDArray[np.int64]


def to_words(unit: Floats) -> Words:
    return np.minimum(unit * 2.0**DIGITS, MASK).astype(np.uint64)


class PointGroup(ABC):
    """A shifted lattice or digital net, as a finite group under addition modulo 1 or digit by digit.

    `generators` are a lattice's vector or a net's columns, and `shift` is point 0. Coordinates are held as
    `Words`, integers of 52 binary digits.
    """

    kind: ClassVar[str]
    """`lattice` or `net`."""
    bins: int
    """The length of a transform, and of the part of a kernel's first row that determines it."""
    folded = False
    """Whether the user's points are the tent transform of the group's."""

    def __init__(self, backend: Backend, n: int, generators: Words, shift: Words) -> None:
        self.backend, self.n, self.generators, self.shift = backend, n, generators, shift
        self.dimension = len(shift)

    @cached_property
    def tables(self) -> tuple[Array, Array]:
        """The unshifted points as the `high` and `low` of `loops`."""
        high, low = self.words(np.arange(0, self.n, TILE)), self.words(np.arange(min(TILE, self.n)))
        return self.backend.xp.asarray(high), self.tile(low)

    @cached_property
    def origin(self) -> Array:
        """The words of the unshifted point 0, as a row on the device."""
        return self.backend.xp.zeros((1, self.dimension), np.uint64)

    def tile(self, words: Words) -> Array:
        """Up to TILE points, as the `low` of `loops`."""
        columns = np.hstack([words, octal.py_func(words)]) if self.kind == "net" else words  # type: ignore[attr-defined]
        return self.backend.xp.asarray(np.ascontiguousarray(columns.T))

    @cached_property
    def multiplicity(self) -> Array:
        """How many of the n frequencies each bin stands for."""
        counts = self.backend.xp.ones(self.bins)
        counts[1 : 1 + self.n - self.bins] = 2
        return counts

    def coordinate(self, j: int) -> Array:
        """Coordinate j of every point in the user's unit cube, on the device."""
        high, low = self.tables
        words = self.add(self.add(high[:, j, None], self.shift[j]), low[j])
        return self._unit(words.ravel()[: self.n])

    def points(self, index: Integers) -> Floats:
        """These points in the user's unit cube."""
        return np.asarray(self._unit(self.add(self.words(index), self.shift)))

    def _unit(self, words: Array) -> Array:
        unit = (words.view(np.int64) + 0.5) * 2.0**-DIGITS
        return 1 - abs(2 * unit - 1) if self.folded else unit

    def batches(self, count: int, factor: int = 1) -> list[slice]:
        """Split `count` rows of n numbers into batches that fit a cache."""
        numbers = factor * max(1 << 18, self.backend.width << 16)
        step = max(numbers // self.n, min(4, (1 << 22) // self.n), 1)
        return [slice(begin, min(begin + step, count)) for begin in range(0, count, step)]

    @property
    def periodic(self) -> bool:
        """Whether its kernels take the user's function to be periodic."""
        return self.kind == "lattice" and not self.folded

    @cached_property
    def mirrored(self) -> bool:
        """Whether the tent maps the points onto each other in pairs, as it does without a shift."""
        return not np.array_equal(self.mirror_images(np.arange(2)), [0, 1])

    def mirror_images(self, index: Integers) -> Integers:
        """For each point, the other one that the tent maps to the same place, or else the point itself."""
        return index

    def natural(self, order: str | None) -> Integers:
        """The natural index of each row of a design in this order."""
        rows = np.arange(self.n)
        return rows ^ rows >> 1 if order == "gray" else rows

    def natural_rows(self, design: ResolvedDesign) -> Integers:
        """The natural index of each row of a design, which may be a part of the group."""
        return self.natural(design.order)[design.start : design.start + design.count]

    @abstractmethod
    def difference(self, left: Integers, right: Integers) -> Integers:
        """For natural indices, the place in a kernel's first row of its value between them."""

    @abstractmethod
    def words(self, index: Integers) -> Words:
        """These points without the shift, of shape (len(index), dimension)."""

    @staticmethod
    @abstractmethod
    def add(left: Array, right: Array) -> Array: ...

    @abstractmethod
    def relative(self, unit: Floats) -> tuple[Words, Words]:
        """Points of the user's unit cube less the shift, and the same for their mirror images."""

    @abstractmethod
    def forward(self, values: Array) -> Array: ...

    @abstractmethod
    def inverse(self, spectrum: Array) -> Array: ...

    @abstractmethod
    def symmetric(self, half: Array) -> Array:
        """The transform of an even sequence, which is even and real: `bins` numbers in, and as many out."""

    @abstractmethod
    def subgroup(self, size: int) -> tuple[Self, slice]:
        """The subgroup of this size, which must divide n, and its place among the points."""

    @abstractmethod
    def coset(self, size: int, number: int) -> slice:
        """The place of one of the cosets of `subgroup(size)`."""

    @abstractmethod
    def characters(self, dimensions: Integers, frequencies: Integers) -> tuple[Integers, Array]:
        """For basis functions whose factors are the rows of these arrays: the frequency among the n that
        each takes on the design, and its value at point 0. A frequency of 0 pads a row."""


class LatticeGroup(PointGroup):
    """A rank-1 lattice. Its transform is the real FFT."""

    kind = "lattice"

    def __init__(self, backend: Backend, n: int, generators: Words, shift: Words, folded: bool) -> None:
        super().__init__(backend, n, generators, shift)
        self.bins, self.folded = n // 2 + 1, folded

    def natural(self, order: str | None) -> Integers:
        if order == "linear":
            return super().natural(order)
        reversal = np.zeros(1, np.int64)
        while len(reversal) < self.n:
            reversal = np.concatenate([2 * reversal, 2 * reversal + 1])
        return reversal[super().natural(order)]

    def mirror_images(self, index: Integers) -> Integers:
        # Point k mirrors point t − k if t z/n + 2Δ is whole, as it is for t = 0 without a shift.
        doubled = self.shift * 2.0 ** (1 - DIGITS)
        total = round(-doubled[0] * self.n) * pow(int(self.generators[0]), -1, self.n) % self.n
        gaps = self.words(np.array([total]))[0] * 2.0**-DIGITS + doubled
        return (total - index) % self.n if self.folded and abs(gaps - gaps.round()).max() < 1e-12 else index

    def difference(self, left: Integers, right: Integers) -> Integers:
        gap = abs(left - right)
        return np.asarray(np.minimum(gap, self.n - gap))

    def words(self, index: Integers) -> Words:
        rests = index[:, None] * self.generators.astype(np.int64) % self.n
        return np.asarray(np.rint(rests / self.n * 2.0**DIGITS), np.uint64)

    @staticmethod
    def add(left: Array, right: Array) -> Array:
        return (left + right) & np.uint64(MASK)

    def relative(self, unit: Floats) -> tuple[Words, Words]:
        words = np.rint(unit * 2.0 ** (DIGITS - self.folded)).astype(np.uint64)
        return words - self.shift, -words - self.shift

    def forward(self, values: Array) -> Array:
        return self.backend.fft.rfft(values)

    def inverse(self, spectrum: Array) -> Array:
        return self.backend.fft.irfft(spectrum, self.n)

    def symmetric(self, half: Array) -> Array:
        return self._even_transform(half)

    @cached_property
    def _even_transform(self) -> Callable[[Array], Array]:
        return even_transform(self.backend, self.n)

    def subgroup(self, size: int) -> tuple[Self, slice]:
        smaller = type(self)(self.backend, size, self.generators % np.uint64(size), self.shift, self.folded)
        return smaller, self.coset(size, 0)

    def coset(self, size: int, number: int) -> slice:
        return slice(number, None, self.n // size)

    def characters(self, dimensions: Integers, frequencies: Integers) -> tuple[Integers, Array]:
        bins = (frequencies * self.generators.astype(np.int64)[dimensions]).sum(axis=1) % self.n
        turns = (frequencies.view(np.uint64) * self.shift[dimensions]).sum(axis=1) & np.uint64(MASK)
        return bins, np.exp(2j * np.pi * 2.0**-DIGITS * turns)


class NetPointGroup(PointGroup):
    """A digital net in base 2. Its transform is the Walsh–Hadamard one."""

    kind = "net"

    def __init__(self, backend: Backend, n: int, generators: Words, shift: Words) -> None:
        super().__init__(backend, n, generators, shift)
        self.bins = n

    def difference(self, left: Integers, right: Integers) -> Integers:
        return left ^ right

    def words(self, index: Integers) -> Words:
        words = np.zeros((len(index), self.dimension), np.uint64)
        for bit, column in enumerate(self.generators):
            words[index >> bit & 1 == 1] ^= column
        return words

    @staticmethod
    def add(left: Array, right: Array) -> Array:
        return left ^ right

    def relative(self, unit: Floats) -> tuple[Words, Words]:
        words = to_words(unit) ^ self.shift
        return words, words

    def forward(self, values: Array) -> Array:
        return walsh_hadamard(self.backend, values)

    def inverse(self, spectrum: Array) -> Array:
        values = self.forward(spectrum)
        values *= 1 / self.n
        return values

    def symmetric(self, half: Array) -> Array:
        return self.forward(half)

    def subgroup(self, size: int) -> tuple[Self, slice]:
        columns = self.generators[: size.bit_length() - 1]
        return type(self)(self.backend, size, columns, self.shift), self.coset(size, 0)

    def coset(self, size: int, number: int) -> slice:
        return slice(number * size, (number + 1) * size)

    def characters(self, dimensions: Integers, frequencies: Integers) -> tuple[Integers, Array]:
        # Digit d of a coordinate adds a row of its matrix to the frequency, and one of the shift to the sign.
        digits = int(frequencies.max(initial=1)).bit_length()
        places = np.arange(DIGITS - 1, DIGITS - 1 - digits, -1, dtype=np.uint64)
        bits = np.vstack([self.shift, self.generators])[:, :, None] >> places & np.uint64(1)
        rows = np.tensordot(1 << np.arange(len(bits)), bits.astype(np.int64), 1)
        used, place = np.unique(dimensions * (1 << digits) + frequencies, return_inverse=True)
        chosen = rows[used >> digits] * (used[:, None] >> np.arange(digits) & 1)
        total = np.bitwise_xor.reduce(np.bitwise_xor.reduce(chosen, axis=1)[place], axis=1)
        return total >> 1, 1.0 - 2 * (total & 1)


def make_group(backend: Backend, design: ResolvedDesign, generators: Words, shift: Words) -> PointGroup:
    """From the arrays of a stored model: a lattice has one row of generators, and a net a matrix."""
    if generators.ndim == 1:
        return LatticeGroup(backend, design.n, generators, shift, design.transform == "tent")
    return NetPointGroup(backend, design.n, generators, shift)


def group_of(points: PointSet, replication: int = 0) -> PointGroup | None:
    """The group of one replication of a design, if it has one."""
    backend, design = points.backend, points.design
    cube = points.cube(range(replication, replication + 1))
    if isinstance(cube, LatticePoints):
        z, shift = backend.to_host(cube.z).astype(np.uint64), to_words(backend.to_host(cube.shifts)[0])
        return make_group(backend, design, z, shift)
    if not isinstance(cube, NetPoints):
        return None
    words: Any = np.vstack([backend.to_host(cube.shifts), backend.to_host(cube.columns)[0]])
    if design.transform == "tent":
        # The tent is linear in the digits, so it maps a net to a net.
        words = words << np.uint64(1) ^ -(words >> np.uint64(63))
    words >>= np.uint64(64 - DIGITS)
    return make_group(backend, design, words[1:], words[0])
