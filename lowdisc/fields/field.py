"""A random field as a model's coefficient: its samples, and the b_j that choose a generator's weights."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from lowdisc.common.arrays import Floats
from lowdisc.errors import InvalidRequest
from lowdisc.fields.circulant import Circulant
from lowdisc.fields.karhunen_loeve import KarhunenLoeve
from lowdisc.fields.requests import FieldMethod, FieldOptions
from lowdisc.model import Model
from lowdisc.observations.values import as_numbers
from lowdisc.spaces.weights import Regularity

LISTED = 4096
"""A report lists so many modes at most."""
# The bounded models' variables: the largest size, and the variance.
_BOUNDED = {"affine": (0.5, 1 / 12), "periodic": (1.0, 0.5)}


class FieldReport(Model):
    """A random field without its arrays. The lists have the first 4096 modes."""

    method: FieldMethod
    dimension: int
    """The number of modes, and so of variables."""
    points: int
    variance_kept: float
    """The share of the variance that all the modes keep."""
    eigenvalues: tuple[float, ...]
    kept: tuple[float, ...]
    """The share that the first 1, 2, … modes keep."""
    b: tuple[float, ...]
    weights: Regularity
    """For `POST /v1/generators`."""
    embedding: tuple[int, ...] | None = None
    """The shape of a circulant embedding, after padding."""
    notes: tuple[str, ...] = ()


def checked_points(points: Any) -> Floats:
    """A mesh's points in the shape (count, axes)."""
    try:
        array = as_numbers(points)
    except InvalidRequest as error:
        raise InvalidRequest(f"points: {error}") from None
    if array.ndim > 2 or array[0].size > 3:
        raise InvalidRequest(
            f"points: give one row for each point, with 1 to 3 coordinates, not the shape {array.shape}"
        )
    return array.reshape(len(array), -1)


class RandomField:
    """A random field a(x) on a mesh's points, as a function of independent variables in order of importance.

    With Z = mean + Σ √λ_j φ_j y_j / sd(y_j), the lognormal model is a = exp Z, and the others are a = Z.
    The variables y_j are standard normal, but uniform on [−½, ½] for `affine`, and sin 2πu_j for `periodic`.

    Attributes:
        dimension: The number of modes, and so of variables.
        eigenvalues: The variance λ_j of each mode, averaged over the domain, largest first.
        kept: The share of the variance that the first 1, 2, … modes keep.
        variance_kept: That of all of them.
        notes: What fell short of the request, if anything.
        id: Of a field that a service has stored.
    """

    id: str | None = None

    def __init__(
        self, options: FieldOptions, expansion: KarhunenLoeve | Circulant, notes: tuple[str, ...] = ()
    ) -> None:
        self.options, self._expansion, self.notes = options, expansion, notes
        self.dimension, self.eigenvalues = (
            len(expansion.eigenvalues),
            options.variance * expansion.eigenvalues,
        )
        self.kept = np.minimum(np.cumsum(expansion.eigenvalues), 1)
        self.variance_kept = float(self.kept[-1])
        self._mean = float(options.model in _BOUNDED) if options.mean is None else options.mean
        size, variance = _BOUNDED.get(options.model, (0, 1))
        self._scales, self._least = np.sqrt(self.eigenvalues / variance), 1.0
        if size:
            swing = size * (options.variance / variance) ** 0.5 * expansion.reach()
            self._least = self._mean - swing
            if self._least <= 0:
                raise InvalidRequest(
                    f"variance: the {options.model} field can fall {swing:.4g} below its mean of "
                    f"{self._mean:g}, and must stay positive; take a larger mean, less variance, fewer "
                    "modes, or model = lognormal"
                )

    def __repr__(self) -> str:
        return f"<RandomField: {self.options.model}, {self.dimension} modes, {self.variance_kept:.1%} kept>"

    @property
    def modes(self) -> Floats:
        """The φ_j, of shape (dimension, points). Karhunen–Loève modes are orthonormal over the domain."""
        return self._expansion.modes

    @cached_property
    def b(self) -> Floats:
        """The largest size of each variable's term; for `affine` and `periodic`, over the least a."""
        return self._scales * self._expansion.peaks / self._least

    def regularity(self, goal: Literal["integration", "approximation", "dnn"] = "integration") -> Regularity:
        """The `weights` for `construct`. Where b_j falls no faster than 1/j, they are only a heuristic."""
        return self._regularity(goal, self.b)

    def _regularity(self, goal: Any, b: Floats) -> Regularity:
        logs = np.log(np.arange(1, len(b) + 1)), np.log(np.sort(b)[::-1])
        summable = len(b) > 1 and -np.polyfit(*logs, 1)[0] > 1.05
        model = "lognormal" if self.options.model == "normal" else self.options.model
        return Regularity(model=model, b=tuple(b.tolist()), goal=goal, p=None if summable else 0.95)

    def __call__(self, u: ArrayLike) -> Floats:
        """The field, of shape (count, points), for points u of the unit cube, of shape (count, dimension).

        Fewer columns take the first modes only. One row alone gives the shape (points,).
        """
        u = np.asarray(u, float)
        normal = self.options.model not in _BOUNDED
        if not ((u > 0) & (u < 1) if normal else (u >= 0) & (u <= 1)).all():
            raise InvalidRequest(
                "u: give points inside the unit cube, from a design with a seed; for the model's own "
                "variables use field.at(y)"
            )
        if normal:
            from lowdisc.backend import get_backend  # These load Numba, which a client may never need.
            from lowdisc.points.normal import normal_quantiles

            return self.at(normal_quantiles(get_backend(), u.copy()))
        return self.at(u - 0.5 if self.options.model == "affine" else np.sin(2 * np.pi * u))

    def at(self, y: ArrayLike) -> Floats:
        """The same for the model's own variables y, such as a design's with `measure="normal"`."""
        y = np.asarray(y, float)
        if not y.ndim or not 1 <= y.shape[-1] <= self.dimension:
            raise InvalidRequest(f"the field has {self.dimension} variables, but got the shape {y.shape}")
        values = self._expansion.combine(y.reshape(-1, y.shape[-1]) * self._scales[: y.shape[-1]])
        values += self._mean
        values = np.exp(values, out=values) if self.options.model == "lognormal" else values
        return values.reshape(*y.shape[:-1], values.shape[1])

    def on(self, points: ArrayLike) -> "RandomField":
        """The same field, with the same variables, on other points of its domain, such as a coarser mesh."""
        if isinstance(self._expansion, Circulant):
            raise InvalidRequest(
                "a circulant field lies on its grid; take every second point for a coarser one"
            )
        x, axes = checked_points(points), self._expansion.centres.shape[1]
        if x.shape[1] != axes:
            raise InvalidRequest(f"points: the field has {axes} coordinates, not {x.shape[1]}")
        return RandomField(self.options, self._expansion.on(x), self.notes)

    def report(self) -> FieldReport:
        """The field's figures, as the service and the command line show them."""
        expansion = self._expansion
        on_grid = isinstance(expansion, Circulant)
        return FieldReport(
            method="circulant" if on_grid else "karhunen_loeve",
            dimension=self.dimension,
            points=int(np.prod(self.options.grid or ())) if on_grid else self.modes.shape[1],
            variance_kept=self.variance_kept,
            eigenvalues=self.eigenvalues[:LISTED].tolist(),
            kept=self.kept[:LISTED].tolist(),
            b=self.b[:LISTED].tolist(),
            weights=self._regularity("integration", self.b[:LISTED]),
            embedding=getattr(expansion, "embedding", None),
            notes=self.notes,
        )

    def to_arrays(self) -> dict[str, Floats]:
        """With the options and the report, all that the field is made of."""
        found = self._expansion
        if isinstance(found, Circulant):
            return {"spectrum": np.column_stack([found.frequencies, found.eigenvalues])}
        return {"modes": found.modes, "centres": found.centres, "coefficients": found.coefficients}

    @classmethod
    def from_arrays(cls, options: FieldOptions, report: FieldReport, arrays: Mapping[str, Floats]) -> Self:
        """The field whose `report` and `to_arrays` these are."""
        if options.grid and report.embedding:
            places, values = arrays["spectrum"].T
            return cls(
                options,
                Circulant(options.grid, report.embedding, values, places.astype(np.intp)),
                report.notes,
            )
        return cls(
            options,
            KarhunenLoeve(options, np.divide(report.eigenvalues, options.variance), **arrays),
            report.notes,
        )
