"""`Campaign`: a campaign in a folder, with no service."""

import hashlib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import orjson
from numpy.typing import ArrayLike

from lowdisc.campaigns import rules
from lowdisc.campaigns.answers import Run, RunRecord, Status
from lowdisc.campaigns.folder import SETTINGS, FolderLedger, write_whole
from lowdisc.campaigns.interface import BaseCampaign
from lowdisc.campaigns.ledger import as_of
from lowdisc.campaigns.report import Report
from lowdisc.campaigns.results import read_table
from lowdisc.campaigns.settings import (
    MAX_BATCH,
    CampaignSettings,
    Goal,
    LearnRequest,
    ReportRequest,
    RunsRequest,
)
from lowdisc.common.keywords import stated
from lowdisc.common.validation import parse
from lowdisc.model import Progress, no_progress
from lowdisc.points.inputs import InputsLike
from lowdisc.surrogates.model.interface import BaseSurrogate


def _load(file: str) -> BaseSurrogate:
    from lowdisc.surrogates.loading import load

    return load(file)


class Campaign(BaseCampaign):
    """A study of one simulator, kept in a folder. `BaseCampaign` describes its calls.

    Several processes may use the folder at once, and what a call has returned from survives a crash.

    Args:
        folder: Alone, it opens a campaign. With the settings below it starts one, or opens it if it is there.
        inputs: Named inputs with their distributions, as a `Design` takes them.
        outputs: The outputs' names.
        correlation: Spearman's, of the inputs.
        seed: It fixes the sequence of runs. By default 0.
        goal: A `Goal` or its fields. The runs after a pilot are then placed to decide its probability.
        name: A label. By default the folder's name.
        progress: Called with the fraction done of each report or placement. It cancels that by raising.

    Example:
        >>> import tempfile
        >>> folder = tempfile.TemporaryDirectory()
        >>> load = {"distribution": "normal", "mean": 8, "sd": 2}
        >>> inputs = {"load": load, "span": {"lower": 3, "upper": 4}}
        >>> campaign = Campaign(folder.name, inputs=inputs, outputs=["moment"])
        >>> runs = campaign.ask(20)
        >>> campaign.tell([{"run": one.run, "moment": one.x["load"] * one.x["span"]} for one in runs]).done
        20
        >>> round(campaign.report().outputs["moment"].mean.estimate, 1)
        28.0
        >>> folder.cleanup()
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        *,
        inputs: InputsLike | None = None,
        outputs: Sequence[str] | None = None,
        correlation: ArrayLike | None = None,
        seed: int | None = None,
        goal: Goal | Mapping[str, Any] | None = None,
        name: str | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self.folder, self.progress, settings = Path(folder).absolute(), progress, None
        if fields := stated(
            inputs=inputs, outputs=outputs, correlation=correlation, seed=seed, goal=goal, name=name
        ):
            settings = parse(
                CampaignSettings, {"name": self.folder.name[:100].strip() or "campaign"} | fields
            )
            if not (self.folder / SETTINGS).exists():
                rules.check_settings(settings)
        self._ledger = FolderLedger(self.folder, settings)
        self.settings = self._ledger.settings

    def __repr__(self) -> str:
        return f"Campaign({str(self.folder)!r})"

    def status(self) -> Status:
        return rules.status(self._ledger)

    def _ask(self, request: RunsRequest) -> list[Run]:
        while True:
            try:
                return rules.ask(self._ledger, request)
            except rules.PlacementDue as due:
                from lowdisc.campaigns.analysis import place  # Ask and tell start without the surrogates.

                points = place(self._ledger, due.state, due.count, "auto", self.progress)
                rules.plan(self._ledger, points, due.state.revision)

    def _learn(self, request: LearnRequest) -> dict[str, float]:
        from lowdisc.campaigns.analysis import learn

        return learn(self._ledger, rules.current(self._ledger), request, self.progress)

    def _tell(self, content: bytes, add: bool, correction: bool) -> Status:
        return (rules.add if add else rules.tell)(self._ledger, read_table(content), correction=correction)

    def _page(self, start: int) -> tuple[list[RunRecord], int | None]:
        return rules.records(self._ledger, start, MAX_BATCH)

    def _report(self, request: ReportRequest) -> Report:
        from lowdisc.campaigns.analysis import VERSION, make_report

        state = rules.current(self._ledger)
        # By content, so that a journal that was put back from a copy never gets another's report.
        results = [(one.x, one.y) for one in as_of(self._ledger.scan(), state.results_revision)]
        seen = orjson.dumps([VERSION, self.settings.model_dump(), request.cache_key(), results])
        stem = f"{state.counts['done']}-runs-{hashlib.sha256(seen).hexdigest()[:12]}"
        file, surrogate = (self.folder / "reports" / f"{stem}.{suffix}" for suffix in ("json", "npz"))
        if file.exists() and surrogate.exists():
            report = Report.model_validate_json(file.read_bytes())
        else:
            report, model, _ = make_report(self._ledger, state, request, self.progress)
            file.parent.mkdir(exist_ok=True)
            write_whole(surrogate, model.export())
            write_whole(file, report.model_dump_json(indent=2).encode())
        return report.model_copy(update={"surrogate": str(surrogate)}).opened_by(_load)
