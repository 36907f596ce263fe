"""The criterion that CBC is guaranteed to reach, by the averaging argument.

e² ≤ (Σ_{u≠∅} γ_u^λ ρ(λ)^|u| / candidates)^(1/λ)   for every λ in (1/decay, 1]
"""

import numpy as np

from lowdisc.construction.omega import Omega
from lowdisc.construction.orders import Orders, log_sum, mass_bounds
from lowdisc.construction.setting import Setting
from lowdisc.construction.weights import Floats, log

# Higher orders are bounded rather than summed.
_ORDERS = 128
_GRID, _ROUNDS = 8, 3


def _log_sums(setting: Setting, omega: Omega, exponents: Floats) -> Floats:
    """log Σ_{u≠∅} γ_u^λ ρ(λ)^|u| for each λ, SPOD weights being raised term by term."""
    weights = setting.weights
    log_rho = np.stack([np.atleast_1d(omega.log_rho(exponent)) for exponent in exponents], axis=1)
    if setting.interlacing > 1:
        log_rho = log(np.expm1(setting.interlacing * np.logaddexp(0, log_rho)))
    gamma = weights.gamma[:, :, None] * exponents + log_rho[:, None, :]
    if weights.order is None:
        factors = np.logaddexp(0, gamma[:, 0])
        return log_sum(gamma[:, 0] + np.cumsum(factors, axis=0) - factors, 0)
    orders = Orders(weights, min(len(weights.order), _ORDERS))
    masses = np.repeat(orders.start()[:, None], len(exponents), axis=1)
    for coordinate in gamma:
        masses = orders.advance(masses, coordinate)
    if len(weights.order) > _ORDERS:
        higher = [mass_bounds(gamma[:, :, i], len(weights.order))[_ORDERS:] for i in range(len(exponents))]
        masses = np.concatenate([masses, np.stack(higher, axis=1)])
    return log_sum((masses + weights.order[:, None] * exponents)[1:], 0)


def theoretical_bound(setting: Setting, omega: Omega, candidates: float) -> float:
    """The least bound over λ, found on a grid that narrows. It may be infinite."""
    low, high, best = 1 / omega.decay, 1.0, np.inf
    for _ in range(_ROUNDS):
        grid = np.linspace(low, high, _GRID + 1)
        logs = (_log_sums(setting, omega, grid[1:]) - log(candidates)) / grid[1:]
        place = int(logs.argmin())
        low, high, best = grid[place], grid[min(place + 2, _GRID)], min(best, logs[place])
    return float(np.exp(best)) if best < 709 else np.inf
