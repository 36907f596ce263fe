"""What a request comes down to, and whether it can be done at all, known before it runs."""

from math import log
from typing import NamedTuple

from lowdisc.construction.criteria import criterion
from lowdisc.construction.machine import ONE_AT_A_TIME
from lowdisc.construction.memory import memory
from lowdisc.construction.recurrence import Recurrence
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator
from lowdisc.generators.rule import VectorRule
from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest
from lowdisc.spaces.setting import Setting

LARGEST = 1e300


class Demand(NamedTuple):
    setting: Setting
    recurrence: Recurrence
    size: int
    """The number of points."""
    components: list[int]
    """Those that are given."""
    memory: int
    """About the most bytes in use at once."""


def _checked_criterion(setting: Setting) -> Recurrence:
    recurrence = criterion(setting)
    if recurrence.log_largest > log(LARGEST):
        raise InvalidRequest(
            f"weights: the criterion would overflow, at about 1e{recurrence.log_largest / log(10):.0f} "
            f"against a limit of {LARGEST:g}; take smaller weights, or ones that decay"
        )
    return recurrence


def _kept_components(request: GeneratorRequest, base: AnyGenerator | None) -> list[int]:
    """The components that a construction starts from."""
    if base is None:
        if request.extend is not None:
            raise InvalidRequest(f"extend: pass the generator {request.extend!r} itself as `base`")
        return [1]
    if not isinstance(base, VectorRule) or base.kind != request.kind:
        raise InvalidRequest(f"extend: that generator is a {base.kind}, not a {request.kind}")
    base.check_extension(request)
    return list(base.z)


def demand(request: GeneratorRequest, base: AnyGenerator | None = None) -> Demand:
    """`base` is the generator to extend. Raises `InvalidRequest` if the work cannot be done."""
    setting, n = request.setting(), request.n
    kept, recurrence = _kept_components(request, base), _checked_criterion(setting)
    # The plain searches of a small embedded rule run at once, and their sizes sum to 2n.
    copies = 2 if request.n_min is not None and n < ONE_AT_A_TIME else 1
    return Demand(setting, recurrence, n, kept, copies * memory(setting, recurrence, n, searching=True))


def evaluation_demand(request: EvaluateRequest, generator: AnyGenerator) -> Demand:
    setting, n = generator.evaluation_setting(request), request.n or generator.n
    assert isinstance(generator, VectorRule)
    components, recurrence = [z % n for z in generator.z], _checked_criterion(setting)
    return Demand(setting, recurrence, n, components, memory(setting, recurrence, n, searching=False))
