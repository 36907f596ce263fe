"""What a request comes down to, and whether it can be done at all, known before it runs."""

from math import log
from typing import NamedTuple

from lowdisc.common import gf2
from lowdisc.construction.criteria import criterion
from lowdisc.construction.machine import ONE_AT_A_TIME
from lowdisc.construction.memory import memory
from lowdisc.construction.recurrence import Recurrence
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Generator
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


def _kept_components(request: GeneratorRequest, setting: Setting, base: Generator | None) -> list[int]:
    """The components that a construction starts from."""
    if base is None:
        if request.extend is not None:
            raise InvalidRequest(f"extend: pass the generator {request.extend!r} itself as `base`")
        return [1]
    if base.kind == "digital_net" or base.kind != request.kind:
        raise InvalidRequest(f"extend: that generator is a {base.kind}, not a {request.kind}")
    if base.dimension >= request.dimension:
        raise InvalidRequest(f"dimension must exceed the {base.dimension} of the generator to extend")
    if base.n != request.n:
        raise InvalidRequest(f"n must be {base.n}, that of the generator to extend")
    if base.kind == "polynomial_lattice":
        if base.interlacing != setting.interlacing:
            raise InvalidRequest(f"interlacing must be {base.interlacing}, that of the generator to extend")
        if request.modulus not in (None, base.modulus):
            raise InvalidRequest(f"modulus must be {base.modulus}, that of the generator to extend")
        if not gf2.is_irreducible(base.modulus):
            raise InvalidRequest(f"extend: that generator's modulus {base.modulus} is reducible")
    return list(base.z)


def demand(request: GeneratorRequest, base: Generator | None = None) -> Demand:
    """`base` is the generator to extend. Raises `InvalidRequest` if the work cannot be done."""
    setting, n = request.setting(), request.n
    kept, recurrence = _kept_components(request, setting, base), _checked_criterion(setting)
    # The plain searches of a small embedded rule run at once, and their sizes sum to 2n.
    copies = 2 if request.n_min is not None and n < ONE_AT_A_TIME else 1
    return Demand(setting, recurrence, n, kept, copies * memory(setting, recurrence, n, searching=True))


def evaluation_demand(request: EvaluateRequest, generator: Generator) -> Demand:
    if generator.kind == "digital_net":
        raise InvalidRequest("only a lattice or a polynomial_lattice can be evaluated, not a digital_net")
    setting, n = request.setting(generator), request.n or generator.n
    components, recurrence = [z % n for z in generator.z], _checked_criterion(setting)
    return Demand(setting, recurrence, n, components, memory(setting, recurrence, n, searching=False))
