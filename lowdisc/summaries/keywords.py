"""The keywords of `lowdisc.summarize` and `Client.summarize`. It loads no Numba."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from lowdisc.common.keywords import stated
from lowdisc.errors import InvalidRequest
from lowdisc.model import Device
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.model.interface import BaseSurrogate
from lowdisc.surrogates.model.keywords import Data, DesignLike


class SummaryKeywords(TypedDict, total=False):
    """None means the default."""

    quantiles: ArrayLike | None
    thresholds: ArrayLike | Sequence[ArrayLike] | None
    outputs: Sequence[int] | int | None
    confidence: float | None
    bins: int | None
    seed: int | None
    design: DesignLike | None
    x: Data | None
    columns: Sequence[int | str] | int | str | None
    method: Literal["auto", "gp", "empirical"] | None
    device: Device | None


def _listed(given: Any) -> Any:
    """Arrays and tuples as lists, at any depth."""
    if isinstance(given, np.ndarray | np.generic):
        return given.tolist()
    return [_listed(one) for one in given] if isinstance(given, list | tuple | range) else given


def request_fields(source: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `SummaryRequest`, with the surrogate itself, files and arrays still in them."""
    fields = stated(**keywords)
    for name in fields.keys() & {"quantiles", "thresholds", "outputs"}:
        listed = _listed(fields[name])
        fields[name] = listed if isinstance(listed, list) else [listed]
    if (columns := fields.pop("columns", None)) is not None:
        if not isinstance(source, str | PathLike | bytes):
            raise InvalidRequest("columns: they choose from a file; give its path, or leave them out")
        source = {"array": source, "columns": [columns] if isinstance(columns, int | str) else [*columns]}
    if isinstance(source, BaseSurrogate):
        return fields | {"surrogate": source}
    if callable(source):
        raise InvalidRequest("source: for a function, fit a surrogate to it and summarise that")
    return fields | {"values": {"problem": source} if isinstance(source, AnyProblem) else source}
