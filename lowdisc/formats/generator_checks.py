"""Generators from imported integers, with each fault traced to its place in the file."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from lowdisc.errors import InvalidRequest
from lowdisc.generators import DigitalNet, Lattice, PolynomialLattice
from lowdisc.points.builtin import INDEX_BITS

Fault = Callable[[str | int, str], InvalidRequest]
"""Makes the error for a problem with a field (by name) or a component (by its index, from 0)."""

RESEND = "if the file was cut, send all of it"

_G = TypeVar("_G", Lattice, PolynomialLattice, DigitalNet)
_COMPONENT = re.compile(r"(?:z_|matrix )(\d+)")


def lattice(z: Sequence[int], n: int, fault: Fault) -> Lattice:
    """A lattice, which serves every smaller power of 2 if `n` is one."""
    n_min = 1 if n.bit_count() == 1 else None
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
    """A net that serves every smaller power of 2. The first matrix sets the number of columns."""
    columns = len(matrices[0])
    if not 1 <= columns <= INDEX_BITS:
        raise fault(0, f"a matrix has {columns} columns; keep between 1 and {INDEX_BITS} of them")
    for j, matrix in enumerate(matrices):
        if len(matrix) != columns:
            raise fault(j, f"this matrix has {len(matrix)} columns, but the first has {columns}; {RESEND}")
    remedy = "correct it, or the number of rows"
    fields = {"bits": bits, "matrices": matrices}
    return _validated(DigitalNet, fault, remedy, n=1 << columns, n_min=1, dimension=len(matrices), **fields)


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
