"""`fit` and `predict`."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lowdisc.client.bars import bar
from lowdisc.common.keywords import stated
from lowdisc.errors import InvalidRequest
from lowdisc_app.cli.groups import DesignFields, JobOptions, LocalFlag, Service, is_file, option
from lowdisc_app.cli.running import Get, Output, command, format_of, note, read, show, writing
from lowdisc_app.cli.values import (
    Confidence,
    File,
    ValueOptions,
    XColumns,
    column_list,
    is_remote,
    localized,
    uploaded,
)

if TYPE_CHECKING:
    from lowdisc.observations.upload import Upload
    from lowdisc.surrogates.model.base import Surrogate

commands = typer.Typer()

_TABLES = {".csv": "csv", ".json": "json", ".npy": "npy"}
_SLICE = 1 << 22
"""About so many numbers of a prediction are in memory at a time."""


def _fit_here(body: dict[str, Any], extend: str | None, shown: bool | None) -> "Surrogate":
    from lowdisc.common.validation import parse
    from lowdisc.surrogates.loading import load
    from lowdisc.surrogates.methods import parse_request
    from lowdisc.surrogates.model.queries import ExtendRequest
    from lowdisc.surrogates.workflow.extension import extension_request
    from lowdisc.surrogates.workflow.steps import fit_request

    fields, source = localized(body)
    earlier = load(read(extend)).training_set() if extend else None
    request = (
        extension_request(earlier, parse(ExtendRequest, fields), source) if earlier else parse_request(fields)
    )
    with bar("surrogate", shown) as progress:
        return fit_request(request, source, earlier, progress)


@commands.command()
@command
def fit(
    *,
    values: ValueOptions,
    design: DesignFields,
    method: Annotated[str | None, option("gp (the default), kernel, trig or dnn.")] = None,
    family: Annotated[
        str | None, option("Of a gp: auto (the default), fast, polynomial or stationary.")
    ] = None,
    group: Annotated[
        list[str] | None,
        option("Inputs whose joint Sobol' indices are wanted, as a,b or 0,2. Repeat it for more."),
    ] = None,
    noise: Annotated[float | None, option("The variance of the values' noise.")] = None,
    noise_column: Annotated[
        str | None, option("The column that has it for each run.", metavar="COLUMN")
    ] = None,
    gradients: Annotated[
        str | None, option("The derivatives at the runs, a column for each input.", metavar="FILE")
    ] = None,
    gradient_columns: Annotated[
        str | None, option("Their columns, by default in the file of values, as a,b.", metavar="COLUMNS")
    ] = None,
    fidelity: Annotated[
        list[str] | None,
        option(
            "A cheaper model's runs: FILE:N at N points of the same design, or a FILE that has its points "
            "as the file of values does. Repeat it for more.",
            metavar="FILE[:N]",
        ),
    ] = None,
    extend: Annotated[str | None, option("Add the runs to this surrogate.", metavar="ID|FILE")] = None,
    name: Annotated[str | None, option("Give it this name on the service.")] = None,
    output: Output = None,
    get: Get = None,
    local: LocalFlag = False,
    job: JobOptions,
    service: Service,
) -> None:
    """Fit a surrogate to values, and print its report. It needs no service.

    Give the options that made the points, or for any other points --inputs, --x-columns or --x. --output
    saves the surrogate, as npz or onnx. It is computed here, unless a service is named or an id or a name is
    asked for or given.
    """
    if noise is not None and noise_column:
        raise InvalidRequest("--noise-column: it stands in place of --noise; give one of them")
    if output and (job.no_wait or str(output) in ("-", "/dev/stdout")):
        raise InvalidRequest(
            "--output: name a file, and leave out --no-wait; the report goes to standard output"
        )
    count = design.pop("count", None) if extend else None
    design |= stated(generator=values.generator)
    # Named inputs alone describe points that have no design.
    fields = design if design.keys() <= {"inputs", "correlation"} else {"design": design}
    fields |= stated(method=method, family=family)
    fields |= stated(groups=[column_list(one) for one in group] if group else None)
    fields |= stated(fidelities=[values.level(one) for one in fidelity] if fidelity else None)
    if gradients:
        fields["gradients"] = stated(array=File(gradients), columns=column_list(gradient_columns))
    elif gradient_columns:
        fields["gradients"] = values.part(gradient_columns, "--gradient-columns")
    if extend and fields.keys() & {"gradients", "fidelities"}:
        raise InvalidRequest("--extend: it takes neither gradients nor fidelities; fit all runs anew")
    if extend and fields:
        raise InvalidRequest("--extend: the design and the options are the surrogate's; leave them out")
    fields |= stated(
        count=count, noise=values.part(noise_column, "--noise-column") if noise_column else noise
    )
    body = job.body(fields | values.fields() | stated(name=name))
    remote = is_remote(body, local, job, get, service, "--extend", extend)
    format = "onnx" if format_of(output, {".onnx": "onnx"}) else "npz"
    with writing(output) as file:  # A file that cannot be written is found before the fit.
        if remote:
            from lowdisc.client.transport import path

            found = job.run(
                service, uploaded(body, service), "surrogates", *([extend, "extend"] if extend else [])
            )
            if output:
                service.transport.download(
                    path("surrogates", found["id"], "export"), {"format": format}, file
                )
        else:
            model = _fit_here(body, extend, service.progress)
            found = model.result
            if output:
                file.write(model.export("onnx" if format == "onnx" else "npz"))
            elif not get:
                note("the surrogate is not kept; --output saves it, and --url stores it on a service")
    for advice in found.get("advice") or ():
        note(advice)
    show(found, get)


def _table(file: str) -> "Upload":
    """A regular npy file is mapped, so that only the rows in use are read."""
    import numpy as np

    from lowdisc.formats import npy
    from lowdisc.formats.value_files import read_values
    from lowdisc.observations.upload import Upload

    with suppress(OSError, ValueError):  # `read_values` names the fault.
        if file.endswith(".npy") and Path(file).is_file():
            return Upload(np.asarray(npy.view(np.memmap(file, mode="r")), np.float64))
    return read_values(read(file))


def _points(file: str, columns: str | None, model: Any) -> Any:
    from lowdisc.observations.values import ArrayRef

    upload, chosen, dimension = _table(file), column_list(columns), model.dimension
    if upload.width == dimension and not (chosen or upload.names or upload.text):
        return upload.take(range(dimension), "x")
    from lowdisc.observations import samples  # It knows the other layouts, but loads Numba.

    given = ArrayRef(array="x", columns=tuple(chosen) if chosen else None)
    return samples.read_points(given, dimension, samples.Local({}, {"x": upload}), inputs=model.inputs)


def _in_slices(model: Any, points: Any, asked: dict[str, Any], progress: Any) -> Iterator[dict[str, Any]]:
    """The prediction's arrays by name, for one slice of the points after another."""
    from lowdisc.client.surrogate import counting_from
    from lowdisc.model import part_of

    count, step = len(points), max(1, _SLICE // max(model.dimension, 4 * model.outputs))
    for start in range(0, count, step):
        shown = progress and part_of(progress, start / count, min(1, (start + step) / count))
        with counting_from(start):
            found = model.predict(points[start : start + step], **asked, **stated(progress=shown))
        yield stated(**found._asdict())


@commands.command()
@command
def predict(
    surrogate: Annotated[str, typer.Argument(help="An id, a name, or an npz file, which needs no service.")],
    x: Annotated[
        str, typer.Argument(help="A table, or an npy or JSON file, with one point a row; - for stdin.")
    ],
    *,
    x_columns: XColumns = None,
    variance: Annotated[bool, option("Also the variance and an interval.", "--variance")] = False,
    confidence: Confidence = None,
    format: Annotated[str | None, option("csv, json or npy; by default the output's, or csv.")] = None,
    output: Output = None,
    service: Service,
) -> None:
    """Predict at the points of a file."""
    import numpy as np

    from lowdisc.client.client import Client
    from lowdisc.client.session import inline
    from lowdisc.formats.array_writer import Table

    format = format or format_of(output, _TABLES) or "csv"
    if format not in _TABLES.values():
        raise InvalidRequest(f"--format: must be one of {', '.join(_TABLES.values())}")
    asked = stated(variance=variance or confidence is not None, confidence=confidence)
    here = is_file(surrogate)
    with (
        writing(output, binary=format == "npy") as file,
        # A bar would be drawn over numbers that go to the same terminal.
        bar("predicting", service.progress if here and not file.isatty() else False) as progress,
    ):
        if here:
            from lowdisc.surrogates.loading import load

            model: Any = load(read(surrogate))
        else:
            model = Client(service.url, progress=service.progress).surrogate(surrogate)
        points = _points(x, x_columns, model)
        slices = _in_slices(model, points, asked, progress if here else None)
        first = next(slices)
        if format == "json":
            parts = [first, *slices]
            whole = {name.encode(): inline(np.concatenate([one[name] for one in parts])) for name in first}
            file.write(b"{%s}\n" % b",".join(b'"%s":%s' % pair for pair in whole.items()))
            return
        if format == "csv":
            suffixes = [f"_{j}" for j in range(model.outputs)] if model.outputs > 1 else [""]
            file.write(",".join(name + suffix for name in first for suffix in suffixes).encode() + b"\n")
        table = Table(
            "csv" if format == "csv" else "npy", (len(points), len(first) * model.outputs), "float64"
        )
        file.writelines(
            table.chunks(np.column_stack([*one.values()])[None] for one in chain([first], slices))
        )
