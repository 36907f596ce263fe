"""Faure's sequence."""

from collections.abc import Callable, Mapping
from typing import Literal, Self

import numpy as np
import numpy.typing as npt

from lowdisc.generators.prime_base import SEQUENCE_POINTS, PrimeBaseGenerator
from lowdisc.generators.primes import precisions, prime_from
from lowdisc.spaces.requests import MAX_DIMENSION


class Faure(PrimeBaseGenerator):
    """A (0, s)-sequence in the least prime base that is at least the dimension s (Faure, 1982)."""

    kind: Literal["faure"] = "faure"
    n: int = SEQUENCE_POINTS
    dimension: int = MAX_DIMENSION

    noun = "`faure`"

    @classmethod
    def built_in(cls) -> Mapping[str, Callable[[], Self]]:
        return {"faure": cls}

    def bases(self, dimension: int) -> npt.NDArray[np.int64]:
        return np.full(dimension, prime_from(dimension))

    def columns(self, bases: npt.NDArray[np.int64], count: int) -> npt.NDArray[np.int64]:
        """Of the powers of Pascal's matrix: column c of matrix j has the coefficients of (x + j)^c."""
        base, j = bases[0], np.arange(len(bases))[:, None]
        places = base ** np.arange(int(precisions(base)))[::-1]
        digits, found = np.zeros((len(bases), 1 + len(places)), np.int64), np.empty((len(j), count), np.int64)
        digits[:, 1] = 1
        for c in range(count):
            found[:, c] = digits[:, 1:] @ places
            digits[:, 1:] = (digits[:, 1:] * j + digits[:, :-1]) % base
        return found
