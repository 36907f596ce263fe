"""The stored form of a surrogate: named arrays, one of which holds JSON. Nothing in it is pickled."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import numpy.typing as npt

from lowdisc.errors import InvalidRequest
from lowdisc.generators import BUILT_IN_NAMES, KINDS, STORED_KINDS, AnyGenerator, builtin
from lowdisc.generators.registry import GeneratorName
from lowdisc.observations.domain import Domain
from lowdisc.points.design import ResolvedDesign
from lowdisc.surrogates.methods import METHODS, stored_options
from lowdisc.surrogates.training_set import TrainingSet

FORMAT = 2
HEADER = "lowdisc"
"""The array that holds the JSON."""
MAX_KEPT_NUMBERS = 1 << 18
"""An export keeps its runs, and so can be extended, if they and their generator have no more numbers."""

Arrays = Mapping[str, npt.NDArray[Any]]

_RUNS = "runs."


def _kept(training: TrainingSet | None) -> tuple[dict[str, Any] | None, Arrays]:
    """The JSON and the arrays of the runs. A network's file never discloses them."""
    if training is None or not METHODS[training.options.method].exports_runs:
        return None, {}
    arrays = {name: getattr(training, name) for name in ("x", "values", "noise")}
    arrays = {_RUNS + name: array for name, array in arrays.items() if array is not None}
    stored = training.design is not None and training.design.generator not in BUILT_IN_NAMES
    generator = training.generator if stored else None
    size = sum(array.size for array in arrays.values()) + (generator.number_count if generator else 0)
    if size > MAX_KEPT_NUMBERS:
        return None, {}
    fields = generator and generator.model_dump(mode="json", include=set(KINDS[generator.kind].model_fields))
    return {"options": training.options.model_dump(mode="json"), "generator": fields}, arrays


def pack(header: dict[str, Any], arrays: Arrays, domain: Domain, training: TrainingSet | None) -> Arrays:
    """A method's own header and arrays, with what all methods have."""
    kept, runs = _kept(training)
    header = {
        "format": FORMAT,
        "design": domain.design and domain.design.model_dump(mode="json"),
        "box": None if domain.design else [domain.lower.tolist(), domain.upper.tolist()],
        "training": kept,
        **header,
    }
    try:
        text = json.dumps(header, allow_nan=False)
    except ValueError:
        raise InvalidRequest("values: the fit's results overflow; give them in larger units") from None
    return {**arrays, **runs, HEADER: np.frombuffer(text.encode(), np.uint8)}


def _design(fields: dict[str, Any], generator: AnyGenerator | None) -> ResolvedDesign:
    """A stored design was valid once, and stays so whatever later releases ask of a new one."""
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
    if generator is not None:
        fields["generator"] = GeneratorName(fields["generator"])
        fields["generator"].generator = generator
    return ResolvedDesign.model_construct(**fields)


def unpack(arrays: Arrays) -> tuple[dict[str, Any], Arrays, Domain, TrainingSet | None]:
    """The inverse of `pack`, for every format so far."""
    header = json.loads(arrays[HEADER].tobytes())
    if header["format"] > FORMAT or header["method"] not in METHODS:
        raise InvalidRequest("this surrogate comes from a later release of Lowdisc; upgrade to read it")
    kept, design, options = header.get("training"), None, None
    generator: AnyGenerator | None = None
    if kept and (fields := kept["generator"]):
        generator = STORED_KINDS[fields["kind"]].from_stored(fields)
    with suppress(InvalidRequest):  # Options that this release refuses do not stop predictions.
        options = stored_options(kept["options"]) if kept else None
    if header["design"] is None:
        domain = Domain(np.array(header["box"][0]), np.array(header["box"][1]))
    else:
        domain = Domain.of_design(design := _design(header["design"], generator))
        header.setdefault("runs", design.count * (design.replications or 1))
    own = {name: array for name, array in arrays.items() if not name.startswith(_RUNS)}
    if options is None:
        return header, own, domain, None
    generator = generator or (builtin(design.generator) if design else None)
    runs = arrays[f"{_RUNS}x"], arrays[f"{_RUNS}values"], arrays.get(f"{_RUNS}noise")
    return header, own, domain, TrainingSet(options, design, generator, *runs)
