"""The one list of methods."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.surrogates.dnn.requests import DnnRequest
from lowdisc.surrogates.requests import GpRequest, KernelRequest, SurrogateRequest, TrigRequest

_REQUESTS: tuple[type[SurrogateRequest], ...] = (GpRequest, KernelRequest, TrigRequest, DnnRequest)

METHODS = {request.model_fields["method"].default: request for request in _REQUESTS}
"""Each request class, by the default of its `method`."""

if TYPE_CHECKING:
    AnyRequest = SurrogateRequest
else:
    AnyRequest = Annotated[reduce(or_, _REQUESTS), Field(discriminator="method")]


def parse_request(fields: dict[str, Any]) -> SurrogateRequest:
    """The request that these fields make, by default for a `gp`."""
    if (method := fields.get("method", "gp")) not in METHODS:
        raise InvalidRequest(f"method: must be one of {', '.join(METHODS)}, not {method!r}")
    return parse(METHODS[method], fields)
