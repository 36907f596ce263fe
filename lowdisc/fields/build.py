"""From a covariance and a mesh to a random field."""

from math import prod
from os import PathLike
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from lowdisc.common.arrays import Floats
from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.common.keywords import spell_out, stated
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.fields.circulant import circulant
from lowdisc.fields.field import RandomField, checked_points
from lowdisc.fields.karhunen_loeve import centre_count, karhunen_loeve
from lowdisc.fields.quadrature import estimate_weights
from lowdisc.fields.requests import DEFAULT_KEEP, MAX_EMBEDDING, FieldKeywords, FieldOptions, FieldRequest
from lowdisc.formats.value_files import open_files
from lowdisc.model import Progress, no_progress
from lowdisc.observations.columns import ColumnChoice
from lowdisc.observations.samples import Source, localize
from lowdisc.observations.values import ArrayRef, Given

ALGORITHM_VERSION = 1
"""Raised when a fix changes results, so that stored ones are not reused."""

# About how many correlation lengths the side of a non-negative circulant embedding spans.
_PADDED_LENGTHS = 30
_USUAL_MODES = 64


@spell_out
def random_field(
    points: ArrayLike | str | PathLike[str] | None = None,
    *,
    progress: Progress = no_progress,
    **keywords: Unpack[FieldKeywords],
) -> RandomField:
    """A random field with a given covariance, as a function of variables in order of importance.

    On any points it has their Karhunen–Loève modes, and on a regular grid those of a circulant embedding.

    Args:
        points: The mesh's nodes or cell centres, of shape (count,) or (count, 1 to 3), or a file of them.
        length: The correlation length ℓ: one number, or one for each axis.
        covariance: `matern` (the default), `exponential`, which is exp(−r/ℓ), or `gaussian`, exp(−r²/2ℓ²).
        smoothness: Matérn's ν, from 0.1 to 30; by default 1.5. The distance enters as √(2ν) r/ℓ.
        variance: At each point, by default 1; for the lognormal model, of the logarithm.
        model: `lognormal` (the default), `normal`, `affine` or `periodic`; see `RandomField`.
        mean: By default 1 for `affine` and `periodic`, and else 0; for `lognormal`, of the logarithm.
        modes: The most modes.
        keep: Take the fewest modes that keep this share of the variance. Given neither, it is 0.95, and a
            circulant embedding keeps all.
        weights: The length, area or volume that each point stands for. By default it is estimated.
        grid: In place of `points`, the numbers of points along the 1 to 3 axes of a regular grid.
        extent: The grid runs from 0 to this along each axis, both ends included; by default 1.
        method: `karhunen_loeve`, or on a grid `circulant`, which is its default.
        progress: Called with the fraction done. It cancels the work by raising.

    Raises:
        InvalidRequest: For bad options, or if an affine or periodic field could reach 0.

    Example:
        >>> field = random_field(np.linspace(0, 1, 200), length=0.3, keep=0.99)
        >>> field.dimension, field.b[:3].round(2).tolist()
        (7, [0.87, 0.66, 0.48])
        >>> field(np.full((10, 7), 0.5)).shape
        (10, 200)
    """
    given = stated(points=points, **keywords)
    for name in given.keys() & {"points", "weights"}:
        given[name] = open_files({"x": given[name]})["x"]
    fields, source = localize(given)
    return compute(parse(FieldRequest, fields), source, progress)


def _numbers(given: Given, source: Source, name: str) -> Floats:
    """Those of a request, or a file's chosen columns; by default all but its node numbers and text."""
    if not isinstance(given, ArrayRef):
        return np.asarray(given)
    table = source.array(given.array)
    if given.columns is None and not (table.names or table.text or table.lines):
        return table.numbers
    chosen = table.places(given.columns, f"{name}.columns") if given.columns else None
    return table.take(ColumnChoice(table, name, chosen).data, name)


def read_mesh(request: FieldRequest, source: Source) -> tuple[Floats | None, Floats | None]:
    """The points and the weights that the request gives, checked."""
    if request.points is None:
        return None, None
    points = checked_points(_numbers(request.points, source, "points"))
    request.by_axis("length", points.shape[1])
    if request.weights is None:
        return points, None
    weights = _numbers(request.weights, source, "weights")
    if weights.shape not in ((len(points),), (len(points), 1)):
        raise InvalidRequest(f"weights: give one for each of the {len(points)} points, not {weights.shape}")
    if weights.min() < 0 or weights.max() == 0:
        raise InvalidRequest(
            f"weights: row {weights.argmin()} (counting from 0) is {weights.min():g}, but none may be "
            "negative, and some must be positive"
        )
    return points, weights.ravel()


def estimate_cost(options: FieldOptions, points: Floats | None) -> Cost:
    """Raises `PastLimit` if the field is too large. SciPy does the work, so a GPU would not help."""
    count = prod(options.grid or ()) if points is None else len(points)
    if options.circulant and options.grid:  # How far it must be padded shows only as it is.
        axes = len(options.grid)
        spans = np.divide(options.by_axis("length", axes), options.by_axis("extent", axes))
        padded = min(count * np.maximum(2, _PADDED_LENGTHS * spans).prod(), MAX_EMBEDDING)
        return Cost(1, 150 * padded * NANOSECOND, 56 * MAX_EMBEDDING)
    modes = options.most_modes(count)
    centres = min(centre_count(modes), count)
    memory = 8 * (3 * centres**2 + 3 * (modes + 16) * count) + (128 << 20)
    # How many modes keep a share of the variance shows only as they are found.
    likely = min(options.modes or _USUAL_MODES, modes)
    centres = min(centre_count(likely), count)
    return Cost(1, centres * (10 * count + 1.3 * centres * likely) * NANOSECOND, memory)


def compute(request: FieldRequest, source: Source, progress: Progress = no_progress) -> RandomField:
    """The answer to a request, whose arrays `source` has."""
    options, (points, weights), notes = request.options(), read_mesh(request, source), []
    estimate_cost(options, points)
    if options.circulant:
        embedded, lost = circulant(options, progress)
        if lost:
            notes.append(
                f"No embedding within {MAX_EMBEDDING:,} points is non-negative, so covariances are off by up "
                f"to {lost:.2g} of the variance. Long correlations suit method = karhunen_loeve."
            )
        field, keep = RandomField(options, embedded), options.keep
    else:
        if points is None:
            assert options.grid is not None
            ends = options.by_axis("extent", len(options.grid))
            axes = (np.linspace(0, end, count) for end, count in zip(ends, options.grid, strict=True))
            points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(ends))
        weights = estimate_weights(points) if weights is None else weights
        field = RandomField(options, karhunen_loeve(options, points, weights / weights.sum(), progress))
        keep = options.keep or (None if options.modes else DEFAULT_KEEP)
    if keep and field.variance_kept < keep - 1e-8:
        notes.append(
            f"The {field.dimension} modes keep {field.variance_kept:.6g} of the variance, not {keep:g}."
        )
    elif not keep and field.dimension < (options.modes or 0):
        notes.append(f"There are {field.dimension} modes, not {options.modes}: the others have no variance.")
    field.notes = tuple(notes)
    return field
