"""The marginal likelihood of a design that lacks some rows, at the cost of the complete one's plus O(m³).

For the m missing rows S and the others O, det A_OO = det A · det (A⁻¹)_SS, and the misfit y_Oᵀ A_OO⁻¹ y_O
is the least that any values at S give the complete design.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from lowdisc.backend import Array
from lowdisc.errors import PastLimit
from lowdisc.model import Progress
from lowdisc.surrogates.gp.fast.likelihood import Fixed, Objective, Sums, Variances
from lowdisc.surrogates.spectral.groups import Integers, PointGroup
from lowdisc.surrogates.spectral.kernel import InvariantKernel
from lowdisc.surrogates.spectral.missing import MAX_EXACT_ROWS
from lowdisc.surrogates.spectral.solver import EPSILON

# With up to so many missing rows, their matrix costs about as much as the rest of an evaluation.
_CHEAP_ROWS = 256
_SMALLEST_SUBGROUP = 256


def likelihood_size(group: PointGroup, missing: Array) -> int:
    """The size of the subgroup on which to fit the hyperparameters: the largest that lacks few rows.

    `missing` is a mask over the natural order.
    """
    n = group.n
    for index in range(1, max(n // _SMALLEST_SUBGROUP, 1) + 1):
        if n % index == 0:
            lacking = int(missing[group.coset(n // index, 0)].sum())
            if lacking <= min(_CHEAP_ROWS, 0.75 * n / index):
                return n // index
    if missing.sum() > MAX_EXACT_ROWS:
        raise PastLimit(
            f"values: on this design family = fast takes up to {MAX_EXACT_ROWS} missing runs, "
            f"not {missing.sum()}; take another family"
        )
    return n


class IncompleteObjective(Objective):
    """`Objective` for the marginal likelihood, where the values at `rows` count for nothing."""

    def __init__(
        self, group: PointGroup, spectra: Array, fixed: Fixed, progress: Progress, rows: Integers
    ) -> None:
        super().__init__(group, spectra, fixed, progress)
        self._spectra, self._rows = spectra, self._xp.asarray(rows)
        self._differences = group.difference(rows[:, None], rows)
        self._present = group.n - len(rows)
        self._counts = group.multiplicity / self._present

    def _sums(self, kernel: InvariantKernel, noises: list[Variances], stride: int = 1) -> Sums:
        misfits, complexities, inverses = zip(
            *(self._conditioned(kernel, one) for one in noises), strict=True
        )
        return Sums(self._xp.concatenate(misfits), self._xp.concatenate(complexities), inverses[-1])

    def _conditioned(self, kernel: InvariantKernel, noise: Variances) -> Sums:
        """Fill the missing rows under this kernel, and take the sums of the rest."""
        self._progress(0)
        group, xp, host = self.group, self._xp, self.group.backend.to_host
        inverse = 1 / (kernel.eigenvalues + noise.ratio)
        inverse[0] = self.fixed.known_mean / (1 / inverse[0] + group.n)
        row = host(group.symmetric(inverse)) / group.n
        ridge = 4 * EPSILON * len(self._rows) * row[0] * np.eye(len(self._rows))
        self._factor = cho_factor(row[self._differences] + ridge, check_finite=False)
        coefficients = host(group.inverse(self._spectra * inverse)[:, self._rows])
        change = xp.zeros((len(coefficients), group.n))
        change[:, self._rows] = xp.asarray(cho_solve(self._factor, coefficients.T, check_finite=False).T)
        self._set_power(self._spectra - group.forward(change))
        sums, determinant = super()._sums(kernel, [noise]), 2 * np.log(self._factor[0].diagonal()).sum()
        return sums._replace(complexity=sums.complexity + determinant / self._present)

    def _derivatives(self, sums: Sums, noise: Variances) -> tuple[Array, Array]:
        # The filled values are uncertain, which adds the transform of their covariance to the power.
        group, (inverse, gain) = self.group, super()._derivatives(sums, noise)
        covariance = cho_solve(self._factor, np.eye(len(self._rows)), check_finite=False)
        sums = self._xp.asarray(np.bincount(self._differences.ravel(), covariance.ravel(), group.bins))
        expected = group.symmetric(sums / group.multiplicity) / group.n
        expected[0] *= self.fixed.known_mean
        return inverse - inverse * inverse * expected, gain
