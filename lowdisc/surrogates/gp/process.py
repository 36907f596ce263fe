"""The method `gp`: it fits the family that suits each output, and restores a model of any."""

from typing import Any

from lowdisc.backend import Backend
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.gp.advice import advise, on_unused
from lowdisc.surrogates.gp.combination import restore
from lowdisc.surrogates.gp.fast.process import FastProcess
from lowdisc.surrogates.gp.names import correlated, named
from lowdisc.surrogates.gp.options import GpOptions
from lowdisc.surrogates.gp.outputs import fit_outputs
from lowdisc.surrogates.gp.unvaried import WithUnvaried, find_unvaried
from lowdisc.surrogates.model.base import Arrays, FitContext, Surrogate
from lowdisc.surrogates.model.options import DataShape


class GaussianProcess:
    """Its models are a `FastProcess`, a `DenseProcess`, or a `Combination` of those, maybe `WithUnvaried`."""

    @staticmethod
    def fit(options: GpOptions, data: Observations, context: FitContext) -> Surrogate:
        model: Surrogate
        asked = options.groups or ()
        options = options.model_copy(update={"groups": (*asked, *correlated(data.domain)) or None})
        if options.only_fast(DataShape.of(data)) and not data.cheaper and data.gradients is None:
            model = FastProcess.fit(options, data, context)
            summary = model.summary
        else:
            model, fields, summary = fit_outputs(data, options, context)
            advice = advise(data, summary) + on_unused(fields)
            model.result = fields | summary.to_json() | {"advice": advice}
        if unvaried := find_unvaried(data):
            result, model = model.result, WithUnvaried(model, unvaried)
            advice = [model.advice(), *result["advice"]]
            model.result = result | model.widen(summary).to_json() | {"advice": advice}
        model.result["sensitivity"] = named(model.result["sensitivity"], data.domain, asked)
        return model

    @staticmethod
    def restore(domain: Domain, settings: dict[str, Any], arrays: Arrays, backend: Backend) -> Surrogate:
        if settings.get("form") == WithUnvaried.form:
            return WithUnvaried.restore(domain, settings, arrays, backend)
        return restore(domain, settings, arrays, backend)
