"""The error of a fast fit at new points, and intervals that are scaled to cover it.

A simulator is no draw from the process, so the posterior variance gives only the shape of the error. Its size
is measured in two ways, and the larger counts. Leaving out points probes the frequencies that the design
resolves best. The power of the frequencies that alias shows the error that leaving out points cannot see.
The constants were fitted to the true errors of some sixty test functions, on every kind of design.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.common.rounding import ROUNDING, unseen_spread
from lowdisc.surrogates.gp.fast.extrapolation import gap_errors, tail_errors
from lowdisc.surrogates.gp.fast.fitting import Fit
from lowdisc.surrogates.gp.summary import Z
from lowdisc.surrogates.spectral.leave_one_out import Validation
from lowdisc.surrogates.spectral.solver import power

# The variance at new points is averaged over as many random points as have this many kernel factors in all.
_PROBE_NUMBERS, _FEWEST_PROBES, _MOST_PROBES = 1 << 20, 4, 64
# The weight of the plain leave-one-out error, against that of the one carried over to new points.
_PLAIN = 0.4
# An interval's standard deviation is the estimated error times _MARGIN · (1 + _FEW_RUNS/√runs).
_MARGIN, _FEW_RUNS = 1.3, 3.5
# An input that is missed altogether shifts an index by its whole share, which takes a wide margin on the
# error. The part that averages out needs less of one, so it gets more degrees of freedom in return.
_INDEX_FREEDOM = 1.5
_INDEX_MARGIN = 1.45
# On a plain lattice one frequency can make the whole error of the integral, which then varies more.
_INTEGRAL_MARGIN, _PERIODIC_INTEGRAL_MARGIN = 0.8, 1.0
# The limit of `_hidden`, and its powers in the estimated error and in the margin.
_MOST_HIDDEN, _HIDDEN_IN_ERROR, _HIDDEN_IN_MARGIN = 2.3, 0.55, 0.85
# The further margin where the points coincide in pairs.
_MIRRORED = 1.7
_FEWEST_DEGREES = 4
# The share of the variance past which a fitted nugget may be noise.
_NOISY = 0.8


class FastCalibration(NamedTuple):
    """A fit's errors by output, in the units of its scaled numbers."""

    error: Floats
    """The root-mean-square error at new points: an estimate without a margin."""
    index_error: Floats
    """That with the margin which the intervals of Sobol' indices need."""
    freedom: Floats
    """The number of independent parts that the error has."""
    scale: Floats
    """What multiplies the posterior variance at unit scale."""
    integral_variance: Floats
    loo_error: Floats
    loo_coverage: Floats
    aliasing: float
    """The posterior standard deviation at new points over that at left-out ones."""


class _LeftOut(NamedTuple):
    """A `Validation` with its residuals squared."""

    squares: Floats
    variances: Floats


class _NewPoints(NamedTuple):
    variance: Floats
    """The posterior's at unit scale, averaged over the cube. One entry may serve all outputs."""
    scale: Floats
    """The scale that the frequencies imply, each weighted by its share in that variance."""
    freedom: float
    """The effective number of those frequencies."""


def _probe(fit: Fit) -> _NewPoints:
    group, solver, xp = fit.group, fit.solver, fit.group.backend.xp
    count = min(max(_PROBE_NUMBERS // (group.n * max(group.dimension, 16)), _FEWEST_PROBES), _MOST_PROBES)
    probes = np.random.default_rng(0).random((count, group.dimension))
    variances, explained = [], xp.zeros(group.bins)
    for part in group.batches(count):
        spectra = group.forward(solver.kernel.rows(probes[part]))
        variances.append(fit.posterior.variance(probes[part], spectra))
        if group.folded:
            spectra = group.forward(solver.kernel.on_torus(probes[part][:_FEWEST_PROBES]))
        explained += power(spectra).mean(axis=0) * ((part.stop - part.start) / count)
    shares = xp.maximum(solver.eigenvalues - explained * solver.inverse, solver.nugget)
    shares[0] = 0
    shares /= shares @ group.multiplicity
    scale = group.backend.to_host(fit.powers @ (shares * solver.metric)) * group.n / fit.runs
    variance = np.maximum(np.concatenate(variances).mean(axis=0), 1e-100)
    return _NewPoints(variance, scale, 1 / float(shares**2 @ group.multiplicity))


def _noise_share(fit: Fit, left_out: _LeftOut, new: _NewPoints) -> Floats:
    """The share of a new value's variance that is noise, and so no error of the fit.

    A fitted nugget may as well be detail that the kernel cannot resolve. It counts as noise only if it
    dominates, and the residuals have the kurtosis of a normal sample: what a fit misses has far more.
    A tent lattice's mean averages over preimages, which makes any residuals look normal.
    """
    share = fit.solver.nugget / (fit.solver.nugget + new.variance) * np.ones(len(fit.scales))
    if fit.given.nugget is not None:
        return share * (not fit.variances.floored)
    if fit.group.folded or share.max() <= _NOISY:
        return np.zeros_like(share)
    squares, count = left_out.squares / left_out.variances, left_out.squares.shape[1]
    squares /= squares.mean(axis=1, keepdims=True) + 1e-300
    normal = abs((squares**2).mean(axis=1) - 3) < min(0.5, 0.1 + 3 * np.sqrt(24 / count))
    return np.asarray(share * (normal & (share > _NOISY) & (count >= 256)))


def _optimism(fit: Fit) -> Floats:
    """The true error over that of residuals to which the weights and the trend were fitted."""
    weights = np.minimum(np.sqrt(fit.group.dimension / fit.runs), 0.5)
    return np.asarray(np.exp(weights + 0.25 * fit.candidate.terms / fit.runs - 0.18))


def _hidden(fit: Fit, aliasing: Floats, new: _NewPoints) -> Floats:
    """The factor for a rough function with a trend, on a design that aliases.

    The trend then takes up part of the aliased power, where neither measure finds it.
    """
    if not fit.candidate.terms or fit.solver.kernel.alpha.min() == 4:
        return np.ones(1)
    concentration = min((fit.group.n / new.freedom) ** 0.2, 1.7) if fit.group.periodic else 1
    return np.asarray(np.clip(aliasing, concentration, _MOST_HIDDEN))


def _unaided_scale(fit: Fit, left_out: _LeftOut, noise: Floats) -> Floats:
    """The scale at which 95% intervals cover as many residuals, and a little more where these are few.

    Unless the nugget is noise, the function's variance must cover them without its aid.
    """
    squares, variances = left_out
    nugget = fit.solver.nugget * (noise == 0)[:, None] if noise.any() else fit.solver.nugget
    squares, count = squares / np.maximum(variances - nugget, 1e-9 * variances), squares.shape[1]
    rank = min(count - 1, int(0.95 * count + 0.3 * np.sqrt(count)))
    squares.partition(rank, axis=1)
    return np.asarray(squares[:, rank] / Z**2)


def _error(fit: Fit, left_out: _LeftOut, new: _NewPoints, noise: Floats) -> Floats:
    """The root-mean-square error at new points, as the residuals and the frequencies show it."""
    squares, expected = left_out.squares, new.variance + fit.solver.nugget
    # The plain mean overrates a few points on the boundary, and the standardised one underrates them.
    plain, carried = (
        squares.mean(axis=1),
        np.vecdot(squares, 1 / left_out.variances) / squares.shape[1] * expected,
    )
    square = np.maximum(plain**_PLAIN * carried ** (1 - _PLAIN), new.scale * expected)
    # The noise is taken off with an allowance for the chance variation of its sample variance.
    noisy = noise * fit.scales * expected * (1 + np.sqrt(8 / squares.shape[1]))
    return np.asarray(np.sqrt(np.maximum(square - noisy, square * (1 - noise))) * _optimism(fit))


def _integral_error(fit: Fit, left_out: _LeftOut, new: _NewPoints, error: Floats, margin: Floats) -> Floats:
    """The posterior's standard deviation, widened most where few frequencies have all the error."""
    variance = fit.posterior.integral_variance() * np.maximum(new.scale, fit.scales)
    aliased = np.sqrt(variance) * margin * (fit.group.n / new.freedom) ** 0.25
    # A cusp or a jump is seen by a few points only, and moves the integral by their misfit.
    spike = np.sqrt(left_out.squares.max(axis=1)) / fit.runs
    # The less a fit explains, the less its weights say, and the nearer the error is to Monte Carlo's.
    unexplained = error**2 / np.maximum(fit.sample_variances, error**2)
    random = margin * error * np.sqrt(unexplained / fit.runs)
    factor = _PERIODIC_INTEGRAL_MARGIN if fit.group.periodic else _INTEGRAL_MARGIN
    return np.asarray(factor * np.sqrt(aliased**2 + spike**2 + random**2))


def _with_unseen(fit: Fit, found: FastCalibration, new: _NewPoints) -> FastCalibration:
    """With an allowance, in each output that is constant, for what the runs may have missed."""
    scaled = fit.scaled
    unseen = scaled.constant * unseen_spread(scaled.centres, int(fit.runs.min())) / scaled.sizes
    return found._replace(
        error=np.maximum(found.error, unseen),
        scale=np.maximum(found.scale, unseen**2 / new.variance),
        integral_variance=np.maximum(found.integral_variance, unseen**2 * 3 / fit.runs / Z**2),
    )


def calibrate(fit: Fit, validation: Validation) -> FastCalibration:
    """The errors of `fit`. If its options turn calibration off, the variances are the posterior's own."""
    left_out = _LeftOut(validation.residuals**2, validation.variances)
    new, scaled = _probe(fit), fit.scaled
    aliasing = np.sqrt((new.variance + fit.solver.nugget) / left_out.variances.mean(axis=1))
    noise, hidden = _noise_share(fit, left_out, new), _hidden(fit, aliasing, new)
    rounding = ROUNDING * (1 + abs(scaled.centres) / scaled.sizes)
    error = np.maximum(_error(fit, left_out, new, noise) * hidden**_HIDDEN_IN_ERROR, rounding)
    freedom = np.maximum(np.minimum(new.freedom, fit.runs * (1 - noise)) / 2, _FEWEST_DEGREES)
    doubt = hidden**_HIDDEN_IN_MARGIN * (_MIRRORED if fit.group.mirrored else 1)
    margin = _MARGIN * (1 + _FEW_RUNS / np.sqrt(fit.runs)) * stdtrit(freedom, 0.975) / Z * doubt
    scale = np.maximum((margin * error) ** 2 / new.variance, _unaided_scale(fit, left_out, noise))
    tails, gaps = tail_errors(fit), gap_errors(fit, scale)
    between = _integral_error(fit, left_out, new, error, margin)
    # The error beyond the runs is all of a piece. Satterthwaite's formula combines the degrees of freedom.
    beyond, within = tails.rms**2 + gaps.rms**2, (_INDEX_MARGIN * doubt * error) ** 2
    share = beyond / (beyond + within)
    found = FastCalibration(
        error=np.hypot(error, gaps.rms / margin),
        index_error=np.sqrt(beyond + within),
        freedom=1 / ((1 - share) ** 2 / (_INDEX_FREEDOM * freedom) + share**2 / _FEWEST_DEGREES),
        scale=scale,
        integral_variance=np.maximum(between**2 + tails.integral**2 + gaps.integral**2, rounding**2),
        loo_error=np.sqrt(left_out.squares.mean(axis=1)),
        loo_coverage=_coverage(left_out, scale),
        aliasing=float(aliasing.max()),
    )
    if fit.options.textbook if fit.options.calibrate == "auto" else not fit.options.calibrate:
        integral_variance = fit.scales * fit.posterior.integral_variance()
        coverage = _coverage(left_out, fit.scales)
        return found._replace(scale=fit.scales, integral_variance=integral_variance, loo_coverage=coverage)
    if fit.given.scale is not None:
        return found._replace(scale=np.maximum(found.scale, fit.scales))
    return _with_unseen(fit, found, new)


def _coverage(left_out: _LeftOut, scales: Floats) -> Floats:
    limits = Z**2 * (1 + 1e-12) * left_out.variances * scales[:, None]
    return np.asarray((left_out.squares <= limits).mean(axis=1))
