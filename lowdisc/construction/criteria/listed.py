"""The terms that projection-dependent weights add to the criterion for integration.

A projection u adds its term at its last coordinate. Until then a register holds the product of the
kernels over its *prefix*, the coordinates that it has so far. Projections share equal prefixes.
"""

from collections import defaultdict
from heapq import heappop, heappush
from itertools import count
from math import inf

import numpy as np

from lowdisc.construction.criteria.recurrence import Step, fractions
from lowdisc.construction.program import ONE, ROTATED, SIGNAL, Instruction, Program, combine, encode
from lowdisc.spaces.orders import log_sum
from lowdisc.spaces.projections import Listed

Terms = list[tuple[float, int]]
"""The log of a coefficient, and the register that it multiplies."""


class ListedTerms:
    """Adds the listed projections to the steps of other weights.

    Args:
        listed: The projections, with their log weights.
        log_peak: The log of the kernel's largest value.
        factor: The register that holds a coordinate's kernel, over that value, during its update.
        first: The first register that is free.
    """

    def __init__(self, listed: Listed, log_peak: float, factor: int, first: int) -> None:
        self._factor, self._earlier = factor, first
        """`_earlier` holds the mean of the kernels of all the coordinates so far."""
        self._longest = max(map(len, listed))
        sizes = {u: weight + len(u) * log_peak for u, weight in listed.items()}
        self.log_largest = float(log_sum(np.array(list(sizes.values()))))

        last_use: dict[tuple[int, ...], int] = {}
        for u in listed:
            for length in range(1, len(u)):
                last_use[u[:length]] = max(last_use.get(u[:length], 0), u[length])
        held = _allocate(last_use, first + 1) | {(): ONE}
        self.registers = sorted({SIGNAL[0], first, *held.values()} - {ONE})

        self._updates: dict[int, Program] = defaultdict(list)
        for prefix in last_use:
            self._updates[prefix[-1]].append(Instruction(held[prefix], factor, held[prefix[:-1]]))
        self._ending: dict[int, Terms] = defaultdict(list)
        self._passing: dict[int, Terms] = defaultdict(list)
        for u, size in sizes.items():
            self._ending[u[-1]].append((size, held[u[:-1]]))
            for length in range(1, len(u) - 1):
                self._passing[u[length]].append((size, held[u[:length]]))

    def add_to(self, step: Step) -> Step:
        """The step with the projections that end at its coordinate."""
        j = step.coordinate
        own = self._updates.get(j, []) + combine(self._earlier, [(1 / (j + 1), self._factor)], j / (j + 1))
        step = step._replace(
            update=np.concatenate([step.update, encode(own)]), mean_order=max(step.mean_order, self._longest)
        )
        terms = list(self._ending.get(j, ()))
        if (scale := step.log_size + step.log_weight) > -inf:
            parts = [(step.constant, ONE), *((step.weight, signal) for signal in step.signals)]
            terms = [(scale + np.log(part), register) for part, register in parts if part] + terms
        interlaced = self._factor != ROTATED[0]
        if any(interlaced or register != ONE for _, register in terms):
            return _with_terms(step, terms)._replace(log_weight=0.0)
        # Every candidate ties here. Choose for the projections that end later, or else for all pairs.
        guided = _with_terms(step, self._passing.get(j, [(0.0, self._earlier if j else ONE)]))
        alone = float(log_sum(np.array([-inf, *(size for size, _ in terms)])))
        return guided._replace(log_weight=-inf, log_alone=alone)


def _with_terms(step: Step, terms: Terms) -> Step:
    """The step whose signal is the sum of these terms. One of them may be its own `SIGNAL`."""
    parts, log_size = fractions(np.array([*(size for size, _ in terms), -inf]))
    shares: dict[int, float] = defaultdict(float)
    for part, (_, register) in zip(parts.tolist(), terms, strict=False):
        shares[register] += part
    constant, keep = shares.pop(ONE, 0.0), shares.pop(SIGNAL[0], 0.0)
    readout = combine(SIGNAL[0], [(part, register) for register, part in shares.items()] or [(0, ONE)], keep)
    return step._replace(
        readout=np.concatenate([step.readout, encode(readout)]),
        signals=SIGNAL[:1] if keep or shares else (),
        constant=constant,
        weight=1.0,
        log_size=float(log_size),
    )


def _allocate(last_use: dict[tuple[int, ...], int], first: int) -> dict[tuple[int, ...], int]:
    """A register for each prefix. It is free again after the coordinate of its last use."""
    held: dict[tuple[int, ...], int] = {}
    fresh, busy = count(first), list[tuple[int, int]]()
    for prefix in sorted(last_use, key=lambda prefix: prefix[-1]):
        held[prefix] = heappop(busy)[1] if busy and busy[0][0] < prefix[-1] else next(fresh)
        heappush(busy, (last_use[prefix], held[prefix]))
    return held
