"""Sobol' generating matrices, from primitive polynomials and initial direction numbers."""

from functools import cache
from importlib.resources import files

import numpy as np
import numpy.typing as npt


@cache
def joe_kuo() -> tuple[npt.NDArray[np.int64], npt.NDArray[np.int64]]:
    """Joe and Kuo's 21,201 polynomials and their initial numbers, in the form that `sobol_columns` takes.

    They are the set "new-joe-kuo-6.21201", which ships inside SciPy. Entry 0 is dimension 1.
    """
    with (
        (files("scipy") / "stats" / "_sobol_direction_numbers.npz").open("rb") as file,
        np.load(file) as data,
    ):
        polynomials, initial_numbers = data["poly"], data["vinit"]
    polynomials.flags.writeable = initial_numbers.flags.writeable = False
    return polynomials, initial_numbers


def sobol_columns(
    polynomials: npt.ArrayLike, initial_numbers: npt.ArrayLike, bits: int
) -> npt.NDArray[np.uint64]:
    """One `bits` × `bits` matrix for each polynomial, as `bits` columns with the top row most significant.

    A polynomial is its value at x = 2, with both outer coefficients: x³ + x + 1 is 11. The polynomial 1
    gives the identity, which is dimension 1. `initial_numbers` has a row m_1, …, m_degree for each
    polynomial, padded with anything to one length. `bits` is at most 64.

    For x^s + a_1 x^(s−1) + … + a_s, column c is v_c = a_1 v_(c−1) ⊕ … ⊕ a_s v_(c−s) ⊕ (v_(c−s) >> s).
    """
    polynomial = np.asarray(polynomials, np.uint64)
    initial = np.asarray(initial_numbers, np.uint64)
    degrees = np.array([p.bit_length() - 1 for p in polynomial.tolist()])
    result = np.empty((len(polynomial), bits), np.uint64)
    places = np.arange(bits, dtype=np.uint64)[::-1, None]
    for degree in set(degrees.tolist()):
        chosen = degrees == degree
        columns = np.ones((bits, chosen.sum()), np.uint64)
        columns[:degree] = initial[chosen, : min(degree, bits)].T
        columns <<= places
        if degree:
            # Row i is all ones where the polynomial has x^i, which multiplies v_(c−s+i).
            taps = -(polynomial[chosen] >> np.arange(degree, dtype=np.uint64)[:, None] & 1)
            for c in range(degree, bits):
                earlier = columns[c - degree : c]
                columns[c] = np.bitwise_xor.reduce(earlier & taps) ^ earlier[0] >> degree
        result[chosen] = columns.T
    return result
