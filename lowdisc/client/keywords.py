"""The keywords of the client's calls that have a twin in the library, whose docstring describes them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike

from lowdisc.generators import AnyGenerator
from lowdisc.generators.base import PointOrder, Randomization
from lowdisc.model import Device
from lowdisc.points.design import Dtype, MeasureName, PathConstruction, PointFormat
from lowdisc.points.inputs import InputsLike
from lowdisc.spaces.figures import Figure
from lowdisc.spaces.projections import RuleWeights
from lowdisc.spaces.requests import ConstructedKind, SearchName
from lowdisc.spaces.setting import Criterion, Space


class _DesignKeywords(TypedDict, total=False):
    n: int | None
    dimension: int | None
    start: int | None
    count: int | None
    order: PointOrder | None
    seed: int | None
    randomize: Randomization | None
    replications: int | None
    interlacing: int | None
    transform: Literal["tent"] | None
    measure: MeasureName | None
    lower: ArrayLike | None
    upper: ArrayLike | None
    construction: PathConstruction | None


class PointKeywords(_DesignKeywords, total=False):
    shift: ArrayLike | None
    inputs: InputsLike | None
    correlation: ArrayLike | None
    dtype: Dtype | None
    format: PointFormat | None


class DistributionKeywords(_DesignKeywords, total=False):
    generator: AnyGenerator | str | None


class CriterionKeywords(TypedDict, total=False):
    n: int | None
    dimension: int | None
    weights: RuleWeights | Mapping[str, Any] | None
    space: Space | None
    alpha: int | None
    criterion: Criterion | Figure | None
    anchor: float | None
    interlacing: int | None
    orders: Sequence[int] | None
    device: Device | None


class EvaluateKeywords(CriterionKeywords, total=False):
    worst: int | None


class ConstructKeywords(CriterionKeywords, total=False):
    kind: ConstructedKind | None
    n_min: int | None
    search: SearchName | None
    tries: int | None
    seed: int | None
    modulus: int | None
    extend: AnyGenerator | str | None
    distinct: bool | None
