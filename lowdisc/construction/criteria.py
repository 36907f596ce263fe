"""The criteria that CBC can minimise."""

from collections.abc import Iterator
from itertools import pairwise
from math import exp2, log, pi

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.construction.lognormal import Lognormal
from lowdisc.construction.omega import Korobov, Omega, Walsh
from lowdisc.construction.orders import Orders, log_sum
from lowdisc.construction.program import (
    BLOCK_PRODUCT,
    ONE,
    ROTATED,
    SIGNAL,
    Program,
    combine,
    encode,
    encode_steps,
    grow,
)
from lowdisc.construction.recurrence import Recurrence, Step, fractions, row
from lowdisc.spaces.setting import Setting
from lowdisc.spaces.weights import LogWeights


class Integration(Recurrence):
    """The rule's error on the kernel: Σ_{u≠∅} γ_u (1/n) Σ_k Π_{j∈u} ω({k z_j / n})."""

    _factor = ROTATED[0]

    def _log_parts(self, kernel: Floats, signal: Floats) -> Floats:
        return signal

    def _working_registers(self, orders: int) -> tuple[int, ...]:
        return SIGNAL[:1] if orders > 2 else ()

    def steps(self, bits: float) -> Iterator[Step]:
        orders = Orders(self.weights, self.orders(bits))
        reached, rows = orders.log_order[orders.reached], [row(order) for order in range(1, orders.count)]
        lone = len(rows) == 1  # A lone row serves as it stands.
        for stretch in self._stretches(orders, self._factor):
            logs = stretch.masses + log_sum(reached + stretch.directions[:, None], 2)
            parts, log_sizes = fractions(logs.T, 0)
            readout = [] if lone else combine(SIGNAL[0], zip(parts[1:], rows, strict=True))
            readouts, rests = encode_steps(readout, len(logs)), parts[1:].sum(axis=0).tolist()
            for i, j in enumerate(stretch.coordinates):
                yield Step(
                    coordinate=j,
                    readout=readouts[i],
                    signals=(rows[0] if lone else SIGNAL[0],) if rests[i] else (),
                    constant=parts[0, i],
                    weight=rests[i] if lone and rests[i] else 1.0,
                    log_size=log_sizes[i],
                    log_weight=stretch.log_weights[i],
                    update=stretch.updates[i],
                    stalling=stretch.stallings[i],
                    mean_order=self._mean_order(j, parts[:, i]),
                )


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
        self.length *= interlacing

    def _working_registers(self, orders: int) -> tuple[int, ...]:
        return SIGNAL[0], BLOCK_PRODUCT

    def steps(self, bits: float) -> Iterator[Step]:
        u, signal, peak, sizes = ROTATED[0], SIGNAL[0], self._peak, self._sizes
        keep, mix = 1 / (1 + peak), peak / (1 + peak)
        for whole in super().steps(bits):
            readout, constant = whole.readout, whole.constant
            if not len(readout):
                lone = [(whole.weight, register) for register in whole.signals]
                readout = encode(combine(signal, lone or [(0, ONE)]))
            for size, grown in pairwise(sizes):
                terms = [(peak * size / grown, BLOCK_PRODUCT), (peak / grown, ONE)]
                last = grown == sizes[-1]
                rest = encode(grow(signal, keep, u, [(mix, signal), (mix * constant, ONE)]))
                own = encode(grow(BLOCK_PRODUCT, size / grown, u, terms))
                yield whole._replace(
                    readout=readout,
                    signals=(signal,),
                    constant=constant,
                    weight=1,
                    log_size=whole.log_size + log(peak * (1 + size) / sizes[-1]),
                    update=np.concatenate([own, whole.update if last else rest]),
                    stalling=whole.stalling * last,
                    mean_order=(whole.mean_order + 1) * len(sizes),
                )
                readout, constant = readout[:0], constant * keep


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
        for stretch in self._stretches(orders, ROTATED[0]):
            for j, masses, direction, log_weight, update, stalling in zip(*stretch, strict=True):
                once, twice = self._shifted(wide, forms.pop(), direction)
                logs = np.stack([once + log(2), twice + log_weight + log(self._square_size)])
                parts, log_size = fractions(logs[:, :count, :count] + masses + masses[:, None])
                mean_order = 2 * self._mean_order(j, parts.sum(axis=(0, 1))) + 2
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
