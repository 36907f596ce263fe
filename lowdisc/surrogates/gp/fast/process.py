"""The Gaussian process on a lattice or a digital net."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array
from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.base import Context
from lowdisc.surrogates.gp.fast import advice
from lowdisc.surrogates.gp.fast.calibration import Factors, Z, calibrate
from lowdisc.surrogates.gp.fast.likelihood import Estimate, Fixed, noise
from lowdisc.surrogates.gp.fast.scaling import Standardised
from lowdisc.surrogates.gp.fast.selection import select
from lowdisc.surrogates.gp.fast.sensitivity import sobol_indices
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.spectral.copies import Copy
from lowdisc.surrogates.spectral.expansion import Expansion, design_points, natural_values, per_output
from lowdisc.surrogates.spectral.gram import Gram, nugget_floor, power
from lowdisc.surrogates.spectral.leave_one_out import leave_one_out

MAX_COVARIANCE_NUMBERS = 1 << 26
"""Of points × n, and of points² × outputs."""


class FastProcess(Expansion):
    """Its own arrays are `spread` (outputs,), which multiplies the variance at unit scale, the `nugget` at
    that scale, and `known_mean`."""

    method = "gp"
    has_variance = True

    @classmethod
    def fit(cls, request: GpOptions, data: Observations, context: Context) -> Self:
        design, given = design_points(data).design, request.hyperparameters
        pairing, values = natural_values(data)
        host, dimension = pairing.backend.to_host, pairing.dimension
        standard = Standardised(values, given)
        fixed = Fixed(
            None if given.gamma is None else np.broadcast_to(given.gamma, dimension).astype(float),
            standard.variance(given.scale),
            standard.variance(given.nugget),
            given.mean is not None,
            request.loss or "mll",
        )
        alpha = None if request.alpha is None else np.broadcast_to(request.alpha, dimension).astype(np.int64)
        if fixed.gamma is not None:
            roughest = np.full(dimension, 1 + (pairing.family == "net")) if alpha is None else alpha
            Estimate(roughest, fixed.gamma).covariance(pairing).check("hyperparameters.gamma")
        trend = (False if request.textbook else None) if request.trend == "auto" else request.trend
        level = standard.level(pairing, fixed, context.progress)
        choice = select(level, alpha, design.measure, trend)
        context.progress(0.8)

        gram = level.gram(choice)
        covariance = gram.covariance
        solution = gram.solve(standard.spectra(level))
        spectra = solution.residual * gram.inverse
        powers = power(solution.residual)
        fits = host(powers @ gram.metric)
        found = noise(fixed, covariance, choice.estimate.level)
        scales = fits / pairing.n if found.scale is None else np.full(len(fits), found.scale)
        sizes = standard.sizes
        arrays = {
            "constant": standard.centres + sizes * solution.offset,
            "coefficients": host(pairing.inverse(spectra)) * sizes[:, None],
            "trend_coefficients": solution.trend * sizes[:, None],
            "nugget": np.array(gram.nugget),
            "known_mean": np.array(fixed.known_mean),
        }
        model = cls(design, covariance, choice.trend, arrays)
        model.gram = gram
        loo, factors = model._validate(request, values, powers, scales, sizes)
        model.arrays["spread"] = scales * sizes**2 * factors.function
        main, total = sobol_indices(covariance, spectra, choice.trend, solution.trend)

        safe = np.maximum(scales, 1e-300)
        determinant = float((pairing.backend.xp.log(gram.eigenvalues) * pairing.multiplicity).sum())
        likelihoods = fits / safe + determinant + pairing.n * (np.log(2 * np.pi * safe) + 2 * np.log(sizes))
        alphas = covariance.alpha.tolist()
        model.result = {
            "alpha": alphas if isinstance(request.alpha, tuple) else alphas[0],
            "hyperparameters": {
                "gamma": choice.estimate.gamma.tolist(),
                "scale": given.scale or per_output(scales * sizes**2),
                "nugget": (not found.floored and given.nugget) or per_output(scales * sizes**2 * gram.nugget),
                "mean": per_output(standard.centres if fixed.known_mean else model.arrays["constant"]),
            },
            "nugget_floor": per_output(scales * sizes**2 * nugget_floor(covariance)),
            "nugget_at_floor": found.floored,
            "trend_terms": len(choice.trend or ()),
            "calibration": per_output(factors.function),
            "log_likelihood": float(-likelihoods[scales > 0].sum() / 2),
            "loo": loo,
            "integral": {
                "mean": per_output(model.arrays["constant"]),
                "variance": per_output(scales * sizes**2 * factors.integral * gram.integral_variance()),
            },
            "sensitivity": {"main": per_output(main), "total": per_output(total)},
            "advice": advice.on_periodicity(pairing, choice.gain)
            + advice.on_noise(np.ravel(loo["rmse"]), values)
            + advice.on_repeats(pairing, total.max(axis=0)),
        }
        return model

    def _validate(
        self, request: GpOptions, values: Floats, powers: Array, scales: Floats, sizes: Floats
    ) -> tuple[dict[str, Any], Factors]:
        """The leave-one-out report, and the factors of calibration."""
        xp, host = self.backend.xp, self.backend.to_host
        residuals, variances = leave_one_out(self, self.gram, values)
        scales = np.where(scales > 0, scales, np.inf)
        scores = abs(residuals) / xp.sqrt(variances)
        scores /= xp.asarray(np.sqrt(scales) * sizes)[:, None]
        factors = Factors(np.ones(self.outputs), np.ones(self.outputs))
        if not request.textbook if request.calibrate == "auto" else request.calibrate:
            fitted_nugget = request.hyperparameters.nugget is None
            factors = calibrate(self.gram, scores, variances, powers, scales, fitted_nugget)
        covered = scores <= xp.asarray(Z * (1 + 1e-12) * np.sqrt(factors.integral))[:, None]
        rmse = np.sqrt(host((residuals**2).mean(axis=1)))
        return {"rmse": per_output(rmse), "coverage": per_output(host(covered.mean(axis=1)))}, factors

    @cached_property
    def gram(self) -> Gram:
        basis = None if self.trend is None else self.trend.spectra(self.pairing)
        return Gram(self.kernel, float(self.arrays["nugget"]), bool(self.arrays["known_mean"]), basis)

    def _moments(self, x: Floats) -> tuple[Floats, Floats]:
        gram = self.gram
        if self.trend is not None:
            gram.whitening  # noqa: B018 (Computed once, before the threads want it.)

        def visit(unit: Floats, room: Array) -> tuple[Floats, Floats]:
            rows = self.kernel.rows(unit, room)
            spectra = self.pairing.forward(rows)
            variance = gram.variance(self.kernel.prior(unit), spectra)
            if self.trend is not None:
                variance += (gram.unexplained(spectra, self.trend.at(unit)) ** 2).sum(axis=1)
            return self.apply(rows), variance

        unit = self.domain.to_unit(x)
        found = self._in_batches(unit, visit, len(self.trend or ()))
        mean, variance = map(np.concatenate, zip(*found, strict=True))
        return mean + self.polynomial(unit), variance[:, None] * self.arrays["spread"]

    def _copy_variance(self, copy: Copy, row: Array) -> Floats:
        gram, pairing = self.gram, self.pairing
        variance = np.full(pairing.n, gram.variance(np.array([self.kernel.peak]), row)[0])
        if self.trend is not None and gram.basis is not None:
            explained, filter_ = np.empty((len(self.trend), pairing.n)), gram.inverse * row.conj()
            for terms in pairing.batches(len(self.trend)):
                explained[terms] = self.backend.to_host(pairing.inverse(gram.basis[terms] * filter_))
            for part in self._parts():
                rest = gram.whiten(self.trend.at(copy.points(part)) - explained[:, part].T)
                variance[part] += (rest**2).sum(axis=1)
        return np.asarray(variance[:, None] * self.arrays["spread"])

    def covariance(self, x: npt.ArrayLike) -> Floats:
        unit = self.domain.to_unit(self.checked(x))
        most = int(
            min(MAX_COVARIANCE_NUMBERS / self.pairing.n, (MAX_COVARIANCE_NUMBERS / self.outputs) ** 0.5)
        )
        if len(unit) > most:
            raise InvalidRequest(
                f"x: this surrogate gives the covariance of up to {most} points, not {len(unit)}"
            )
        with blas_threads():
            spectra = self.pairing.forward(self.kernel.rows(unit))
            matrix = self.gram.covariance_matrix(self.kernel.between(unit), spectra)
            np.fill_diagonal(matrix, self.gram.variance(self.kernel.prior(unit), spectra))
            if self.trend is not None:
                rest = self.gram.unexplained(spectra, self.trend.at(unit))
                matrix += rest @ rest.T
        matrices = (matrix + matrix.T) / 2 * self.arrays["spread"][:, None, None]
        return np.asarray(matrices[0] if self.outputs == 1 else matrices)


GaussianProcess = FastProcess
"""The name by which `GpOptions.implementation` finds it."""
