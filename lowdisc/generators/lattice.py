"""Rank-1 lattices."""

from collections.abc import Callable, Mapping
from importlib.resources import files
from math import gcd
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import numpy.typing as npt
from pydantic import Field, model_validator

from lowdisc.generators.base import CubeDesign, PointOrder, Sampler, choose_option
from lowdisc.generators.rule import VectorRule
from lowdisc.spaces.requests import MAX_POINTS, GeneratorRequest
from lowdisc.spaces.weights import PowerLaw, Product

if TYPE_CHECKING:
    from lowdisc.backend import Backend


class Lattice(VectorRule):
    """A rank-1 lattice, whose points are the fractional parts of k z / n, for k = 0, …, n − 1."""

    kind: Literal["lattice"] = "lattice"
    n: int = Field(ge=2, le=MAX_POINTS)
    z: tuple[int, ...]
    """The generating vector: one integer coprime to n for each coordinate."""

    noun = "a lattice"
    point_fields: ClassVar[frozenset[str]] = VectorRule.point_fields | {"z"}
    orders = ("radical_inverse", "gray", "linear")
    randomizations = ("shift",)
    prefers_periodic = True
    fast_transform = "fourier"

    @model_validator(mode="after")
    def _check_vector(self) -> Self:
        if len(self.z) != self.dimension:
            raise ValueError(f"z has {len(self.z)} components, but dimension is {self.dimension}")
        for j, component in enumerate(self.z, 1):
            if not 0 < component < self.n:
                raise ValueError(f"z_{j} = {component} must lie between 1 and n − 1 = {self.n - 1}")
            if gcd(component, self.n) > 1:
                raise ValueError(f"z_{j} = {component} shares a factor with n = {self.n}")
        return self

    @classmethod
    def built_in(cls) -> Mapping[str, Callable[[], "Lattice"]]:
        return {
            "lattice2": lambda: _Lattice2._shipped("lattice2.json"),
            "lattice": lambda: cls._shipped("lattice.json"),
        }

    @classmethod
    def _shipped(cls, name: str) -> Self:
        stored = cls.model_validate_json((files("lowdisc") / "points" / "data" / name).read_bytes())
        # It serves every smaller power of 2. Its file has the range that it was built for.
        return stored.model_copy(update={"n_min": 1})

    @classmethod
    def placeholder(cls, request: GeneratorRequest, base: Self | None = None) -> Self:
        dimension = request.dimension
        return cls(n=request.n, n_min=request.n_min, dimension=dimension, z=(1,) * dimension, request=request)

    def choose_order(self, order: PointOrder | None, n: int) -> PointOrder | None:
        if n.bit_count() > 1:
            return choose_option("order", order, ("linear",), f"n = {n}, which is no power of 2,")
        return super().choose_order(order, n)

    def table(self, design: CubeDesign) -> npt.NDArray[np.uint32]:
        """The generating vector of the design's n and dimension."""
        return np.array(self.z[: design.dimension], np.uint32) % design.n

    def sampler(
        self, backend: "Backend", design: CubeDesign, table: npt.NDArray[Any], replications: range
    ) -> Sampler:
        from lowdisc.generators.sampling.lattices import LatticePoints

        return LatticePoints(backend, design, table, replications)


class _Lattice2(Lattice):
    """It was searched for several spaces at once, so no `request` gives it."""

    @property
    def built_for(self) -> GeneratorRequest:
        """The one space that all its components were searched for."""
        weights = Product(gamma=PowerLaw(decay=1))
        return GeneratorRequest(n=self.n, dimension=self.dimension, space="sobolev", weights=weights)
