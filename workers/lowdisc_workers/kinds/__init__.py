"""The job kinds. Each module imported here registers its own with `job_kind`."""

from lowdisc_workers.kinds import (
    campaigns,
    generators,
    integrals,
    predictions,
    studies,
    summaries,
    surrogates,
)
from lowdisc_workers.kinds.base import KINDS, Context

__all__ = [
    "KINDS",
    "Context",
    "campaigns",
    "generators",
    "integrals",
    "predictions",
    "studies",
    "summaries",
    "surrogates",
]
