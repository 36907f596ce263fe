"""The candidates of the searches that cannot scan them all: a seeded sample for each component."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from lowdisc.common.integers import totient
from lowdisc.construction.search.selection import Integers
from lowdisc.generators import DigitalNet
from lowdisc.generators.sobol import joe_kuo, sobol_columns
from lowdisc.spaces.requests import GeneratorRequest

Words = npt.NDArray[np.uint64]


def _random_bits(seed: int, component: int) -> np.random.PCG64:
    # NumPy keeps a bit generator's raw stream the same in every version, unlike its distributions.
    return np.random.PCG64([seed, component])


def candidate_count(request: GeneratorRequest) -> int:
    """The most candidates that a component has."""
    every = {"lattice": max(totient(request.n) // 2, 1), "polynomial_lattice": request.n - 1}
    return min(count for count in (every.get(request.kind), request.sample_size) if count)


def vector_candidates(request: GeneratorRequest, component: int) -> Integers:
    """Different candidates, ascending: units up to n / 2 for a lattice, and otherwise polynomials."""
    n, lattice, count = request.n, request.kind == "lattice", candidate_count(request)
    highest = n // 2 if lattice else n - 1

    def allowed(z: Integers) -> Integers:
        return z[np.gcd(z, n) == 1] if lattice else z

    if count == (max(totient(n) // 2, 1) if lattice else highest):
        return allowed(np.arange(1, highest + 1))
    bits, drawn = _random_bits(request.seed or 0, component), np.empty(0, np.int64)
    while len(drawn) < count:
        drawn = np.append(
            drawn, allowed((bits.random_raw(2 * count) % np.uint64(highest)).astype(np.int64) + 1)
        )
        drawn = drawn[np.sort(np.unique(drawn, return_index=True)[1])]
    return np.sort(drawn[:count])


class SobolCandidates(NamedTuple):
    """Sobol' matrices with Joe and Kuo's polynomials, and other initial direction numbers.

    The first candidate of a coordinate has Joe and Kuo's own numbers. Candidate c of coordinate j has
    the number j · `tries` + c.
    """

    digits: int
    tries: int
    seed: int

    @classmethod
    def of(cls, request: GeneratorRequest) -> "SobolCandidates":
        return cls(request.n.bit_length() - 1, candidate_count(request), request.seed or 0)

    def matrices(self, j: int) -> Words:
        """The candidates of coordinate j, as words of shape (candidates, digits)."""
        return _sobol_matrices(*self, j)

    def numbers(self, j: int) -> Integers:
        return j * self.tries + np.arange(len(self.matrices(j)))

    def matrix(self, number: int) -> Words:
        j, candidate = divmod(number, self.tries)
        return np.asarray(self.matrices(j)[candidate])


@lru_cache(maxsize=1)
def _sobol_matrices(digits: int, tries: int, seed: int, j: int) -> Words:
    polynomials, initial = joe_kuo()
    degree = min(int(polynomials[j]).bit_length() - 1, digits)
    free = np.arange(degree, dtype=np.uint64)  # m_(c+1) is odd and below 2^(c+1), so it has c free bits.
    if (every := 1 << int(free.sum())) <= tries:
        changes = np.arange(every, dtype=np.uint64)[:, None] >> free.cumsum() - free
    else:
        changes = _random_bits(seed, j).random_raw((tries, degree))
        changes[0] = 0
    numbers = initial[j, :degree].astype(np.uint64) ^ (changes & (1 << free) - 1) << 1
    return sobol_columns(np.full(len(numbers), polynomials[j]), numbers, digits) << np.uint64(64 - digits)


def sobol_net(request: GeneratorRequest, matrices: Words, **quality: object) -> DigitalNet:
    """The generator with these matrices. As a Sobol' sequence, it serves every smaller power of 2 too."""
    digits = matrices.shape[1]
    fields = {"n": request.n, "n_min": 1, "dimension": len(matrices), "bits": digits, "request": request}
    columns = (matrices >> np.uint64(64 - digits)).tolist()
    return DigitalNet.model_validate(fields | quality | {"matrices": columns})
