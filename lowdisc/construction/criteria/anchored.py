"""The worst-case error in the anchored Sobolev space, averaged over shifts (Sloan, Kuo and Joe, 2002)."""

from collections.abc import Callable, Iterator
from math import exp, log

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.construction.criteria.integration import IntegrationCriterion
from lowdisc.construction.criteria.omega import Omega
from lowdisc.construction.criteria.recurrence import Step
from lowdisc.construction.program import BLOCK_PRODUCT, ONE, ROTATED, combine, encode
from lowdisc.spaces.orders import Orders, log_sum
from lowdisc.spaces.weights import MAX_DEGREE, LogWeights


def anchor_constant(anchor: float) -> float:
    """β, by which the anchored space's one-dimensional kernel exceeds the unanchored one's."""
    return anchor**2 - anchor + 1 / 3


class AnchoredCriterion(IntegrationCriterion):
    """Σ_{u≠∅} γ_u ((1/n) Σ_k Π_{j∈u} (ω({k z_j / n}) + β) − β^|u|).

    Step d takes the terms whose last factor ω is that of coordinate d. Earlier coordinates enter them
    as ω + β, and later ones as β, which is their exact integral. So no term is negative.
    """

    _factor = BLOCK_PRODUCT
    _may_look_ahead = False

    def __init__(self, omega: Omega, weights: LogWeights, anchor: float) -> None:
        peak, constant = exp(omega.log_peak), anchor_constant(anchor)
        super().__init__(omega, weights, np.log(peak + constant), {})
        self._share = peak / (peak + constant)
        self._integrals = weights.gamma + log(constant)
        self.biased = True

    def _working_registers(self, orders: int) -> tuple[int, ...]:
        return *super()._working_registers(orders), BLOCK_PRODUCT

    def host_bytes(self, bits: float) -> int:
        return super().host_bytes(bits) + 16 * self.length * (self.orders(bits) + 2 * MAX_DEGREE)

    def _order_factors(self, orders: Orders) -> Callable[[range], Floats]:
        # Row d has Γ_ℓ with the coordinates after d integrated: Σ_w Γ_{ℓ + |w|} Π_{j∈w} β γ_j.
        degree, size = self._integrals.shape[1], len(orders.log_order)
        factors = np.full((self.length, size + degree), -np.inf)
        factors[-1, :size] = orders.log_order
        reached = np.arange(size)[:, None] + (0 if orders.product else np.arange(1, degree + 1))
        for d in range(self.length - 1, 0, -1):
            gains = log_sum(factors[d, reached] + self._integrals[d], 1)
            factors[d - 1, :size] = np.logaddexp(factors[d, :size], gains)
        return lambda coordinates: factors[coordinates.start : coordinates.stop, orders.reached]

    def steps(self, bits: float) -> Iterator[Step]:
        shifted = encode(combine(BLOCK_PRODUCT, [(self._share, ROTATED[0]), (1 - self._share, ONE)]))
        for step in super().steps(bits):
            yield step._replace(
                log_size=step.log_size + log(self._share), update=np.concatenate([shifted, step.update])
            )
