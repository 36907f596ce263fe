"""The criterion that belongs to a space and a goal."""

from math import pi

from lowdisc.construction.criteria.approximation import ApproximationCriterion
from lowdisc.construction.criteria.integration import IntegrationCriterion, InterlacedCriterion
from lowdisc.construction.criteria.lognormal import LognormalOmega
from lowdisc.construction.criteria.omega import KorobovOmega, Omega, WalshOmega
from lowdisc.construction.criteria.recurrence import Recurrence
from lowdisc.spaces.setting import Setting


def _omega(setting: Setting) -> Omega:
    if setting.tails is not None:
        return LognormalOmega(setting.tails)
    if setting.space == "korobov":
        return KorobovOmega(setting.alpha)
    # The unanchored Sobolev space, averaged over shifts: B_2 for a lattice.
    return KorobovOmega(1, 1 / (2 * pi**2)) if setting.kind == "lattice" else WalshOmega(2, 1 / 3)


def make_criterion(setting: Setting) -> Recurrence:
    if setting.criterion == "approximation":
        return ApproximationCriterion(setting.weights, setting.alpha)
    if setting.space == "walsh":
        return InterlacedCriterion(setting.weights, setting.alpha)
    omega = _omega(setting)
    return IntegrationCriterion(omega, setting.weights, omega.log_peak)
