"""A generator's sequence behind SciPy's interface."""

from collections.abc import Callable
from copy import deepcopy
from operator import index
from typing import Any, ClassVar, Literal, Self

import numpy as np
import numpy.typing as npt
from scipy.stats.qmc import QMCEngine

from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import AnyGenerator, find_generator
from lowdisc.generators.base import PointOrder, Randomization
from lowdisc.generators.rule import Rule
from lowdisc.points.design import Design

Source = Callable[[Design], npt.NDArray[np.float64]]

_AHEAD = 1 << 16
"""The most coordinates that are made beyond those asked for, so that small draws share a call."""


class Engine(QMCEngine):  # type: ignore[misc]
    """A generator's sequence as a `scipy.stats.qmc.QMCEngine`: `random(n)` returns its next n rows.

    It can be copied and pickled. A copy goes on from the same row, and makes its points here.

    Args:
        generator: A built-in name, or a generator such as `construct` returns.
        dimension: The number of coordinates. By default the generator's; the built-in ones require it.
        seed: An integer or a NumPy generator. Unlike SciPy's engines, it is not randomised without one.
        n: The size of the point set. By default the generator's. Without it, each draw from `latin` is a
            hypercube of its own, as in SciPy.
        order: As for `Design`.
        randomize: Likewise.
        shift: Likewise.
        interlacing: Likewise.
        transform: Likewise.
        source: What makes a design's points. `Client.engine` gives its service.

    Example:
        >>> from scipy.stats import qmc
        >>> engine = Engine("halton", dimension=2)
        >>> qmc.scale(engine.random(3), [0, 0], [2, 3]).tolist()
        [[0.0, 0.0], [1.0, 1.0], [0.5, 2.0]]
    """

    def __init__(
        self,
        generator: AnyGenerator | str,
        *,
        dimension: int | None = None,
        seed: int | np.random.Generator | None = None,
        n: int | None = None,
        order: PointOrder | None = None,
        randomize: Randomization | None = None,
        shift: npt.ArrayLike | None = None,
        interlacing: int | None = None,
        transform: Literal["tent"] | None = None,
        source: Source = Design.points,
        **others: Any,
    ) -> None:
        if others:
            raise InvalidRequest(
                f"{min(others)}: an engine gives one sequence in the unit cube; it takes dimension, seed, n, "
                "order, randomize, shift, interlacing and transform"
            )
        if isinstance(seed, np.random.Generator):
            seed = int(seed.integers(1 << 63))
        shared: dict[str, Any] = {"n": n, "order": order, "randomize": randomize}
        shared |= {"interlacing": interlacing, "transform": transform}
        own = {"generator": generator, "dimension": dimension, "seed": seed, "shift": shift, "count": 1}
        design = parse(Design, shared | own)
        rule = find_generator(design.generator)
        self._design = design.model_copy(update={"n": design.n or rule.n}).resolve(rule)
        super().__init__(d=self._design.dimension, rng=np.random.default_rng(self._design.seed or 0))
        self.scramble = seed is not None
        self._afresh = n is None and rule.doubles_from is None and not isinstance(rule, Rule)
        self._source, self._start, self._rows = source, 0, np.empty((0, self.d))
        self._init_quad = {"d": self.d}
        self._adopt(shared | {"generator": design.generator})

    def _adopt(self, fields: dict[str, Any]) -> None:
        """SciPy makes further engines by calling this one's class, so it gets a class that knows them."""
        self.__class__ = type("Engine", (_Sibling,), {"fields": fields | {"source": self._source}})

    def __reduce__(self) -> tuple[Any, ...]:
        state = vars(self) | {"_source": Design.points, "rng": deepcopy(self.rng)}
        return _restore, (state, self.fields | {"source": None})

    def _end(self, n: int) -> int:
        left = self._design.n - int(self.num_generated)
        if not 0 <= index(n) <= left:
            raise InvalidRequest(f"n: {left} of this generator's {self._design.n} points are left, not {n}")
        return int(self.num_generated) + index(n)

    def _points(self, **changes: int) -> npt.NDArray[np.float64]:
        return self._source(self._design.model_copy(update=changes))

    def _random(self, n: int = 1, *, workers: int = 1) -> npt.NDArray[np.float64]:
        start, end = int(self.num_generated), self._end(n)
        count = end - start
        if count and self._afresh:
            seed = ((self._design.seed or 0) + start * 0x9E3779B97F4A7C15) % 2**64
            return self._points(n=count, count=count, seed=seed)
        if count * self.d >= _AHEAD:
            return self._points(start=start, count=count)
        if count and not self._start <= start <= end <= self._start + len(self._rows):
            count = min(max(count, _AHEAD // self.d), self._design.n - start)
            self._start, self._rows = start, self._points(start=start, count=count)
        return self._rows[start - self._start : end - self._start].copy()

    def random_base2(self, m: int) -> npt.NDArray[np.float64]:
        """The next 2^m points."""
        return np.asarray(self.random(1 << m))

    def fast_forward(self, n: int) -> Self:
        """Skip n points, at no cost."""
        self.num_generated = self._end(n)
        return self


class _Sibling(Engine):
    """What `qmc_quad` and a distribution's `sample` call, for the same generator with another seed."""

    fields: ClassVar[dict[str, Any]]

    def __init__(
        self, d: int, *, seed: np.random.Generator, scramble: bool = True, optimization: None = None
    ) -> None:
        super().__init__(dimension=d, seed=seed, **self.fields)


def _restore(state: dict[str, Any], fields: dict[str, Any]) -> Engine:
    engine: Engine = object.__new__(Engine)
    engine.__dict__ = state
    engine._adopt(fields)
    return engine
