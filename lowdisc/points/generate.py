"""Making the points of a design: all at once, or block by block."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from lowdisc.backend import Array, Backend, get_backend
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Lattice
from lowdisc.model import Device
from lowdisc.points.builtin import Iid, builtin
from lowdisc.points.design import AnyGenerator, Design
from lowdisc.points.lattices import LatticePoints, lattice_vector
from lowdisc.points.measures import Gaussian, Measure, make_measure, tent
from lowdisc.points.nets import NetPoints, net_columns
from lowdisc.points.randomness import IidPoints, Randomness

Cube = LatticePoints | NetPoints | IidPoints

MAX_UNSEEDED_GAUSSIAN = 1 << 30
"""Without a seed, every value is checked before the normal quantile is taken of any."""

BLOCK = 1 << 17
"""So many values stay in a core's cache from one step to the next."""
# A thread fills this many blocks in a row, so that no two fault on one page of a fresh array.
_SPAN = 16


def _pieces(whole: range, size: int) -> Iterator[range]:
    return (whole[begin : begin + size] for begin in range(0, len(whole), size))


class PointSet:
    """The points of a design on one backend. Making one checks the design, so nothing fails later."""

    def __init__(self, generator: AnyGenerator, design: Design, backend: Backend | None = None) -> None:
        self.generator = generator
        self.design = design = design.resolve(generator)
        self.backend = backend or get_backend()
        self._block = max(BLOCK, self.backend.width << 14)
        self._rows = range(design.start, design.start + design.count)
        unit_cube = (design.lower, design.upper) == ((0,), (1,))
        self._plain = unit_cube and design.dtype == "float64" and design.transform is None
        self._integers: Any = b""
        if isinstance(generator, Lattice):
            self._integers = lattice_vector(generator, design)
        elif not isinstance(generator, Iid):
            self._integers = net_columns(generator, design)
        # Making a measure checks its parameters.
        if not self._plain and isinstance(self.measure, Gaussian) and design.seed is None:
            self._check_interior()

    @cached_property
    def measure(self) -> Measure:
        return make_measure(self.backend, self.design)

    def cube(self, replications: range | None = None) -> Cube:
        """The structure of some replications, by default all, before any transform or measure."""
        if replications is None:
            replications = range(self.design.replications or 1)
        if isinstance(self.generator, Iid):
            return IidPoints(Randomness(self.backend, self.design.seed or 0, replications))
        family = LatticePoints if isinstance(self.generator, Lattice) else NetPoints
        return family.make(self.backend, self.design, self._integers, replications)

    def array(self) -> Array:
        """All the points, in the design's shape."""
        design, backend = self.design, self.backend
        size = prod(design.shape) * np.dtype(design.dtype).itemsize
        if size > BLOCK << 10 and size > backend.total_memory():
            raise InvalidRequest(
                f"count: the points take {size} bytes, and this device has {backend.total_memory()}; "
                "take them in slices, with start and count"
            )
        out = backend.xp.empty((design.replications or 1, design.count, design.dimension), design.dtype)
        rows = self._rows_within(self._block)

        def fill_group(replications: range) -> None:
            cube, group = self.cube(replications), out[replications.start : replications.stop]

            # Unless something is made of them afterwards, points go straight to their place.
            direct = self._plain and design.interlacing == 1 and not isinstance(cube, IidPoints)

            def fill_span(span: range) -> None:
                for piece in _pieces(span, len(span) if direct else rows):
                    self._fill(cube, group[:, piece.start : piece.stop], design.start + piece.start)

            span = rows * max(1, min(_SPAN, design.count // (rows * backend.width)))
            backend.map(fill_span, _pieces(range(design.count), span), group.size)

        backend.map(fill_group, self._groups(self._block), out.size)
        return out.reshape(design.shape)

    def blocks(self, size: int | None = None) -> Iterator[Array]:
        """The points in C order, in new arrays (replications, rows, dimension) of about `size` values.

        A block holds either some rows of one replication, or whole replications.
        """
        size = size or self._block
        for replications in self._groups(size):
            cube = self.cube(replications)
            for rows in _pieces(self._rows, self._rows_within(size)):
                shape = (len(replications), len(rows), self.design.dimension)
                block = self.backend.xp.empty(shape, self.design.dtype)
                self._fill(cube, block, rows.start)
                yield block

    def fingerprint(self) -> str:
        """A digest of all that decides the points and their format, however the design was spelled."""
        digest = hashlib.sha256(
            self.design.model_dump_json(exclude={"generator"}, exclude_none=True).encode()
        )
        digest.update(self._integers)
        return digest.hexdigest()[:32]

    def _rows_within(self, size: int) -> int:
        """A power of 2, so that blocks keep the alignment of `start`."""
        return 1 << (size // (self.design.dimension * self.design.interlacing) >> 1).bit_length()

    def _groups(self, size: int) -> Iterator[range]:
        """Replications whose points, and whose matrices, have about `size` values."""
        rows = max(self.design.count, self.design.n.bit_length())
        return _pieces(range(self.design.replications or 1), max(1, self._rows_within(size) // rows))

    def _unit(self, cube: Cube, shape: tuple[int, ...], start: int) -> Array:
        unit = self.backend.xp.empty(shape)
        cube.fill(unit, start)
        if self.design.transform == "tent":
            tent(self.backend, unit)
        return unit.reshape(-1, self.design.dimension)

    def _fill(self, cube: Cube, out: Array, start: int) -> None:
        if self._plain:
            cube.fill(out, start)
        else:
            self.measure.apply(out.reshape(-1, self.design.dimension), self._unit(cube, out.shape, start))

    def _check_interior(self) -> None:
        design = self.design
        remedy = "give a seed, since randomised points never touch the boundary"
        if prod(design.shape) > MAX_UNSEEDED_GAUSSIAN:
            raise InvalidRequest(
                f"measure: without a seed, {design.measure} is limited to {MAX_UNSEEDED_GAUSSIAN} values, "
                f"not {prod(design.shape)}; {remedy}"
            )
        cube = self.cube()
        for rows in _pieces(self._rows, self._rows_within(self._block)):
            unit = self._unit(cube, (1, len(rows), design.dimension), rows.start)
            if unit.min() == 0 or unit.max() == 1:
                row, j = divmod(int(((unit == 0) | (unit == 1)).argmax()), design.dimension)
                raise InvalidRequest(
                    f"measure: {design.measure} is infinite at row {rows[row]}, "
                    f"whose coordinate {j + 1} is {int(unit[row, j])}; {remedy}"
                )


def points(generator: AnyGenerator | str, *, device: Device = "cpu", **parameters: Any) -> Array:
    """The points of a generator, or of a built-in one by name. The `parameters` are those of `Design`.

    The result is a NumPy array, or a CuPy array if `device` leads to a GPU.

    >>> points("sobol", n=1024, dimension=8, seed=7).shape
    (1024, 8)
    """
    design = Design(generator=generator if isinstance(generator, str) else "", **parameters)
    source = builtin(generator) if isinstance(generator, str) else generator
    size = prod(design.resolve(source).shape) if device == "auto" else 0
    return PointSet(source, design, get_backend(device, size)).array()


def warm(device: Device = "cpu") -> None:
    """Load every kernel and the Sobol' matrices, so that no request waits for them."""
    common: dict[str, Any] = {"n": 2, "dimension": 1, "seed": 0, "measure": "brownian", "device": device}
    points(Lattice(n=2, dimension=1, z=(1,)), construction="pca", **common)
    points("sobol", randomize="lms", construction="bridge", **common)
    points("sobol", randomize="owen", **common)
