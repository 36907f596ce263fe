"""Prime numbers, and digits in a prime base."""

from functools import cache, lru_cache
from math import isqrt

import numpy as np
import numpy.typing as npt

MAX_BASE = 1_299_709
"""The 100,000th prime."""


@cache
def primes() -> npt.NDArray[np.int64]:
    """All primes up to `MAX_BASE`: one for each dimension that a design can have."""
    sieve = np.ones(MAX_BASE + 1, bool)
    sieve[:2] = False
    for k in range(2, isqrt(MAX_BASE) + 1):
        if sieve[k]:
            sieve[k * k :: k] = False
    found = np.flatnonzero(sieve)
    found.flags.writeable = False
    return found


def prime_from(least: int) -> int:
    """The least prime that is at least `least`, which is at most `MAX_BASE`."""
    return int(primes()[np.searchsorted(primes(), least)])


def is_base(number: int) -> bool:
    """Whether it is a prime up to `MAX_BASE`."""
    return number <= MAX_BASE and prime_from(number) == number


def digit_counts(bases: npt.ArrayLike, number: int) -> npt.NDArray[np.int64]:
    """How many digits `number`, which is at most 2⁶³, has in each base."""
    return np.searchsorted(-_roots(number), -np.asarray(bases), side="right")


@lru_cache(64)
def _roots(number: int) -> npt.NDArray[np.int64]:
    """For k = 0, 1, …, the largest base up to `MAX_BASE` whose k-th power is at most `number`."""
    roots = []
    for k in range(number.bit_length()):
        root = min(round(number ** (1 / k)), MAX_BASE) if k else MAX_BASE
        roots.append(root - (root**k > number))
    return np.array(roots, np.int64)


def precisions(bases: npt.ArrayLike) -> npt.NDArray[np.int64]:
    """The digits that a coordinate keeps in each base b: the largest K with b^K ≤ 2⁵²."""
    return digit_counts(bases, 1 << 52) - 1
