"""The values of a problem on a design, in batches."""

from math import prod
from typing import Any

from lowdisc.backend import Array, get_backend
from lowdisc.errors import PastLimit
from lowdisc.generators import builtin
from lowdisc.model import Device, Progress, no_progress
from lowdisc.points.batches import batch_rows, sweep
from lowdisc.points.design import Design
from lowdisc.points.point_set import BLOCK, PointSet
from lowdisc.problems.functions import make_function
from lowdisc.problems.models import AnyProblem, Asian, Elliptic, Keister


def evaluate(problem: AnyProblem, points: PointSet, progress: Progress = no_progress) -> Array:
    """The values on the backend of `points`, in the shape [replications ×] count [× outputs]."""
    design, backend = points.design, points.backend
    problem.check_design(design)
    tail = () if problem.outputs is None else (problem.outputs,)
    shape = (design.replications or 1, design.count, *tail)
    if prod(shape) > BLOCK << 7 and 8 * prod(shape) > backend.total_memory():
        raise PastLimit(
            f"design: the values take {8 * prod(shape)} bytes, and this device has "
            f"{backend.total_memory()}; take fewer points or outputs"
        )
    function, out = make_function(problem, design.dimension, backend), backend.xp.empty(shape)

    def visit(unit: Array) -> Array:
        values = function(unit.reshape(-1, design.dimension))
        return values.reshape(*unit.shape[:2], *tail)

    rows = batch_rows(backend, design.dimension + (problem.outputs or 0), problem.cost(design.dimension))
    for place, values in sweep(points, rows, visit, progress):
        out[place] = values
    return out.reshape(*design.shape[:-1], *tail)


def warm(device: Device = "cpu") -> None:
    """Load every kernel of the problems."""
    design = Design(generator="iid", n=2, dimension=2, seed=0)
    points = PointSet(builtin("iid"), design, get_backend(device))
    problems: list[Any] = [Keister(), Asian(), Elliptic(cells=2)]
    for problem in problems:
        evaluate(problem, points)
