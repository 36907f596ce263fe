"""The kernel of the lognormal space, as a table. It is evaluated in float64 on the host, and the search
is exact for that table. `lowdisc.spaces.lognormal` has the formulas.
"""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import scipy

from lowdisc.common.arrays import Floats
from lowdisc.construction.criteria.omega import Omega
from lowdisc.construction.program import Program
from lowdisc.spaces.lognormal import drop, log_rho, peaks, rule_error
from lowdisc.spaces.weights import log

if TYPE_CHECKING:
    from lowdisc.backend import Array
    from lowdisc.construction.groups import ResidueGroup


class LognormalOmega(Omega):
    """The kernel θ of each coordinate, for its a_j in `tails`."""

    varies = True
    decay = 2

    def __init__(self, tails: Floats) -> None:
        self._tails = tails
        self._peaks = peaks(tails)
        self.log_peak = log(self._peaks)
        self._grids: WeakKeyDictionary[ResidueGroup, tuple[Floats, Floats]] = WeakKeyDictionary()

    def log_rho(self, exponent: float) -> Floats:
        return log_rho(self._tails, exponent)

    def mean(self, j: int, points: Floats) -> Floats:
        errors = [rule_error(self._tails[j], int(n)) for n in np.ravel(points)]
        return np.asarray(np.reshape(errors, np.shape(points)) / self._peaks[j])

    def table(self, group: "ResidueGroup", j: int) -> tuple["Array", Program]:
        if group not in self._grids:
            x = group.backend.to_host(group.residues) / group.n
            self._grids[group] = x, scipy.special.ndtri(x)
        x, t = self._grids[group]
        values = np.empty(group.size)

        def fill(start: int) -> None:
            part = slice(start, start + (1 << 15))
            values[part] = 1 - drop(self._tails[j], x[part], t[part]) / self._peaks[j]

        group.backend.map(fill, range(0, group.size, 1 << 15), 20 * group.size)
        return group.backend.xp.asarray(values), []
