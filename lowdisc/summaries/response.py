"""One output of a surrogate, with its error, as a function of standard normal variables."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from lowdisc.common.arrays import Floats
from lowdisc.model import Progress, no_progress
from lowdisc.surrogates.gp.combination import Combination, Mixing
from lowdisc.surrogates.gp.limits import MAX_COVARIANCE_NUMBERS
from lowdisc.surrogates.gp.unvaried import WithUnvaried
from lowdisc.surrogates.model.base import Surrogate

# Further out, the normal distribution function rounds to 1.
_REACH = 8.0


def to_points(model: Surrogate, z: Floats) -> Floats:
    """The points in the user's units, if the first columns of `z` are the inputs as standard normal ones."""
    return model.domain.from_unit(ndtr(np.clip(z[:, : model.dimension], -_REACH, _REACH)))


def _part_for(model: Surrogate, output: int) -> Surrogate | None:
    """A model of only that output, if this one has several and can be taken apart."""
    if isinstance(model, WithUnvaried):
        unvaried = [one._replace(sizes=one.sizes[[output]]) for one in model.unvaried]
        part = _part_for(model.fitted, output)
        return None if part is None else WithUnvaried(part, unvaried)
    if not isinstance(model, Combination) or model.outputs == 1:
        return None
    whole = model.mixing
    used = np.flatnonzero((whole.basis[:, output] != 0) | (whole.spreads[:, output] != 0)).tolist()
    rows = np.ix_(used, [output])
    own = Mixing(whole.offsets[[output]], whole.basis[rows], whole.floors[[output]], whole.spreads[rows])
    return Combination(model.domain, [model.parts[i] for i in used], own, model.backend)


@dataclass(frozen=True)
class Response:
    model: Surrogate
    column: int
    """Of the model's predictions."""
    runs: int
    """That succeeded."""
    seen: Floats | None
    """Their values, if the model keeps them."""
    error: float | None = None
    """The standard deviation of the error everywhere, if the model has no variance."""
    calibration: float = 1
    """The factor that the fit has put on the posterior variance."""

    @classmethod
    def of(cls, model: Surrogate, output: int, errors: Floats | None = None) -> Self:
        """It leaves out the parts of the model that serve only other outputs. `errors` are by output."""
        runs, seen = max(model.runs - len(model.result.get("missing", ())), 1), None
        if model.training is not None:
            values = model.training.values[:, output]
            seen = values[~np.isnan(values)]
            runs = len(seen)
        # Those of a field are by component, not by output.
        factors = np.ravel(model.result.get("calibration", 1))
        factor = float(factors.max() if "components" in model.result else factors[output % len(factors)])
        if (part := _part_for(model, output)) is None:
            return cls(model, output, runs, seen, None if errors is None else float(errors[output]), factor)
        return cls(part, 0, runs, seen, None, factor)

    def has_seen(self, level: float) -> bool:
        """Whether runs are known to lie on both sides of the level."""
        return self.seen is not None and bool(self.seen.min() <= level < self.seen.max())

    def repeats(self, level: float, distance: float) -> bool:
        """Whether several runs have the very same value, within that `distance` of the level."""
        if self.seen is None:
            return False
        near = self.seen[abs(self.seen - level) <= distance]
        return bool(np.unique(near, return_counts=True)[1].max(initial=0) >= max(3, len(self.seen) / 100))

    def step_from_plateau(self, level: float) -> float | None:
        """If the level is at or just above a value that several runs share: how far it is from half-way to
        the next run's value, or 0 if there is no next."""
        if self.seen is None or level < self.seen.min():
            return None
        plateau, higher = float(self.seen[self.seen <= level].max()), self.seen[self.seen > level]
        half = float(higher.min() - plateau) / 2 if len(higher) else 0
        near = level - plateau <= half / 2
        return plateau + half - level if near and self.repeats(plateau, 0) else None

    @property
    def has_variance(self) -> bool:
        return self.error is None

    @property
    def work(self) -> float:
        return self.model.work(self.has_variance)

    @property
    def most_covariances(self) -> int:
        """The number of points that `covariance` can take."""
        limit = MAX_COVARIANCE_NUMBERS // 4
        return max(2, int(min(limit / self.runs, (limit / self.model.outputs) ** 0.5)))

    def moments(self, z: Floats, progress: Progress = no_progress) -> tuple[Floats, Floats]:
        """The prediction, and the standard deviation of its error."""
        mean, sd, step = np.empty(len(z)), np.empty(len(z)), max(1, (1 << 21) // self.model.outputs)
        for begin in range(0, len(z), step):
            rows = slice(begin, begin + step)
            x = to_points(self.model, z[rows])
            found = self.model.predict(x, variance=self.has_variance, progress=progress)
            mean[rows] = self._own(found.mean)
            sd[rows] = self.error if found.variance is None else np.sqrt(self._own(found.variance))
        return mean, sd

    def unvaried_sd(self, z: Floats) -> Floats:
        """The part of that standard deviation which is due to inputs that no run has varied."""
        if not isinstance(self.model, WithUnvaried):
            return np.zeros(len(z))
        return np.asarray(np.sqrt(self._own(self.model.added_variance(to_points(self.model, z)))))

    def correlation(self, x: Floats) -> Floats:
        """Of the errors at points in the user's units, for a model with a variance."""
        matrix = self.model.covariance(x).reshape(-1, len(x), len(x))[self.column]
        sd = np.sqrt(np.maximum(matrix.diagonal(), 1e-300))
        return np.asarray(np.clip(matrix / sd / sd[:, None], -1, 1))

    def _own(self, array: Floats) -> Floats:
        return array.reshape(len(array), -1)[:, self.column]
