"""Values without their units, so that a fit does not depend on them."""

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Progress
from lowdisc.surrogates.gp.fast.likelihood import Fixed
from lowdisc.surrogates.gp.fast.selection import Level
from lowdisc.surrogates.requests import Hyperparameters
from lowdisc.surrogates.spectral.pairing import Pairing

LEADERS = 32
"""So many outputs, evenly spread, choose the hyperparameters that all share."""


class Standardised:
    """Values (outputs, n) as `centres` + `sizes` · numbers of about unit size."""

    def __init__(self, values: Floats, given: Hyperparameters) -> None:
        self._values = values
        constant = values.min(axis=1) == values.max(axis=1)
        self.centres = np.where(constant, values[:, 0], values.mean(axis=1))
        if given.mean is not None:
            self.centres = np.broadcast_to(given.mean, len(values)).astype(float)
        sizes = np.maximum(values.max(axis=1) - self.centres, self.centres - values.min(axis=1))
        varying = np.flatnonzero(sizes > 1e-14 * abs(self.centres))
        if given.scale or given.nugget:
            # A variance that is given holds for every output, so they keep their proportions.
            sizes[:] = sizes.max()
        self.sizes = np.where(sizes > 0, sizes, 1)
        spread = np.linspace(0, len(varying) - 1, min(LEADERS, len(varying))).round().astype(int)
        self._leaders = varying[spread] if len(varying) else np.zeros(1, int)

    def variance(self, given: float | None) -> float | None:
        """A given variance in the standardised units."""
        if not given:
            return given
        size = float(self.sizes[0])
        if not 1e-100 < given / size / size < 1e100:
            raise InvalidRequest(
                f"hyperparameters: the variance {given:g} is out of all proportion to values that vary by "
                f"{size:g}; give it in the square of their units"
            )
        return given / size / size

    def _numbers(self, pairing: Pairing, outputs: Array) -> Array:
        numbers = self._values[outputs] - self.centres[outputs, None]
        numbers /= self.sizes[outputs, None]
        return pairing.backend.xp.asarray(numbers)

    def level(self, pairing: Pairing, fixed: Fixed, progress: Progress) -> Level:
        """The leading outputs."""
        return Level(pairing, self._numbers(pairing, self._leaders), fixed, progress)

    def spectra(self, level: Level) -> Array:
        """The transforms of all outputs, given the `level` of the leading ones."""
        if len(self._leaders) == len(self._values):
            return level.spectra
        with level.pairing.backend.fft_share(self._values.size):
            return level.pairing.forward(self._numbers(level.pairing, slice(None)))
