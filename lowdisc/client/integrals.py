"""Integrals of the user's function: it is evaluated here, and the service makes the points and intervals."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from lowdisc.client.answers import StoredIntegral
from lowdisc.client.samples import Function, Values, evaluate, keeping, with_sample
from lowdisc.client.session import MAX_UPLOAD, plain
from lowdisc.common.arrays import Floats
from lowdisc.common.validation import parse
from lowdisc.integration.requests import Accuracy, IntegralRequest, Periodization, Tolerance
from lowdisc.observations.functions import refuse_points
from lowdisc.points.design import MEASURE_FIELDS, Design, ResolvedDesign

if TYPE_CHECKING:
    from lowdisc.client.client import Client


def integrate(client: "Client", values: Values, fields: dict[str, Any], batch: int | None) -> StoredIntegral:
    if not callable(values):
        return StoredIntegral.read(client.run("integrals", **with_sample(client, values, fields)))
    refuse_points(fields)
    fields = plain(fields)
    job = {name: fields.pop(name) for name in ("recompute", "device") if name in fields}
    if fields.get("design") is None:
        return _to_tolerance(client, values, fields, job, batch)
    request = parse(IntegralRequest, fields | {"values": [0]})
    design = parse(Design, fields["design"])
    generator = client.rule(design.generator)
    resolved = design.resolve(generator)
    request.check_design(generator, resolved)
    found = _evaluate(client, values, resolved, request.given_periodization, batch)
    with keeping(found):
        return integrate(client, found, fields | job, batch)


def _to_tolerance(
    client: "Client", function: Function, fields: dict[str, Any], job: dict[str, Any], batch: int | None
) -> StoredIntegral:
    """The steps of `StoppingRule`, each judged by the service."""
    measure = {name: fields.pop(name) for name in MEASURE_FIELDS if name in fields}
    periodic = fields.pop("periodic", False)
    fields.pop("design", None)
    tolerance = parse(Tolerance, fields)
    tolerance.check_tolerance()
    name = tolerance.chosen_generator(periodic)
    whole = parse(Design, dict(tolerance.whole_design(name, 1)) | measure)
    generator = client.rule(name)
    periodization = tolerance.chosen_periodization(generator, periodic)
    accuracy = tolerance.model_dump(include=set(Accuracy.model_fields)) | {"periodization": periodization}
    sizes = tolerance.sizes(generator)
    found, done = np.empty(0), 0
    for n in sizes:
        design = whole.model_copy(update={"n": n})
        with keeping(found):
            rest = design.model_copy(update={"start": done}).resolve(generator)
            new = _evaluate(client, function, rest, periodization, batch)
            found, done = np.concatenate([found, new], axis=-2) if done else new, n
        with keeping(found):
            result = integrate(
                client, found, {"design": design, "sequential": True, **accuracy, **job}, batch
            )
        if result.converged:
            return result
        if 2 * found.size > MAX_UPLOAD:
            break
    limit = "the generator has no more points" if done == generator.n else "max_n allows no more"
    if done < sizes[-1]:
        limit = "the service takes no more values; lowdisc.integrate has no such limit"
    note = f"The tolerance is not met at n = {done}, and {limit}."
    return result.model_copy(update={"notes": (*result.notes, note)})


def _evaluate(
    client: "Client", function: Function, design: ResolvedDesign, name: Periodization, batch: int | None
) -> Floats:
    if name == "tent" and design.transform is None:
        design, name = design.model_copy(update={"transform": "tent"}), "none"
    points = None if name == "none" else partial(_periodized, client, name)
    return evaluate(client, function, design, batch, points)


def _periodized(client: "Client", name: Periodization, design: ResolvedDesign) -> npt.NDArray[Any]:
    """A design cannot ask for a smooth change of variables, so the library makes it, and then the measure."""
    from lowdisc.backend import get_backend
    from lowdisc.integration.periodization import periodize
    from lowdisc.points.measures import make_measure

    cube = dict.fromkeys(MEASURE_FIELDS) | {"dtype": "float64"}
    unit = periodize(client.points(design.model_copy(update=cube)).reshape(-1, design.dimension), name)[0]
    make_measure(get_backend(), design).apply(unit)
    return np.asarray(unit, design.dtype)
