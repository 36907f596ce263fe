"""What is computed from a campaign's runs: the report, the runs for a goal, and a learned lattice."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lowdisc.campaigns.ledger import Entry, Ledger, RunState, State, as_of
from lowdisc.campaigns.report import Gain, GoalReport, OutputReport, Report
from lowdisc.campaigns.rules import begin_stage, check_stages
from lowdisc.campaigns.settings import MAX_RUNS, CampaignSettings, LearnRequest, ReportRequest
from lowdisc.common.arrays import Floats
from lowdisc.common.validation import parse
from lowdisc.errors import Conflict
from lowdisc.generators import Lattice
from lowdisc.integration.expensive.points import learned_lattice
from lowdisc.model import Device, Progress, no_progress, part_of, set_stage
from lowdisc.observations.samples import Local
from lowdisc.summaries.placement import place_runs
from lowdisc.summaries.results import OutputSummary
from lowdisc.summaries.summarize import of_surrogate
from lowdisc.surrogates.model.base import Surrogate
from lowdisc.surrogates.model.learned_weights import learned_weights
from lowdisc.surrogates.requests import GpRequest
from lowdisc.surrogates.workflow.steps import fit_request
from lowdisc.validation.failures import find_cluster, on_cluster
from lowdisc.validation.results import Failures

VERSION = 1
"""Raised when a fix changes reports, so that stored ones are not reused."""
FEWEST_RUNS = 4
LARGEST_SEARCH = 1 << 16
"""A learned lattice is searched for sizes up to this at most."""

# From so many runs on, a sequence with gaps is still fitted as a design, which the fast family needs.
_MANY_RUNS = 1024
# The first half of fewer runs than this says nothing of how the error falls.
_FEWEST_FOR_GAIN = 16
# Doubling the runs is never promised to divide the error by more.
_BEST_GAIN = 4


def check_enough(state: State) -> None:
    """Refuse to fit too few runs."""
    if (done := state.counts["done"]) < FEWEST_RUNS:
        raise Conflict(
            f"a surrogate needs at least {FEWEST_RUNS} runs with all their outputs, and there are {done} "
            f"({state.counts['pending']} pending, {state.counts['failed']} failed); send more results"
        )


def check_learning(settings: CampaignSettings, state: State, request: LearnRequest) -> int | None:
    """Refuse what `learn` cannot do. Returns the number of the output to learn from, if one is named."""
    check_enough(state)
    check_stages(state)
    return None if request.output is None else settings.output_number(request.output, "output")


def fit_request_of(
    settings: CampaignSettings, state: State, entries: Sequence[Entry], device: Device
) -> GpRequest:
    """The fit to the finished runs among these: on their stage's design, if they fill its first rows."""
    finished = [entry for entry in entries if entry.y]
    fields: dict[str, Any] = {"x": np.array([entry.x for entry in finished]), **settings.distribution()}
    stage = finished[0].source
    if isinstance(stage, int) and all(entry.source == stage for entry in finished):
        rows = [entry for entry in entries[: finished[-1].run + 1] if entry.source == stage]
        if len(rows) == len(finished) or len(finished) >= max(_MANY_RUNS, len(rows) / 2):
            fields, finished = {"design": state.stages[stage].design(settings, 0, len(rows))}, rows
    absent = [None] * len(settings.outputs)
    values = np.array([entry.y or absent for entry in finished], float)
    return parse(GpRequest, {**fields, "values": values, "device": device})


def _errors(model: Surrogate) -> list[float]:
    return list(np.ravel(model.result.estimated_error).tolist())


def _gains(
    settings: CampaignSettings, state: State, entries: Sequence[Entry], model: Surrogate, progress: Progress
) -> Sequence[Gain | None]:
    """From a fit to the first half of the runs. The next doubling is taken to gain as the last did."""
    done = [entry.run for entry in entries if entry.state == "done"]
    # Placed runs do not aim at the error over all the inputs' range.
    if len(done) < _FEWEST_FOR_GAIN or any(entry.source == "placed" and entry.y for entry in entries):
        return [None] * model.outputs
    half = len(done) // 2
    request = fit_request_of(settings, state, entries[: done[half - 1] + 1], model.backend.name)
    earlier = _errors(fit_request(request, Local(), progress=progress))
    return [
        Gain(
            fewer_runs=half,
            error_at_fewer=then,
            more_runs=2 * len(done),
            error_at_more=now * (min(1, max(now / then, 1 / _BEST_GAIN)) if then else 1),
        )
        for then, now in zip(earlier, _errors(model), strict=True)
    ]


def _sensitivity(model: Surrogate, output: int) -> dict[str, Any]:
    found = model.result["sensitivity"]
    if model.outputs == 1:
        return dict(found)
    return {name: part if name == "names" else part[output] for name, part in found.items()}


def _goal(
    settings: CampaignSettings, summaries: Sequence[OutputSummary], entries: Sequence[Entry]
) -> GoalReport | None:
    if (goal := settings.goal) is None:
        return None
    output = settings.goal_output
    side = summaries[output].exceedance if goal.side == "above" else summaries[output].non_exceedance
    found = next(one for one in side if one.threshold == goal.threshold)
    reach = max(found.upper - found.estimate, found.estimate - found.lower)
    # A surrogate can be sure of a region that no run has checked, and wrong.
    sides = {y > goal.threshold for entry in entries if entry.y and (y := entry.y[output]) is not None}
    met = len(sides) == 2 and found.estimate > 0 and reach <= goal.rel_tol * found.estimate
    fields = dict(goal) | {"output": settings.outputs[output], "pilot": settings.pilot}
    return GoalReport(**fields, probability=found, met=met)


def _cluster(settings: CampaignSettings, entries: Sequence[Entry], state: RunState) -> Failures:
    """Whether, among these runs, those in this state cluster."""
    chosen = np.array([entry.state == state for entry in entries])
    return find_cluster(np.array([entry.x for entry in entries]), chosen, settings.names)


def make_report(
    ledger: Ledger, state: State, request: ReportRequest, progress: Progress = no_progress
) -> tuple[Report, Surrogate, GpRequest]:
    """The report on the results that a campaign had in `state`, its surrogate, and the request for that.

    The report's `surrogate` is None, until the caller has stored the model.
    """
    settings, options = ledger.settings, request.summary_options(ledger.settings)
    check_enough(state)
    entries = as_of(ledger.scan(), state.results_revision)
    fitting = fit_request_of(settings, state, entries, request.device)
    model = fit_request(fitting, Local(), progress=part_of(progress, 0, 0.4))
    summaries = of_surrogate(model, options, part_of(progress, 0.4, 0.75)).outputs
    gains = _gains(settings, state, entries, model, part_of(progress, 0.75, 1)) if request.gain else None
    finished = [entry for entry in entries if entry.y]
    failures = _cluster(settings, finished, "failed")
    notes = on_cluster(failures, len(finished))
    # Runs that are slow in some region bias the figures as failures do. Placed runs cluster on purpose.
    spread = [entry for entry in entries if isinstance(entry.source, int)]
    late = _cluster(settings, spread, "pending")
    notes += on_cluster(late, len(spread), "Pending runs", "Wait for them, or hand them out again.")
    outputs = {
        name: OutputReport(
            **dict(summaries[j]),
            estimated_error=_errors(model)[j],
            sensitivity=_sensitivity(model, j),
            gain=gains[j] if gains else None,
        )
        for j, name in enumerate(settings.outputs)
    }
    report = Report(
        name=settings.name,
        done=len(finished) - failures.count,
        failed=failures.count,
        confidence=request.confidence,
        surrogate=None,
        outputs=outputs,
        failures=failures,
        goal=_goal(settings, summaries, finished),
        notes=notes,
    )
    return report, model, fitting


def place(
    ledger: Ledger, state: State, count: int, device: Device = "cpu", progress: Progress = no_progress
) -> Floats:
    """The points of the next runs for a campaign's goal, as of `state`, away from failed and pending ones."""
    settings, entries = ledger.settings, as_of(ledger.scan(), state.revision)
    assert settings.goal is not None
    request = fit_request_of(settings, state, entries, device)
    output = settings.goal_output
    request = request.model_copy(update={"values": np.asarray(request.values)[:, [output]]})
    model = fit_request(request, Local(), progress=part_of(progress, 0, 0.6))
    taken = [entry.x for entry in entries if entry.y is None or entry.y[output] is None]
    set_stage("placing runs")
    return place_runs(
        model,
        settings.goal.threshold,
        count,
        pending=taken,
        seed=settings.seed,
        progress=part_of(progress, 0.6, 1),
    )


def learn(
    ledger: Ledger, state: State, request: LearnRequest, progress: Progress = no_progress
) -> dict[str, float]:
    """Go on with a lattice for the function that the runs show. Returns the inputs' weights."""
    settings, output = ledger.settings, check_learning(ledger.settings, state, request)
    fitting = fit_request_of(settings, state, as_of(ledger.scan(), state.results_revision), request.device)
    weights = learned_weights(
        fit_request(fitting, Local(), progress=part_of(progress, 0, 0.7)).result, output
    )
    set_stage("constructing a lattice")
    found = learned_lattice(
        weights, min(4 * state.total, LARGEST_SEARCH // 2), MAX_RUNS, part_of(progress, 0.7, 1)
    )
    begin_stage(ledger, Lattice(n=MAX_RUNS, n_min=1, dimension=found.dimension, z=found.z))
    return dict(zip(settings.names, weights.known_gamma(), strict=True))
