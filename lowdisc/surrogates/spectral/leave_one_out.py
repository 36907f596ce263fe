"""Leave-one-out cross-validation in closed form (Dubrule 1983), with the hyperparameters held fixed."""

from typing import NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.surrogates.spectral.expansion import KernelExpansion
from lowdisc.surrogates.spectral.groups import Integers
from lowdisc.surrogates.spectral.posterior import FastPosterior

# So many points are left out in turn where each costs a row of Q, but no prediction.
_CHEAP_SAMPLE = 4096


class Validation(NamedTuple):
    """How a model predicts points of its design that it was not given."""

    residuals: Floats
    """Of shape (outputs, points)."""
    variances: Floats
    """Those that the model expects of them, at unit scale with the nugget. One row may serve all outputs."""


def sample_rows(posterior: FastPosterior, count: int | None = None) -> Integers:
    """Up to `count` of the rows that every output has; by default as many as it is cheap to predict at."""
    n, correction = posterior.solver.group.n, posterior.correction
    present = np.arange(n) if correction is None else np.delete(np.arange(n), correction.gaps.rows)
    count = min(len(present), count or max(256, (1 << 19) // n))
    return np.sort(np.random.default_rng(0).choice(present, count, replace=False))


def leave_one_out(model: KernelExpansion, posterior: FastPosterior, values: Floats) -> Validation:
    """For the `values` (outputs, n) of `model`: the residuals a_i/Q_ii, of variance 1/Q_ii."""
    if model.group.folded:
        return _folded(model, posterior, values)
    solver, coefficients = posterior.solver, model.arrays["coefficients"]
    if posterior.correction is None:
        precision = model.backend.to_host(solver.precisions([len(model.trend or ())])[0])[None]
        return Validation(coefficients / precision, 1 / precision)
    rows = sample_rows(posterior, _CHEAP_SAMPLE)
    precision = posterior.correction.precision_at(rows)
    return Validation(coefficients[:, rows] / precision, 1 / precision)


def _folded(model: KernelExpansion, posterior: FastPosterior, values: Floats) -> Validation:
    """On a tent lattice, at a sample of the points: its mean does not interpolate, so each is predicted.

    Leaving out the set S changes the mean by −w_Sᵀ Q_SS⁻¹ a_S and the variance by w_Sᵀ Q_SS⁻¹ w_S,
    where w are the weights of the data. S is the point and, if the design has it, its mirror image.
    """
    group, solver, correction = model.group, posterior.solver, posterior.correction
    xp, host, index = model.backend.xp, model.backend.to_host, sample_rows(posterior)
    mirrors = group.mirror_images(index)
    sets, unit = np.stack([index, mirrors], axis=1), group.points(index)
    leverages = solver.leverages_at(sets.ravel()).reshape(len(sets), 2, len(model.trend or ()))

    def visit(part: slice) -> tuple[Floats, Floats, Floats, Floats]:
        rows = model.kernel.rows(unit[part])
        spectra = group.forward(rows)
        everywhere, rest = solver.data_weights(spectra), posterior.unexplained(unit[part], spectra)
        weights = host(xp.take_along_axis(everywhere, xp.asarray(sets[part]), axis=1))
        weights = weights + np.einsum("ist,it->is", leverages[part], rest)
        variance = solver.variance(model.kernel.prior(unit[part]), spectra) + (rest**2).sum(axis=1)
        at_gaps = rest[:, :0] if correction is None else correction.weights(everywhere, rest)
        return model.apply(rows), variance, weights, at_gaps

    batches = group.batches(len(sets), 4 if leverages.shape[2] > 16 else 1)
    found = model.backend.map(visit, batches, len(sets) * model.work(True))
    mean, variance, weights, at_gaps = map(np.concatenate, zip(*found, strict=True))
    residuals = values[:, index] - (mean + model.polynomial(unit)).T
    blocks = solver.precision_block(sets[:, :, None], sets[:, None]) - leverages @ leverages.transpose(
        0, 2, 1
    )

    def leave_out(outputs: Integers | slice, weights: Floats, blocks: Floats, lacking: Integers) -> Floats:
        """Correct these outputs' residuals, and give what that adds to their variance."""
        single = (mirrors == index) | np.isin(mirrors, lacking)
        weights[single, 1] = blocks[single, 0, 1] = blocks[single, 1, 0] = 0
        blocks[:, [0, 1], [0, 1]] = np.maximum(blocks[:, [0, 1], [0, 1]], 1e-9 * solver.precision_row[0])
        solved = np.einsum("ist,it->is", np.linalg.pinv(blocks, hermitian=True), weights)
        residuals[outputs] += np.einsum("is,ois->oi", solved, model.arrays["coefficients"][outputs][:, sets])
        return np.asarray(abs((solved * weights).sum(axis=1)) + solver.nugget)

    if correction is None:
        return Validation(residuals, (variance + leave_out(slice(None), weights, blocks, index[:0]))[None])
    variances = np.empty_like(residuals)
    across = correction.precision_with(sets.ravel(), leverages.reshape(sets.size, leverages.shape[2]))
    vectors = np.concatenate([at_gaps[:, None], across.reshape(len(sets), 2, -1)], axis=1)
    for outputs, white in correction.whitened(vectors.reshape(3 * len(sets), -1)):
        # The products of w and of the set's two rows of Q with each other, through the inverse at the gaps.
        white = white.reshape(len(sets), 3, white.shape[1])
        products = white @ white.transpose(0, 2, 1)
        lacking = correction.gaps.rows[correction.gaps.mask[outputs[0]]]
        added = leave_out(outputs, weights - products[:, 0, 1:], blocks - products[:, 1:, 1:], lacking)
        variances[outputs] = variance + products[:, 0, 0] + added
    return Validation(residuals, variances)
