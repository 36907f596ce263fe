"""The generators that every installation has."""

from functools import cache
from importlib.resources import files
from typing import Literal

from lowdisc.errors import NotFound
from lowdisc.generators import DigitalNet, Lattice
from lowdisc.model import Model
from lowdisc.points.sobol import joe_kuo, sobol_columns
from lowdisc.spaces.requests import MAX_DIMENSION

NAMES = ("lattice", "sobol", "iid")

INDEX_BITS = 63
"""Rows are numbered with signed 64-bit integers."""


class Iid(Model):
    """Independent uniform points. They need a seed, and come in any number up to `n`."""

    kind: Literal["iid"] = "iid"
    n: int = 1 << INDEX_BITS
    dimension: int = MAX_DIMENSION


@cache
def builtin(name: str) -> Lattice | DigitalNet | Iid:
    """The built-in generator of that name."""
    if name == "lattice":
        stored = Lattice.model_validate_json((files(__package__) / "data" / "lattice.json").read_bytes())
        # Its `request` keeps the range that it was built for.
        return stored.model_copy(update={"n_min": 1})
    if name == "sobol":
        matrices = tuple(tuple(row.tolist()) for row in sobol_columns(*joe_kuo(), INDEX_BITS))
        # Validating a million columns would take longer than making them.
        return DigitalNet.model_construct(
            n=1 << INDEX_BITS, n_min=1, dimension=len(matrices), bits=INDEX_BITS, matrices=matrices
        )
    if name == "iid":
        return Iid()
    raise NotFound(f"generator: {name!r} is not built in; those are {', '.join(NAMES)}")
