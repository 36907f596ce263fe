"""Campaigns: handing out a simulator's runs, taking their results, and reporting on them."""

import time
from typing import Annotated, Any, Literal, cast

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ConfigDict, create_model

from lowdisc.campaigns import rules
from lowdisc.campaigns.answers import Run, RunRecord, Status
from lowdisc.campaigns.ledger import RunState
from lowdisc.campaigns.report import Report
from lowdisc.campaigns.report_text import as_text
from lowdisc.campaigns.results import read_table
from lowdisc.campaigns.run_tables import records_csv, runs_csv
from lowdisc.campaigns.settings import MAX_BATCH, CampaignSettings, LearnRequest, ReportRequest, RunsRequest
from lowdisc.client.answers import Job, Stored
from lowdisc.common import budget
from lowdisc.errors import Conflict
from lowdisc.model import Model
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.resources import add_collection, resource
from lowdisc_app.api.routing import Json, file_body, new_router, refuse_form, respond
from lowdisc_app.api.submission import JOB_ROUTE, Submit, Wait, job_json
from lowdisc_workers.kinds.campaigns import order_learning, order_placement, order_report
from lowdisc_workers.store import campaigns
from lowdisc_workers.store.campaigns import CAMPAIGNS, REPORTS, RedisLedger
from lowdisc_workers.store.drafts import Ref

router = new_router("campaigns")

Format = Annotated[
    Literal["json", "csv"] | None, Query(description="By default what `Accept` asks for, or JSON.")
]

_CSV = "text/csv"
# A run takes the time of so many numbers, beside its own.
_RUN_NUMBERS, _SECONDS_A_NUMBER = 16, 1e-6
# Of tabulating its distribution. That happens within the transaction, where it is too late to move.
_SECONDS_AN_INPUT = 4e-4
# For the runs that the example of POST /v1/campaigns/{id}/runs hands out.
_EXAMPLE = [{"run": run, "moment": 20.0 + run * 7 % 16} for run in range(16)]


class NewCampaign(CampaignSettings):
    """Start a campaign."""

    model_config = ConfigDict(defer_build=False)  # FastAPI would build it later, with a warning.


# As a base, the settings would bring their property `names`, which is not the stored field of that name.
_SETTINGS: dict[str, Any] = {name: (one.annotation, one) for name, one in NewCampaign.model_fields.items()}
StoredCampaign = create_model("StoredCampaign", __base__=(Stored, Status), **_SETTINGS)


class StoredReport(Report, Stored):
    campaign: str


class RunsBody(RunsRequest):
    format: Literal["json", "csv"] | None = None
    """As the parameter of that name."""


class Runs(Model):
    runs: list[Run]


class RunPage(Model):
    runs: list[RunRecord]
    next: int | None
    """The `start` of the next page; null on the last."""


def _spend(ledger: RedisLedger, runs: int) -> None:
    numbers = _RUN_NUMBERS + len(ledger.settings.inputs) + len(ledger.settings.outputs)
    budget.spend(min(runs, MAX_BATCH) * numbers * _SECONDS_A_NUMBER)


def _wants_csv(request: Request, format: str | None) -> bool:
    return format == "csv" if format else request.headers.get("accept", "").startswith(_CSV)


@router.post("/campaigns", status_code=201, response_model=StoredCampaign)
def create_campaign(service: TheService, settings: Json[NewCampaign]) -> Response:
    """Start a campaign. Each call starts another, even with the same settings."""
    ref = campaigns.create(service.store, settings)
    return respond(resource(service.store, ref), 201, f"/v1/{ref}")


@router.post(
    "/campaigns/{id}/runs",
    response_model=Runs,
    responses={
        200: {"content": {_CSV: {}}},
        "2XX": {
            "model": Job,
            "description": "202: this job is still placing them. Ask again when it has ended.",
        },
    },
)
async def hand_out_runs(
    request: Request,
    service: TheService,
    id: str,
    body: Json[RunsBody],
    format: Format = None,
    wait: Wait = 120,
) -> Response:
    """Hand out numbered runs. For a campaign with a goal, a job may have to place them first."""
    ledger = await run_in_threadpool(campaigns.to_change, service.store, id)
    deadline = time.monotonic() + wait

    def hand_out() -> Response:
        _spend(ledger, body.count)
        budget.spend(len(ledger.settings.inputs) * _SECONDS_AN_INPUT)
        runs = rules.ask(ledger, body)
        if _wants_csv(request, format or body.format):
            return Response(runs_csv(runs, ledger.settings), media_type=_CSV)
        return respond({"runs": runs})

    while True:
        try:
            return await run_in_threadpool(hand_out)
        except rules.PlacementDue as due:
            order = await run_in_threadpool(order_placement, ledger, due)
        record = await run_in_threadpool(service.jobs.submit, order)
        if not record.ended and (left := deadline - time.monotonic()) > 0:
            record = await service.watcher.wait(record.id, left)
        if not record.ended:
            return respond(job_json(service.store, record), 202, f"/v1/jobs/{record.id}")
        if record.state != "succeeded":
            raise Conflict(
                f"job {record.id}, which was to place the runs, has ended without them: "
                f"{record.error or 'it was cancelled'}. With `place: false` the sequence goes on"
            )


@router.get("/campaigns/{id}/runs", response_model=RunPage, responses={200: {"content": {_CSV: {}}}})
def list_runs(
    request: Request,
    service: TheService,
    id: str,
    start: Annotated[int, Query(ge=0, description="The first run's number.")] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_BATCH, description="How many runs are looked at.")] = 10_000,
    state: Annotated[RunState | None, Query(description="Show only those of them in this state.")] = None,
    format: Format = None,
) -> Response:
    """The runs, with their states and results. A `Link` header points to the next page, if there is one."""
    ledger = RedisLedger(service.store, id)
    _spend(ledger, max(0, min(limit, ledger.state.total - start)))
    found, following = rules.records(ledger, start, limit)
    runs = [run for run in found if state in (None, run.state)]
    if _wants_csv(request, format):
        response = Response(records_csv(runs, ledger.settings), media_type=_CSV)
    else:
        response = respond({"runs": runs, "next": following})
    if following is not None:
        response.headers["Link"] = f'<?{request.url.include_query_params(start=following).query}>; rel="next"'
    return response


@router.post(
    "/campaigns/{id}/results",
    response_model=Status,
    openapi_extra=file_body({"type": "array", "items": {"type": "object"}}, _EXAMPLE),
)
async def take_results(
    request: Request,
    service: TheService,
    id: str,
    correction: Annotated[bool, Query(description="Replace values that these runs have already.")] = False,
    add: Annotated[
        bool, Query(description="They are runs of your own, with inputs in place of `run`.")
    ] = False,
) -> Response:
    """Store a table or JSON records with `run` and each output: all rows, or none. Twice is harmless."""
    refuse_form(request)
    ledger = await run_in_threadpool(campaigns.to_change, service.store, id)
    content, take = await request.body(), rules.add if add else rules.tell
    table = await run_in_threadpool(read_table, content)
    _spend(ledger, 3 * len(table.rows))  # Each is read, compared and written.
    return respond(await run_in_threadpool(lambda: take(ledger, table, correction=correction)))


@router.get("/campaigns/{id}/status", response_model=Status)
def campaign_status(service: TheService, id: str) -> Response:
    """The counts of pending, done and failed runs."""
    return respond(Status.of(RedisLedger(service.store, id).state))


@router.post("/campaigns/{id}/reports", **JOB_ROUTE)
async def report_on_campaign(id: str, body: Json[ReportRequest], submit: Submit) -> Response:
    """Fit a surrogate to the results so far, and summarise it. The same results give the same job."""
    return await submit(lambda store: order_report(store, id, body))


@router.post("/campaigns/{id}/stages", **JOB_ROUTE)
async def learn_lattice(id: str, body: Json[LearnRequest], submit: Submit) -> Response:
    """Take further runs from a lattice learned from the results so far. The result has its `weights`."""
    return await submit(lambda store: order_learning(store, id, body))


@router.get("/reports/{id}", response_model=StoredReport, responses={200: {"content": {"text/plain": {}}}})
def get_report(service: TheService, id: str, format: Literal["json", "text"] = "json") -> Response:
    """A report, as JSON or as the text that the command line prints."""
    found = resource(service.store, Ref(REPORTS, id))
    if format == "json":
        return respond(found)
    return Response(
        as_text(found) + "\n", media_type="text/plain", headers={"X-Content-Type-Options": "nosniff"}
    )


add_collection(router, CAMPAIGNS, cast(type[Stored], StoredCampaign))
add_collection(router, REPORTS, None)
