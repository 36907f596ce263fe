"""Generators from imported integers, with each fault traced to its place in the file."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt
from pydantic import ValidationError

from lowdisc.errors import InvalidRequest
from lowdisc.formats.generators.rows import first_true
from lowdisc.generators import INDEX_BITS, DigitalNet, Lattice, PolynomialLattice
from lowdisc.generators.interlacing import interlace
from lowdisc.spaces.requests import MAX_DIMENSION, MAX_POINTS

Fault = Callable[[str | int, str], InvalidRequest]
"""Makes the error for a problem with a field (by name) or a component (by its index, from 0)."""

RESEND = "if the file was cut, send all of it"
ONE_LINE = "write each matrix on one line"
MAX_ROWS = 256

_G = TypeVar("_G", Lattice, PolynomialLattice)
_COMPONENT = re.compile(r"z_(\d+)")


def lattice(z: Sequence[int], n: int, fault: Fault) -> Lattice:
    """A lattice, which serves every smaller power of 2 if `n` is one."""
    n_min = 1 if n.bit_count() == 1 else None
    if n_min and 0 < len(z) <= MAX_DIMENSION and max(z) < n <= MAX_POINTS and reduce(and_, z) & 1:
        # Odd components suit a power of 2. The model's own validation would take longer than the reading.
        return Lattice.model_construct(n=n, n_min=n_min, dimension=len(z), z=tuple(z))
    remedy = "correct it, or give the n that the vector was built for"
    return _validated(Lattice, fault, remedy, n=n, n_min=n_min, dimension=len(z), z=z)


def polynomial_lattice(z: Sequence[int], modulus: int, interlacing: int, fault: Fault) -> PolynomialLattice:
    """A rule for its own n alone: the first half of its points crowds into a part of the cube."""
    degree = modulus.bit_length() - 1
    if not 1 <= degree <= INDEX_BITS:
        raise fault("modulus", f"the modulus must have a degree from 1 to {INDEX_BITS}")
    remedy = "a polynomial is written as its value at x = 2"
    dimension = -(-len(z) // max(interlacing, 1))
    fields = {"modulus": modulus, "interlacing": interlacing, "z": z}
    return _validated(PolynomialLattice, fault, remedy, n=1 << degree, dimension=dimension, **fields)


def digital_net(matrices: Sequence[Sequence[int]], bits: int, fault: Fault) -> DigitalNet:
    """A net of non-negative columns, which serves every smaller power of 2. It keeps the first 64 rows."""
    check_columns(list(map(len, matrices)), fault)
    if not 1 <= bits <= MAX_ROWS:
        raise fault("bits", f"bits = {bits} must lie between 1 and {MAX_ROWS}")
    if bits > 64:
        matrices, bits = [[column >> bits - 64 for column in matrix] for matrix in matrices], 64
    if len(matrices) > MAX_DIMENSION:
        raise fault(MAX_DIMENSION, f"keep at most {MAX_DIMENSION} dimensions")
    for j, largest in enumerate(map(max, matrices)):
        if largest >> bits:
            remedy = "correct it, or the number of rows"
            raise fault(j, f"matrix {j + 1} has a column that does not fit in {bits} bits; {remedy}")
    return _net(matrices, bits)


def net_of_words(words: npt.NDArray[np.uint64], bits: int) -> DigitalNet:
    """The net of the first `bits` rows of 64-bit columns, of a checked shape (dimension, columns)."""
    return _net(in_matrices((words >> np.uint64(64 - bits)).ravel().tolist(), words.shape[1]), bits)


def in_matrices(numbers: list[int], columns: int) -> list[tuple[int, ...]]:
    """The numbers, divided into matrices of so many columns."""
    return [tuple(numbers[start : start + columns]) for start in range(0, len(numbers), columns)]


def _net(matrices: Sequence[Sequence[int]], bits: int) -> DigitalNet:
    # The model's own validation would take longer than reading the file.
    return DigitalNet.model_construct(
        n=1 << len(matrices[0]),
        n_min=1,
        dimension=len(matrices),
        bits=bits,
        matrices=tuple(map(tuple, matrices)),
    )


def check_columns(counts: npt.ArrayLike, fault: Fault) -> None:
    """Refuse matrices unless all have the same number of columns, and one that a net can have."""
    counts = np.asarray(counts)
    if not 1 <= counts[0] <= INDEX_BITS:
        raise fault(
            0,
            f"a matrix has {counts[0]} columns; keep between 1 and {INDEX_BITS} of them, "
            "or transpose the table if its matrices run downwards",
        )
    if (j := first_true(counts != counts[0])) is not None:
        raise fault(
            j, f"this matrix has {counts[j]} columns, but the first has {counts[0]}; {ONE_LINE}, and {RESEND}"
        )


def interlaced(net: DigitalNet, factor: int) -> DigitalNet:
    """The net whose coordinates each interlace `factor` of these, to at most 64 rows."""
    if factor == 1:
        return net
    words = interlace(net.columns(net.dimension, net.n), factor)
    return net_of_words(words.T, min(net.bits * factor, 64))


def _validated(model: type[_G], fault: Fault, remedy: str, **fields: Any) -> _G:
    try:
        return model(**fields)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
    if first["loc"]:
        field = str(first["loc"][0])
        raise fault(field, first["msg"].replace("Input", f"{field} = {fields[field]}"))
    problem = str(first["ctx"]["error"])
    component = _COMPONENT.match(problem)
    raise fault(int(component[1]) - 1 if component else "z", f"{problem}; {remedy}")
