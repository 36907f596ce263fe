"""The base of the criteria: a recurrence that adds one coordinate at a time, for SPOD weights.

Row ℓ of the state is Σ Π_{j∈u} γ_{j,ν_j} ω({k z_j / n}) over the terms of order ℓ, divided by its value
at k = 0, which is the order's mass. So every row lies in [−1, 1], and all that could overflow stays on
the host, in logarithms. Every term of a criterion is positive, so rounding a coefficient changes the
criterion by a relative 1e-16 or so: coefficients are plain floats, however small the criterion is.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from math import inf, log
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lowdisc.common.arrays import Floats
from lowdisc.construction.criteria.omega import Omega
from lowdisc.construction.program import FIRST_ROW, ONE, TABLE, Code, Program, encode_steps, grow
from lowdisc.spaces.orders import Orders, log_sum, mass_bounds
from lowdisc.spaces.weights import LogWeights

# About how many instructions are prepared at once.
_INSTRUCTIONS = 1 << 14


class Step(NamedTuple):
    """The programs and constants with which one component z is chosen, for any n.

    z adds exp(log_size + log_weight) · T(z) / n to the criterion, with

        T(z) = Σ_k (constant · u_0({kz/n}) + weight · Σ_i u_i({kz/n}) · signals[i](k)),

    where u_i is `TABLE[i]`. The constant stands apart because its sum is known exactly.
    """

    coordinate: int
    readout: Code
    """Fills the signals from the state."""
    signals: tuple[int, ...]
    constant: float
    weight: float
    log_size: float
    """−inf if T is 0 for every z."""
    log_weight: float
    """The coordinate's own weight, kept apart so that a weight of 0 chooses as a tiny one would."""
    update: Code
    """Brings the state up to date, once z is chosen."""
    stalling: float
    """Bounds the update's systematic rounding error. A change of about one unit in the last place rounds
    the same way in every step, so such errors add up."""
    mean_order: float
    """How many tables a term of the signals holds, on average."""
    log_alone: float = -inf
    """Beside T, z adds exp(log_alone) times the mean of u_0. It has no say in the choice."""


class CoordinateBatch(NamedTuple):
    """Consecutive coordinates, whose steps are prepared together. Each field has an entry for each."""

    coordinates: range
    masses: Floats
    """The log mass of each order, before the coordinate."""
    directions: Floats
    """The coordinate's log γ_{j,ν}, less the largest of them."""
    log_weights: list[float]
    """The largest log γ_{j,ν} of the coordinate."""
    updates: Floats
    stallings: list[float]


def row(order: int) -> int:
    """The register of an order."""
    return FIRST_ROW + order - 1 if order else ONE


def fractions(logs: Floats, axis: int | None = None) -> tuple[Floats, Floats]:
    """exp(logs) over its sum along the first axis or all, and the log of that sum."""
    total = log_sum(logs, axis)
    return np.exp(logs - np.where(total > -inf, total, 0)), total


def batches(dimension: int, lines: int) -> list[range]:
    """The coordinates whose steps are prepared together, if a step has about so many lines."""
    length = max(16, _INSTRUCTIONS // lines)
    return [range(first, min(first + length, dimension)) for first in range(0, dimension, length)]


def directions_of(gamma: Floats) -> tuple[Floats, list[float]]:
    """The `directions` and `log_weights` of a `CoordinateBatch`."""
    largest = gamma.max(axis=1)
    directions = gamma - np.where(largest > -inf, largest, 0)[:, None]
    directions[largest == -inf, 0] = 0
    return directions, largest.tolist()


def stallings_of(changes: Floats) -> list[float]:
    """Each step's `stalling`, from how much it changes each row."""
    return list(np.minimum(changes, 2.0**-100 / np.maximum(changes, 2.0**-100)).max(axis=1).tolist())


def _tails(logs: Floats) -> Floats:
    return np.logaddexp.accumulate(logs[::-1])[::-1]


class Recurrence(ABC):
    """An error criterion, as a `Step` for each component.

    POD and SPOD weights need a row of state for each order. It keeps the rows that matter at a given
    number of bits, and bounds what the others would add.
    """

    tables = 1

    def __init__(self, omega: Omega, weights: LogWeights, log_peak: Floats) -> None:
        self.omega, self.weights = omega, weights
        self.length = len(weights.gamma)
        """How many steps there are."""
        self.gain = omega.gain if self.tables == 1 else 0.0
        """`Omega.gain`, if it holds for every table."""
        self.biased = omega.stepwise or self.tables > 1
        """Whether roundings can add up: the same values recur, or a table's offset meets a signal's mean."""
        # From here on a weight includes the largest value of what it multiplies.
        self._gamma = weights.gamma + np.reshape(log_peak, (-1, 1))
        self._product_orders = np.cumsum(-np.expm1(-np.logaddexp(0, self._gamma[:, 0])))
        self._shares = np.zeros(2)
        self.log_largest = float(np.logaddexp(0, self._gamma).sum())
        """Bounds the log of the kernel's largest value, and so of the criterion."""
        if weights.order is not None:
            degree = self._gamma.shape[1]
            masses = mass_bounds(self._gamma, len(weights.order))
            following = sliding_window_view(np.append(weights.order[1:], [-inf] * degree), degree)
            kernel = _tails(masses + weights.order)
            self.log_largest = float(kernel[0])
            parts = self._log_parts(kernel, _tails(masses + log_sum(following, 1)))
            parts = parts[: max(1, np.isfinite(parts).sum())]
            # At k = 0 the signal holds at least the term of the empty set.
            least = following[0].min()
            self._shares = np.minimum(0, (parts - least) / log(2)) if least > -inf else np.zeros(len(parts))

    @abstractmethod
    def _log_parts(self, kernel: Floats, signal: Floats) -> Floats:
        """For each order, bounds what it and the higher ones add to the signals.

        The arguments bound their part of the kernel, and of its factor for one more coordinate.
        """

    @abstractmethod
    def _working_registers(self, orders: int) -> tuple[int, ...]: ...

    @abstractmethod
    def steps(self, bits: float) -> Iterator[Step]: ...

    def orders(self, bits: float) -> int:
        """How many orders matter at this precision."""
        return max(1, int(np.count_nonzero(self._shares > -bits)))

    def dropped(self, bits: float) -> float:
        """Bounds what `steps(bits)` leaves out of the signals, at any point."""
        count = self.orders(bits)
        return float(2.0 ** self._shares[count]) if count < len(self._shares) else 0.0

    def registers(self, bits: float) -> dict[int, float]:
        """The registers that last, with their shares (see `Instruction`)."""
        count = self.orders(bits)
        return dict.fromkeys(TABLE[: self.tables] + self._working_registers(count), 0.0) | self._rows(count)

    def _rows(self, count: int) -> dict[int, float]:
        return {row(order): float(self._shares[order]) for order in range(1, count)}

    def further_tables(self) -> Program:
        """Fills any tables after the first."""
        return []

    def host_bytes(self, bits: float) -> int:
        """About what `steps(bits)` holds at once."""
        return 400 * (_INSTRUCTIONS + 16 * (2 + len(self._gamma[0])) * self.orders(bits))

    def _mean_order(self, j: int | range, parts: Floats) -> Floats:
        """For one coordinate or several, from the parts of the signal that each order has."""
        product = self.weights.order is None
        return np.asarray(self._product_orders[j] if product else np.arange(len(parts)) @ parts)

    def _batches(self, orders: Orders, factor: int) -> Iterator[CoordinateBatch]:
        """The coordinates with their updates. `factor` is the register that multiplies the rows."""
        history, (dimension, degree) = orders.start()[None], self._gamma.shape
        for coordinates in batches(dimension, orders.count * (degree + 2)):
            gamma = self._gamma[coordinates.start : coordinates.stop]
            history = orders.history(history[-1], gamma)
            old, empty = history[:-1], history[1:] == -inf
            new = np.where(empty, 0, history[1:])
            keep, changes = np.where(empty, 1, np.exp(old - new)), np.zeros_like(old)
            program: Program = []
            # Downwards, so that each row reads the old rows below it.
            for order in range(orders.count - 1, 0, -1):
                terms = [
                    (np.exp(old[:, source] - new[:, order] + gamma[:, nu]), row(source))
                    for source, nu in orders.sources(order)
                ]
                changes[:, order] = sum(coefficient for coefficient, _ in terms)
                program += grow(row(order), keep[:, order], factor, terms, self._shares[order])
            updates = encode_steps(program, len(gamma))
            yield CoordinateBatch(coordinates, old, *directions_of(gamma), updates, stallings_of(changes))
