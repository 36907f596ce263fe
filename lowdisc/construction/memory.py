"""An estimate of a search's peak memory, made before it starts."""

from math import prod

from lowdisc.common.integers import factorize
from lowdisc.construction.arithmetic.correlation import padded_length
from lowdisc.construction.arithmetic.fixed_point import digit_plan, limbs_of
from lowdisc.construction.arithmetic.floats import float_bits
from lowdisc.construction.arithmetic.folding import best_shape
from lowdisc.construction.arithmetic.interpreters import LIMB_BITS
from lowdisc.construction.criteria.recurrence import Recurrence
from lowdisc.construction.groups import GROUPS
from lowdisc.construction.search.cbc import FINEST_TOLERANCE, SCAN_TOLERANCE, limbs_needed
from lowdisc.spaces.setting import Setting


def _spectrum_size(shape: list[int]) -> int:
    """The doubles in the spectrum of a level."""
    if len(shape) > 1:
        return prod(shape[:-1]) * padded_length(shape[-1])
    rows, columns = best_shape(shape[0])
    return (rows // 2 + 1) * 2 * columns


def peak_memory(setting: Setting, recurrence: Recurrence, n: int, *, searching: bool) -> int:
    """The bytes for the float machine, a fixed-point one, and the transforms of a scan by either."""
    shapes = GROUPS[setting.kind].level_shapes(n)
    stored = sum(map(prod, shapes))

    least = float(n) ** (1 - recurrence.omega.decay)
    limbs = limbs_needed(n, FINEST_TOLERANCE * least)
    shares = recurrence.registers(limbs * LIMB_BITS).values()
    each = (
        8 + 8 * len(recurrence.registers(float_bits(n))) + 4 * sum(limbs_of(share, limbs) for share in shares)
    )
    each += 32 if recurrence.omega.varies or recurrence.omega.by_component else 8
    total = each * stored + recurrence.host_bytes(limbs * LIMB_BITS)
    if searching:
        tables, spectra = recurrence.tables, sum(map(_spectrum_size, shapes))
        composite = setting.kind == "lattice" and len(factorize(n)) > 1
        # For each table: its spectrum and the signal's. Then the scores, and what selects among them.
        doubles = 2 * tables * spectra + 2 * stored
        if least / n < 2.0**-44:  # Float64 may leave too many candidates.
            digits = 1 + digit_plan(stored, tables, SCAN_TOLERANCE * least)[1]
            # The same for each digit, and then the scores and the signals of the last full scan.
            doubles += digits * (2 * tables * spectra + (tables + composite) * stored)
            doubles += (1 + tables * (limbs + 1) // 2) * stored
        total += 8 * doubles + 32 * composite * stored
    return total
