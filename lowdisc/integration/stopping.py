"""The state of an integration to a tolerance: ask for points, tell their values, save and resume."""

from collections.abc import Mapping
from math import log
from os import PathLike
from typing import Any, Self, Unpack

from numpy.typing import ArrayLike

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.common.keywords import spell_out, stated
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import BUILT_IN_NAMES, STORED_KINDS, find_generator
from lowdisc.integration import saved_state
from lowdisc.integration.estimation.estimator import Estimator
from lowdisc.integration.estimation.evaluation import function_inputs
from lowdisc.integration.estimation.stage import Stage
from lowdisc.integration.expensive.learner import Learner
from lowdisc.integration.keywords import RuleKeywords
from lowdisc.integration.options import FEWEST_POINTS, Accuracy, IntegralOptions, Tolerance
from lowdisc.integration.results import Integral
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Device, Progress, no_progress, set_stage
from lowdisc.observations.functions import checked_values
from lowdisc.points.batches import batch_rows, sweep
from lowdisc.points.design import MEASURE_FIELDS, Design
from lowdisc.points.point_set import PointSet
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.model.keywords import Function


class StoppingRule:
    """An integration to a tolerance, in which the caller supplies the values.

    `ask` gives the next points and `tell` takes their values. Each step doubles n and keeps every earlier
    value, until the interval is short enough or the budget is spent. `save` and `load` carry the state to
    another process or machine at any time, also between an `ask` and its `tell`.

    Args:
        dimension: The number of variables.
        abs_tol: The half-width that is wanted: one number for all outputs and ratios, or a list with one
            for each output and then perhaps for each ratio, in which None means no demand.
        rel_tol: The same, relative to the integral. Each output must meet one of the two.
        ratios: Pairs [numerator, denominator] of outputs, numbered from 0, whose quotients are wanted.
        control_means: The known means of the last outputs, which then serve as control variates.
        expensive: Spend seconds of computing to save evaluations: learn a lattice and a control variate from
            the first runs. Then `min_n` is 32 by default.
        method: `replications` (the default) for a Student interval, or `bayesian` for a Gaussian process's.
        confidence: Of the interval, from 0.5 to 0.999999; by default 0.95.
        periodization: A change of variables that makes the integrand periodic; by default `auto`.
        periodic: Whether the integrand is periodic as it stands.
        seed: It fixes the points; by default 0.
        min_n: n at the first step: by default 512, 256 from 16 replications on, or 4096 for `bayesian`.
        max_n: The budget for each replication, by default 2^21.
            It is 2^20 from 16 replications on, and for `bayesian` and `expensive`.
        replications: From 8 to 1024; by default 8, and 2 more for each control variate. Not for `bayesian`.
        generator: A built-in name, or an embedded lattice or a net. By default `lattice2` or `sobol`.
        measure: The variables' distribution, as in `Design`. By default uniform on the unit cube.
        lower: For `uniform`: one number, or one for each dimension.
        upper: Likewise.
        construction: For `brownian`.
        inputs: Named inputs with their distributions, as in `Design`, in place of `dimension` and `measure`.
        correlation: Spearman's, of the `inputs`.
        outputs: How many to expect. With many, `bayesian` has a smaller default budget.
        device: Where the points are made, by default `cpu`. With `gpu` they are CuPy arrays.

    Attributes:
        history: The result after each step so far.
        sizes: Each n that the budget allows. With `expensive`, n starts again after each fit.

    Example:
        >>> import numpy as np
        >>> rule = StoppingRule(dimension=5, abs_tol=1e-3)
        >>> while not rule.done:
        ...     x = rule.ask()
        ...     result = rule.tell(np.cos(x.sum(axis=1)))
        >>> round(result.estimate, 2), result.converged
        (-0.65, True)
    """

    @spell_out
    def __init__(self, *, outputs: int = 1, **keywords: Unpack[RuleKeywords]) -> None:
        given = stated(**keywords)
        periodic, device = given.pop("periodic", False), given.pop("device", "cpu")
        measure = {name: given.pop(name) for name in MEASURE_FIELDS if name in given}
        if "inputs" in measure and given.get("dimension") is None:
            given["dimension"] = parse(Design, measure | {"generator": ""}).dimension
        options = parse(Tolerance, given)
        options.check_tolerance()
        name = options.chosen_generator(periodic)
        generator, self._device = find_generator(name), device
        periodization = options.chosen_periodization(generator, periodic)
        self.sizes = options.sizes(generator, max(1, outputs))
        self.history: list[Integral] = []
        settled: dict[str, Any] = {
            "min_n": max(self.sizes[0], FEWEST_POINTS),
            "max_n": self.sizes[-1],
            "replications": options.chosen_replications(),
        }
        if not options.expensive:
            settled["generator"] = name
        if periodic or not options.expensive:
            settled["periodization"] = periodization
        self.options = options.model_copy(update=settled)
        """The options, with every default settled but those that `expensive` learns."""
        shared = self.options.model_dump(include={"dimension", "seed", "replications"})
        design = parse(Design, shared | {"generator": name} | measure)
        self._stage = Stage(design, Estimator(options, periodization, sequential=True))
        self._learner = Learner(self.options) if options.expensive else None
        self._spent = False
        for n in (self.sizes[0], self.sizes[-1]):
            options.check_design(generator, self.design(n).resolve(generator))
        self.points(self.sizes[0], device="cpu")  # It checks the measure.

    @property
    def done(self) -> bool:
        """Whether the tolerance is met or the budget spent."""
        return self._spent or bool(self.history and self.history[-1].converged)

    @property
    def n(self) -> int:
        """How many rows of each replication of `design` have values."""
        return self._stage.n

    @property
    def result(self) -> Integral:
        """The integral of the values so far."""
        if not self.history:
            raise InvalidRequest("there is no result before the first values")
        return self.history[-1]

    def ask(self) -> Array:
        """The points of the next step, of shape (count, dimension); the same ones until they are told.

        They are periodised and in the measure, so the function takes them as they are.
        """
        return self._function_inputs(self._next_points())

    def tell(self, values: ArrayLike) -> Integral:
        """Take the values at the rows of `ask`, in their order, and return the integral so far.

        Args:
            values: Of shape (count,) or (count, outputs), without Jacobians.

        Raises:
            InvalidRequest: If their shape is wrong, or one is missing or infinite. Nothing changes then.
        """
        points = self._next_points()
        table = checked_values(values, self.ask(), points.backend.xp)
        return self._advance(table.reshape(points.design.replications or 1, points.design.count, -1), points)

    def step(self, integrand: Function | AnyProblem, progress: Progress = no_progress) -> Integral:
        """`ask` and `tell` in one, in batches and in `ask`'s order. If it is interrupted, nothing changes.

        Args:
            integrand: A function of points of shape (count, dimension), or a built-in problem.
            progress: Called with the fraction done. Where the rule will stop is unknown, so that counts
                the doublings that the budget allows.
        """
        points, first, last = self._next_points(), self.sizes[0], self.sizes[-1]
        start, count = self._earlier(self._learner) + points.design.start, points.design.count
        set_stage(f"doubling to n = {points.design.n:,}, of at most {last:,}")
        return self._advance(
            integrand,
            points,
            lambda part: progress(log(1 + (start + part * count) / first, 1 + last / first)),
        )

    def run(
        self,
        integrand: Function | AnyProblem,
        progress: Progress = no_progress,
        checkpoints: Checkpoints = NO_CHECKPOINTS,
    ) -> Integral:
        """Take every `step` that is left. `checkpoints` gets `to_arrays` after a step, when it is due."""
        while not self.done:
            self.step(integrand, progress)
            if not self.done and checkpoints.due():
                checkpoints.save(self.to_arrays())
        return self.result

    def design(self, n: int) -> Design:
        """The design that the steps up to this n make together, before periodising.

        With `expensive`, that is of the steps since the surrogate's last fit.
        """
        return self._stage.design.model_copy(update={"n": n})

    def points(self, n: int, start: int = 0, device: Device | None = None) -> PointSet:
        """The rows of `design(n)` from `start` on, by default on the rule's device."""
        return self._stage.points(n, start, device or self._device)

    def as_request(self, values: Floats) -> tuple[IntegralOptions, Floats]:
        """The options and the values of a request that has this rule's result.

        Args:
            values: Those on `design(n)`, of shape [replications ×] n × outputs.
        """
        stage, learner = self._stage, self._learner
        accuracy = self.options.model_dump(include=set(Accuracy.model_fields))
        accuracy["periodization"] = stage.estimator.periodization
        control = learner.control() if learner else None
        if learner and control:
            rows, outputs = self._function_inputs(self.points(stage.n, device="cpu")), values.shape[-1]
            values = learner.columns(rows, values.reshape(-1, outputs)).reshape(*values.shape[:-1], -1)
        design = self.design(stage.n)
        return IntegralOptions(**accuracy, design=design, sequential=True, surrogate_control=control), values

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state to a file, wholly or not at all. It is an npz with nothing pickled."""
        saved_state.write(path, self.to_arrays())

    @classmethod
    def load(cls, path: str | PathLike[str], *, device: Device = "cpu") -> Self:
        """The rule that `save` wrote. It asks for the same points, and ends with the same result."""
        return cls.from_arrays(saved_state.read(path), device=device)

    def to_arrays(self) -> dict[str, Any]:
        """The state as named NumPy arrays, in the format of `saved_state`."""
        stage, rule = self._stage, None
        generator, name = stage.generator, stage.design.generator
        if name not in BUILT_IN_NAMES:
            rule = STORED_KINDS[generator.kind](**generator.model_dump(include=set(generator.point_fields)))
        header = saved_state.Header(
            options=self.options.model_dump() | stage.design.model_dump(include=set(MEASURE_FIELDS)),
            generator=rule,
            history=tuple(self.history),
            learned=(name, stage.estimator.periodization) if self._earlier(self._learner) else None,
        )
        learned = self._learner.to_arrays() if self._learner else {}
        return saved_state.pack(header, stage.estimator.to_arrays() | learned)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], *, device: Device = "cpu") -> Self:
        """The rule whose `to_arrays` these are."""
        header = saved_state.header_of(arrays)
        options: dict[str, Any] = header.options | {"generator": header.named(header.options["generator"])}
        rule = cls(**options, device=device)
        if not header.history:
            return rule
        stage, learner = rule._stage, rule._learner
        if header.learned:
            design = stage.design.model_copy(update={"generator": header.named(header.learned[0])})
            stage = Stage(design, Estimator(rule.options, header.learned[1]))
        with saved_state.undamaged():
            if learner:
                learner, stage = learner.restored(arrays, stage)
            stage = stage.restored(arrays) if "count" in arrays else stage
        rule.history, rule._stage, rule._learner = list(header.history), stage, learner
        rule._spent = bool(stage.n) and rule._limit(stage, learner) is not None
        return rule

    def _function_inputs(self, points: PointSet) -> Array:
        rows, name = batch_rows(points.backend, points.design.dimension), self._stage.estimator.periodization
        batches = sweep(points, rows, lambda unit: function_inputs(points, name, unit)[0])
        return points.backend.xp.concatenate([x for _, x in batches])

    def _next_points(self) -> PointSet:
        if self.done:
            raise InvalidRequest("the rule has stopped; read its `result`")
        return self.points(2 * self._stage.n or self.sizes[0], self._stage.n)

    def _earlier(self, learner: Learner | None) -> int:
        """What the stages before the present one have taken of each replication's budget."""
        return learner.earlier // (self.options.replications or 1) if learner else 0

    def _limit(self, stage: Stage, learner: Learner | None) -> str | None:
        """Why no step can follow this stage's last, if none can."""
        if 2 * stage.n > stage.generator.n:
            return "the generator has no more points"
        if self._earlier(learner) + 2 * stage.n > self.sizes[-1]:
            return "max_n allows no more"
        if learner and learner.is_stuck(stage):
            return "the surrogate's own integral needs more points than max_n allows"
        return None

    def _advance(self, integrand: Any, points: PointSet, progress: Progress = no_progress) -> Integral:
        """The rule changes only in the last lines, after all that can fail or be interrupted."""
        stage, learner, n = self._stage, self._learner, points.design.n

        def waiting(_: float) -> None:
            progress(1)

        if learner is None:
            stage = stage.grown(integrand, points, progress)
            found = stage.estimator.conclude(
                self.points(n) if self.options.method == "bayesian" else points, waiting
            )
        else:
            learner, stage = learner.grown(stage, integrand, points, progress)
            learner, found, ideal = learner.conclude(stage, self._limit(stage, learner) is not None, waiting)
        result, limit = found.integral(stage.estimator.periodization), self._limit(stage, learner)
        if limit and not result.converged:
            result = result.with_note(f"The tolerance is not met at n = {n}, and {limit}.")
        elif learner and not result.converged and learner.wants_fit(ideal):
            learner, stage = learner.refitted(stage, ideal, waiting)
        self._stage, self._learner, self._spent = stage, learner, limit is not None
        self.history = [*self.history, result]
        return result
