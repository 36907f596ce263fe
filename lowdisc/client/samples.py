"""The user's values on their way to the service: a function's, an array's or a file's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from os import PathLike
from os.path import isfile, splitext
from typing import TYPE_CHECKING, Any

import numpy.typing as npt

from lowdisc.client.bars import bar
from lowdisc.client.session import Session, check_upload, plain, real_numbers
from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator
from lowdisc.model import Model
from lowdisc.observations.batches import evaluate_in_batches
from lowdisc.observations.upload import Upload
from lowdisc.observations.values import to_lists
from lowdisc.points.design import ResolvedDesign
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.model.keywords import Function

if TYPE_CHECKING:
    from lowdisc.client.client import Client

_INLINE = 4096
"""More numbers than this are uploaded in binary."""


def _stored(session: Session, file: Any) -> Any:
    """The id of an array, which is uploaded first if this is a file."""
    is_id = isinstance(file, str) and "\n" not in file and not splitext(file)[1] and not isfile(file)
    return file if is_id else session.upload(file)


def given(session: Session, values: Any, replications: int | None = None) -> Any:
    """The `values`, the `x`, the `noise` or the `gradients` of a request."""
    if isinstance(values, AnyProblem):
        return {"problem": plain(values)}
    if isinstance(values, Mapping) and "array" in values:
        return plain({**values, "array": _stored(session, values["array"])})
    if values is None or isinstance(values, Model | Mapping | Real):
        return plain(values)
    if isinstance(values, str | PathLike | bytes | Upload):
        return {"array": session.upload(values)}
    array = real_numbers(values)
    if array.size <= _INLINE:
        return to_lists(array)
    if array.ndim == 1 or (array.ndim == 2 and len(array) == replications):
        array = array[..., None]
    # Without `columns`, the service would look for an index and for the points, as it does in a file.
    return {"array": session.upload(array), "columns": list(range(array.shape[-1]))}


def staged(session: Session, fields: Mapping[str, Any], replications: int | None = None) -> dict[str, Any]:
    """A request's fields, with its arrays and files uploaded."""
    design = plain(fields.get("design"))
    replications = design.get("replications") if isinstance(design, dict) else replications
    body = dict(fields)
    for name in ("values", "x", "noise", "gradients"):
        if fields.get(name) is not None:
            try:
                body[name] = given(session, fields[name], None if name == "x" else replications)
            except InvalidRequest as error:
                raise type(error)(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None
    if isinstance(fields.get("validation"), Mapping):
        body["validation"] = staged(session, fields["validation"])
    if isinstance(levels := fields.get("fidelities"), list):
        body["fidelities"] = [staged(session, one) if isinstance(one, Mapping) else one for one in levels]
    return body


def evaluate(
    client: "Client",
    function: Function,
    where: ResolvedDesign | Floats,
    batch: int | None,
    points: Callable[[ResolvedDesign], npt.NDArray[Any]] | None = None,
    failed_runs: bool = False,
) -> Floats:
    """As `evaluate_in_batches`, with a progress bar. By default the service makes the points."""
    with bar("evaluating", client.transport.progress) as progress:
        return evaluate_in_batches(
            function,
            where,
            points or client.points,
            batch=batch,
            progress=progress,
            check_size=partial(check_upload, client),
            failed_runs=failed_runs,
        )


@dataclass(frozen=True)
class RemoteSite:
    """The client's `lowdisc.surrogates.workflow.arguments.Site`."""

    client: "Client"
    replications: int | None = None
    """Of the design that values without one belong to."""

    def generator(self, name: str) -> AnyGenerator:
        return self.client.rule(name)

    def evaluate(
        self, function: Any, where: ResolvedDesign | Floats, batch: int | None, failed_runs: bool
    ) -> Floats:
        return evaluate(self.client, function, where, batch, failed_runs=failed_runs)

    def stage(self, fields: dict[str, Any]) -> dict[str, Any]:
        return staged(self.client, fields, self.replications)
