"""Making the points of a design: all at once, or block by block."""

import hashlib
from collections.abc import Iterator
from functools import partial
from math import prod
from typing import Any

import numpy as np

from lowdisc.backend import Array, Backend, get_backend
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Lattice
from lowdisc.model import Device
from lowdisc.points.builtin import Iid, builtin
from lowdisc.points.design import AnyGenerator, Design
from lowdisc.points.lattices import LatticePoints, lattice_vector
from lowdisc.points.measures import Gaussian, Measure, make_measure, tent
from lowdisc.points.nets import NetPoints, OwenPoints, net_columns
from lowdisc.points.randomness import IidPoints, Randomness

Cube = LatticePoints | NetPoints | OwenPoints | IidPoints
"""Some replications in the unit cube, before any transform or measure."""
Place = tuple[slice, slice]
"""Some replications and rows, the rows counted from the design's `start`."""

MAX_UNSEEDED_GAUSSIAN = 1 << 30
"""Without a seed, every value is checked before the normal quantile is taken of any."""

BLOCK = 1 << 17
"""So many values stay in a core's cache from one step to the next."""
# A thread fills this many blocks in a row, so that no two fault on one page of a fresh array.
_SPAN = 16


def _slices(begin: int, end: int, size: int) -> Iterator[slice]:
    return (slice(first, min(first + size, end)) for first in range(begin, end, size))


class PointSet:
    """The points of a design on one backend. Making one checks the design, so nothing fails later."""

    measure: Measure | None = None
    """None if the points are the unit cube's own doubles."""

    def __init__(self, generator: AnyGenerator, design: Design, backend: Backend | None = None) -> None:
        self.generator = generator
        self.design = design = design.resolve(generator)
        self.backend = backend or get_backend()
        self._block = max(BLOCK, self.backend.width << 14)
        self._integers: Any = b""
        if isinstance(generator, Lattice):
            self._integers = lattice_vector(generator, design)
        elif not isinstance(generator, Iid):
            self._integers = net_columns(generator, design.dimension * design.interlacing, design.n)
        if (design.lower, design.upper, design.dtype) != ((0,), (1,), "float64"):
            self.measure = make_measure(self.backend, design)
        if isinstance(self.measure, Gaussian) and design.seed is None:
            self._check_interior()

    def cube(self, replications: range | None = None) -> Cube:
        """By default of all the replications."""
        design, replications = self.design, replications or range(self.design.replications or 1)
        if isinstance(self.generator, Iid):
            randomness = Randomness(self.backend, design.seed or 0, replications)
            return IidPoints(randomness, design.dimension, design.count)
        net = OwenPoints if design.randomize == "owen" else NetPoints
        family = LatticePoints if isinstance(self.generator, Lattice) else net
        return family(self.backend, design, self._integers, replications)

    def places(self, rows: int) -> Iterator[tuple[Cube, Place]]:
        """The design in C order, in pieces of at most `rows` rows of one replication, or of whole ones."""
        for group in self._groups(rows):
            cube = self.cube(range(group.start, group.stop))
            for piece in _slices(0, self.design.count, rows):
                yield cube, (group, piece)

    def unit(self, cube: Cube, place: Place, out: Array | None = None) -> Array:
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
            raise InvalidRequest(
                f"count: the points take {size} bytes, and this device has {backend.total_memory()}; "
                "take them in slices, with start and count"
            )
        rows = self._rows_within(self._block)
        if design.count <= rows and design.replications is None:
            return next(self.blocks())[0]
        out = backend.xp.empty((design.replications or 1, design.count, design.dimension), design.dtype)
        span = rows * max(1, min(_SPAN, design.count // (rows * backend.width)))
        # Points that go straight to their place need no blocks.
        scratch = isinstance(self.generator, Iid) or design.randomize == "owen"
        step = rows if scratch or self.measure or design.transform else span

        def fill_group(group: slice) -> None:
            cube = self.cube(range(group.start, group.stop))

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

    def _groups(self, rows: int) -> Iterator[slice]:
        """Replications that have about `rows` points together, and no more columns in their matrices."""
        design = self.design
        each = max(design.count, design.n.bit_length())
        return _slices(0, design.replications or 1, max(1, rows // each))

    def _check_interior(self) -> None:
        design = self.design
        remedy = "give a seed, since randomised points never touch the boundary"
        if prod(design.shape) > MAX_UNSEEDED_GAUSSIAN:
            raise InvalidRequest(
                f"measure: without a seed, {design.measure} is limited to {MAX_UNSEEDED_GAUSSIAN} values, "
                f"not {prod(design.shape)}; {remedy}"
            )
        for cube, place in self.places(self._rows_within(self._block)):
            unit = self.unit(cube, place)[0]
            if unit.min() == 0 or unit.max() == 1:
                row, j = divmod(int(((unit == 0) | (unit == 1)).argmax()), design.dimension)
                raise InvalidRequest(
                    f"measure: {design.measure} is infinite at row {design.start + place[1].start + row}, "
                    f"whose coordinate {j + 1} is {int(unit[row, j])}; {remedy}"
                )


def points(generator: AnyGenerator | str, *, device: Device = "cpu", **parameters: Any) -> Array:
    """The points of a generator, or of a built-in one by name. The `parameters` are those of `Design`.

    The result is a NumPy array, or a CuPy array if `device` leads to a GPU.

    >>> points("sobol", n=1024, dimension=8, seed=7).shape
    (1024, 8)
    """
    if not isinstance(generator, AnyGenerator | str):
        raise InvalidRequest("generator: give a built-in name, or what construct or read_generator returns")
    design = parse(Design, parameters | {"generator": generator if isinstance(generator, str) else ""})
    source = builtin(generator) if isinstance(generator, str) else generator
    size = prod(design.resolve(source).shape) if device == "auto" else 0
    return PointSet(source, design, get_backend(device, size)).array()


def warm(device: Device = "cpu") -> None:
    """Load every kernel and the Sobol' matrices, so that no request waits for them."""
    small = partial(points, n=2, dimension=1, seed=0, device=device)
    small(Lattice(n=2, dimension=1, z=(1,)), measure="brownian", construction="pca")
    small("sobol", randomize="lms", measure="brownian", construction="bridge")
    small("sobol", randomize="owen", measure="chebyshev")
    small("iid", transform="tent", upper=2)
