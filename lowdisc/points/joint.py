"""The joint distribution of named inputs, as a map from the unit cube to their values and back.

Coordinate j of the cube drives input j. The correlated inputs first become independent normal numbers,
which the copula's Cholesky factor mixes. So a coordinate of a correlated group is no one input's.
"""

from functools import cached_property

import numpy as np
import scipy

from lowdisc.backend import Array, Backend
from lowdisc.common import budget
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.points.brownian import multiply_rows
from lowdisc.points.inputs import Inputs
from lowdisc.points.marginals import Continuous, Marginal, marginal_of
from lowdisc.points.normal import normal_quantiles

EDGE = 2.0**-53
"""The normal quantile and the slope of the arcsine are finite this far inside the cube."""


def _bounds_in(dtype: str, marginal: Marginal) -> tuple[float, float]:
    """The ends of the support, moved inwards so that rounding to `dtype` does not cross them."""
    if dtype == "float64":
        return marginal.lower, marginal.upper
    ends = np.array([marginal.lower, marginal.upper])
    with np.errstate(over="ignore"):
        rounded, reach = ends.astype(dtype), np.array(marginal.reach).astype(dtype)
    if isinstance(marginal, Continuous):
        outside = np.array([rounded[0] < ends[0], rounded[1] > ends[1]])
        ends = np.where(outside, np.nextafter(rounded, np.array([np.inf, -np.inf], dtype)), rounded)
    if not np.isfinite(reach).all() or ends[0] > ends[1]:
        raise InvalidRequest(f"dtype: {dtype} cannot hold the values of `{marginal.input.name}`; use float64")
    return float(ends[0]), float(ends[1])


class JointDistribution:
    """A `Measure` of `measures.py`. Each row is computed alone, so any slice has the same digits."""

    def __init__(self, backend: Backend, inputs: Inputs, dtype: str = "float64") -> None:
        budget.spend(len(inputs.inputs) * 1e-4)
        self._backend = backend
        self.marginals = [marginal_of(one) for one in inputs.inputs]
        self.correlated, self._factor = inputs.copula()
        self._mixing = backend.xp.asarray(np.ascontiguousarray(self._factor.T))
        self._bounds = [_bounds_in(dtype, one) for one in self.marginals]
        mixed = set(self.correlated)
        alone = [j for j in range(len(self.marginals)) if j not in mixed]
        self._scored = self.correlated + [j for j in alone if self.marginals[j].prefers_score]
        self._order = self._scored + [j for j in alone if not self.marginals[j].prefers_score]
        self.is_unbounded = bool(mixed) or not np.isfinite(self._bounds).all()
        """Whether the boundary of the cube has no image."""

    def apply(self, x: Array) -> None:
        backend, xp, mixed = self._backend, self._backend.xp, len(self.correlated)
        columns = xp.empty(x.shape[::-1])
        for k, j in enumerate(self._order):
            columns[k] = x[:, j]
        if self._scored:
            scores = columns[: len(self._scored)]
            normal_quantiles(backend, xp.clip(scores, EDGE, 1 - EDGE, out=scores))
        if mixed:
            rows = xp.empty((len(x), mixed))
            multiply_rows(backend, rows, xp.ascontiguousarray(columns[:mixed].T), self._mixing)
            columns[:mixed] = rows.T
        for k, j in enumerate(self._order):
            one = self.marginals[j]
            values = (one.from_score if k < len(self._scored) else one.from_unit)(backend, columns[k])
            x[:, j] = values.clip(*self._bounds[j], out=values)

    @cached_property
    def whitening(self) -> Floats:
        """The correlated inputs' normal scores, as a row, times this matrix are independent."""
        return np.asarray(np.linalg.inv(self._factor).T)

    def _independent_scores(self, x: Floats) -> Floats:
        return np.stack([self.marginals[j].score(x[..., j]) for j in self.correlated], -1) @ self.whitening

    def invert(self, x: Floats) -> Floats:
        unit = np.stack([one.tails(x[..., j])[0] for j, one in enumerate(self.marginals)], axis=-1)
        if self.correlated:
            unit[..., self.correlated] = scipy.special.ndtr(self._independent_scores(x))
        return unit

    def pull_back(self, x: Floats, gradient: Floats) -> Floats:
        """A gradient (count, outputs, dimension) with respect to the cube, as one with respect to x."""
        out = gradient * np.stack([one.density(x[:, j]) for j, one in enumerate(self.marginals)], -1)[:, None]
        if places := self.correlated:
            densities = np.exp(-(self._independent_scores(x) ** 2) / 2) / np.sqrt(2 * np.pi)
            slopes = np.stack([self.marginals[j].score_slope(x[:, j]) for j in places], axis=-1)
            out[..., places] = (
                (gradient[..., places] * densities[:, None]) @ self.whitening.T * slopes[:, None]
            )
        return np.asarray(out)
