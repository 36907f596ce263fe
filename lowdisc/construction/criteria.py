"""The criteria that CBC can minimise."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import exp2, log, pi

import numpy as np

from lowdisc.construction.lognormal import Lognormal
from lowdisc.construction.omega import Korobov, Omega, Walsh
from lowdisc.construction.orders import Orders, log_sum
from lowdisc.construction.program import BLOCK_PRODUCT, ONE, ROTATED, SIGNAL, Program, combine, grow
from lowdisc.construction.recurrence import Recurrence, Step, fractions, row
from lowdisc.construction.setting import Setting
from lowdisc.construction.weights import Floats, LogWeights


class Integration(Recurrence):
    """The rule's error on the kernel: Σ_{u≠∅} γ_u (1/n) Σ_k Π_{j∈u} ω({k z_j / n})."""

    _factor = ROTATED[0]

    def _log_parts(self, kernel: Floats, signal: Floats) -> Floats:
        return signal

    def _working_registers(self, orders: int) -> tuple[int, ...]:
        return SIGNAL[:1] if orders > 2 else ()

    def steps(self, bits: float) -> Iterator[Step]:
        orders = Orders(self.weights, self.orders(bits))
        masses, reached = orders.start(), orders.log_order[orders.reached]
        for j in range(len(self._gamma)):
            direction, log_weight = self._direction(j)
            parts, log_size = fractions(masses + log_sum(reached + direction, 1))
            terms = [(part, row(order)) for order, part in enumerate(parts.tolist()) if order and part]
            readout: Program = []
            signals: tuple[int, ...] = ()
            weight = 1.0
            if len(terms) == 1:  # A lone row serves as it stands.
                weight, signals = terms[0][0], (terms[0][1],)
            elif terms:
                readout, signals = combine(SIGNAL[0], terms), SIGNAL[:1]
            update, changes, masses = self._update(orders, masses, j, self._factor)
            order = self._mean_order(j, parts)
            yield Step(j, readout, signals, parts[0], weight, log_size, log_weight, update, changes, order)


class Interlaced(Integration):
    """Integration by an interlaced polynomial lattice rule (Dick, Kuo, Le Gia, Nuyens and Schwab, 2014).

    A coordinate has several components, and Π (1 + ω) − 1 over them takes the place of ω.
    """

    _factor = BLOCK_PRODUCT

    def __init__(self, weights: LogWeights, interlacing: int) -> None:
        omega = Walsh(interlacing)
        self._peak = float(np.exp(omega.log_peak))
        self._sizes = [(1 + self._peak) ** i - 1 for i in range(interlacing + 1)]
        super().__init__(omega, weights, np.log(self._sizes[-1]))

    def _working_registers(self, orders: int) -> tuple[int, ...]:
        return SIGNAL[0], BLOCK_PRODUCT

    def steps(self, bits: float) -> Iterator[Step]:
        u, signal, peak, sizes = ROTATED[0], SIGNAL[0], self._peak, self._sizes
        keep, mix = 1 / (1 + peak), peak / (1 + peak)
        for whole in super().steps(bits):
            readout = whole.readout or combine(signal, [(whole.weight, lone) for lone in whole.signals])
            constant = whole.constant
            for size, grown in pairwise(sizes):
                terms = [(peak * size / grown, BLOCK_PRODUCT), (peak / grown, ONE)]
                update = grow(BLOCK_PRODUCT, size / grown, u, terms)
                last = grown == sizes[-1]
                update += (
                    whole.update if last else grow(signal, keep, u, [(mix, signal), (mix * constant, ONE)])
                )
                yield replace(
                    whole,
                    readout=readout,
                    signals=(signal,),
                    constant=constant,
                    weight=1,
                    log_size=whole.log_size + log(peak * (1 + size) / sizes[-1]),
                    update=update,
                    changes=whole.changes if last else [],
                    mean_order=(whole.mean_order + 1) * len(sizes),
                )
                readout, constant = [], constant * keep


class Approximation(Recurrence):
    """The rule's error on the squared kernel (Cools, Kuo, Nuyens and Sloan, 2020).

    The later coordinates are integrated out. That leaves quadratic forms in the rows: one signal for
    the table ω, and one for ω² − ∫ω².
    """

    tables = 2

    def __init__(self, weights: LogWeights, alpha: int) -> None:
        omega = Korobov(alpha)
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
        return (8 * len(self._gamma) + 400) * (self.orders(bits) + 2 * len(self._gamma[0])) ** 2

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
                terms = [(coefficients[other], row(other)) for other in range(order + 1)]
                program += grow(out, 1, row(order), terms)
        return program

    def steps(self, bits: float) -> Iterator[Step]:
        count = self.orders(bits)
        orders, wide = Orders(self.weights, count), Orders(self.weights, count + self._gamma.shape[1])
        masses, forms = orders.start(), self._forms(wide)
        for j in range(len(self._gamma)):
            direction, log_weight = self._direction(j)
            once, twice = self._shifted(wide, forms.pop(), direction)
            logs = np.stack([once + log(2), twice + log_weight + log(self._square_size)])[:, :count, :count]
            parts, log_size = fractions(logs + masses + masses[:, None])
            order = 2 * self._mean_order(j, parts.sum(axis=(0, 1))) + 2
            constant, parts[0, 0, 0] = float(parts[0, 0, 0]), 0
            smallest = 2.0**-bits / parts.size
            readout = self._quadratic(SIGNAL[0], parts[0], smallest) + self._quadratic(
                SIGNAL[1], parts[1], smallest
            )
            update, changes, masses = self._update(orders, masses, j, ROTATED[0])
            yield Step(j, readout, SIGNAL, constant, 1, log_size, log_weight, update, changes, order)


def _omega(setting: Setting) -> Omega:
    if setting.tails is not None:
        return Lognormal(setting.tails)
    if setting.space == "korobov":
        return Korobov(setting.alpha)
    # The unanchored Sobolev space, averaged over shifts: B_2 for a lattice.
    return Korobov(1, 1 / (2 * pi**2)) if setting.kind == "lattice" else Walsh(2, 1 / 3)


def criterion(setting: Setting) -> Recurrence:
    if setting.criterion == "approximation":
        return Approximation(setting.weights, setting.alpha)
    if setting.space == "walsh":
        return Interlaced(setting.weights, setting.alpha)
    omega = _omega(setting)
    return Integration(omega, setting.weights, omega.log_peak)
