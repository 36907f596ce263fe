"""The criterion that belongs to a space and a goal."""

from functools import cache
from math import pi

from lowdisc.construction.criteria.anchored import AnchoredCriterion
from lowdisc.construction.criteria.approximation import ApproximationCriterion
from lowdisc.construction.criteria.integration import IntegrationCriterion, InterlacedCriterion
from lowdisc.construction.criteria.lognormal import LognormalOmega
from lowdisc.construction.criteria.omega import KorobovOmega, Matrices, NetOmega, Omega, WalshOmega
from lowdisc.construction.criteria.prime_nets import PrimeNetOmega
from lowdisc.construction.criteria.recurrence import Recurrence
from lowdisc.spaces.setting import Setting

_korobov = cache(KorobovOmega)


def _walsh(order: int, scale: float, matrices: Matrices | None) -> WalshOmega:
    return WalshOmega(order, scale) if matrices is None else NetOmega(order, scale, matrices)


def _omega(setting: Setting, matrices: Matrices | None, base: int) -> Omega:
    if matrices and base > 2:
        return PrimeNetOmega(base, matrices)
    if setting.tails is not None:
        return LognormalOmega(setting.tails)
    if setting.space == "korobov":
        return _korobov(setting.alpha)
    # The unanchored Sobolev space, averaged over shifts: B_2 for a lattice.
    return _korobov(1, 1 / (2 * pi**2)) if setting.kind == "lattice" else _walsh(2, 1 / 3, matrices)


def make_criterion(setting: Setting, matrices: Matrices | None = None, base: int = 2) -> Recurrence:
    """The setting's criterion. With `matrices` it is that of a net, whose components are their numbers."""
    if setting.criterion == "approximation":
        return ApproximationCriterion(setting.weights, setting.alpha)
    if setting.space == "walsh":
        return InterlacedCriterion(_walsh(setting.alpha, 1, matrices), setting.weights, setting.listed)
    omega = _omega(setting, matrices, base)
    if setting.anchor is not None:
        return AnchoredCriterion(omega, setting.weights, setting.anchor)
    return IntegrationCriterion(omega, setting.weights, omega.log_peak, setting.listed)
