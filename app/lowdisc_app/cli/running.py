"""How a command runs: its shared options, its output and its exit status."""

import inspect
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import IO, Annotated, Any, get_args, get_origin

import typer

from lowdisc.common.files import replacing
from lowdisc.errors import Conflict, Forbidden, InvalidRequest, LowdiscError, NotFound, StoreFull, Unavailable


class NotConverged(LowdiscError):
    """The result is printed, but does not meet the tolerance."""


EXIT_CODES: dict[type[Exception], int] = {
    InvalidRequest: 2,
    NotFound: 3,
    Conflict: 4,
    Forbidden: 5,
    Unavailable: 6,
    StoreFull: 7,
    NotConverged: 8,
}
"""Any other failure is 1. Bad usage is 2 as well."""

TABLES = {".csv": "csv", ".json": "json", ".npy": "npy", ".raw": "raw", ".bin": "raw"}
"""The formats of an array, by suffix."""

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write this file, wholly or not at all.", dir_okay=False)
]
Get = Annotated[
    str | None, typer.Option(metavar="FIELD", help="Print only this field of the result, such as id.")
]


class Group:
    """In `Annotated[T, Group(make)]`, stands for the options of `make`, and gets what it returns."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self.make, self.options = make, inspect.signature(make).parameters


def _group(annotation: Any) -> Group | None:
    last = get_args(annotation)[-1] if get_origin(annotation) is Annotated else None
    return last if isinstance(last, Group) else None


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Spread the function's groups of options, and turn its failures into a line and an exit status."""
    own = inspect.signature(function).parameters
    groups = {name: group for name in own if (group := _group(own[name].annotation))}

    @wraps(function)
    def run(**given: Any) -> None:
        with _reporting():
            for name, group in groups.items():
                given[name] = group.make(**{option: given.pop(option) for option in group.options})
            function(**given)

    options = [
        option.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name in own
        for option in (groups[name].options.values() if name in groups else [own[name]])
    ]
    vars(run)["__signature__"] = inspect.Signature(options)
    run.__annotations__ = {option.name: option.annotation for option in options}
    return run


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has all that it wants. Python would flush again at its exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
    except (LowdiscError, OSError) as error:
        note(str(error))
        code = next((code for kind, code in EXIT_CODES.items() if isinstance(error, kind)), 1)
        raise typer.Exit(code) from None


def note(text: str) -> None:
    typer.echo(f"lowdisc: {text}", err=True)


def read(file: str | Path) -> bytes:
    """A file, or standard input for `-`."""
    try:
        return sys.stdin.buffer.read() if str(file) == "-" else Path(file).read_bytes()
    except OSError as error:
        raise InvalidRequest(f"cannot read {file}: {error.strerror}") from None


@contextmanager
def writing(output: Path | None, *, binary: bool = False) -> Iterator[IO[bytes]]:
    """Standard output, or a file that takes the place of `output` once it is whole."""
    if output is None or str(output) in ("-", "/dev/stdout"):
        if binary and sys.stdout.isatty():
            raise InvalidRequest("--output: this format is binary; name a file, or pipe it")
        yield sys.stdout.buffer
        return
    with replacing(output) as file:
        yield file


def format_of(output: Path | None, known: dict[str, str]) -> str | None:
    """The format that a file's suffix stands for."""
    return known.get(output.suffix.lower()) if output else None


def render(result: Any, field: str | None = None) -> bytes:
    """One line of JSON. A `field`, such as `loo.rmse`, that is text has no quotes."""
    for name in field.split(".") if field else ():
        if not isinstance(result, dict) or name not in result:
            choices = f"; there are {', '.join(result)}" if isinstance(result, dict) else ""
            raise InvalidRequest(f"--get {field}: the result has no {name}{choices}")
        result = result[name]
    return f"{result if isinstance(result, str) else json.dumps(result)}\n".encode()


def show(result: Any, field: str | None = None) -> None:
    sys.stdout.buffer.write(render(result, field))


def show_with_notes(result: dict[str, Any], field: str | None) -> None:
    show(result, field)
    for text in result.get("notes", ()):
        note(text)
