"""Latin hypercubes."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import numpy.typing as npt

from lowdisc.generators.base import BaseGenerator, CubeDesign, Sampler
from lowdisc.spaces.requests import MAX_DIMENSION

if TYPE_CHECKING:
    from lowdisc.backend import Backend


class Latin(BaseGenerator):
    """Each coordinate has one random point in each of n equal cells (McKay, Beckman and Conover, 1979).

    It needs a seed. Another n gives other points, so a design cannot grow.
    """

    kind: Literal["latin"] = "latin"
    n: int = 1 << 40
    dimension: int = MAX_DIMENSION

    noun = "`latin`"
    needs_seed = True

    @classmethod
    def built_in(cls) -> Mapping[str, Callable[[], Self]]:
        return {"latin": cls}

    @property
    def doubles_from(self) -> None:
        return None

    def table(self, design: CubeDesign) -> npt.NDArray[np.int64]:
        """The sides of the grid whose places are shuffled: nearly square, and with few more than n."""
        bits = max(2, ((design.n - 1).bit_length() + 1) // 2)
        return np.array([1 << bits, max(4, -(-design.n >> bits))], np.int64)

    def sampler(
        self, backend: "Backend", design: CubeDesign, table: npt.NDArray[Any], replications: range
    ) -> Sampler:
        from lowdisc.generators.sampling.latin import LatinPoints

        return LatinPoints(backend, design, table, replications)
