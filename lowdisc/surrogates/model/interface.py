"""The calls of a fitted surrogate, whether this process holds it or a service does. This loads no Numba."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

from numpy.typing import ArrayLike

from lowdisc.common.arrays import Floats
from lowdisc.common.keywords import spell_out
from lowdisc.points.design import ResolvedDesign
from lowdisc.points.inputs import Inputs
from lowdisc.spaces.weights import Learned
from lowdisc.surrogates.model.designs import inputs_of
from lowdisc.surrogates.model.keywords import DesignLike, ExtendKeywords, ValuesLike
from lowdisc.surrogates.model.learned_weights import learned_weights
from lowdisc.surrogates.model.results import FitResult, Prediction


class BaseSurrogate(ABC):
    """A cheap model of a function. It takes and returns NumPy arrays, in the user's coordinates and units.

    `lowdisc.fit` and `lowdisc.load` give a `Surrogate`, and `Client.fit` gives a `RemoteSurrogate`.

    Attributes:
        method: `gp`, `kernel`, `trig` or `dnn`.
        design: The design of its runs, with the defaults written out. None for points without one.
        dimension: The number of inputs.
        inputs: The named inputs, or None.
        outputs: The number of outputs.
        runs: The number of runs that it was fitted to, failed ones included.
        result: All that the fit reports, as a `FitResult`.
    """

    outputs: int
    runs: int

    _result: FitResult

    @property
    def result(self) -> FitResult:
        """All that the fit reports. It is JSON, and is saved with the model."""
        return self._result

    @result.setter
    def result(self, fields: Mapping[str, Any]) -> None:
        self._result = FitResult(fields)

    @property
    @abstractmethod
    def design(self) -> ResolvedDesign | None:
        """The design of its runs, if they had one. Runs that `extend` adds elsewhere leave it as it is."""

    @cached_property
    def inputs(self) -> Inputs | None:
        """The named inputs and their correlation, if it has them."""
        return inputs_of(self.result)

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of inputs."""

    @abstractmethod
    def predict(
        self, x: ArrayLike | DesignLike, *, variance: bool = False, confidence: float = 0.95
    ) -> Prediction:
        """Predict the function's values.

        Args:
            x: One point a row, or a design. Points outside the design's range are refused, and without a
                design those beyond the runs' box by more than half its width.
                Named inputs may also come as a data frame, or as a mapping from their names.
            variance: Also give the variance and an interval. Only a `gp` has them.
            confidence: Of that interval.

        Returns:
            The `mean`, `variance`, `lower` and `upper`. A design's replications lie one below the other.

        Example:
            >>> import lowdisc
            >>> model = lowdisc.fit(lambda x: x.sum(axis=1), n=64, dimension=2)
            >>> model.predict([[0.2, 0.3], [0.5, 0.5]]).mean.round(2).tolist()
            [0.5, 1.0]
            >>> design = lowdisc.Design(generator="iid", n=5, dimension=2, seed=1)
            >>> model.predict(design, variance=True).upper.shape
            (5,)
        """

    @abstractmethod
    def gradient(self, x: ArrayLike) -> Floats:
        """The gradient of the predicted mean.

        Args:
            x: One point a row.

        Returns:
            An array that always has the shape (count, outputs, dimension).
        """

    @abstractmethod
    def covariance(self, x: ArrayLike) -> Floats:
        """A Gaussian process's posterior covariance between some points.

        Args:
            x: One point a row.

        Returns:
            An array of shape (count, count), or (outputs, count, count) for several outputs.
        """

    @spell_out
    @abstractmethod
    def extend(self, values: ValuesLike, **keywords: Unpack[ExtendKeywords]) -> "BaseSurrogate":
        """Fit again with more runs. The options stay, and this surrogate is not changed.

        The new runs are the next rows of the design's sequence, or lie at any points `x` in its range.

        Args:
            values: A function, which is called only at the new points, or its values, as `fit` takes them.
            count: How many of the design's next rows. By default as many as there are values, and for a
                function or a built-in problem as many as the design has, which doubles it.
            x: The new runs' points.
            noise: The variance of their noise. If all earlier runs had the same, by default that.
            columns: The outputs among the columns of a file of values.
            batch: How many points a function gets at a time.
            device: `auto`, `cpu` or `gpu`.

        Returns:
            A new surrogate, fitted to all runs.

        Example:
            >>> import lowdisc
            >>> f = lambda x: x.sum(axis=1)
            >>> model = lowdisc.fit(f, n=32, dimension=2)
            >>> model.extend(f).runs, model.extend(f, count=7).runs, model.extend([0.3], x=[[0.1, 0.2]]).runs
            (64, 39, 33)
        """

    @abstractmethod
    def export(self, format: Literal["npz", "onnx"] = "npz") -> bytes:
        """The content of a file that predicts without the service.

        Args:
            format: `npz` for `lowdisc.load`, or `onnx` for the mean in any ONNX runtime.
        """

    def learned_weights(self, output: int | None = None) -> Learned:
        """Weights for `construct`, from a `gp`'s Sobol' indices. They need the surrogate no more.

        Args:
            output: The output to learn from, numbered from 0. By default all of them.
        """
        return learned_weights(self.result, output)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the npz file that `lowdisc.load` reads, or for the suffix `.onnx` the mean as ONNX.

        Args:
            path: The file to write.
        """
        Path(path).write_bytes(self.export("onnx" if Path(path).suffix.lower() == ".onnx" else "npz"))
