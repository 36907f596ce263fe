"""Sobol' indices with intervals that allow for the error of the fit, for every family.

The function is f = m + e, where m is the fitted mean and e has the share ε² of the variance. A share S of
the variance then differs between f and m in two ways. The cross term 2⟨ψ, e⟩, with ‖ψ‖² = S(1 − S), averages
out over the independent errors. The variance of e itself may belong to any input, or to none.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdisc.common.arrays import Floats

PAIRED_INPUTS = 10
"""Pairs are reported among so many inputs, those with the largest total indices."""

_Z = 1.96


@dataclass(frozen=True)
class Indices:
    """One output's shares of the variance. Inputs are numbered from 0."""

    main: Floats
    total: Floats
    pairs: dict[tuple[int, int], float]
    """The interaction of two inputs, without their main effects."""
    groups: dict[tuple[int, ...], tuple[float, float]]
    """The main and the total index of some inputs taken as one."""


def bounds(shares: Floats, error: float, freedom: float) -> Floats:
    """95% intervals, in a last axis of length 2.

    `error` is ε, the fit's RMS error over the function's standard deviation, and `freedom` is the number
    of independent parts that this error has.
    """
    unexplained = min(error**2, 1)
    half = _Z * 2 * np.sqrt(shares * (1 - shares) * unexplained / freedom)
    lower, upper = shares * (1 - unexplained) - half, shares + (1 - shares) * unexplained + half
    return np.clip(np.stack([lower, upper], axis=-1), 0, 1)


def report(indices: Indices, error: float, freedom: float) -> dict[str, Any]:
    """One output's `sensitivity`, for the arguments of `bounds`."""

    def interval(share: float) -> dict[str, float]:
        lower, upper = bounds(np.array(share), error, freedom).tolist()
        return {"estimate": share, "lower": lower, "upper": upper}

    pairs = sorted(indices.pairs.items(), key=lambda pair: -pair[1])
    return {
        "main": indices.main.tolist(),
        "total": indices.total.tolist(),
        "main_interval": bounds(indices.main, error, freedom).tolist(),
        "total_interval": bounds(indices.total, error, freedom).tolist(),
        "pairs": [{"inputs": list(inputs), **interval(share)} for inputs, share in pairs],
        "groups": [
            {"inputs": list(inputs), "main": interval(main), "total": interval(total)}
            for inputs, (main, total) in indices.groups.items()
        ],
        "explained": max(0.0, 1 - error**2),
    }
