"""The job kinds. Each module imported here registers its own with `job_kind`."""

from lowdisc_workers.kinds import (
    campaigns,
    fields,
    generators,
    integrals,
    multilevel,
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
    "fields",
    "generators",
    "integrals",
    "multilevel",
    "predictions",
    "studies",
    "summaries",
    "surrogates",
]
