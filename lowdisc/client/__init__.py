"""The Python client of the service, and the only part of the library that speaks HTTP.

Names are imported on first use, so a command that needs only `transport` does not wait for NumPy.
"""

from typing import TYPE_CHECKING

from lowdisc.common.lazy import lazy_names

__all__ = ["Client", "Job", "RemoteCampaign", "RemoteSurrogate"]

if TYPE_CHECKING:
    from lowdisc.client.answers import Job
    from lowdisc.client.campaign import RemoteCampaign
    from lowdisc.client.client import Client
    from lowdisc.client.surrogate import RemoteSurrogate
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "Client": "client",
            "Job": "answers",
            "RemoteCampaign": "campaign",
            "RemoteSurrogate": "surrogate",
        },
    )
