"""Listing projections with their weights, measuring them, and naming the worst."""

from collections.abc import Sequence
from math import comb
from typing import Any, NamedTuple, Protocol

import numpy as np
import numpy.typing as npt

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Progress
from lowdisc.spaces.figures import ProjectionChoice
from lowdisc.spaces.results import Projection
from lowdisc.spaces.weights import LogWeights

Coordinates = npt.NDArray[np.int64]
"""Projections of one size, each a row of ascending coordinates from 0."""

# A batch has about as many projections as take this many steps, so that progress is reported often.
_BATCH_STEPS = 1 << 23
_LARGEST_BATCH = 1 << 14
_LOG_LARGEST = 600


class Measure(Protocol):
    """Gives a value to projections of a table of components. Less is better."""

    def values(self, projections: Coordinates) -> Floats: ...

    def details(self, projections: Coordinates) -> list[dict[str, object]]:
        """For each, the further fields of its `Projection`."""


class Weighted(NamedTuple):
    """Projections of one size, in order of their last coordinates, with weights above 0."""

    coordinates: Coordinates
    weights: Floats

    def ending_at(self, j: int) -> "Weighted":
        start, stop = np.searchsorted(self.coordinates[:, -1], [j, j + 1])
        return Weighted(self.coordinates[start:stop], self.weights[start:stop])


def subsets(dimension: int, size: int) -> Coordinates:
    """Every projection of this size, in order of the last coordinate, then the last but one, and so on."""
    found = np.zeros((1, 0), np.int64)
    for length in range(size):
        counts = np.array([comb(j, length) for j in range(dimension)])
        earlier = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        found = np.column_stack([found[earlier], np.repeat(np.arange(dimension), counts)])
    return found


def _log_weights(weights: LogWeights, projections: Coordinates) -> Floats:
    """log γ_u for each projection."""
    degree, size = weights.gamma.shape[1], projections.shape[1]
    if weights.order is None:
        return np.asarray(weights.gamma[projections, 0].sum(axis=1))
    # The terms of γ_u by their order |ν|, from `size` up.
    masses = np.full((size * (degree - 1) + 1, len(projections)), -np.inf)
    masses[0] = 0
    for column in projections.T:
        old, masses = masses, np.full_like(masses, -np.inf)
        for nu, gamma in enumerate(weights.gamma[column].T):
            masses[nu:] = np.logaddexp(masses[nu:], old[: len(old) - nu] + gamma)
    factors = weights.order[size : size + len(masses), None]
    return np.asarray(np.logaddexp.reduce(masses[: len(factors)] + factors, axis=0))


def weighted_projections(choice: ProjectionChoice) -> list[Weighted]:
    """The chosen projections whose weight is not 0, by size."""
    found = []
    for size in sorted(choice.counts()):
        listed = sorted((u for u in choice.listed if len(u) == size), key=lambda u: u[::-1])
        if size in choice.orders:
            coordinates = subsets(choice.dimension, size)
            places = [sum(comb(j, i) for i, j in enumerate(u, 1)) for u in listed]
        else:
            coordinates, places = np.array(listed), list(range(len(listed)))
        logs = np.zeros(len(coordinates))
        if choice.weights is not None:
            for start in range(0, len(logs), _LARGEST_BATCH):
                batch = slice(start, start + _LARGEST_BATCH)
                logs[batch] = _log_weights(choice.weights, coordinates[batch])
        logs[places] = np.logaddexp(logs[places], [choice.listed[u] for u in listed])
        if logs.max() > _LOG_LARGEST:
            raise InvalidRequest("weights: a projection's weight would overflow; take smaller ones")
        weights = np.exp(logs)
        if weights.any():
            found.append(Weighted(coordinates[weights > 0], weights[weights > 0]))
    if not found:
        raise InvalidRequest("weights: they are 0 for every projection that counts")
    return found


def batch_size(steps: float) -> int:
    """How many projections to measure at once, if each takes this many steps."""
    return int(np.clip(_BATCH_STEPS // steps, 1, _LARGEST_BATCH))


class Survey(NamedTuple):
    """What the projections of a generator show."""

    by_dimension: list[float]
    """The largest weighted value among the first 1, 2, … coordinates."""
    worst: list[Projection]
    worst_by_order: dict[int, Projection]


def survey(
    measure: Measure, choice: ProjectionChoice, steps: dict[int, int], worst: int, progress: Progress
) -> Survey:
    """Measure every chosen projection, and name the `worst`. `steps` is what one of each size costs."""
    groups, peaks = weighted_projections(choice), np.zeros(choice.dimension)
    total, done = sum(len(one.weights) * steps[one.coordinates.shape[1]] for one in groups), 0
    named: list[Projection] = []
    by_order = {}
    for coordinates, weights in groups:
        size, values = coordinates.shape[1], np.empty(len(weights))
        for start in range(0, len(values), at_once := batch_size(steps[size])):
            progress(done / total)
            batch = coordinates[start : start + at_once]
            values[start : start + at_once] = measure.values(batch)
            done += len(batch) * steps[size]
        weighted = weights * values
        np.maximum.at(peaks, coordinates[:, -1], weighted)
        top = np.argsort(-weighted, kind="stable")[: max(worst, 1)]
        own = _named(measure, coordinates[top], values[top], weighted[top] if choice.weights else None)
        by_order[size] = own[0]
        named += own
    named.sort(key=lambda one: -(one.value if one.weighted_value is None else one.weighted_value))
    return Survey(np.maximum.accumulate(peaks).tolist(), named[:worst], by_order)


def _named(
    measure: Measure, coordinates: Coordinates, values: Floats, weighted: Floats | None
) -> list[Projection]:
    batches = np.split(coordinates, range(_LARGEST_BATCH, len(values), _LARGEST_BATCH))
    details: Sequence[dict[str, Any]] = [fields for batch in batches for fields in measure.details(batch)]
    return [
        Projection(
            coordinates=(coordinates[i] + 1).tolist(),
            value=values[i],
            weighted_value=None if weighted is None else weighted[i],
            **details[i],
        )
        for i in range(len(values))
    ]
