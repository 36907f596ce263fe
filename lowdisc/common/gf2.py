"""Polynomials over GF(2), written as integers: bit i is the coefficient of x^i."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import count
from typing import Any


def multiply(a: Any, b: Any, modulus: int) -> Any:
    """a · b mod `modulus`, for reduced polynomials or integer arrays of them."""
    degree = modulus.bit_length() - 1
    product = a * 0
    for bit in reversed(range(b.bit_length() if isinstance(b, int) else degree)):
        product = (product << 1) ^ (product >> (degree - 1)) * modulus ^ a * (b >> bit & 1)
    return product


def power(a: int, exponent: int, modulus: int) -> int:
    result = 1
    for bit in reversed(range(exponent.bit_length())):
        result = multiply(result, result, modulus)
        if exponent >> bit & 1:
            result = multiply(result, a, modulus)
    return result


def _gcd(a: int, b: int) -> int:
    while b:
        while a.bit_length() >= b.bit_length():
            a ^= b << (a.bit_length() - b.bit_length())
        a, b = b, a
    return a


def is_irreducible(polynomial: int) -> bool:
    """Ben-Or's test: x^(2^i) − x is the product of the irreducibles whose degree divides i."""
    degree = polynomial.bit_length() - 1
    return all(_gcd(polynomial, power(2, 1 << i, polynomial) ^ 2) == 1 for i in range(1, degree // 2 + 1))


@lru_cache(maxsize=64)
def smallest_irreducible(degree: int) -> int:
    return next(filter(is_irreducible, count((1 << degree) + 1, 2)))


def echelon(vectors: Iterable[int]) -> list[int]:
    """A basis of the span of these bit vectors, no two of which have the same highest bit."""
    basis: dict[int, int] = {}
    for vector in vectors:
        while vector.bit_length() in basis:
            vector ^= basis[vector.bit_length()]
        if vector:
            basis[vector.bit_length()] = vector
    return list(basis.values())
