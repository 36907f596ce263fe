"""A function's runs, checked and in arrays: what every fit takes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.columns import Columns
from lowdisc.observations.domain import Domain
from lowdisc.points.inputs import Inputs
from lowdisc.points.point_set import PointSet


@dataclass(frozen=True)
class Observations:
    """Points, the values at them and the runs that failed, with or without a design."""

    points: PointSet | Floats
    """A design's points, or any points as an array (runs, dimension)."""
    values: Floats
    """On the host, of shape (runs, outputs), row for row with `x`. A failed run has NaN."""
    domain: Domain
    backend: Backend
    """The device on which to fit."""
    noise: Floats | None = None
    """The variance of each value's noise, in the shape of `values`, if it is known."""
    columns: Columns | None = None
    """What the columns of the user's file were taken for, if the values come from one."""
    gradients: Floats | None = None
    """With respect to x, of shape (runs, outputs, dimension), with NaN where one is not known."""
    cheaper: tuple["Observations", ...] = ()
    """The runs of cheaper models of the same function."""

    @classmethod
    def on_design(
        cls,
        points: PointSet,
        values: Floats,
        noise: Floats | None = None,
        columns: Columns | None = None,
        gradients: Floats | None = None,
    ) -> Self:
        """For values of shape ([replications,] count, outputs), in the design's row order."""
        rows = values.reshape(-1, values.shape[-1])
        noise = None if noise is None else noise.reshape(rows.shape)
        return cls(points, rows, Domain.of_design(points.design), points.backend, noise, columns, gradients)

    @classmethod
    def scattered(
        cls,
        x: Floats,
        values: Floats,
        backend: Backend,
        noise: Floats | None = None,
        columns: Columns | None = None,
        inputs: Inputs | None = None,
    ) -> Self:
        """For any points (runs, dimension). Without `inputs`, they are taken to be uniform on their box."""
        if inputs is None:
            return cls(x, values, Domain.around(x), backend, noise, columns)
        if x.shape[1] != len(inputs.inputs):
            raise InvalidRequest(
                f"x: it has {x.shape[1]} columns for {len(inputs.inputs)} inputs; give one for each, "
                "in their order or under their names"
            )
        domain = Domain.of_inputs(inputs)
        return cls(domain.check(x), values, domain, backend, noise, columns)

    def output(self, i: int) -> Self:
        """The same runs with only this output."""
        return replace(
            self,
            values=self.values[:, [i]],
            noise=None if self.noise is None else self.noise[:, [i]],
            gradients=None if self.gradients is None else self.gradients[:, [i]],
            cheaper=tuple(one.output(i) for one in self.cheaper),
        )

    @property
    def layers(self) -> Floats:
        """The values in the shape (replications, count, outputs), with one layer if there are none."""
        replications = self.point_set.design.replications if self.point_set is not None else None
        return self.values.reshape(replications or 1, -1, self.values.shape[-1])

    @property
    def point_set(self) -> PointSet | None:
        """The design's points, if there is a design."""
        return self.points if isinstance(self.points, PointSet) else None

    @cached_property
    def x(self) -> Floats:
        """The points on the host, (runs, dimension). Replications lie one below the other."""
        if not isinstance(self.points, PointSet):
            return self.points
        x = np.asarray(self.points.backend.to_host(self.points.array()), np.float64)
        return x.reshape(-1, x.shape[-1])

    @cached_property
    def failed(self) -> npt.NDArray[np.bool_]:
        """For each run, whether any of its values is missing."""
        return np.asarray(np.isnan(self.values).any(axis=1))
