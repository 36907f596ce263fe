"""Box and Cox's warping of an output, which turns products and powers into sums.

    z = (w^λ − 1) / λ,     w = (sign · value − least + gap) / (most − least + gap)

`least` and `most` are the ends of sign · value over the runs, so that w lies in (0, 1] there. For values of
one sign the gap starts at `least`, which makes w proportional to them. The likelihood chooses λ and the gap.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.gp.dense.kernel import Prior

if TYPE_CHECKING:
    from lowdisc.surrogates.common.onnx_graph import Tensor

_COMPLEX_STEP = 1e-30
# The `reach` is this number over the relative error of the fit, within these limits.
_TRUST, _REACHES = 0.04, (4, 1e6)


def _box_cox(logs: Any, power: Any) -> Any:
    """z for these log w. It is analytic in both, also at λ = 0."""
    t = power * logs
    small = abs(t) < 1e-4
    return logs * np.where(small, 1 + t / 2 + t * t / 6 + t**3 / 24, np.expm1(t) / np.where(small, 1, t))


@dataclass(frozen=True)
class Warping:
    sign: float
    least: float
    most: float
    power: float
    """λ. At 0 the warping is a logarithm, and at 1 it changes nothing."""
    log_gap: float
    reach: float = _REACHES[0]
    """From this factor beyond the runs' w on, the inverse is a straight line, so that it has no pole."""

    @classmethod
    def start(cls, values: Floats) -> Self | None:
        """A logarithm that draws in the longer tail. None for values with many ties, and so no density."""
        if len(np.unique(values)) < 0.9 * len(values):
            return None
        low, high = float(values.min()), float(values.max())
        rising = low > 0 or (high >= 0 and ((values - values.mean()) ** 3).sum() >= 0)
        ends = cls(1.0, low, high, 0, 0) if rising else cls(-1.0, -high, -low, 0, 0)
        return replace(ends, log_gap=ends._usual_gap)

    @property
    def _usual_gap(self) -> float:
        span = self.most - self.least
        return float(np.log(np.clip(self.least, 1e-100, 10 * span) if self.least > 0 else 0.3 * span))

    @property
    def _size(self) -> float:
        return self.most - self.least + float(np.exp(self.log_gap))

    @property
    def origin(self) -> float:
        """The value at which w is 0."""
        return float(self._values(0.0))

    @property
    def parameters(self) -> Floats:
        return np.array([self.power, self.log_gap])

    def at(self, parameters: Floats) -> Self:
        return replace(self, power=float(parameters[0]), log_gap=float(parameters[1]))

    def trusted(self, error: float) -> Self:
        """For a fit with this relative error. The smaller that is, the further the warping is believed."""
        return replace(self, reach=float(np.clip(_TRUST / max(error, 1e-100), *_REACHES)))

    def prior(self) -> Prior:
        # The likelihood grows without bound as the gap closes, so it is held near the usual one.
        usual = self._usual_gap
        return Prior.joined(Prior.single(0.3, 1, (-2, 3)), Prior.single(usual, 1, (usual - 3, usual + 6)))

    def _forward(self, values: Floats, power: Any, log_gap: Any) -> tuple[Any, Any]:
        gap = np.exp(log_gap)
        size = self.most - self.least + gap
        logs = np.log((self.sign * values - self.least + gap) / size)
        return _box_cox(logs, power), (power - 1) * logs - np.log(size)

    def forward(self, values: Floats) -> tuple[Floats, Floats]:
        """z, and log |dz / dvalue|."""
        return self._forward(values, self.power, self.log_gap)

    def derivatives(self, values: Floats) -> tuple[Floats, Floats]:
        """Of both results of `forward`, with respect to each of the `parameters`."""
        found = [self._forward(values, *(self.parameters + 1j * _COMPLEX_STEP * unit)) for unit in np.eye(2)]
        z, log_slopes = np.array(found).imag.transpose(1, 0, 2) / _COMPLEX_STEP
        return z, log_slopes

    @cached_property
    def _curved(self) -> tuple[float, float]:
        """The range of z in which the inverse is the true one."""
        logs = np.array([self.log_gap - np.log(self._size * self.reach), np.log(self.reach)])
        # With λ > 0, w^λ must also stay clear of the rounding in 1 + λz.
        low, high = _box_cox(np.maximum(logs, -30 / max(self.power, 0.01)), self.power).tolist()
        return low, high

    def inverse(self, z: Floats) -> tuple[Floats, Floats]:
        """The values, and their derivatives with respect to z."""
        inside = np.clip(z, *self._curved)
        logs = np.log1p(self.power * inside) / self.power if self.power else inside
        slope = np.exp((1 - self.power) * logs)
        return self._values(np.exp(logs) + slope * (z - inside)), self.sign * self._size * slope

    def straightening(self, values: Floats) -> Floats:
        """For results of `inverse`, how far the curve would have taken them beyond the straight line."""
        ends, slopes = self.inverse(curved := np.array(self._curved))
        past = (values[:, None] - ends) / slopes * [-1, 1]
        if not (past > 0).any():
            return np.zeros(len(values))
        z = curved[past.argmax(axis=1)] + np.maximum(past, 0) @ [-1, 1]
        further = replace(self, reach=4 * self.reach).inverse(z)[0]
        return np.where((past > 0).any(axis=1), further - values, 0)

    def onnx_inverse(self, z: "Tensor") -> "Tensor":
        graph, inside = z.graph, z.clip(*self._curved)
        logs, step = inside, inside * self.power
        if self.power:  # The second term is what rounding took from 1 + step, as ONNX has no log1p.
            logs = (graph.apply("Log", 1 + step) + (step - (1 + step - 1)) / (1 + step)) / self.power
        values: Tensor = self._values(graph.apply("Exp", logs) * (1 + (z - inside) / (1 + step)))
        return values

    def _values(self, w: Any) -> Any:
        return (w * self._size + (self.least - float(np.exp(self.log_gap)))) * self.sign
