"""The figures of merit that need no function space: the t-value of a net, and a lattice's spectral test.

Each gives a value D_u to a projection u. The criterion is the largest γ_u D_u over some projections.
"""

from collections import Counter
from dataclasses import dataclass, field
from math import comb
from typing import Any, Literal

from lowdisc.errors import PastLimit
from lowdisc.spaces.projections import Listed
from lowdisc.spaces.setting import weights_key
from lowdisc.spaces.weights import LogWeights

Figure = Literal["t_value", "spectral"]

MAX_ORDER = 8
"""The most coordinates of a projection. Beyond it, the densest lattice is not known."""
MAX_COUNT = 1 << 22
"""The most projections of one generator."""
MAX_STEPS = 1 << 36
"""The most steps of one request. A step is about the reduction of one row of a matrix."""


@dataclass(frozen=True)
class ProjectionChoice:
    """The projections that are looked at: all of some orders, and some listed ones, with their weights."""

    dimension: int
    orders: tuple[int, ...]
    """The sizes of which every projection counts."""
    weights: LogWeights | None = None
    """None gives every projection the weight 1."""
    listed: Listed = field(default_factory=dict)
    """Further projections, with what is added to their weights."""

    def counts(self) -> dict[int, int]:
        """The number of projections of each size."""
        return Counter(map(len, self.listed)) | Counter({d: comb(self.dimension, d) for d in self.orders})

    def total(self, costs: dict[int, int]) -> int:
        """The cost of them all, from that of one of each size."""
        return sum(count * costs[size] for size, count in self.counts().items())

    @property
    def memory(self) -> int:
        """About the most bytes that they take while they are measured."""
        return (64 << 20) + self.total({size: 24 * size + 64 for size in self.counts()})

    def check_count(self) -> None:
        if (count := sum(self.counts().values())) > MAX_COUNT:
            raise PastLimit(
                f"dimension = {self.dimension} has {count:,} projections of orders {list(self.orders)}, and "
                f"the limit is {MAX_COUNT:,}; take a smaller dimension, or lower orders such as [2]"
            )

    def cache_key(self) -> list[Any]:
        """JSON that is equal for equal choices."""
        return [
            self.dimension,
            self.orders,
            self.weights and weights_key(self.weights, None, self.listed),
        ]


def figure_steps(figure: Figure, n: int) -> dict[int, int]:
    """About how many steps a projection of each size takes, at most."""
    digits, sizes = n.bit_length() - 1, range(1, MAX_ORDER + 1)
    return {size: comb(digits + size, size) if figure == "t_value" else 8 * size**3 for size in sizes}


def check_steps(steps: int, remedy: str) -> None:
    if steps > MAX_STEPS:
        raise PastLimit(f"this takes up to {steps:.1e} steps, and the limit is {MAX_STEPS:.1e}; {remedy}")
