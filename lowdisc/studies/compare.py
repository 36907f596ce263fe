"""`study`: the public call, for the user's function or a built-in problem."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np

from lowdisc.common.keywords import spell_out, stated
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.integration.multilevel.rule import MultilevelRule
from lowdisc.model import Progress, no_progress
from lowdisc.observations.samples import Local, Source
from lowdisc.points.design import MEASURE_FIELDS, Design
from lowdisc.problems.models import AnyProblem
from lowdisc.studies.cost_requests import CostOptions, CostStudyRequest
from lowdisc.studies.costs import compare_costs, run_costs
from lowdisc.studies.functions import OwnFunction
from lowdisc.studies.keywords import StudyKeywords
from lowdisc.studies.requests import StudyRequest
from lowdisc.studies.results import Study
from lowdisc.studies.study import run


@spell_out
def study(
    problem: Callable[..., Any] | AnyProblem | Mapping[str, Any],
    *,
    progress: Progress = no_progress,
    **keywords: Unpack[StudyKeywords],
) -> Study:
    """The errors of several methods on your function or a built-in problem, and the rates at which they fall.

    Each curve is one method's error against n. With `tolerances`, it is against the cost, on a hierarchy of
    models as `multilevel` takes it.

    Args:
        problem: A function of points of shape (count, dimension), and with `tolerances` also of the level.
            Or a built-in problem, or its fields.
        dimension: The number of variables. Several, as for `n`, give curves against the dimension too.
        methods: Names, or objects with their options. By default `monte_carlo`, `lattice` and `sobol`; with
            `tolerances`, `multilevel_qmc`, `single_level_qmc` and `multilevel_mc`.
        n: A number, a list, or `{"from": …, "to": …}` in doublings. By default from 64 to 4096.
        cells: For the elliptic problem, in the same forms.
        replications: The independent runs over which an error is averaged: 16, or 8 with `tolerances`.
        seed: It fixes the points; by default 0.
        exact: The function's mean, if it is known. Otherwise an error is the spread of the estimates.
        b: `{"scale": …, "decay": …}`, a bound on each variable's effect, for which lattices are constructed.
        periodic: Whether the function is periodic.
        measure, lower, upper, construction, inputs, correlation: The function's variables, as in `Design`.
        tolerances: Those at which a hierarchy is estimated.
        coarsest, cost, max_level, coupled: With `tolerances`, as for `multilevel`.
        device: Where a built-in problem is computed; by default `cpu`.
        progress: Called with the fraction done. It cancels the work by raising.

    Example:
        >>> found = study(lambda x: np.exp(x.sum(axis=1)), dimension=2, methods=["monte_carlo", "sobol"])
        >>> [round(2 * curve.rate) / 2 for curve in found.curves]
        [0.5, 1.5]
    """
    given = stated(**keywords)
    if callable(problem):
        return study_function(problem, given, Local(), progress)
    given = {"device": "cpu", **given, "problem": problem}
    if "tolerances" in given:
        return run_costs(parse(CostStudyRequest, given), progress)
    return run(parse(StudyRequest, given), progress=progress)


def study_function(
    function: Callable[..., Any], keywords: Mapping[str, Any], source: Source, progress: Progress
) -> Study:
    """The study of a function, on the CPU, with generators from `source`."""
    given: dict[str, Any] = {**keywords, "device": "cpu"}

    def taken(*names: str) -> dict[str, Any]:
        return {name: given.pop(name) for name in names if name in given}

    if "tolerances" in given:
        options = parse(CostOptions, taken(*CostOptions.model_fields))
        return compare_costs(options, given, MultilevelRule(**given, abs_tol=1).evaluator(function), progress)
    measure = parse(Design, taken(*MEASURE_FIELDS) | {"generator": "iid", "n": 1, "seed": 0})
    own = parse(OwnFunction, taken("exact", "b", "periodic") | {"function": function, "measure": measure})
    request = parse(StudyRequest, stated(dimension=measure.dimension) | given | {"problem": own})
    dimensions = request.sizes()["dimension"]
    width = own(np.full((1, dimensions[-1]), 0.4)).shape[1]
    if own.integral is not None and (width > 1 or len(dimensions) > 1):
        raise InvalidRequest(
            "exact: it is one number, so it serves one output in one dimension; leave it out"
        )
    return run(
        request.model_copy(update={"problem": own.model_copy(update={"width": width})}), source, progress
    )
