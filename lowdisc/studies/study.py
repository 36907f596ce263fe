"""Running a study's cells, and making curves and rates of them."""

from collections.abc import Sequence
from statistics import linear_regression
from typing import Any

import numpy as np

from lowdisc.model import Progress, no_progress, part_of
from lowdisc.observations.samples import Local, Source
from lowdisc.studies import cells
from lowdisc.studies.cost import checked_cells
from lowdisc.studies.requests import Line, StudyRequest
from lowdisc.studies.results import Curve, Measurement, Split, Study

ALGORITHM_VERSION = 3
"""Raised when a fix changes results, so that stored ones are not reused."""

_ROUNDING = 1e-14


def fitted_rate(x: Sequence[int], found: Sequence[Measurement]) -> float | None:
    """The least-squares r of error ≈ c · x^−r, without the errors that are only rounding."""
    pairs = [(at, one.error) for at, one in zip(x, found, strict=True) if one.error > _ROUNDING * one.size]
    return -linear_regression(*np.log(pairs).T.tolist()).slope if len(dict(pairs)) > 1 else None


def assemble(request: StudyRequest, measurements: Sequence[Measurement | None]) -> Study:
    """The study, from the measurements of `request.all_cells()` in that order. It leaves out each None."""
    by_cell = {cell.key: one for cell, one in zip(request.all_cells(), measurements, strict=True) if one}

    def curve(line: Line) -> Curve:
        found, first = (
            [by_cell[cell.key] for cell in line.cells.values()],
            line.cells[min(line.cells)],
        )
        return Curve(
            label=line.label,
            method=first.method.method if first.method else None,
            quantity=first.quantity,
            variable=line.variable,
            x=tuple(line.cells),
            error=tuple(one.error for one in found),
            seconds=tuple(one.seconds for one in found),
            rate=fitted_rate(list(line.cells), found),
            details=tuple(one.details for one in found),
        )

    lines = (
        line._replace(cells={x: cell for x, cell in line.cells.items() if cell.key in by_cell})
        for line in request.lines()
    )
    curves = [curve(line) for line in lines if line.cells]
    parts: dict[str, Any] = {one.quantity: one.error[-1] for one in curves if one.method is None}
    quadrature = {one.label: one.error[-1] for one in curves if one.quantity == "integral"}
    return Study(
        curves=tuple(one for one in curves if one.method or len(one.x) > 1),
        exact=request.problem.exact(request.sizes()["dimension"][-1]),
        split=Split(**parts, quadrature=quadrature)
        if "finite_elements" in parts and all(measurements)
        else None,
    )


def run(request: StudyRequest, source: Source | None = None, progress: Progress = no_progress) -> Study:
    """Measure every cell, one after another."""
    checked = checked_cells(request, source or Local())
    work = np.cumsum([0, *(needs.seconds for _, needs in checked)])
    measurements = [
        cells.measure(cell, source, part_of(progress, work[i] / work[-1], work[i + 1] / work[-1]))
        for i, (cell, _) in enumerate(checked)
    ]
    return assemble(request, measurements)
