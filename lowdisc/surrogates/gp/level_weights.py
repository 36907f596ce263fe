"""The weights ρ of cheaper models in a dearer one, f = Σ ρ_k g_k + δ.

They minimise δᵀ Q δ. For a dense kernel Q is the inverse of δ's covariance matrix, so they maximise the
likelihood. The fast family's kernels are too rigid for that, and Q is the square of that inverse, which gives
the residuals of leave-one-out. Either way they cancel the part of f that is hard to interpolate. Plain least
squares would cancel the part that is large, which is often easy.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

import numpy as np
import numpy.typing as npt

from lowdisc.common.arrays import Floats
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.gp.combination import Combination
from lowdisc.surrogates.gp.dense.coordinates import Coordinates
from lowdisc.surrogates.gp.dense.likelihood import Hypothesis, Likelihood, maximise
from lowdisc.surrogates.gp.dense.posterior import Posterior, kernel_class
from lowdisc.surrogates.gp.dense.process import DenseProcess
from lowdisc.surrogates.gp.dense.runs import Runs
from lowdisc.surrogates.gp.dense.solvers import posterior_of
from lowdisc.surrogates.gp.fast.derivative_process import FastDerivativeProcess
from lowdisc.surrogates.gp.fast.process import FastProcess
from lowdisc.surrogates.model.base import Surrogate
from lowdisc.surrogates.spectral.expansion import natural_values
from lowdisc.surrogates.spectral.missing import Gaps, correction_for

# A weight must lower the deviance by this much. One that is there by chance does so once in 70 times.
_PRICE = 6.0
_PILOT_RUNS, _DENSE_RUNS = 192, 1024
_ROUNDS, _STEPS = 12, 3


class LevelRegression:
    """Of one output's values on the cheaper models' `columns` (runs, levels) at the same runs."""

    def __init__(self, data: Observations, columns: Floats) -> None:
        self._data = data
        self._rows = np.random.default_rng(0).permutation(np.flatnonzero(~data.failed))
        table = np.where(data.failed[:, None], np.nan, np.hstack([data.values, columns]))
        table -= np.nanmean(table, axis=0)
        peaks = np.nanmax(abs(table), axis=0)
        self._sizes = np.where(peaks > 0, peaks, 1)
        self._table = table / self._sizes
        self._units = self._sizes[0] / self._sizes[1:]

    def _best(
        self, whitened: Floats, runs: int, cost: Callable[[float, Floats], float]
    ) -> tuple[Floats, float]:
        """The weights of the subset of the columns with the least `cost`, which is given yᵀ Q y of the
        residual and the weights. The `whitened` table has the Gram matrix of the table under Q."""
        triangle, levels = np.asarray(np.linalg.qr(whitened, mode="r")), len(self._units)
        found = []
        for count in range(min(levels, runs - 2) + 1):
            for subset in map(list, combinations(range(levels), count)):
                weights = np.zeros(levels)
                weights[subset] = np.linalg.lstsq(triangle[:, 1:][:, subset], triangle[:, 0], rcond=1e-12)[0]
                # Beyond rounding, a further column has nothing to explain.
                misfit = ((triangle @ np.append(1, -weights)) ** 2).sum() + 1e-20 * triangle[0, 0] ** 2
                found.append(
                    (weights, cost(misfit * np.exp(_PRICE * count / (runs - 1)), weights * self._units))
                )
        weights, least = min(found, key=lambda one: one[1])
        return weights * self._units, least

    def _under_dense(self, posterior: Posterior, rows: npt.NDArray[np.intp]) -> Floats:
        backend, table = posterior.kernel.backend, np.column_stack([np.ones(len(rows)), self._table[rows]])
        whitened = backend.to_host(posterior.factor.whiten(backend.xp.asarray(table)))
        ones, rest = whitened[:, 0], whitened[:, 1:]
        return np.asarray(rest - np.outer(ones, ones @ rest / (ones @ ones)))

    def _under(self, model: Surrogate) -> Floats:
        """The table, whitened by the kernel of a model of these runs."""
        data = self._data
        if isinstance(model, FastProcess):
            group, values = natural_values(replace(data, values=self._table))
            solver, numbers = model.posterior.solver, group.backend.xp.asarray(np.nan_to_num(values))
            if np.isnan(values[0]).any():
                numbers = correction_for(solver, Gaps.of(np.isnan(values))).fill(numbers)
            spectra = solver.solve(group.forward(numbers)).residual * solver.inverse
            spectra *= group.backend.xp.sqrt(group.multiplicity)
            return np.asarray(group.backend.to_host(spectra).view(np.float64).T)
        if isinstance(model, FastDerivativeProcess):
            group, values = natural_values(replace(data, values=self._table))
            spectra = group.forward(group.backend.xp.asarray(values)) * model.solver.value_precisions
            return np.asarray(group.backend.to_host(spectra).view(np.float64).T)
        if isinstance(model, DenseProcess):
            rows, first = self._rows[:_DENSE_RUNS], model.ensemble.posteriors[0]
            centres = data.backend.xp.asarray(model.coordinates(data.x[rows]))
            return self._under_dense(
                replace(first, centres=centres, noise=first.noise.mean(keepdims=True)), rows
            )
        assert isinstance(model, Combination)
        return self._under(model.parts[0]) if model.parts else self._table[self._rows]

    def improve(
        self, model: Surrogate, error: float, weights: Floats, errors: Floats
    ) -> tuple[Floats, float]:
        """Better weights, and the mean square error to expect with them.

        `model` is that of the correction under the present `weights`, and has this `error`. `errors` is
        the covariance matrix of the cheaper models' own.
        """
        whitened = self._under(model)
        present = max(float(((whitened @ np.append(1, -weights / self._units)) ** 2).sum()), 1e-300)
        return self._best(
            whitened,
            min(len(self._rows), 2 * len(whitened)),
            lambda misfit, new: error**2 * (misfit / present) + float(new @ errors @ new),
        )

    def start(self, families: list[str], tick: Callable[[], None]) -> Floats:
        """The weights that are likeliest together with a dense kernel, on a few of the runs.

        With few runs, the kernel that suits f says little of δ. So this starts from smooth ones, and takes
        turns between the weights and the hyperparameters.
        """
        data, rows = self._data, self._rows[:_PILOT_RUNS]
        x, found = data.x[rows], []
        y = data.backend.xp.asarray(Coordinates.of(data.domain, x)(x))
        for kind in map(kernel_class, families):
            kernel = kind(kind.starts(x.shape[1])[0], x.shape[1], data.domain.measure, data.backend)
            fit, loss = (
                Likelihood.definite(Hypothesis(kernel, log_nugget=-14), Runs(y, self._table[rows, 0])),
                np.inf,
            )
            for _ in range(_ROUNDS):
                whitened = self._under_dense(posterior_of(fit), rows)
                weights, _ = self._best(whitened, len(rows), lambda misfit, _: misfit)
                runs = Runs(y, self._table[rows] @ np.append(1, -weights / self._units))
                fit = maximise(Likelihood.definite(fit.hypothesis, runs), _STEPS, tick)
                gain, loss = loss - fit.loss, fit.loss
                if gain < 0.1 + 0.01 * len(rows):
                    break
            found.append((loss + _PRICE / 2 * np.count_nonzero(weights), weights))
        return min(found, key=lambda one: one[0])[1]
