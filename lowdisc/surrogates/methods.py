"""The one list of methods."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.surrogates.model.options import FitOptions
from lowdisc.surrogates.requests import DnnRequest, GpRequest, KernelRequest, SurrogateRequest, TrigRequest

_REQUESTS: tuple[type[SurrogateRequest], ...] = (GpRequest, KernelRequest, TrigRequest, DnnRequest)

METHODS = {request.model_fields["method"].default: request for request in _REQUESTS}
"""Each request class, by the default of its `method`."""

if TYPE_CHECKING:
    AnyRequest = SurrogateRequest
else:
    AnyRequest = Annotated[reduce(or_, _REQUESTS), Field(discriminator="method")]


def request_type(method: Any) -> type[SurrogateRequest]:
    if not isinstance(method, str) or method not in METHODS:
        raise InvalidRequest(f"method: must be one of {', '.join(METHODS)}, not {method!r}")
    return METHODS[method]


def parse_request(fields: dict[str, Any]) -> SurrogateRequest:
    """The request that these fields make, by default for a `gp`."""
    return parse(request_type(fields.get("method", "gp")), fields)


def stored_options(fields: dict[str, Any]) -> FitOptions:
    """The options among the fields of a stored request."""
    if "family" not in fields and fields.get("loss") == "mll":
        fields = fields | {
            "loss": None
        }  # Release 0.1 wrote out this default, which would mean family = fast.
    kind = request_type(fields["method"]).options_type
    return parse(kind, {name: fields[name] for name in kind.model_fields if name in fields})
