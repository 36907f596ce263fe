"""How the library meets a fit's arguments: functions are called, and files read, in this process."""

from typing import Any

from lowdisc.common.arrays import Floats
from lowdisc.formats.value_files import open_files
from lowdisc.generators import AnyGenerator, find_generator
from lowdisc.model import Progress
from lowdisc.observations.batches import evaluate_in_batches
from lowdisc.observations.samples import Local, Source, localize
from lowdisc.points.design import Design, ResolvedDesign
from lowdisc.surrogates.workflow.arguments import Fields


class LocalSite:
    """The library's `Site`. `source` has the files that it has read, after any of an `earlier` source."""

    def __init__(self, progress: Progress, earlier: Source | None = None) -> None:
        self._progress, self._done = progress, 0.0
        self.source = earlier if isinstance(earlier, Local) else Local()

    def progress(self, fraction: float) -> None:
        """Of the work that remains after the evaluations so far."""
        self._progress(self._done + (1 - self._done) * fraction)

    def generator(self, name: str) -> AnyGenerator:
        return find_generator(name)

    def evaluate(
        self, function: Any, where: ResolvedDesign | Floats, batch: int | None, failed_runs: bool
    ) -> Floats:
        values = evaluate_in_batches(
            function,
            where,
            Design.points,
            batch=batch,
            progress=lambda fraction: self.progress(fraction / 2),
            check_size=lambda numbers: None,
            failed_runs=failed_runs,
        )
        self._done += (1 - self._done) / 2
        return values

    def stage(self, fields: Fields) -> Fields:
        # The files that are known come first, and so keep their names.
        named, self.source = localize({"known": dict(self.source.arrays), "new": open_files(fields)})
        return dict(named["new"])
