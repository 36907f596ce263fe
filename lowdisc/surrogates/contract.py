"""What a prediction is."""

from typing import NamedTuple

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.options import Cost

Demand = Cost


class Prediction(NamedTuple):
    """Each has the shape (points,) for one output, and otherwise (points, outputs)."""

    mean: Floats
    variance: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
