"""`summarize` and `validate`."""

from typing import Annotated, Any

import typer

from lowdisc.client.bars import bar
from lowdisc.common.keywords import stated
from lowdisc.errors import InvalidRequest
from lowdisc_app.cli.groups import DesignFields, JobOptions, LocalFlag, Service, option
from lowdisc_app.cli.running import Get, command, note, read, show
from lowdisc_app.cli.values import Confidence, SurrogateOption, ValueOptions, is_remote, localized, uploaded

commands = typer.Typer()


def numbers(given: list[str] | None, flag: str) -> list[float] | None:
    """Of an option that may repeat, and may list several."""
    try:
        return [float(one) for text in given for one in text.split(",")] if given else None
    except ValueError:
        raise InvalidRequest(f"{flag}: write numbers, as 0.5 or 0.05,0.95") from None


def _summarize_here(body: dict[str, Any], shown: bool | None) -> dict[str, Any]:
    from lowdisc.common.validation import parse
    from lowdisc.summaries.requests import SummaryRequest
    from lowdisc.summaries.summarize import of_surrogate, of_values
    from lowdisc.surrogates.loading import load

    fields, source = localized(body)
    request = parse(SummaryRequest, fields)
    with bar("summary", shown) as progress:
        if request.surrogate is None:
            found = of_values(request, source, progress)
        else:
            found = of_surrogate(load(read(request.surrogate)), request, progress)
    return found.model_dump(mode="json", exclude_none=True)


@commands.command()
@command
def summarize(
    *,
    values: ValueOptions,
    design: DesignFields,
    surrogate: SurrogateOption = None,
    quantile: Annotated[
        list[str] | None,
        option("Their probabilities; by default 0.05,0.5,0.95.", "--quantile", "--quantiles"),
    ] = None,
    threshold: Annotated[
        list[str] | None,
        option(
            "Levels whose probability of being exceeded is wanted, as 150,200.", "--threshold", "--thresholds"
        ),
    ] = None,
    method: Annotated[str | None, option("For values: auto (the default), gp or empirical.")] = None,
    bins: Annotated[int | None, option("Of the histogram; by default 20.")] = None,
    confidence: Confidence = None,
    get: Get = None,
    local: LocalFlag = False,
    job: JobOptions,
    service: Service,
) -> None:
    """Find the mean, sd, quantiles and exceedance probabilities, with intervals. It needs no service.

    Give --surrogate, or a file of values and the options that made its points.
    """
    fields = stated(surrogate=surrogate, method=method, bins=bins, confidence=confidence)
    fields |= stated(quantiles=numbers(quantile, "--quantile"), thresholds=numbers(threshold, "--threshold"))
    if surrogate and "seed" in design:
        fields["seed"] = design.pop("seed")
    fields |= stated(design=design | stated(generator=values.generator) or None)
    body = job.body(fields | values.fields())
    if values.values and not surrogate and "generator" not in body.get("design", {}):
        raise InvalidRequest(
            "--generator: give the options that made the points. For runs at any other points, "
            "`lowdisc fit -o model.npz` first, and then `lowdisc summarize --surrogate model.npz`"
        )
    if is_remote(body, local, job, get, service):
        found = job.run(service, uploaded(body, service), "summaries")
    else:
        found = _summarize_here(body, service.progress)
    show(found, get)
    outputs = found.get("outputs", ())
    for one in outputs:
        for text in one["notes"]:
            note(f"output {one['output']}: {text}" if len(outputs) > 1 else text)


@commands.command()
@command
def validate(
    surrogate: Annotated[str, typer.Argument(help="An npz file, an id or a name.", metavar="FILE|ID")],
    *,
    get: Get = None,
    local: LocalFlag = False,
    job: JobOptions,
    service: Service,
) -> None:
    """Check a surrogate against runs that it was not given. A file needs no service."""
    body = job.body({"surrogate": surrogate})
    if is_remote(body, local, job, get, service):
        found = job.run(service, body, "validations")
    else:
        found = _validate_here(body, service.progress)
    show(found, get)
    for text in (*found.get("notes", ()), *found.get("mismatches", ())):
        note(text)


def _validate_here(body: dict[str, Any], shown: bool | None) -> dict[str, Any]:
    from lowdisc.common.validation import parse
    from lowdisc.surrogates.loading import load
    from lowdisc.validation.requests import ValidationRequest
    from lowdisc.validation.validate import validation_of

    request = parse(ValidationRequest, body)
    with bar("validation", shown) as progress:
        return validation_of(load(read(request.surrogate)), request, progress).model_dump(mode="json")
