"""Changes of variables x = ψ(u) that make an integrand periodic: ∫ f(x) dx = ∫ f(ψ(u)) Π ψ′(u_j) du."""

from math import pi

from lowdisc.backend import Array, Backend, get_backend
from lowdisc.errors import InvalidRequest
from lowdisc.integration.options import Periodization
from lowdisc.points.measures import tent
from lowdisc.points.sine import sine

_EDGE = 2.0**-53


def _smooth(backend: Backend, name: Periodization, u: Array) -> tuple[Array, Array]:
    """ψ and its derivative. The trigonometric maps are Sidi's, whose derivatives are powers of sin πu."""
    if name == "c0":
        return u * u * (3 - 2 * u), 6 * u * (1 - u)
    if name == "c1":
        return u * u * u * (10 + u * (6 * u - 15)), 30 * (u * (1 - u)) ** 2
    half = sine(backend, u.copy(), 0.5)
    square = half * half
    if name == "c1sin":
        return u - sine(backend, u.copy()) * (0.5 / pi), 2 * square
    if name == "c2sin":
        quarter = sine(backend, u.copy(), 0.25) ** 2
        return quarter * quarter * (3 - 2 * quarter), (0.75 * pi) * square * half
    if name == "c3sin":
        return u - sine(backend, u.copy()) * (0.5 / pi + square / (3 * pi)), (8 / 3) * square * square
    raise InvalidRequest(f"periodization: {name!r} is none of none, tent, c0, c1, c1sin, c2sin, c3sin")


def transform(backend: Backend, name: Periodization, unit: Array) -> tuple[Array, Array | None]:
    """ψ of contiguous rows, which may be overwritten, and their Jacobians unless those are 1."""
    if name == "none":
        return unit, None
    jacobian = None
    if name == "tent":
        tent(backend, x := unit)
    else:
        x, slopes = _smooth(backend, name, unit)
        jacobian = slopes[..., 0].copy()
        for j in range(1, unit.shape[-1]):
            jacobian *= slopes[..., j]
    # ψ can reach the ends, or round to them, and there a normal variable would be infinite.
    return x.clip(_EDGE, 1 - _EDGE, out=x), jacobian


def periodize(u: Array, name: Periodization) -> tuple[Array, Array]:
    """ψ(u) and the Jacobian, for a NumPy array of points of the unit cube on its last axis."""
    backend = get_backend()
    x, jacobian = transform(backend, name, backend.xp.array(u, float, order="C"))
    return x, backend.xp.ones(x.shape[:-1]) if jacobian is None else jacobian
