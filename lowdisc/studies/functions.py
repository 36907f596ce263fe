"""The user's function, in the place that a built-in problem has in a study."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from lowdisc.common.arrays import Floats
from lowdisc.observations.functions import checked_values
from lowdisc.points.design import Design
from lowdisc.problems.models import BaseProblem, Law
from lowdisc.spaces.weights import PowerLaw


class OwnFunction(BaseProblem):
    """A function with its variables' distribution. Like a problem, it is called on the unit cube."""

    name: str = "function"
    function: Callable[[Any], Any]
    measure: Design
    """Only its measure is used."""
    bound: PowerLaw = Field(PowerLaw(scale=0, decay=0), validation_alias="b")
    """Without one, lattices are not constructed, and the built-in one is taken."""
    periodic: bool = False
    integral: float | None = Field(None, validation_alias="exact")
    width: int = 1
    """The number of outputs."""

    def __hash__(self) -> int:
        return id(self.function)  # A callable object need not be hashable.

    @property
    def law(self) -> Law:
        return "periodic" if self.periodic else "lognormal" if self.measure.measure == "normal" else "affine"

    @property
    def b(self) -> PowerLaw:
        return self.bound

    @property
    def outputs(self) -> int | None:
        return None if self.width == 1 else self.width

    def exact(self, dimension: int) -> float | None:
        return self.integral

    def __call__(self, unit: Floats) -> Floats:
        from lowdisc.backend import get_backend  # These load Numba, which reading a request must not.
        from lowdisc.generators import builtin
        from lowdisc.points.measures import make_measure

        x = np.array(unit, order="C")
        design = self.measure.model_copy(update={"dimension": x.shape[1]}).resolve(builtin("iid"))
        make_measure(get_backend(), design).apply(x)
        return np.array(checked_values(self.function(x), x, np))
