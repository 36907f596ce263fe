"""`integrate`."""

from typing import Annotated, Any

import typer

from lowdisc.client.bars import bar
from lowdisc.common.keywords import stated
from lowdisc_app.cli.groups import DesignFields, JobOptions, LocalFlag, Service, counted, option
from lowdisc_app.cli.running import Get, NotConverged, command, read, show_with_notes
from lowdisc_app.cli.values import Confidence, SurrogateOption, ValueOptions, is_remote, localized, uploaded

commands = typer.Typer()

_OF_TOLERANCE = {"dimension", "seed", "replications"}
_ABS_TOL = "The half-width that is wanted, or one for each output and ratio, such as 1e-3,,1e-5."
_EXPENSIVE = "For a problem without -n: learn the points and a control variate, to save evaluations."
_RATIO = "Also the quotient of two outputs, numbered from 0, such as 1/0. It may be repeated."
_CONTROL_MEANS = "The known means of the last outputs, which then serve as control variates."


def _numbers(text: str | None) -> str | list[str | None] | None:
    """One number, or a list in which an empty place is None. The request checks them."""
    return [part.strip() or None for part in text.split(",")] if text and "," in text else text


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
    abs_tol: Annotated[str | None, option(_ABS_TOL, metavar="NUMBERS")] = None,
    rel_tol: Annotated[str | None, option("The same, relative to the estimate.", metavar="NUMBERS")] = None,
    ratio: Annotated[list[str] | None, option(_RATIO, metavar="I/J")] = None,
    control_means: Annotated[str | None, option(_CONTROL_MEANS, metavar="NUMBERS")] = None,
    expensive: Annotated[bool, option(_EXPENSIVE, "--expensive")] = False,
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
    fields = stated(abs_tol=_numbers(abs_tol), rel_tol=_numbers(rel_tol), max_n=max_n, method=method)
    fields |= stated(
        confidence=confidence, control_means=_numbers(control_means), expensive=expensive or None
    )
    fields |= stated(ratios=[pair.replace("/", ",").split(",") for pair in ratio] if ratio else None)
    to_tolerance = not values.values and design.keys() <= _OF_TOLERANCE
    to_tolerance &= bool(abs_tol or rel_tol) or not values.generator
    design |= stated(generator=values.generator)
    fields |= design if to_tolerance or not design else {"design": design}
    body = job.body(fields | stated(surrogate=surrogate) | values.fields())
    if is_remote(body, local, job, get, service):
        found = job.run(service, uploaded(body, service), "integrals")
    else:
        found = _integrate_here(body, service.progress)
    show_with_notes(found, get)
    if found.get("converged") is False:
        raise NotConverged("the interval is wider than the tolerance; take more points")
