"""The runs and options that a surrogate was fitted with, and how an extension adds to them."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Self

import numpy as np

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator
from lowdisc.observations.columns import Columns
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations
from lowdisc.observations.samples import Local, Source
from lowdisc.observations.values import Sample
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.inputs import Inputs
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.model.designs import joined
from lowdisc.surrogates.model.options import DataShape, FitOptions


@dataclass(frozen=True)
class TrainingSet:
    """All that is needed to fit again. The design's runs come first, and then those at other points."""

    options: FitOptions
    design: ResolvedDesign | None
    generator: AnyGenerator | None
    x: Floats
    """The other points, of shape (count, dimension). There may be none."""
    values: Floats
    """Of shape (runs, outputs), with NaN for failed runs."""
    noise: Floats | None = None
    exportable: bool = False
    """Whether an export may keep the runs."""
    validation: Sample | None = None
    source: Source = field(default_factory=Local)
    """Has what `validation` names."""
    inputs: Inputs | None = None
    """Named inputs, with or without a design."""
    beside: tuple[str, ...] = ()
    """Those of `queries.NOT_KEPT` that the fit had too."""

    @classmethod
    def of(cls, options: FitOptions, data: Observations) -> Self:
        """With copies of the arrays, which may be the user's own."""
        inputs = data.domain.inputs
        if (points := data.point_set) is None:
            return cls(options, None, None, data.x.copy(), data.values.copy(), data.noise, inputs=inputs)
        x = np.empty((0, data.domain.dimension))
        return cls(options, points.design, points.generator, x, data.values.copy(), data.noise, inputs=inputs)

    @property
    def shape(self) -> DataShape:
        shape = DataShape(len(self.x), self.x.shape[1], self.values.shape[1])
        if self.design is not None and self.generator is not None:
            shape = DataShape.of_design(self.generator, self.design, shape.outputs).grown(len(self.x))
        failed = int(np.isnan(self.values).any(axis=1).sum())
        return replace(shape, failed=failed, noisy=self.noise is not None)

    def extended(self, new: Observations) -> Self:
        """With more runs: on the design's next rows, or at any points of the domain."""
        self.check_outputs(new.values.shape[1])
        design, x, points = self.design, self.x, new.point_set
        if points is None:
            if new.x.shape[1] != x.shape[1]:
                raise InvalidRequest(f"x: the surrogate has {x.shape[1]} inputs, not {new.x.shape[1]}")
            x = np.concatenate([x, new.x if design is None else Domain.of_design(design).check(new.x)])
        else:
            assert design is not None
            design = joined(design, points.design)

        def merged(old: Floats, more: Floats) -> Floats:
            if points is None or self.design is None:
                return np.concatenate([old, more])
            rows, layered = prod(self.design.shape[:-1]), (self.design.replications or 1, -1, old.shape[1])
            both = np.concatenate([old[:rows].reshape(layered), more.reshape(layered)], axis=1)
            return np.concatenate([both.reshape(-1, old.shape[1]), old[rows:]])

        more = self.noise_of(new.noise, new.values)
        noise = None if self.noise is None or more is None else merged(self.noise, more)
        return replace(self, design=design, x=x, values=merged(self.values, new.values), noise=noise)

    def check_outputs(self, outputs: int) -> None:
        if outputs != self.values.shape[1]:
            raise InvalidRequest(
                f"values: the surrogate has {self.values.shape[1]} outputs, but these have {outputs}"
            )

    def noise_of(self, given: Floats | None, values: Floats) -> Floats | None:
        """The noise of new runs. Left out, it is that of the earlier ones, if those all had the same."""
        if self.noise is None and given is not None:
            raise InvalidRequest(
                "noise: the earlier runs have none given; leave it out, or fit all runs anew"
            )
        if self.noise is None or given is not None:
            return given
        known = self.noise[~np.isnan(self.values).any(axis=1)]
        if (known != known[0]).any():
            raise InvalidRequest("noise: each earlier run has its own; give that of the new runs too")
        return np.where(np.isnan(values), 0, known[0])

    def observations(self, backend: Backend, columns: Columns | None) -> Observations:
        """All runs. A design's domain stays the domain, also for the runs at other points."""
        if self.design is None or self.generator is None:
            return Observations.scattered(self.x, self.values, backend, self.noise, columns, self.inputs)
        points = PointSet(self.generator, self.design, backend)
        if not len(self.x):
            return Observations.on_design(points, self.values, self.noise, columns)
        own = np.asarray(backend.to_host(points.array()), np.float64).reshape(-1, self.design.dimension)
        x, domain = np.concatenate([own, self.x]), Domain.of_design(self.design)
        return Observations(x, self.values, domain, backend, self.noise, columns)

    def describe(self, domain: Domain) -> dict[str, Any]:
        """The fields that the result of every method has."""
        design = self.design
        fields = {
            "method": self.options.method,
            "n": len(self.x) + (design.count if design else 0),
            "dimension": domain.dimension,
            "outputs": self.values.shape[1],
            "design": design and design.model_dump(mode="json", exclude_none=True),
            "missing": np.flatnonzero(np.isnan(self.values).any(axis=1)).tolist(),
        }
        if domain.inputs:
            fields |= domain.inputs.model_dump(mode="json")
        elif design is None:
            return fields | {"lower": domain.lower.tolist(), "upper": domain.upper.tolist()}
        return fields | ({"added": len(self.x)} if design and len(self.x) else {})
