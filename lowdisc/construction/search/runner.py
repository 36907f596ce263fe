"""Running searches to their end, with progress, cancellation and checkpoints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np
import numpy.typing as npt

from lowdisc.backend import get_backend
from lowdisc.construction.arithmetic.machine import ByLevel
from lowdisc.construction.criteria.recurrence import Recurrence
from lowdisc.construction.groups import ResidueGroup
from lowdisc.construction.search.cbc import SIX_DIGITS, CriterionValue, Search
from lowdisc.construction.search.selection import ComponentObjective, Integers
from lowdisc.errors import PastLimit
from lowdisc.model import Checkpoints, Device, Progress

# A step of any size costs as much as this many points.
_STEP_COST = 1 << 15


@dataclass
class SearchState:
    """What a checkpoint keeps of a search: enough to resume it on any device."""

    components: list[int]
    history: list[CriterionValue] = field(default_factory=list)
    """The criterion after each component, as far as it has been computed."""
    limbs: int = 0
    """The finest precision that it has needed."""


class SearchRunner:
    """Runs the searches of one request on one device, reports their progress and saves checkpoints.

    A plain rule takes one search, and an embedded lattice one more for each level.
    `n` is the number of points, and `memory` the bytes that the largest search needs.
    """

    def __init__(
        self,
        recurrence: Recurrence,
        n: int,
        memory: int,
        device: Device,
        progress: Progress,
        checkpoints: Checkpoints,
    ) -> None:
        self._recurrence, self.length = recurrence, recurrence.length
        self.backend = get_backend(device, n)
        needed, available = memory, self.backend.total_memory()
        if needed > available:
            raise PastLimit(
                f"this needs about {needed / 2**30:.1f} GiB, and the {self.backend.name} has "
                f"{available / 2**30:.1f} GiB; take a smaller n"
            )
        self._progress, self._checkpoints = progress, checkpoints
        saved = checkpoints.load() or {}
        self._runs = {
            name: SearchState(
                saved[f"{name}_z"].tolist(),
                [CriterionValue(*step) for step in saved[name]],
                int(saved[f"{name}_limbs"][0]),
            )
            for name in saved
            if f"{name}_z" in saved
        }
        self._done = 0.0
        self._lock = Lock()  # Searches may run in several threads.
        self.share_progress([n])

    def run(self, name: str, components: Sequence[int]) -> SearchState:
        """The run of that name as a checkpoint has it, or else a new one from these components."""
        return self._runs.setdefault(name, SearchState(list(components)))

    def _heartbeat(self) -> None:
        with self._lock:
            self._progress(min(self._done, 1))

    def _save(self) -> None:
        arrays: dict[str, npt.NDArray[Any]] = {}
        for name, run in self._runs.items():
            arrays[name], arrays[f"{name}_z"] = np.array(run.history), np.array(run.components)
            arrays[f"{name}_limbs"] = np.array([run.limbs])
        self._checkpoints.save(arrays)

    def share_progress(self, sizes: Sequence[int]) -> None:
        """Share what is left of the progress among searches of these sizes."""
        self._rate = (1 - self._done) / (self.length * sum(n + _STEP_COST for n in sizes))

    def complete(
        self,
        run: SearchState,
        group: ResidueGroup,
        tolerance: float = SIX_DIGITS,
        distinct: bool = False,
        levels: ByLevel = -1,
        objective: Callable[[Search], ComponentObjective] = lambda _: ComponentObjective(),
        candidates: Callable[[int], Integers | None] = lambda _: None,
    ) -> SearchState:
        """Compute the criterion of the components that `run` has, and choose the rest.

        `candidates` gives those of a component, from its place. By default all are scanned.
        """
        search = Search(group, self._recurrence, self._heartbeat, levels, tolerance, distinct)
        share = self._rate * (group.n + _STEP_COST)
        if run.history:
            search.resume(run.components[: len(run.history)], run.history[-1], run.limbs)
            with self._lock:
                self._done += share * len(run.history)
        while (index := len(run.history)) < self.length:
            given = index < len(run.components)
            among = None if given else candidates(index)
            # The second component ties with its inverse, which takes more than a scan.
            found = [] if given or among is not None or index < 2 else search.add_clear()
            if given:
                search.add(run.components[index])
            elif not found:
                search.add(None, objective(search), among)
            with self._lock:
                run.components += search.components[len(run.components) :]
                run.history += found or [search.criterion]
                run.limbs = search.limbs
                self._done += share * (len(run.history) - index)
                if self._checkpoints.due():
                    self._save()
        return run
