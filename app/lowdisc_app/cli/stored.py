"""`list`, `name`, `delete`, `upload` and `download`."""

import json
from itertools import islice
from typing import Annotated, Any

import typer

from lowdisc.errors import InvalidRequest
from lowdisc_app.cli.groups import Service, count, option
from lowdisc_app.cli.running import TABLES, Get, Output, command, format_of, show, writing

commands = typer.Typer()

_SHORT_ID = 10
_LEFT_OUT = {"id", "names", "created_at", "expires_at"}


def _line(item: dict[str, Any]) -> str:
    """As JSON, users' text cannot break the line or drive the terminal."""
    details = (
        f"{field}={json.dumps(value, separators=(',', ':'))}"
        for field, value in item.items()
        if field not in _LEFT_OUT and value is not None
    )
    names = ",".join(item["names"]) or "-"
    return f"{item['id'][:_SHORT_ID]}  {item['created_at'][:19]}Z  {names:16}  {' '.join(details)}"


@commands.command("list")
@command
def list_stored(
    collection: Annotated[
        str, typer.Argument(help="Such as generators, surrogates, arrays, integrals or campaigns.")
    ],
    *,
    filters: Annotated[
        list[str] | None,
        option(
            "Such as name=flow, method=gp or n=2^10. Repeat it for more.", "--where", metavar="FIELD=VALUE"
        ),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 20,
    as_json: Annotated[bool, option("One JSON object a line, with whole ids.", "--json")] = False,
    service: Service,
) -> None:
    """List what the service stores, newest first."""
    from lowdisc.client.jobs import search

    wanted: dict[str, Any] = {"limit": min(limit, 1000)}
    for text in filters or ():
        field, equals, value = text.partition("=")
        if not equals:
            raise InvalidRequest(f"--where {text}: write FIELD=VALUE")
        wanted[field] = count(value) if field == "n" else value
    for item in islice(search(service.transport, collection, wanted), limit):
        show(item if as_json else _line(item))


@commands.command("name")
@command
def give_name(
    id: Annotated[str, typer.Argument(help="A generator's or a surrogate's id, or a name that it has.")],
    name: Annotated[str, typer.Argument(help="It works wherever the id does, and never moves.")],
    *,
    get: Get = None,
    service: Service,
) -> None:
    """Name a stored generator or surrogate, and print it."""
    from lowdisc.client.jobs import collection_of

    show(service.call("PUT", collection_of(service.transport, id), id, "names", name), get)


@commands.command()
@command
def delete(
    collection: Annotated[str, typer.Argument(help="As for `list`.")],
    id: Annotated[str, typer.Argument(help="An id or a name.")],
    *,
    service: Service,
) -> None:
    """Remove something stored, unless another result needs it."""
    from lowdisc.client.transport import path

    service.transport.json("DELETE", path(collection, id), repeatable=False)


@commands.command()
@command
def upload(
    file: Annotated[str, typer.Argument(help="A table, or an npy or JSON file; - for stdin.")],
    *,
    get: Get = None,
    service: Service,
) -> None:
    """Store an array, and print its id and shape."""
    show(service.upload(file), get)


@commands.command()
@command
def download(
    id: Annotated[str, typer.Argument(help="An array's id.")],
    *,
    format: Annotated[str | None, option("csv, json, npy or raw; by default the output's, or csv.")] = None,
    output: Output = None,
    service: Service,
) -> None:
    """Write a stored array."""
    from lowdisc.client.transport import path

    format = format or format_of(output, TABLES) or "csv"
    with writing(output, binary=format in ("npy", "raw")) as file:
        service.transport.download(path("arrays", id), {"format": format}, file)
