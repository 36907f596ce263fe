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
    validations,
)
from lowdisc_workers.kinds.base import KINDS, JobContext

__all__ = [
    "KINDS",
    "JobContext",
    "campaigns",
    "fields",
    "generators",
    "integrals",
    "multilevel",
    "predictions",
    "studies",
    "summaries",
    "surrogates",
    "validations",
]
