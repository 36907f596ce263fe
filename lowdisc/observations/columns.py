"""Which columns of a user's file are the outputs, the points, the noise and the run numbers."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.observations.foreign_points import find_foreign_points
from lowdisc.observations.matching import Rows, match_rows, ranks
from lowdisc.observations.point_columns import PointColumns, find_points, named_coordinates
from lowdisc.observations.run_numbers import find_run_numbers, run_header
from lowdisc.observations.upload import MAX_MAGNITUDE, Upload

_LISTED = 64
# In a wider table, the points are looked for among so many further columns at either end.
_SEARCHED = 128
# A design is made to compare a narrower table with, unless it has this many more numbers.
_MAX_COMPARED = 1 << 24


class Columns(Model):
    """What each column of a file was taken for: by its header or, without one, by its number from 0.

    A list of over 64 columns is cut short, with "…" before its last.
    """

    outputs: tuple[int | str, ...]
    x: tuple[int | str, ...] = ()
    """The points' coordinates, in their order."""
    run: tuple[int | str, ...] = ()
    """Run numbers."""
    noise: tuple[int | str, ...] = ()
    gradients: tuple[int | str, ...] = Field((), exclude_if=lambda labels: not labels)
    unused: tuple[int | str, ...] = ()


class ColumnChoice:
    """The role of each column of one table. What the request leaves open is recognised.

    Args:
        table: The file.
        field: Its place in the request, for messages.
        chosen: The places that the request asks for, if it does.
        x: The places that it gives as the points.
        noise: The places that it gives as the noise.
        gradients: Those that it gives as derivatives.
    """

    def __init__(
        self,
        table: Upload,
        field: str,
        chosen: list[int] | None = None,
        x: Sequence[int] = (),
        noise: Sequence[int] = (),
        gradients: Sequence[int] = (),
    ) -> None:
        self.table, self.field, self.chosen, self.x, self.noise = table, field, chosen, list(x), list(noise)
        self.gradients, taken = list(gradients), {*x, *noise, *gradients}
        if both := sorted({*(chosen or ())} & taken):
            role = "gradients" if both[0] in gradients else "x or noise"
            raise InvalidRequest(
                f"{field}.columns: {table.label(both[0])!r} is given as {role} too; leave it out of one"
            )
        empty = np.isnan(table.rows[0])
        empty[empty] = np.isnan(table.rows[:, empty]).all(axis=0)
        self._free = [j for j in range(table.width) if j not in taken and (j in table.text or not empty[j])]
        wanted = set(chosen or ())
        countable = [j for j in self._free if j not in wanted and table.kind(j) in ("numbers", "labels")]
        numeric = self._of_kind("numbers", "stray", "flags")
        # The only numbers are the values, even if they count up, unless their header says otherwise.
        if chosen is None and len(numeric) == 1 and not run_header(table.name(numeric[0]) or ""):
            countable = self._of_kind("labels")
        self.runs = find_run_numbers(table, countable)
        self.order: Rows | None = self.runs.order
        """For each point its row, if the table says that they are out of order."""
        self.has_points = False

    def _of_kind(self, *kinds: str) -> list[int]:
        return [j for j in self._free if self.table.kind(j) in kinds]

    @property
    def _flags(self) -> list[int]:
        return self._of_kind("flags")

    @property
    def data(self) -> list[int]:
        """The columns that were asked for, or else those of numbers that have no other role."""
        if self.chosen is not None:
            return self.chosen
        taken = {*self.runs.places, *self.x}
        if places := [j for j in self._of_kind("numbers", "stray") if j not in taken] or self._flags:
            return places
        words = "".join(
            f"; {self.table.where(text.row, j)} has {text.cell!r}"
            for j, text in list(self.table.text.items())[-1:]
        )
        held = "the points" if self.x else "run numbers" if self.runs.places else "empty columns"
        raise InvalidRequest(
            f"{self.field}: the file's numbers are {held} and nothing else{words}; add your function's "
            "values, or, if these are they, choose them with `columns`"
        )

    def candidates(self, dimension: int) -> list[int]:
        """The columns that may be points of this dimension. There are none if all are asked for."""
        places = [j for j in self._of_kind("numbers", "stray") if j not in self.runs.places]
        if len(places) > 2 * (reach := dimension + _SEARCHED):
            places = places[:reach] + places[-reach:]
        if len(places) < dimension:
            named = [places[j] for j in named_coordinates([self.table.name(j) for j in places])]
            too_many = len(self.table.rows) * (dimension - len(places)) > _MAX_COMPARED
            if named and too_many and self.chosen is None:
                raise self._other_dimension(named, dimension)
            if too_many or not named:
                return []
        return [] if {*places} <= {*(self.chosen or ())} else places

    def locate(self, points: Floats, designed: bool) -> None:
        """Look for these points among the columns, and take the rows' order from them.

        If the points are a design's, they may be in the user's units, and any other points are refused.
        """
        points, dimension = np.asfortranarray(points), points.shape[1]  # All work is by column.
        if not (places := self.candidates(dimension)):
            return
        numbers = _finite(
            self.table.rows[:, places] if self.order is None else self.table.rows[:, places][self.order]
        )
        names, chosen = [self.table.name(j) for j in places], set(self.chosen or ())
        wanted = [j in chosen for j in places]
        own_units = designed and len(places) > dimension and (dimension > 1 or self.chosen is not None)
        found = find_points(numbers, points, names, wanted, own_units) if len(places) >= dimension else None
        if found is not None:
            self._accept(found, places, points)
        if not designed:
            return
        named = [places[j] for j in named_coordinates(names)]
        if found is None and (foreign := find_foreign_points(numbers, points, names, wanted)):
            if len(foreign) == dimension:
                raise self._not_the_design([places[j] for j in foreign], points)
        elif self.chosen is not None or len(named) <= dimension or not self.x or not {*self.x} < {*named}:
            return
        raise self._other_dimension(named, dimension)

    def _other_dimension(self, named: list[int], dimension: int) -> InvalidRequest:
        return InvalidRequest(
            f"{self.field}: the file has the coordinates {self._list(named)}, but the design's dimension is "
            f"{dimension}; correct that, or choose the outputs with `columns`"
        )

    def _accept(self, found: PointColumns, places: list[int], points: Floats) -> None:
        columns = [places[j] for j in found.columns]
        self.table.take(columns, self.field)
        if found.match == "damaged":
            raise self._not_the_design(columns, points)
        if found.match == "rescaled" and self.chosen is None:
            raise InvalidRequest(
                f"{self.field}: the columns {self._list(columns)} are the design's points in other units. "
                "Give the design with its measure and bounds, or choose the outputs with `columns`: "
                "the points then only order the rows, and the result is in the design's coordinates"
            )
        self.x, self.has_points = self.x or columns, True
        if found.order is not None:
            self.order = found.order if self.order is None else self.order[found.order]

    def _not_the_design(self, columns: list[int], points: Floats) -> InvalidRequest:
        x = self.table.take(columns, self.field)
        taken = f"{self.field} (its columns {self._list(columns)} are taken for points)"
        detail = f"{taken}: they do not match the design's"
        off = np.abs(ranks(x) - ranks(points)).max(axis=1) / len(x)
        inside = (x >= points.min(axis=0)) & (x <= points.max(axis=0))
        if np.median(off) < 0.01 + 1 / len(x) and inside.all(axis=1).mean() < 0.5:
            detail = f"{taken}: row {off.argmax()} (counting from 0) is no point of the design, in any units"
        else:
            try:
                match_rows(x, points, taken)
            except InvalidRequest as error:
                detail = str(error)
        return InvalidRequest(
            f"{detail}. To fit points of your own, give no design, and these columns as x. "
            "If they are outputs, name them in `columns`"
        )

    def _labels(self, places: Sequence[int]) -> tuple[int | str, ...]:
        if len(places) <= _LISTED:
            return tuple(map(self.table.label, places))
        return (*map(self.table.label, places[: _LISTED - 2]), "…", self.table.label(places[-1]))

    def _list(self, places: Sequence[int]) -> str:
        return str(list(self._labels(places)))[:100]

    def report(self) -> Columns | None:
        """The roles, for the result, unless the file is a bare array of values."""
        if self.table.names is None and self.data == list(range(self.table.width)):
            return None
        roles = {"outputs": self.data, "x": self.x, "run": self.runs.places, "noise": self.noise}
        roles["gradients"] = self.gradients
        used = {place for places in roles.values() for place in places}
        roles["unused"] = [j for j in range(self.table.width) if j not in used]
        return Columns(**{role: self._labels(places) for role, places in roles.items()})


def _finite(numbers: Floats) -> Floats:
    """With a column's first number for each that it lacks, so that points with a gap are still recognised."""
    if numbers.min() >= -MAX_MAGNITUDE and numbers.max() <= MAX_MAGNITUDE:
        return numbers
    good = np.abs(numbers) <= MAX_MAGNITUDE
    first = numbers[good.argmax(axis=0), np.arange(numbers.shape[1])]
    return np.where(good, numbers, np.where(good.any(axis=0), first, 0))
