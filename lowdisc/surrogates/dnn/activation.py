"""The activation functions, with their derivatives and bounds."""

from dataclasses import dataclass
from types import ModuleType
from typing import Literal

from lowdisc.backend import Array
from lowdisc.backend.hyperbolic import logistic, tanh

# The least value of x/(1 + e^−x), rounded down.
_SWISH_MINIMUM = -0.27847


@dataclass(frozen=True)
class Activation:
    """The function that a hidden layer applies to each neuron."""

    name: Literal["sigmoid", "tanh", "swish", "relu"]
    c: float = 1
    """Swish is x/(1 + e^−cx)."""

    def __call__(self, xp: ModuleType, x: Array, out: Array = None) -> Array:
        """Its values at `x`. `out`, if given, must be contiguous and apart from `x`."""
        if self.name == "tanh":
            return tanh(xp, x, out)
        if self.name == "relu":
            return xp.maximum(x, 0, out=out)
        value = logistic(xp, x, self.c, out)
        if self.name == "swish":
            value *= x
        return value

    def slope(self, xp: ModuleType, x: Array, value: Array) -> Array:
        """The derivative at `x`, where the activation has that `value`."""
        if self.name == "sigmoid":
            return value * (1 - value)
        if self.name == "tanh":
            return 1 - value * value
        if self.name == "relu":
            return (x > 0).astype(x.dtype)
        gate = logistic(xp, x, self.c)
        return gate + self.c * value * (1 - gate)

    def image(self, xp: ModuleType, low: Array, high: Array) -> tuple[Array, Array]:
        """Lower and upper bounds on the activation over [low, high]."""
        left, right = self(xp, low), self(xp, high)
        if self.name != "swish":
            return left, right
        return xp.where(low < 0, _SWISH_MINIMUM / self.c, left), xp.maximum(left, right)

    @property
    def growth(self) -> tuple[float, float] | None:
        """ξ and τ such that the nth derivative is at most ξ τⁿ n!. ReLU has none."""
        known = {"sigmoid": (1.0, 1.0), "tanh": (1.0, 2.0), "swish": (1.1 / self.c, self.c)}
        return known.get(self.name)
