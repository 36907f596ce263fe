"""Searches by the t-value or the spectral test, whose candidates must be measured one by one.

A candidate's score is the largest weighted value of the projections that it decides. Ties go to the
least sum of those values, and then to the first candidate.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import Any

import numpy as np
import numpy.typing as npt

from lowdisc.common.arrays import Floats
from lowdisc.construction.arithmetic.verdicts import TIE
from lowdisc.construction.quality.projections import Measure, Weighted, batch_size
from lowdisc.model import Checkpoints, Progress, part_of

Table = npt.NDArray[Any]
"""Components along the first axis, as a `Measure` takes them: integers, or generating matrices."""

_FIRST_WAVE, _FIRST_BATCH = 8, 4
_LARGEST_TABLE = 1 << 16


class FigureSearch:
    """Chooses among candidates by one figure.

    Args:
        measure: Makes the figure's `Measure` of a table.
        projections: Those that count, by size.
        steps: What one of each size costs.
    """

    def __init__(
        self, measure: Callable[[Table], Measure], projections: Sequence[Weighted], steps: dict[int, int]
    ) -> None:
        self._measure, self._projections, self._steps = measure, projections, steps

    def _scores(
        self,
        table: Table,
        count: int,
        stride: int,
        groups: Sequence[Weighted],
        limit: float,
        beat: Callable[[], None],
    ) -> Floats:
        """The largest and the sum for `count` candidates. Once its largest is past `limit`, one is left off.

        Candidate c has its projections `stride` · c rows further down the table; if `stride` is 0, only
        their last coordinate, by c rows.
        """
        measure, scores, alive = self._measure(table), np.zeros((2, count)), np.arange(count)
        for coordinates, weights in groups:
            size, start = coordinates.shape[1], 0
            moves = np.full(size, stride) if stride else np.arange(size) == size - 1
            most = batch_size(self._steps[size])
            while start < len(weights) and len(alive):
                beat()
                batch = slice(start, start + max(1, min(most // len(alive), start + _FIRST_BATCH)))
                moved = coordinates[batch] + alive[:, None, None] * moves
                values = measure.values(moved.reshape(-1, size)).reshape(len(alive), -1) * weights[batch]
                scores[0, alive] = np.maximum(scores[0, alive], values.max(axis=1))
                scores[1, alive] += values.sum(axis=1)
                alive, start = alive[scores[0, alive] <= limit * (1 + TIE)], batch.stop
        return scores

    def _best(
        self,
        table_of: Callable[[slice], Table],
        count: int,
        stride: int,
        groups: Sequence[Weighted],
        progress: Progress,
    ) -> int:
        """The place of the best candidate. They come in growing waves, so that most meet a low limit."""
        scores, start = np.full((2, count), inf), 0
        most = min(
            _LARGEST_TABLE // max(stride, 1),
            *(batch_size(self._steps[one.coordinates.shape[1]]) for one in groups),
        )
        while start < count:
            wave = slice(start, min(count, start + max(1, min(most, _FIRST_WAVE + 3 * start))))
            beat, limit = partial(progress, start / count), scores[0].min()
            scores[:, wave] = self._scores(table_of(wave), wave.stop - start, stride, groups, limit, beat)
            start = wave.stop
        sums = np.where(scores[0] <= scores[0].min() * (1 + TIE), scores[1], inf)
        return int(np.argmax(sums <= sums.min() * (1 + TIE)))

    def whole(
        self, vectors_of: Callable[[slice], Table], count: int, dimension: int, progress: Progress
    ) -> int:
        """The place of the best of `count` generators. `vectors_of` gives some, one after another."""
        return self._best(vectors_of, count, dimension, self._projections, progress)

    def component(self, chosen: Table, candidates: Table, progress: Progress) -> int:
        """The place of the best candidate to follow the components that are `chosen`."""
        j = len(chosen)
        groups = [one.ending_at(j) for one in self._projections if one.coordinates.shape[1] > 1]
        groups = [one for one in groups if len(one.weights)]
        if not groups:  # Every candidate ties, so its pairs decide.
            groups = [Weighted(np.column_stack([np.arange(j), np.full(j, j)]), np.ones(j))]
        return self._best(
            lambda wave: np.concatenate([chosen, candidates[wave]]), len(candidates), 0, groups, progress
        )

    def by_component(
        self,
        first: Table,
        candidates_of: Callable[[int], tuple[Table, Table]],
        dimension: int,
        progress: Progress,
        checkpoints: Checkpoints,
    ) -> list[int]:
        """Random CBC. For each coordinate after those in `first`, the label of its best candidate.

        `candidates_of` gives a coordinate's labels, and the components that they stand for.
        """
        saved = checkpoints.load()
        labels: list[int] = saved["labels"].tolist() if saved else []
        table = np.zeros((dimension, *first.shape[1:]), first.dtype)
        table[: len(first)] = first
        power = max(one.coordinates.shape[1] for one in self._projections)
        for done, j in enumerate(range(len(first), dimension)):
            names, candidates = candidates_of(j)
            if done == len(labels):
                part = part_of(progress, (j / dimension) ** power, ((j + 1) / dimension) ** power)
                labels.append(int(names[self.component(table[:j], candidates, part)]))
                if checkpoints.due():
                    checkpoints.save({"labels": np.array(labels)})
            table[j] = candidates[np.searchsorted(names, labels[done])]
        return labels
