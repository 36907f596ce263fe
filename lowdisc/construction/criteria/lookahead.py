"""The steps of integration for POD and SPOD weights, with a state that looks ahead.

In place of the sum P_ℓ over the terms of each order ℓ so far, row m holds V_m = Σ_ℓ Γ_{ℓ+m} P_ℓ: what later
coordinates of the total order m will multiply. A coordinate adds ω Σ_ν γ_ν V_{m+ν} to it, and its own signal
is Σ_ν γ_ν V_ν. The lighter the coordinates that remain, the fewer rows matter, and to the fewer bits.

The rows of the signal leave out their constant term Γ_m. Each row is divided by its value at k = 0.
"""

from collections.abc import Iterator
from itertools import repeat
from math import inf, log, log2

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.construction.criteria.recurrence import (
    Step,
    batches,
    directions_of,
    fractions,
    row,
    stallings_of,
)
from lowdisc.construction.program import (
    ONE,
    SIGNAL,
    Code,
    Instruction,
    Program,
    combine,
    encode,
    encode_steps,
    grow,
)
from lowdisc.spaces.orders import Orders, log_sum


def row_shares(shares: Floats, count: int, degree: int) -> dict[int, float]:
    """The rows for `count` orders, with their shares. Row m enters no term of an order below m − degree."""
    return {row(m): float(shares[max(m - degree, 1)]) for m in range(1, count + degree - 1)}


class Lookahead:
    """Makes the steps, at a precision of `bits`.

    `gamma` has the log weights times the kernel's largest value, and `factor` is the register of the kernel.
    It leaves out updates that add up to less than 2^−bits of the signal.
    """

    def __init__(self, orders: Orders, gamma: Floats, shares: Floats, factor: int, bits: float) -> None:
        self._orders, self._gamma, self._factor, self._bits = orders, gamma, factor, bits
        self._degree, self._log_order = gamma.shape[1], orders.log_order
        self._top = len(self._log_order) - 1
        """The last row is a constant."""
        self._shares = np.array([0, *row_shares(shares, orders.count, self._degree).values()])
        following = np.concatenate([directions_of(gamma)[0][1:], np.full((1, self._degree), -inf)])
        self._leanings = np.maximum.accumulate(following[::-1])[::-1]
        """For each ν, the largest direction of the coordinates after each one."""
        self._negligible = -bits - log2(2 * self._top * len(gamma))

    def _sources(self, m: int) -> list[tuple[int, int]]:
        return [(m + nu + 1, nu) for nu in range(min(self._degree, self._top - m))]

    def _history(self, start: Floats, gamma: Floats) -> Floats:
        """The log of each row at k = 0, from `start` on and after each coordinate."""
        own = np.repeat(start[None], len(gamma) + 1, axis=0)
        whole = own.copy()
        for m in range(self._top - 1, 0, -1):
            own[1:, m] = log_sum(np.array([whole[:-1, k] + gamma[:, nu] for k, nu in self._sources(m)]), 0)
            whole[:, m] = np.logaddexp.accumulate(own[:, m], out=own[:, m])
            if m <= self._degree:
                whole[:, m] = np.logaddexp(own[:, m], self._log_order[m])
        return own

    def _later_masses(self, parts: list[range]) -> Iterator[Floats]:
        """For each batch, the log mass of each order among the coordinates after each of its own."""
        ends = [self._orders.start()]
        for part in parts[:0:-1]:
            ends.append(self._orders.history(ends[-1], self._gamma[part])[-1])
        for part in parts:
            yield self._orders.history(ends.pop(), self._gamma[part[:0:-1]])[::-1]

    def _weights(self, own: Floats, part: range, later: Floats) -> Floats:
        """The share of each row after each coordinate: how much an error in it weighs in any later signal."""
        degree, reach = self._degree, np.full((len(own), self._top), -inf)
        for nu in range(1, degree + 1):
            masses = later[:, : self._top - nu] + self._leanings[part, nu - 1, None]
            window = reach[:, nu : nu + masses.shape[1]]
            np.logaddexp(window, masses, out=window)
        least = self._log_order[1 : degree + 1].min()
        return np.asarray(np.minimum((own[:, : self._top] + reach - least) / log(2), self._shares))

    def _updates(self, own: Floats, part: range, later: Floats) -> tuple[list[Code], list[float]]:
        old, empty, gamma = own[:-1], own[1:] == -inf, self._gamma[part]
        new, shares = np.where(empty, 0, own[1:]), self._weights(own[1:], part, later)
        keep, changes = np.exp(old - new), np.zeros_like(shares)
        program: Program = []
        rows: list[int] = []
        # Upwards, so that each row reads the old rows above it.
        for m in range(1, self._top):
            if shares[:, m].max() < self._negligible:
                continue
            terms = []
            for k, nu in self._sources(m):
                terms.append((np.exp(old[:, k] + gamma[:, nu] - new[:, m]), row(k) if k < self._top else ONE))
                if k <= self._degree:
                    terms.append((np.exp(self._log_order[k] + gamma[:, nu] - new[:, m]), ONE))
            changes[:, m] = sum(coefficient for coefficient, _ in terms)
            program += grow(row(m), keep[:, m], self._factor, terms)
            rows += [m] * (len(program) - len(rows))
        codes, wanted = encode_steps(program, len(gamma)), changes * np.exp2(shares - self._negligible) > 1
        codes[:, :, 5] = np.maximum(shares, 1 - self._bits)[:, rows]
        return list(map(np.compress, wanted[:, rows], codes, [0] * len(codes))), stallings_of(
            changes * wanted
        )

    def steps(self) -> Iterator[Step]:
        orders, degree, constants = self._orders, self._degree, self._log_order[1 : self._degree + 1]
        own = np.where(np.arange(self._top + 1) > degree, self._log_order, -inf)[None]
        masses, parts = orders.start()[None], batches(len(self._gamma), orders.count * (degree + 2))
        for part, later in zip(parts, self._later_masses(parts), strict=True):
            gamma = self._gamma[part]
            own, masses = self._history(own[-1], gamma), orders.history(masses[-1], gamma)
            updates, stallings = self._updates(own, part, later)
            if part.start == 0:
                ones = [Instruction(row(m), ONE, share=self._shares[m]) for m in range(degree + 1, self._top)]
                updates[0] = np.concatenate([encode(ones), updates[0]])
            directions, log_weights = directions_of(gamma)
            logs = [log_sum(directions + constants, 1), *(directions + own[:-1, 1 : degree + 1]).T]
            shares, log_sizes = fractions(np.array(logs), 0)
            readout = combine(SIGNAL[0], zip(shares[1:], map(row, range(1, degree + 1)), strict=True))
            by_order = masses[:-1] + log_sum(self._log_order[orders.reached] + directions[:, None], 2)
            yield from map(
                Step,
                part,
                encode_steps(readout, len(part)),
                [SIGNAL[:1] if rest else () for rest in shares[1:].sum(axis=0)],
                shares[0].tolist(),
                repeat(1.0),
                log_sizes.tolist(),
                log_weights,
                updates,
                stallings,
                (np.arange(orders.count) @ fractions(by_order.T, 0)[0]).tolist(),
            )
