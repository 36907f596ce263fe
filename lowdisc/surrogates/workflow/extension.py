"""Where the runs of an extension lie: on the design's next rows, or at other points."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.domain import Domain
from lowdisc.observations.named_columns import points_among
from lowdisc.observations.samples import Source, gather_on, read_points
from lowdisc.observations.upload import Upload
from lowdisc.observations.values import ArrayRef, ProblemValues, Sample
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.methods import parse_request, request_type
from lowdisc.surrogates.model.designs import next_rows
from lowdisc.surrogates.model.queries import ExtendRequest, check_extensible
from lowdisc.surrogates.model.training_set import TrainingSet
from lowdisc.surrogates.requests import SurrogateRequest

_FEW_RUNS = 16
_CHANCE, _COARSEST_ROUNDING = 1e-6, 5e-3


def _agree_closely(x: Floats, points: PointSet) -> bool:
    """Whether a few points lie nearer to the design's than chance would put them.

    Matching allows for coarse rounding, under which a few points at 0.5 or 1 could pass for any.
    """
    own = np.asarray(points.array(), np.float64).reshape(x.shape)
    design = points.design
    span = np.subtract(design.upper, design.lower) if design.upper and design.lower else 1.0
    if inputs := design.input_set:
        span = Domain.of_inputs(inputs).scales.spreads
    tolerance = min(_COARSEST_ROUNDING, _CHANCE ** (1 / x.size))
    return bool((abs(np.sort(x, axis=0) - np.sort(own, axis=0)) <= tolerance * span).all())


def _counts_of_file(file: Upload, layers: int, outputs: int) -> Iterator[int]:
    """How many of the design's rows a file may be for, the likeliest first."""
    rows = len(file.rows)
    if (
        len(file.with_rows(rows + len(file.blanks)).rows) != rows
        or len(file.with_rows(rows - 1).rows) != rows
    ):
        raise InvalidRequest(
            "count: the file's empty lines may be failed runs, or its first row a header; "
            "say how many runs it has"
        )
    yield max(1, rows // layers)
    if rows == layers:  # Each replication's values in one line.
        yield max(1, file.width // outputs)


def _as_one_row(values: Any) -> Any:
    """The outputs of a single run may come as a flat list."""
    return values[None] if isinstance(values, np.ndarray) and values.ndim == 1 else values


def _on_next_rows(
    earlier: TrainingSet, extension: ExtendRequest, count: int, source: Source
) -> tuple[ResolvedDesign, PointSet]:
    """The design's next rows, or `InvalidRequest` if the extension's values are not at them."""
    rows = next_rows(earlier.design, earlier.generator, count)
    assert earlier.generator is not None
    points = PointSet(earlier.generator, rows)
    values = _as_one_row(extension.values) if rows.shape[:-1] == (1,) else extension.values
    sample = Sample(design=rows, values=values, x=extension.x, noise=extension.noise)
    failed_runs = request_type(earlier.options.method).takes_failed_runs
    earlier.check_outputs(gather_on(points, sample, source, failed_runs=failed_runs).values.shape[1])
    return rows, points


def _rows_of_points(earlier: TrainingSet, extension: ExtendRequest, source: Source) -> ResolvedDesign | None:
    assert earlier.design is not None
    assert extension.x is not None
    x = read_points(extension.x, earlier.design.dimension, source, inputs=earlier.inputs)
    count = max(1, len(x) // (earlier.design.replications or 1))
    try:
        rows, points = _on_next_rows(earlier, extension, count, source)
    except InvalidRequest as mismatch:
        try:
            earlier.options.estimate_cost(earlier.shape.grown(len(x)))
        except InvalidRequest:
            raise mismatch from None  # The method takes no other points, so this is what the user must mend.
        return None
    return rows if len(x) >= _FEW_RUNS or _agree_closely(x, points) else None


def _new_rows(earlier: TrainingSet, extension: ExtendRequest, source: Source) -> ResolvedDesign | None:
    """The design of the new runs, or None if they are at other points."""
    values, by_count = extension.values, extension.count is not None
    if isinstance(values, ProblemValues) or by_count or (earlier.design is None and extension.x is None):
        return next_rows(earlier.design, earlier.generator, extension.count)
    if earlier.design is None:
        return None
    if extension.x is not None:
        return _rows_of_points(earlier, extension, source)
    layers, outputs = earlier.design.replications or 1, earlier.values.shape[1]
    if not isinstance(values, ArrayRef):
        return _on_next_rows(earlier, extension, max(1, values.size // (layers * outputs)), source)[0]
    with suppress(InvalidRequest):  # Whatever can be read as a doubling is one.
        return _on_next_rows(earlier, extension, earlier.design.count, source)[0]
    refusals = []
    for count in _counts_of_file(source.array(values.array), layers, outputs):
        try:
            return _on_next_rows(earlier, extension, count, source)[0]
        except InvalidRequest as refusal:
            refusals.append(refusal)
    raise refusals[0]


def extension_request(earlier: TrainingSet, extension: ExtendRequest, source: Source) -> SurrogateRequest:
    """A request with the earlier options, whose sample is the new runs alone."""
    check_extensible(earlier.beside)
    if extension.x is None and extension.count is None:
        among = points_among(extension.values, earlier.inputs, source.array, "values")
        extension = extension.model_copy(update={"x": among})
    design, x, values = _new_rows(earlier, extension, source), extension.x, extension.values
    if design is None and isinstance(x, np.ndarray):  # One point may come as a flat list.
        x = read_points(x, earlier.x.shape[1], source)
    single = design.shape[:-1] == (1,) if design else isinstance(x, np.ndarray) and len(x) == 1
    values = _as_one_row(values) if single else values
    sample = {"design": design, "values": values, "x": x, "noise": extension.noise}
    sample |= dict(earlier.inputs) if earlier.inputs and design is None else {}
    validation = {"validation": earlier.validation} if earlier.validation else {}
    return parse_request(dict(earlier.options) | sample | validation | {"device": extension.device})
