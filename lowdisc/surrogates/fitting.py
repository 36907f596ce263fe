"""Fitting and loading a surrogate of any method."""

import json
from io import BytesIO
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any, cast
from zipfile import BadZipFile

import numpy as np

from lowdisc.backend import Backend, get_backend
from lowdisc.backend.dense import blas_threads
from lowdisc.errors import InvalidRequest
from lowdisc.generators import DigitalNet, Lattice
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Device, Progress, no_progress
from lowdisc.observations.domain import Domain
from lowdisc.observations.observations import Observations
from lowdisc.observations.samples import Source, gather, localize
from lowdisc.points.design import ResolvedDesign
from lowdisc.surrogates.base import FORMAT, HEADER, Arrays, Context, Surrogate
from lowdisc.surrogates.methods import METHODS, parse_request
from lowdisc.surrogates.options import DataShape
from lowdisc.surrogates.requests import SurrogateRequest


def _implementation(method: str) -> type[Surrogate]:
    return cast(type[Surrogate], resolve_name(METHODS[method].options_type.implementation))


def fit_data(
    request: SurrogateRequest,
    data: Observations,
    source: Source,
    progress: Progress = no_progress,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> Surrogate:
    """As `fit`, for values that are gathered and a request that is checked."""
    context = Context(source, progress, checkpoints, getattr(request, "validation", None), request.problem)
    with blas_threads():
        model = _implementation(request.method).fit(request.options(), data, context)
    model.runs = len(data.values)
    return model


def fit(
    request: SurrogateRequest | None = None,
    /,
    *,
    source: Source | None = None,
    progress: Progress = no_progress,
    **fields: Any,
) -> Surrogate:
    """Fit a surrogate, given a request or its fields. `method` is `gp` by default.

    Among the fields, a design's `generator` may be a generator itself, and `values` an array or a file
    from `lowdisc.formats.value_files.read_values`.

    >>> model = fit(design={"generator": "sobol", "n": 256, "dimension": 3, "seed": 1}, values=y)
    >>> model.predict([[0.1, 0.2, 0.3]], variance=True).upper
    """
    if request is not None and not isinstance(request, SurrogateRequest):
        raise InvalidRequest("values: give them by name, as in fit(design=design, values=f(x))")
    if request is not None and fields:
        raise InvalidRequest(f"{', '.join(fields)}: give either a request or its fields")
    fields, local = localize(fields)
    request = request or parse_request(fields)
    source = source or local
    generator = source.generator(request.design.generator)
    design = request.design.resolve(generator)
    backend = get_backend(
        request.device, request.options().estimate_cost(DataShape.of_design(generator, design)).size
    )
    data = gather(request, source, backend, lambda fraction: progress(fraction / 4))
    request.options().estimate_cost(DataShape.of(data))
    return fit_data(request, data, source, lambda part: progress((1 + 3 * part) / 4))


def _stored_domain(header: dict[str, Any]) -> Domain:
    if header["design"] is None:
        return Domain(np.array(header["box"][0]), np.array(header["box"][1]))
    # A stored design was valid once, and stays so whatever later releases ask of a new one.
    fields: dict[str, Any] = {
        name: tuple(v) if isinstance(v, list) else v for name, v in header["design"].items()
    }
    return Domain.of_design(ResolvedDesign.model_construct(**fields))


def from_arrays(arrays: Arrays, backend: Backend) -> Surrogate:
    """The model whose `to_arrays` these are."""
    header = json.loads(arrays[HEADER].tobytes())
    if header["format"] > FORMAT or header["method"] not in METHODS:
        raise InvalidRequest("this surrogate comes from a later release of Lowdisc; upgrade to read it")
    model = _implementation(header["method"]).restore(
        _stored_domain(header), header["settings"], arrays, backend
    )
    model.result, design = header["result"], header["design"]
    model.runs = header["runs"] if header["format"] > 1 else design["count"] * (design["replications"] or 1)
    return model


def load(file: str | Path | bytes | IO[bytes], device: Device = "cpu") -> Surrogate:
    """The surrogate in an npz file, from `Surrogate.save` or the service's export. Nothing is unpickled."""
    file = BytesIO(file) if isinstance(file, bytes) else file
    try:
        with np.lib.npyio.NpzFile(cast(Any, file), allow_pickle=False) as stored:
            arrays = {HEADER: stored[HEADER], **stored}
    except (BadZipFile, KeyError, ValueError) as error:
        raise InvalidRequest(f"this is not the npz file of a Lowdisc surrogate: {error}") from None
    return from_arrays(arrays, get_backend(device, max(array.size for array in arrays.values())))


def warm(device: Device = "cpu") -> None:
    """Load every kernel of the fast methods, so that no request waits for them."""
    values = np.arange(4.0) ** 2
    lattice = {"generator": Lattice(n=4, dimension=1, z=(1,))}
    net = {"generator": DigitalNet(n=4, dimension=1, bits=2, matrices=((2, 1),))}
    for design in (lattice, net):
        model = fit(design=design, values=values, alpha=2, trend=True, device=device)
        model.predict([0.5], variance=True)
        model.gradient([0.5])
    weights = {"type": "order_dependent", "order": [1]}
    fit(method="kernel", design=net, values=values, weights=weights, device=device)
