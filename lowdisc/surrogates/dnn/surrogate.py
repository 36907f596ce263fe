"""The `dnn` method: a neural network as a surrogate."""

from dataclasses import replace
from math import pi
from typing import TYPE_CHECKING, Any, ClassVar, Self

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations
from lowdisc.surrogates.dnn import regularity
from lowdisc.surrogates.dnn.activation import Activation
from lowdisc.surrogates.dnn.network import InputMap, Network, from_named, rms, to_named
from lowdisc.surrogates.dnn.options import DnnOptions, parameter_count
from lowdisc.surrogates.dnn.outputs import spread_of
from lowdisc.surrogates.dnn.overfitting import advice, choose_network
from lowdisc.surrogates.dnn.training import train
from lowdisc.surrogates.dnn.training_set import NetworkRuns
from lowdisc.surrogates.dnn.validation import validation_runs
from lowdisc.surrogates.model.base import Arrays, FitContext, Surrogate

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Graph, Tensor

# An activation or a sine takes about as long as so many multiply-adds.
_FUNCTION_WORK = 32


class NeuralSurrogate(Surrogate):
    """A fully connected network. It predicts a mean and its gradient, and has no variance."""

    method: ClassVar[str] = "dnn"
    formats: ClassVar[tuple[str, ...]] = ("npz", "onnx")

    def __init__(self, domain: Domain, network: Network, backend: Backend) -> None:
        super().__init__(domain, network.sizes[-1], backend)
        self.network = network

    @classmethod
    def fit(cls, options: DnnOptions, data: Observations, context: FitContext) -> Self:
        domain, backend, runs = data.domain, data.backend, NetworkRuns.of(data)
        if options.is_periodic and domain.design is None:
            raise InvalidRequest(
                "periodic: needs a design, whose box is the period; without one, leave it out and give "
                "sin 2πy as x"
            )
        inputs = InputMap.of(domain, options.is_periodic)
        validation = validation_runs(context, data, runs.x, lambda _: context.progress(0))
        trained = train(options, inputs, runs, backend, context.progress, context.checkpoints)
        spread = spread_of(runs.values)
        choice = choose_network(trained, domain, runs.x, backend, spread, options.tolerance is None)
        model = cls(domain, choice.network, backend)

        b, error = options.b_terms(domain.dimension), rms(model._mean(runs.x) - runs.values)
        space = options.b and regularity.dnn_space(options.b, inputs.periodic, domain.dimension)
        report = regularity.report(model.network, b, space or None, options.constant)
        reached = error if choice.rejected_distance else min(error, trained.history[-1, 1])
        converged = bool(reached <= trained.tolerance)
        model.result = {
            "parameters": parameter_count(model.network.sizes),
            "periodic": inputs.periodic,
            "epochs": int(trained.history[-1, 0]),
            "tolerance": trained.tolerance,
            "converged": converged,
            "training_error": error,
            "history": [{"epoch": int(epoch), "training_error": e} for epoch, e in trained.history.tolist()],
            "regularity": report.model_dump(mode="json", exclude_none=True),
        }
        if trained.importance is not None:
            model.result["importance"] = trained.importance.tolist()
        if (unseen := choice.error) is not None:
            model.result["estimated_error"] = unseen
        if validation is not None:
            unseen = rms(model._mean(validation[0]) - validation[1])
            model.result |= {
                "generalization_error": unseen,
                "gap": abs(unseen - error),
                "validation_points": len(validation[0]),
            }
        model.result["advice"] = advice(
            choice, trained.stopped_early and not converged, error, unseen, spread
        )
        return model

    def state(self) -> tuple[dict[str, Any], Arrays]:
        network, inputs = self.network, self.network.inputs
        settings = {
            "activation": network.activation.name,
            "swish_c": network.activation.c,
            "periodic": inputs.periodic,
        }
        return settings, to_named(network.layers) | {"origin": inputs.origin, "span": inputs.span}

    @classmethod
    def restore(cls, domain: Domain, settings: dict[str, Any], arrays: Arrays, backend: Backend) -> Self:
        inputs = replace(
            InputMap.of(domain, settings["periodic"]), origin=arrays["origin"], span=arrays["span"]
        )
        activation = Activation(settings["activation"], settings["swish_c"])
        return cls(domain, Network(inputs, from_named(arrays), activation), backend)

    def onnx_mean(self, graph: "Graph") -> "Tensor":
        inputs, activation = self.network.inputs, self.network.activation
        value = graph.x if inputs.scales is None else graph.scaled(inputs.scales)
        value = (value - inputs.origin) / inputs.span
        if inputs.periodic:
            value = graph.apply("Sin", value * (2 * pi))
        for i, (matrix, bias) in enumerate(self.network.layers):
            if i and activation.name == "swish":
                value = value * graph.apply("Sigmoid", value * activation.c)
            elif i:
                value = graph.apply(activation.name.capitalize(), value)
            value = graph.apply("Gemm", value, matrix, bias, transB=1)
        return value

    def work(self, variance: bool) -> float:
        sizes = self.network.sizes
        return parameter_count(sizes) + _FUNCTION_WORK * sum(sizes[:-1])

    def gradient_work(self) -> float:
        return self.work(False) * (1 + self.outputs)

    def _mean(self, x: Floats) -> Floats:
        return self.network(x, self.backend)

    def _gradient(self, x: Floats) -> Floats:
        return self.network.gradient(x)
