"""The stored form of a surrogate: named arrays, one of which holds JSON. Nothing in it is pickled."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from lowdisc.errors import InvalidRequest
from lowdisc.generators import BUILT_IN_NAMES, KINDS, AnyGenerator
from lowdisc.generators.registry import GeneratorName
from lowdisc.observations.domain import Domain
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.inputs import Inputs
from lowdisc.surrogates.model.training_set import TrainingSet

FORMAT = 2
HEADER = "lowdisc"
"""The array that holds the JSON."""
MAX_KEPT_NUMBERS = 1 << 18
"""An export keeps its runs, and so can be extended, if they and their generator have no more numbers."""

Arrays = Mapping[str, npt.NDArray[Any]]

RUNS = "runs."
"""The prefix of the arrays that hold the runs."""


def stored_design(fields: dict[str, Any], generator: AnyGenerator | None = None) -> ResolvedDesign:
    """A stored design was valid once, and stays so whatever later releases ask of a new one."""
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
    if "inputs" in fields:
        fields |= dict(Inputs(inputs=fields["inputs"], correlation=fields.get("correlation")))
    if generator is not None:
        fields["generator"] = GeneratorName(fields["generator"])
        fields["generator"].generator = generator
    return ResolvedDesign.model_construct(**fields)


def _kept(training: TrainingSet | None) -> tuple[dict[str, Any] | None, Arrays]:
    """The JSON and the arrays of the runs. A network's file never discloses them."""
    if training is None or not training.exportable:
        return None, {}
    arrays = {name: getattr(training, name) for name in ("x", "values", "noise")}
    arrays = {RUNS + name: array for name, array in arrays.items() if array is not None}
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
        "box": [domain.lower.tolist(), domain.upper.tolist()] if domain.is_box else None,
        "inputs": domain.inputs.model_dump(mode="json") if domain.inputs and not domain.design else None,
        "training": kept,
        **header,
    }
    try:
        text = json.dumps(header, allow_nan=False)
    except ValueError:
        raise InvalidRequest("values: the fit's results overflow; give them in larger units") from None
    return {**arrays, **runs, HEADER: np.frombuffer(text.encode(), np.uint8)}
