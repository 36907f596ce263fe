"""`evaluate` and `rank`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from lowdisc.client.bars import bar
from lowdisc.common.keywords import stated
from lowdisc_app.cli.criteria import CriterionFields, require_weights
from lowdisc_app.cli.groups import (
    BUILT_IN,
    JobOptions,
    LocalFlag,
    Service,
    generator_in_file,
    is_file,
    option,
)
from lowdisc_app.cli.running import Get, command, show

if TYPE_CHECKING:
    from lowdisc.generators import AnyGenerator

commands = typer.Typer()


def _need(job: JobOptions, names: list[str]) -> str | None:
    """What cannot be done without the service, if anything."""
    stored = (name for name in names if name not in BUILT_IN and not is_file(name))
    return "--no-wait" if job.no_wait else next((f"the generator {name}" for name in stored), None)


def _found_here(name: str) -> "AnyGenerator | str":
    return generator_in_file(name) if is_file(name) else name


def _evaluate_here(generator: str, body: dict[str, Any], shown: bool | None) -> dict[str, Any]:
    from lowdisc.common.validation import parse
    from lowdisc.spaces.requests import EvaluateRequest

    request = parse(EvaluateRequest, body)
    from lowdisc.construction import build

    with bar("evaluation", shown) as progress:
        return build.evaluate(_found_here(generator), request, progress).model_dump(
            mode="json", exclude_none=True
        )


@commands.command()
@command
def evaluate(
    generator: Annotated[str, typer.Argument(help="A built-in name, a file, an id or a name.")],
    *,
    fields: CriterionFields,
    worst: Annotated[int | None, option("How many of the worst projections to name.")] = None,
    get: Get = None,
    local: LocalFlag = False,
    job: JobOptions,
    service: Service,
) -> None:
    """Measure a generator: its error for given weights, its t-value, or its spectral test.

    A file or a built-in generator is evaluated here, unless a service is named.
    """
    body = require_weights(job.body(fields | stated(worst=worst)))
    if service.is_used(local, _need(job, [generator])):
        show(job.run(service, body, "generators", service.generator(generator), "evaluate"), get)
    else:
        show(_evaluate_here(generator, body, service.progress), get)


def _rank_here(names: list[str], body: dict[str, Any], shown: bool | None) -> dict[str, Any]:
    from lowdisc.common.validation import parse
    from lowdisc.spaces.requests import RankRequest

    request = parse(RankRequest, body)
    from lowdisc.construction import ranking

    with bar("ranking", shown) as progress:
        found = ranking.rank({name: _found_here(name) for name in names} or None, request, progress)
    return found.model_dump(mode="json", exclude_none=True)


@commands.command()
@command
def rank(
    generators: Annotated[
        list[str] | None,
        typer.Argument(help="Built-in names, files, ids or names. By default the catalogue."),
    ] = None,
    *,
    fields: CriterionFields,
    get: Get = None,
    local: LocalFlag = False,
    job: JobOptions,
    service: Service,
) -> None:
    """Rank generators for given weights and n, the best first.

    Files and built-in generators are ranked here, unless a service is named.
    """
    body, names = require_weights(job.body(fields)), generators or []
    catalogue = None if names or local else "the catalogue"
    if service.is_used(local, _need(job, names) or catalogue):
        listed = stated(generators=[service.generator(name) for name in names] or None)
        show(job.run(service, body | listed, "rankings"), get)
    else:
        show(_rank_here(names, body, service.progress), get)
