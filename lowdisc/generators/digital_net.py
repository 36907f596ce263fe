"""Digital nets in base 2 that are given by their generating matrices, such as Sobol' points."""

from collections.abc import Callable, Mapping
from typing import ClassVar, Literal, Self, cast

import numpy as np
import numpy.typing as npt
from pydantic import Field, model_validator

from lowdisc.generators.base import INDEX_BITS
from lowdisc.generators.binary_net import BinaryNet
from lowdisc.generators.sobol import joe_kuo, sobol_columns


class DigitalNet(BinaryNet):
    """A digital net in base 2: point i is the XOR of the columns that the bits of i choose."""

    kind: Literal["digital_net"] = "digital_net"
    bits: int = Field(ge=1, le=64)
    matrices: tuple[tuple[int, ...], ...]
    """For each coordinate, log2(n) columns. A column's top row is the most significant of its `bits`."""

    point_fields: ClassVar[frozenset[str]] = BinaryNet.point_fields | {"bits", "matrices"}

    @model_validator(mode="after")
    def _check_matrices(self) -> Self:
        if len(self.matrices) != self.dimension:
            raise ValueError(f"there are {len(self.matrices)} matrices, but dimension is {self.dimension}")
        for j, columns in enumerate(self.matrices, 1):
            if 1 << len(columns) != self.n:
                raise ValueError(f"matrix {j} has {len(columns)} columns, which do not give n = {self.n}")
            if min(columns) < 0 or max(columns) >> self.bits:
                raise ValueError(f"matrix {j} has a column that does not fit in {self.bits} bits")
        return self

    @classmethod
    def built_in(cls) -> Mapping[str, Callable[[], Self]]:
        return {"sobol": cls._sobol}

    @classmethod
    def _sobol(cls) -> Self:
        matrices = tuple(tuple(row.tolist()) for row in sobol_columns(*joe_kuo(), INDEX_BITS))
        # Validating a million columns would take longer than making them.
        net = cls.model_construct(
            n=1 << INDEX_BITS, n_min=1, dimension=len(matrices), bits=INDEX_BITS, matrices=matrices
        )
        return cast(Self, net)

    @property
    def number_count(self) -> int:
        return self.dimension * (self.n.bit_length() - 1)

    def columns(self, matrices: int, n: int) -> npt.NDArray[np.uint64]:
        count = n.bit_length() - 1
        columns = np.array([matrix[:count] for matrix in self.matrices[:matrices]], np.uint64)
        return np.ascontiguousarray(columns.T) << np.uint64(64 - self.bits)
