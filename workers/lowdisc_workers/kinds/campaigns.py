"""Reporting on a campaign, placing its next runs, and learning a lattice for it.

An order names the revision that it saw, and the job reads the campaign as of that, whatever has come since.
"""

from datetime import timedelta

from pydantic_core import to_json

from lowdisc.campaigns import analysis, rules
from lowdisc.campaigns.ledger import State
from lowdisc.campaigns.settings import CampaignSettings, LearnRequest, ReportRequest
from lowdisc.common.cost import Cost
from lowdisc.generators import find_generator
from lowdisc.model import Request
from lowdisc.observations.columns import Columns
from lowdisc.summaries.of_surrogate import sampling_cost
from lowdisc.surrogates.fitting import warm
from lowdisc.surrogates.gp.families import MAX_DENSE_DIMENSION, MAX_DENSE_RUNS
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.model.options import DataShape
from lowdisc_workers.jobs.records import Order
from lowdisc_workers.kinds import descriptions
from lowdisc_workers.kinds.base import JobContext, job_kind
from lowdisc_workers.store import surrogates
from lowdisc_workers.store.campaigns import PLACEMENTS, REPORTS, STAGES, RedisLedger, to_change
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref, digest
from lowdisc_workers.store.resources import Store

# The result of placing or learning only records what was done. The campaign itself has the outcome.
_RECORD_LIFETIME = timedelta(days=1)
# A run that has been read takes so many bytes, and so many more for each of its numbers.
_RUN_BYTES, _NUMBER_BYTES = 2048, 96


class ReportJob(Request):
    campaign: str
    state: State
    report: ReportRequest


class PlacementJob(Request):
    campaign: str
    state: State
    count: int


class StageJob(Request):
    campaign: str
    state: State
    output: str | None


@job_kind("report", ReportJob, analysis.VERSION, warm)
def reporting(job: ReportJob, context: JobContext) -> Draft:
    store, request = context.store, job.report.model_copy(update={"device": job.device})
    ledger = RedisLedger(store, job.campaign)
    report, model, fitted = analysis.make_report(ledger, job.state, request, context.progress)
    # Reports on the same results share their surrogate.
    seen = digest([analysis.VERSION, GpOptions.version, job.campaign, job.state.results_revision])
    columns = Columns(outputs=ledger.settings.outputs, x=ledger.settings.names)
    surrogate = surrogates.draft(model, fitted, seen, (), campaign=job.campaign, columns=columns)
    store.put(surrogate)
    document = report.model_dump(mode="json") | {"surrogate": seen, "request": request.cache_key()}
    summary = {"campaign": job.campaign} | {name: document.pop(name) for name in ("name", "done", "failed")}
    return Draft(Ref(REPORTS, context.key), summary, {DOCUMENT: to_json(document)}, (surrogate.ref,))


@job_kind("placement", PlacementJob, 1, warm)
def placing(job: PlacementJob, context: JobContext) -> Draft:
    ledger = RedisLedger(context.store, job.campaign)
    points = analysis.place(ledger, job.state, job.count, job.device, context.progress)
    rules.plan(ledger, points, job.state.revision)
    summary = {"campaign": job.campaign, "count": job.count}
    return Draft(Ref(PLACEMENTS, context.key), summary, {DOCUMENT: b"{}"}, lifetime=_RECORD_LIFETIME)


@job_kind("stage", StageJob, 1, warm)
def learning(job: StageJob, context: JobContext) -> Draft:
    request = LearnRequest(output=job.output, device=job.device)
    weights = analysis.learn(RedisLedger(context.store, job.campaign), job.state, request, context.progress)
    parts = {DOCUMENT: to_json({"weights": weights})}
    return Draft(Ref(STAGES, context.key), {"campaign": job.campaign}, parts, lifetime=_RECORD_LIFETIME)


def _about(settings: CampaignSettings, state: State) -> str:
    return f"the campaign {settings.name}, {descriptions.counted(state.counts['done'], 'run')} done"


def _cost(settings: CampaignSettings, state: State, outputs: int) -> Cost:
    """Of fitting and summarising so many outputs, from the counts alone."""
    stage, dimension = state.stages[0], len(settings.inputs)
    shape = DataShape(state.counts["done"] + state.counts["failed"], dimension, outputs)
    only_fast = shape.runs > MAX_DENSE_RUNS or dimension > MAX_DENSE_DIMENSION
    if only_fast and stage.used == state.total and 2 * shape.runs >= stage.used:
        design = stage.design(settings, 0, stage.used)
        generator = find_generator(design.generator)
        shape = DataShape.of_design(generator, design.resolve(generator), outputs)
    runs = state.total * (_RUN_BYTES + _NUMBER_BYTES * (dimension + len(settings.outputs)))
    return GpOptions().estimate_cost(shape).repeated(1.5) + sampling_cost(shape, outputs) + Cost(memory=runs)


def order_report(store: Store, id_: str, request: ReportRequest) -> Order:
    ledger = RedisLedger(store, id_)
    settings, state = ledger.settings, ledger.state
    figures = request.summary_options(settings).model_dump(mode="json")
    analysis.check_enough(state)
    return reporting.order(
        ReportJob(campaign=id_, state=state, report=request, device=request.device),
        [GpOptions.version, id_, state.results_revision, figures, request.gain],
        _cost(settings, state, len(settings.outputs)),
        _about(settings, state),
    )


def order_learning(store: Store, id_: str, request: LearnRequest) -> Order:
    ledger = to_change(store, id_)
    settings, state = ledger.settings, ledger.state
    analysis.check_learning(settings, state, request)
    return learning.order(
        StageJob(campaign=id_, state=state, output=request.output, device=request.device),
        [id_, state.results_revision, len(state.stages), request.output],
        _cost(settings, state, len(settings.outputs)),
        _about(settings, state),
    )


def order_placement(ledger: RedisLedger, due: rules.PlacementDue) -> Order:
    job = PlacementJob(campaign=ledger.ref.id, state=due.state, count=due.count)
    return placing.order(
        job,
        [job.campaign, due.state.revision],
        _cost(ledger.settings, due.state, 1),
        _about(ledger.settings, due.state),
    )
