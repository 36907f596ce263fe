"""The ask-and-tell state of a multilevel estimate."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple, Self, Unpack

from lowdisc.backend import Array
from lowdisc.common.keywords import spell_out, stated
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.integration import saved_state
from lowdisc.integration.multilevel import saving
from lowdisc.integration.multilevel.hierarchy import Hierarchy
from lowdisc.integration.multilevel.level import Level
from lowdisc.integration.multilevel.requests import (
    DEFAULT_MAX_LEVEL,
    MAX_LEVEL,
    LevelFunction,
    LevelKeywords,
    LevelOptions,
)
from lowdisc.integration.multilevel.results import Multilevel
from lowdisc.integration.multilevel.state import MultilevelState
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Device, Progress, no_progress, set_stage
from lowdisc.observations.functions import checked_values
from lowdisc.points.batches import batch_rows, batches
from lowdisc.points.design import MEASURE_FIELDS, Design
from lowdisc.points.point_set import PointSet

Pair = tuple[Array, Array | None]
"""The values on a level and, for a correction, on the level below. Each has the shape (rows, outputs)."""
Evaluator = Callable[[int, PointSet, bool, Progress], Pair]
"""Gives them for a level, its points, and whether the level below is needed."""


class LevelRuns(NamedTuple):
    """Points at which the model is to be run on one level."""

    level: int
    x: Array
    """Of shape (count, the level's dimension)."""


def _listed(given: dict[str, Any]) -> dict[str, Any]:
    """With a list by level in place of each function of the level."""
    lists = [len(given[name]) - 1 for name in ("dimension", "cost") if hasattr(given.get(name), "__len__")]
    least = given["min_level"] if hasattr(given.get("min_level"), "__index__") else 0
    last = given.get("max_level", min(lists, default=max(DEFAULT_MAX_LEVEL, least)))
    if given.get("finest_is_exact") and "max_level" not in given and not lists:
        raise InvalidRequest("max_level: finest_is_exact needs to know the finest level; give it")
    levels = range(min(last, MAX_LEVEL) + 1 if hasattr(last, "__index__") else 1)
    functions = [name for name in ("dimension", "cost") if callable(given.get(name))]
    return given | {name: [given[name](level) for level in levels] for name in functions}


class MultilevelRule:
    """A multilevel estimate in which the caller runs the model: `ask` for runs, and `tell` their values.

    It takes the keywords of `multilevel` from `dimension` to `device`. `save` and `load` carry the state to
    another process or machine at any time, also between an `ask` and its `tell`.

    Args:
        known_constant: The model is known to ignore its variables, so equal values hide no rare event.

    Example:
        >>> import numpy as np
        >>> rule = MultilevelRule(dimension=1, abs_tol=1e-3, cost=2)
        >>> while not rule.done:
        ...     result = rule.tell([(1 + x[:, 0] / 2**level) ** 2**level for level, x in rule.ask()])
        >>> round(result.estimate, 2), result.converged
        (1.72, True)
    """

    @spell_out
    def __init__(self, *, known_constant: bool = False, **keywords: Unpack[LevelKeywords]) -> None:
        given = _listed(stated(**keywords))
        device = given.pop("device", "cpu")
        measure = {name: given.pop(name) for name in MEASURE_FIELDS if name in given}
        if "inputs" in measure and "dimension" not in given:
            given["dimension"] = parse(Design, measure | {"generator": ""}).dimension
        self.hierarchy = Hierarchy(parse(LevelOptions, given), measure, device)
        self._empty = Level.empty(self.hierarchy.options.confidence, known_constant)
        self._state = MultilevelState.first(self.hierarchy)

    @property
    def done(self) -> bool:
        """Whether the tolerance is met, or nothing that is allowed would help."""
        return not self._state.wanted

    @property
    def result(self) -> Multilevel:
        """The estimate from the values so far."""
        if len(self._state.levels) < len(MultilevelState.first(self.hierarchy).wanted):
            raise InvalidRequest("there is no result before the first values")
        return self._state.result()

    def ask(self) -> list[LevelRuns]:
        """The next runs, as pairs of a level and its points; the same ones until they are told.

        All of them can run at once. A correction takes two entries: the finer level, then the coarser one
        at the same points. If the rule is `coupled`, it takes one.
        """
        return [one for *_, runs in self._asked() for one in runs]

    def tell(self, values: Sequence[Any]) -> Multilevel:
        """Take the values of the runs of `ask`, and return the estimate so far.

        Args:
            values: For each entry of `ask`, in its order, what the function of `multilevel` would return.

        Raises:
            InvalidRequest: If a shape is wrong, or a value is missing or infinite. Nothing changes then.
        """
        asked = self._asked()
        count = sum(len(runs) for *_, runs in asked)
        if not hasattr(values, "__len__") or isinstance(values, Mapping) or len(values) != count:
            raise InvalidRequest(f"values: give a list of {count} arrays, one for each entry of ask()")
        state, told = self._state, iter(values)
        for level, points, runs in asked:
            pair = self._pair(runs, level > self._state.base, lambda *_: next(told), points.backend.xp)
            state = self._added(state, level, points, pair)
        self._state = state
        return self.result

    def run(
        self, function: LevelFunction, progress: Progress = no_progress, *, batch: int | None = None
    ) -> Multilevel:
        """`ask` and `tell` to the end. If it is interrupted, only the values of one level's step are lost.

        Args:
            function: As for `multilevel`.
            progress: Called with a rough fraction done.
            batch: The most points that the function gets in one call.
        """
        return self.drive(self.evaluator(function, batch), progress)

    def evaluator(self, function: LevelFunction, batch: int | None = None) -> Evaluator:
        """The function as `drive` takes it."""
        if batch is not None and batch < 1:
            raise InvalidRequest(f"batch: must be at least 1, not {batch}")

        def evaluate(level: int, points: PointSet, paired: bool, report: Progress) -> Pair:
            pairs, xp = [], points.backend.xp
            for _, unit in batches(points, batch_rows(points.backend, points.design.dimension), report):
                x = points.measured(unit).reshape(-1, unit.shape[-1])
                for begin in range(0, len(x), size := batch or len(x)):
                    pairs.append(
                        self._pair(self._runs(level, x[begin : begin + size], paired), paired, function, xp)
                    )
                    _check_outputs(level, pairs[-1][0], pairs[0][0].shape[1])
            fine, coarse = zip(*pairs, strict=True)
            return xp.concatenate(fine), xp.concatenate(coarse) if paired else None

        return evaluate

    def drive(
        self, evaluate: Evaluator, progress: Progress = no_progress, checkpoints: Checkpoints = NO_CHECKPOINTS
    ) -> Multilevel:
        """As `run`, for what makes the points itself. `checkpoints` gets `to_arrays` when it is due."""
        while not self.done:
            level, points = next(self._wanted())
            set_stage(f"level {level}, n = {points.design.n:,}")
            # Where it will stop is unknown, so this counts the doublings so far.
            steps = sum(one.n.bit_length() for one in self._state.levels)
            pair = evaluate(level, points, level > self._state.base, fixed(progress, steps / (steps + 30)))
            self._state = self._added(self._state, level, points, pair)
            if not self.done and checkpoints.due():
                checkpoints.save(self.to_arrays())
        return self.result

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state to a file, wholly or not at all. It is an npz with nothing pickled."""
        saved_state.write(path, self.to_arrays())

    @classmethod
    def load(cls, path: str | PathLike[str], *, device: Device = "cpu") -> Self:
        """The rule that `save` wrote. It asks for the same runs, and ends with the same result."""
        try:
            arrays = saved_state.read(path)
        except InvalidRequest:
            raise InvalidRequest(f"{path}: {saving.NOT_A_STATE}") from None
        return cls.from_arrays(arrays, device=device)

    def to_arrays(self) -> dict[str, Any]:
        """The state as named NumPy arrays."""
        return saving.pack(self._state, self._empty.known_constant)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], *, device: Device = "cpu") -> Self:
        """The rule whose `to_arrays` these are."""
        header = saving.header_of(arrays)
        rule = cls(**header.keywords(), device=device)
        rule._state = MultilevelState(
            rule.hierarchy, header.levels(arrays, rule._empty), header.base, header.wanted
        )
        return rule

    def _wanted(self) -> Iterator[tuple[int, PointSet]]:
        if self.done:
            raise InvalidRequest("the rule has stopped; read its `result`")
        state = self._state
        return ((at, self.hierarchy.points(at, state.n(at), n)) for at, n in sorted(state.wanted.items()))

    def _asked(self) -> list[tuple[int, PointSet, list[LevelRuns]]]:
        base = self._state.base
        return [(at, points, self._runs(at, _rows(points), at > base)) for at, points in self._wanted()]

    def _runs(self, level: int, x: Array, paired: bool) -> list[LevelRuns]:
        if not paired or self.hierarchy.options.coupled:
            return [LevelRuns(level, x)]
        # A copy, since a function may overwrite its points.
        return [
            LevelRuns(level, x),
            LevelRuns(level - 1, x[:, : self.hierarchy.dimensions[level - 1]].copy()),
        ]

    def _pair(self, runs: list[LevelRuns], paired: bool, function: LevelFunction, xp: Any) -> Pair:
        """The checked values of one level's runs."""
        level, x = runs[0]
        if not self.hierarchy.options.coupled:
            found = [_checked(function(one.x, one.level), one, xp) for one in runs]
        elif isinstance(both := function(x, level), tuple) and len(both) == 2:
            found = [_checked(one, runs[0], xp) for one in both[: 1 + paired]]
        elif level == 0:
            found = [_checked(both, runs[0], xp)]
        else:
            raise InvalidRequest(
                f"values: coupled levels give a tuple (fine, coarse), but level {level} did not"
            )
        _check_outputs(level, found[0], found[-1].shape[1])
        return found[0], found[1] if len(found) > 1 else None

    def _added(self, state: MultilevelState, level: int, points: PointSet, pair: Pair) -> MultilevelState:
        if state.levels:
            _check_outputs(level, pair[0], state.levels[0].values.summary.outputs)
        before = state.levels[level] if level < len(state.levels) else self._empty
        return state.with_level(level, before.added(points, *pair))


def fixed(progress: Progress, fraction: float) -> Progress:
    """For work of unknown length: it can cancel, and always reports this fraction."""
    return lambda _: progress(fraction)


def _rows(points: PointSet) -> Array:
    return points.array().reshape(-1, points.design.dimension)


def _checked(returned: Any, runs: LevelRuns, xp: Any) -> Array:
    try:
        # A copy, since a function may write its next values to the same array.
        return checked_values(returned, runs.x, xp).copy()
    except InvalidRequest as error:
        raise InvalidRequest(f"level {runs.level}: {error}") from None


def _check_outputs(level: int, values: Array, outputs: int) -> None:
    if values.shape[1] != outputs:
        raise InvalidRequest(
            f"values: level {level} has {values.shape[1]} outputs, but other runs had {outputs}; "
            "return the same quantities on every level"
        )
