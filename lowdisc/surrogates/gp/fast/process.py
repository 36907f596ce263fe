"""The fast family's Gaussian process: an `InvariantKernel` with a `FastSolver`, and a polynomial trend."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array
from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.observations.observations import Observations
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.gp.fast.calibration import calibrate
from lowdisc.surrogates.gp.fast.fitting import Fit
from lowdisc.surrogates.gp.fast.report import report, summarize
from lowdisc.surrogates.gp.limits import check_covariance
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.gp.summary import FitSummary
from lowdisc.surrogates.model.base import FitContext
from lowdisc.surrogates.spectral.cosets import Coset
from lowdisc.surrogates.spectral.expansion import KernelExpansion
from lowdisc.surrogates.spectral.missing import Gaps, correction_for
from lowdisc.surrogates.spectral.posterior import FastPosterior
from lowdisc.surrogates.spectral.solver import FastSolver

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Graph, Tensor


class FastProcess(KernelExpansion):
    """A Gaussian process on a lattice or a digital net, fitted in O(n log n).

    To the arrays of its mean it adds the `nugget` at unit scale, `known_mean`, and `spread` (outputs,), the
    calibrated scale that multiplies the posterior variance. If runs are missing, it also has their `Gaps` in
    `missing_rows` and `missing_mask`.
    """

    method = "gp"
    has_variance = True
    formats = ("npz", "onnx")

    summary: FitSummary
    """Set by `fit`. A model that was loaded has only its `result`."""

    @classmethod
    def fit(cls, options: GpOptions, data: Observations, context: FitContext) -> Self:
        fit = Fit(options, data, context.progress)
        model = cls(fit.design, fit.solver.kernel, fit.candidate.trend, fit.arrays(fit.solution))
        model.posterior = fit.posterior
        calibration = calibrate(fit, fit.validate(model))
        model.summary = summarize(fit, calibration)
        model.arrays |= {"nugget": np.array(fit.solver.nugget), "known_mean": np.array(fit.fixed.known_mean)}
        model.arrays["spread"] = calibration.scale * fit.scaled.sizes**2
        if fit.scaled.gaps:
            model.arrays["missing_rows"], model.arrays["missing_mask"] = fit.scaled.gaps
        model.result = report(fit, calibration, model.summary)
        return model

    @cached_property
    def posterior(self) -> FastPosterior:
        arrays, basis = self.arrays, None if self.trend is None else self.trend.spectra(self.group)
        solver = FastSolver(self.kernel, float(arrays["nugget"]), bool(arrays["known_mean"]), basis)
        gaps = Gaps(arrays["missing_rows"], arrays["missing_mask"]) if self._missing else None
        return FastPosterior(solver, self.trend, gaps and correction_for(solver, gaps))

    @property
    def _missing(self) -> int:
        return len(self.arrays.get("missing_rows", ()))

    def work(self, variance: bool) -> float:
        gaps = 40 * self.group.n + self._missing * (self.outputs + min(self._missing, 1024))
        return super().work(variance) + (gaps if variance and self._missing else 0)

    def onnx_mean(self, graph: "Graph") -> "Tensor":
        from lowdisc.surrogates.spectral.onnx_mean import expansion_graph  # onnx is slow to import.

        return expansion_graph(self, graph)

    def _moments(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = self.moments_at(self.domain.to_unit(x), self.posterior)
        return mean, variance * self.arrays["spread"]

    def design_work(self, points: PointSet, variance: bool) -> float:
        return self.work(variance) if variance and self._missing else super().design_work(points, variance)

    def _on_design(self, points: PointSet, variance: bool, progress: Progress) -> list[Floats] | None:
        # Missing runs make the kernel's variance differ between the points of a coset.
        return None if variance and self._missing else super()._on_design(points, variance, progress)

    def _coset_variance(self, coset: Coset, row: Array) -> Floats:
        solver, group = self.posterior.solver, self.group
        variance = np.full(group.n, solver.variance(np.array([self.kernel.peak]), row)[0])
        if self.trend is not None and solver.basis is not None:
            explained, filter_ = np.empty((len(self.trend), group.n)), solver.inverse * row.conj()
            for terms in group.batches(len(self.trend)):
                explained[terms] = self.backend.to_host(group.inverse(solver.basis[terms] * filter_))
            for part in self._parts():
                rest = solver.whiten(self.trend.at(coset.points(part)) - explained[:, part].T)
                variance[part] += (rest**2).sum(axis=1)
        return np.asarray(variance[:, None] * self.arrays["spread"])

    def covariance(self, x: npt.ArrayLike) -> Floats:
        unit = self.domain.to_unit(self.checked(x))
        check_covariance(len(unit), self.group.n, self.outputs)
        with blas_threads():
            matrices = self.posterior.covariance(unit, self.group.forward(self.kernel.rows(unit)))
        matrices = matrices * self.arrays["spread"][:, None, None]
        return np.asarray(matrices[0] if self.outputs == 1 else matrices)
