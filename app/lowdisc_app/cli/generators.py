"""`construct`, `points`, `import` and `export`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from typing import IO, Annotated, Any

import typer

from lowdisc.client.bars import bar
from lowdisc.common.keywords import stated
from lowdisc.errors import InvalidRequest
from lowdisc_app.cli import stored
from lowdisc_app.cli.criteria import CriterionFields, require_weights
from lowdisc_app.cli.groups import (
    BUILT_IN,
    DesignFields,
    JobOptions,
    LocalFlag,
    Service,
    counted,
    generator_file,
    generator_in_file,
    is_file,
    option,
    parse_json,
)
from lowdisc_app.cli.running import TABLES, Get, Output, command, format_of, read, render, show, writing

commands = typer.Typer()
commands.add_typer(stored.commands)

_Name = Annotated[str | None, option("Give it this name in the catalogue.")]
_EXPORTS = {".json": "json", ".txt": "lddata", ".npz": "npz", ".onnx": "onnx"}


def _construct_here(body: dict[str, Any], shown: bool | None) -> dict[str, Any]:
    from lowdisc.common.validation import parse
    from lowdisc.spaces.requests import GeneratorRequest

    request = parse(GeneratorRequest, body)
    from lowdisc.construction.build import construct

    with bar("generator", shown) as progress:
        base = generator_in_file(request.extend) if request.extend else None
        return construct(request, base, progress).model_dump(mode="json", exclude_none=True)


def _fields_in_file(name: str) -> dict[str, Any]:
    """A generator file as JSON. One that `construct` wrote keeps what it was built for, to be cited."""
    from lowdisc.formats.generator_files import format_for, read_generator

    with generator_file(name) as content:
        fields = read_generator(content, format=format_for(name)).model_dump(mode="json", exclude_none=True)
    with suppress(InvalidRequest):
        own = parse_json(content, name)
        if isinstance(own, dict) and "request" in own and own.get("z") == fields.get("z"):
            return own | fields
    return fields


def _as_lddata(fields: dict[str, Any]) -> bytes:
    from lowdisc.formats.generator_files import write_lddata
    from lowdisc.generators import STORED_KINDS

    kind = STORED_KINDS[fields["kind"]]
    generator = kind.from_stored({name: fields[name] for name in kind.model_fields if name in fields})
    return write_lddata(generator, id=fields.get("id"), names=fields.get("names", ())).encode()


@commands.command()
@command
def construct(
    *,
    fields: CriterionFields,
    kind: Annotated[str | None, option("lattice (the default), polynomial_lattice or sobol.")] = None,
    n_min: Annotated[int | None, counted("Embed it: good at every power of 2 from here to n.")] = None,
    search: Annotated[str | None, option("cbc (the default) or korobov.")] = None,
    tries: Annotated[int | None, counted("Random candidates, where there is no fast search.")] = None,
    seed: Annotated[int | None, option("Decides those candidates.")] = None,
    extend: Annotated[str | None, option("Keep the components of this id, name or file.")] = None,
    name: _Name = None,
    format: Annotated[str | None, option("json (the default), or lddata, as for a .txt output.")] = None,
    output: Output = None,
    get: Get = None,
    local: LocalFlag = False,
    job: JobOptions,
    service: Service,
) -> None:
    """Construct a generator. It needs no service.

    It is computed here, unless a service is named, or --name, --no-wait or --extend needs one.
    """
    format = format or ("lddata" if format_of(output, _EXPORTS) == "lddata" else "json")
    if format not in ("json", "lddata") or (format == "lddata" and (get or job.no_wait)):
        raise InvalidRequest("--format: it is json or lddata, and json with --get or --no-wait")
    fields |= stated(kind=kind, n_min=n_min, search=search, tries=tries, seed=seed, extend=extend)
    body = require_weights(job.body(fields))
    base = str(body.get("extend") or "")
    needs = {"--name": name, "--no-wait": job.no_wait, "--extend with an id": base and not is_file(base)}
    remote = service.is_used(local, next((need for need in needs if needs[need]), None))
    with writing(output) as file:
        if remote:
            body |= stated(extend=service.generator(base) if base else None, name=name)
            found = job.run(service, body, "generators")
        else:
            found = _construct_here(body, service.progress)
        file.write(_as_lddata(found) if format == "lddata" else render(found, get))


def _points_here(generator: str, fields: dict[str, Any], file: IO[bytes], shown: bool | None) -> None:
    from lowdisc.common.validation import parse
    from lowdisc.formats.array_writer import Table
    from lowdisc.generators import builtin
    from lowdisc.points.design import Design
    from lowdisc.points.point_set import PointSet

    design = parse(Design, {"generator": generator, **fields})
    made = PointSet(generator_in_file(generator) if is_file(generator) else builtin(generator), design)

    def blocks() -> Iterator[Any]:
        done = 0
        for block in made.blocks():
            yield block
            done += block.size
            progress(done / prod(made.design.shape))

    with bar("points", shown) as progress:
        file.writelines(Table.of_design(made.design).chunks(blocks()))


@commands.command()
@command
def points(
    generator: Annotated[str, typer.Argument(help=f"{', '.join(BUILT_IN)}, a file, an id or a name.")],
    *,
    design: DesignFields,
    format: Annotated[str | None, option("csv, json, npy or raw; by default the output's, or csv.")] = None,
    output: Output = None,
    local: LocalFlag = False,
    service: Service,
) -> None:
    """Write the points of a design. It needs no service.

    A file's points are made here, and so are a built-in generator's unless a service is named.
    """
    fields = design | {"format": format or format_of(output, TABLES) or "csv"}
    with writing(output, binary=fields["format"] in ("npy", "raw")) as file:
        # A bar would be drawn over points that go to the same terminal.
        shown = False if file.isatty() else service.progress
        if local or is_file(generator) or (generator in BUILT_IN and not service.url):
            return _points_here(generator, fields, file, shown)
        service.transport.progress = shown
        fields["generator"] = generator
        if "inputs" in fields:
            return service.transport.download("/v1/points", {}, file, json.dumps(fields).encode())
        return service.transport.download("/v1/points", fields, file)


@commands.command("import")
@command
def import_generator(
    file: Annotated[str, typer.Argument(help="LDData, LatNet Builder's output or JSON; - for stdin.")],
    *,
    format: Annotated[str | None, option("By default it is recognised.")] = None,
    n: Annotated[int | None, counted("The number of points, if the file does not say.", "-n", "--n")] = None,
    name: _Name = None,
    get: Get = None,
    service: Service,
) -> None:
    """Store a generator file in the catalogue."""
    from lowdisc.formats.generator_files import format_for

    found = service.call(
        "POST", "generators", "import", body=read(file), format=format_for(file, format), n=n
    )
    show(service.call("PUT", "generators", found["id"], "names", name) if name else found, get)


@commands.command()
@command
def export(
    id: Annotated[str, typer.Argument(help="A generator's id, name or file, or a surrogate's id or name.")],
    *,
    format: Annotated[
        str | None, option("A generator: lddata or json. A surrogate: npz or onnx. By default the output's.")
    ] = None,
    output: Output = None,
    service: Service,
) -> None:
    """Write a generator's file, or a surrogate's."""
    from lowdisc.client.jobs import collection_of
    from lowdisc.client.transport import path

    format = format or format_of(output, _EXPORTS)
    if format not in (None, *_EXPORTS.values()):
        raise InvalidRequest(f"--format: must be one of {', '.join(_EXPORTS.values())}")
    if is_file(id) and format in (None, "lddata"):
        with writing(output) as file:
            file.write(_as_lddata(_fields_in_file(id)))
        return
    if is_file(id):
        id = service.generator(id)
    if format is None:
        format = "lddata" if collection_of(service.transport, id) == "generators" else "npz"
    surrogate = format in ("npz", "onnx")
    with writing(output, binary=surrogate) as file:
        source = path("surrogates", id, "export") if surrogate else path("generators", id)
        service.transport.download(source, {"format": format}, file)
