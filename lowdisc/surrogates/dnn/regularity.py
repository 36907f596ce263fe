"""Bounds on a trained network's derivatives and norm, and the conditions of the generalisation bound.

    β_j = max_p |W_0[p, j]|,   R_ℓ = the largest absolute row sum of W_ℓ,   P_ℓ = Π_{k≤ℓ} ξτR_k,
    S_L = τ Σ_{ℓ<L} P_ℓ,   C_L = max(sup |G|, P_L/S_L),   |∂^ν G| ≤ C_L |ν|! (S_L β)^ν

They are worked out in logarithms. One that is too large for a double is left out of the report.
"""

from collections.abc import Sequence
from itertools import product
from math import exp, lgamma, pi, prod
from typing import Any

import numpy as np
from scipy.special import gammaln, stirling2

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.spaces import weights
from lowdisc.spaces.orders import Orders, log_sum, mass_bounds
from lowdisc.spaces.regularity import prescribe
from lowdisc.spaces.setting import Choices
from lowdisc.spaces.weights import LogWeights, Regularity, log
from lowdisc.surrogates.dnn.constraints import supremum
from lowdisc.surrogates.dnn.network import Network

_ORDERS = 6
# In more dimensions the sums over subsets are bounded rather than summed.
_SUMMED_DIMENSIONS = 512


class RegularityReport(Model):
    """The `regularity` of a network's result."""

    beta: tuple[float, ...]
    """β_j, the largest weight of each input."""
    R: tuple[float, ...]
    """R_1, …, R_L."""
    supremum: float | None = None
    """A bound on |G|."""
    S_L: float | None = None
    C_L: float | None = None
    derivative_bounds: tuple[float, ...] | None = None
    """D_1, D_2, … with |∂^ν G| ≤ D_|ν| β^ν in the first layer's inputs."""
    worst_ratio: float | None = None
    """The largest S_L β_j/b_j, which the bound needs to be at most 1."""
    norm_bound: float | None = None
    """On G, in the space whose weights are those of `goal: dnn` for b."""
    residual_norm_bound: float | None = None
    """On (target − G)² in that space, if the conditions hold."""
    conditions_hold: bool = False
    reasons: tuple[str, ...] = ()
    """Why they do not."""

    def derivative_bound(self, nu: Sequence[int], periodic: bool) -> float:
        """A bound on |∂^ν G| with respect to y, for ν ≠ 0."""
        if not 0 < sum(nu) <= len(self.derivative_bounds or ()) or self.derivative_bounds is None:
            raise InvalidRequest(
                f"nu: there are bounds for {len(self.derivative_bounds or ())} orders from 1"
            )
        total = 0.0
        for m in product(*(range(min(n, 1) if periodic else n, n + 1) for n in nu)):
            terms = (self.beta[j] ** m[j] * stirling2(n, m[j], exact=True) for j, n in enumerate(nu))
            total += self.derivative_bounds[sum(m) - 1] * prod(terms)
        return total * (2 * pi) ** (periodic * sum(nu))


def _finite(logarithm: float) -> float | None:
    return exp(logarithm) if logarithm < 700 else None


def log_norm(space: LogWeights, log_b: Floats, offset: int) -> float:
    """log √(Σ_u B_u/γ_u), with √B_u = Σ_{m∈{1..α}^u} (|m| + offset)! Π b_j^m_j S(α, m_j).

    For α > 1 it is an upper bound, by Cauchy and Schwarz: (Σ a_m)²/Σ g_m ≤ Σ a_m²/g_m.
    """
    dimension, alpha = space.gamma.shape
    m, orders = np.arange(1, alpha + 1), dimension * alpha + 1
    sizes = 2 * (np.outer(log_b, m) + log(stirling2(alpha, m)))
    if (np.isfinite(sizes) & ~np.isfinite(space.gamma)).any():
        return np.inf
    terms = sizes - np.where(np.isfinite(sizes), space.gamma, 0)
    if dimension > _SUMMED_DIMENSIONS:
        masses = mass_bounds(terms, orders)
    else:
        masses = Orders(space, orders).masses(terms)
    order = 0 if space.order is None else space.order[:orders]
    return float(log_sum(masses + 2 * gammaln(np.arange(orders) + offset + 1) - order)) / 2


def dnn_space(b: weights.Sequence, periodic: bool, dimension: int) -> LogWeights | None:
    """The weights that `goal: dnn` gives, or None where b decays too slowly for the theory."""
    given = Regularity(model="periodic" if periodic else "affine", b=b, goal="dnn")
    try:
        return prescribe(given, Choices(), dimension).weights.logs(dimension)
    except InvalidRequest:
        return None


def report(
    network: Network, b: Floats | None, space: LogWeights | None, constant: float | None
) -> RegularityReport:
    """The network's bounds, and whether they lie within the target's `b` and `constant`."""
    layers, largest_input, growth = network.layers, network.inputs.largest, network.activation.growth
    beta, sums = np.abs(layers[0][0]).max(axis=0), [np.abs(w).sum(axis=1).max() for w, _ in layers[1:]]
    found: dict[str, Any] = {"beta": beta.tolist(), "R": sums}
    with np.errstate(over="ignore", invalid="ignore"):
        size = float(supremum(np, layers, network.activation, -largest_input, largest_input).max())
    if not network.inputs.bounded and network.activation.name not in ("sigmoid", "tanh"):
        size = np.inf
    found["supremum"] = size if np.isfinite(size) else None
    if growth is None:
        return RegularityReport(**found, reasons=("relu is not smooth, so there are no derivative bounds",))

    log_p = np.cumsum([0, *log(prod(growth) * np.array(sums))])
    log_s = float(log(growth[1]) + log_sum(log_p[:-1]))
    log_c = max(float(log(np.nan_to_num(size, nan=np.inf, posinf=np.inf))), log_p[-1] - log_s)
    bounds = (_finite(log_p[-1] + (n - 1) * log_s + lgamma(n + 1)) for n in range(1, _ORDERS + 1))
    found |= {"S_L": _finite(log_s), "C_L": _finite(log_c)}
    found["derivative_bounds"] = [bound for bound in bounds if bound is not None]
    reasons = [] if network.inputs.bounded else ["the theory is for points in a box"]
    if constant is not None and log_c > log(constant):
        reasons.append("C_L is above the constant")
    if b is None:
        return RegularityReport(**found, reasons=(*reasons, "no b was given to compare the weights with"))

    ratios = np.where(beta > 0, log_s + log(np.where(beta > 0, beta, 1)) - log(b), -np.inf)
    found["worst_ratio"] = _finite(ratios.max())
    if over := int((ratios > 0).sum()):
        reasons.append(
            f"S_L β_j is above b_j for {over} of {len(b)} inputs, most for input {ratios.argmax() + 1}"
        )
    if space is not None and network.inputs.bounded:
        found["norm_bound"] = _finite(log_c + log_norm(space, log_s + log(beta), 0))
        if not reasons:
            largest = log_c if constant is None else float(log(constant))
            found["residual_norm_bound"] = _finite(float(log(4)) + 2 * largest + log_norm(space, log(b), 1))
    return RegularityReport(**found, conditions_hold=not reasons, reasons=tuple(reasons))
