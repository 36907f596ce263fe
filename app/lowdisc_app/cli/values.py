"""The options that give a command its values, and their way into a request, here or on the service."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from lowdisc.common.keywords import stated
from lowdisc.errors import InvalidRequest
from lowdisc_app.cli.groups import BUILT_IN, JobOptions, Service, generator_in_file, is_file, option
from lowdisc_app.cli.running import Group, read

if TYPE_CHECKING:
    from lowdisc.observations.samples import Source

Confidence = Annotated[float | None, option("Of the interval; by default 0.95.")]
SurrogateOption = Annotated[
    str | None, option("A surrogate in place of values: an npz file, an id or a name.", metavar="FILE|ID")
]
XColumns = Annotated[
    str | None, option("The inputs' columns: headers, or numbers from 0, as a,b.", metavar="COLUMNS")
]

_STORED_FIELDS = ("id", "names", "created_at", "owners", "expires_at", "request", "extends")


@dataclass(frozen=True)
class File:
    """Stands in a request for a file that is yet to be read or uploaded."""

    name: str


def column_list(text: str | None) -> list[int | str] | None:
    names = map(str.strip, text.split(",")) if text else ()
    return [int(name) if name.isdecimal() else name for name in names] or None


@dataclass(frozen=True)
class _Values:
    values: Annotated[
        str | None,
        Argument(help="A table, or an npy or JSON file, of values; - for stdin.", show_default=False),
    ] = None
    generator: Annotated[
        str | None,
        option("Whose points they are: a built-in generator, a file, an id or a name.", "--generator", "-g"),
    ] = None
    problem: Annotated[str | None, option("A built-in problem, in place of the file.")] = None
    columns: Annotated[str | None, option("The outputs' columns: headers, or numbers from 0, as a,b.")] = None
    x: Annotated[str | None, option("The points, if they have a file of their own.", metavar="FILE")] = None
    x_columns: XColumns = None

    def part(self, columns: str | None, flag: str) -> dict[str, Any]:
        """Some columns of the file of values."""
        if not self.values:
            raise InvalidRequest(f"{flag}: this is for a file of values; give one")
        return stated(array=File(self.values), columns=column_list(columns))

    def level(self, text: str) -> dict[str, Any]:
        """One of the `fidelities`, from `FILE` or `FILE:N`. Its columns are those of the file of values."""
        name, colon, count = text.rpartition(":")
        if colon and count.isdecimal():
            values = stated(array=File(name), columns=column_list(self.columns))
            return {"values": values, "n": int(count)}
        if self.x:
            raise InvalidRequest(
                "--fidelity: its points must be in the file itself; use --x-columns, not --x"
            )
        return replace(self, values=text, problem=None).fields()

    def fields(self) -> dict[str, Any]:
        """The request's `values` and `x`."""
        if self.values and self.problem:
            raise InvalidRequest("--problem: it stands in place of the file of values; give one of them")
        fields: dict[str, Any] = {"values": {"problem": {"name": self.problem}}} if self.problem else {}
        if self.values or self.columns:
            fields["values"] = self.part(self.columns, "--columns")
        if self.x:
            fields["x"] = stated(array=File(self.x), columns=column_list(self.x_columns))
        elif self.x_columns:
            fields["x"] = self.part(self.x_columns, "--x-columns")
        return fields


ValueOptions = Annotated[_Values, Group(_Values)]


def _leaves(fields: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        for level in value if key == "fidelities" and isinstance(value, list) else ():
            yield from _leaves({"": level})
        yield from _leaves(value) if isinstance(value, dict) else [(key, value)]


def _with_files(fields: dict[str, Any], array: Callable[[str], Any], generator: Callable[[str], Any]) -> Any:
    def opened(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: opened(name, part) for name, part in value.items()}
        if key == "fidelities" and isinstance(value, list):
            return [opened("", one) for one in value]
        if key == "generator" and isinstance(value, str) and is_file(value):
            return generator(value)
        return array(value.name) if isinstance(value, File) else value

    return opened("", fields)


def need_of_service(body: dict[str, Any], job: JobOptions, get: str | None) -> str | None:
    """What in a command only a service can give, if anything."""
    for key, value in _leaves(body):
        stored_generator = (
            key == "generator" and isinstance(value, str) and value not in BUILT_IN and not is_file(value)
        )
        if stored_generator or (key == "array" and isinstance(value, str)):
            return f"the {key} {value!r}, which is no file,"
    if "name" in body:
        return "--name"
    if get and get.split(".")[0] in _STORED_FIELDS:
        return f"--get {get}"
    return "--no-wait" if job.no_wait else "--recompute" if job.recompute else None


def is_remote(
    body: dict[str, Any],
    local: bool,
    job: JobOptions,
    get: str | None,
    service: Service,
    flag: str = "--surrogate",
    surrogate: str | None = None,
) -> bool:
    """Whether the service computes a request. A surrogate, its own or a `flag`'s, is used here if a file."""
    surrogate, need = surrogate or body.get("surrogate"), need_of_service(body, job, get)
    if not isinstance(surrogate, str):
        return service.is_used(local, need)
    if not is_file(surrogate):
        return service.is_used(local, f"the surrogate {surrogate!r}, which is no file,")
    if need:
        raise InvalidRequest(f"{flag}: a file is used here, but {need} needs the service; give an id")
    return False


def uploaded(body: dict[str, Any], service: Service) -> dict[str, Any]:
    """The request, with the ids of its files on the service."""
    upload = cache(lambda name: service.upload(name)["id"])
    return dict(_with_files(body, upload, cache(service.generator)))


def localized(body: dict[str, Any]) -> tuple[dict[str, Any], "Source"]:
    """The request, and a source that has its files."""
    from lowdisc.formats.value_files import read_values
    from lowdisc.generators.registry import name_of
    from lowdisc.observations.samples import localize

    table, generator = (
        cache(lambda name: read_values(read(name))),
        cache(lambda name: name_of(generator_in_file(name))),
    )
    return localize(_with_files(body, table, generator))
