"""The criterion that CBC is guaranteed to reach, by the averaging argument.

e² ≤ (Σ_{u≠∅} γ_u^λ ρ(λ)^|u| / candidates)^(1/λ)   for every λ in (1/decay, 1]
"""

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.construction.criteria.anchored import anchor_constant
from lowdisc.construction.criteria.omega import Omega
from lowdisc.spaces.orders import Orders, log_sum, mass_bounds
from lowdisc.spaces.setting import Setting
from lowdisc.spaces.weights import log

# Higher orders are bounded rather than summed, and have no say in the choice of λ.
_ORDERS = 128
_GRID, _ROUNDS = 8, 3
_STEPS = np.linspace(1, 0, _GRID + 1)


def _log_gamma(setting: Setting, omega: Omega, exponents: Floats) -> Floats:
    """log γ_{j,ν}^λ ρ(λ), by j, ν and λ. SPOD weights are raised term by term."""
    log_rho = (
        np.stack([*map(omega.log_rho, exponents)], 1) if omega.varies else omega.log_rho(exponents)[None]
    )
    if setting.anchor is not None:
        log_rho = np.logaddexp(log_rho, exponents * log(anchor_constant(setting.anchor)))
    if setting.interlacing > 1:
        log_rho = log(np.expm1(setting.interlacing * np.logaddexp(0, log_rho)))
    return setting.weights.gamma[:, :, None] * exponents + log_rho[:, None, :]


def theoretical_bound(setting: Setting, omega: Omega, candidates: float) -> float:
    """The least bound over λ, found on a grid that narrows. It may be infinite."""
    every = setting.weights.order
    orders = Orders(setting.weights, 2 if every is None else min(len(every), _ORDERS))
    low, high = 1 / omega.decay, 1.0
    for _ in range(_ROUNDS):
        grid = high - (high - low) * _STEPS
        gamma = _log_gamma(setting, omega, grid[1:])
        if every is None:
            product = np.logaddexp(0, gamma[:, 0]).sum(axis=0)
            sums = product + log(-np.expm1(-product))
        else:
            sums = log_sum(
                (orders.masses(gamma) + np.outer(orders.log_order[: orders.count], grid[1:]))[1:], 0
            )
        place = int(((sums - log(candidates)) / grid[1:]).argmin())
        low, high = grid[place], grid[min(place + 2, _GRID)]
    total, exponent = sums[place], grid[place + 1]
    if every is not None and len(every) > _ORDERS:
        higher = mass_bounds(gamma[:, :, place], len(every)) + exponent * every
        total = np.logaddexp(total, log_sum(higher[_ORDERS:]))
    best = (total - log(candidates)) / exponent
    return float(np.exp(best)) if best < 709 else np.inf
