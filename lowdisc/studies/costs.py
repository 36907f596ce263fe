"""Cost against true error: multilevel QMC beside single-level QMC and multilevel Monte Carlo."""

import time
from itertools import product
from typing import Any

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.common.keywords import stated
from lowdisc.integration.multilevel.problems import ProblemLevels
from lowdisc.integration.multilevel.results import Multilevel
from lowdisc.integration.multilevel.rule import Evaluator, MultilevelRule, fixed
from lowdisc.model import Progress, no_progress
from lowdisc.studies.cost_requests import REFERENCE_FACTOR, CostOptions, CostStudyRequest
from lowdisc.studies.results import Curve, Measurement, Study
from lowdisc.studies.study import fitted_rate

_Outcome = tuple[Floats, float, bool]
"""An estimate, its cost in solves on level 0, and whether it met the tolerance."""


class _Runner:
    """Runs each method on one hierarchy, given the keywords of its rule and its evaluator."""

    def __init__(self, keywords: dict[str, Any], evaluate: Evaluator) -> None:
        self._keywords, self._evaluate = keywords, evaluate
        self._hierarchy = MultilevelRule(**keywords | stated(abs_tol=1)).hierarchy

    def estimate(self, progress: Progress, evaluate: Evaluator | None = None, **more: Any) -> Multilevel:
        return MultilevelRule(**self._keywords | more).drive(evaluate or self._evaluate, progress)

    def one_level(self, reference: Multilevel, tolerance: float) -> dict[str, Any]:
        """The keywords for the coarsest single level whose bias, by the reference, is half the tolerance."""
        means = [np.atleast_1d(level.mean) for level in reference.levels]
        level, bias = len(means) - 1, np.atleast_1d(reference.extrapolation)
        while level > reference.coarsest_level and np.abs(bias := bias + means[level]).max() <= tolerance / 2:
            level -= 1
        return {
            "evaluate": lambda _, *rest: self._evaluate(level, *rest),
            "dimension": self._hierarchy.dimensions[level],
            "cost": [self._hierarchy.costs[level]],
            "max_level": 0,
            "min_level": 2,
            "finest_is_exact": True,
            "abs_tol": tolerance / 2,
        }

    def outcome(self, progress: Progress, **more: Any) -> _Outcome:
        found = self.estimate(progress, **more)
        return np.atleast_1d(found.estimate), found.cost / self._hierarchy.costs[0], found.converged


def compare_costs(
    options: CostOptions, keywords: dict[str, Any], evaluate: Evaluator, progress: Progress = no_progress
) -> Study:
    """The study of a hierarchy, given the keywords of its `MultilevelRule` and its evaluator."""
    runner, tolerances = _Runner(keywords, evaluate), sorted(set(options.tolerances), reverse=True)
    methods, first_seed = list(dict.fromkeys(options.methods)), options.seed << 16
    least = tolerances[-1] / (REFERENCE_FACTOR if options.exact is None else 1)
    reference = runner.estimate(fixed(progress, 0), abs_tol=least, seed=first_seed)
    truth = np.atleast_1d(reference.estimate if options.exact is None else options.exact)
    doubt = float(np.max(np.subtract(reference.upper, reference.lower)) / 2) * (options.exact is None)
    found: dict[str, list[tuple[int, Measurement]]] = {method: [] for method in methods}
    for done, (tolerance, method) in enumerate(product(tolerances, methods)):
        more: dict[str, Any] = {"abs_tol": tolerance} | (
            {"generator": "iid"} if method == "multilevel_mc" else {}
        )
        more |= runner.one_level(reference, tolerance) if method == "single_level_qmc" else {}
        report, begun = fixed(progress, done / len(tolerances) / len(methods)), time.perf_counter()
        runs = [runner.outcome(report, seed=first_seed + 1 + r, **more) for r in range(options.replications)]
        estimates, costs, met = map(np.array, zip(*runs, strict=True))
        one = Measurement(
            error=np.sqrt(np.mean((estimates - truth) ** 2)),
            size=np.abs(truth).max(),
            seconds=time.perf_counter() - begun,
            details={"tolerance": tolerance, "converged": met.mean(), "reference_error": doubt},
        )
        found[method].append((max(1, round(costs.mean())), one))
    return Study(
        curves=tuple(_curve(method, points) for method, points in found.items()), exact=options.exact
    )


def _curve(method: str, points: list[tuple[int, Measurement]]) -> Curve:
    x, measured = zip(*points, strict=True)
    return Curve(
        label=method,
        method=method,
        quantity="integral",
        variable="cost",
        x=x,
        error=tuple(one.error for one in measured),
        seconds=tuple(one.seconds for one in measured),
        rate=fitted_rate(x, measured),
        details=tuple(one.details for one in measured),
    )


def run_costs(request: CostStudyRequest, progress: Progress = no_progress) -> Study:
    """The study of a built-in problem."""
    levels = ProblemLevels(request.levels())
    return compare_costs(request, levels.keywords(), levels, progress)
