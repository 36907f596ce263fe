"""The phrases of which the jobs' descriptions are made. They are for people, and their wording may change."""

from lowdisc.observations.values import ProblemValues, Sample
from lowdisc.problems.models import BaseProblem, Elliptic

STOPPED = "The tolerance is not met: the job was stopped at the service's time limit."
"""The note on what such a job had found."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def short(id_or_name: str) -> str:
    """An id as the lists show it. A built-in generator's is its name."""
    return id_or_name[:8] if len(id_or_name) == 32 else id_or_name


def of_problem(problem: BaseProblem) -> str:
    if isinstance(problem, Elliptic):
        return f"elliptic on {' × '.join([str(problem.cells)] * problem.space_dimension)} cells"
    return problem.name


def of_sample(sample: Sample, runs: int, dimension: int, outputs: int) -> str:
    problem = [of_problem(sample.values.problem)] if isinstance(sample.values, ProblemValues) else []
    several = [counted(outputs, "output")] if outputs > 1 else []
    return ", ".join([*problem, counted(runs, "run"), f"dimension {dimension:,}", *several])


def of_tolerance(absolute: object, relative: object) -> str:
    given = [(name, one) for name, one in (("abs_tol", absolute), ("rel_tol", relative)) if one]
    return "to " + " or ".join(
        f"{name} {one:g}" if isinstance(one, float) else f"{name} by output" for name, one in given
    )
