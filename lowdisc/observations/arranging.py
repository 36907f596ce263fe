"""From the values, points and noise that a user gave to arrays with one row for each run."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.columns import ColumnChoice, Columns
from lowdisc.observations.matching import Rows, match_rows
from lowdisc.observations.run_numbers import RunNumbers, run_header
from lowdisc.observations.upload import Upload
from lowdisc.observations.values import ArrayRef, Given, Sample, check_finite, gradients_in

Files = Callable[[str], Upload]
"""Gives the file for an array's id."""


class Arranged(NamedTuple):
    """Values of shape (runs, outputs), their noise in the same shape, and the roles of a file's columns."""

    values: Floats
    noise: Floats | None
    columns: Columns | None
    gradients: Floats | None
    """Of shape (runs, outputs, dimension)."""


def _as_rows(numbers: Floats, leading: tuple[int, ...], field: str) -> Floats:
    """One row for each point. Replications may lie one below the other, as in the design's CSV."""
    check_shape(numbers.shape, leading, field)
    return numbers.reshape(prod(leading), -1)


def check_shape(shape: tuple[int, ...], leading: tuple[int, ...], field: str) -> None:
    """Refuse values of this shape, unless they have a row for each point."""
    rows = prod(leading)
    if shape[: len(leading)] == leading and len(shape) <= len(leading) + 1:
        return
    if (shape[0] == rows and len(shape) <= 2) or shape == (1, rows):
        return
    if len(leading) == 1 and len(shape) <= 2:
        remedy = "give one row for each point"
        if shape[-1] == rows:
            remedy += ": this array seems to be transposed"
        elif shape[0] < rows:
            remedy += f": row {shape[0]} (counting from 0) is the first that is missing. A failed run has NA"
        raise InvalidRequest(f"{field}: there are {shape[0]} rows for {rows} points; {remedy}")
    raise InvalidRequest(f"{field}: the shape is {shape}, but these points need {leading} [× columns]")


def _open(ref: ArrayRef, files: Files, rows: int | None = None) -> Upload:
    """A file, read so that it has this many rows if it can be, or the headers that are asked for."""
    table = files(ref.array)
    if table.names is None and table.numbers.ndim < 3 and not all(map(table.find, ref.columns or ())):
        headed = table.with_numeric_header()
        table = headed if all(map(headed.find, ref.columns or ())) else table
    return table if rows is None else table.with_rows(rows)


def _chosen(given: object, table: Upload, field: str, array: str | None = None) -> list[int] | None:
    """The places that a reference asks for, if it does and, given an `array`, is to that one."""
    if not isinstance(given, ArrayRef) or given.columns is None or array not in (None, given.array):
        return None
    return table.places(given.columns, f"{field}.columns")


def _take(table: Upload, places: list[int], field: str, missing: bool = False) -> Floats:
    """Some columns, with the axes that the file has."""
    taken, shape = table.take(places, field, missing), table.numbers.shape
    return taken.reshape(shape if len(places) == table.width else (*(shape[:-1] or shape), -1))


class _Points(NamedTuple):
    numbers: Floats
    numbered: bool = False
    """Whether their file has run numbers."""
    order: Rows | None = None
    """By those."""


def _points(
    given: Given, files: Files, field: str, dimension: int | None, rows: int | None = None
) -> _Points:
    if not isinstance(given, ArrayRef):
        return _Points(given)
    table = _open(given, files, rows)
    choice = ColumnChoice(table, field, _chosen(given, table, field))
    places, runs = choice.data, choice.runs
    if given.columns is None and len(places) + len(runs.places) == dimension:
        # A coordinate may be whole numbers that count up.
        places, runs = sorted([*places, *runs.places]), RunNumbers()
    elif given.columns is None and len(places) - 1 == dimension and run_header(table.name(places[0]) or "x"):
        places = places[1:]  # A few rows cannot bear out a header such as `i`, but the dimension does.
    return _Points(_take(table, places, field), bool(runs.places), runs.order)


def _in_dimension(numbers: Floats, dimension: int, field: str) -> Floats:
    if numbers.ndim == 1 and dimension in (1, len(numbers)):
        return numbers.reshape(-1, dimension)
    if numbers.ndim == 1 or numbers.shape[-1] != dimension:
        raise InvalidRequest(
            f"{field}: the shape is {numbers.shape}, but a row must be a point with {dimension} coordinates"
        )
    return numbers.reshape(-1, dimension)


def any_points(given: Given, files: Files, field: str, dimension: int) -> Floats:
    """Points of shape (count, dimension), in the order given, without a file's run numbers and text."""
    return _in_dimension(_points(given, files, field, dimension).numbers, dimension, field)


def noise_of(
    sample: Sample, values: Floats, leading: tuple[int, ...], files: Files, prefix: str
) -> Floats | None:
    """The variances in the shape of `values` (runs, outputs), in the order given. A failed value's is 0."""
    given, field = sample.noise, f"{prefix}noise"
    if given is None:
        return None
    if isinstance(given, ArrayRef):
        table = _open(given, files, len(values))
        given = _take(
            table, ColumnChoice(table, field, _chosen(given, table, field)).data, field, missing=True
        )
    if not isinstance(given, float):
        given = _as_rows(given, leading, field)
        if given.shape[1] not in (1, values.shape[1]):
            raise InvalidRequest(
                f"{field}: each row has {given.shape[1]} variances, for {values.shape[1]} outputs; "
                "give one, or one for each output"
            )
    noise = np.where(np.isnan(values), 0, given)
    if not (good := noise >= 0).all():
        row, output = divmod(int(good.argmin()), noise.shape[1])
        raise InvalidRequest(
            f"{field}: row {row} (counting from 0) has {noise[row, output]}, but a variance is at least 0"
        )
    return noise


def _is_bare(table: Upload, given: ArrayRef) -> bool:
    """Whether a file is numbers and nothing else, so that there is nothing to choose or to point to."""
    return given.columns is None and not (table.names or table.text or table.lines)


class _Values:
    """A sample's `values`, with their shape checked against the points' `leading` axes."""

    def __init__(self, sample: Sample, leading: tuple[int, ...], files: Files, prefix: str) -> None:
        self.sample, self.leading, self.files, self.prefix = sample, leading, files, prefix
        self.field, given = f"{prefix}values", sample.values
        self.choice: ColumnChoice | None = None
        self.by_run = False
        """Whether there is a file with a row for each run, and not, say, one for each replication."""
        self.numbers: Floats | None = None
        """The values, unless their columns are still to be chosen."""
        if not isinstance(given, ArrayRef):
            self.numbers = np.asarray(given)
            check_shape(self.numbers.shape, leading, self.field)
            return
        table, parts = _open(given, files, prod(leading)), []
        if table.numbers.shape in (leading, (1, prod(leading))) and _is_bare(table, given):
            self.numbers = table.numbers
            return
        if len(table.rows) != prod(leading) and len(leading) > 1:
            table = table.with_rows(leading[0])
        for name, part in (("x", sample.x), ("noise", sample.noise), ("gradients", gradients_in(sample))):
            if isinstance(part, ArrayRef) and part.array == given.array and part.columns is None:
                raise InvalidRequest(f"{prefix}{name}: it is the file of the values; say which `columns`")
            parts.append(_chosen(part, table, prefix + name, given.array) or ())
        self.choice = ColumnChoice(table, self.field, _chosen(given, table, self.field), *parts)
        self.by_run = len(table.rows) == prod(leading)
        shape = table.numbers.shape
        if not self.by_run:  # A line of text among the rows says more than their number.
            table.take(self.choice.data, self.field, missing=True)
        check_shape(
            shape if self.by_run or len(shape) < 2 else (*shape[:-1], len(self.choice.data)),
            leading,
            self.field,
        )

    def locate(self, points: Callable[[], Floats], dimension: int, designed: bool) -> None:
        """Look for the points in the file. They are made only if it has columns that could be they."""
        if self.choice and self.by_run and not self.choice.x and self.choice.candidates(dimension):
            self.choice.locate(points(), designed)

    @property
    def has_points(self) -> bool:
        return bool(self.choice and self.choice.has_points)

    def own_order(self) -> Rows | None:
        """The order that the file's points or run numbers give."""
        if not self.choice or not self.by_run:
            return None
        if self.choice.runs.doubt and not self.has_points:
            raise InvalidRequest(f"{self.field}: {self.choice.runs.doubt}")
        return self.choice.order

    def beside(self, x: _Points, x_order: Rows | None, designed: bool) -> Rows | None:
        """The values' order, given that of `x`. If both have run numbers, those pair the rows."""
        if self.has_points:
            return self.own_order()
        if not self.choice or not self.by_run or self.choice.x:
            return x_order
        if x.numbered and self.choice.runs.places and not self.choice.runs.doubt:
            count = np.arange(prod(self.leading))
            partner = np.empty_like(count)
            partner[count if x.order is None else x.order] = (
                count if self.choice.order is None else self.choice.order
            )
            return partner if x_order is None else partner[x_order]
        if x_order is not None:
            return x_order
        if designed:
            return self.own_order()
        if self.choice.order is not None:
            raise InvalidRequest(
                f"{self.field}: the run numbers are out of order, and x has none to pair them with; "
                "put the points in the same file, or the run numbers in both"
            )
        return None

    def _gradients(self, outputs: int, dimension: int) -> Floats | None:
        """Row for row with the values as they were given."""
        given, field, rows = gradients_in(self.sample), f"{self.prefix}gradients", prod(self.leading)
        if given is None:
            return None
        if isinstance(given, ArrayRef):
            table, values = _open(given, self.files, rows), self.sample.values
            places = list(range(table.width))
            if not _is_bare(table, given):
                choice = ColumnChoice(table, field, _chosen(given, table, field))
                places, runs = choice.data, self.choice.runs if self.choice else RunNumbers()
                apart = not isinstance(values, ArrayRef) or values.array != given.array
                if apart and choice.runs.places and not np.array_equal(choice.order, runs.order):  # type: ignore[arg-type]
                    raise InvalidRequest(
                        f"{field}: its run numbers are in another order than the values; put both in one "
                        "file, or in the same order"
                    )
            given = _take(table, places, field, missing=True)
        if (
            given.shape[0] not in (rows, self.leading[0])
            or given.size != rows * outputs * dimension
            or (given.ndim == 3 and given.shape[-1] not in (dimension, outputs * dimension))
        ):
            each = f"{outputs} outputs × " * (outputs > 1)
            raise InvalidRequest(
                f"{field}: the shape is {given.shape}, not {rows} runs × {each}{dimension} inputs; "
                "a derivative that is not known is NaN, null or NA"
            )
        return np.asarray(given.reshape(rows, outputs, dimension))

    def arranged(self, order: Rows | None, failed_runs: bool, dimension: int) -> Arranged:
        if self.choice is None:
            numbers = np.asarray(self.numbers)
            check_finite(numbers, self.field, missing=failed_runs)
        else:
            numbers = _take(self.choice.table, self.choice.data, self.field, failed_runs)
        values = _as_rows(numbers, self.leading, self.field)
        if failed_runs and np.isnan(values[0]).any() and np.isnan(values).any(axis=1).all():
            hint = ", or choose the outputs with `columns`" * bool(self.choice)
            raise InvalidRequest(
                f"{self.field}: every run has failed: each row lacks a value; give some{hint}"
            )
        noise = noise_of(self.sample, values, self.leading, self.files, self.prefix)
        gradients = self._gradients(values.shape[1], dimension)
        if order is not None:
            values, noise = values[order], None if noise is None else noise[order]
            gradients = None if gradients is None else gradients[order]
        columns = self.choice.report() if self.choice else None
        return Arranged(np.ascontiguousarray(values), noise, columns, gradients)


def arrange_on_design(
    sample: Sample,
    shape: tuple[int, ...],
    points: Callable[[], Floats],
    files: Files,
    prefix: str,
    failed_runs: bool,
) -> Arranged:
    """The values in the order of a design's `points` (runs, dimension), which are made only if need be."""
    leading, dimension, field = shape[:-1], shape[-1], f"{prefix}x"
    values = _Values(sample, leading, files, prefix)
    if sample.x is None:
        values.locate(points, dimension, designed=True)
        return values.arranged(values.own_order(), failed_runs, dimension)
    x = _points(sample.x, files, field, dimension, prod(leading))
    numbers = _in_dimension(x.numbers, dimension, field)
    if len(numbers) != prod(leading):
        raise InvalidRequest(
            f"{field}: there are {len(numbers)} rows for {prod(leading)} points; give them all"
        )
    x_order = match_rows(numbers, points(), field)
    values.locate(points, dimension, designed=True)
    return values.arranged(values.beside(x, x_order, designed=True), failed_runs, dimension)


def arrange_scattered(
    sample: Sample, files: Files, prefix: str, failed_runs: bool
) -> tuple[Floats, Arranged]:
    """Any points (runs, dimension), in the order given, and the values at them."""
    rows = len(sample.values) if isinstance(sample.values, np.ndarray) else None
    x = _points(sample.x, files, f"{prefix}x", None, rows)
    leading = x.numbers.shape[:-1] or x.numbers.shape
    points = np.ascontiguousarray(x.numbers.reshape(prod(leading), -1))
    values = _Values(sample, leading, files, prefix)
    values.locate(lambda: points, points.shape[1], designed=False)
    return points, values.arranged(values.beside(x, None, designed=False), failed_runs, points.shape[1])
