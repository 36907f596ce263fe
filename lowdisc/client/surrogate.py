"""Surrogates that the service fits and holds."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
import numpy.typing as npt

from lowdisc.client.samples import RemoteSite, given
from lowdisc.client.session import Remote, encode, inline
from lowdisc.client.transport import path
from lowdisc.common.arrays import Floats
from lowdisc.common.keywords import spell_out, stated
from lowdisc.errors import InvalidRequest, PredictionTooLarge
from lowdisc.observations.named_columns import in_input_order
from lowdisc.observations.values import as_numbers
from lowdisc.points.design import Design, ResolvedDesign
from lowdisc.surrogates.model.interface import BaseSurrogate
from lowdisc.surrogates.model.keywords import DesignLike, ExtendKeywords, ValuesLike
from lowdisc.surrogates.model.results import Prediction

if TYPE_CHECKING:
    from lowdisc.client.client import Client

_DIRECT_NUMBERS = 1 << 17
"""With more coordinates or predictions than this, a job in binary is quicker than JSON."""
_BULK_NUMBERS = 1 << 22


def stored_id(model: BaseSurrogate) -> str:
    """The id by which a request names this surrogate."""
    if not isinstance(model, RemoteSurrogate):
        raise InvalidRequest("surrogate: this one is not on the service; pass it to the library's call")
    return str(model.id)


@contextmanager
def counting_from(start: int) -> Iterator[None]:
    """For a slice of the points. A refusal counts rows within that, so it says where the slice begins."""
    try:
        yield
    except InvalidRequest as error:
        error.args = (f"among the points from row {start} on: {error}",) if start else error.args
        raise


def job_options(name: str | None, recompute: bool) -> dict[str, Any]:
    """Of a fit. A malformed name is refused here, before the user's function is called."""
    if name is not None:
        path(name)
    return stated(name=name, recompute=recompute)


class RemoteSurrogate(Remote, BaseSurrogate):
    """A surrogate that a service holds, as `Client.fit` gives it. `BaseSurrogate` describes its calls.

    Attributes:
        id: `Client.surrogate(id)` finds it again.
        names: From the `name` of `fit` or `extend`, or from `Client.name`. Each works as the id does.
    """

    def __init__(self, client: "Client", result: dict[str, Any]) -> None:
        self._client, self.result = client, result
        self.id = result["id"]
        self.names: list[str] = result["names"]
        self.method: str = result["method"]
        self.outputs = result["outputs"]
        self._design = (
            ResolvedDesign.model_validate(result["design"], extra="ignore") if result.get("design") else None
        )
        self.runs = result["n"] + (
            self._design.count * ((self._design.replications or 1) - 1) if self._design else 0
        )

    def __repr__(self) -> str:
        size = f"runs={self.runs}, dimension={self.dimension}, outputs={self.outputs}"
        return f"RemoteSurrogate({self.id!r}, {self.method}, {size})"

    @property
    def design(self) -> ResolvedDesign | None:
        return self._design

    @property
    def dimension(self) -> int:
        return self.result.dimension

    def predict(
        self, x: npt.ArrayLike | DesignLike, *, variance: bool = False, confidence: float = 0.95
    ) -> Prediction:
        asked = {"variance": variance, "confidence": confidence}
        x = in_input_order(x, self.inputs)
        if isinstance(x, Design | Mapping):
            return self._in_bulk(design=x, **asked)
        rows = self._rows(x)
        width = max(self.dimension, self.outputs * (4 if variance else 1))
        if len(rows) * width <= _DIRECT_NUMBERS:
            try:
                return Prediction(**self._directly(rows, **asked))
            except PredictionTooLarge:
                pass  # Only the service can judge the work.
        step = max(1, _BULK_NUMBERS // width)
        whole: list[Floats] = []
        for start in range(0, len(rows), step):
            with counting_from(start):
                part = self._in_bulk(x=given(self._client, rows[start : start + step]), **asked)
            whole = whole or [np.empty((len(rows), *one.shape[1:])) for one in part if one is not None]
            for array, one in zip(whole, part, strict=False):
                array[start : start + step] = one
        return Prediction(*whole)

    def gradient(self, x: npt.ArrayLike) -> Floats:
        rows = self._rows(x)
        if len(rows) == 1 or rows.size * self.outputs <= _DIRECT_NUMBERS:
            try:
                return self._directly(rows, gradient=True)["gradient"].reshape(len(rows), self.outputs, -1)
            except PredictionTooLarge:
                if len(rows) == 1:
                    raise
        return np.concatenate([self.gradient(half) for half in np.array_split(rows, 2)])

    def covariance(self, x: npt.ArrayLike) -> Floats:
        return self._directly(self._rows(x), covariance=True)["covariance"]

    @spell_out
    def extend(
        self,
        values: ValuesLike,
        *,
        name: str | None = None,
        recompute: bool = False,
        **keywords: Unpack[ExtendKeywords],
    ) -> "RemoteSurrogate":
        from lowdisc.surrogates.methods import stored_options
        from lowdisc.surrogates.workflow.arguments import (
            extension_fields,  # The methods' options are slow to import.
        )

        client, options = self._client, stored_options(self.result["request"])
        job = job_options(name, recompute)
        site = RemoteSite(client, self.design.replications if self.design else None)
        with extension_fields(site, values, keywords, options, self.design, self.result) as fields:
            return RemoteSurrogate(client, client.run(f"surrogates/{self.id}/extend", **job, **fields))

    def export(self, format: Literal["npz", "onnx"] = "npz") -> bytes:
        return self._client.transport.get(path("surrogates", self.id, "export"), {"format": format})

    def _rows(self, x: npt.ArrayLike) -> Floats:
        array, dimension = as_numbers(in_input_order(x, self.inputs)), self.dimension
        if array.shape[-1] != dimension and (array.ndim, dimension) != (1, 1):
            raise InvalidRequest(f"x: a point has {dimension} coordinates, but the shape is {array.shape}")
        return array.reshape(-1, dimension)

    def _directly(self, rows: Floats, **asked: Any) -> dict[str, Floats]:
        body = b'{"x":' + inline(rows) + b"," + encode(asked)[1:]
        found = self._client.transport.json("POST", path("surrogates", self.id, "predict"), body=body)
        return {name: np.array(numbers, np.float64) for name, numbers in found.items()}

    def _in_bulk(self, **fields: Any) -> Prediction:
        found = self._client.run("predictions", surrogate=self.id, **fields)
        arrays = (self._client.array(found[name]["id"]) for name in Prediction._fields if name in found)
        return Prediction(*(array.reshape((-1, self.outputs)[: 1 + (self.outputs > 1)]) for array in arrays))
