"""The standard normal quantile, by Wichura's algorithm AS 241 (1988), good to about 1e-16."""

import numpy as np

from lowdisc.backend import Array, Backend, formula, kernel, lane, lanes

_CHUNK = 2048

Coefficients = tuple[float, float, float, float, float, float, float, float]

# Numerators and denominators, from the constant term up.
# fmt: off
_CENTRE = (
    (3.3871328727963666080e0, 1.3314166789178437745e2, 1.9715909503065514427e3, 1.3731693765509461125e4,
     4.5921953931549871457e4, 6.7265770927008700853e4, 3.3430575583588128105e4, 2.5090809287301226727e3),
    (1.0, 4.2313330701600911252e1, 6.8718700749205790830e2, 5.3941960214247511077e3,
     2.1213794301586595867e4, 3.9307895800092710610e4, 2.8729085735721942674e4, 5.2264952788528545610e3),
)
_TAIL = (
    (1.42343711074968357734e0, 4.63033784615654529590e0, 5.76949722146069140550e0, 3.64784832476320460504e0,
     1.27045825245236838258e0, 2.41780725177450611770e-1, 2.27238449892691845833e-2,
     7.74545014278341407640e-4),
    (1.0, 2.05319162663775882187e0, 1.67638483018380384940e0, 6.89767334985100004550e-1,
     1.48103976427480074590e-1, 1.51986665636164571966e-2, 5.47593808499534494600e-4,
     1.05075007164441684324e-9),
)
_FAR_TAIL = (
    (6.65790464350110377720e0, 5.46378491116411436990e0, 1.78482653991729133580e0, 2.96560571828504891230e-1,
     2.65321895265761230930e-2, 1.24266094738807843860e-3, 2.71155556874348757815e-5,
     2.01033439929228813265e-7),
    (1.0, 5.99832206555887937690e-1, 1.36929880922735805310e-1, 1.48753612908506148525e-2,
     7.86869131145613259100e-4, 1.84631831751005468180e-5, 1.42151175831644588870e-7,
     2.04426310338993978564e-15),
)
# fmt: on


@formula
def _polynomial(c: Coefficients, x: float) -> float:
    square = x * x
    low = c[0] + c[1] * x + (c[2] + c[3] * x) * square
    return low + (c[4] + c[5] * x + (c[6] + c[7] * x) * square) * (square * square)


@formula
def _ratio(c: tuple[Coefficients, Coefficients], x: float) -> float:
    return _polynomial(c[0], x) / _polynomial(c[1], x)


@kernel
def _quantiles(first: int, last: int, out: Array, p: Array, tails: Array) -> None:
    """The central formula runs on everything, vectorised. Each lane then lists its tails and redoes them."""
    for chunk in range(first, last):
        begin = chunk * _CHUNK + lane()
        end = min((chunk + 1) * _CHUNK, p.size)
        for i in range(begin, end, lanes()):
            q = p[np.uint64(i)] - 0.5
            out[np.uint64(i)] = q * _ratio(_CENTRE, 0.180625 - q * q)
        listed = begin
        for i in range(begin, end, lanes()):
            tails[np.uint64(listed)] = np.uint16(i - begin)
            listed += lanes() * np.int64(np.abs(p[np.uint64(i)] - 0.5) > 0.425)  # type: ignore[assignment]
        for entry in range(begin, listed, lanes()):
            at = np.uint64(begin + np.int64(tails[np.uint64(entry)]))
            out[at] = np.log(min(p[at], 1.0 - p[at]))
        for entry in range(begin, listed, lanes()):
            at = np.uint64(begin + np.int64(tails[np.uint64(entry)]))
            r = np.sqrt(-out[at])
            size = _ratio(_TAIL, r - 1.6) if r <= 5.0 else _ratio(_FAR_TAIL, r - 5.0)
            out[at] = np.copysign(size, p[at] - 0.5)


def normal_quantiles(backend: Backend, out: Array, p: Array) -> None:
    """Write Φ⁻¹(p) to `out`, for p in (0, 1). The arrays are contiguous, float64 and distinct."""
    tails = backend.xp.empty(p.size, np.uint16)
    backend.launch(_quantiles, -(-p.size // _CHUNK), out.reshape(-1), p.reshape(-1), tails, cost=_CHUNK)
