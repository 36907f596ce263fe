"""The calls of a campaign, whether a folder holds it or a service does. This loads no Numba."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

from lowdisc.campaigns.answers import Run, RunRecord, Status
from lowdisc.campaigns.ledger import RunState
from lowdisc.campaigns.report import Report
from lowdisc.campaigns.results import Results, results_file
from lowdisc.campaigns.settings import CampaignSettings, LearnRequest, ReportRequest, RunsRequest
from lowdisc.common.validation import parse
from lowdisc.model import Device


class BaseCampaign(ABC):
    """A stored study of one simulator. It hands out numbered runs, takes their results, and reports.

    `lowdisc.Campaign` keeps one in a folder, and `Client.campaign` on a service.

    Attributes:
        settings: Its `name`, `inputs`, `correlation`, `outputs`, `seed` and `goal`.
    """

    settings: CampaignSettings

    def ask(
        self,
        count: int = 1,
        *,
        again: bool = False,
        older_than: float = 0,
        up_to: int | None = None,
        place: bool = True,
        holder: str | None = None,
    ) -> list[Run]:
        """Hand out runs. No two calls get the same, unless one says `again`.

        Args:
            count: How many.
            again: Hand out runs that never came back, the oldest first, and no new ones.
            older_than: With `again`, only those that were last handed out at least so many seconds ago.
            up_to: Hand out fewer, or none, so that the campaign has no more runs than this.
            place: With False, a campaign that has a goal goes on with its sequence.
            holder: A label for who has the runs, such as a machine's name.

        Returns:
            Each run's number `run`, and its inputs `x` by name.
        """
        fields = {"again": again, "older_than": older_than, "up_to": up_to, "place": place, "holder": holder}
        return self._ask(parse(RunsRequest, {"count": count, **fields}))

    def tell(self, results: Results, *, correction: bool = False) -> Status:
        """Store the results of some runs: all of them, or none. Telling one twice is harmless.

        Args:
            results: A table's file, or records, with `run` and each output. Other columns do no harm, and
                inputs among them are checked. An empty cell, None or NaN marks a failed run.
            correction: Replace values that the runs have already. Without it, that raises `Conflict`.

        Returns:
            The counts of `pending`, `done` and `failed` runs, and how many results were new: `recorded`.
        """
        return self._tell(results_file(results), False, correction)

    def add(self, results: Results, *, correction: bool = False) -> Status:
        """Store runs that you made at points of your own. They get the next numbers.

        Args:
            results: A table's file, or records, with each input and each output.
            correction: Replace the values of points that were added before.
        """
        return self._tell(results_file(results), True, correction)

    @abstractmethod
    def status(self) -> Status:
        """The counts of `pending`, `done` and `failed` runs."""

    def runs(self, state: RunState | None = None) -> Iterator[RunRecord]:
        """The runs in their order, each with its inputs `x`, its `state` and its outputs `y`.

        Args:
            state: Only those that are `pending`, `done` or `failed`.
        """
        start: int | None = 0
        while start is not None:
            found, start = self._page(start)
            yield from (run for run in found if state in (None, run.state))

    def report(
        self,
        *,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        thresholds: Sequence[float] | Mapping[str, Sequence[float]] = (),
        confidence: float = 0.95,
        bins: int = 20,
        gain: bool = True,
        device: Device = "auto",
    ) -> Report:
        """Fit a surrogate to the results so far, and summarise it. The same results give the stored report.

        Args:
            quantiles: Their probabilities.
            thresholds: Levels whose probability of being exceeded is wanted: one list, or lists by output.
            confidence: Of the intervals.
            bins: Of each histogram.
            gain: Whether to say what more runs would gain, which takes a second fit.
            device: `auto`, `cpu` or `gpu`.

        Returns:
            By name under `outputs`, each one's distribution and Sobol' indices. `print` shows it as text.
        """
        figures = {"quantiles": quantiles, "thresholds": thresholds, "confidence": confidence, "bins": bins}
        return self._report(parse(ReportRequest, {**figures, "gain": gain, "device": device}))

    def learn(self, output: str | None = None, *, device: Device = "auto") -> dict[str, float]:
        """Take further runs from a lattice that is constructed for the function that the results so far show.

        Args:
            output: The one whose Sobol' indices give the weights. By default all.
            device: `auto`, `cpu` or `gpu`.

        Returns:
            Each input's weight.
        """
        return self._learn(parse(LearnRequest, {"output": output, "device": device}))

    @abstractmethod
    def _learn(self, request: LearnRequest) -> dict[str, float]: ...

    @abstractmethod
    def _ask(self, request: RunsRequest) -> list[Run]: ...

    @abstractmethod
    def _tell(self, content: bytes, add: bool, correction: bool) -> Status: ...

    @abstractmethod
    def _page(self, start: int) -> tuple[list[RunRecord], int | None]:
        """Some runs from this number on, and the number of the next if there is one."""

    @abstractmethod
    def _report(self, request: ReportRequest) -> Report: ...
