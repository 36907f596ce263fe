"""For each named input, a coordinate y of size about 1 in which a simulator is likely to be smooth.

| input | y | polynomials |
|---|---|---|
| Spread over a bounded range, or discrete | Itself on [−1, 1] | Legendre's |
| Log-uniform, and lognormal spread over a bounded range | Its logarithm on [−1, 1] | Legendre's |
| Normal or lognormal, also if truncated | Itself or its logarithm, standardised | Hermite's |
| Any other | Its normal score | Hermite's |

Correlations are left as they are: a simulator is smooth in its own inputs, not in mixtures of them.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from lowdisc.backend import get_backend
from lowdisc.common.arrays import Floats
from lowdisc.points.marginals import Marginal
from lowdisc.points.score_table import REACH

# An input is spread over its range if its standard deviation is at least this share of it.
_FILLED = 0.13
# Positive discrete values are on a logarithmic scale if their median is below this share of their range.
_SKEWED = 0.15
_PROBES = 64


def _is_logarithmic(one: Marginal) -> bool:
    if (values := one.input.values) is None:
        return one.input.distribution in ("loguniform", "lognormal")
    return bool(one.lower > 0 and np.median(values) - one.lower < _SKEWED * (one.upper - one.lower))


class Scales:
    """y = (v − `centres`) / `widths`, where v is x, or its logarithm, or its normal score."""

    def __init__(self, marginals: Sequence[Marginal]) -> None:
        self.marginals = marginals
        self.logarithmic: list[int] = []
        self.scored: list[int] = []
        self.measures: list[str] = []
        self.centres, self.widths = np.zeros(len(marginals)), np.ones(len(marginals))
        self.spreads = np.empty(len(marginals))
        """About each input's standard deviation, in its own units."""
        for j, one in enumerate(marginals):
            self._choose(j, one)
        self.floors: Floats = np.array([marginals[j].reach[0] for j in self.logarithmic])
        """Of the logarithmic inputs, which keeps their logarithms finite."""

    def _choose(self, j: int, one: Marginal) -> None:
        sample = one.from_score(get_backend(), ndtri((np.arange(_PROBES) + 0.5) / _PROBES))
        self.spreads[j] = np.ptp(sample[[_PROBES // 6, -1 - _PROBES // 6]]) / 2
        ends, logarithmic = np.array([one.lower, one.upper]), _is_logarithmic(one)
        if logarithmic:
            with np.errstate(divide="ignore"):
                sample, ends = np.log(sample), np.log(ends)
        width = float(np.ptp(ends))
        bounded = one.input.values is not None or (width < np.inf and (sample / width).std() >= _FILLED)
        self.measures.append("uniform" if bounded else "normal")
        if bounded:
            self.centres[j], self.widths[j] = ends[0] + width / 2, width / 2 or 1
        elif one.input.distribution in ("normal", "lognormal"):
            size = np.ptp(sample)
            self.centres[j], self.widths[j] = sample.mean(), size * (sample / size).std()
        else:
            self.scored.append(j)
            return
        self.logarithmic += [j] * logarithmic

    def __call__(self, x: Floats) -> Floats:
        """y at the points (count, dimension). As a normal score, it stays within ±8.25."""
        v = np.array(x, np.float64)
        v[:, self.logarithmic] = np.log(np.maximum(v[:, self.logarithmic], self.floors))
        for j in self.scored:
            v[:, j] = self.marginals[j].score(x[:, j])
        return np.clip((v - self.centres) / self.widths, -REACH, REACH)

    def slopes(self, x: Floats) -> Floats:
        """∂y_j/∂x_j, in the shape of x."""
        out = np.ones(x.shape)
        out[:, self.logarithmic] = 1 / np.maximum(x[:, self.logarithmic], self.floors)
        for j in self.scored:
            out[:, j] = self.marginals[j].score_slope(x[:, j])
        return out / self.widths
