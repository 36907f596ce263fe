"""How far to widen the intervals of an average of posteriors, so that they cover what they say."""

from typing import NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.gp.dense.solvers import LeftOut

Z = 1.96

# The least factor on the variances where the runs are far easier to predict than new points.
_EASY_FACTOR = 8
# Past this ratio of the variance at new points to that at left-out ones, each run has an exact twin.
_REPEATED = 1000


class Calibration(NamedTuple):
    factor: float = 1
    """On every variance."""
    detail: float = 1
    """The share of the fitted nugget that is the function's own unresolved detail, and not noise."""
    mean_square: float = 1
    """The factor on a variance that gives the mean square of the errors."""


def mixture(weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of a mixture whose parts are the rows. Their disagreement adds to it."""
    mean = weights @ means
    return mean, weights @ (variances + (means - mean) ** 2)


def averaged(weights: Floats, parts: list[LeftOut]) -> LeftOut:
    residuals, variances, *rest = np.array(parts).transpose(1, 0, 2)
    return LeftOut(*mixture(weights, residuals, variances), *(weights @ part for part in rest))


def covering(scores: Floats) -> float:
    """The factor on their variances with which 95% intervals hold 95% of these |residuals| / sd.

    The rank is raised a little, which matters where they are few.
    """
    rank = min(len(scores) - 1, int(0.95 * len(scores) + 0.3 * np.sqrt(len(scores))))
    return float(np.partition(scores, rank)[rank] / Z) ** 2


def _is_noise(checked: LeftOut) -> bool:
    """Whether the nugget behaves as normal noise. What a kernel misses of a function has far longer tails."""
    squares = checked.scores**2
    kurtosis = np.mean(squares**2) / max(np.mean(squares) ** 2, 1e-300)
    normal = kurtosis < 3 + min(0.7, 0.1 + 3 * np.sqrt(24 / len(squares)))
    # Rounding is normal too, and so is all of a function of which nothing has been found.
    return bool(normal and 1e-5 < checked.error < 0.9 and np.mean(checked.nuggets / checked.variances) > 0.4)


def calibrate(checked: LeftOut, elsewhere: Floats) -> Calibration:
    """From leave-one-out, for values whose spread is 1, and the variances at some new points."""
    count, given = len(checked.residuals), float(np.mean(checked.noises / checked.variances))
    # The hypotheses were chosen on the same residuals, which flatters them where the runs are few.
    margin = (1 + 1.5 / np.sqrt(count) + checked.leverages.mean() / 3) ** 2
    factor, mean_square = covering(checked.scores), checked.error**2 / checked.variances.mean()
    # Residuals cannot show that the function is known better than it seems if they are mostly noise. Nor can
    # they if a symmetry of the design repeats each run, so that it is far easier to predict than a new point.
    ease = float(np.median(elsewhere) / np.median(checked.variances))
    least = max(given, min(_EASY_FACTOR, (max(ease - 3, 0) / 7) ** 2), 1e-8)
    # The further new points lie from what was checked, the less its scale carries over.
    factor *= float(np.clip(ease, 1, 4)) ** 0.75
    if ease > _REPEATED:  # Nothing at all was checked, and only half of the runs are news.
        factor = max(factor, least * (1 + (160 / count) ** 2))
    detail = min(1, 32 / count) if not given and _is_noise(checked) else 1
    return Calibration(max(factor, least) * margin, detail, max(mean_square, least) * margin)
