"""The searches that one request needs: their device, their progress and their checkpoints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np
import numpy.typing as npt

from lowdisc.backend import get_backend
from lowdisc.construction.demand import Demand
from lowdisc.construction.groups import Group
from lowdisc.construction.machine import ByLevel
from lowdisc.construction.search import SIX_DIGITS, Search, Tally
from lowdisc.construction.selection import Objective
from lowdisc.errors import InvalidRequest
from lowdisc.model import Checkpoints, Device, Progress

# A step of any size costs as much as this many points.
_STEP_COST = 1 << 15


@dataclass
class Run:
    """How far a search has come."""

    components: list[int]
    tallies: list[Tally] = field(default_factory=list)
    """One for each component that has been accounted for."""
    limbs: int = 0
    """The finest precision that it has needed."""


class Work:
    def __init__(self, demand: Demand, device: Device, progress: Progress, checkpoints: Checkpoints) -> None:
        self._recurrence, self.length = demand.recurrence, demand.recurrence.length
        self.backend = get_backend(device, demand.size)
        needed, available = demand.memory, self.backend.total_memory()
        if needed > available:
            raise InvalidRequest(
                f"this needs about {needed / 2**30:.1f} GiB, and the {self.backend.name} has "
                f"{available / 2**30:.1f} GiB; take a smaller n"
            )
        self._progress, self._checkpoints = progress, checkpoints
        saved = checkpoints.load() or {}
        self._runs = {
            name: Run(
                saved[f"{name}_z"].tolist(),
                [Tally(*step) for step in saved[name]],
                int(saved[f"{name}_limbs"][0]),
            )
            for name in saved
            if f"{name}_z" in saved
        }
        self._done = 0.0
        self._lock = Lock()  # Searches may run in several threads.
        self.plan([demand.size])

    def run(self, name: str, components: Sequence[int]) -> Run:
        """The run of that name as a checkpoint has it, or else a new one from these components."""
        return self._runs.setdefault(name, Run(list(components)))

    def _heartbeat(self) -> None:
        with self._lock:
            self._progress(min(self._done, 1))

    def _save(self) -> None:
        arrays: dict[str, npt.NDArray[Any]] = {}
        for name, run in self._runs.items():
            arrays[name], arrays[f"{name}_z"] = np.array(run.tallies), np.array(run.components)
            arrays[f"{name}_limbs"] = np.array([run.limbs])
        self._checkpoints.save(arrays)

    def plan(self, sizes: Sequence[int]) -> None:
        """Share what is left of the progress among searches of these sizes."""
        self._rate = (1 - self._done) / (self.length * sum(n + _STEP_COST for n in sizes))

    def complete(
        self,
        run: Run,
        group: Group,
        tolerance: float = SIX_DIGITS,
        distinct: bool = False,
        levels: ByLevel = -1,
        objective: Callable[[Search], Objective] = lambda _: Objective(),
    ) -> Run:
        """Account for the run's components, and choose the rest."""
        search = Search(group, self._recurrence, self._heartbeat, levels, tolerance, distinct)
        share = self._rate * (group.n + _STEP_COST)
        if run.tallies:
            search.resume(run.components[: len(run.tallies)], run.tallies[-1], run.limbs)
            with self._lock:
                self._done += share * len(run.tallies)
        for index in range(len(run.tallies), self.length):
            if index < len(run.components):
                search.add(run.components[index])
            else:
                search.add(objective=objective(search))
            with self._lock:
                run.components += search.components[len(run.components) :]
                run.tallies.append(search.tally)
                run.limbs = search.limbs
                self._done += share
                if self._checkpoints.due():
                    self._save()
        return run
