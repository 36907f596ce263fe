"""A weighted average of a few dense posteriors, with calibrated variances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.surrogates.gp.dense.calibration import Calibration, Z, averaged, calibrate, mixture
from lowdisc.surrogates.gp.dense.posterior import Posterior
from lowdisc.surrogates.gp.dense.runs import Runs
from lowdisc.surrogates.gp.dense.search import KernelSearch, SearchPlan
from lowdisc.surrogates.gp.dense.solvers import LeftOut

# With fewer runs than this, or than so many for each input, leave-one-out is too kind.
_FEW_RUNS, _FEW_RUNS_AN_INPUT, _MANY_RUNS = 160, 8, 400
_FOLDS = 4


@dataclass(frozen=True)
class Ensemble:
    posteriors: Sequence[Posterior]
    """The heaviest first."""
    weights: Floats
    calibration: Calibration

    def mean(self, y: Array) -> Floats:
        return np.asarray(self.weights @ [one.mean(y) for one in self.posteriors])

    def _straightening(self, means: Floats) -> Floats:
        """The sd that is due to a warping's straight ends, given each posterior's mean as a row."""
        total = np.zeros(means.shape[1])
        for weight, one, mean in zip(self.weights, self.posteriors, means, strict=True):
            total += weight * one.warping.straightening(mean) if one.warping else 0
        return total

    def moments(self, y: Array) -> tuple[Floats, Floats]:
        each = np.array([one.moments(y, self.calibration.detail) for one in self.posteriors])
        mean, variance = mixture(self.weights, each[:, 0], each[:, 1])
        return mean, self.calibration.factor * variance + self._straightening(each[:, 0]) ** 2

    def covariance(self, y: Array) -> Floats:
        means = np.array([one.mean(y) for one in self.posteriors])
        gaps = means - self.weights @ means
        matrix = (gaps.T * self.weights) @ gaps
        for weight, one in zip(self.weights, self.posteriors, strict=True):
            matrix += weight * one.covariance(y, self.calibration.detail)
        bent = self._straightening(means)
        return np.asarray(self.calibration.factor * (matrix + matrix.T) / 2 + np.outer(bent, bent))

    def gradient(self, y: Array) -> Floats:
        return np.tensordot(self.weights, [one.gradient(y) for one in self.posteriors], 1)


class Fitted(NamedTuple):
    ensemble: Ensemble
    checked: LeftOut
    log_likelihood: float


def _trusted(posterior: Posterior, error: float) -> Posterior:
    """With its warping's reach set by its leave-one-out error."""
    if posterior.warping is None:
        return posterior
    trusted = replace(posterior, warping=posterior.warping.trusted(error))
    vars(trusted).update({name: part for name, part in vars(posterior).items() if name == "factor"})
    return trusted


def _search(runs: Runs, probes: Array, plan: SearchPlan, progress: Progress) -> Fitted:
    search = KernelSearch(runs, plan, progress)
    solutions, weights = search.solve(search.hypotheses())
    checked = averaged(weights, [one.checked for one in solutions])
    ensemble = Ensemble(
        [_trusted(one.posterior, one.checked.error) for one in solutions], weights, Calibration()
    )
    calibration = calibrate(checked, ensemble.moments(probes)[1])
    return Fitted(replace(ensemble, calibration=calibration), checked, solutions[0].log_likelihood)


def _held_out_scores(runs: Runs, probes: Array, plan: SearchPlan, progress: Progress) -> Floats:
    """Each run's |residual| / sd, in a whole search that has not seen its fold."""
    scores, folds = np.empty(len(runs)), min(_FOLDS, len(runs))
    plan = plan._replace(share=1 - 1 / folds)
    for fold in range(folds):
        held = np.arange(len(runs)) % folds == fold
        rest, unseen = runs[~held], runs[held]
        if rest.values.min() == rest.values.max():  # Nothing can be fitted, so the spread of all stands in.
            scores[held] = abs(unseen.values - rest.values[0])
            continue
        ensemble = _search(rest, probes, plan, lambda _, done=fold / folds: progress(done)).ensemble  # type: ignore[misc]
        ensemble = replace(ensemble, calibration=ensemble.calibration._replace(detail=1))
        mean, variance = ensemble.moments(unseen.y)
        scores[held] = abs(unseen.values - mean) / np.sqrt(
            variance + (0 if unseen.noise is None else unseen.noise)
        )
    return scores


def _least_error(runs: Runs, checked: LeftOut) -> float:
    """A dozen runs can agree with a wrong model by chance in every fold, though hardly to five digits."""
    return 0 if checked.error < 1e-5 else float(np.exp(-((0.3 * len(runs) / min(runs.y.shape[1], 3)) ** 2)))


def fit_ensemble(runs: Runs, probes: Array, plan: SearchPlan, progress: Progress) -> Fitted:
    """For values whose spread is 1. The `probes` are new points from the inputs' distribution.

    With about as many hyperparameters as runs, a run that is left out has still shaped the kernel. Then the
    whole search is cross-validated, which is cheap for so few.
    """
    if len(runs) > min(max(_FEW_RUNS, _FEW_RUNS_AN_INPUT * runs.y.shape[1]), _MANY_RUNS):
        return _search(runs, probes, plan, progress)
    fitted = _search(runs, probes, plan, lambda done: progress(done / _FOLDS))
    scores = _held_out_scores(runs, probes, plan, lambda done: progress((1 + (_FOLDS - 1) * done) / _FOLDS))
    # A fold has fewer runs, and so more such trouble. Its 92% stand for the whole's 95%.
    optimism = max(1, float(np.quantile(scores, 0.92, method="higher") / Z) ** 2)
    factor, detail, mean_square = fitted.ensemble.calibration
    doubt = 1 + (28 / len(runs)) ** 2  # A quantile of few scores can be far too low.
    least = _least_error(runs, fitted.checked) ** 2 * factor / fitted.ensemble.moments(probes)[1].mean()
    calibration = Calibration(
        max(doubt * optimism * factor, least), detail, max(optimism * mean_square, least)
    )
    return fitted._replace(ensemble=replace(fitted.ensemble, calibration=calibration))
