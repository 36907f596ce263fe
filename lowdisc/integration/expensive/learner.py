"""What an expensive integration has learned of its function, and when it learns more."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from lowdisc.backend import get_backend
from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats
from lowdisc.integration.estimation.accumulator import check_same_outputs
from lowdisc.integration.estimation.conclusion import Conclusion
from lowdisc.integration.estimation.estimator import Estimator
from lowdisc.integration.estimation.evaluation import value_batches
from lowdisc.integration.estimation.stage import Stage
from lowdisc.integration.expensive.points import best_points
from lowdisc.integration.options import MAX_TRAINING, Accuracy, SurrogateControl, Tolerance
from lowdisc.integration.statistics.safeguards import assess
from lowdisc.model import Progress
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations
from lowdisc.observations.samples import Local
from lowdisc.observations.upload import MAX_MAGNITUDE
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates import loading
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.gp.process import GaussianProcess
from lowdisc.surrogates.model.base import FitContext, Surrogate
from lowdisc.surrogates.model.learned_weights import learned_weights

# A new stage gives up the values of the last one. That pays from these multiples of the tolerance on:
# after the pilot, where the surrogate helps, and where it does not.
_FIRST_FIT, _WHILE_HELPING, _OTHERWISE = 2, 1.3, 4
# Beyond so many runs a fit takes many seconds, so the one before must have cut the error by this factor.
_QUICK_FIT, _LEAST_GAIN = 1024, 1.4
# The surrogate's integral starts with so many points a replication, and may get at least so many.
_FIRST_CHEAP, _MOST_CHEAP = 1 << 9, 1 << 20
_CHEAP_FOR_A_RUN = 4
# It is refined once the runs alone leave less than this share of the tolerance.
_ROOM = 0.9
_RUNS, _CHEAP, _TRIALS = range(3)
_MODEL, _INTEGRAL = "model.", "integral."


def _part(arrays: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


@dataclass(frozen=True)
class Learner:
    """The first runs, the surrogate that was fitted before the present stage, and its integral."""

    options: Tolerance
    """The generator and the periodisation are None and `auto` unless the user has named them."""
    x: Floats = field(default_factory=lambda: np.empty(0))
    values: Floats = field(default_factory=lambda: np.empty(0))
    """With `x`, the first `MAX_TRAINING` runs."""
    earlier: int = 0
    """The evaluations of the stages before the present one."""
    model: Surrogate | None = None
    gain: float = np.inf
    """The error of the model before, over that of this one."""
    cheap: Stage | None = None
    """The model's own values, on points that are independent of all runs."""

    def mean(self, x: Floats) -> Floats:
        assert self.model is not None
        return self.model.predict(x).mean.reshape(len(x), -1).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)

    def columns(self, x: Floats, values: Floats) -> Floats:
        """What a stage averages: the values (rows, outputs), and beside them any surrogate's residuals."""
        if self.model is None:
            return values
        return np.hstack([values, (values - self.mean(x)).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)])

    def grown(self, stage: Stage, integrand: Any, points: PointSet, progress: Progress) -> tuple[Self, Stage]:
        """Take the values of a function, a problem or an array on the stage's next rows, `points`."""
        parts, outputs = [], self.values.shape[1] if len(self.values) else None
        for batch in value_batches(integrand, points, stage.estimator.periodization, progress):
            self.options.check_outputs(count := batch.values.shape[-1])
            check_same_outputs(count, outputs := outputs or count)
            parts.append(np.array(points.backend.to_host(batch.values)).reshape(-1, outputs))
        values, kept, done = np.concatenate(parts), [self.x], 0
        room = MAX_TRAINING - len(self.values)

        def columns(x: Floats) -> Floats:
            nonlocal done
            kept.append(x[: max(0, room - done)].copy())
            return self.columns(x, values[done : (done := done + len(x))])

        stage = stage.grown(columns, stage.points(points.design.n, stage.n), lambda _: progress(1))
        x = np.concatenate([part for part in kept if part.size])
        return replace(self, x=x, values=np.concatenate([*filter(len, [self.values]), values[:room]])), stage

    def control(self) -> SurrogateControl | None:
        if self.cheap is None:
            return None
        summary = self.cheap.estimator.summary
        doubts = assess(summary, self.options, known_constant=True)
        allowances = np.where(doubts.unresolved, MAX_MAGNITUDE, np.minimum(doubts.allowance, MAX_MAGNITUDE))
        return SurrogateControl(
            earlier_evaluations=self.earlier, integrals=summary.means.tolist(), allowances=allowances.tolist()
        )

    def conclude(self, stage: Stage, last: bool, progress: Progress) -> tuple[Self, Conclusion, Conclusion]:
        """The stage's conclusion, and what it would be if the surrogate's integral were exact.

        That integral gets more points where they meet the tolerance, or shorten the `last` interval.
        """
        points, learner = stage.points(stage.n), self
        while learner.cheap and learner.cheap.n < _CHEAP_FOR_A_RUN * stage.n and not learner.exhausted:
            learner = learner._with_cheap_points(progress)
        found = stage.estimator.conclude(points, control=(control := learner.control()))
        if control is None:
            return self, found, found
        ideal = stage.estimator.conclude(points, control=control.as_if_exact())
        within_reach = (ideal.met & (ideal.errors <= _ROOM * ideal.allowed)).all()
        while (
            (last or within_reach)
            and not learner.exhausted
            and (~found.met & (found.errors > 1.1 * ideal.errors)).any()
        ):
            learner = learner._with_cheap_points(progress)
            found = stage.estimator.conclude(points, control=learner.control())
        return learner, found, ideal

    @property
    def exhausted(self) -> bool:
        """Whether the surrogate's integral has all the points that it may get."""
        most = max(_MOST_CHEAP, self.options.max_n or 0)
        return self.cheap is not None and 2 * self.cheap.n > min(most, self.cheap.generator.n)

    def is_stuck(self, stage: Stage) -> bool:
        """Whether the runs are enough, but the surrogate's integral can get no better."""
        if not self.exhausted or (control := self.control()) is None:
            return False
        points = stage.points(stage.n)
        found, ideal = (
            stage.estimator.conclude(points, control=one) for one in (control, control.as_if_exact())
        )
        return any(found.evidence.controlled or ()) and bool(
            (found.errors > 2 * ideal.errors)[~found.met].any()
        )

    def _with_cheap_points(self, progress: Progress) -> Self:
        assert self.cheap is not None
        cheap, generator = self.cheap, self.cheap.generator
        n = 2 * cheap.n or max(min(_FIRST_CHEAP, generator.n), generator.doubles_from or 1)
        return replace(self, cheap=cheap.grown(self.mean, cheap.points(n, cheap.n), progress))

    def wants_fit(self, ideal: Conclusion) -> bool:
        """Whether a new surrogate and a new stage should pay, as against doubling this stage."""
        if ideal.evidence.doubts.flat.all():
            return False
        if self.model is None:
            return ideal.shortfall > _FIRST_FIT
        runs = len(self.values)
        if runs < 2 * self.model.runs or (runs > _QUICK_FIT and self.gain < _LEAST_GAIN):
            return False
        return ideal.shortfall > (_WHILE_HELPING if any(ideal.evidence.controlled or ()) else _OTHERWISE)

    def refitted(self, stage: Stage, ideal: Conclusion, progress: Progress) -> tuple[Self, Stage]:
        """With a surrogate of all its runs, and the empty stage that follows `stage`."""
        model = self._fit(Domain.of_design(stage.points(stage.n).design), progress)
        learner = replace(self, model=model, earlier=self.earlier + stage.evaluations)
        if self.model is None:
            trial, weights = learner._empty(stage, _TRIALS), learned_weights(model.result)
            stage = best_points(
                trial, self.options, learner.mean, weights, stage.n * ideal.shortfall, progress
            )
        else:
            before, after = (np.ravel(one.result["estimated_error"]) for one in (self.model, model))
            learner = replace(learner, gain=float((before / np.maximum(after, 1e-300)).max()))
        learner = replace(learner, cheap=learner._empty(stage, _CHEAP))
        return learner._with_cheap_points(progress), learner._empty(stage, _RUNS)

    def _fit(self, domain: Domain, progress: Progress) -> Surrogate:
        data = Observations(self.x, self.values, domain, get_backend())
        with blas_threads():
            model = GaussianProcess.fit(GpOptions(), data, FitContext(Local(), progress, tails=False))
        assert domain.design is not None
        model.runs = len(self.values)
        model.result |= {"n": model.runs, "design": domain.design.model_dump(mode="json", exclude_none=True)}
        return model

    def _empty(self, like: Stage, purpose: int) -> Stage:
        """A stage on the same rule, with random numbers that no other stage has."""
        seed = np.random.SeedSequence([self.options.seed, self.earlier, purpose]).generate_state(1, np.uint64)
        design, periodization = (
            like.design.model_copy(update={"seed": int(seed[0])}),
            like.estimator.periodization,
        )
        if purpose == _RUNS:
            return Stage(design, Estimator(self.options, periodization, sequential=True, controlled=True))
        return Stage(design, Estimator(Accuracy(), periodization))

    def to_arrays(self) -> dict[str, Any]:
        arrays = {
            "x": self.x,
            "values": self.values,
            "earlier": np.array(self.earlier),
            "gain": np.array(self.gain),
        }
        if self.model is not None and self.cheap is not None:
            arrays |= {_MODEL + name: array for name, array in self.model.to_arrays().items()}
            arrays |= {_INTEGRAL + name: array for name, array in self.cheap.estimator.to_arrays().items()}
        return arrays

    def restored(self, arrays: Mapping[str, Any], like: Stage) -> tuple[Self, Stage]:
        """The learner whose `to_arrays` these are, and its stage, still empty, on the rule of `like`."""
        learner = replace(
            self,
            x=arrays["x"],
            values=arrays["values"],
            earlier=int(arrays["earlier"]),
            gain=float(arrays["gain"]),
        )
        if not learner.earlier:
            return learner, like
        cheap = learner._empty(like, _CHEAP).restored(_part(arrays, _INTEGRAL))
        model = loading.from_arrays(_part(arrays, _MODEL), get_backend())
        return replace(learner, model=model, cheap=cheap), learner._empty(like, _RUNS)
