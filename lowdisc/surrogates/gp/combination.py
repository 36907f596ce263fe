"""Outputs that are linear combinations of Gaussian processes of one output each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.observations.domain import Domain
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.gp.dense.process import DenseProcess
from lowdisc.surrogates.gp.fast.derivative_process import FastDerivativeProcess
from lowdisc.surrogates.gp.fast.process import FastProcess
from lowdisc.surrogates.gp.limits import check_covariance
from lowdisc.surrogates.gp.nesting import nest, unnest
from lowdisc.surrogates.model.archive import stored_design
from lowdisc.surrogates.model.base import Arrays, Surrogate
from lowdisc.surrogates.spectral.cosets import cosets_of

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Graph, Tensor


@dataclass(frozen=True)
class Mixing:
    """The mean is `offsets` + the parts' means · `basis`, and the variance `floors` + theirs · `spreads`."""

    offsets: Floats
    basis: Floats
    """Of shape (parts, outputs), as is `spreads`."""
    floors: Floats
    spreads: Floats


class Combination(Surrogate):
    """The parts may be the outputs themselves, their principal components, a dense model and a fast one of
    its residual, or a cheaper model and its corrections. With none, the outputs are constants."""

    method = "gp"
    has_variance = True
    formats = ("npz", "onnx")

    def __init__(self, domain: Domain, parts: Sequence[Surrogate], mixing: Mixing, backend: Backend) -> None:
        super().__init__(domain, len(mixing.offsets), backend)
        self.parts, self.mixing = parts, mixing

    def _mean(self, x: Floats) -> Floats:
        means = np.array([part._mean(x) for part in self.parts]).reshape(-1, len(x))
        return np.asarray(self.mixing.offsets + means.T @ self.mixing.basis)

    def _moments(self, x: Floats) -> tuple[Floats, Floats]:
        mixing, moments = self.mixing, np.zeros((2, len(x), len(self.parts)))
        for i, part in enumerate(self.parts):
            moments[:, :, i : i + 1] = part._moments(x) if mixing.spreads[i].any() else part._mean(x)
        return mixing.offsets + moments[0] @ mixing.basis, mixing.floors + moments[1] @ mixing.spreads

    def has_cosets(self, points: PointSet) -> bool:
        """Whether every part predicts on this design by fast transforms."""
        return bool(self.parts) and all(
            isinstance(part, FastProcess) and cosets_of(part.group, part.own_design, points) is not None
            for part in self.parts
        )

    def design_work(self, points: PointSet, variance: bool) -> float:
        if not self.has_cosets(points):
            return self.work(variance)
        return sum(part.design_work(points, variance) + self.outputs for part in self.parts)

    def _on_design(self, points: PointSet, variance: bool, progress: Progress) -> list[Floats] | None:
        if not self.has_cosets(points):
            return None
        mixing, each = self.mixing, []
        for done, part in enumerate(self.parts):
            tick = lambda share, done=done: progress((done + share) / len(self.parts))  # noqa: E731
            each.append(part._on_design(points, variance, tick) or part._at_points(points, variance, tick))
        means, *variances = (np.hstack(columns) for columns in zip(*each, strict=True))
        return [
            mixing.offsets + means @ mixing.basis,
            *(mixing.floors + v @ mixing.spreads for v in variances),
        ]

    def _gradient(self, x: Floats) -> Floats:
        gradients = np.array([part._gradient(x) for part in self.parts]).reshape(-1, *x.shape)
        return np.asarray(self.mixing.basis.T @ gradients.transpose(1, 0, 2))

    def covariance(self, x: npt.ArrayLike) -> Floats:
        points = self.checked(x)
        check_covariance(len(points), 1, self.outputs)
        matrices = self.mixing.floors[:, None, None] * np.eye(len(points))
        for part, spread in zip(self.parts, self.mixing.spreads, strict=True):
            if len(used := np.flatnonzero(spread)):
                matrices[used] += spread[used, None, None] * part.covariance(points)
        return np.asarray(matrices[0] if self.outputs == 1 else matrices)

    def onnx_mean(self, graph: "Graph") -> "Tensor":
        if not self.parts:
            return graph.x.take([0], 1) * 0 + self.mixing.offsets
        means = graph.apply("Concat", *(part.onnx_mean(graph) for part in self.parts), axis=1)
        return means @ self.mixing.basis + self.mixing.offsets

    def factor_bytes(self) -> int:
        return sum(part.factor_bytes() for part in self.parts)

    def work(self, variance: bool) -> float:
        return sum(part.work(variance) for part in self.parts) + self.outputs * (10 + len(self.parts) / 4)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        parts, arrays = nest(part.state() for part in self.parts)
        # A cheaper model's part lies on a design of its own.
        designs = [
            part.design.model_dump(mode="json") if part.design and part.design != self.design else None
            for part in self.parts
        ]
        return {"form": "combination", "parts": parts, "designs": designs}, arrays | vars(self.mixing)

    @classmethod
    def restore(cls, domain: Domain, settings: dict[str, Any], arrays: Arrays, backend: Backend) -> Self:
        parts = [
            restore(Domain.of_design(stored_design(design)) if design else domain, own, named, backend)
            for (own, named), design in zip_longest(
                unnest(settings["parts"], arrays), settings.get("designs", ())
            )
        ]
        return cls(domain, parts, Mixing(*(arrays[name] for name in Mixing.__annotations__)), backend)


def restore(domain: Domain, settings: dict[str, Any], arrays: Arrays, backend: Backend) -> Surrogate:
    """The Gaussian process of any form whose `state` this is."""
    forms: dict[str, type[FastProcess | FastDerivativeProcess | DenseProcess | Combination]] = {
        "fast": FastProcess,
        "fast_derivatives": FastDerivativeProcess,
        "dense": DenseProcess,
        "combination": Combination,
    }
    return forms[settings.get("form", "fast")].restore(domain, settings, arrays, backend)
