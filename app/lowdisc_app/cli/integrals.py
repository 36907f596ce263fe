"""`integrate`."""

from typing import Annotated, Any

import typer

from lowdisc.client.bars import bar
from lowdisc.common.keywords import stated
from lowdisc_app.cli.groups import DesignFields, JobOptions, LocalFlag, Service, counted, option
from lowdisc_app.cli.running import Get, NotConverged, command, note, read, show
from lowdisc_app.cli.values import Confidence, SurrogateOption, ValueOptions, is_remote, localized, uploaded

commands = typer.Typer()

_OF_TOLERANCE = {"dimension", "seed", "replications"}


def _integrate_here(body: dict[str, Any], shown: bool | None) -> dict[str, Any]:
    from lowdisc.common.validation import parse
    from lowdisc.integration.integrate import compute
    from lowdisc.integration.of_surrogate import integral_of_surrogate
    from lowdisc.integration.requests import IntegralRequest
    from lowdisc.surrogates.loading import load

    fields, source = localized(body)
    request = parse(IntegralRequest, fields)
    with bar("integral", shown) as progress:
        if request.surrogate is None:
            found = compute(request, source, progress)
        else:
            found = integral_of_surrogate(load(read(request.surrogate)), request, progress)
    return found.model_dump(mode="json", exclude_none=True)


@commands.command()
@command
def integrate(
    *,
    values: ValueOptions,
    design: DesignFields,
    surrogate: SurrogateOption = None,
    abs_tol: Annotated[float | None, option("The half-width that is wanted.")] = None,
    rel_tol: Annotated[float | None, option("The same, relative to the estimate.")] = None,
    max_n: Annotated[int | None, counted("The budget, for a problem without -n.")] = None,
    method: Annotated[str | None, option("replications (the default) or bayesian.")] = None,
    confidence: Confidence = None,
    get: Get = None,
    local: LocalFlag = False,
    job: JobOptions,
    service: Service,
) -> None:
    """Find the mean of values, a built-in problem or a surrogate, with an interval. It needs no service.

    Given a problem and a tolerance but no -n, n doubles until the tolerance is met.
    The exit status is 8 if it is not.
    """
    fields = stated(abs_tol=abs_tol, rel_tol=rel_tol, max_n=max_n, method=method, confidence=confidence)
    to_tolerance = not values.values and design.keys() <= _OF_TOLERANCE
    to_tolerance &= bool(abs_tol or rel_tol) or not values.generator
    design |= stated(generator=values.generator)
    fields |= design if to_tolerance or not design else {"design": design}
    body = job.body(fields | stated(surrogate=surrogate) | values.fields())
    if is_remote(body, local, job, get, service):
        found = job.run(service, uploaded(body, service), "integrals")
    else:
        found = _integrate_here(body, service.progress)
    show(found, get)
    for text in found.get("notes", ()):
        note(text)
    if found.get("converged") is False:
        raise NotConverged("the interval is wider than the tolerance; take more points")
