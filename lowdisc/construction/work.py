"""The searches that one request needs: their device, their progress and their checkpoints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock

import numpy as np

from lowdisc.backend import get_backend
from lowdisc.construction.demand import checked_criterion, memory
from lowdisc.construction.groups import Group
from lowdisc.construction.search import SIX_DIGITS, Record, Search
from lowdisc.construction.selection import Objective
from lowdisc.construction.setting import Setting
from lowdisc.errors import InvalidRequest
from lowdisc.model import Checkpoints, Device, Progress

# A step of any size costs as much as this many points.
_STEP_COST = 1 << 16


@dataclass
class Run:
    """How far a search has come."""

    components: list[int]
    records: list[Record] = field(default_factory=list)
    """One for each component that has been accounted for."""
    limbs: int = 0
    """The finest precision that it has needed."""


class Work:
    def __init__(
        self,
        setting: Setting,
        n: int,
        device: Device,
        searching: bool,
        progress: Progress,
        checkpoints: Checkpoints,
    ) -> None:
        self.setting, self.recurrence = setting, checked_criterion(setting)
        self.backend = get_backend(device, n)
        needed, available = memory(setting, self.recurrence, n, searching), self.backend.total_memory()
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
                [Record(*step) for step in saved[name]],
                int(saved[f"{name}_limbs"][0]),
            )
            for name in saved
            if f"{name}_z" in saved
        }
        self._steps = setting.dimension * setting.interlacing
        self._done = 0.0
        self._lock = Lock()  # Searches may run in several threads.
        self.plan([n])

    def run(self, name: str, components: Sequence[int]) -> Run:
        """The run of that name as a checkpoint has it, or else a new one from these components."""
        return self._runs.setdefault(name, Run(list(components)))

    def _heartbeat(self) -> None:
        with self._lock:
            self._progress(min(self._done, 1))

    def _save(self) -> None:
        arrays = {}
        for name, run in self._runs.items():
            arrays[name], arrays[f"{name}_z"] = np.array(run.records), np.array(run.components)
            arrays[f"{name}_limbs"] = np.array([run.limbs])
        self._checkpoints.save(arrays)

    def plan(self, sizes: Sequence[int]) -> None:
        """Share what is left of the progress among searches of these sizes."""
        self._rate = (1 - self._done) / (self._steps * sum(n + _STEP_COST for n in sizes))

    def complete(
        self,
        run: Run,
        group: Group,
        tolerance: float = SIX_DIGITS,
        distinct: bool = False,
        levels: Sequence[int] = (-1,),
        objective: Callable[[Search], Objective] | None = None,
    ) -> Run:
        """Account for the run's components, and choose the rest."""
        search = Search(group, self.recurrence, self._heartbeat, levels, tolerance, distinct)
        share = self._rate * (group.n + _STEP_COST)
        if run.records:
            search.resume(run.components[: len(run.records)], run.records[-1], run.limbs)
            with self._lock:
                self._done += share * len(run.records)
        for index in range(len(run.records), self._steps):
            if index < len(run.components):
                search.add(run.components[index])
            else:
                search.add(objective=objective(search) if objective else None)
            with self._lock:
                run.components += search.components[len(run.components) :]
                run.records.append(search.record)
                run.limbs = search.limbs
                self._done += share
                if self._checkpoints.due():
                    self._save()
        return run
