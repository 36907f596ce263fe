"""Campaigns that the service holds."""

from typing import TYPE_CHECKING, Any

from lowdisc.campaigns.answers import Run, RunRecord, Status
from lowdisc.campaigns.interface import BaseCampaign
from lowdisc.campaigns.report import Report
from lowdisc.campaigns.settings import CampaignSettings, LearnRequest, ReportRequest, RunsRequest
from lowdisc.client import jobs
from lowdisc.client.session import Remote, encode, plain
from lowdisc.client.transport import path

if TYPE_CHECKING:
    from lowdisc.client.client import Client


def _only(model: Any, fields: dict[str, Any]) -> Any:
    """The part of an answer that this model describes."""
    return model.model_validate(fields, extra="ignore")


class RemoteCampaign(Remote, BaseCampaign):
    """A campaign on a service, as `Client.campaign` gives it. `BaseCampaign` describes its calls.

    Attributes:
        id: `Client.campaign(id)` finds it again, on any machine.
    """

    def __init__(self, client: "Client", fields: dict[str, Any]) -> None:
        self._client, self._transport, self.id = client, client.transport, fields["id"]
        self.settings = _only(CampaignSettings, fields)

    def __repr__(self) -> str:
        return f"RemoteCampaign({self.id!r}, {self.settings.name!r})"

    def _path(self, call: str) -> str:
        return path("campaigns", self.id, call)

    def status(self) -> Status:
        found: Status = _only(Status, self._transport.json("GET", self._path("status")))
        return found

    def _ask(self, request: RunsRequest) -> list[Run]:
        body, hold = encode(plain(request)), {"wait": jobs.HOLD_SECONDS}
        while True:
            answer = self._transport.json("POST", self._path("runs"), hold, body, repeatable=False)
            if "runs" in answer:
                return [_only(Run, run) for run in answer["runs"]]
            jobs.result(self._transport, answer)  # The job that places them.

    def _learn(self, request: LearnRequest) -> dict[str, float]:
        return dict(self._client.run(f"campaigns/{self.id}/stages", **plain(request))["weights"])

    def _tell(self, content: bytes, add: bool, correction: bool) -> Status:
        parameters = {"add": add, "correction": correction}
        found: Status = _only(
            Status, self._transport.json("POST", self._path("results"), parameters, content)
        )
        return found

    def _page(self, start: int) -> tuple[list[RunRecord], int | None]:
        page = self._transport.json("GET", self._path("runs"), {"start": start})
        return [_only(RunRecord, run) for run in page["runs"]], page["next"]

    def _report(self, request: ReportRequest) -> Report:
        report: Report = _only(Report, self._client.run(f"campaigns/{self.id}/reports", **plain(request)))
        return report.opened_by(self._client.surrogate)
