"""Built-in problems, integrals, distributions and studies."""

from typing import Any, get_args

from fastapi import Response
from pydantic import ConfigDict, Field

from lowdisc.client.answers import StoredDistribution, StoredIntegral, StoredStudy
from lowdisc.integration.requests import DistributionRequest, IntegralRequest
from lowdisc.model import Model
from lowdisc.problems.models import AnyProblem, Problem
from lowdisc.spaces.requests import MAX_DIMENSION
from lowdisc.spaces.weights import PowerLaw, Regularity
from lowdisc.studies.requests import StudyRequest
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.resources import add_collection
from lowdisc_app.api.routing import Json, Page, new_router, respond
from lowdisc_app.api.submission import JOB_ROUTE, Submit
from lowdisc_workers.kinds.integrals import DISTRIBUTIONS, INTEGRALS, order_distribution, order_integral
from lowdisc_workers.kinds.studies import PLOT, STUDIES, order_study
from lowdisc_workers.store.drafts import Ref

router = new_router("integration")


class ProblemQuery(Model):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"problem": {"name": "algebraic"}, "dimension": 50}]}
    )

    problem: Problem
    dimension: int | None = Field(None, ge=1, le=MAX_DIMENSION)
    """For `exact`."""


class ProblemFacts(Model):
    name: str
    description: str
    problem: dict[str, Any]
    """With its defaults filled in."""
    b: PowerLaw
    weights: Regularity
    """For `POST /v1/generators`."""
    outputs: int
    monotone: bool
    """Whether `POST /v1/distributions` takes it."""
    exact: float | None = None
    """The integral, given a dimension, where a formula is known."""


def _facts(problem: AnyProblem, dimension: int | None = None) -> dict[str, Any]:
    problem.check_dimension(dimension or 1)
    facts = ProblemFacts(
        name=problem.name,
        description=" ".join((problem.__doc__ or "").split()),
        problem=problem.model_dump(exclude_none=True),
        b=problem.b,
        weights=problem.regularity(),
        outputs=problem.outputs or 1,
        monotone=problem.monotone,
        exact=problem.exact(dimension) if dimension else None,
    )
    return facts.model_dump(exclude_none=True)


@router.get("/problems", response_model=Page[ProblemFacts])
def list_problems() -> Response:
    """The built-in problems, at their default parameters."""
    return respond({"items": [_facts(problem()) for problem in get_args(AnyProblem)], "next": None})


@router.post("/problems", response_model=ProblemFacts)
def describe_problem(query: Json[ProblemQuery]) -> Response:
    """The decay, the weights and the exact integral of a problem with any parameters. Nothing is stored."""
    return respond(_facts(query.problem, query.dimension))


@router.post("/integrals", **JOB_ROUTE)
async def integrate(request: Json[IntegralRequest], submit: Submit) -> Response:
    """An expected value with an interval: of values on a design, or of a problem to a tolerance."""
    return await submit(lambda store: order_integral(store, request))


@router.post("/distributions", **JOB_ROUTE)
async def find_distribution(request: Json[DistributionRequest], submit: Submit) -> Response:
    """The CDF and PDF of a problem's value."""
    return await submit(lambda store: order_distribution(store, request))


@router.post("/studies", **JOB_ROUTE)
async def run_study(request: Json[StudyRequest], submit: Submit) -> Response:
    """The errors and rates of several methods on a problem."""
    return await submit(lambda store: order_study(store, request))


@router.get(
    "/studies/{id}/plot", response_class=Response, responses={200: {"content": {"image/svg+xml": {}}}}
)
def get_study_plot(service: TheService, id: str) -> Response:
    """A study's curves, as SVG."""
    svg = service.store.read(service.store.manifest(Ref(STUDIES, id)), PLOT)
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    return Response(svg, media_type="image/svg+xml", headers={"Content-Security-Policy": policy})


add_collection(router, INTEGRALS, StoredIntegral)
add_collection(router, DISTRIBUTIONS, StoredDistribution)
add_collection(router, STUDIES, StoredStudy)
