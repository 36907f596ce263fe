"""The job kinds. Each module imported here registers its own with `job_kind`."""

from lowdisc.integration.statistics import extremes
from lowdisc.points import generate
from lowdisc.surrogates import fitting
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

API_WARMERS = (generate.warm, fitting.warm, extremes.warm)
"""The kernels that the API loads too. On a first start it compiles them, while a worker compiles the rest."""

__all__ = [
    "API_WARMERS",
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
