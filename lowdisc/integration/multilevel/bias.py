"""What lies beyond the finest level, judged from the last corrections Y_l = E[Q_l − Q_{l−1}].

If they fall by a factor q from level to level, the rest is R = Y_L q / (1 − q). It is used in two ways:

- `bounded` assumes little. It takes the slower of the last two ratios, at least ½, and the larger of Y_L and
  q Y_{L−1}, so a correction near 0 by chance does not end the refinement (Giles, Acta Numerica, 2015).
- `extrapolated` adds R to the estimate, by Aitken's Δ² method, if three corrections are well resolved and
  fall steadily. Half of R still counts as bias, and so does the change since the previous level.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.integration.multilevel.level import Term

FASTEST, SLOWEST = 0.5, 0.98
"""The range of q in a bound. Corrections that do not fall at all get the latter."""
# Where the means are lost in noise, q is that of single corrections, which fall no faster, up to this.
_SLOWEST_UNSEEN = 0.5**0.5
_SLOWEST_STEADY = 0.8
_BOUND_MARGIN, _CHANGE_MARGIN = 1.25, 2.0
_MOST_WEIGHT = 4.0
# Noise is seldom more than this share of a half-width.
_LIKELY = 0.7


class Remainder(NamedTuple):
    """The sum of the corrections beyond the finest level. The arrays end in the axis of the outputs."""

    estimate: Floats
    bound: Floats
    """On the error of `estimate`, apart from sampling."""
    weights: Floats
    """Of shape (2, outputs): the factors on the sampling errors of the last two corrections."""
    ratio: Floats
    doubt: Floats
    """Of shape (2, outputs): the parts of `bound` that may be only the noise of those two."""


def _ratio(later: Floats, earlier: Floats) -> Floats:
    """Their quotient within ±1, where 0/0 is 0."""
    size = np.maximum(np.abs(earlier), np.abs(later))
    return np.asarray(np.where(earlier < 0, -later, later) / (size + (size == 0)))


def bounded(corrections: Sequence[Term]) -> Remainder:
    """A bound from two corrections or more."""
    means = np.abs([one.mean for one in corrections[-3:]])
    noise = np.array([one.half_width for one in corrections[-3:]])
    seen = means > noise
    sizes = np.array([one.size for one in corrections[-3:]])
    unseen = np.minimum(_ratio(sizes[1:], sizes[:-1]), _SLOWEST_UNSEEN)
    # A ratio near 1 makes the bound huge, so it counts only as far as noise cannot explain it.
    certain = np.maximum(_ratio((means - noise)[1:], (means + noise)[:-1]), _SLOWEST_STEADY)
    ratios = np.where(seen[1:] & seen[:-1], np.minimum(_ratio(means[1:], means[:-1]), certain), unseen)
    q = ratios.max(axis=0).clip(FASTEST, SLOWEST)
    factors = _BOUND_MARGIN * np.array([q, q**0]) * q / (1 - q)
    bounds, least = factors * means[-2:], (factors * (means - _LIKELY * noise)[-2:]).max(axis=0).clip(0)
    doubt = (bounds.max(axis=0) - least) * (bounds.argmax(axis=0) == np.arange(2)[:, None])
    weights = np.array([q**0, np.minimum(1 / (1 - q), _MOST_WEIGHT)])
    return Remainder(0 * q, bounds.max(axis=0), weights, q, doubt)


def extrapolated(corrections: Sequence[Term]) -> Remainder:
    """A prediction from three corrections or more. Its bound is infinite unless they fall steadily."""
    means = np.array([one.mean for one in corrections[-3:]])
    seen = np.abs(means) > np.array([one.half_width for one in corrections[-3:]])
    ratios = _ratio(means[1:], means[:-1])
    steady = (seen.all(axis=0)) & ((ratios > 0) & (ratios < _SLOWEST_STEADY)).all(axis=0)
    ratios = np.where(steady, ratios, 0)
    before, rest = means[1:] * ratios / (1 - ratios)
    bound = np.abs(rest) / 2 + _CHANGE_MARGIN * np.abs(means[-1] + rest - before)
    q = ratios[-1]
    # The derivatives of Y_{L−1} + Y_L + R. The first is not let below 1, as the bound depends on it too.
    weights = np.array([np.maximum(np.abs(1 - 2 * q) / (1 - q) ** 2, 1), 1 / (1 - q) ** 2])
    return Remainder(rest, np.where(steady, bound, np.inf), weights, q, 0 * weights)


def remainder(corrections: Sequence[Term]) -> Remainder:
    """For each output, whichever of the two ways gives the shorter interval."""
    safe = bounded(corrections)
    if len(corrections) < 3:
        return safe
    bold, last = extrapolated(corrections), np.array([one.half_width for one in corrections[-2:]])
    widths = [one.bound + np.hypot.reduce(one.weights * last) for one in (bold, safe)]
    return Remainder(*(np.where(widths[0] < widths[1], *pair) for pair in zip(bold, safe, strict=True)))


def no_remainder(outputs: int) -> Remainder:
    """For a finest level that is exact."""
    zeros = np.zeros((2, outputs))
    return Remainder(zeros[0], zeros[0], zeros + 1, zeros[0], zeros)
