"""The options of a neural surrogate, with their checks and the cost of a fit."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from lowdisc.common.arrays import Floats
from lowdisc.common.cost import NANOSECOND, Cost
from lowdisc.errors import InvalidRequest, PastLimit
from lowdisc.generators import AnyGenerator
from lowdisc.points.design import ResolvedDesign
from lowdisc.spaces.weights import PowerLaw, Sequence, log_sequence
from lowdisc.surrogates.model.options import DataShape, FitOptions

MAX_DEPTH = 64
MAX_WIDTH = 2048
MAX_INPUTS = 4096
MAX_PARAMETERS = 1 << 23
MAX_EPOCHS = 10**8

_DEFAULT_EPOCHS = {"auto": 200, "adam": 40_000}
# However small the network, the calls of an epoch of `adam` take as long as so many array elements.
_EPOCH_OVERHEAD = 1 << 14
_RECIPE = ("learning_rate", "l2_penalty", "tailored_penalty", "tailored_power")

_Width = Annotated[int, Field(ge=1, le=MAX_WIDTH)]
_Widths = Annotated[
    Annotated[_Width, Tag("number")]
    | Annotated[tuple[_Width, ...], Field(min_length=1, max_length=MAX_DEPTH), Tag("list")],
    Discriminator(lambda value: "list" if isinstance(value, list | tuple) else "number"),
]


def parameter_count(sizes: list[int]) -> int:
    """Of a network whose inputs, hidden layers and outputs have these sizes."""
    return sum(rows * (sizes[i] + 1) for i, rows in enumerate(sizes[1:]))


class DnnOptions(FitOptions):
    """A fully connected neural network."""

    implementation: ClassVar[str] = "lowdisc.surrogates.dnn.surrogate:NeuralSurrogate"
    version: ClassVar[int] = 3

    method: Literal["dnn"] = "dnn"
    periodic: bool | None = None
    """Whether the first layer sees sin 2πy in place of y. By default only for a periodic built-in problem."""
    depth: int | None = Field(None, ge=1, le=MAX_DEPTH)
    """The number L of hidden layers; by default 3, or as many as `width` lists."""
    width: _Widths = 32
    """Of every hidden layer, or of each."""
    activation: Literal["sigmoid", "tanh", "swish", "relu"] = "sigmoid"
    swish_c: float = Field(1, ge=1e-3, le=1e3)
    """The c of x/(1 + e^−cx)."""
    b: Sequence | None = None
    """The bound b_j on the effect of input j. By default a built-in problem's; else `auto` estimates it."""
    constant: float | None = Field(None, gt=0)
    """The C in the bound on the target's derivatives, if it is known."""
    optimizer: Literal["auto", "adam"] = "auto"
    """`adam` is the published recipe; `auto` is much faster and more accurate."""
    regularization: Literal["tailored", "standard", "constrained"] = "tailored"
    learning_rate: float = Field(1e-4, gt=0)
    """For `adam`."""
    l2_penalty: float = Field(1e-8, ge=0, le=1e6)
    """For `adam`: the λ₂ of λ₂‖θ‖²."""
    tailored_penalty: float = Field(1e-8, ge=0, le=1e6)
    """For `adam`: the λ₁ of λ₁ · mean((L W₀[p, j]/b_j)^m)."""
    tailored_power: int = Field(6, ge=2, le=16, multiple_of=2)
    """For `adam`: that m."""
    tolerance: float | None = Field(None, ge=0)
    """On the RMS training error. By default 1e-3 for `adam` and 1e-3 of the values' spread for `auto`,
    or the size of a known noise. Without it, `auto` also stops where a closer fit would do worse."""
    max_epochs: int | None = Field(None, ge=1, le=MAX_EPOCHS)
    """By default 40000 for `adam`, and 200 for `auto`."""
    seed: int = Field(0, ge=0, lt=1 << 64)
    """Of the initial weights."""

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if isinstance(self.width, tuple) and self.depth not in (None, len(self.width)):
            raise InvalidRequest(f"width: lists {len(self.width)} layers, but depth is {self.depth}")
        if self.swish_c != 1 and self.activation != "swish":
            raise InvalidRequest(f"swish_c: belongs to activation = swish, not {self.activation}")
        for name in _RECIPE:
            if self.optimizer != "adam" and getattr(self, name) != DnnOptions.model_fields[name].default:
                raise InvalidRequest(f"{name}: only optimizer = adam has it; choose that, or leave it out")
        if self.regularization == "constrained" and self.activation == "relu":
            raise InvalidRequest("activation: relu has no derivative bounds to constrain; take a smooth one")
        return self

    @property
    def needs_b(self) -> bool:
        return self.regularization == "constrained" or self.penalizes

    @property
    def penalizes(self) -> bool:
        """Whether the loss has the tailored penalty."""
        return self.optimizer == "adam" and self.regularization == "tailored" and self.tailored_penalty > 0

    @property
    def is_periodic(self) -> bool:
        return bool(self.periodic)

    @property
    def widths(self) -> list[int]:
        return list(self.width) if isinstance(self.width, tuple) else [self.width] * (self.depth or 3)

    @property
    def epochs(self) -> int:
        return self.max_epochs or _DEFAULT_EPOCHS[self.optimizer]

    def b_terms(self, dimension: int) -> Floats | None:
        """b_1, …, b_dimension, if `b` is given."""
        if (b := self.b) is None:
            return None
        if not isinstance(b, PowerLaw) and len(b) < dimension:
            raise InvalidRequest(
                f"b: has {len(b)} terms, but the dimension is {dimension}; give one for each"
            )
        logs = log_sequence(b, dimension, "b")
        if logs.max() > 200:
            raise InvalidRequest(f"b: term {logs.argmax() + 1} is above the limit of 1e86; scale it down")
        return np.exp(logs) if isinstance(b, PowerLaw) else np.array(b[:dimension], float)

    def canonical(self) -> dict[str, Any]:
        filled = {"periodic": self.is_periodic, "depth": len(self.widths), "width": self.widths}
        return super().canonical() | filled | {"max_epochs": self.epochs}

    def estimate_cost(self, shape: DataShape) -> Cost:
        dimension, count, outputs = shape.dimension, shape.runs, shape.outputs
        if dimension > MAX_INPUTS:
            field = "x" if shape.design is None else "design.dimension"
            raise PastLimit(f"{field}: a network takes {MAX_INPUTS} inputs, not {dimension}")
        parameters = parameter_count([dimension, *self.widths, outputs])
        if parameters > MAX_PARAMETERS:
            raise PastLimit(
                f"width: the network has {parameters} parameters, and the limit is {MAX_PARAMETERS}; "
                "take fewer or narrower layers"
            )
        self._check_b(dimension)
        if shape.generator is not None and shape.design is not None:
            self._check_periodic(shape.generator, shape.design)
        size, neurons = count * parameters // 16 + 1, sum(self.widths) + outputs
        memory = (1 << 28) + count * (48 * dimension + 96 * outputs) + 400 * parameters
        if self.optimizer == "adam":
            return Cost(
                size + _EPOCH_OVERHEAD,
                (size + _EPOCH_OVERHEAD) * self.epochs * NANOSECOND,
                memory + 40 * count * neurons,
            )
        residuals = min(count * outputs, 4096)
        return Cost(
            size,
            4 * size * self.epochs * NANOSECOND,
            memory + 8 * residuals * (3 * residuals + 8 * (neurons + dimension)),
        )

    def _check_b(self, dimension: int) -> None:
        if self.b is None and self.needs_b:
            raise InvalidRequest(
                f"b: {self.regularization} regularization with optimizer = {self.optimizer} needs it; "
                "give it, or take the defaults, which estimate each input's importance"
            )
        b = self.b_terms(dimension)
        # Adam squares the penalty's gradient, which must stay finite.
        least = 10 * len(self.widths) * 10.0 ** (-140 / self.tailored_power)
        if b is not None and self.penalizes and b.min() < least:
            raise InvalidRequest(
                f"b: term {b.argmin() + 1} is {b.min():.3g}, and the tailored penalty overflows below "
                f"{least:.3g}; raise it, or take optimizer = auto"
            )

    def _check_periodic(self, generator: AnyGenerator, design: ResolvedDesign) -> None:
        if not self.is_periodic:
            return
        if design.measure != "uniform":
            raise InvalidRequest(f"periodic: needs uniform points in a box, not measure = {design.measure}")
        symmetric = design.seed is None and set(design.shift or ()) <= {0, 0.5}
        if generator.fast_transform == "fourier" and design.n % 2 == 0 and symmetric:
            raise InvalidRequest(
                "design.seed: on an unshifted lattice half of the periodic network's inputs coincide; "
                "give a seed, such as 1"
            )
