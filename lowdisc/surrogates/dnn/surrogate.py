"""The `dnn` method."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations
from lowdisc.points.design import ResolvedDesign
from lowdisc.surrogates.base import Arrays, Context, Surrogate
from lowdisc.surrogates.dnn import regularity
from lowdisc.surrogates.dnn.network import Activation, Inputs, Network, from_named, named, rms
from lowdisc.surrogates.dnn.overfitting import advice, judge
from lowdisc.surrogates.dnn.requests import DnnOptions, parameter_count
from lowdisc.surrogates.dnn.scaling import mean_of, shares
from lowdisc.surrogates.dnn.training import train
from lowdisc.surrogates.dnn.validation import held_out, rows

# An activation or a sine takes about as long as so many multiply-adds.
_FUNCTION_WORK = 32


def _spread_evenly(design: ResolvedDesign) -> Any:
    """An order of the rows in which the first ones, however many, cover the domain."""
    count = design.count * (design.replications or 1)
    if design.order != "linear":
        return slice(None)
    index, bits = np.arange(count), (count - 1).bit_length()
    return np.argsort(sum(((index >> bit & 1) << (bits - 1 - bit) for bit in range(bits)), 0 * index))


class NeuralSurrogate(Surrogate):
    """A trained network. Predicting needs no JAX."""

    method: ClassVar[str] = "dnn"
    formats: ClassVar[tuple[str, ...]] = ("npz", "onnx")

    def __init__(self, domain: Domain, network: Network, backend: Backend) -> None:
        super().__init__(domain, network.sizes[-1], backend)
        self.network = network

    @classmethod
    def fit(cls, request: DnnOptions, data: Observations, context: Context) -> Self:
        progress, checkpoints = context.progress, context.checkpoints
        design, backend = data.domain.design, data.backend
        assert design is not None
        x, values = (part[_spread_evenly(design)] for part in rows(data))
        inputs = Inputs.of(design, request.is_periodic)
        held = held_out(context, data, x, lambda _: progress(0))
        # A tolerance, a constant and the published recipe all refer to the values as they are.
        free = request.optimizer == "auto" and request.tolerance is None and request.constant is None
        units = shares(values.T) if free else np.ones(values.shape[1])
        trained = train(request, inputs, x, values / units, backend, progress, checkpoints)
        spread = rms(values - mean_of(values.T))
        verdict = judge(trained, design, backend, spread, free=request.tolerance is None)
        *layers, (matrix, bias) = verdict.network.layers
        network = replace(verdict.network, layers=[*layers, (units[:, None] * matrix, units * bias)])
        model = cls(data.domain, network, backend)

        b, error = request.b_terms(design.dimension), rms(model._mean(x) - values)
        space = request.bounds and regularity.dnn_space(request.bounds, inputs.periodic, design.dimension)
        report = regularity.report(model.network, b, space or None, request.constant)
        reached = error if verdict.withdrawn else min(error, trained.history[-1, 1])
        model.result = {
            "parameters": parameter_count(model.network.sizes),
            "periodic": inputs.periodic,
            "epochs": int(trained.history[-1, 0]),
            "tolerance": trained.tolerance,
            "converged": bool(reached <= trained.tolerance),
            "training_error": error,
            "history": [{"epoch": int(epoch), "training_error": e} for epoch, e in trained.history.tolist()],
            "regularity": report.model_dump(mode="json", exclude_none=True),
        }
        if trained.importance is not None:
            model.result["importance"] = trained.importance.tolist()
        if (unseen := verdict.error) is not None:
            model.result["estimated_error"] = unseen
        if held is not None:
            unseen = rms(model._mean(held[0]) - held[1])
            model.result |= {
                "generalization_error": unseen,
                "gap": abs(unseen - error),
                "validation_points": len(held[0]),
            }
        model.result["advice"] = advice(verdict, error, unseen, spread)
        return model

    def state(self) -> tuple[dict[str, Any], Arrays]:
        network, inputs = self.network, self.network.inputs
        settings = {
            "activation": network.activation.name,
            "swish_c": network.activation.c,
            "periodic": inputs.periodic,
        }
        return settings, named(network.layers) | {"origin": inputs.origin, "span": inputs.span}

    @classmethod
    def restore(cls, domain: Domain, settings: dict[str, Any], arrays: Arrays, backend: Backend) -> Self:
        inputs = Inputs(arrays["origin"], arrays["span"], settings["periodic"], domain.measure)
        activation = Activation(settings["activation"], settings["swish_c"])
        return cls(domain, Network(inputs, from_named(arrays), activation), backend)

    def export(self, format: str = "npz") -> bytes:
        if format != "onnx":
            return super().export(format)
        from lowdisc.surrogates.dnn.onnx_file import to_onnx

        return to_onnx(self.network)

    def work(self, variance: bool) -> float:
        sizes = self.network.sizes
        return parameter_count(sizes) + _FUNCTION_WORK * sum(sizes[:-1])

    def gradient_work(self) -> float:
        return self.work(False) * (1 + self.outputs)

    def _mean(self, x: Floats) -> Floats:
        return self.network(x, self.backend)

    def _gradient(self, x: Floats) -> Floats:
        return self.network.gradient(x)
