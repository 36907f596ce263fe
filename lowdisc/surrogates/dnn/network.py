"""A fully connected network, evaluated with NumPy or CuPy.

G⁰ = W₀ y + v₀, or W₀ sin(2πy) + v₀ if periodic;   Gˡ = Wₗ act(Gˡ⁻¹) + vₗ,   ℓ = 1, …, L
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from math import pi, sqrt
from types import ModuleType
from typing import Any

import numpy as np

from lowdisc.backend import Array, Backend, get_backend
from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import Domain, InputDomain
from lowdisc.points.scales import Scales
from lowdisc.points.sine import sine
from lowdisc.surrogates.dnn.activation import Activation

Layers = list[tuple[Any, Any]]
"""Each layer's matrix, of shape (outputs, inputs), and its bias."""

# So many activations stay in a core's cache.
_BLOCK = 1 << 15


@dataclass(frozen=True)
class InputMap:
    """How a point x becomes the network's variable y = (x − origin)/span, and what the first layer sees."""

    origin: Floats
    span: Floats
    periodic: bool
    measure: str = "uniform"
    """The design's, or `scattered` for points without one."""
    scales: Scales | None = None
    """Named inputs go through these first."""

    @staticmethod
    def of(domain: Domain, periodic: bool) -> "InputMap":
        """A box becomes [0, 1] for the periodic network and [−½, ½] for the other, as in the theory."""
        ones, design = np.ones(domain.dimension), domain.design
        if isinstance(domain, InputDomain):
            span = np.where(np.array(domain.scales.measures) == "uniform", 2.0, 1.0)
            measure = "uniform" if domain.measure == "uniform" else "normal"
            return InputMap(0 * ones, span, periodic, measure, domain.scales)
        if domain.measure != "uniform":
            width = 2 if domain.measure == "chebyshev" else 1
            return InputMap(0 * ones, width * ones, periodic, str(domain.measure))
        lower, upper = domain.lower, domain.upper
        origin = lower if periodic else lower / 2 + upper / 2
        return InputMap(origin, upper - lower, periodic, "uniform" if design else "scattered")

    @property
    def bounded(self) -> bool:
        return self.measure in ("uniform", "chebyshev", "scattered")

    @property
    def largest(self) -> Floats:
        """The largest size of each input of the first layer. Normal quantiles of doubles stay below 40."""
        return np.full(len(self.span), 1.0 if self.periodic else 0.5 if self.bounded else 40.0)

    def deviation(self, inputs: Floats) -> Floats:
        """About the standard deviation of each of the first layer's `inputs` (dimension, points)."""
        nominal = sqrt(1 / 2) if self.periodic else sqrt(1 / 12) if self.bounded else 1.0
        if self.measure != "scattered":
            return np.full(len(self.span), nominal)
        return np.where(np.ptp(inputs, axis=1) > 0, inputs.std(axis=1), nominal)

    def variable(self, xp: ModuleType, x: Any) -> Any:
        """y, for points (count, dimension)."""
        if self.scales is not None:
            x = self.scales(x if isinstance(x, np.ndarray) else x.get())
        return (xp.asarray(x) - xp.asarray(self.origin)) / xp.asarray(self.span)

    def __call__(self, x: Floats, backend: Backend) -> Array:
        """The first layer's inputs, with one column for each row of x."""
        y = backend.xp.ascontiguousarray(self.variable(backend.xp, x))
        return (sine(backend, y) if self.periodic else y).T


def forward(xp: ModuleType, layers: Layers, activation: Activation, inputs: Any) -> Any:
    """The outputs. Each column is a point, since products in that layout are the fastest."""
    for matrix, bias in layers[:-1]:
        inputs = activation(xp, matrix @ inputs + bias[:, None])
    return layers[-1][0] @ inputs + layers[-1][1][:, None]


def forward_pass(
    xp: ModuleType, layers: Layers, activation: Activation, inputs: Any
) -> tuple[list[Any], list[Any]]:
    """Each layer's inputs, and the slope of the activation in each hidden layer."""
    layer_inputs, slopes = [inputs], []
    for matrix, bias in layers[:-1]:
        before = matrix @ layer_inputs[-1] + bias[:, None]
        layer_inputs.append(activation(xp, before))
        slopes.append(activation.slope(xp, before, layer_inputs[-1]))
    return layer_inputs, slopes


def backpropagate(layers: Layers, slopes: list[Any], derivative: Any) -> list[Any]:
    """From a derivative by the last layer's inputs, those by G⁰, …, G^(L−1), with any leading axes."""
    derivatives = [derivative * slopes[-1]]
    for (matrix, _), slope in zip(layers[-2:0:-1], slopes[-2::-1], strict=True):
        derivatives.insert(0, (matrix.T @ derivatives[0]) * slope)
    return derivatives


def jacobian(xp: ModuleType, layers: Layers, activation: Activation, inputs: Any) -> Any:
    """The derivative of the outputs by the inputs, of shape (outputs, inputs, points)."""
    slopes = forward_pass(xp, layers, activation, inputs)[1]
    return layers[0][0].T @ backpropagate(layers, slopes, layers[-1][0][:, :, None])[0]


def rms(numbers: Floats) -> float:
    """The root mean square, without NaN, also of numbers whose squares underflow."""
    largest = float(np.fmax.reduce(np.abs(numbers), axis=None))
    return largest * sqrt(np.nanmean((numbers / largest) ** 2)) if 0 < largest < np.inf else largest


def sizes_of(layers: Layers) -> list[int]:
    """The numbers of inputs, of neurons in each hidden layer, and of outputs."""
    return [layers[0][0].shape[1], *(len(bias) for _, bias in layers)]


def to_named(layers: Layers) -> dict[str, Any]:
    """The arrays as W0, v0, W1, v1, …"""
    return {
        f"{letter}{i}": part for i, pair in enumerate(layers) for letter, part in zip("Wv", pair, strict=True)
    }


def from_named(arrays: Mapping[str, Any]) -> Layers:
    """The inverse of `to_named`. Other arrays are ignored."""
    return [(arrays[f"W{i}"], arrays[f"v{i}"]) for i in takewhile(lambda i: f"W{i}" in arrays, count())]


def convert(layers: Layers, function: Callable[[Any], Any]) -> Layers:
    """The layers with a function applied to each array."""
    return [(function(matrix), function(bias)) for matrix, bias in layers]


def block_size(layers: Layers, backend: Backend) -> int:
    """How many points to evaluate at once."""
    return max(256, _BLOCK * max(1, backend.width // 8) // max(len(bias) for _, bias in layers))


@dataclass(frozen=True)
class Network:
    """A trained network, from points in the user's coordinates to values in the user's units."""

    inputs: InputMap
    layers: Layers
    activation: Activation

    @property
    def sizes(self) -> list[int]:
        return sizes_of(self.layers)

    def __call__(self, x: Floats, backend: Backend) -> Floats:
        """The values at points (count, dimension), in the shape (count, outputs)."""
        xp, out = backend.xp, np.empty((len(x), self.sizes[-1]))
        layers, size = convert(self.layers, xp.asarray), block_size(self.layers, backend)

        def fill(start: int) -> None:
            values = forward(xp, layers, self.activation, self.inputs(x[start : start + size], backend))
            out[start : start + size] = backend.to_host(values).T

        backend.map(fill, range(0, len(x), size), 4 * len(x) * sum(self.sizes))
        return out

    def gradient(self, x: Floats) -> Floats:
        """Of shape (count, outputs, dimension)."""
        slope = 1 / self.inputs.span
        if self.inputs.scales is not None:
            slope = slope * self.inputs.scales.slopes(x)[:, None, :]
        if self.inputs.periodic:
            slope = slope * 2 * pi * np.cos(2 * pi * self.inputs.variable(np, x))[:, None, :]
        inner = jacobian(np, self.layers, self.activation, self.inputs(x, get_backend()))
        return np.asarray(inner.transpose(2, 0, 1) * slope)
