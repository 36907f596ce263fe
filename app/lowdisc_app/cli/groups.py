"""The options that several commands share."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lowdisc.common.keywords import stated
from lowdisc.errors import FileNeedsFormat, FileNeedsN, InvalidRequest
from lowdisc_app.cli.running import Group, read

if TYPE_CHECKING:
    from lowdisc.client.transport import Transport
    from lowdisc.generators import Generator

BUILT_IN = ("lattice2", "lattice", "sobol", "iid", "halton", "faure", "kronecker", "latin")

_POWER = re.compile(r"2(?:\^|\*\*)(\d\d?)")


def count(text: str) -> int:
    """A whole number, which may be written 2^20."""
    try:
        return 1 << int(power[1]) if (power := _POWER.fullmatch(text)) else int(text)
    except ValueError:
        raise typer.BadParameter("write a whole number, such as 1024 or 2^10") from None


def option(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **more)


def counted(help: str, *names: str) -> Any:
    return option(help, *names, parser=count, metavar="N")


def is_file(name: str) -> bool:
    """Whether an argument that may be an id or a name is a file."""
    return name not in BUILT_IN and (name == "-" or "/" in name or Path(name[:255]).is_file())


@contextmanager
def generator_file(name: str) -> Iterator[bytes]:
    """The content of a file that stands for a generator. The command's -n and --format are not the file's."""
    content = read(name)
    try:
        yield content
    except InvalidRequest as error:
        lacking = isinstance(error, FileNeedsN | FileNeedsFormat)
        hint = "; only `lowdisc import` takes a file's -n and --format" if lacking else ""
        raise type(error)(f"{name}: {error}{hint}") from None


def generator_in_file(name: str) -> "Generator":
    from lowdisc.formats.generator_files import format_for, read_generator

    with generator_file(name) as content:
        return read_generator(content, format=format_for(name))


LocalFlag = Annotated[bool, option("Compute here, even if a service is named.", "--local")]


@dataclass(frozen=True)
class _Service:
    url: Annotated[
        str | None, option("The service, by default http://127.0.0.1:8000.", envvar="LOWDISC_URL")
    ] = None
    quiet: Annotated[bool, option("No progress bar, even on a terminal.", "--quiet", "-q")] = False

    @property
    def progress(self) -> bool | None:
        return False if self.quiet else None

    @cached_property
    def transport(self) -> "Transport":
        from lowdisc.client.transport import Transport

        return Transport(self.url, progress=self.progress)

    def call(self, method: str, *segments: str, body: bytes | None = None, **parameters: Any) -> Any:
        from lowdisc.client.transport import path

        return self.transport.json(method, path(*segments), parameters, body)

    def upload(self, name: str) -> dict[str, Any]:
        """Store a file of values, or standard input for `-`."""
        from lowdisc.client.uploads import upload_file

        return upload_file(self.transport, read(name) if name == "-" else Path(name))

    def is_used(self, local: bool, need: str | None) -> bool:
        """Whether to compute there: if it is named, or if there is something that would `need` it."""
        if local and need:
            raise InvalidRequest(f"--local: {need} needs the service")
        return not local and bool(need or self.url)

    def generator(self, name: str) -> str:
        """An id or a name. A file is imported."""
        if not is_file(name):
            return name
        from lowdisc.formats.generator_files import format_for

        with generator_file(name) as content:
            return str(self.call("POST", "generators", "import", body=content, format=format_for(name))["id"])


Service = Annotated[_Service, Group(_Service)]


def _design(
    n: Annotated[int | None, counted("The size of the point set, such as 1024 or 2^10.", "-n", "--n")] = None,
    dimension: Annotated[int | None, counted("By default the generator's.", "--dimension", "-d")] = None,
    seed: Annotated[int | None, option("Without it the points are not randomised.")] = None,
    replications: Annotated[int | None, counted("Independent randomisations.")] = None,
    start: Annotated[int | None, counted("The first row, from 0.")] = None,
    count: Annotated[int | None, counted("How many rows.")] = None,
    order: Annotated[str | None, option("radical_inverse, gray or linear.")] = None,
    randomize: Annotated[str | None, option("shift; for a net lms, digital_shift or owen.")] = None,
    shift: Annotated[str | None, option("A lattice's shift, comma separated, in place of a seed.")] = None,
    interlacing: Annotated[int | None, option("For a higher-order net.")] = None,
    transform: Annotated[str | None, option("tent.")] = None,
    measure: Annotated[str | None, option("uniform, normal, chebyshev or brownian.")] = None,
    lower: Annotated[str | None, option("For uniform: one number, or one a dimension.")] = None,
    upper: Annotated[str | None, option("For uniform: one number, or one a dimension.")] = None,
    construction: Annotated[str | None, option("For brownian: pca, bridge or steps.")] = None,
    inputs: Annotated[
        str | None,
        option("A TOML or JSON file of named inputs, in place of -d and --measure.", metavar="FILE"),
    ] = None,
    dtype: Annotated[str | None, option("float64 or float32.")] = None,
) -> dict[str, Any]:
    fields = stated(**locals())
    if inputs is None:
        return fields
    from lowdisc.formats.input_files import read_inputs

    return fields | read_inputs(inputs).model_dump(mode="json")


DesignFields = Annotated[dict[str, Any], Group(_design)]


def parse_json(text: str | bytes, source: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"{source}: not valid JSON: {error}") from None


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {name: _merged(under.get(name), value) for name, value in over.items()}


@dataclass(frozen=True)
class _Job:
    request: Annotated[
        str | None, option("The request's JSON, or a file with it. Options override it.", metavar="JSON|FILE")
    ] = None
    settings: Annotated[
        list[str] | None,
        option("Any field of the request, such as device=gpu or a.b=[1,2].", "--set", metavar="FIELD=VALUE"),
    ] = None
    recompute: Annotated[bool, option("Compute even if the result is stored.", "--recompute")] = False
    no_wait: Annotated[bool, option("Print the job at once, in place of its result.", "--no-wait")] = False

    def body(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The request: the file's fields, then those of the options, then those of --set."""
        source = self.request or "{}"
        body = parse_json(source, "--request") if source.startswith("{") else parse_json(read(source), source)
        if not isinstance(body, dict):
            raise InvalidRequest(f"{self.request}: a request is a JSON object")
        body = _merged(body, fields)
        for setting in self.settings or ():
            place, equals, text = setting.partition("=")
            if not equals:
                raise InvalidRequest(f"--set {setting}: write FIELD=VALUE")
            try:
                value = parse_json(text, f"--set {place}")
            except InvalidRequest:
                if text.startswith(("{", "[")):
                    raise
                value = text
            for name in reversed(place.split(".")):
                value = {name: value}
            body = _merged(body, value)
        return dict(body)

    def run(self, service: _Service, body: dict[str, Any], *segments: str) -> dict[str, Any]:
        """The result, or with --no-wait the job."""
        from lowdisc.client import jobs
        from lowdisc.client.transport import path

        hold, content = 0 if self.no_wait else jobs.HOLD_SECONDS, json.dumps(body).encode()
        job = jobs.submit(service.transport, path(*segments), content, recompute=self.recompute, hold=hold)
        return job if self.no_wait else jobs.result(service.transport, job)


JobOptions = Annotated[_Job, Group(_Job)]
