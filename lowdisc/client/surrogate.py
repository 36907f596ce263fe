"""Surrogates that the service fits and holds."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import numpy.typing as npt

from lowdisc.client.samples import Values, evaluate, given, keeping, with_sample
from lowdisc.client.session import Remote, encode, inline, plain
from lowdisc.client.transport import path
from lowdisc.common.arrays import Floats
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.observations.functions import refuse_points
from lowdisc.observations.values import as_numbers
from lowdisc.points.design import Design, ResolvedDesign
from lowdisc.surrogates.contract import Prediction
from lowdisc.surrogates.doubling import check_doubling
from lowdisc.surrogates.options import DataShape

if TYPE_CHECKING:
    from lowdisc.client.calls import Client

_DIRECT_NUMBERS = 1 << 17
"""With more coordinates or predictions than this, a job in binary is quicker than JSON."""
_BULK_NUMBERS = 1 << 22


def fit(client: "Client", values: Values, fields: dict[str, Any], batch: int | None) -> "RemoteSurrogate":
    if not isinstance(other := fields.get("validation") or {}, Mapping | Model):
        raise InvalidRequest('validation: give {"design": …, "values": …}')
    other = dict(other)
    if callable(values) or callable(other.get("values")):
        design = _checked_design(client, fields)
    if callable(other.get("values")):
        refuse_points(other)
        own = parse(Design, plain(other["design"]))
        other["values"] = evaluate(client, other["values"], own.resolve(client.rule(own.generator)), batch)
    if other:  # Uploaded now, so that a fault in them costs no evaluation either.
        fields = fields | {"validation": with_sample(client, other.get("values"), other)}
    if not callable(values):
        return RemoteSurrogate(client, client.run("surrogates", **with_sample(client, values, fields)))
    refuse_points(fields)
    found = evaluate(client, values, design, batch)
    with keeping(found):
        return fit(client, found, fields, batch)


def _checked_design(client: "Client", fields: dict[str, Any]) -> ResolvedDesign:
    """All that can be checked without the values is checked before a function is called."""
    from lowdisc.surrogates.methods import parse_request

    blank = {"values": [0], "x": None}
    options = {name: value for name, value in (fields | blank).items() if name != "recompute"}
    if fields.get("validation"):
        options["validation"] = dict(fields["validation"]) | blank
    request = parse_request(plain(options))
    generator = client.rule(request.design.generator)
    design = request.design.resolve(generator)
    request.options().estimate_cost(DataShape.of_design(generator, design))
    return design


def _is_too_much(error: InvalidRequest) -> bool:
    """Whether the service refuses to predict so many points at once, which only it can judge."""
    return path("predictions") in str(error)


class RemoteSurrogate(Remote):
    """It predicts like the library's `Surrogate`. `result` is its JSON, with all that the fit reports."""

    def __init__(self, client: "Client", result: dict[str, Any]) -> None:
        self._client, self.result = client, result
        self.id = result["id"]
        self.method: str = result["method"]
        self.outputs: int = result["outputs"]
        self.design = ResolvedDesign.model_validate(result["design"], extra="ignore")

    def __repr__(self) -> str:
        size = f"n={self.design.count}, dimension={self.design.dimension}"
        return f"RemoteSurrogate({self.id!r}, {self.method}, {size}, outputs={self.outputs})"

    def predict(
        self,
        x: npt.ArrayLike | Design | Mapping[str, Any],
        *,
        variance: bool = False,
        confidence: float = 0.95,
    ) -> Prediction:
        """The mean at the rows of `x` or on a design; with `variance`, also that and an interval."""
        asked = {"variance": variance, "confidence": confidence}
        if isinstance(x, Design | Mapping):
            return self._in_bulk(design=x, **asked)
        rows = self._rows(x)
        width = max(self.design.dimension, self.outputs * (4 if variance else 1))
        if len(rows) * width <= _DIRECT_NUMBERS:
            try:
                return Prediction(**self._directly(rows, **asked))
            except InvalidRequest as error:
                if not _is_too_much(error):
                    raise
        step = max(1, _BULK_NUMBERS // width)
        parts = [
            self._in_bulk(x=given(self._client, rows[start : start + step]), **asked)
            for start in range(0, len(rows), step)
        ]
        return Prediction(*(np.concatenate(part) for part in zip(*parts, strict=True) if part[0] is not None))

    def gradient(self, x: npt.ArrayLike) -> Floats:
        """The gradient of the mean, always of shape (count, outputs, dimension)."""
        rows = self._rows(x)
        if len(rows) == 1 or rows.size * self.outputs <= _DIRECT_NUMBERS:
            try:
                return self._directly(rows, gradient=True)["gradient"].reshape(len(rows), self.outputs, -1)
            except InvalidRequest as error:
                if len(rows) == 1 or not _is_too_much(error):
                    raise
        return np.concatenate([self.gradient(half) for half in np.array_split(rows, 2)])

    def covariance(self, x: npt.ArrayLike) -> Floats:
        """The posterior covariance between the rows of `x`: (points, points), or that for each output."""
        return self._directly(self._rows(x), covariance=True)["covariance"]

    def extend(self, values: Values, *, batch: int | None = None, **fields: Any) -> "RemoteSurrogate":
        """A new surrogate on twice the points. A function is called only at the new ones."""
        client, old = self._client, self.design
        if not callable(values):
            body = with_sample(client, values, fields)
            return RemoteSurrogate(client, client.run(f"surrogates/{self.id}/extend", **body))
        refuse_points(fields)
        check_doubling(old, client.rule(old.generator))
        found = evaluate(client, values, old.model_copy(update={"n": 2 * old.n, "start": old.n}), batch)
        with keeping(found):
            return self.extend(found, **fields)

    def export(self, format: Literal["npz", "onnx"] = "npz") -> bytes:
        """A file that predicts without the service."""
        return self._client.transport.get(path("surrogates", self.id, "export"), {"format": format})

    def save(self, path: str | PathLike[str]) -> None:
        """Write the npz file that `lowdisc.load` reads."""
        Path(path).write_bytes(self.export())

    def _rows(self, x: npt.ArrayLike) -> Floats:
        array, dimension = as_numbers(x), self.design.dimension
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
