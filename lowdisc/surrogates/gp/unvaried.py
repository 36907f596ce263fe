"""Allowing for named inputs that no run has varied, such as a rare discrete value or a setting held fixed.

The runs say nothing of such an input. So the function is the fitted one plus Z · size · u(x), where Z is
standard normal, size is the output's root mean square, and u rises from 0 at the runs' value to 1 elsewhere.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Backend
from lowdisc.common.arrays import Floats
from lowdisc.model import Progress
from lowdisc.observations.domain import Domain, InputDomain
from lowdisc.observations.observations import Observations
from lowdisc.points.point_set import PointSet
from lowdisc.surrogates.gp.combination import restore
from lowdisc.surrogates.gp.emulation import with_error
from lowdisc.surrogates.gp.nesting import nest, unnest
from lowdisc.surrogates.gp.summary import MAX_REPORTED_OUTPUTS, FitSummary
from lowdisc.surrogates.model.base import Arrays, Surrogate

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Graph, Tensor

UNVARIED = "has one value in all the runs that worked"
"""Marks the advice that a summary repeats, since it limits every figure."""

# A continuous input has its whole effect at this distance from the runs' value, in probability.
_REACH = 0.25


class Unvaried(NamedTuple):
    """An input that has one value in all the runs that gave some outputs."""

    place: int
    value: float
    sizes: Floats
    """Of its effect on each output. It is 0 for those whose runs do vary it."""

    def away(self, domain: InputDomain, x: Floats) -> Floats:
        """u at the points (count, dimension)."""
        if domain.inputs.inputs[self.place].values:
            return np.asarray(x[:, self.place] != self.value, float)
        return self._ramp(domain, domain.joint.marginals[self.place].tails(x[:, self.place])[0])

    def mean_square(self, domain: InputDomain) -> float:
        """Of u, over the input's distribution."""
        one = domain.inputs.inputs[self.place]
        if one.values:
            return float(np.average(np.array(one.values) != self.value, weights=one.probabilities))
        return float(np.mean(self._ramp(domain, np.linspace(0, 1, 257)) ** 2))

    def _ramp(self, domain: InputDomain, probabilities: Floats) -> Floats:
        own = domain.joint.marginals[self.place].tails(np.array([self.value]))[0]
        return np.asarray(np.minimum(abs(probabilities - own) / _REACH, 1))


def find_unvaried(data: Observations) -> list[Unvaried]:
    """The named inputs that their distribution lets vary, and the runs do not."""
    inputs = data.domain.inputs
    # A design varies every continuous input, and its points may be too many to hold.
    if inputs is None or (data.point_set is not None and not any(one.values for one in inputs.inputs)):
        return []
    sizes = np.sqrt(np.nanmean(data.values**2, axis=0))
    sizes = np.where(sizes > 0, sizes, sizes[sizes > 0].min() if sizes.any() else 1)
    # Each output has its own runs, but those of a large field are fitted to the runs that have them all.
    apart = data.failed.any() and len(sizes) <= MAX_REPORTED_OUTPUTS
    worked = ~np.isnan(data.values).T if apart else [~data.failed]
    points, found = data.x, dict[tuple[int, float], Floats]()
    for output, rows in enumerate(worked):
        first, own = points[rows.argmax()], output if apart else slice(None)
        for j in np.flatnonzero((points == first)[rows].all(axis=0)).tolist():
            if len(inputs.inputs[j].values or ()) != 1:
                found.setdefault((j, float(first[j])), np.zeros(len(sizes)))[own] = sizes[own]
    return [Unvaried(*key, each) for key, each in found.items()]


class WithUnvaried(Surrogate):
    """A Gaussian process whose variance allows for the effects of `unvaried` inputs. Its mean is the same."""

    method = "gp"
    has_variance = True
    formats = ("npz", "onnx")
    form = "unvaried"
    domain: InputDomain

    def __init__(self, fitted: Surrogate, unvaried: Sequence[Unvaried]) -> None:
        super().__init__(fitted.domain, fitted.outputs, fitted.backend)
        self.fitted, self.unvaried = fitted, unvaried
        self._variances = np.array([one.sizes**2 for one in unvaried])

    def widen(self, summary: FitSummary) -> FitSummary:
        """The fitted model's summary, with these effects.

        The integral may be off by their whole root mean square. That also covers an effect of 1/√p times
        the output's size at values of probability p, since a rare value is often there for its large effect.
        """
        error = np.sqrt(np.array([one.mean_square(self.domain) for one in self.unvaried]) @ self._variances)
        widened = with_error(summary, error, np.ones_like(error))
        return replace(widened, estimated_error=np.hypot(summary.estimated_error, error))

    def advice(self) -> str:
        names = list(dict.fromkeys(f"`{self.domain.inputs.names[one.place]}`" for one in self.unvaried))
        who = names[0] if len(names) == 1 else f"Each of {', '.join(names[:10])}{' …' * (len(names) > 10)}"
        return (
            f"{who} {UNVARIED}. Its effect is unknown: the intervals allow for one of about the output's own "
            "size, and it may be larger. Add runs at other values of it."
        )

    def added_variance(self, x: Floats) -> Floats:
        """Of shape (count, outputs), for checked points."""
        return np.asarray(self._away(x) ** 2 @ self._variances)

    def _away(self, x: Floats) -> Floats:
        return np.column_stack([one.away(self.domain, x) for one in self.unvaried])

    def _mean(self, x: Floats) -> Floats:
        return self.fitted._mean(x)

    def _gradient(self, x: Floats) -> Floats:
        return self.fitted._gradient(x)

    def _moments(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = self.fitted._moments(x)
        return mean, variance + self.added_variance(x)

    def covariance(self, x: npt.ArrayLike) -> Floats:
        fitted, away = self.fitted.covariance(x), self._away(self.checked(x))
        added = np.array([away * each @ away.T for each in self._variances.T])
        return np.asarray(fitted + added.reshape(fitted.shape))

    def _on_design(self, points: PointSet, variance: bool, progress: Progress) -> list[Floats] | None:
        return None if variance else self.fitted._on_design(points, variance, progress)

    def design_work(self, points: PointSet, variance: bool) -> float:
        return self.work(variance) if variance else self.fitted.design_work(points, variance)

    def factor_bytes(self) -> int:
        return self.fitted.factor_bytes()

    def work(self, variance: bool) -> float:
        return self.fitted.work(variance) + variance * len(self.unvaried) * (100 + self.outputs)

    def onnx_mean(self, graph: "Graph") -> "Tensor":
        return self.fitted.onnx_mean(graph)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        parts, arrays = nest([self.fitted.state()])
        settings = {"form": self.form, "parts": parts, "inputs": [list(one[:2]) for one in self.unvaried]}
        return settings, arrays | {"sizes": np.array([one.sizes for one in self.unvaried])}

    @classmethod
    def restore(cls, domain: Domain, settings: dict[str, Any], arrays: Arrays, backend: Backend) -> Self:
        [(own, named)] = unnest(settings["parts"], arrays)
        each = zip(settings["inputs"], arrays["sizes"], strict=True)
        unvaried = [Unvaried(place, value, sizes) for (place, value), sizes in each]
        return cls(restore(domain, own, named, backend), unvaried)
