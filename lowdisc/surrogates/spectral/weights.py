"""The weights γ_u of a kernel, in the form in which a sum over the sets u is taken one variable at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.spaces.weights import LogWeights

# No one-dimensional kernel exceeds 2ζ(2).
_LARGEST_FACTOR = np.pi**2 / 3


@dataclass(frozen=True)
class KernelWeights:
    """Product or SPOD weights. `gamma` has the shape (dimension, σ); `ratios[ℓ, ν − 1]` is Γ_(ℓ+ν)/Γ_ℓ."""

    gamma: Floats
    ratios: Floats | None = None
    """None for product weights. Otherwise the orders that it has no row for are dropped."""

    @classmethod
    def from_logs(cls, logs: LogWeights) -> Self:
        """Without the orders that add less than rounding to any kernel value."""
        with np.errstate(over="ignore"):
            if logs.order is None:
                return cls(np.exp(logs.gamma).sum(axis=1, keepdims=True))
            degree, sums = logs.gamma.shape[1], np.full(len(logs.order), -np.inf)
            sums[0] = 0
            for row in logs.gamma + np.log(_LARGEST_FACTOR):
                before = sums.copy()
                for nu, term in enumerate(row, 1):
                    sums[nu:] = np.logaddexp(sums[nu:], before[:-nu] + term)
            sizes = sums + logs.order
            orders = 1 + int(np.flatnonzero(sizes >= sizes[1:].max(initial=-np.inf) - 45)[-1])
            # An order whose Γ is 0 still leads to higher ones, so it gets a weight that is 0 to rounding.
            order = np.maximum(logs.order[:orders], np.where(np.isfinite(logs.order[:orders]), -np.inf, -200))
            later = np.append(order, np.full(degree, -np.inf))
            ratios = np.exp(later[np.arange(orders)[:, None] + np.arange(1, degree + 1)] - order[:, None])
            return cls(np.exp(logs.gamma), ratios)

    def step(self, terms: Floats, j: int) -> Floats:
        """From the weights of some sets by order, on the last axis, to those of the sets with j added."""
        if self.ratios is None:
            return np.asarray(terms * self.gamma[j, 0])
        out = np.zeros_like(terms)
        for nu, gamma in enumerate(self.gamma[j], 1):
            out[..., nu:] += terms[..., :-nu] * (gamma * self.ratios[:-nu, nu - 1])
        return out

    def step_back(self, worth: Floats, j: int) -> Floats:
        """The transpose of `step`."""
        if self.ratios is None:
            return np.asarray(worth * self.gamma[j, 0])
        out = np.zeros_like(worth)
        for nu, gamma in enumerate(self.gamma[j], 1):
            out[..., :-nu] += worth[..., nu:] * (gamma * self.ratios[:-nu, nu - 1])
        return out

    @property
    def orders(self) -> int:
        return 1 if self.ratios is None else len(self.ratios)

    def cofactors(self, factors: Floats) -> Floats:
        """The derivative of Σ_u γ_u Π_(j∈u) factors[j] by each row of `factors`, with no division."""
        terms = np.zeros((self.orders, factors.shape[1])).T
        terms[:, 0], worth, stepped = 1, np.ones_like(terms), []
        for j, factor in enumerate(factors):
            stepped.append(self.step(terms, j))
            terms += factor[:, None] * stepped[j]
        out = np.empty_like(factors)
        for j in reversed(range(len(factors))):
            np.einsum("io,io->i", worth, stepped[j], out=out[j])
            worth += factors[j, :, None] * self.step_back(worth, j)
        return out
