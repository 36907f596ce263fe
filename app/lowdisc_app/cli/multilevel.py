"""`multilevel`, `field` and `study`."""

from typing import Annotated

import typer

from lowdisc.client.bars import bar
from lowdisc.common.keywords import stated
from lowdisc.errors import InvalidRequest
from lowdisc_app.cli.groups import JobOptions, LocalFlag, Service, counted, option
from lowdisc_app.cli.running import Get, NotConverged, Output, command, show, show_with_notes, writing
from lowdisc_app.cli.values import (
    Confidence,
    File,
    XColumns,
    column_list,
    localized,
    need_of_service,
    uploaded,
)

commands = typer.Typer()

_Problem = Annotated[str | None, option("A built-in problem. Its fields: --set problem.FIELD=VALUE.")]
_Dimension = Annotated[int | None, counted("The number of variables.", "--dimension", "-d")]
_Coarsest = Annotated[int | None, counted("The cells along a side, or the dates, on level 0; by default 4.")]
_Seed = Annotated[int | None, option("By default 0.")]


def _listed(text: str | None) -> list[str] | None:
    return text.split(",") if text else None


def _check_waits(job: JobOptions, output: Output) -> None:
    if job.no_wait and output:
        raise InvalidRequest("--output: it needs the result; leave out --no-wait")


@commands.command()
@command
def multilevel(
    *,
    problem: _Problem = None,
    dimension: _Dimension = None,
    abs_tol: Annotated[float | None, option("The half-width that is wanted, bias included.")] = None,
    rel_tol: Annotated[float | None, option("The same, relative to the estimate.")] = None,
    coarsest: _Coarsest = None,
    max_level: Annotated[int | None, option("The finest level that may be run.")] = None,
    seed: _Seed = None,
    confidence: Confidence = None,
    get: Get = None,
    local: LocalFlag = False,
    job: JobOptions,
    service: Service,
) -> None:
    """Find the mean of the elliptic or Asian problem by multilevel QMC. It needs no service.

    The exit status is 8 if the tolerance is not met.
    """
    fields = stated(problem=problem and {"name": problem}, dimension=dimension, coarsest=coarsest, seed=seed)
    body = job.body(
        fields | stated(abs_tol=abs_tol, rel_tol=rel_tol, max_level=max_level, confidence=confidence)
    )
    if service.is_used(local, need_of_service(body, job, get)):
        found = job.run(service, uploaded(body, service), "multilevel")
    else:
        from lowdisc.integration.multilevel import estimate

        body = localized(body)[0]
        with bar("multilevel", service.progress) as progress:
            found = estimate.multilevel(body.pop("problem", {}), progress=progress, **body).model_dump()
    show_with_notes(found, get)
    if found.get("converged") is False:
        raise NotConverged("the interval is wider than the tolerance")


@commands.command()
@command
def field(
    *,
    points: Annotated[
        str | None, typer.Argument(help="A table of the mesh's points.", show_default=False)
    ] = None,
    x_columns: XColumns = None,
    weights: Annotated[
        str | None, option("The column of the points' areas or volumes.", metavar="COLUMN")
    ] = None,
    grid: Annotated[str | None, option("In place of the table, a grid's points by axis, as 65,65.")] = None,
    length: Annotated[str | None, option("The correlation length: one number, or one an axis.")] = None,
    covariance: Annotated[str | None, option("matern (the default), exponential or gaussian.")] = None,
    smoothness: Annotated[float | None, option("Matérn's ν; by default 1.5.")] = None,
    variance: Annotated[float | None, option("By default 1.")] = None,
    model: Annotated[str | None, option("lognormal (the default), normal, affine or periodic.")] = None,
    modes: Annotated[int | None, counted("The most modes.")] = None,
    keep: Annotated[float | None, option("The share of the variance that is to be kept.")] = None,
    output: Output = None,
    get: Get = None,
    local: LocalFlag = False,
    job: JobOptions,
    service: Service,
) -> None:
    """Find a random field's eigenvalues and b_j. --output gets its modes, as npy. It needs no service."""
    import numpy as np

    _check_waits(job, output)
    if weights and not (points and x_columns):
        raise InvalidRequest("--weights: give the table, and name the coordinates' columns with --x-columns")
    fields = stated(grid=_listed(grid), length=_listed(length), covariance=covariance, smoothness=smoothness)
    fields |= stated(variance=variance, model=model, modes=modes, keep=keep)
    for name, columns in stated(points=points and (x_columns or ""), weights=weights).items():
        fields[name] = stated(array=File(points or ""), columns=column_list(columns))
    body = job.body(fields)
    if service.is_used(local, need_of_service(body, job, get)):
        from lowdisc.client.client import Client

        found = job.run(service, uploaded(body, service), "fields")
        with Client(service.url, progress=service.progress) as client:
            made = client.field(found["id"]) if output else None
    else:
        from lowdisc.common.validation import parse
        from lowdisc.fields.build import compute
        from lowdisc.fields.requests import FieldRequest

        body, source = localized(body)
        with bar("field", service.progress) as progress:
            made = compute(parse(FieldRequest, body), source, progress)
        found = made.report().model_dump(mode="json")
    if output and made:
        with writing(output, binary=True) as file:
            np.save(file, made.modes, allow_pickle=False)
    show_with_notes(found, get)


@commands.command()
@command
def study(
    *,
    problem: _Problem = None,
    dimension: _Dimension = None,
    methods: Annotated[str | None, option("Their names, as a,b.")] = None,
    tolerances: Annotated[str | None, option("Compare multilevel methods at these, as a,b.")] = None,
    seed: _Seed = None,
    output: Output = None,
    get: Get = None,
    local: LocalFlag = False,
    job: JobOptions,
    service: Service,
) -> None:
    """Compare methods on a built-in problem. --output gets the plot, as SVG. It needs no service."""
    from lowdisc.studies.plot import plot
    from lowdisc.studies.results import Curve

    _check_waits(job, output)
    fields = stated(problem=problem and {"name": problem}, dimension=dimension, seed=seed)
    body = job.body(fields | stated(methods=_listed(methods), tolerances=_listed(tolerances)))
    if service.is_used(local, need_of_service(body, job, get)):
        found = job.run(service, body, "studies", *["multilevel"] * ("tolerances" in body))
    else:
        from lowdisc.studies import compare

        options = {name: value for name, value in body.items() if name != "problem"}
        with bar("study", service.progress) as progress:
            found = compare.study(body.get("problem", {}), progress=progress, **options).model_dump()
    if output:
        with writing(output) as file:
            file.write(plot([Curve.model_validate(one) for one in found["curves"]], body["problem"]["name"]))
    show(found, get)
