"""`PointSet`: the points of a design on one device, all at once or block by block."""

import hashlib
from collections.abc import Iterator
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from lowdisc.backend import Array, Backend, get_backend
from lowdisc.common import budget
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.generators import AnyGenerator
from lowdisc.generators.base import CubeDesign, Sampler
from lowdisc.model import Device
from lowdisc.points.joint import JointDistribution
from lowdisc.points.measures import Gaussian, Measure, make_measure, tent

if TYPE_CHECKING:
    from lowdisc.points.design import Design

Place = tuple[slice, slice]
"""Some replications and rows, the rows counted from the design's `start`."""

MAX_UNSEEDED_GAUSSIAN = 1 << 30
"""Without a seed, every value is checked before the normal quantile is taken of any."""

BLOCK = 1 << 17
"""So many values stay in a core's cache from one step to the next."""
# A thread fills this many blocks in a row, so that no two fault on one page of a fresh array.
_SPAN = 16
_SECONDS_A_COORDINATE, _SECONDS_A_VALUE = 1.5e-6, 2e-8


def _slices(begin: int, end: int, size: int) -> Iterator[slice]:
    return (slice(first, min(first + size, end)) for first in range(begin, end, size))


class PointSet:
    """The points of a design on one backend. Making one checks the design, so nothing fails later."""

    measure: Measure | None = None
    """None if the points are the unit cube's own doubles."""

    def __init__(self, generator: AnyGenerator, design: "Design", backend: Backend | None = None) -> None:
        self.generator = generator
        self.design = design = design.resolve(generator)
        budget.spend(design.dimension * design.interlacing * _SECONDS_A_COORDINATE)
        self.backend = backend or get_backend()
        self._block = max(BLOCK, self.backend.width << 14)
        self._cube_design = CubeDesign(
            design.n,
            design.dimension,
            design.count,
            design.interlacing,
            design.order,
            design.seed,
            design.randomize,
            design.shift,
        )
        self._table = generator.table(self._cube_design)
        if (design.lower, design.upper, design.dtype) != ((0,), (1,), "float64"):
            self.measure = make_measure(self.backend, design)
        unbounded = isinstance(self.measure, JointDistribution) and self.measure.is_unbounded
        if design.seed is None and (unbounded or isinstance(self.measure, Gaussian)):
            self._check_interior()

    def cube(self, replications: range | None = None) -> Sampler:
        """The sampler of some replications in the unit cube; by default of all."""
        replications = replications or range(self.design.replications or 1)
        return self.generator.sampler(self.backend, self._cube_design, self._table, replications)

    def places(self, rows: int) -> Iterator[tuple[Sampler, Place]]:
        """The design in C order, in pieces of at most `rows` rows of one replication, or of whole ones."""
        for group in self._groups(rows):
            cube = self.cube(range(group.start, group.stop))
            for piece in _slices(0, self.design.count, rows):
                yield cube, (group, piece)

    def unit(self, cube: Sampler, place: Place, out: Array | None = None) -> Array:
        """The points at a place, after the transform and before the measure, in three axes."""
        if out is None:
            out = self.backend.xp.empty((*(part.stop - part.start for part in place), self.design.dimension))
        cube.fill(out, self.design.start + place[1].start)
        if self.design.transform == "tent":
            tent(self.backend, out)
        return out

    def measured(self, unit: Array, out: Array | None = None) -> Array:
        """Contiguous points of the unit cube, which are overwritten, in the design's measure and dtype."""
        if self.measure:
            self.measure.apply(unit.reshape(-1, self.design.dimension))
        if out is None or out is unit:
            return unit.astype(self.design.dtype, copy=False)
        out[...] = unit
        return out

    def array(self) -> Array:
        """All the points, in the design's shape."""
        design, backend = self.design, self.backend
        size = prod(design.shape) * np.dtype(design.dtype).itemsize
        if size > BLOCK << 10 and size > backend.total_memory():
            raise PastLimit(
                f"count: the points take {size} bytes, and this device has {backend.total_memory()}; "
                "take them in slices, with start and count"
            )
        budget.spend(prod(design.shape) * _SECONDS_A_VALUE)
        rows = self._rows_within(self._block)
        if design.count <= rows and design.replications is None:
            return next(self.blocks())[0]
        out = backend.xp.empty((design.replications or 1, design.count, design.dimension), design.dtype)
        span = rows * max(1, min(_SPAN, design.count // (rows * backend.width)))

        def fill_group(group: slice) -> None:
            cube = self.cube(range(group.start, group.stop))
            # Points that go straight to their place need no blocks.
            step = rows if cube.uses_scratch or self.measure or design.transform else span

            def fill_span(whole: slice) -> None:
                for piece in _slices(whole.start, whole.stop, step):
                    part = out[group, piece]
                    unit = self.unit(cube, (group, piece), part if design.dtype == "float64" else None)
                    self.measured(unit, part)

            backend.map(fill_span, _slices(0, design.count, span), out[group].size)

        backend.map(fill_group, self._groups(rows), out.size)
        return out.reshape(design.shape)

    def blocks(self, size: int | None = None) -> Iterator[Array]:
        """The points in C order, in new arrays (replications, rows, dimension) of about `size` values."""
        for cube, place in self.places(self._rows_within(size or self._block)):
            yield self.measured(self.unit(cube, place))

    @property
    def held_bytes(self) -> int:
        """About what `blocks` holds between two blocks, beside those."""
        return 4 * self._table.nbytes + 64 * self.design.dimension

    def fingerprint(self) -> str:
        """A digest of all that decides the points and their format, however the design was spelled."""
        digest = hashlib.sha256(
            self.design.model_dump_json(exclude={"generator"}, exclude_none=True).encode()
        )
        digest.update(self._table.data)
        return digest.hexdigest()[:32]

    def _rows_within(self, size: int) -> int:
        """A power of 2, so that blocks keep the alignment of `start`."""
        return 1 << (size // (self.design.dimension * self.design.interlacing) >> 1).bit_length()

    def _groups(self, rows: int) -> Iterator[slice]:
        """Replications that have about `rows` points together, and no more columns in their matrices."""
        design = self.design
        each = max(design.count, design.n.bit_length())
        return _slices(0, design.replications or 1, max(1, rows // each))

    def _check_interior(self) -> None:
        """Refuse points on the boundary of the cube, whose normal quantile is infinite."""
        design = self.design
        remedy = "give a seed, since randomised points never touch the boundary"
        if prod(design.shape) > MAX_UNSEEDED_GAUSSIAN:
            raise PastLimit(
                f"measure: without a seed, {design.measure} is limited to {MAX_UNSEEDED_GAUSSIAN} values, "
                f"not {prod(design.shape)}; {remedy}"
            )
        budget.spend(prod(design.shape) * _SECONDS_A_VALUE / 4)
        for cube, place in self.places(self._rows_within(self._block)):
            unit = self.unit(cube, place)[0]
            if unit.min() == 0 or unit.max() == 1:
                row, j = divmod(int(((unit == 0) | (unit == 1)).argmax()), design.dimension)
                what = "inputs: a normal score" if design.inputs else f"measure: {design.measure}"
                raise InvalidRequest(
                    f"{what} is infinite at row {design.start + place[1].start + row}, "
                    f"whose coordinate {j + 1} is {int(unit[row, j])}; {remedy}"
                )


def make_points(generator: AnyGenerator, design: "Design", device: Device) -> Array:
    """All the points of a design, on the device that suits their number."""
    size = prod(design.resolve(generator).shape) if device == "auto" else 0
    return PointSet(generator, design, get_backend(device, size)).array()
