"""The criterion for approximation in L2 by a lattice, in the Korobov space."""

from collections.abc import Iterator
from math import exp2, log

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.construction.criteria.omega import KorobovOmega
from lowdisc.construction.criteria.recurrence import Recurrence, Step, fractions, row
from lowdisc.construction.program import (
    ONE,
    ROTATED,
    SIGNAL,
    Program,
    combine,
    encode,
    grow,
)
from lowdisc.spaces.orders import Orders, log_sum
from lowdisc.spaces.weights import LogWeights


class ApproximationCriterion(Recurrence):
    """The approximation criterion S, which bounds the worst-case L2 error by √2 S^¼.

    S is the rule's integration error on the squared kernel (Cools, Kuo, Nuyens and Sloan, 2020).
    The later coordinates are integrated out. That leaves quadratic forms in the rows: one signal for
    the table ω, and one for ω² − ∫ω².
    """

    tables = 2

    def __init__(self, weights: LogWeights, alpha: int) -> None:
        omega = KorobovOmega(alpha)
        self._square, self._square_size, self._mean_square = omega.square_table()
        super().__init__(omega, weights, omega.log_peak)
        self.log_largest *= 2

    def _log_parts(self, kernel: Floats, signal: Floats) -> Floats:
        # A term of one factor of the square meets all the terms of the other.
        other = np.logaddexp(kernel[0], signal[0] + self._gamma.max() + log(self._square_size))
        return np.asarray(np.logaddexp(kernel + signal[0], signal + other))

    def _working_registers(self, orders: int) -> tuple[int, ...]:
        return SIGNAL

    def further_tables(self) -> Program:
        return self._square

    def dropped(self, bits: float) -> float:
        return super().dropped(bits) + exp2(-bits)

    def host_bytes(self, bits: float) -> int:
        forms = (8 * len(self._gamma) + 400) * (self.orders(bits) + 2 * len(self._gamma[0])) ** 2
        return super().host_bytes(bits) + forms

    @staticmethod
    def _shifted(orders: Orders, form: Floats, gamma: Floats) -> tuple[Floats, Floats]:
        """`form` with one more coordinate in its second argument, and in both."""
        once = log_sum(form[:, orders.reached] + gamma, 2)
        return once[: orders.count], log_sum(once.T[:, orders.reached] + gamma, 2)

    def _forms(self, orders: Orders) -> list[Floats]:
        """The logs of the forms that give the squared kernel's mean from the rows, last coordinate first."""
        forms = [orders.log_order[:, None] + orders.log_order]
        for gamma in self._gamma[:0:-1]:
            form = forms[-1].copy()
            known = form[: orders.count, : orders.count]
            np.logaddexp(known, self._shifted(orders, form, gamma)[1] + log(self._mean_square), out=known)
            forms.append(form)
        return forms

    @staticmethod
    def _quadratic(out: int, form: Floats, smallest: float) -> Program:
        lower = np.tril(form) + np.triu(form, 1).T
        lower[lower < smallest] = 0
        program = combine(out, [(lower[0, 0], ONE)])
        for order, coefficients in enumerate(lower.tolist()):
            if order and any(coefficients):
                terms = [
                    (coefficient, row(other)) for other, coefficient in enumerate(coefficients) if coefficient
                ]
                program += grow(out, 1, row(order), terms)
        return program

    def steps(self, bits: float) -> Iterator[Step]:
        count = self.orders(bits)
        orders, wide = Orders(self.weights, count), Orders(self.weights, count + self._gamma.shape[1])
        forms = self._forms(wide)
        for batch in self._batches(orders, ROTATED[0]):
            for j, masses, direction, log_weight, update, stalling in zip(*batch, strict=True):
                once, twice = self._shifted(wide, forms.pop(), direction)
                logs = np.stack([once + log(2), twice + log_weight + log(self._square_size)])
                parts, log_size = fractions(logs[:, :count, :count] + masses + masses[:, None])
                mean_order = 2 * float(self._mean_order(j, parts.sum(axis=(0, 1)))) + 2
                constant, parts[0, 0, 0] = float(parts[0, 0, 0]), 0
                smallest = 2.0**-bits / parts.size
                first, second = (self._quadratic(*pair, smallest) for pair in zip(SIGNAL, parts, strict=True))
                yield Step(
                    coordinate=j,
                    readout=encode(first + second),
                    signals=SIGNAL,
                    constant=constant,
                    weight=1,
                    log_size=float(log_size),
                    log_weight=log_weight,
                    update=update,
                    stalling=stalling,
                    mean_order=mean_order,
                )
