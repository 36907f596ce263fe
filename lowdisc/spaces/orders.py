"""Sums over the subsets u of the coordinates, gathered by their order |ν|, in logarithms.

The *mass* of order ℓ is Σ Π_{j∈u} γ_{j,ν_j} over the terms with |ν| = ℓ. Product weights need only
two orders: the empty set, and all the rest.
"""

from functools import reduce

import numpy as np
import numpy.typing as npt

from lowdisc.common.arrays import Floats
from lowdisc.spaces.weights import LogWeights

# Where Chernoff's bound is tried, above the scale at which the first order has mass 1/e.
_TILTS = (np.cumsum(0.25 * 1.04 ** np.arange(128)) - 0.25).reshape(-1, 16)
_AT_ONCE = 512


def log_sum(logs: Floats, axis: int | None = None) -> Floats:
    """log Σ exp(logs)"""
    return np.asarray(np.logaddexp.reduce(logs, axis=axis))


def mass_bounds(gamma: Floats, orders: int) -> Floats:
    """Upper bounds on the log masses of the first `orders` orders, in time linear in the dimension.

    The masses are the coefficients of Π_j (1 + Σ_ν γ_{j,ν} t^ν), so each is below that over t^ℓ, for any t.
    """
    bounds = np.full(orders, -np.inf)
    nu = np.arange(1, gamma.shape[1] + 1)
    possible = bounds[: 1 + np.max(nu * np.isfinite(gamma), axis=1).sum()]
    if len(possible) > 1:
        possible[:] = np.inf
        for tilts in _TILTS + np.min(-log_sum(gamma, 0) / nu) - 1:
            factors = log_sum(gamma.T[:, None, :] + np.outer(nu, tilts)[:, :, None], 0)
            totals = np.logaddexp(0, factors).sum(axis=1, keepdims=True)
            np.minimum(
                possible, (totals - np.outer(tilts, np.arange(len(possible)))).min(axis=0), out=possible
            )
    bounds[0] = 0
    return bounds


class Orders:
    """The orders 0 to `count` − 1 of some weights, and how a coordinate moves mass among them."""

    def __init__(self, weights: LogWeights, count: int) -> None:
        self.count = count
        self.product = weights.order is None
        degree = weights.gamma.shape[1]
        self.reached: npt.NDArray[np.int64] = np.arange(count)[:, None] + np.arange(1, degree + 1)
        """The order that order ℓ reaches with ν = 1, 2, …"""
        self.log_order = np.full(count + degree, -np.inf)
        """log Γ_ℓ for every order that can be reached."""
        if weights.order is None:
            self.reached[:], self.log_order[:2] = 1, 0
        else:
            known = weights.order[: count + degree]
            self.log_order[: len(known)] = known

    def sources(self, order: int) -> list[tuple[int, int]]:
        """The orders that reach `order`, each with its ν − 1."""
        if self.product:
            return [(1, 0), (0, 0)]
        return [(order - 1 - nu, nu) for nu in range(min(order, self.reached.shape[1]))]

    def start(self) -> Floats:
        """The log masses with no coordinate."""
        return np.array([0.0] + [-np.inf] * (self.count - 1))

    def history(self, masses: Floats, gamma: Floats) -> Floats:
        """These log masses, and then those after each of the coordinates along `gamma`'s first axis.

        Further axes of both arguments are carried along.
        """
        history = np.repeat(masses[None], len(gamma) + 1, axis=0)
        for order in range(1, self.count):
            gains = history[1:, order]
            if self.product:
                factors = np.concatenate([np.logaddexp(0, masses[1:]), np.logaddexp(0, gamma[:-1, 0])])
                gains[...] = gamma[:, 0] + factors.cumsum(axis=0)
            else:
                terms = (history[:-1, source] + gamma[:, nu] for source, nu in self.sources(order))
                gains[...] = reduce(np.logaddexp, terms)
            np.logaddexp.accumulate(history[:, order], axis=0, out=history[:, order])
        return history

    def masses(self, gamma: Floats) -> Floats:
        """The log masses with all of these coordinates."""
        masses = np.add.outer(self.start(), np.zeros(gamma.shape[2:]))
        for first in range(0, len(gamma), _AT_ONCE):
            masses = self.history(masses, gamma[first : first + _AT_ONCE])[-1]
        return masses
