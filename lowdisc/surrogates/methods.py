"""The one list of methods."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from lowdisc.surrogates.contract import SurrogateRequest
from lowdisc.surrogates.dnn.requests import DnnRequest
from lowdisc.surrogates.requests import GpRequest, KernelRequest, TrigRequest

_REQUESTS: tuple[type[SurrogateRequest], ...] = (GpRequest, KernelRequest, TrigRequest, DnnRequest)

METHODS = {request.model_fields["method"].default: request for request in _REQUESTS}
"""Each request class, by the default of its `method`."""

if TYPE_CHECKING:
    AnyRequest = SurrogateRequest
else:
    AnyRequest = Annotated[reduce(or_, _REQUESTS), Field(discriminator="method")]
