"""The function space and the error criterion of a request, with every default filled in."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.model import Model
from lowdisc.spaces.projections import Listed
from lowdisc.spaces.weights import LogWeights

Kind = Literal["lattice", "polynomial_lattice"]
"""Every digital net in base 2 has the spaces of a `polynomial_lattice`."""
Space = Literal["korobov", "sobolev", "lognormal", "walsh"]
Criterion = Literal["integration", "approximation"]


class Choices(Model):
    """The space and criterion as a request gives them. Fields that are left out follow from the others."""

    kind: Kind = "lattice"
    space: Space | None = None
    alpha: int | None = None
    criterion: Criterion | None = None
    interlacing: int | None = None


@dataclass(frozen=True)
class Setting:
    """A weighted space of functions, and the error that a rule is to minimise in it."""

    kind: Kind
    space: Space
    alpha: int
    """The smoothness; in the `walsh` space it is also the interlacing."""
    criterion: Criterion
    weights: LogWeights
    squared: bool = True
    """For integration: whether the criterion is the square of the error bound, or the bound itself."""
    tails: Floats | None = None
    """In the `lognormal` space, the a_j that weight derivatives by exp(−2 a_j |y|)."""
    anchor: float | None = None
    """Makes the `sobolev` space the one that is anchored at this value of every coordinate."""
    listed: Listed = field(default_factory=dict)
    """Projection-dependent weights, which are added to `weights`."""

    def __post_init__(self) -> None:
        polynomial = self.kind == "polynomial_lattice"
        spaces = ("sobolev", "walsh") if polynomial else ("korobov", "sobolev", "lognormal")
        if self.space not in spaces:
            owner = "a polynomial_lattice or other net" if polynomial else "a lattice"
            raise InvalidRequest(f"space: {owner} takes {' or '.join(spaces)}, not {self.space}")
        if self.space == "lognormal" and self.tails is None:
            raise InvalidRequest("space: lognormal needs `regularity` weights with the lognormal model")
        if self.space in ("sobolev", "lognormal") and self.alpha != 1:
            remedy = "set interlacing" if polynomial else "take the korobov space"
            raise InvalidRequest(f"alpha: the {self.space} space has alpha = 1; for more, {remedy}")
        if self.space == "walsh" and self.alpha == 1:
            raise InvalidRequest("interlacing: the walsh space needs 2, 3 or 4")
        if self.criterion == "approximation" and self.space != "korobov":
            raise InvalidRequest("criterion: approximation needs a lattice in the korobov space")
        if self.anchor is not None and self.space != "sobolev":
            raise InvalidRequest(f"anchor: only the sobolev space has one, not the {self.space} space")
        if self.listed and (self.anchor is not None or self.criterion == "approximation"):
            raise InvalidRequest("weights: `projections` go neither with an anchor nor with approximation")

    @property
    def dimension(self) -> int:
        return len(self.weights.gamma)

    @property
    def interlacing(self) -> int:
        return self.alpha if self.space == "walsh" else 1

    def error_bound(self, value: float) -> float:
        """The worst-case error that a value of the criterion implies."""
        if self.criterion == "approximation":
            return float((4 * value) ** 0.25)
        return float(value**0.5) if self.squared else value

    def cache_key(self) -> dict[str, Any]:
        """JSON that is equal for equal settings, however their weights were written: a cache key."""
        anchor = [] if self.anchor is None else [self.anchor]
        return {
            "setting": [self.kind, self.space, self.alpha, self.criterion, self.squared, *anchor],
            "weights": weights_key(self.weights, self.tails, self.listed),
        }


def weights_key(weights: LogWeights, tails: Floats | None, listed: Listed) -> list[Any]:
    """Digests that are equal for equal weights."""
    arrays = [weights.gamma, weights.order, tails]
    if listed:
        arrays.append(np.array([number for u in listed for number in (len(u), *u, listed[u])]))
    # A formula and its list of values differ by rounding; adding 0 turns −0 into 0.
    return [
        None
        if array is None
        else [array.shape, hashlib.sha256((np.round(array, 12) + 0.0).tobytes()).hexdigest()]
        for array in arrays
    ]
