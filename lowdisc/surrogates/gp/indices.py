"""Sobol' indices with intervals that allow for the error of the fit, for every family.

The function is f = m + e, where m is the fitted mean and e has the share ε² of the variance. A share S of
the variance then differs between f and m in two ways. The cross term 2⟨ψ, e⟩, with ‖ψ‖² = S(1 − S), averages
out over the independent errors. The variance of e itself may belong to any input, or to none.
"""

from collections.abc import Sequence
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


def bounds(shares: Floats, error: Floats | float, freedom: Floats | float) -> Floats:
    """95% intervals, in a further last axis of length 2.

    `error` is ε, the fit's RMS error over the function's standard deviation, and `freedom` is the number
    of independent parts that this error has.
    """
    unexplained = np.minimum(np.square(error), 1)
    half = _Z * 2 * np.sqrt(np.maximum(shares * (1 - shares), 0) * unexplained / freedom)
    lower, upper = shares * (1 - unexplained) - half, shares + (1 - shares) * unexplained + half
    # A share that is no larger than the error may be nothing but the error.
    lower -= unexplained * np.exp(-shares / np.maximum(unexplained, 1e-30))
    return np.asarray(np.clip(np.stack([lower, upper], axis=-1), 0, 1))


def report_outputs(indices: Sequence[Indices], error: Floats, freedom: Floats) -> dict[str, Any]:
    """The JSON of `sensitivity`, for the arguments of `bounds`. With several outputs, fields are lists."""

    def intervals(shares: Any, output: int) -> list[dict[str, float]]:
        found = bounds(np.array(shares, float), error[output], freedom[output]).tolist()
        return [
            {"estimate": float(s), "lower": a, "upper": b} for s, (a, b) in zip(shares, found, strict=True)
        ]

    def pairs(output: int) -> list[dict[str, Any]]:
        ranked = sorted(indices[output].pairs.items(), key=lambda pair: -pair[1])
        found = intervals([share for _, share in ranked], output) if ranked else []
        return [{"inputs": list(inputs), **one} for (inputs, _), one in zip(ranked, found, strict=True)]

    def groups(output: int) -> list[dict[str, Any]]:
        return [
            {"inputs": list(inputs), **dict(zip(("main", "total"), intervals(shares, output), strict=True))}
            for inputs, shares in indices[output].groups.items()
        ]

    main, total = np.array([one.main for one in indices]), np.array([one.total for one in indices])
    fields = {
        "main": main.tolist(),
        "total": total.tolist(),
        "main_interval": bounds(main, error[:, None], freedom[:, None]).tolist(),
        "total_interval": bounds(total, error[:, None], freedom[:, None]).tolist(),
        "pairs": [pairs(output) for output in range(len(indices))],
        "groups": [groups(output) for output in range(len(indices))],
    }
    return {name: by_output[0] for name, by_output in fields.items()} if len(indices) == 1 else fields
