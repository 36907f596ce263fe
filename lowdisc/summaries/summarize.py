"""`summarize`: from a surrogate, or from values on a design, to a `Summary`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from lowdisc.backend import get_backend
from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats
from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.common.keywords import spell_out
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.formats.value_files import open_files
from lowdisc.integration.of_surrogate import expected_values
from lowdisc.model import Progress, no_progress, part_of, set_stage
from lowdisc.observations.observations import Observations
from lowdisc.observations.samples import Local, Source, gather, localize
from lowdisc.problems.models import AnyProblem
from lowdisc.summaries import notes
from lowdisc.summaries.draws import Bounds
from lowdisc.summaries.keywords import SummaryKeywords, request_fields
from lowdisc.summaries.of_surrogate import REFINING_WORK, check_surrogate, figures_of_surrogate
from lowdisc.summaries.of_values import figures_of_values
from lowdisc.summaries.requests import SummaryOptions, SummaryRequest
from lowdisc.summaries.response import Response
from lowdisc.summaries.results import OutputSummary, Summary
from lowdisc.summaries.ticks import ticks
from lowdisc.surrogates.error_size import error_sizes
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.gp.process import GaussianProcess
from lowdisc.surrogates.model.base import FitContext, Surrogate
from lowdisc.surrogates.model.keywords import Data
from lowdisc.surrogates.model.options import DataShape
from lowdisc.surrogates.model.training_set import TrainingSet

ALGORITHM_VERSION = 1
"""Raised when a fix changes results, so that stored ones are not reused."""

# `auto` tries a Gaussian process from and up to so many runs, and for up to so many inputs and outputs.
_GP_RUNS, _GP_DIMENSION, _GP_OUTPUTS = (16, 4096), 100, 16
# It keeps one whose leave-one-out error, noise included, is below this share of the output's sd.
_GOOD_FIT = 0.1


@spell_out
def summarize(
    source: Surrogate | AnyProblem | Data,
    *,
    progress: Progress = no_progress,
    **keywords: Unpack[SummaryKeywords],
) -> Summary:
    """The distribution of each output: mean, sd, quantiles, exceedance probabilities and a histogram.

    Every figure has an interval that includes the surrogate's error and that of sampling. Tails are sampled
    by importance, down to probabilities of about 1e-9.

    Args:
        source: A surrogate. Or, with a `design`, its values: an array of shape [replications ×] n [× outputs]
            with NaN for failed runs, the path or content of a file, or a built-in problem.
        quantiles: Their probabilities; by default 0.05, 0.5 and 0.95.
        thresholds: Levels whose probability of being exceeded is wanted. One list serves all outputs;
            a list of lists has one for each.
        outputs: Which outputs to summarise, numbered from 0; by default all.
        confidence: Of the intervals; by default 0.95.
        bins: Of the histogram; by default 20.
        seed: It fixes the points at which a surrogate is evaluated; by default 0.
        design: The `Design` that the values are on, or its fields.
        x: The design's points as you have them, row for row with the values, if the order differs.
        columns: Which columns of a file are the outputs, by header or by number from 0.
        method: For values: `gp` fits a Gaussian process and summarises it, and `empirical` counts the
            values. The default, `auto`, takes the first for each output that it fits well.
        device: Where to fit values; by default `auto`. A surrogate stays on its own.
        progress: Called with the fraction done. It cancels the work by raising.

    Returns:
        The figures of each output. Those of a single output are also attributes of the result.

    Example:
        >>> import lowdisc
        >>> model = lowdisc.fit(lambda x: x.sum(axis=1), n=32, dimension=4, measure="normal")
        >>> found = summarize(model, thresholds=[8], quantiles=[0.975])
        >>> round(found.sd.estimate, 2), round(found.quantiles[0].estimate, 1)
        (2.0, 3.9)
        >>> print(f"{found.exceedance[0].estimate:.0e}")
        3e-05
    """
    fields = request_fields(source, keywords)
    if isinstance(source, Surrogate):
        return of_surrogate(source, parse(SummaryRequest, fields | {"surrogate": "given"}), progress)
    if "surrogate" in fields:
        raise InvalidRequest("source: this surrogate is on a service; pass it to the client's summarize")
    named, files = localize(open_files(fields))
    return of_values(parse(SummaryRequest, named), files, progress)


def _outputs_of(
    model: Surrogate,
    options: SummaryOptions,
    chosen: Sequence[tuple[int, Sequence[float]]],
    progress: Progress,
) -> list[OutputSummary]:
    check_surrogate(model)
    errors, found = error_sizes(model, lambda _: progress(0)), []
    means, _, halves = expected_values(model, errors, options.confidence, lambda _: progress(0))
    for i, (output, thresholds) in enumerate(chosen):
        response = Response.of(model, output, errors)
        tick = ticks(progress, i / len(chosen), (i + 1) / len(chosen))
        mean = Bounds(*(means[output] + halves[output] * np.array([0, -1, 1])))
        with blas_threads():
            figures = figures_of_surrogate(
                response, mean, options, thresholds, REFINING_WORK / len(chosen), tick
            )
        said = notes.on_fit(model) + notes.on_surrogate(response, figures, thresholds, model.runs)
        found.append(
            figures.result(options.quantiles, thresholds, output=output, method=model.method, notes=said)
        )
    return found


def of_surrogate(model: Surrogate, options: SummaryOptions, progress: Progress = no_progress) -> Summary:
    """What `summarize` does for a surrogate."""
    set_stage("sampling the surrogate")
    outputs = _outputs_of(model, options, options.chosen(model.outputs), progress)
    failed = len(model.result.get("missing", ()))
    return Summary(confidence=options.confidence, runs=model.runs, failed=failed, outputs=outputs)


def fits_first(request: SummaryRequest, shape: DataShape) -> bool:
    """Whether a Gaussian process is fitted to values of this shape, with the chosen outputs alone."""
    small = _GP_RUNS[0] <= shape.runs <= _GP_RUNS[1]
    small &= shape.dimension <= _GP_DIMENSION and shape.outputs <= _GP_OUTPUTS
    return request.method == "gp" or (request.method == "auto" and small)


def counting_cost(shape: DataShape) -> Cost:
    """Of summarising values of this shape by counting, the fast Gaussian process of their means included."""
    return Cost(
        shape.runs,
        500 * shape.runs * shape.outputs * NANOSECOND,
        shape.runs * (24 * (shape.outputs + shape.dimension) + 1024),
    )


def _fit(data: Observations, progress: Progress) -> Surrogate:
    options = GpOptions()
    options.estimate_cost(DataShape.of(data))
    with blas_threads():
        model = GaussianProcess.fit(options, data, FitContext(Local(), progress))
    model.runs, model.training = len(data.values), TrainingSet.of(options, data)
    return model


def _is_smooth_enough(values: Floats, model: Surrogate, output: int) -> bool:
    known = values[~np.isnan(values)]
    errors = (np.ravel(model.result["loo"]["rmse"]), np.ravel(model.result["estimated_error"]))
    repeated = np.unique(known, return_counts=True)[1].max() > max(2, len(known) / 100)
    return not repeated and bool(max(error[output] for error in errors) < _GOOD_FIT * known.std())


def of_values(request: SummaryRequest, source: Source, progress: Progress = no_progress) -> Summary:
    """What `summarize` does for a request with values, whose generator and files `source` has."""
    backend = get_backend(request.device, 0)
    data = gather(request.sample(), source, backend, part_of(progress, 0, 0.1), failed_runs=True)
    chosen, points = request.chosen(data.values.shape[1]), data.point_set
    assert points is not None
    own = replace(data, values=data.values[:, [output for output, _ in chosen]])
    for (output, _), count in zip(chosen, (~np.isnan(own.values)).sum(axis=0), strict=True):
        if count < 2:
            raise InvalidRequest(
                f"values: a summary needs at least 2 of each output; output {output} has {count}"
            )
    found: dict[int, OutputSummary] = {}
    if fits_first(request, DataShape.of(own)):
        model = _fit(own, part_of(progress, 0.1, 0.5))
        good = [
            (i, thresholds)
            for i, (_, thresholds) in enumerate(chosen)
            if request.method == "gp" or _is_smooth_enough(own.values[:, i], model, i)
        ]
        for one in _outputs_of(model, request, good, part_of(progress, 0.5, 0.9)):
            found[one.output] = one.model_copy(update={"output": chosen[one.output][0]})
    tick = ticks(progress, 0.9 if found else 0.5, 1)
    for i, (output, thresholds) in enumerate(chosen):
        if i not in found:
            figures = figures_of_values(own.values[:, i], points, request, thresholds, tick)
            said = notes.on_values(own.values[:, i], figures)
            found[i] = figures.result(
                request.quantiles, thresholds, output=output, method="empirical", notes=said
            )
    return Summary(
        confidence=request.confidence,
        runs=len(own.values),
        failed=int(own.failed.sum()),
        outputs=[found[i] for i in range(len(chosen))],
        columns=data.columns,
    )
