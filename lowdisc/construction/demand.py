"""What a request will need, and whether it can be done at all, known before it runs."""

from dataclasses import dataclass
from math import log, prod

from lowdisc.construction import gf2
from lowdisc.construction.correlation import padded_length
from lowdisc.construction.criteria import criterion
from lowdisc.construction.floats import float_bits
from lowdisc.construction.groups import lattice_levels
from lowdisc.construction.integers import factorize
from lowdisc.construction.interpreters import LIMB_BITS
from lowdisc.construction.limbs import digit_plan, limbs_of
from lowdisc.construction.machine import ONE_AT_A_TIME
from lowdisc.construction.recurrence import Recurrence
from lowdisc.construction.requests import EvaluateRequest, GeneratorRequest
from lowdisc.construction.search import FINEST, limbs_needed
from lowdisc.construction.setting import Setting
from lowdisc.errors import InvalidRequest
from lowdisc.generators import Generator

LARGEST = 1e300


@dataclass(frozen=True)
class Demand:
    size: int
    """The number of points, by which a device is chosen."""
    memory: int
    """About the most bytes in use at once."""


def checked_criterion(setting: Setting) -> Recurrence:
    recurrence = criterion(setting)
    if recurrence.log_largest > log(LARGEST):
        raise InvalidRequest(
            f"weights: the criterion would overflow, at about 1e{recurrence.log_largest / log(10):.0f} "
            f"against a limit of {LARGEST:g}; take smaller weights, or ones that decay"
        )
    return recurrence


def kept_components(request: GeneratorRequest, base: Generator | None) -> list[int]:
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
        if base.interlacing != request.setting().interlacing:
            raise InvalidRequest(f"interlacing must be {base.interlacing}, that of the generator to extend")
        if request.modulus not in (None, base.modulus):
            raise InvalidRequest(f"modulus must be {base.modulus}, that of the generator to extend")
        if not gf2.is_irreducible(base.modulus):
            raise InvalidRequest(f"extend: that generator's modulus {base.modulus} is reducible")
    return list(base.z)


def memory(setting: Setting, recurrence: Recurrence, n: int, searching: bool) -> int:
    """The bytes for the float machine, a fixed-point one, and the transforms of a scan by either."""
    if setting.kind == "lattice":
        shapes = [[axis.order for axis in axes] or [1] for _, _, axes, _ in lattice_levels(n)]
    else:
        shapes = [[n - 1]]
    stored = sum(map(prod, shapes))
    padded = [prod(shape[:-1]) * padded_length(shape[-1]) for shape in shapes]

    least = float(n) ** (1 - recurrence.omega.decay)
    limbs = limbs_needed(n, FINEST * least)
    shares = recurrence.registers(limbs * LIMB_BITS).values()
    each = (
        8 + 8 * len(recurrence.registers(float_bits(n))) + 4 * sum(limbs_of(share, limbs) for share in shares)
    )
    each += 32 if recurrence.omega.varies else 8
    total = each * stored + recurrence.host_bytes(limbs * LIMB_BITS)
    if searching:
        # Arrays as long as a transform: those kept for every level, and those of a level at work.
        kept, passing = recurrence.tables, 2 + 2 * recurrence.tables
        if least / n < 2.0**-44:  # Float64 may leave too many candidates.
            digits = 1 + digit_plan(stored, recurrence.tables, 1e-3 * least)[1]
            kept, passing = kept + digits, passing + digits + 2
        at_work = sum(padded) if stored < ONE_AT_A_TIME else max(padded)
        total += 4 * (len(factorize(n)) - 1) * stored + 8 * (kept * sum(padded) + passing * at_work)
    return total


def demand(request: GeneratorRequest | EvaluateRequest, generator: Generator | None = None) -> Demand:
    """`generator` is the one to extend or evaluate. Raises `InvalidRequest` if the work cannot be done."""
    if isinstance(request, GeneratorRequest):
        kept_components(request, generator)
        setting, n = request.setting(), request.n
    elif generator is None:
        raise InvalidRequest("an evaluation needs a generator")
    else:
        setting, n = request.setting(generator), request.n or generator.n
    needed = memory(setting, checked_criterion(setting), n, isinstance(request, GeneratorRequest))
    # The plain searches of a small embedded rule run at once, and their sizes sum to 2n.
    at_once = getattr(request, "n_min", None) is not None and n < ONE_AT_A_TIME
    return Demand(n, needed * (1 + at_once))
