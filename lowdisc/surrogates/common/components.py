"""Principal components of many outputs, such as a field on a mesh."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.common.rounding import is_constant


@dataclass(frozen=True)
class Components:
    """values ≈ `centres` + `scores` · `basis`, with the components in falling order.

    Each output is first divided by its standard deviation, so that small ones count as much as large ones.
    """

    centres: Floats
    """(outputs,)."""
    spreads: Floats
    """Each output's standard deviation, or 0 if it is constant."""
    scores: Floats
    """(runs, components), orthogonal and each of variance 1."""
    basis: Floats
    """(components, outputs), in the units of the values."""
    variances: Floats
    """Each component's share of the standardised outputs' variance."""

    @classmethod
    def of(cls, values: Floats, most: int) -> Self:
        """Up to `most` components of values (runs, outputs) that have no NaN."""
        constant = is_constant(values)
        centres = np.where(constant, values[0], values.mean(axis=0))
        centred = (values - centres) * ~constant
        peaks = np.where(constant, 1, abs(centred).max(axis=0))
        centred /= peaks
        spreads = centred.std(axis=0)
        centred /= np.where(constant, 1, spreads) * np.sqrt(len(values))
        left, sizes, right = scipy.linalg.svd(
            centred, full_matrices=False, overwrite_a=True, check_finite=False
        )
        count = min(most, int((sizes > 1e-12 * sizes[0]).sum()))
        scores, basis = left[:, :count] * np.sqrt(len(values)), sizes[:count, None] * right[:count]
        return cls(
            centres,
            spreads * peaks,
            scores,
            basis * spreads * peaks,
            sizes[:count] ** 2 / max(1, (~constant).sum()),
        )

    def remainder(self, values: Floats, count: int) -> Floats:
        """Each output's mean square beyond the first `count` components, to be expected of a new run.

        A run has helped to choose the components, so its residual is raised as in leave-one-out.
        """
        scores = self.scores[:, :count]
        residuals = (values - self.centres) * (self.spreads > 0) - scores @ self.basis[:count]
        kept = np.maximum(1 - (1 + (scores**2).sum(axis=1)) / len(values), 0.1)
        return np.asarray(np.mean((residuals / kept[:, None]) ** 2, axis=0))
