"""The user's values on their way to the service: a function's, an array's or a file's."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from lowdisc.client.bars import bar
from lowdisc.client.session import File, Session, check_upload, plain
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.observations.functions import checked_values
from lowdisc.observations.values import as_numbers
from lowdisc.points.design import ResolvedDesign
from lowdisc.problems.models import AnyProblem

if TYPE_CHECKING:
    from lowdisc.client.calls import Client

Function = Callable[[npt.NDArray[Any]], npt.ArrayLike]
Values = Function | npt.ArrayLike | File | Model | Mapping[str, Any]
"""A function, an array, a file, a built-in problem, or the `values` of an HTTP request."""

_INLINE = 4096
_FETCHED = 1 << 22
"""The most coordinates that are held at a time."""
_BATCHES, _SMALLEST_BATCH = 32, 32


def given(session: Session, values: Any, replications: int | None = None) -> Any:
    """The `values` or the `x` of a request."""
    if isinstance(values, AnyProblem):
        return {"problem": plain(values)}
    if values is None or isinstance(values, Model | Mapping):
        return plain(values)
    if isinstance(values, str | PathLike | bytes):
        return {"array": session.upload(values)}
    array = as_numbers(values)
    if array.size <= _INLINE:
        return array.tolist()
    if array.ndim == 1 or (array.ndim == 2 and len(array) == replications):
        array = array[..., None]
    # Without `columns`, the service would look for an index and for the points, as it does in a file.
    return {"array": session.upload(array), "columns": range(array.shape[-1])}


def with_sample(session: Session, values: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    """A request's fields, with its arrays and files uploaded."""
    design = plain(fields.get("design"))
    replications = design.get("replications") if isinstance(design, dict) else None
    body = {**fields, "values": given(session, values, replications)}
    if fields.get("x") is not None:
        body["x"] = given(session, fields["x"])
    return body


def evaluate(
    client: "Client",
    function: Function,
    design: ResolvedDesign,
    batch: int | None,
    points: Callable[[ResolvedDesign], npt.NDArray[Any]] | None = None,
) -> Floats:
    """The function on a design, in the shape [replications ×] count × outputs.

    `points` gives its arguments for a slice of the design, if they are not the design's points.
    """
    if batch is not None and batch < 1:
        raise InvalidRequest(f"batch: must be at least 1, not {batch}")
    layers = design.replications or 1
    total, done = layers * design.count, 0
    check_upload(total)
    batch = batch or max(_SMALLEST_BATCH, total // _BATCHES)
    step = max(1, _FETCHED // (layers * design.dimension))
    outputs, slices = None, []
    with bar("evaluating", client.transport.progress) as progress:
        for start in range(0, design.count, step):
            rows = {"start": design.start + start, "count": min(step, design.count - start)}
            x = (points or client.points)(design.model_copy(update=rows)).reshape(-1, design.dimension)
            parts = []
            for begin in range(0, len(x), batch):
                some = x[begin : begin + batch]
                # Copied, since a function may write its next values to the same array.
                values = checked_values(function(some), some, np).copy()
                if outputs not in (None, values.shape[1]):
                    raise InvalidRequest(
                        f"values: the function gave {outputs} outputs, and now {values.shape[1]}"
                    )
                outputs, done = values.shape[1], done + len(some)
                check_upload(total * outputs)
                parts.append(values)
                progress(done / total)
            slices.append(np.concatenate(parts).reshape(layers, rows["count"], -1))
    return np.concatenate(slices, axis=1).reshape(*design.shape[:-1], -1)


@contextmanager
def keeping(values: Floats) -> Iterator[None]:
    """Values may have taken days, so whatever goes wrong after them carries them as `values`."""
    try:
        yield
    except BaseException as error:
        if values.size and not hasattr(error, "values"):
            vars(error)["values"] = values
            error.add_note("The function's values are kept in this exception's `values`.")
        raise
