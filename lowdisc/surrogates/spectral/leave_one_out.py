"""What an expansion would predict at each point of its design, had it been fitted without that point."""

import numpy as np

from lowdisc.backend import Array
from lowdisc.common.arrays import Floats
from lowdisc.surrogates.spectral.expansion import Expansion
from lowdisc.surrogates.spectral.gram import Gram


def leave_one_out(model: Expansion, gram: Gram, values: Floats) -> tuple[Array, Array]:
    """The residuals (outputs, points) and their variances (points,), at unit scale with the nugget."""
    precision = gram.precisions([len(model.trend or ())])[0]
    if not model.pairing.folded:
        return model.coefficients / precision, 1 / precision
    return _through_the_fold(model, gram, values, precision)


def _through_the_fold(model: Expansion, gram: Gram, values: Floats, precision: Array) -> tuple[Array, Array]:
    """At a sample of the points, since the folded mean does not interpolate and each costs a prediction.

    Leaving out the set S changes the mean by −w_Sᵀ Q_SS⁻¹ a_S and the variance by w_Sᵀ Q_SS⁻¹ w_S,
    where w are the weights of the data. S is the point and, if the design has it, its mirror image.
    """
    pairing, xp, host = model.pairing, model.backend.xp, model.backend.to_host
    count = min(pairing.n, max(256, (1 << 19) // pairing.n))
    index = np.sort(np.random.default_rng(0).choice(pairing.n, count, replace=False))
    sets = np.stack([index, pairing.mirror_images(index)], axis=1)
    unit, terms = pairing.points(index), len(model.trend or ())
    leverages = np.zeros((count, 2, terms))
    for rows in pairing.batches(terms, 4):
        leverages[..., rows] = host(gram.leverages(rows)[:, xp.asarray(sets)]).transpose(1, 2, 0)

    def visit(part: slice) -> tuple[Floats, Floats, Floats]:
        rows = model.kernel.rows(unit[part])
        spectra = pairing.forward(rows)
        weights = host(xp.take_along_axis(gram.data_weights(spectra), xp.asarray(sets[part]), axis=1))
        variance = gram.variance(model.kernel.prior(unit[part]), spectra)
        if model.trend is not None:
            rest = gram.unexplained(spectra, model.trend.at(unit[part]))
            weights = weights + np.einsum("ist,it->is", leverages[part], rest)
            variance += (rest**2).sum(axis=1)
        return model.apply(rows), variance, weights

    found = model.backend.map(visit, pairing.batches(count, 4 if terms > 16 else 1), count * model.work(True))
    mean, variance, weights = map(np.concatenate, zip(*found, strict=True))
    paired, eye = sets[:, 0] != sets[:, 1], np.eye(2)
    across = host(pairing.inverse(gram.inverse))[sets[:, 0] - sets[:, 1]] - leverages.prod(axis=1).sum(axis=1)
    blocks = host(precision)[sets][:, :, None] * eye + (paired * across)[:, None, None] * (1 - eye)
    weights[:, 1] *= paired
    solved = np.einsum("ist,it->is", np.linalg.pinv(blocks, hermitian=True), weights)
    mean += model.polynomial(unit) - np.einsum("is,ois->io", solved, model.arrays["coefficients"][:, sets])
    variance += (solved * weights).sum(axis=1) + gram.nugget
    return xp.asarray(values[:, index] - mean.T), xp.asarray(variance)
