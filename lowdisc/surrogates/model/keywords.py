"""The keywords of `fit` and `extend`, for the library and the client alike. `lowdisc.fit` describes them."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike

from lowdisc.model import Device, Model
from lowdisc.observations.upload import Upload
from lowdisc.points.design import Design, MeasureName
from lowdisc.points.inputs import InputsLike

Function = Callable[[Any], ArrayLike]
"""It takes points of shape (count, dimension), and returns (count,) or (count, outputs)."""
Data = ArrayLike | PathLike[str] | Upload | Mapping[str, Any]
"""An array, a file's path or content, or some of its columns as `{"array": file, "columns": […]}`."""
ValuesLike = Function | Data | Model
"""A function, its values, or a built-in problem."""
DesignLike = Design | Mapping[str, Any]


class _RunKeywords(TypedDict, total=False):
    x: Data | None
    noise: Data | None
    columns: Sequence[int | str] | None
    batch: int | None
    device: Device | None


class ExtendKeywords(_RunKeywords, total=False):
    count: int | None


class _DesignKeywords(TypedDict, total=False):
    design: DesignLike | None
    n: int | None
    dimension: int | None
    lower: ArrayLike | None
    upper: ArrayLike | None
    measure: MeasureName | None
    inputs: InputsLike | None
    correlation: ArrayLike | None
    seed: int | None


class FitKeywords(_DesignKeywords, _RunKeywords, total=False):
    method: Literal["gp", "kernel", "trig", "dnn"] | None
    # Of a Gaussian process.
    gradients: Data | Function | bool | None
    fidelities: Sequence[Mapping[str, Any]] | None
    family: Literal["auto", "fast", "polynomial", "stationary"] | None
    groups: Sequence[Sequence[int | str]] | None
    alpha: int | Sequence[int] | None
    loss: Literal["mll", "gcv"] | None
    hyperparameters: Mapping[str, Any] | Model | None
    trend: bool | Literal["auto"] | None
    calibrate: bool | Literal["auto"] | None
    # Of the kernel interpolant and the Fourier series, which also take `alpha`.
    weights: Mapping[str, Any] | Model | None
    terms: int | None
    # Of a network, which also takes `seed`.
    periodic: bool | None
    depth: int | None
    width: int | Sequence[int] | None
    activation: Literal["sigmoid", "tanh", "swish", "relu"] | None
    swish_c: float | None
    b: ArrayLike | Mapping[str, Any] | Model | None
    constant: float | None
    optimizer: Literal["auto", "adam"] | None
    regularization: Literal["tailored", "standard", "constrained"] | None
    learning_rate: float | None
    l2_penalty: float | None
    tailored_penalty: float | None
    tailored_power: int | None
    tolerance: float | None
    max_epochs: int | None
    validation: Mapping[str, Any] | Model | None
