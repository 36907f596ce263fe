"""`Client.summarize`."""

from typing import TYPE_CHECKING, Unpack

from lowdisc.client.answers import StoredSummary
from lowdisc.client.samples import staged
from lowdisc.client.surrogate import RemoteSurrogate, stored_id
from lowdisc.common.keywords import spell_out
from lowdisc.problems.models import AnyProblem
from lowdisc.summaries.keywords import SummaryKeywords, request_fields
from lowdisc.surrogates.model.keywords import Data

if TYPE_CHECKING:
    from lowdisc.client.client import Client


@spell_out
def summarize(
    self: "Client",
    source: RemoteSurrogate | AnyProblem | Data,
    *,
    recompute: bool = False,
    **keywords: Unpack[SummaryKeywords],
) -> StoredSummary:
    """The distribution of each output, from a stored surrogate or from values, stored by the service.

    The arguments and the result are those of `lowdisc.summarize`, and the result also has an `id`.

    Args:
        device: Where the service computes; by default `auto`.
        recompute: Compute even if the result is stored.
    """
    fields = request_fields(source, keywords)
    if "surrogate" in fields:
        fields["surrogate"] = stored_id(fields["surrogate"])
    return StoredSummary.read(self.run("summaries", recompute=recompute, **staged(self, fields)))
