"""The result of `multilevel`."""

from lowdisc.integration.results import Numbers
from lowdisc.model import Model


class LevelResult(Model):
    """What one level adds to a multilevel estimate."""

    level: int
    n: int
    """The points of one replication."""
    solves: int
    """How often the model was run on this level, also as the coarse half of the next level's correction."""
    mean: Numbers
    """Of the correction Q_l − Q_{l−1}; up to `coarsest_level`, of Q_l itself."""
    standard_error: Numbers
    cost: float
    """Of this level's points, in the units of the request's `cost`."""


class Multilevel(Model):
    """The expected value in the limit of ever finer levels, with an interval that includes the bias.

    The first seven fields are numbers for one output, and otherwise have one number for each output.
    """

    estimate: Numbers
    """The sum of the levels' means from `coarsest_level` on, plus `extrapolation`."""
    standard_error: Numbers
    lower: Numbers
    upper: Numbers
    """The estimate ± (`sampling_error` + `bias`). An end of ±1e150 says that the values give no bound."""
    sampling_error: Numbers
    """The part of the half-width that more points would reduce."""
    bias: Numbers
    """The part that finer levels would reduce."""
    extrapolation: Numbers
    """The predicted sum of the corrections beyond the finest level; 0 unless they fall at a steady rate."""
    confidence: float
    converged: bool
    """Whether every output meets the tolerance, bias included."""
    coarsest_level: int
    """The levels below it were tried, and left out because they would not repay their cost."""
    levels: tuple[LevelResult, ...]
    replications: int
    evaluations: int
    """The solves on all levels."""
    cost: float
    """Of all of them."""
    generator: str
    notes: tuple[str, ...] = ()
    """Why the interval was widened, or the tolerance not met."""
