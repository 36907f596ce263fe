"""`fit`, `predict` and `integrate`."""

from io import BytesIO
from typing import Annotated, Any

import typer

from lowdisc.client.bars import bar
from lowdisc.errors import InvalidRequest
from lowdisc_app.cli.groups import DesignFields, JobOptions, Service, counted, is_file, option, stated
from lowdisc_app.cli.running import (
    Get,
    Group,
    NotConverged,
    Output,
    command,
    format_of,
    note,
    read,
    show,
    writing,
)

commands = typer.Typer()

_Confidence = Annotated[float | None, option("Of the interval; by default 0.95.")]
_TABLES = {".csv": "csv", ".json": "json", ".npy": "npy"}
_OF_TOLERANCE = {"dimension", "seed", "replications"}


def _sample(
    values: Annotated[
        str | None,
        typer.Argument(help="An npy, CSV or JSON file of values; - for stdin.", show_default=False),
    ] = None,
    generator: Annotated[
        str | None,
        option("Whose points they are: lattice, sobol, iid, a file, an id or a name.", "--generator", "-g"),
    ] = None,
    problem: Annotated[str | None, option("A built-in problem, in place of the file.")] = None,
    columns: Annotated[str | None, option("Only these columns: headers, or numbers from 0, as a,b.")] = None,
    x: Annotated[str | None, option("The points, if the rows are in another order.", metavar="FILE")] = None,
) -> dict[str, str]:
    if values and problem:
        raise InvalidRequest("--problem: it stands in place of the file of values; give one of them")
    if columns and not values:
        raise InvalidRequest("--columns: they are those of a file of values; give one")
    return stated(values=values, generator=generator, problem=problem, columns=columns, x=x)


_Sample = Annotated[dict[str, str], Group(_sample)]


def _uploaded(sample: dict[str, str], service: Service) -> dict[str, Any]:
    """The request's `values` and `x`."""
    fields: dict[str, Any] = {
        name: {"array": service.call("POST", "arrays", body=read(sample[name]))["id"]}
        for name in ("values", "x")
        if name in sample
    }
    if "columns" in sample:
        names = map(str.strip, sample["columns"].split(","))
        fields["values"]["columns"] = [int(name) if name.isdecimal() else name for name in names]
    return fields | ({"values": {"problem": {"name": sample["problem"]}}} if "problem" in sample else {})


def _generator(sample: dict[str, str], service: Service) -> dict[str, str]:
    return {"generator": service.generator(sample["generator"])} if "generator" in sample else {}


@commands.command()
@command
def fit(
    *,
    sample: _Sample,
    design: DesignFields,
    method: Annotated[str | None, option("gp (the default), kernel, trig or dnn.")] = None,
    extend: Annotated[
        str | None, option("Add the values at the next n points to this surrogate.", metavar="ID")
    ] = None,
    get: Get = None,
    job: JobOptions,
    service: Service,
) -> None:
    """Fit a surrogate to values, given the options that made their points."""
    if extend and (design or method or "generator" in sample):
        raise InvalidRequest("--extend: the design and the method are the surrogate's; leave them out")
    fields = stated(design=(design | _generator(sample, service)) or None, method=method)
    body = job.body(fields | _uploaded(sample, service))
    if extend:
        found = job.run(service, body, "surrogates", extend, "extend")
    else:
        found = job.run(service, {"method": "gp"} | body, "surrogates")
    for advice in found.get("advice") or ():
        note(advice)
    show(found, get)


def _points(file: str, dimension: int) -> Any:
    from lowdisc.formats.value_files import read_values
    from lowdisc.observations.values import ArrayRef

    upload = read_values(read(file))
    if upload.numbers.shape[1:] == (dimension,):
        return upload.numbers
    from lowdisc.observations.samples import (
        Local,  # It knows the other layouts, but loads Numba.
        read_points,  # It knows the other layouts, but loads Numba.
    )

    return read_points(ArrayRef(array="x"), dimension, Local({}, {"x": upload}))


@commands.command()
@command
def predict(
    surrogate: Annotated[str, typer.Argument(help="An id, or an exported npz file, which needs no service.")],
    x: Annotated[str, typer.Argument(help="An npy, CSV or JSON file with one point a row; - for stdin.")],
    *,
    variance: Annotated[bool, option("Also the variance and an interval.", "--variance")] = False,
    confidence: _Confidence = None,
    format: Annotated[str | None, option("csv, json or npy; by default the output's, or csv.")] = None,
    output: Output = None,
    service: Service,
) -> None:
    """Predict at the points of a file."""
    import numpy as np

    from lowdisc.client.calls import Client
    from lowdisc.client.session import inline
    from lowdisc.formats.tables import Table

    format = format or format_of(output, _TABLES) or "csv"
    if format not in _TABLES.values():
        raise InvalidRequest(f"--format: must be one of {', '.join(_TABLES.values())}")
    asked = stated(variance=variance or confidence is not None, confidence=confidence)
    with writing(output, binary=format == "npy") as file:
        with bar("predicting", service.progress if is_file(surrogate) else False) as progress:
            if is_file(surrogate):
                from lowdisc.surrogates.fitting import load

                model: Any = load(BytesIO(read(surrogate)))
                asked["progress"] = progress
            else:
                model = Client(service.url, progress=service.progress).surrogate(surrogate)
            found = stated(**model.predict(_points(x, model.design.dimension), **asked)._asdict())
        if format == "json":
            file.write(b"{%s}\n" % b",".join(b'"%s":%s' % (k.encode(), inline(v)) for k, v in found.items()))
            return
        table = np.column_stack(list(found.values()))
        if format == "csv":
            suffixes = [f"_{j}" for j in range(model.outputs)] if model.outputs > 1 else [""]
            file.write(",".join(name + suffix for name in found for suffix in suffixes).encode() + b"\n")
        file.writelines(
            Table("csv" if format == "csv" else "npy", table.shape, "float64").chunks([table[None]])
        )


@commands.command()
@command
def integrate(
    *,
    sample: _Sample,
    design: DesignFields,
    abs_tol: Annotated[float | None, option("The half-width that is wanted.")] = None,
    rel_tol: Annotated[float | None, option("The same, relative to the estimate.")] = None,
    max_n: Annotated[int | None, counted("The budget, for a problem without -n.")] = None,
    method: Annotated[str | None, option("replications (the default) or bayesian.")] = None,
    confidence: _Confidence = None,
    get: Get = None,
    job: JobOptions,
    service: Service,
) -> None:
    """Find the mean of values, or of a built-in problem, with an interval.

    Given a problem and a tolerance but no -n, n doubles until the tolerance is met.
    The exit status is 8 if it is not.
    """
    fields = stated(abs_tol=abs_tol, rel_tol=rel_tol, max_n=max_n, method=method, confidence=confidence)
    doubling = "values" not in sample and design.keys() <= _OF_TOLERANCE
    doubling &= bool(abs_tol or rel_tol) or "generator" not in sample
    design |= _generator(sample, service)
    fields |= design if doubling or not design else {"design": design}
    found = job.run(service, job.body(fields | _uploaded(sample, service)), "integrals")
    show(found, get)
    for text in found.get("notes", ()):
        note(text)
    if found.get("converged") is False:
        raise NotConverged("the interval is wider than the tolerance; take more points")
