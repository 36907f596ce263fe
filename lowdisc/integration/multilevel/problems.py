"""The built-in problems as hierarchies: each level doubles the cells along a side, or the dates."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from lowdisc.backend import Array, Backend
from lowdisc.errors import PastLimit
from lowdisc.integration.multilevel.requests import MAX_LEVEL, MultilevelGoal, MultilevelRequest
from lowdisc.integration.multilevel.rule import Pair
from lowdisc.model import Progress
from lowdisc.points.batches import batch_rows, sweep
from lowdisc.points.brownian import make_path
from lowdisc.points.point_set import PointSet
from lowdisc.problems.functions import asian_payoff, make_function, variables
from lowdisc.problems.models import MAX_CELLS, MAX_MODE_VALUES, AnyProblem, Asian, Elliptic

MAX_DATES = 1 << 14


class ProblemLevels:
    """The levels of a request's problem, up to the finest within the problem's limits.

    Attributes:
        problems: The problem on each level.
        dimensions: Its variables there.
    """

    def __init__(self, request: MultilevelRequest) -> None:
        self._request, problem, terms = request, request.problem, request.dimension
        self.problems: list[AnyProblem] = []
        self.dimensions: list[int] = []
        last = MAX_LEVEL if request.max_level is None else request.max_level
        for level in range(min(last + 1, len(terms)) if isinstance(terms, tuple) else last + 1):
            size = request.coarsest << level
            dimension = terms[level] if isinstance(terms, tuple) else terms or size
            if isinstance(problem, Elliptic):
                problem = problem.model_copy(update={"cells": size})
                fits = size <= MAX_CELLS[problem.space_dimension]
                fits &= dimension * problem.elements <= MAX_MODE_VALUES
            else:
                fits = size <= MAX_DATES
            if not fits and (request.max_level is not None or level < 3):
                raise PastLimit(
                    f"max_level, coarsest: level {level}, of size {size} with {dimension} variables, is "
                    f"past the limits of the {problem.name} problem; take fewer or coarser levels"
                )
            if not fits:
                break
            self.problems.append(problem)
            self.dimensions.append(dimension)
        self._function = lru_cache(None)(self._function_on)

    def keywords(self) -> dict[str, Any]:
        """Those of the `MultilevelRule`. A solve on level 0 costs 1."""
        request = self._request
        costs = [problem.cost(size) for problem, size in zip(self.problems, self.dimensions, strict=True)]
        return {name: getattr(request, name) for name in MultilevelGoal.model_fields} | {
            "dimension": self.dimensions,
            "cost": [cost / costs[0] for cost in costs],
            "coupled": isinstance(request.problem, Asian),
            "known_constant": bool(request.problem.fixed_outputs()),
            "device": request.device,
        }

    def _function_on(self, level: int, backend: Backend) -> Callable[[Array], Array]:
        """Of the problem's variables; for the Asian option, of its Brownian path."""
        problem, dimension = self.problems[level], self.dimensions[level]
        if isinstance(problem, Asian):
            return asian_payoff(problem, dimension, backend)
        return make_function(problem, dimension, backend).at

    def __call__(self, level: int, points: PointSet, paired: bool, progress: Progress) -> Pair:
        """The values at the points, on all cores. It is a `rule.Evaluator`."""
        problem, dimension, backend = self.problems[level], self.dimensions[level], points.backend
        xp, fine = backend.xp, self._function(level, backend)
        coarse = self._function(level - 1, backend) if paired else None
        path = make_path(backend, dimension, problem.construction) if isinstance(problem, Asian) else None
        shared = slice(1, None, 2) if path else slice(self.dimensions[level - 1])

        def visit(unit: Array) -> Array:
            y = variables(backend, problem.law, unit.reshape(-1, dimension))
            if path:
                normals, y = y, xp.empty_like(y)
                path.apply(y, normals)
            below = [coarse(y[:, shared].copy())] if coarse else []
            return xp.stack([fine(y), *below], axis=1)

        rows = batch_rows(backend, dimension, 2 * problem.cost(dimension))
        values = xp.concatenate([found for _, found in sweep(points, rows, visit, progress)])
        return values[:, :1], values[:, 1:] if paired else None
