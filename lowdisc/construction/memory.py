"""An estimate of a search's peak memory, made before it starts."""

from math import prod

from lowdisc.common.integers import factorize
from lowdisc.construction.arithmetic.correlation import padded_length
from lowdisc.construction.arithmetic.fixed_point import digit_plan, limbs_of
from lowdisc.construction.arithmetic.floats import float_bits
from lowdisc.construction.arithmetic.interpreters import LIMB_BITS
from lowdisc.construction.arithmetic.machine import SEQUENTIAL_FROM
from lowdisc.construction.criteria.recurrence import Recurrence
from lowdisc.construction.groups import GROUPS
from lowdisc.construction.search.cbc import FINEST_TOLERANCE, SCAN_TOLERANCE, limbs_needed
from lowdisc.spaces.setting import Setting


def peak_memory(setting: Setting, recurrence: Recurrence, n: int, *, searching: bool) -> int:
    """The bytes for the float machine, a fixed-point one, and the transforms of a scan by either."""
    shapes = GROUPS[setting.kind].level_shapes(n)
    stored = sum(map(prod, shapes))
    padded = [prod(shape[:-1]) * padded_length(shape[-1]) for shape in shapes]

    least = float(n) ** (1 - recurrence.omega.decay)
    limbs = limbs_needed(n, FINEST_TOLERANCE * least)
    shares = recurrence.registers(limbs * LIMB_BITS).values()
    each = (
        8 + 8 * len(recurrence.registers(float_bits(n))) + 4 * sum(limbs_of(share, limbs) for share in shares)
    )
    each += 32 if recurrence.omega.varies or recurrence.omega.by_component else 8
    total = each * stored + recurrence.host_bytes(limbs * LIMB_BITS)
    if searching:
        # Arrays as long as a transform: those kept for every level, and those of a level at work.
        kept, passing = recurrence.tables, 2 + 2 * recurrence.tables
        if least / n < 2.0**-44:  # Float64 may leave too many candidates.
            digits = 1 + digit_plan(stored, recurrence.tables, SCAN_TOLERANCE * least)[1]
            kept, passing = kept + digits * (1 + recurrence.tables), passing + digits + 1
        at_work = sum(padded) if stored < SEQUENTIAL_FROM else max(padded)
        total += 4 * (len(factorize(n)) - 1) * stored + 8 * (kept * sum(padded) + passing * at_work)
    return total
