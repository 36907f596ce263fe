"""`Client.validate`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lowdisc.client.answers import StoredValidation
from lowdisc.client.surrogate import RemoteSurrogate, stored_id
from lowdisc.common.keywords import stated
from lowdisc.problems.models import AnyProblem

if TYPE_CHECKING:
    from lowdisc.client.client import Client


def validate(
    self: "Client",
    model: RemoteSurrogate,
    *,
    outputs: Sequence[int] | None = None,
    problem: AnyProblem | None = None,
    recompute: bool = False,
) -> StoredValidation:
    """Check a stored surrogate against runs that it was not given.

    The arguments and the result are those of `lowdisc.validate`, and the result also has an `id`.

    Args:
        recompute: Compute even if the result is stored.
    """
    fields = stated(surrogate=stored_id(model), outputs=outputs, problem=problem)
    return StoredValidation.read(self.run("validations", recompute=recompute, **fields))
