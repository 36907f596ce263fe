"""Factors and divisors of integers up to 2^32."""

from collections import Counter
from itertools import chain, product
from math import isqrt, prod


def factorize(n: int) -> Counter[int]:
    """Each prime factor of n, with its exponent."""
    factors: Counter[int] = Counter()
    for p in chain([2], range(3, isqrt(n) + 1, 2)):
        while n % p == 0:
            factors[p] += 1
            n //= p
        if p * p > n:
            break
    if n > 1:
        factors[n] += 1
    return factors


def divisors(n: int) -> list[int]:
    """The divisors of n, in ascending order."""
    powers = [[p**i for i in range(exponent + 1)] for p, exponent in factorize(n).items()]
    return sorted(map(prod, product(*powers)))


def totient(n: int) -> int:
    return prod((p - 1) * p ** (exponent - 1) for p, exponent in factorize(n).items())
