"""Multilevel estimates of Python functions and of built-in problems."""

from collections.abc import Mapping
from typing import Any, Unpack

from lowdisc.common.keywords import spell_out, stated
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.integration.multilevel.problems import ProblemLevels
from lowdisc.integration.multilevel.requests import LevelFunction, MultilevelKeywords, MultilevelRequest
from lowdisc.integration.multilevel.results import Multilevel
from lowdisc.integration.multilevel.rule import MultilevelRule
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Progress, no_progress
from lowdisc.problems.models import AnyProblem

ALGORITHM_VERSION = 1
"""Raised when a fix changes results, so that stored ones are not reused."""


@spell_out
def multilevel(
    model: LevelFunction | AnyProblem | Mapping[str, Any],
    *,
    progress: Progress = no_progress,
    **keywords: Unpack[MultilevelKeywords],
) -> Multilevel:
    """The expected value of a model in the limit of ever finer meshes, mostly from runs on coarse ones.

    It chooses the levels and the points on each, until the sampling error and the bias together meet the
    tolerance. `MultilevelRule` does the same by ask and tell.

    Args:
        model: A function `model(x, level)` that takes points of shape (count, dimension) and a level from 0,
            and returns (count,) or (count, outputs). Or the `elliptic` or `asian` problem, or its fields.
        dimension: The number of variables: one number, or a list or a function by level. The coarser level
            of a correction gets the first columns of the finer one's points.
        abs_tol: The half-width that is wanted, bias included.
        rel_tol: The same, relative to the mean. Each output must meet one of the two.
        cost: Of one run, in any unit: a list or a function by level, or the factor from each level to the
            next. By default that factor is 4.
        min_level: The levels up to this one are always run; by default 2. Raise it if the coarse meshes
            miss a feature altogether.
        max_level: The finest level that may be run. By default the last in the lists, or else 10.
        finest_is_exact: Estimate the mean on `max_level` itself, which has no bias, in place of the limit.
        coupled: The function returns a tuple (fine, coarse), of the values on its level and on the one below
            for the same random input. On level 0 the second is not used.
        confidence: Of the interval; by default 0.95.
        seed: It fixes the points; by default 0.
        replications: From 8, the default, to 1024.
        min_n: The points of a replication with which a fine level starts; by default 2.
        max_n: The most on any level; by default 2^20.
        max_cost: The budget, in the units of `cost`.
        generator: By default `sobol`. Any that can double; a lattice gets the tent transform.
        measure: The variables' distribution, as in `Design`; by default `uniform`.
        lower: For `uniform`: one number, or one for each dimension. By default 0.
        upper: Likewise. By default 1.
        construction: For `brownian`.
        inputs: Named inputs with their distributions, as in `Design`, in place of `dimension` and `measure`.
        correlation: Spearman's, of the `inputs`.
        device: Where to compute, by default `cpu`. With `gpu`, a function gets CuPy arrays.
        coarsest: For a built-in problem, the cells along a side or the dates on level 0; by default 4.
        batch: The most points that a function gets in one call.
        progress: Called with a rough fraction done. It cancels the work by raising.

    Returns:
        The estimate, its interval and the levels. If `converged` is false, `notes` say what stood in the way.

    Raises:
        InvalidRequest: For bad options, or for a value that is missing or infinite, whose level it names.

    Example:
        >>> def euler(x, level):  # u′ = x u from 0 to 1, in 2^level steps
        ...     return (1 + x[:, 0] / 2**level) ** 2**level
        >>> result = multilevel(euler, dimension=1, abs_tol=1e-3, cost=2)
        >>> result.lower < 1.718282 < result.upper, result.converged
        (True, True)
    """
    given = stated(**keywords)
    if not callable(model):
        return compute(parse(MultilevelRequest, {"device": "cpu", **given, "problem": model}), progress)
    if "coarsest" in given:
        raise InvalidRequest("coarsest: it is for a built-in problem; a function has its own level 0")
    batch = given.pop("batch", None)
    if given.get("device") == "auto":  # A function may not take CuPy's arrays.
        given["device"] = "cpu"
    return MultilevelRule(**given).run(model, progress, batch=batch)


def compute(
    request: MultilevelRequest, progress: Progress = no_progress, checkpoints: Checkpoints = NO_CHECKPOINTS
) -> Multilevel:
    """The answer to a request. It goes on from what `checkpoints` holds, and saves its state there."""
    levels, saved = ProblemLevels(request), checkpoints.load()
    rule = MultilevelRule.from_arrays(saved, device=request.device) if saved else None
    return (rule or MultilevelRule(**levels.keywords())).drive(levels, progress, checkpoints)
