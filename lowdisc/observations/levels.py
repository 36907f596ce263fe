"""The runs of cheaper models beside those of the dear one: their common domain, and their common points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import numpy.typing as npt

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations

# Points are the same if they differ by less than this share of each input's range.
_SAME_POINT = 1e-11


def _same_distribution(one: Domain, other: Domain) -> bool:
    if one.inputs or other.inputs:
        return one.inputs == other.inputs
    constructions = [domain.design and domain.design.construction for domain in (one, other)]
    ends = np.array_equal([one.lower, one.upper], [other.lower, other.upper])
    return ends and one.measure == other.measure and constructions[0] == constructions[1]


def with_cheaper(data: Observations, levels: Sequence[Observations]) -> Observations:
    """The dear model's runs with those of the cheaper `levels`, all under the distribution of the first.

    If that is only the box of some points, it becomes the box of all.
    """
    for i, level in enumerate(levels):
        if level.domain.dimension != data.domain.dimension:
            raise InvalidRequest(
                f"fidelities[{i}]: its points have {level.domain.dimension} inputs, but the fit's own "
                f"have {data.domain.dimension}"
            )
    if data.domain.is_box:
        box = Domain.around(np.concatenate([one.x for one in (data, *levels)]))
        return replace(
            data, domain=box, cheaper=tuple(replace(one, points=one.x, domain=box) for one in levels)
        )
    cheaper = []
    for i, level in enumerate(levels):
        if level.domain.is_box:
            level = replace(
                level, points=data.domain.check(level.x, f"fidelities[{i}].x"), domain=data.domain
            )
        elif not _same_distribution(level.domain, data.domain):
            raise InvalidRequest(
                f"fidelities[{i}]: its inputs have other bounds or another distribution than the fit's own; "
                "give it the same, or give its points as x alone"
            )
        cheaper.append(level)
    return replace(data, cheaper=tuple(cheaper))


def rows_among(x: Floats, others: Floats) -> npt.NDArray[np.intp]:
    """For each of the points x, a row of `others` that is the same point, or −1. It takes O(n log n).

    >>> others = np.array([[0.0, 1.0], [1.0, 0.0], [0.5, 1.0]])
    >>> rows_among(np.array([[0.5, 1.0], [0.5, 0.0]]), others).tolist()
    [2, -1]
    """
    spans = np.ptp(others, axis=0)
    direction = np.random.default_rng(0).uniform(1, 2, len(spans)) / np.where(spans > 0, spans, 1)
    keys = others @ direction
    order = np.argsort(keys)
    keys = keys[order]
    nearest = order[np.searchsorted((keys[1:] + keys[:-1]) / 2, x @ direction)]
    return np.where((abs(others[nearest] - x) <= _SAME_POINT * spans).all(axis=1), nearest, -1)
