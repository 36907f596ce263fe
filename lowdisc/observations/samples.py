"""From a request's design and values to arrays in the design's row order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any, Protocol, cast

import numpy as np

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest, NotFound
from lowdisc.model import Model, Progress, no_progress
from lowdisc.observations.matching import are_points, find_points, is_index, match_rows
from lowdisc.observations.observations import Observations
from lowdisc.observations.values import ArrayRef, Given, ProblemValues, Sample, Upload, check_finite
from lowdisc.points.builtin import builtin
from lowdisc.points.design import AnyGenerator, ResolvedDesign
from lowdisc.points.generate import PointSet
from lowdisc.problems.evaluate import evaluate


class Source(Protocol):
    """Where the generators and arrays that a request names are found."""

    def generator(self, id_: str) -> AnyGenerator: ...

    def array(self, id_: str) -> Upload: ...


@dataclass(frozen=True)
class Local:
    """A `Source` without the service: the built-in generators, and what is given here."""

    generators: Mapping[str, AnyGenerator] = field(default_factory=dict)
    arrays: Mapping[str, Upload] = field(default_factory=dict)

    def generator(self, id_: str) -> AnyGenerator:
        return self.generators.get(id_) or builtin(id_)

    def array(self, id_: str) -> Upload:
        if id_ not in self.arrays:
            raise NotFound(f"array: {id_!r} is known only to a service; pass the numbers themselves")
        return self.arrays[id_]


def localize(fields: dict[str, Any]) -> tuple[dict[str, Any], Local]:
    """The fields with a name in place of each generator and file among them, and where to find those."""
    generators: dict[str, AnyGenerator] = {}
    arrays: dict[str, Upload] = {}

    def named(key: str, value: Any) -> Any:
        name = f"given-{len(generators) + len(arrays)}"
        if key == "generator" and isinstance(value, Model):
            generators[name] = cast(AnyGenerator, value)
            return name
        if isinstance(value, Upload):
            name = next((known for known, upload in arrays.items() if upload is value), name)
            arrays[name] = value
            return name if key == "array" else {"array": name}
        return {k: named(k, v) for k, v in value.items()} if isinstance(value, dict) else value

    return named("", fields), Local(generators, arrays)


def _numbers(given: Given, source: Source, name: str) -> tuple[Floats, bool]:
    """The numbers, and whether they are a whole file, which may have more columns than are wanted."""
    if not isinstance(given, ArrayRef):
        return given, False
    upload = source.array(given.array)
    if given.columns is None:
        return upload.numbers, True
    numbers = upload.numbers[:, None] if upload.numbers.ndim == 1 else upload.numbers
    places: dict[int | str, int] = {i: i for i in range(numbers.shape[-1])}
    places |= {header: i for i, header in enumerate(upload.names or ())}
    for column in given.columns:
        if column not in places:
            headers = f", named {', '.join(upload.names[:20])}" if upload.names else ""
            raise InvalidRequest(
                f"{name}.columns: there is no {column!r}; the array has columns 0 to {numbers.shape[-1] - 1}"
                + headers
            )
    return numbers[..., [places[column] for column in given.columns]], False


def _as_rows(numbers: Floats, design: ResolvedDesign, name: str) -> Floats:
    """One row for each point. Replications may lie one below the other, as in the design's CSV."""
    leading = design.shape[:-1]
    rows = prod(leading)
    if numbers.shape[: len(leading)] == leading and numbers.ndim <= len(leading) + 1:
        return numbers.reshape(rows, -1)
    if (numbers.shape[0] == rows and numbers.ndim <= 2) or numbers.shape == (1, rows):
        return numbers.reshape(rows, -1)
    if len(leading) == 1 and numbers.ndim <= 2:
        remedy = "give one row for each point"
        if numbers.shape[-1] == rows:
            remedy += ": this array seems to be transposed"
        elif len(numbers) < rows:
            remedy += f": row {len(numbers)} (counting from 0) is the first that is missing"
        raise InvalidRequest(f"{name}: there are {len(numbers)} rows for {rows} points; {remedy}")
    raise InvalidRequest(f"{name}: the shape is {numbers.shape}, but this design needs {leading} [× columns]")


def read_points(given: Given, dimension: int, source: Source, name: str = "x") -> Floats:
    """Any points, of shape (count, dimension), without the index column that a file may have."""
    numbers, whole = _numbers(given, source, name)
    if whole and numbers.shape[1:] == (dimension + 1,) and is_index(numbers[:, 0]):
        numbers = numbers[:, 1:]
    if numbers.ndim == 1 and dimension in (1, len(numbers)):
        return numbers.reshape(-1, dimension)
    if numbers.ndim == 1 or numbers.shape[-1] != dimension:
        raise InvalidRequest(
            f"{name}: the shape is {numbers.shape}, but each row must be a point with {dimension} coordinates"
        )
    return numbers.reshape(-1, dimension)


def _check_values(table: Floats, name: str, failed_runs: bool) -> None:
    check_finite(table[:, 0] if table.shape[1] == 1 else table, name, missing=failed_runs)
    if failed_runs and np.isnan(table).any(axis=1).all():
        raise InvalidRequest(f"{name}: every run has failed, as each row lacks a value")


def _noise(sample: Sample, values: Floats, source: Source, prefix: str) -> Floats | None:
    if sample.noise is None or isinstance(sample.noise, float):
        return None if sample.noise is None else np.full(values.shape, sample.noise)
    noise = _numbers(sample.noise, source, f"{prefix}noise")[0]
    if noise.size not in (len(values), values.size):
        raise InvalidRequest(f"{prefix}noise: there are {noise.size} variances for {len(values)} runs")
    noise = np.where(np.isnan(values), 0, noise.reshape(len(values), -1))
    if not (noise >= 0).all():
        raise InvalidRequest(f"{prefix}noise: row {(noise >= 0).all(axis=1).argmin()} is no variance")
    return noise


def arrange(sample: Sample, points: PointSet, source: Source, prefix: str = "") -> Floats:
    """The values that the user gave, checked against the design, in the shape (layers, count, outputs)."""
    return gather_on(points, sample, source, prefix).layers


def gather_on(
    points: PointSet, sample: Sample, source: Source, prefix: str = "", *, failed_runs: bool = False
) -> Observations:
    """The values that the user gave, checked against the design's points and put in their order."""
    design, name = points.design, f"{prefix}values"
    numbers, whole = _numbers(sample.values, source, name)
    if whole and numbers.ndim <= 2 and len(numbers) == prod(design.shape[:-1]) + 1:
        # The header that pandas gives to columns without names.
        numbers = numbers[int(np.array_equal(numbers[:1].ravel(), np.arange(numbers[0].size))) :]
    table, dimension = _as_rows(numbers, design, name), design.dimension
    indexed = whole and table.shape[1] > 1 and is_index(table[:, 0])
    shuffled = indexed and bool((np.diff(table[:, 0]) != 1).any())
    table = table[:, int(indexed) :]
    spare = table.shape[1] - dimension if whole else -1
    x, x_name = None, f"{prefix}x"
    if spare >= 0 or sample.x is not None:
        ours = np.asarray(points.backend.to_host(points.array()), np.float64).reshape(-1, dimension)
    if spare == 0 and are_points(table, ours):
        raise InvalidRequest(
            f"{name}: the file holds the design's points and nothing else; add your function's values, "
            "or, if these are they, choose them with `columns`"
        )
    if spare > 0 and (columns := find_points(table, ours)):
        x, table = table[:, columns], np.delete(table, columns, axis=1)
        x_name = (
            f"{name} (its columns {str(columns)[:60]} are taken for the points; `columns` overrides that)"
        )
    if sample.x is not None:
        x, x_name = read_points(sample.x, dimension, source, f"{prefix}x"), f"{prefix}x"
        if len(x) != len(table):
            raise InvalidRequest(f"{x_name}: there are {len(x)} rows for {len(table)} points; give them all")
    _check_values(table, name, failed_runs)
    noise = _noise(sample, table, source, prefix)
    if x is not None:
        if (order := match_rows(x, ours, x_name)) is not None:
            table, noise = table[order], None if noise is None else noise[order]
    elif shuffled:
        raise InvalidRequest(
            f"{name}: the first column looks like an index that is out of order; sort the rows by it, "
            "include the points, or choose the values with `columns`"
        )
    return Observations.on_design(points, np.ascontiguousarray(table), noise)


def gather(
    sample: Sample,
    source: Source,
    backend: Backend,
    progress: Progress = no_progress,
    prefix: str = "",
    *,
    failed_runs: bool = False,
) -> Observations:
    """The sample's points and values. `prefix` is its place in the request, for messages."""
    if sample.design is None:
        x, values = (_numbers(given, source, prefix + "values")[0] for given in (sample.x, sample.values))
        x, values = x.reshape(len(x), -1), values.reshape(len(values), -1)
        if len(x) != len(values):
            raise InvalidRequest(f"{prefix}x: there are {len(x)} points for {len(values)} rows of values")
        _check_values(values, f"{prefix}values", failed_runs)
        return Observations.scattered(x, values, backend, _noise(sample, values, source, prefix))
    points = PointSet(source.generator(sample.design.generator), sample.design, backend)
    if not isinstance(sample.values, ProblemValues):
        return gather_on(points, sample, source, prefix, failed_runs=failed_runs)
    values = backend.to_host(evaluate(sample.values.problem, points, progress))
    values = values.reshape(prod(points.design.shape[:-1]), -1)
    return Observations.on_design(points, values, _noise(sample, values, source, prefix))
