"""Quasi-Monte Carlo: a `Client` for the Lowdisc service, and the service's mathematics as a plain library.

Names are imported on first use. The library's calls load Numba, and `Client` does not.
`points` is a subpackage, so that call is `lowdisc.points.generate.points`.
"""

from typing import TYPE_CHECKING

from lowdisc.client.errors import JobCancelled, JobFailed
from lowdisc.common.lazy import lazy_names
from lowdisc.errors import Conflict, Forbidden, InvalidRequest, LowdiscError, NotFound, StoreFull, Unavailable

__all__ = [
    "Client",
    "Conflict",
    "Forbidden",
    "GeneratorRequest",
    "InvalidRequest",
    "JobCancelled",
    "JobFailed",
    "LowdiscError",
    "NotFound",
    "StoreFull",
    "Unavailable",
    "construct",
    "fit",
    "integrate",
    "load",
]

if TYPE_CHECKING:
    from lowdisc.client.calls import Client
    from lowdisc.construction.build import construct
    from lowdisc.integration.integrate import integrate
    from lowdisc.spaces.requests import GeneratorRequest
    from lowdisc.surrogates.fitting import fit, load
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "Client": "client.calls",
            "GeneratorRequest": "spaces.requests",
            "construct": "construction.build",
            "fit": "surrogates.fitting",
            "integrate": "integration.integrate",
            "load": "surrogates.fitting",
        },
    )
