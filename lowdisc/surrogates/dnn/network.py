"""A fully connected network, evaluated with NumPy, CuPy or JAX.

G⁰ = W₀ y + v₀, or W₀ sin(2πy) + v₀ if periodic;   Gˡ = Wₗ act(Gˡ⁻¹) + vₗ,   ℓ = 1, …, L
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise, takewhile
from math import pi, sqrt
from types import ModuleType
from typing import Any, Literal

import numpy as np

from lowdisc.backend import Array, Backend, get_backend
from lowdisc.backend.hyperbolic import tanh
from lowdisc.common.arrays import Floats
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.sine import sine

Layers = list[tuple[Any, Any]]
"""Each layer's matrix, of shape (outputs, inputs), and its bias."""
Name = Literal["sigmoid", "tanh", "swish", "relu"]

# So many activations stay in a core's cache.
_BLOCK = 1 << 15
# The least value of x/(1 + e^−x), rounded down.
_SWISH_MINIMUM = -0.27847


@dataclass(frozen=True)
class Activation:
    name: Name
    c: float = 1
    """Swish is x/(1 + e^−cx)."""

    def __call__(self, xp: ModuleType, x: Any) -> Any:
        if self.name == "tanh":
            return tanh(xp, x)
        if self.name == "relu":
            return xp.where(x > 0, x, 0)
        # The logistic function, in a form that cannot overflow.
        gate = tanh(xp, 0.5 * self.c * x)
        gate *= 0.5
        gate += 0.5
        return gate if self.name == "sigmoid" else x * gate

    def slope(self, xp: ModuleType, x: Any, value: Any) -> Any:
        """The derivative at x, where the activation has that value."""
        if self.name == "sigmoid":
            return value * (1 - value)
        if self.name == "tanh":
            return 1 - value * value
        if self.name == "relu":
            return (x > 0).astype(x.dtype)
        gate = 0.5 + 0.5 * tanh(xp, 0.5 * self.c * x)
        return gate + self.c * value * (1 - gate)

    def image(self, xp: ModuleType, low: Any, high: Any) -> tuple[Any, Any]:
        """Bounds on the activation over [low, high]."""
        left, right = self(xp, low), self(xp, high)
        if self.name != "swish":
            return left, right
        return xp.where(low < 0, _SWISH_MINIMUM / self.c, left), xp.maximum(left, right)

    @property
    def growth(self) -> tuple[float, float] | None:
        """ξ and τ such that the nth derivative is at most ξ τⁿ n!. ReLU has none."""
        known = {"sigmoid": (1.0, 1.0), "tanh": (1.0, 2.0), "swish": (1.1 / self.c, self.c)}
        return known.get(self.name)


@dataclass(frozen=True)
class Inputs:
    """How a point x becomes the network's variable y = (x − origin)/span, and what the first layer sees."""

    origin: Floats
    span: Floats
    periodic: bool
    measure: str = "uniform"

    @staticmethod
    def of(design: ResolvedDesign, periodic: bool) -> "Inputs":
        """A box becomes [0, 1] for the periodic network and [−½, ½] for the other, as in the theory."""
        ones = np.ones(design.dimension)
        if design.measure != "uniform":
            return Inputs(
                0 * ones, (2 if design.measure == "chebyshev" else 1) * ones, periodic, design.measure
            )
        lower, upper = ones * (design.lower or 0), ones * (design.upper or 1)
        return Inputs(lower if periodic else lower / 2 + upper / 2, upper - lower, periodic)

    @property
    def bounded(self) -> bool:
        return self.measure in ("uniform", "chebyshev")

    @property
    def reach(self) -> Floats:
        """The largest size of each input of the first layer. Normal quantiles of doubles stay below 40."""
        return np.full(len(self.span), 1.0 if self.periodic else 0.5 if self.bounded else 40.0)

    @property
    def deviation(self) -> Floats:
        """About the standard deviation of each."""
        return np.full(
            len(self.span), sqrt(1 / 2) if self.periodic else sqrt(1 / 12) if self.bounded else 1.0
        )

    def variable(self, xp: ModuleType, x: Any) -> Any:
        return (xp.asarray(x) - xp.asarray(self.origin)) / xp.asarray(self.span)

    def __call__(self, x: Floats, backend: Backend) -> Array:
        """One column for each row of x."""
        y = backend.xp.ascontiguousarray(self.variable(backend.xp, x))
        return (sine(backend, y) if self.periodic else y).T


def forward(xp: ModuleType, layers: Layers, activation: Activation, inputs: Any) -> Any:
    """The outputs. Each column is a point, since products in that layout are the fastest."""
    for matrix, bias in layers[:-1]:
        inputs = activation(xp, matrix @ inputs + bias[:, None])
    return layers[-1][0] @ inputs + layers[-1][1][:, None]


def trace(xp: ModuleType, layers: Layers, activation: Activation, inputs: Any) -> tuple[list[Any], list[Any]]:
    """What each layer takes in, and the slope of the activation in each hidden layer."""
    taken, slopes = [inputs], []
    for matrix, bias in layers[:-1]:
        before = matrix @ taken[-1] + bias[:, None]
        taken.append(activation(xp, before))
        slopes.append(activation.slope(xp, before, taken[-1]))
    return taken, slopes


def pull_back(layers: Layers, slopes: list[Any], derivative: Any) -> list[Any]:
    """From a derivative by the last layer's inputs, those by G⁰, …, G^(L−1), with any leading axes."""
    derivatives = [derivative * slopes[-1]]
    for (matrix, _), slope in zip(layers[-2:0:-1], slopes[-2::-1], strict=True):
        derivatives.insert(0, (matrix.T @ derivatives[0]) * slope)
    return derivatives


def jacobian(xp: ModuleType, layers: Layers, activation: Activation, inputs: Any) -> Any:
    """The derivative of the outputs by the inputs, of shape (outputs, inputs, points)."""
    slopes = trace(xp, layers, activation, inputs)[1]
    return layers[0][0].T @ pull_back(layers, slopes, layers[-1][0][:, :, None])[0]


def rms(numbers: Floats) -> float:
    """The root mean square, also of numbers whose squares underflow."""
    largest = float(np.abs(numbers).max())
    return largest * sqrt(np.mean((numbers / largest) ** 2)) if 0 < largest < np.inf else largest


def glorot(sizes: Sequence[int], seed: int) -> Layers:
    """Uniform weights of variance 2/(inputs + outputs), and no bias."""
    random = np.random.default_rng(seed)
    return [
        (sqrt(6 / (rows + columns)) * random.uniform(-1, 1, (rows, columns)), np.zeros(rows))
        for columns, rows in pairwise(sizes)
    ]


def named(layers: Layers) -> dict[str, Any]:
    """The arrays as W0, v0, W1, v1, …"""
    return {
        f"{letter}{i}": part for i, pair in enumerate(layers) for letter, part in zip("Wv", pair, strict=True)
    }


def from_named(arrays: Mapping[str, Any]) -> Layers:
    return [(arrays[f"W{i}"], arrays[f"v{i}"]) for i in takewhile(lambda i: f"W{i}" in arrays, count())]


def convert(layers: Layers, function: Callable[[Any], Any]) -> Layers:
    return [(function(matrix), function(bias)) for matrix, bias in layers]


def block_size(layers: Layers, backend: Backend) -> int:
    """How many points to evaluate at once."""
    return max(256, _BLOCK * max(1, backend.width // 8) // max(len(bias) for _, bias in layers))


@dataclass(frozen=True)
class Network:
    """Trained weights, which give the values in their own units."""

    inputs: Inputs
    layers: Layers
    activation: Activation

    @property
    def sizes(self) -> list[int]:
        return [self.layers[0][0].shape[1], *(len(bias) for _, bias in self.layers)]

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
        if self.inputs.periodic:
            slope = slope * 2 * pi * np.cos(2 * pi * self.inputs.variable(np, x))[:, None, :]
        inner = jacobian(np, self.layers, self.activation, self.inputs(x, get_backend()))
        return np.asarray(inner.transpose(2, 0, 1) * slope)
