"""The steps of a fit and of an extension. The library, the command line and the workers all take them."""

from collections.abc import Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, cast

from lowdisc.backend import get_backend
from lowdisc.backend.dense import blas_threads
from lowdisc.common.validation import parse
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Progress, no_progress, set_stage
from lowdisc.observations.levels import with_cheaper
from lowdisc.observations.samples import Local, Source, gather
from lowdisc.surrogates.methods import METHODS
from lowdisc.surrogates.model.base import FitContext, Method, Surrogate
from lowdisc.surrogates.model.options import DataShape
from lowdisc.surrogates.model.queries import ExtendRequest
from lowdisc.surrogates.model.training_set import TrainingSet
from lowdisc.surrogates.requests import SurrogateRequest
from lowdisc.surrogates.workflow.arguments import extension_fields
from lowdisc.surrogates.workflow.extension import extension_request
from lowdisc.surrogates.workflow.local import LocalSite


def implementation(method: str) -> Method:
    return cast(Method, resolve_name(METHODS[method].options_type.implementation))


def fit_request(
    request: SurrogateRequest,
    source: Source,
    earlier: TrainingSet | None = None,
    progress: Progress = no_progress,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> Surrogate:
    """Fit to a request's runs, after any `earlier` ones."""
    options, size = request.options(), 0
    if request.design is not None:  # Refuse what can be refused before a built-in problem is evaluated.
        generator = source.generator(request.design.generator)
        design = request.design.resolve(generator)
        size = options.estimate_cost(
            earlier.shape.continued(design) if earlier else DataShape.of_design(generator, design)
        ).size
    backend = get_backend(request.device, size)
    set_stage("evaluating the problem" if request.problem else "reading the runs")
    data = gather(
        request, source, backend, lambda part: progress(part / 4), failed_runs=request.takes_failed_runs
    )
    training = earlier.extended(data) if earlier else TrainingSet.of(options, data)
    size = options.estimate_cost(training.shape).size
    validation = request.other_samples().get("validation")
    training = replace(
        training,
        options=options,
        exportable=request.exports_runs,
        validation=validation,
        source=source if validation else Local(),
    )
    if request.design is None:
        backend = get_backend(request.device, size)
    if earlier or request.design is None:
        data = replace(training.observations(backend, data.columns), gradients=data.gradients)
    if levels := request.cheaper_samples():
        cheaper = [
            gather(one, source, backend, lambda _: progress(1 / 4), f"{name}.", failed_runs=True)
            for name, one in levels.items()
        ]
        data = with_cheaper(data, cheaper)
    if beside := ("gradients",) * (data.gradients is not None) + ("fidelities",) * bool(levels):
        options.estimate_cost(DataShape.of(data))
        training = replace(training, beside=beside)
    context = FitContext(
        source, lambda part: progress((1 + 3 * part) / 4), checkpoints, validation, request.problem
    )
    set_stage(f"fitting to {len(data.values):,} runs")
    with blas_threads():
        model = implementation(request.method).fit(options, data, context)
    model.runs, model.training, model.refit = len(data.values), training, extend
    columns = data.columns and data.columns.model_dump(mode="json")
    model.result = training.describe(data.domain) | {"columns": columns} | model.result
    return model


def extend(model: Surrogate, values: Any, keywords: Mapping[str, Any], progress: Progress) -> Surrogate:
    """What `Surrogate.extend` does."""
    earlier = model.training_set()
    site = LocalSite(progress, earlier.source)
    with extension_fields(site, values, keywords, earlier.options, earlier.design, model.result) as fields:
        request = extension_request(earlier, parse(ExtendRequest, fields), site.source)
        return fit_request(request, site.source, earlier, site.progress)
