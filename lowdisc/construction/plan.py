"""Planning a construction or an evaluation: its checks and its memory, before any work is done.

The service plans a request when it arrives, and so refuses an impossible one at once.
"""

from math import log
from typing import NamedTuple

from lowdisc.construction.arithmetic.machine import SEQUENTIAL_FROM
from lowdisc.construction.criteria.choice import make_criterion
from lowdisc.construction.criteria.recurrence import Recurrence
from lowdisc.construction.memory import peak_memory
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator
from lowdisc.generators.rule import VectorRule
from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest
from lowdisc.spaces.setting import Setting

LARGEST = 1e300


class Plan(NamedTuple):
    """A request that has been checked, in the form that the search takes."""

    setting: Setting
    recurrence: Recurrence
    size: int
    """The number of points."""
    components: list[int]
    """The components that are fixed beforehand: all of them for an evaluation."""
    memory: int
    """About the most bytes in use at once."""


def _checked_criterion(setting: Setting) -> Recurrence:
    recurrence = make_criterion(setting)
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


def plan_construction(request: GeneratorRequest, base: AnyGenerator | None = None) -> Plan:
    """The plan of a construction, or `InvalidRequest` if it cannot be done. It extends `base`, if given."""
    setting, n = request.setting(), request.n
    kept, recurrence = _kept_components(request, base), _checked_criterion(setting)
    # The plain searches of a small embedded rule run at once, and their sizes sum to 2n.
    searches_at_once = 2 if request.n_min is not None and n < SEQUENTIAL_FROM else 1
    return Plan(
        setting, recurrence, n, kept, searches_at_once * peak_memory(setting, recurrence, n, searching=True)
    )


def plan_evaluation(request: EvaluateRequest, generator: AnyGenerator) -> Plan:
    """The plan of an evaluation, or `InvalidRequest` if it cannot be done."""
    setting, n = generator.evaluation_setting(request), request.n or generator.n
    assert isinstance(generator, VectorRule)  # No other kind has a setting.
    components, recurrence = [z % n for z in generator.z], _checked_criterion(setting)
    return Plan(setting, recurrence, n, components, peak_memory(setting, recurrence, n, searching=False))
