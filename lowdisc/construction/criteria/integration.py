"""The criteria for integration: the worst-case error of a plain or of an interlaced rule."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from math import exp2, inf, log

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.construction.criteria.listed import ListedTerms
from lowdisc.construction.criteria.lookahead import Lookahead, row_shares
from lowdisc.construction.criteria.omega import Omega, WalshOmega
from lowdisc.construction.criteria.recurrence import Recurrence, Step, fractions, row
from lowdisc.construction.program import (
    BLOCK_PRODUCT,
    ONE,
    ROTATED,
    SIGNAL,
    combine,
    encode,
    encode_steps,
    grow,
)
from lowdisc.spaces.orders import Orders, log_sum
from lowdisc.spaces.projections import Listed
from lowdisc.spaces.weights import LogWeights


class IntegrationCriterion(Recurrence):
    """The squared worst-case error of integration.

    The rule's error on the kernel: Σ_{u≠∅} γ_u (1/n) Σ_k Π_{j∈u} ω({k z_j / n}).
    """

    _factor = ROTATED[0]
    _may_look_ahead = True

    def __init__(self, omega: Omega, weights: LogWeights, log_peak: Floats, listed: Listed) -> None:
        super().__init__(omega, weights, log_peak)
        self._listed, self._degree = None, weights.gamma.shape[1]
        if listed:
            self._listed = ListedTerms(
                listed, float(log_peak), self._factor, row(len(self._shares) + self._degree)
            )
            self.log_largest = float(np.logaddexp(self.log_largest, self._listed.log_largest))

    def registers(self, bits: float) -> dict[int, float]:
        return super().registers(bits) | dict.fromkeys(self._listed.registers if self._listed else (), 0.0)

    def _looks_ahead(self, count: int) -> bool:
        """Whether a state of so many orders is a `Lookahead`'s. Its shares need a signal with a constant."""
        order = self.weights.order
        return (
            self._may_look_ahead
            and count > 2
            and order is not None
            and len(order) > self._degree
            and bool(order[1 : self._degree + 1].min() > -inf)
        )

    def _rows(self, count: int) -> dict[int, float]:
        return (
            row_shares(self._shares, count, self._degree)
            if self._looks_ahead(count)
            else super()._rows(count)
        )

    def dropped(self, bits: float) -> float:
        return super().dropped(bits) + self._looks_ahead(self.orders(bits)) * exp2(-bits)

    def _order_factors(self, orders: Orders) -> Callable[[range], Floats]:
        """From some coordinates to the log Γ that each order reaches with each ν."""
        reached = orders.log_order[orders.reached]
        return lambda coordinates: reached

    def _log_parts(self, kernel: Floats, signal: Floats) -> Floats:
        return signal

    def _working_registers(self, orders: int) -> tuple[int, ...]:
        return SIGNAL[:1] if orders > 2 else ()

    def steps(self, bits: float) -> Iterator[Step]:
        orders = Orders(self.weights, self.orders(bits))
        if self._looks_ahead(orders.count):
            steps = Lookahead(orders, self._gamma, self._shares, self._factor, bits).steps()
        else:
            steps = self._spod_steps(orders)
        return map(self._listed.add_to, steps) if self._listed else steps

    def _spod_steps(self, orders: Orders) -> Iterator[Step]:
        reached, rows = self._order_factors(orders), [row(order) for order in range(1, orders.count)]
        lone = len(rows) == 1  # A lone row serves as it stands.
        for batch in self._batches(orders, self._factor):
            logs = batch.masses + log_sum(reached(batch.coordinates) + batch.directions[:, None], 2)
            parts, log_sizes = fractions(logs.T, 0)
            readout = [] if lone else combine(SIGNAL[0], zip(parts[1:], rows, strict=True))
            rests, signals = parts[1:].sum(axis=0).tolist(), (rows[0] if lone else SIGNAL[0],)
            yield from map(
                Step,
                batch.coordinates,
                encode_steps(readout, len(logs)),
                [signals if rest else () for rest in rests],
                parts[0].tolist(),
                [rest if lone and rest else 1.0 for rest in rests],
                log_sizes.tolist(),
                batch.log_weights,
                batch.updates,
                batch.stallings,
                self._mean_order(batch.coordinates, parts).tolist(),
            )


class InterlacedCriterion(IntegrationCriterion):
    """Integration by an interlaced polynomial lattice rule (Dick, Kuo, Le Gia, Nuyens and Schwab, 2014).

    A coordinate has several components, and Π (1 + ω) − 1 over them takes the place of ω.
    """

    _factor = BLOCK_PRODUCT

    def __init__(self, omega: WalshOmega, weights: LogWeights, listed: Listed) -> None:
        interlacing = omega.decay
        self._peak = float(np.exp(omega.log_peak))
        self._sizes = [(1 + self._peak) ** i - 1 for i in range(interlacing + 1)]
        super().__init__(omega, weights, np.log(self._sizes[-1]), listed)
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
