"""From the statistics of the values to the intervals of outputs and ratios, and the verdict on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit

from lowdisc.common.arrays import Floats
from lowdisc.integration.estimation import bayesian, combinations
from lowdisc.integration.options import FEWEST_POINTS, MAX_COVARIANCE, Accuracy, Periodization
from lowdisc.integration.results import Integral, Numbers, Ratio
from lowdisc.integration.statistics.safeguards import (
    ROUNDING,
    SKEW_MARGIN,
    Doubts,
    Verdict,
    allowed_errors,
    exact_for_constants,
    widen,
)
from lowdisc.integration.statistics.sample import MeanInterval, SampleStatistics, norm_of
from lowdisc.model import Progress, no_progress
from lowdisc.observations.upload import MAX_MAGNITUDE
from lowdisc.points.point_set import PointSet


def _numbers(array: Floats) -> Numbers:
    return float(array[0]) if len(array) == 1 else tuple(array.tolist())


@dataclass(frozen=True)
class Evidence:
    """All that the values say. Its columns are the outputs, and then any control variates."""

    accuracy: Accuracy
    sequential: bool
    summary: SampleStatistics
    doubts: Doubts
    points: PointSet
    terms: Floats | None = None
    """For the Bayesian method, every value times its Jacobian."""
    progress: Progress = no_progress
    unbounded_variables: bool = False
    controlled: tuple[bool, ...] | None = None
    """For which columns a surrogate has been a control variate."""
    earlier_evaluations: int = 0

    @cached_property
    def root(self) -> Floats | None:
        """As `combinations` defines it. The Bayesian method's gives only the errors' correlation."""
        return self.summary.root() if self.terms is None else bayesian.root_of_parts(self.points, self.terms)

    def plain(self) -> Verdict:
        """Of each column on its own."""
        if self.terms is None:
            interval = self.summary.student_interval(self.accuracy.confidence)
        else:
            interval = self._posterior(self.terms)
        return self._widen(exact_for_constants(interval, self.summary), self.doubts)

    def conclude(self) -> "Conclusion":
        accuracy, outputs = self.accuracy, self.plain()
        if not (accuracy.ratios or accuracy.control_means):
            root = self.root if 1 < self.summary.outputs <= MAX_COVARIANCE else None
            return Conclusion(self, outputs, root, outputs.estimate, outputs.error, outputs.trusted)

        assert self.root is not None  # `check_outputs` has refused the rest.
        means = np.array(accuracy.control_means or ())
        fit = combinations.regress(self.root, outputs, means, ROUNDING * self.doubts.size)
        if len(means):
            gaps = outputs.estimate - np.pad(means, (fit.weights.shape[1], 0))
            doubts = combinations.combined_doubts(self.doubts, self.summary, fit.weights)
            outputs = self._combined(gaps @ fit.weights, fit.weights, doubts, fit)
            outputs = outputs._replace(notes=outputs.notes + fit.notes)
        found = [outputs.estimate, outputs.error, outputs.trusted]
        if accuracy.ratios:
            ratios, weights = combinations.ratio_weights(accuracy.ratios, outputs.estimate)
            weights, everywhere = fit.weights @ weights, np.full(len(ratios), MAX_MAGNITUDE)
            doubts = combinations.combined_doubts(self.doubts, self.summary, weights)
            doubts = doubts._replace(least=-everywhere, most=everywhere)
            linear = self._combined(0 * ratios, weights, doubts, fit)
            errors = combinations.ratio_errors(linear, outputs, accuracy.ratios)
            found = [np.append(*both) for both in zip(found, (ratios, errors, linear.trusted), strict=True)]
        return Conclusion(self, outputs, self.root @ fit.weights, *found)

    def _posterior(self, terms: Floats) -> MeanInterval:
        return bayesian.posterior_interval(self.points, terms, self.accuracy.confidence, self.progress)

    def _widen(self, interval: MeanInterval, doubts: Doubts) -> Verdict:
        if self.sequential and self.unbounded_variables and self.terms is None:
            factor = 1 + SKEW_MARGIN / np.sqrt(self.summary.units - 1)
            interval = interval._replace(half_width=factor * interval.half_width)
        return widen(interval, doubts, self.summary, self.accuracy, self.sequential)

    def _combined(
        self, estimates: Floats, weights: Floats, doubts: Doubts, fit: combinations.Regression
    ) -> Verdict:
        """Each control variate costs a degree of freedom, and the error of its β widens the interval."""
        assert self.root is not None
        freedom = (self.summary.units if self.terms is None else len(self.root)) - 1
        inflation = np.sqrt((freedom + fit.leverage) / (freedom - fit.rank))
        if self.terms is None:
            error = norm_of((self.root @ weights).T)
            half = stdtrit(freedom - fit.rank, (1 + self.accuracy.confidence) / 2) * error
        else:
            _, error, half = self._posterior(self.terms @ weights)
        return self._widen(MeanInterval(estimates, inflation * error, inflation * half), doubts)


@dataclass(frozen=True)
class Conclusion:
    """The intervals that some `evidence` gives. The last three fields are of the outputs, then the ratios."""

    evidence: Evidence
    outputs: Verdict
    root: Floats | None
    """Of the outputs' covariance, but for a factor on each."""
    estimates: Floats
    errors: Floats
    trusted: Any

    @cached_property
    def allowed(self) -> Floats:
        """The largest errors that meet the tolerances."""
        return allowed_errors(self.estimates, self.errors, self.evidence.accuracy)

    @property
    def met(self) -> Any:
        return np.isinf(self.allowed) | (self.trusted & (self.errors <= self.allowed))

    @property
    def shortfall(self) -> float:
        """The largest error, as a multiple of what its tolerance allows."""
        demanded = np.isfinite(self.allowed)
        with np.errstate(over="ignore"):
            return float((self.errors[demanded] / np.maximum(self.allowed[demanded], 1e-300)).max())

    def integral(self, periodization: Periodization) -> Integral:
        accuracy, summary, verdict = self.evidence.accuracy, self.evidence.summary, self.outputs
        n, outputs, notes = summary.count // summary.replications, len(verdict.estimate), [*verdict.notes]
        if accuracy.has_tolerance and n < FEWEST_POINTS:
            notes.append(f"No tolerance counts as met with n below {FEWEST_POINTS}.")
        ratios = [
            Ratio(estimate=r, lower=max(r - error, -MAX_MAGNITUDE), upper=min(r + error, MAX_MAGNITUDE))
            for r, error in zip(self.estimates[outputs:], self.errors[outputs:], strict=True)
        ]
        if (unbounded := np.isinf(self.errors[outputs:])).any():
            notes.append(
                f"Ratio {unbounded.argmax()} (counting from 0) has no bound, as its denominator may be 0 "
                "or one of its outputs has none."
            )
        return Integral(
            estimate=_numbers(verdict.estimate),
            standard_error=_numbers(verdict.standard_error),
            lower=_numbers(verdict.lower),
            upper=_numbers(verdict.upper),
            confidence=accuracy.confidence,
            n=n,
            replications=summary.replications,
            evaluations=summary.count + self.evidence.earlier_evaluations,
            converged=n >= FEWEST_POINTS and bool(self.met.all()) if accuracy.has_tolerance else None,
            method=accuracy.method,
            generator=self.evidence.points.design.generator,
            periodization=periodization,
            covariance=self._covariance(),
            ratios=ratios or None,
            controlled=self.evidence.controlled and self.evidence.controlled[:outputs],
            notes=notes,
        )

    def _covariance(self) -> Any:
        errors = self.outputs.standard_error
        if len(errors) == 1:
            return [(errors**2).tolist()]
        if self.root is None or len(errors) > MAX_COVARIANCE:
            return None
        sizes = norm_of(self.root.T)
        root = self.root / (sizes + (sizes == 0)) * errors
        covariance = root.T @ root
        np.fill_diagonal(covariance, errors**2)
        return covariance.tolist()
