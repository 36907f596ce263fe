"""What a study finds."""

from typing import Literal

from lowdisc.model import Model

Variable = Literal["n", "dimension", "cells", "cost"]
Quantity = Literal["integral", "approximation", "truncation", "finite_elements"]


class Measurement(Model):
    """The result of one cell."""

    error: float
    size: float
    """Of the quantity itself, which sets the level of rounding."""
    seconds: float
    details: dict[str, float]
    """What else the method reports."""


class Curve(Model):
    """The error of one method against one variable, with the others at their largest."""

    label: str
    method: str | None
    """Null for the errors of the model, which no method changes."""
    quantity: Quantity
    variable: Variable
    x: tuple[int, ...]
    error: tuple[float, ...]
    seconds: tuple[float, ...]
    rate: float | None
    """The least-squares r of error ≈ c · x^−r; null if fewer than two errors are above rounding."""
    details: tuple[dict[str, float], ...]


class Split(Model):
    """The parts of the error at the largest n, dimension and mesh."""

    truncation: float
    finite_elements: float
    quadrature: dict[str, float]
    """By the method's label."""


class Study(Model):
    """The errors of several methods, as curves against n, the dimension, the mesh or the cost."""

    curves: tuple[Curve, ...]
    exact: float | None = None
    """The integral in the largest dimension, where a formula gives it."""
    split: Split | None = None
    """For the elliptic problem, if the dimension or the mesh varies."""
    stopped: bool | None = None
    """True if the service's time limit ended it, so that it lacks some of the cells that were asked for."""
