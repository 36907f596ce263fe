"""Quadrature weights for a mesh's points, and clusters that stand for many of them."""

import heapq
from itertools import count
from math import prod

import numpy as np
import scipy

from lowdisc.common.arrays import Floats

_NEIGHBOURS = {1: 3, 2: 12, 3: 24}
# Neighbours whose spread along a direction is below this share lie, typically, on a curve or a surface.
_FLAT = 0.2


def _of_distinct(points: Floats) -> Floats:
    axes = [np.unique(column, return_inverse=True) for column in points.T if np.ptp(column) > 0]
    if prod(len(ticks) for ticks, _ in axes) == len(points):
        return np.full(len(points), np.prod([np.gradient(ticks)[at] for ticks, at in axes], axis=0))
    tree, k = scipy.spatial.KDTree(points), min(_NEIGHBOURS[len(axes)], len(points))
    spreads = np.empty_like(points)
    for begin in range(0, len(points), 1 << 14):
        near = points[tree.query(points[begin : begin + (1 << 14)], k)[1]]
        near -= near.mean(axis=1, keepdims=True)
        squares = np.linalg.eigvalsh(near.transpose(0, 2, 1) @ near)[:, ::-1]
        spreads[begin : begin + len(near)] = np.sqrt(np.maximum(squares, _FLAT**2 * squares[:, :1] / 4))
    spanned = np.median(spreads / spreads[:, :1], axis=0) > _FLAT
    return np.asarray(spreads[:, spanned].prod(axis=1))


def estimate_weights(points: Floats) -> Floats:
    """About the length, area or volume that each point stands for, up to a factor.

    On a tensor grid it is the product of the spacings. Elsewhere it is the volume of the nearest points'
    covariance ellipsoid, which a boundary hardly changes. Equal points share one weight.
    """
    unit = (points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1)
    distinct, place, repeats = np.unique(unit.round(12), axis=0, return_inverse=True, return_counts=True)
    return np.asarray((_of_distinct(distinct) / repeats)[place.ravel()])


def clusters(points: Floats, weights: Floats, lengths: tuple[float, ...], most: int) -> tuple[Floats, Floats]:
    """The centroids and weights of up to so many clusters. That with most inertia is halved in turn."""
    scaled, order = (points - points[0]) / lengths, count()

    def entry(members: np.ndarray) -> tuple[float, int, np.ndarray, np.ndarray]:
        own, x = weights[members], scaled[members]
        offsets = x - own @ x / own.sum()
        inertia = own @ offsets**2
        low = offsets[:, inertia.argmax()] <= 0
        return -inertia.sum() if 0 < low.sum() < len(low) else 0, next(order), members, low

    heap = [entry(np.flatnonzero(weights))]
    while len(heap) < most and heap[0][0] < 0:
        *_, members, low = heapq.heappop(heap)
        for half in (members[low], members[~low]):
            heapq.heappush(heap, entry(half))
    totals = np.array([weights[members].sum() for *_, members, _ in heap])
    return np.array([weights[members] @ points[members] for *_, members, _ in heap]) / totals[:, None], totals
