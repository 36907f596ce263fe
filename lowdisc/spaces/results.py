"""What `evaluate` and `rank` return."""

from lowdisc.model import Model
from lowdisc.spaces.requests import EvaluateRequest, RankRequest


class Projection(Model):
    """A group of coordinates, and how good the points are when only those are kept. Less is better."""

    coordinates: tuple[int, ...]
    """They count from 1."""
    value: float
    """Its t-value; the spacing of its planes over the least possible; or its term of the squared error."""
    weighted_value: float | None = None
    """`value` times its weight, if there are weights. The list is ordered by it."""
    spacing: float | None = None
    """Spectral test: the largest distance between parallel planes that hold all the points."""
    dual_vector: tuple[int, ...] | None = None
    """Spectral test: the normal h of those planes. h · x is a whole number at every point x."""


class Evaluation(Model):
    """The quality of a generator, as `evaluate` returns it. Less is better."""

    n: int
    dimension: int
    criterion_value: float
    """The squared worst-case error, the t-value, or what stands for them under the request's criterion."""
    criterion_by_dimension: tuple[float, ...]
    """The criterion of the first 1, 2, … coordinates."""
    error_bound: float | None = None
    """The worst-case error that `criterion_value` implies. `t_value` and `spectral` imply none."""
    worst_projections: tuple[Projection, ...] | None = None
    """The worst first. A worst-case error has them only if `orders` asks for them."""
    worst_by_order: dict[int, Projection] | None = None
    """The worst projection of each size that was looked at."""
    repeated_components: tuple[tuple[int, ...], ...] | None = None
    """Groups of coordinates, from 1, that are equal or mirrored at every point. Empty if there are none."""
    request: EvaluateRequest


class Ranked(Model):
    """A generator's place in a ranking."""

    generator: str
    """Its id, its built-in name, or the label that it was given under."""
    names: tuple[str, ...] = ()
    kind: str
    criterion_value: float
    error_bound: float | None = None
    repeated_coordinates: int
    """How many of its coordinates repeat an earlier one."""


class Ranking(Model):
    """Generators in order of one criterion, as `rank` returns them."""

    ranking: tuple[Ranked, ...]
    """The best first."""
    skipped: dict[str, str]
    """The generators that cannot be compared at this n, dimension and criterion, each with the reason."""
    space: str | None = None
    """The space in which the errors were compared."""
    request: RankRequest
