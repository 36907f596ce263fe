"""Reading a surrogate from its stored form, in every format so far."""

import json
from contextlib import suppress
from io import BytesIO
from os import PathLike
from typing import IO, Any, cast
from zipfile import BadZipFile

import numpy as np

from lowdisc.backend import Backend, get_backend
from lowdisc.errors import InvalidRequest
from lowdisc.generators import STORED_KINDS, AnyGenerator, builtin
from lowdisc.model import Device
from lowdisc.observations.domain import Domain
from lowdisc.points.inputs import Inputs
from lowdisc.surrogates.methods import METHODS, stored_options
from lowdisc.surrogates.model.archive import FORMAT, HEADER, RUNS, Arrays, stored_design
from lowdisc.surrogates.model.base import Surrogate
from lowdisc.surrogates.model.training_set import TrainingSet
from lowdisc.surrogates.workflow.steps import extend, implementation


def _unpack(arrays: Arrays) -> tuple[dict[str, Any], Arrays, Domain, TrainingSet | None]:
    """The inverse of `archive.pack`."""
    header = json.loads(arrays[HEADER].tobytes())
    if header["format"] > FORMAT or header["method"] not in METHODS:
        raise InvalidRequest("this surrogate comes from a later release of Lowdisc; upgrade to read it")
    kept, design, options = header.get("training"), None, None
    generator: AnyGenerator | None = None
    if kept and (fields := kept["generator"]):
        generator = STORED_KINDS[fields["kind"]].from_stored(fields)
    with suppress(InvalidRequest):  # Options that this release refuses do not stop predictions.
        options = stored_options(kept["options"]) if kept else None
    domain: Domain
    if header.get("inputs"):
        domain = Domain.of_inputs(Inputs.model_validate(header["inputs"]))
    elif header["design"] is None:
        domain = Domain(np.array(header["box"][0]), np.array(header["box"][1]))
    else:
        domain = Domain.of_design(design := stored_design(header["design"], generator))
        header.setdefault("runs", design.count * (design.replications or 1))
    own = {name: array for name, array in arrays.items() if not name.startswith(RUNS)}
    if options is None:
        return header, own, domain, None
    generator = generator or (builtin(design.generator) if design else None)
    runs = arrays[f"{RUNS}x"], arrays[f"{RUNS}values"], arrays.get(f"{RUNS}noise")
    return (
        header,
        own,
        domain,
        TrainingSet(options, design, generator, *runs, exportable=True, inputs=domain.inputs),
    )


def from_arrays(arrays: Arrays, backend: Backend) -> Surrogate:
    """The model whose `to_arrays` these are."""
    header, own, domain, training = _unpack(arrays)
    model = implementation(header["method"]).restore(domain, header["settings"], own, backend)
    model.runs, model.training, model.result = header["runs"], training, header["result"]
    model.refit = extend
    if "n" not in model.result and (design := domain.design):  # Format 1 has only the method's own fields.
        sizes = {"n": design.count, "dimension": design.dimension, "outputs": model.outputs, "missing": []}
        model.result |= {
            "method": model.method,
            "design": design.model_dump(mode="json", exclude_none=True),
            **sizes,
        }
    return model


def load(file: str | PathLike[str] | bytes | IO[bytes], device: Device = "cpu") -> Surrogate:
    """Read a surrogate that `save` or the service's export has written. Nothing is unpickled.

    Args:
        file: The npz file's path or content, or the open file.
        device: Where to predict: `cpu`, `gpu` or `auto`.

    Returns:
        The surrogate. It can be extended if the file keeps its runs: those of all methods but `dnn` do,
        up to 262,144 numbers.

    Example:
        >>> import lowdisc
        >>> model = lowdisc.fit(lambda x: x.sum(axis=1), n=32, dimension=2)
        >>> load(model.export()).result == model.result
        True
    """
    file = BytesIO(file) if isinstance(file, bytes) else file
    try:
        with np.lib.npyio.NpzFile(cast(Any, file), allow_pickle=False) as stored:
            arrays = {HEADER: stored[HEADER], **stored}
    except (BadZipFile, KeyError, ValueError) as error:
        raise InvalidRequest(f"this is not the npz file of a Lowdisc surrogate: {error}") from None
    return from_arrays(arrays, get_backend(device, max(array.size for array in arrays.values())))
