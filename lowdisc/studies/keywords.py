"""The keywords of a study, which the library and the client share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from numpy.typing import ArrayLike

from lowdisc.model import Device, Model
from lowdisc.points.design import MeasureName, PathConstruction
from lowdisc.points.inputs import InputsLike
from lowdisc.spaces.weights import PowerLaw

_Sizes = int | Sequence[int] | Mapping[str, int]


class StudyKeywords(TypedDict, total=False):
    """The keywords of `lowdisc.study` and `Client.study`. None means the default."""

    dimension: _Sizes | Callable[[int], int] | None
    methods: Sequence[str | Model | Mapping[str, Any]] | None
    n: _Sizes | None
    cells: _Sizes | None
    replications: int | None
    seed: int | None
    exact: float | None
    b: PowerLaw | Mapping[str, float] | None
    periodic: bool | None
    measure: MeasureName | None
    lower: ArrayLike | None
    upper: ArrayLike | None
    construction: PathConstruction | None
    inputs: InputsLike | None
    correlation: ArrayLike | None
    tolerances: Sequence[float] | None
    coarsest: int | None
    cost: float | Sequence[float] | Callable[[int], float] | None
    max_level: int | None
    coupled: bool | None
    device: Device | None
