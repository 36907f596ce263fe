"""The state of an integration to a tolerance: ask for points, tell their values, save and resume."""

from collections.abc import Mapping
from copy import copy
from math import log
from os import PathLike
from typing import Any, Self, Unpack

from numpy.typing import ArrayLike

from lowdisc.backend import Array, get_backend
from lowdisc.common.keywords import spell_out, stated
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import BUILT_IN_NAMES, STORED_KINDS, AnyGenerator, find_generator
from lowdisc.generators.registry import GeneratorName
from lowdisc.integration import saved_state
from lowdisc.integration.estimator import Estimator
from lowdisc.integration.evaluation import function_inputs
from lowdisc.integration.keywords import RuleKeywords
from lowdisc.integration.requests import FEWEST_POINTS, Tolerance
from lowdisc.integration.results import Integral
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Device, Progress, no_progress
from lowdisc.observations.functions import checked_values
from lowdisc.points.batches import batch_rows, sweep
from lowdisc.points.design import MEASURE_FIELDS, Design
from lowdisc.points.point_set import PointSet
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.keywords import Function


def carrying(name: str, generator: AnyGenerator) -> GeneratorName:
    """A generator's own name in a store or a saved state, as text that carries the generator."""
    carrier = GeneratorName(name)
    carrier.generator = generator
    return carrier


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
        method: `replications` (the default) for a Student interval, or `bayesian` for a Gaussian process's.
        confidence: Of the interval, from 0.5 to 0.999999; by default 0.95.
        periodization: A change of variables that makes the integrand periodic; by default `auto`.
        periodic: Whether the integrand is periodic as it stands.
        seed: It fixes the points; by default 0.
        min_n: n at the first step: by default 256, or 4096 for `bayesian`.
        max_n: The budget for each replication, by default 2^20.
        replications: From 8 to 1024, by default 16. Not for `bayesian`.
        generator: A built-in name, or an embedded lattice or a net. By default `lattice` or `sobol`.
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
        sizes: n after each step that the budget allows.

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
        self._generator, self._device = find_generator(name), device
        self.sizes = options.sizes(self._generator, max(1, outputs))
        self.history: list[Integral] = []
        settled = {
            "generator": str(name),
            "periodization": options.chosen_periodization(self._generator, periodic),
            "min_n": max(self.sizes[0], FEWEST_POINTS),
            "max_n": self.sizes[-1],
            "replications": None if options.method == "bayesian" else options.replications or 16,
        }
        self.options = options.model_copy(update=settled)
        """The options, with every default settled."""
        shared = self.options.model_dump(include={"dimension", "seed", "replications"})
        self._design = parse(Design, shared | {"generator": name} | measure)
        for n in (self.sizes[0], self.sizes[-1]):
            options.check_design(self._generator, self.design(n).resolve(self._generator))
        self.points(self.sizes[0], device="cpu")  # It checks the measure.
        self._estimator = Estimator(options, self.options.given_periodization, sequential=True)

    @property
    def done(self) -> bool:
        """Whether the tolerance is met or the budget spent."""
        return len(self.history) == len(self.sizes) or bool(self.history and self.history[-1].converged)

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
        points, periodization = self._next_points(), self.options.given_periodization
        rows = batch_rows(points.backend, points.design.dimension)
        batches = sweep(points, rows, lambda unit: function_inputs(points, periodization, unit)[0])
        return points.backend.xp.concatenate([x for _, x in batches])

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
        start, count = points.design.start, points.design.count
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
        """The design that the steps up to this n make together, before periodising."""
        return self._design.model_copy(update={"n": n})

    def points(self, n: int, start: int = 0, device: Device | None = None) -> PointSet:
        """The rows of `design(n)` from `start` on, by default on the rule's device."""
        design = self._design.model_copy(update={"n": n, "start": start})
        size = (n - start) * (design.replications or 1) * (design.dimension or 1)
        return PointSet(self._generator, design, get_backend(device or self._device, size))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state to a file, wholly or not at all. It is an npz with nothing pickled."""
        saved_state.write(path, self.to_arrays())

    @classmethod
    def load(cls, path: str | PathLike[str], *, device: Device = "cpu") -> Self:
        """The rule that `save` wrote. It asks for the same points, and ends with the same result."""
        return cls.from_arrays(saved_state.read(path), device=device)

    def to_arrays(self) -> dict[str, Any]:
        """The state as named NumPy arrays, in the format of `saved_state`."""
        generator, rule = self._generator, None
        if self.options.generator not in BUILT_IN_NAMES:
            rule = STORED_KINDS[generator.kind](**generator.model_dump(include=set(generator.point_fields)))
        options = self.options.model_dump() | self._design.model_dump(include=set(MEASURE_FIELDS))
        header = saved_state.Header(options=options, generator=rule, history=tuple(self.history))
        return saved_state.pack(header, self._estimator.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], *, device: Device = "cpu") -> Self:
        """The rule whose `to_arrays` these are."""
        header = saved_state.header_of(arrays)
        options = dict(header.options)
        if header.generator is not None:
            options["generator"] = carrying(options["generator"], header.generator)
        rule = cls(**options, device=device)
        if header.history:
            rule.history = list(header.history)
            rule._estimator.restore(arrays)
        return rule

    def _next_points(self) -> PointSet:
        if self.done:
            raise InvalidRequest("the rule has stopped; read its `result`")
        return self.points(self.sizes[len(self.history)], self.history[-1].n if self.history else 0)

    def _advance(self, integrand: Any, points: PointSet, progress: Progress = no_progress) -> Integral:
        """The rule changes only in the last lines, after all that can fail or be interrupted."""
        estimator, n = copy(self._estimator), points.design.n
        estimator.add(integrand, points, progress)
        whole = self.points(n) if self.options.method == "bayesian" else points
        result = estimator.result(whole, lambda _: progress(1))
        if n == self.sizes[-1] and not result.converged:
            limit = "the generator has no more points" if n == self._generator.n else "max_n allows no more"
            result = result.with_note(f"The tolerance is not met at n = {n}, and {limit}.")
        self._estimator, self.history = estimator, [*self.history, result]
        return result
