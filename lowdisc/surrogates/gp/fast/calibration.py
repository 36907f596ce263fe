"""By how much a posterior's variance must grow for its intervals to cover new points.

Leaving out one point probes the frequencies that the design resolves best, while the error at new points
lies where frequencies alias. Each is measured, and the larger factor counts.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.spectral.gram import Gram, power

Z = float(ndtri(0.975))

_PROBES = 4
_SELECTION = 16


class Factors(NamedTuple):
    """For each output, what multiplies the variance of the function, and that of its integral."""

    function: Floats
    integral: Floats


def _by_points(gram: Gram, scores: Array) -> Floats:
    """What covers 95% of the scores. The rank is raised a little, which matters where they are few."""
    backend, count = gram.pairing.backend, scores.shape[1]
    rank = min(count - 1, int(0.95 * count + 0.3 * np.sqrt(count)))
    return np.asarray(backend.to_host(backend.xp.partition(scores, rank, axis=1)[:, rank] / Z) ** 2)


def _by_frequencies(gram: Gram, powers: Array, scales: Floats) -> Floats:
    """The scale that each frequency implies, weighted by its share in the variance at new points.

    Where few frequencies have most of that variance, the estimate has few degrees of freedom.
    """
    pairing, xp = gram.pairing, gram.pairing.backend.xp
    offsets = np.random.default_rng(0).random((_PROBES, pairing.dimension))
    seen = sum(
        power(pairing.forward(gram.covariance.on_torus(offsets[part]))).sum(axis=0)
        for part in pairing.batches(_PROBES)
    )
    shares = xp.maximum(gram.eigenvalues - seen * gram.inverse / _PROBES, gram.nugget)
    shares[0] = 0
    shares /= (shares * pairing.multiplicity).sum()
    freedom = max(3, 1 / float((shares**2 * pairing.multiplicity).sum()))
    implied = pairing.backend.to_host(powers @ (shares * gram.metric))
    return np.asarray(np.maximum(implied / scales, 1) * (stdtrit(freedom, 0.975) / Z) ** 2)


def _noise_like(gram: Gram, scores: Array) -> Array:
    """Whether each output's scores have the kurtosis of normal noise. What a fit misses has far more."""
    squares, count = scores**2, scores.shape[1]
    kurtosis = gram.pairing.backend.to_host((squares**2).mean(axis=1) / (squares.mean(axis=1) ** 2 + 1e-300))
    return (count >= 256) & (abs(kurtosis - 3) < min(0.5, 0.1 + 3 * np.sqrt(24 / count)))


def calibrate(
    gram: Gram, scores: Array, variances: Array, powers: Array, scales: Floats, fitted_nugget: bool
) -> Factors:
    """From the leave-one-out `scores` |residual|/sd (outputs, points), their `variances` at unit scale, and
    the `powers` of the values' transform less the trend."""
    xp = gram.pairing.backend.xp
    factors = np.maximum(_by_points(gram, scores), _by_frequencies(gram, powers, scales))
    noise, function = gram.nugget / variances, factors
    if fitted_nugget and float(noise.max()) > 0.01:
        # A fitted nugget may be detail that the kernel cannot resolve. New points have that too, and then
        # the function's variance must cover the residuals by itself.
        alone = _by_points(gram, scores / xp.sqrt(xp.maximum(1 - noise, 1e-9)))
        noisy = _noise_like(gram, scores) & (float(noise.mean()) > 0.8)
        function = np.maximum(factors, np.where(noisy, np.minimum(alone, 3 * factors), alone))
    # The model was chosen on the same residuals, which flatters them where the distinct points are few.
    margin = (1 + _SELECTION / np.sqrt(gram.pairing.n)) * (3 if gram.pairing.mirrored else 1)
    return Factors(function * margin, factors)
