"""A generator's sequence behind SciPy's interface."""

from operator import index
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import numpy.typing as npt
from scipy.stats.qmc import QMCEngine

from lowdisc.client.session import plain
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.points.design import Design

if TYPE_CHECKING:
    from lowdisc.client.client import Client

_FIELDS = ("n", "order", "randomize", "shift", "interlacing", "transform")
_AHEAD = 1 << 14
"""The most coordinates that are fetched beyond those asked for, so that small draws share a call."""


class Engine(QMCEngine):  # type: ignore[misc]
    """`random(n)` returns the design's next n rows. Without a seed they are not randomised."""

    def __init__(
        self,
        client: "Client",
        generator: str,
        *,
        dimension: int | None = None,
        seed: int | np.random.Generator | None = None,
        **design: Any,
    ) -> None:
        if unknown := sorted(design.keys() - set(_FIELDS)):
            raise InvalidRequest(
                f"{unknown[0]}: an engine gives one sequence in the unit cube; "
                f"it takes dimension, seed, {', '.join(_FIELDS)}"
            )
        if isinstance(seed, np.random.Generator):
            seed = int(seed.integers(1 << 63))
        rule = client.rule(generator)
        fields = {"generator": generator, "n": rule.n, "dimension": dimension, "seed": seed, "count": 1}
        self._design = parse(Design, plain(fields | design)).resolve(rule)
        super().__init__(d=self._design.dimension, rng=np.random.default_rng(seed))
        self._client = client
        self._start, self._rows = 0, np.empty((0, self.d))
        # `scipy.integrate.qmc_quad` makes its further engines from these and a seed.
        self._init_quad = {"client": client, "generator": generator, "dimension": self.d, **design}
        self._init_quad.pop("shift", None)

    def _end(self, n: int) -> int:
        left = self._design.n - int(self.num_generated)
        if not 0 <= index(n) <= left:
            raise InvalidRequest(f"n: {left} of this generator's {self._design.n} points are left, not {n}")
        return int(self.num_generated) + index(n)

    def _random(self, n: int = 1, *, workers: int = 1) -> npt.NDArray[np.float64]:
        start, end = int(self.num_generated), self._end(n)
        if n * self.d >= _AHEAD:
            return self._client.points(self._design, start=start, count=n)
        if n and not self._start <= start <= end <= self._start + len(self._rows):
            count = min(max(n, _AHEAD // self.d), self._design.n - start)
            self._start, self._rows = start, self._client.points(self._design, start=start, count=count)
        return self._rows[start - self._start : end - self._start].copy()

    def random_base2(self, m: int) -> npt.NDArray[np.float64]:
        """The next 2^m points."""
        return np.asarray(self.random(1 << m))

    def fast_forward(self, n: int) -> Self:
        """Skip n points, at no cost."""
        self.num_generated = self._end(n)
        return self
