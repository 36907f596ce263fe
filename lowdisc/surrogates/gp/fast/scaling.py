"""Values without their units, so that a fit does not depend on them."""

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Progress
from lowdisc.surrogates.common.rounding import is_constant
from lowdisc.surrogates.gp.fast.likelihood import Fixed
from lowdisc.surrogates.gp.fast.selection import ModelSearch
from lowdisc.surrogates.gp.options import Hyperparameters
from lowdisc.surrogates.spectral.groups import PointGroup
from lowdisc.surrogates.spectral.missing import Gaps

LEADERS = 32
"""So many outputs, evenly spread, choose the hyperparameters that all share."""


class ScaledValues:
    """Values (outputs, n), written as `centres` + `sizes` · numbers of about unit size.

    A missing value, which is NaN, gets the number 0. So does every value of an output that is constant but
    for rounding, unless its mean is given.
    """

    def __init__(self, values: Floats, given: Hyperparameters) -> None:
        self._values = values
        missing = np.isnan(values)
        self.gaps = Gaps.of(missing) if missing.any() else None
        self.constant = is_constant(values, axis=1)
        lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        means = np.nanmean(values, axis=1) if self.gaps else values.mean(axis=1)
        self.centres = np.where(self.constant, (lowest + highest) / 2, means)
        if given.mean is not None:
            self.centres = np.broadcast_to(given.mean, len(values)).astype(float)
        self._flat = self.constant & (lowest <= self.centres) & (self.centres <= highest)
        sizes = np.maximum(highest - self.centres, self.centres - lowest) * ~self._flat
        if given.scale or given.nugget:
            # A variance that is given holds for every output, so they keep their proportions.
            sizes[:] = sizes.max()
        self.sizes = np.where(sizes > 0, sizes, 1)
        varying = np.flatnonzero(~self._flat)
        spread = np.linspace(0, len(varying) - 1, min(LEADERS, len(varying))).round().astype(int)
        self._leaders = varying[spread] if len(varying) else np.zeros(1, int)

    def variance(self, given: float | None) -> float | None:
        """A given variance in the units of the numbers."""
        if not given:
            return given
        size = float(self.sizes[0])
        if not 1e-100 < given / size / size < 1e100:
            raise InvalidRequest(
                f"hyperparameters: the variance {given:g} is out of all proportion to values that vary by "
                f"{size:g}; give it in the square of their units"
            )
        return given / size / size

    def numbers(self, group: PointGroup, outputs: Array = slice(None)) -> Array:
        """Those of these outputs, on the device."""
        numbers = self._values[outputs] - self.centres[outputs, None]
        numbers /= self.sizes[outputs, None]
        numbers[self._flat[outputs]] = 0
        return group.backend.xp.asarray(np.nan_to_num(numbers, copy=False) if self.gaps else numbers)

    def search(self, group: PointGroup, fixed: Fixed, progress: Progress) -> ModelSearch:
        """The search for a model of the leading outputs, on the rows that every output has."""
        missing = np.zeros(group.n, bool)
        missing[self.gaps.rows if self.gaps else []] = True
        return ModelSearch(group, self.numbers(group, self._leaders), fixed, progress, missing)

    def spectra(self, search: ModelSearch) -> Array:
        """The transforms of all outputs' numbers, reusing those that `search` has."""
        if len(self._leaders) == len(self._values):
            return search.spectra
        with search.group.backend.fft_share(self._values.size):
            return search.group.forward(self.numbers(search.group))
