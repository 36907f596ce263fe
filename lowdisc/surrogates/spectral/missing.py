"""Exact conditioning on a design that lacks some runs, by the transforms of the complete design.

Let Q be the precision matrix of all n values, so that the kernel's coefficients are a = Q y, and let S be
the missing rows. Filling these with the values that make a_S = 0 gives the posterior mean of the other rows
alone. The posterior variance grows by w_Sᵀ Q_SS⁻¹ w_S, where w are the weights of the n values in a
prediction. Both follow from the inverse of a partitioned matrix.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress, no_progress
from lowdisc.surrogates.spectral.groups import Integers
from lowdisc.surrogates.spectral.solver import EPSILON, FastSolver, power

MAX_EXACT_ROWS = 1024
# Outputs that lack different rows need a matrix each. These limit their number, and their entries in all.
_MAX_PATTERNS, _MAX_ENTRIES = 256, 1 << 22
_REFINEMENTS = 3
_DRAWS = 6
# Conjugate gradients stop once the last few steps have lowered the misfit yᵀ Q y by less than this share.
_MAX_STEPS, _LAST_STEPS, _TOLERANCE = 1000, 10, 1e-3


class Gaps(NamedTuple):
    """Which values a design lacks."""

    rows: Integers
    """The natural indices of the points at which some output is missing, in rising order."""
    mask: npt.NDArray[np.bool_]
    """Of shape (outputs, rows): whether that output is missing there."""

    @classmethod
    def of(cls, missing: npt.NDArray[np.bool_]) -> Self:
        """From a mask of shape (outputs, n)."""
        rows = np.flatnonzero(missing.any(axis=0))
        return cls(rows, missing[:, rows])

    @classmethod
    def common(cls, rows: Integers, outputs: int) -> Self:
        return cls(rows, np.ones((outputs, len(rows)), bool))

    def also(self, rows: Integers) -> Self:
        """With these further rows missing from every output."""
        joined = np.concatenate([self.rows, rows])
        mask, order = np.pad(self.mask, [(0, 0), (0, len(rows))], constant_values=True), joined.argsort()
        return type(self)(joined[order], mask[:, order])

    def patterns(self) -> list[tuple[Integers, Integers]]:
        """Each set of outputs that lack the same rows, with the places of these in `rows`."""
        outputs: dict[bytes, list[int]] = {}
        for output, row in enumerate(self.mask):
            outputs.setdefault(row.tobytes(), []).append(output)
        return [(np.array(same), np.flatnonzero(self.mask[same[0]])) for same in outputs.values()]


class Correction(ABC):
    """What turns the solver of a complete design into that of the runs that are present."""

    def __init__(self, solver: FastSolver, gaps: Gaps) -> None:
        self.solver, self.gaps = solver, gaps
        self.leverages = solver.leverages_at(gaps.rows)
        self._xp, self._host = solver.group.backend.xp, solver.group.backend.to_host
        self._rows = self._xp.asarray(gaps.rows)

    @abstractmethod
    def fill(self, values: Array, progress: Progress = no_progress) -> Array:
        """A copy of `values` (outputs, n), with the posterior mean in place of each missing one."""

    @abstractmethod
    def whitened(self, vectors: Floats) -> Iterator[tuple[Integers, Floats]]:
        """Sets of outputs, each with the rows v of `vectors` (count, rows) as Q_SS^(−1/2) v_S."""

    @abstractmethod
    def total_variance(self) -> Floats:
        """For each output, the sum of the variances of its filled values: the trace of Q_SS⁻¹."""

    @abstractmethod
    def log_determinants(self) -> Floats:
        """For each output, log det (A⁻¹)_SS: what the gaps add to log det A."""

    def weights(self, data_weights: Array, unexplained: Floats) -> Floats:
        """w_S, from the solver's `data_weights` and `unexplained` at some points."""
        return np.asarray(self._host(data_weights[:, self._rows]) + unexplained @ self.leverages.T)

    def variance(self, weights: Floats) -> Floats:
        """What the gaps add to the variance of predictions with these `weights`: (count, outputs)."""
        out = np.empty((len(weights), len(self.gaps.mask)))
        for outputs, white in self.whitened(weights):
            out[:, outputs] = (white**2).sum(axis=1, keepdims=True)
        return out

    def precision_with(self, rows: Integers, leverages: Floats) -> Floats:
        """The block of Q between these rows, whose `leverages_at` are given, and the missing ones."""
        return self.solver.precision_block(rows[:, None], self.gaps.rows) - leverages @ self.leverages.T

    def precision_at(self, rows: Integers) -> Floats:
        """The inverse leave-one-out variance at rows that are present: (outputs, rows)."""
        whole, leverages = self.solver.precision_row[0], self.solver.leverages_at(rows)
        lost = self.variance(self.precision_with(rows, leverages)).T + (leverages**2).sum(axis=1)
        return np.asarray(np.maximum(whole - lost, 1e-9 * whole))

    def _residual(self, values: Array) -> Array:
        return self.solver.solve(self.solver.group.forward(values)).residual

    def _coefficients(self, residual: Array) -> Array:
        return self.solver.group.inverse(residual * self.solver.inverse)[:, self._rows]


class ExactCorrection(Correction):
    """Factorises Q_SS, which for m missing rows takes O(n log n + m³)."""

    def __init__(self, solver: FastSolver, gaps: Gaps) -> None:
        super().__init__(solver, gaps)
        self._roots: list[tuple[Integers, Integers, Floats]] = []
        noise = 16 * EPSILON * solver.precision_row[0]
        for outputs, places in gaps.patterns():
            rows, leverages = gaps.rows[places], self.leverages[places]
            block = solver.precision_block(rows[:, None], rows) - leverages @ leverages.T
            eigenvalues, vectors = np.linalg.eigh(block)
            self._roots.append((outputs, places, vectors / np.sqrt(np.maximum(abs(eigenvalues), noise))))

    def whitened(self, vectors: Floats) -> Iterator[tuple[Integers, Floats]]:
        return ((outputs, vectors[:, places] @ root) for outputs, places, root in self._roots)

    def total_variance(self) -> Floats:
        out = np.zeros(len(self.gaps.mask))
        for outputs, _, root in self._roots:
            out[outputs] = (root**2).sum()
        return out

    def log_determinants(self) -> Floats:
        solver, out = self.solver, np.zeros(len(self.gaps.mask))
        # With a flat prior on the mean, the solver's inverse lacks the frequency 0.
        constant = float(1 / solver.eigenvalues[0] - solver.inverse[0]) / solver.group.n
        for outputs, places, _ in self._roots:
            rows = self.gaps.rows[places]
            out[outputs] = np.linalg.slogdet(solver.precision_block(rows[:, None], rows) + constant)[1]
        return out

    def fill(self, values: Array, progress: Progress = no_progress) -> Array:
        values = values.copy()
        for _ in range(_REFINEMENTS):
            progress(0)
            coefficients = self._host(self._coefficients(self._residual(values)))
            step = np.zeros_like(coefficients)
            for outputs, places, root in self._roots:
                step[np.ix_(outputs, places)] = coefficients[np.ix_(outputs, places)] @ root @ root.T
            values[:, self._rows] -= self._xp.asarray(step)
        return values


class IterativeCorrection(Correction):
    """Solves with Q_SS by conjugate gradients, at two transforms a step. Its variances are approximate.

    The diagonal of Q_SS gives those of isolated gaps. Gaps that lie together are far less certain, which
    shows in the errors of filling some `draws` from the prior.
    """

    def __init__(
        self, solver: FastSolver, gaps: Gaps, draws: int = _DRAWS, progress: Progress = no_progress
    ) -> None:
        super().__init__(solver, gaps)
        whole = solver.precision_row[0]
        self._diagonal = np.maximum(whole - (self.leverages**2).sum(axis=1), 1e-9 * whole)
        self._errors = np.array([self._simulated(seed, progress) for seed in range(draws)]) / np.sqrt(
            draws or 1
        )
        self._errors = self._errors.reshape(draws, len(gaps.rows))

    def _simulated(self, seed: int, progress: Progress) -> Floats:
        solver, group = self.solver, self.solver.group
        white = self._xp.asarray(np.random.default_rng(seed).normal(size=(1, group.n)))
        draw = group.inverse(group.forward(white) * self._xp.sqrt(solver.kernel.eigenvalues + solver.nugget))
        start = draw.copy()
        start[:, self._rows] = 0
        return self._host((self._descend(start, 1, progress) - draw)[0, self._rows])

    def whitened(self, vectors: Floats) -> Iterator[tuple[Integers, Floats]]:
        for outputs, places in self.gaps.patterns():
            part = vectors[:, places]
            yield (
                outputs,
                np.hstack([part / np.sqrt(self._diagonal[places]), part @ self._errors[:, places].T]),
            )

    def variance(self, weights: Floats) -> Floats:
        mask = self.gaps.mask.T.astype(float)
        simulated = sum(((weights * errors) @ mask) ** 2 for errors in self._errors)
        return np.asarray((weights**2 / self._diagonal) @ mask + simulated)

    def total_variance(self) -> Floats:
        return np.asarray(self.gaps.mask @ np.maximum(1 / self._diagonal, (self._errors**2).sum(axis=0)))

    def log_determinants(self) -> Floats:
        return np.asarray(self.gaps.mask.sum(axis=1) * np.log(self.solver.precision_row[0]))

    def fill(self, values: Array, progress: Progress = no_progress) -> Array:
        return self._descend(values, self._xp.asarray(self.gaps.mask), progress)

    def _descend(self, values: Array, mask: Array, progress: Progress) -> Array:
        """Minimise yᵀ Q y over the values at those of the gaps' rows that `mask` marks."""
        xp, metric = self._xp, self.solver.metric
        values, direction = values.copy(), xp.zeros_like(values)
        residual, previous, misfits = self._residual(values), xp.ones(len(values)), []
        for _ in range(_MAX_STEPS):
            progress(0)
            misfits.append(power(residual) @ metric)
            if len(misfits) > _LAST_STEPS and (misfits[-1] >= (1 - _TOLERANCE) * misfits[-_LAST_STEPS]).all():
                break
            gradient = self._coefficients(residual) * mask
            size = (gradient**2).sum(axis=1)
            along = direction[:, self._rows] * (size / previous)[:, None] - gradient
            direction[:, self._rows] = along
            change = self._residual(direction)
            step = (-(gradient * along).sum(axis=1) / (power(change) @ metric + 1e-300))[:, None]
            values[:, self._rows] += step * along
            residual, previous = residual + step * change, size + 1e-300
        return values


def correction_for(solver: FastSolver, gaps: Gaps, progress: Progress = no_progress) -> Correction:
    """The exact correction where its matrices are small, and otherwise the iterative one."""
    sizes = [len(places) for _, places in gaps.patterns()]
    small = len(gaps.rows) <= MAX_EXACT_ROWS and len(sizes) <= _MAX_PATTERNS
    exact = small and sum(size**2 for size in sizes) <= _MAX_ENTRIES
    return ExactCorrection(solver, gaps) if exact else IterativeCorrection(solver, gaps, progress=progress)
