"""`Client.integrate`. A function is evaluated on this machine, and the service stores the integral."""

from functools import partial
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np
import numpy.typing as npt

from lowdisc.client.answers import StoredIntegral
from lowdisc.client.bars import bar
from lowdisc.client.samples import evaluate, staged
from lowdisc.client.session import check_upload, has_room, plain
from lowdisc.client.surrogate import stored_id
from lowdisc.common.arrays import Floats
from lowdisc.common.keywords import spell_out, stated
from lowdisc.generators import BUILT_IN_NAMES, Generator, find_generator
from lowdisc.integration.keywords import Call, IntegralKeywords, Integrand, in_batches
from lowdisc.integration.options import IntegralOptions, Periodization
from lowdisc.model import Progress
from lowdisc.observations.batches import keeping
from lowdisc.points.design import MEASURE_FIELDS, ResolvedDesign
from lowdisc.surrogates.model.interface import BaseSurrogate
from lowdisc.surrogates.model.keywords import Function

if TYPE_CHECKING:
    from lowdisc.client.client import Client
    from lowdisc.integration.stopping import StoppingRule

_BATCHES, _SMALLEST_BATCH = 32, 32


@spell_out
def integrate(
    self: "Client", values: Integrand, *, recompute: bool = False, **keywords: Unpack[IntegralKeywords]
) -> StoredIntegral:
    """The expected value of a function, a built-in problem or given values, stored by the service.

    The arguments and the result are those of `lowdisc.integrate`, and the result also has an `id`.
    A function is called here, with NumPy arrays. If an error follows, its values are kept in the
    exception's `values`.

    Args:
        generator: Also the id or name of one that the service has.
        batch: The most points that a function gets in one call; by default about a 32nd of them.
        device: Where the service computes; by default `auto`.
        recompute: Compute even if the result is stored.
    """
    if isinstance(values, BaseSurrogate):
        fields = stated(**keywords) | {"surrogate": stored_id(values)}
        return StoredIntegral.read(self.run("integrals", recompute=recompute, **fields))
    call = Call.parse(values, keywords)
    options, batch, job = call.options, call.batch, stated(device=call.device, recompute=recompute)
    if not callable(values):
        return _submit(self, options, call.values, job | {"x": call.x})
    if options.design is None:
        return _to_tolerance(self, values, call, job)
    rule = self.rule(plain(options.design.generator))
    resolved = options.design.resolve(rule)
    options.check_design(rule, resolved)
    found = _evaluate(self, values, resolved, options.given_periodization, batch)
    with keeping(found, resolved):
        return _submit(self, options, found, job)


def _submit(client: "Client", options: IntegralOptions, values: Any, more: dict[str, Any]) -> StoredIntegral:
    fields = {name: plain(value) for name, value in options if value is not None}
    return StoredIntegral.read(client.run("integrals", **staged(client, fields | more | {"values": values})))


def _to_tolerance(client: "Client", function: Function, call: Call, job: dict[str, Any]) -> StoredIntegral:
    """A `StoppingRule` runs here. The service judges its values once more, alike, and stores that.

    With `expensive`, those are the last stage's, and the learned generator is stored with them.
    """
    from lowdisc.integration.stopping import StoppingRule  # It loads Numba.

    keywords, name = call.rule_keywords, plain(call.options.generator)
    if name is not None and name not in BUILT_IN_NAMES:
        keywords = keywords | {"generator": client.generator(name)}
    rule, found = StoppingRule(**keywords), np.empty(0)
    columns = 2 if call.options.expensive else 1  # The residuals are sent too.
    with bar("evaluating", client.transport.progress) as progress:
        while not rule.done and has_room(client, 2 * columns * found.size):
            with keeping(found):
                new = _step(client, rule, function, call.batch, progress)
                found = np.concatenate([found, new], axis=-2) if found.size else new
            if not rule.done and not rule.n:  # A surrogate has taken these values, and a new stage begins.
                found = np.empty(0)
    with keeping(found):
        options, values = rule.as_request(found)
        design = rule.design(rule.n)
        if options.surrogate_control and name is None:
            generator = client.import_generator(cast(Generator, find_generator(design.generator)))
            options = options.model_copy(
                update={"design": design.model_copy(update={"generator": generator.id})}
            )
        result = _submit(client, options, values, job)
    if not rule.done:
        limit = "the service takes no more values; lowdisc.integrate has no such limit"
        return result.with_note(f"The tolerance is not met at n = {result.n}, and {limit}.")
    return result if rule.result.converged else result.with_note(rule.result.notes[-1])


def _step(
    client: "Client", rule: "StoppingRule", function: Function, batch: int | None, progress: Progress
) -> Floats:
    """Take one step, and return its values in the shape [replications ×] count × outputs."""
    layers = rule.options.replications
    rows = (layers or 1) * (rule.n or rule.sizes[0])
    check_upload(client, rows)
    batched, parts = in_batches(function, batch or max(_SMALLEST_BATCH, rows // _BATCHES)), []

    def recorded(x: Floats) -> Floats:
        parts.append(values := np.asarray(batched(x)))
        if len(parts) == 1:
            check_upload(client, rows * values.shape[1])
        return values

    rule.step(recorded, progress)
    values = np.concatenate(parts)
    return values if layers is None else values.reshape(layers, -1, values.shape[1])


def _evaluate(
    client: "Client", function: Function, design: ResolvedDesign, name: Periodization, batch: int | None
) -> Floats:
    """The function on a design whose points the service makes."""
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
