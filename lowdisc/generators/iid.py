"""Independent uniform points: plain Monte Carlo."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import numpy.typing as npt

from lowdisc.generators.base import INDEX_BITS, BaseGenerator, CubeDesign, Sampler
from lowdisc.spaces.requests import MAX_DIMENSION

if TYPE_CHECKING:
    from lowdisc.backend import Backend


class Iid(BaseGenerator):
    """Independent uniform points. They need a seed, and come in any number up to `n`."""

    kind: Literal["iid"] = "iid"
    n: int = 1 << INDEX_BITS
    dimension: int = MAX_DIMENSION

    noun = "`iid`"
    needs_seed = True
    independent = True

    @classmethod
    def built_in(cls) -> Mapping[str, Callable[[], Self]]:
        return {"iid": cls}

    def table(self, design: CubeDesign) -> npt.NDArray[Any]:
        return np.empty(0)

    def sampler(
        self, backend: "Backend", design: CubeDesign, table: npt.NDArray[Any], replications: range
    ) -> Sampler:
        from lowdisc.generators.sampling.randomness import IidPoints, Randomness

        return IidPoints(Randomness(backend, design.seed or 0, replications), design.dimension, design.rows)
