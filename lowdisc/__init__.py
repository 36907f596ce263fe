"""Quasi-Monte Carlo points, integrals and surrogates: the most from each run of a simulator.

`Design` makes points, `construct` a generator for your weights, `integrate` a mean with its interval, and
`fit` a surrogate with its Sobol' indices. `Client` offers the same calls on a Lowdisc service.

>>> import lowdisc
>>> model = lowdisc.fit(lambda x: x[:, 0] + 2 * x[:, 1], n=64, dimension=2)
>>> [round(share, 2) for share in model.result.sensitivity.total]
[0.2, 0.8]

Names are imported on first use. The library's calls load Numba, and `Client` does not.
"""

from typing import TYPE_CHECKING

from lowdisc.client.errors import JobCancelled, JobFailed
from lowdisc.common.lazy import lazy_names, public_names
from lowdisc.errors import (
    Conflict,
    FileNeedsFormat,
    FileNeedsN,
    Forbidden,
    InvalidRequest,
    LowdiscError,
    NameTaken,
    NoSuitableWorker,
    NotFound,
    OutOfMemory,
    OutOfTime,
    PastLimit,
    PredictionTooLarge,
    StillNeeded,
    StoreFull,
    TooManyJobs,
    Unauthorized,
    Unavailable,
    WorkersDied,
)

__version__ = "0.2.0"

__all__ = [
    "BaseCampaign",
    "BaseSurrogate",
    "Campaign",
    "Client",
    "Conflict",
    "CostStudyRequest",
    "Design",
    "DigitalNet",
    "Distribution",
    "DistributionRequest",
    "DnnRequest",
    "Engine",
    "EvaluateRequest",
    "Evaluation",
    "FieldRequest",
    "FileNeedsFormat",
    "FileNeedsN",
    "FitResult",
    "Forbidden",
    "GeneratorRequest",
    "Goal",
    "GpRequest",
    "Input",
    "Inputs",
    "Integral",
    "IntegralRequest",
    "InvalidRequest",
    "Job",
    "JobCancelled",
    "JobFailed",
    "KernelRequest",
    "Lattice",
    "LowdiscError",
    "Multilevel",
    "MultilevelRequest",
    "MultilevelRule",
    "NameTaken",
    "NoSuitableWorker",
    "NotFound",
    "OutOfMemory",
    "OutOfTime",
    "PastLimit",
    "PolynomialLattice",
    "Prediction",
    "PredictionTooLarge",
    "PrimeNet",
    "RandomField",
    "RankRequest",
    "Ranking",
    "RemoteCampaign",
    "RemoteSurrogate",
    "Report",
    "Run",
    "Status",
    "StillNeeded",
    "StoppingRule",
    "StoreFull",
    "Study",
    "StudyRequest",
    "Summary",
    "SummaryRequest",
    "Surrogate",
    "TooManyJobs",
    "TrigRequest",
    "Unauthorized",
    "Unavailable",
    "Validation",
    "ValidationRequest",
    "WorkersDied",
    "__version__",
    "construct",
    "distribution",
    "evaluate",
    "fit",
    "integrate",
    "load",
    "multilevel",
    "random_field",
    "rank",
    "read_generator",
    "read_inputs",
    "study",
    "summarize",
    "validate",
    "write_lddata",
]

if TYPE_CHECKING:
    from lowdisc.campaigns.answers import Run, Status
    from lowdisc.campaigns.campaign import Campaign
    from lowdisc.campaigns.interface import BaseCampaign
    from lowdisc.campaigns.report import Report
    from lowdisc.campaigns.settings import Goal
    from lowdisc.client.answers import Job
    from lowdisc.client.campaign import RemoteCampaign
    from lowdisc.client.client import Client
    from lowdisc.client.surrogate import RemoteSurrogate
    from lowdisc.construction.build import construct, evaluate
    from lowdisc.construction.ranking import rank
    from lowdisc.fields.build import random_field
    from lowdisc.fields.field import RandomField
    from lowdisc.fields.requests import FieldRequest
    from lowdisc.formats.generator_files import read_generator, write_lddata
    from lowdisc.formats.input_files import read_inputs
    from lowdisc.generators import DigitalNet, Lattice, PolynomialLattice, PrimeNet
    from lowdisc.integration.integrate import integrate
    from lowdisc.integration.multilevel.estimate import multilevel
    from lowdisc.integration.multilevel.requests import MultilevelRequest
    from lowdisc.integration.multilevel.results import Multilevel
    from lowdisc.integration.multilevel.rule import MultilevelRule
    from lowdisc.integration.requests import DistributionRequest, IntegralRequest
    from lowdisc.integration.results import Distribution, Integral
    from lowdisc.integration.stopping import StoppingRule
    from lowdisc.points.design import Design
    from lowdisc.points.engine import Engine
    from lowdisc.points.inputs import Input, Inputs
    from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest, RankRequest
    from lowdisc.spaces.results import Evaluation, Ranking
    from lowdisc.studies.compare import study
    from lowdisc.studies.cost_requests import CostStudyRequest
    from lowdisc.studies.requests import StudyRequest
    from lowdisc.studies.results import Study
    from lowdisc.summaries.distribution import distribution
    from lowdisc.summaries.requests import SummaryRequest
    from lowdisc.summaries.results import Summary
    from lowdisc.summaries.summarize import summarize
    from lowdisc.surrogates.fitting import fit
    from lowdisc.surrogates.loading import load
    from lowdisc.surrogates.model.base import Surrogate
    from lowdisc.surrogates.model.interface import BaseSurrogate
    from lowdisc.surrogates.model.results import FitResult, Prediction
    from lowdisc.surrogates.requests import DnnRequest, GpRequest, KernelRequest, TrigRequest
    from lowdisc.validation.requests import ValidationRequest
    from lowdisc.validation.results import Validation
    from lowdisc.validation.validate import validate
else:
    __dir__ = public_names(__name__)
    __getattr__ = lazy_names(
        __name__,
        {
            "BaseCampaign": "campaigns.interface",
            "BaseSurrogate": "surrogates.model.interface",
            "Campaign": "campaigns.campaign",
            "Client": "client.client",
            "CostStudyRequest": "studies.cost_requests",
            "Design": "points.design",
            "DigitalNet": "generators",
            "Distribution": "integration.results",
            "DistributionRequest": "integration.requests",
            "DnnRequest": "surrogates.requests",
            "Engine": "points.engine",
            "EvaluateRequest": "spaces.requests",
            "Evaluation": "spaces.results",
            "FieldRequest": "fields.requests",
            "FitResult": "surrogates.model.results",
            "GeneratorRequest": "spaces.requests",
            "Goal": "campaigns.settings",
            "GpRequest": "surrogates.requests",
            "Input": "points.inputs",
            "Inputs": "points.inputs",
            "Integral": "integration.results",
            "IntegralRequest": "integration.requests",
            "Job": "client.answers",
            "KernelRequest": "surrogates.requests",
            "Lattice": "generators",
            "Multilevel": "integration.multilevel.results",
            "MultilevelRequest": "integration.multilevel.requests",
            "MultilevelRule": "integration.multilevel.rule",
            "PolynomialLattice": "generators",
            "Prediction": "surrogates.model.results",
            "PrimeNet": "generators",
            "RandomField": "fields.field",
            "RankRequest": "spaces.requests",
            "Ranking": "spaces.results",
            "RemoteCampaign": "client.campaign",
            "RemoteSurrogate": "client.surrogate",
            "Report": "campaigns.report",
            "Run": "campaigns.answers",
            "Status": "campaigns.answers",
            "StoppingRule": "integration.stopping",
            "Study": "studies.results",
            "StudyRequest": "studies.requests",
            "Summary": "summaries.results",
            "SummaryRequest": "summaries.requests",
            "Surrogate": "surrogates.model.base",
            "TrigRequest": "surrogates.requests",
            "Validation": "validation.results",
            "ValidationRequest": "validation.requests",
            "construct": "construction.build",
            "distribution": "summaries.distribution",
            "evaluate": "construction.build",
            "fit": "surrogates.fitting",
            "integrate": "integration.integrate",
            "load": "surrogates.loading",
            "multilevel": "integration.multilevel.estimate",
            "random_field": "fields.build",
            "rank": "construction.ranking",
            "read_generator": "formats.generator_files",
            "read_inputs": "formats.input_files",
            "study": "studies.compare",
            "summarize": "summaries.summarize",
            "validate": "validation.validate",
            "write_lddata": "formats.generator_files",
        },
    )
