"""The dense families' Gaussian process of one output, for any points."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend
from lowdisc.backend.dense import blas_threads
from lowdisc.common.arrays import Floats
from lowdisc.observations.domain import Domain
from lowdisc.surrogates.gp.dense.calibration import Calibration
from lowdisc.surrogates.gp.dense.coordinates import Coordinates
from lowdisc.surrogates.gp.dense.ensemble import Ensemble
from lowdisc.surrogates.gp.dense.posterior import Posterior
from lowdisc.surrogates.gp.limits import check_covariance
from lowdisc.surrogates.gp.nesting import nest, unnest
from lowdisc.surrogates.model.base import Arrays, Surrogate

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Graph, Tensor


class DenseProcess(Surrogate):
    """An `Ensemble` in the user's coordinates, times `size`, the spread of the values."""

    method = "gp"
    has_variance = True
    formats = ("npz", "onnx")

    def __init__(self, coordinates: Coordinates, ensemble: Ensemble, size: float, backend: Backend) -> None:
        super().__init__(coordinates.domain, 1, backend)
        self.coordinates, self.ensemble, self.size = coordinates, ensemble, size
        self._centres = ensemble.posteriors[0].centres

    def _standard(self, x: Floats) -> Array:
        return self.backend.xp.asarray(self.coordinates(x))

    def _mean(self, x: Floats) -> Floats:
        return self.size * self.ensemble.mean(self._standard(x))[:, None]

    def _moments(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = self.ensemble.moments(self._standard(x))
        return self.size * mean[:, None], self.size**2 * variance[:, None]

    def _gradient(self, x: Floats) -> Floats:
        return self.coordinates.pull_back(x, self.size * self.ensemble.gradient(self._standard(x)))

    def covariance(self, x: npt.ArrayLike) -> Floats:
        points = self.checked(x)
        check_covariance(len(points), len(self._centres), 1)
        with blas_threads():
            return self.size**2 * self.ensemble.covariance(self._standard(points))

    def onnx_mean(self, graph: "Graph") -> "Tensor":
        y, weights = self.coordinates.onnx(graph), (self.size * self.ensemble.weights).tolist()
        first, *rest = (
            one.onnx_mean(y) * w for one, w in zip(self.ensemble.posteriors, weights, strict=True)
        )
        total: Tensor = sum(rest, first)
        return total.reshape(-1, 1)

    def factor_bytes(self) -> int:
        return 8 * len(self._centres) ** 2 * len(self.ensemble.posteriors)

    def work(self, variance: bool) -> float:
        centres = len(self._centres)
        return centres * sum(one.kernel.work() + variance * centres / 8 for one in self.ensemble.posteriors)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        posteriors, arrays = nest(one.state() for one in self.ensemble.posteriors)
        settings = {
            "form": "dense",
            "shrink": self.coordinates.shrink.tolist(),
            "size": self.size,
            "calibration": self.ensemble.calibration._asdict(),
            "posteriors": posteriors,
        }
        return settings, arrays | {
            "centres": self.backend.to_host(self._centres),
            "weights": self.ensemble.weights,
        }

    @classmethod
    def restore(cls, domain: Domain, settings: dict[str, Any], arrays: Arrays, backend: Backend) -> Self:
        centres = backend.xp.asarray(arrays["centres"])
        states = unnest(settings["posteriors"], arrays)
        posteriors = [Posterior.restore(*state, centres, domain.measure, backend) for state in states]
        ensemble = Ensemble(posteriors, arrays["weights"], Calibration(**settings["calibration"]))
        return cls(
            Coordinates(domain, np.array(settings["shrink"], float)), ensemble, settings["size"], backend
        )
