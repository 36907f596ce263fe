"""A surrogate in this process: what every method implements."""

import io
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Unpack

import numpy as np
import numpy.typing as npt
from scipy.special import ndtri

from lowdisc.backend import Backend
from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats
from lowdisc.common.keywords import spell_out
from lowdisc.common.validation import parse
from lowdisc.errors import InvalidRequest
from lowdisc.generators import find_generator
from lowdisc.model import NO_CHECKPOINTS, Checkpoints, Progress, no_progress
from lowdisc.observations.domain import Domain
from lowdisc.observations.named_columns import in_input_order
from lowdisc.observations.observations import Observations
from lowdisc.observations.samples import Local, Source, read_points
from lowdisc.observations.values import Sample, as_numbers
from lowdisc.points.design import Design, ResolvedDesign
from lowdisc.points.point_set import PointSet
from lowdisc.problems.models import AnyProblem
from lowdisc.surrogates.model import archive
from lowdisc.surrogates.model.interface import BaseSurrogate
from lowdisc.surrogates.model.keywords import DesignLike, ExtendKeywords, ValuesLike
from lowdisc.surrogates.model.queries import check_extensible
from lowdisc.surrogates.model.results import Prediction
from lowdisc.surrogates.model.training_set import TrainingSet

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Graph, Tensor

Arrays = archive.Arrays

# Points are predicted in batches of about this much work, a tenth of a second's, or this many numbers.
_BATCH_WORK = 1 << 29
_BATCH_NUMBERS = 1 << 21
VARIANCE_BATCH = 4096
"""The most points whose variances are found at once. Each holds its covariances with the runs."""


class FitContext(NamedTuple):
    """What a fit may use beside its options and its observations."""

    source: Source
    """For any further sample."""
    progress: Progress = no_progress
    checkpoints: Checkpoints = NO_CHECKPOINTS
    validation: Sample | None = None
    """Other runs, on which to measure the error."""
    problem: AnyProblem | None = None
    """The built-in problem that gave the values, and can give more."""
    tails: bool = True
    """Whether `estimated_error` counts the far tails. Without them it is steadier, to compare fits by."""


class Surrogate(BaseSurrogate):
    """A surrogate that this process holds, as `fit` and `load` give it. `BaseSurrogate` describes its calls.

    Each `Method` makes its own subclass.
    """

    method: ClassVar[str]
    has_variance: ClassVar[bool] = False
    formats: ClassVar[tuple[str, ...]] = ("npz",)
    """What `export` can write."""
    training: TrainingSet | None = None
    """What it was fitted with, unless it comes from a file that does not keep that."""
    refit: Callable[["Surrogate", Any, Mapping[str, Any], Progress], "Surrogate"] | None = None
    """Does the work of `extend`. Whoever fits or loads the model supplies it, as it involves every method."""

    def __init__(self, domain: Domain, outputs: int, backend: Backend) -> None:
        self.domain, self.outputs, self.backend = domain, outputs, backend
        self.runs = 0
        self.result = {}

    def __repr__(self) -> str:
        return (
            f"Surrogate({self.method}, runs={self.runs}, dimension={self.dimension}, outputs={self.outputs})"
        )

    @property
    def design(self) -> ResolvedDesign | None:
        return self.domain.design

    @property
    def dimension(self) -> int:
        return self.domain.dimension

    @abstractmethod
    def state(self) -> tuple[dict[str, Any], Arrays]:
        """JSON and named arrays from which `Method.restore` makes a model with the same predictions."""

    @abstractmethod
    def work(self, variance: bool) -> float:
        """About how many multiply-adds one point's prediction takes."""

    def factor_bytes(self) -> int:
        """The memory of the factored matrices that its first variance makes and keeps."""
        return 0

    def gradient_work(self) -> float:
        """As `work`, for the gradient at one point."""
        return 12 * self.work(False) + 10 * self.domain.dimension * self.outputs

    def design_work(self, points: PointSet, variance: bool) -> float:
        """As `work`, for one point of this design."""
        return self.work(variance)

    @abstractmethod
    def _mean(self, x: Floats) -> Floats:
        """Of shape (count, outputs), for checked points (count, dimension) in the user's coordinates."""

    @abstractmethod
    def _gradient(self, x: Floats) -> Floats:
        """Of `_mean` with respect to x, of shape (count, outputs, dimension)."""

    def _moments(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance, where `has_variance`."""
        raise NotImplementedError

    def onnx_mean(self, graph: "Graph") -> "Tensor":
        """The mean at `graph.x`, of shape (count, outputs), where `formats` has `onnx`."""
        raise NotImplementedError

    def predict(
        self,
        x: npt.ArrayLike | DesignLike | PointSet,
        *,
        variance: bool = False,
        confidence: float = 0.95,
        progress: Progress = no_progress,
    ) -> Prediction:
        self.check_prediction(variance, confidence)
        x = in_input_order(x, self.domain.inputs)
        if isinstance(x, Design | Mapping):
            design = x if isinstance(x, Design) else parse(Design, dict(x))
            x = PointSet(find_generator(design.generator), design, self.backend)
        with blas_threads():
            moments = self._on_design(x, variance, progress) if isinstance(x, PointSet) else None
            moments = moments or self._at_points(x, variance, progress)
        mean, *rest = (part[:, 0] if self.outputs == 1 else part for part in moments)
        if not variance:
            return Prediction(mean)
        half = -ndtri((1 - confidence) / 2) * np.sqrt(rest[0])
        return Prediction(mean, rest[0], mean - half, mean + half)

    def gradient(self, x: npt.ArrayLike) -> Floats:
        points = self.checked(x)
        size = self._batch(self.gradient_work(), self.domain.dimension * self.outputs)
        with blas_threads():
            return np.concatenate([self._gradient(points[i : i + size]) for i in range(0, len(points), size)])

    def covariance(self, x: npt.ArrayLike) -> Floats:
        raise InvalidRequest(f"covariance: a {self.method} surrogate has none; fit a gp for error bars")

    @spell_out
    def extend(
        self, values: ValuesLike, *, progress: Progress = no_progress, **keywords: Unpack[ExtendKeywords]
    ) -> "Surrogate":
        assert self.refit is not None
        return self.refit(self, values, keywords, progress)

    def training_set(self) -> TrainingSet:
        """What an extension starts from."""
        check_extensible(self.result)
        if self.training is None:
            raise InvalidRequest(
                "this surrogate's file does not keep its runs, as those of networks, of large fits and of "
                "release 0.1 do not; fit all runs anew, or extend it on the service that has it"
            )
        return self.training

    def checked(self, x: npt.ArrayLike) -> Floats:
        """The points as an array (count, dimension), if they lie in the domain."""
        points = as_numbers(in_input_order(x, self.domain.inputs))
        return self.domain.check(read_points(points, self.domain.dimension, Local()))

    def check_prediction(self, variance: bool, confidence: float) -> None:
        if variance and not self.has_variance:
            raise InvalidRequest(f"variance: a {self.method} surrogate has none; fit a gp for error bars")
        if not 0 < confidence < 1:
            raise InvalidRequest(f"confidence: must lie between 0 and 1, such as 0.95, not {confidence}")

    def to_arrays(self) -> Arrays:
        """All of the model, as `lowdisc.surrogates.loading.from_arrays` reads it."""
        settings, arrays = self.state()
        header = {"method": self.method, "runs": self.runs, "settings": settings, "result": self.result}
        return archive.pack(header, arrays, self.domain, self.training)

    def export(self, format: str = "npz") -> bytes:
        if format not in self.formats:
            raise InvalidRequest(f"format: a {self.method} surrogate has {', '.join(self.formats)}")
        if format == "onnx":
            from lowdisc.surrogates.common.onnx_graph import Graph  # onnx is slow to import.

            graph = Graph(self.domain.dimension)
            return graph.serialize(self.onnx_mean(graph), self.outputs)
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **self.to_arrays())
        return file.getvalue()

    def _on_design(self, points: PointSet, variance: bool, progress: Progress) -> list[Floats] | None:
        """The mean, and the variance if asked, if this design allows a faster way than point by point."""
        return None

    def _batch(self, work: float, numbers: int) -> int:
        """How many points to take at a time, if each takes that `work` and gives so many `numbers`."""
        by_work = _BATCH_WORK * self.backend.width // work
        by_size = _BATCH_NUMBERS // (numbers + self.domain.dimension)
        return max(1, int(min(max(by_work, 16), by_size)))

    def _at_points(self, x: npt.ArrayLike | PointSet, variance: bool, progress: Progress) -> list[Floats]:
        numbers = self.outputs + variance * (_BATCH_NUMBERS // VARIANCE_BATCH)
        size, dimension = self._batch(self.work(variance), numbers), self.domain.dimension
        if isinstance(x, PointSet):
            self.domain.check_design(x.design)
            count = x.design.count * (x.design.replications or 1)
            rows = (x.backend.to_host(block).reshape(-1, dimension) for block in x.blocks())
            blocks = (self.domain.check(np.asarray(block, np.float64)) for block in rows)
        else:
            points = self.checked(x)
            count, blocks = len(points), (block for block in [points])
        moments, done = [np.empty((count, self.outputs)) for _ in range(1 + variance)], 0
        for block in blocks:
            for begin in range(0, len(block), size):
                batch = block[begin : begin + size]
                parts = self._moments(batch) if variance else [self._mean(batch)]
                for whole, part in zip(moments, parts, strict=True):
                    whole[done : done + len(batch)] = part
                done += len(batch)
                progress(done / count)
        return moments


class Method(Protocol):
    """What a method's options name as their `implementation`: usually its `Surrogate` class."""

    def fit(self, options: Any, data: Observations, context: FitContext, /) -> Surrogate:
        """Fit on the device `data.backend`, and set `result` to the JSON that is the method's own."""

    def restore(
        self, domain: Domain, settings: dict[str, Any], arrays: Arrays, backend: Backend, /
    ) -> Surrogate:
        """The model whose `state` these are."""
