"""How much less the training points say of new points than of the held-out ones.

If all points lie on a few planes, as a poor lattice's do, so do the held-out ones, and the network is free
in between. Linearised in its weights, a network is a Gaussian process with the kernel JJᵀ (Jacot, Gabriel and
Hongler, 2018). That process's variance shows the freedom.
"""

from dataclasses import replace
from math import sqrt

import numpy as np

from lowdisc.backend import Array
from lowdisc.backend.dense import Cholesky
from lowdisc.surrogates.dnn.least_squares import LeastSquares
from lowdisc.surrogates.dnn.levenberg_marquardt import Linearization
from lowdisc.surrogates.dnn.network import Layers, convert
from lowdisc.surrogates.dnn.stages import holdout_start

_FITTED, _COMPARED = 768, 64
# The variance allows for noise of this share of the kernel's trace at least, which is clear of rounding.
_LEAST_DAMPING = 1e-12
# A smaller ratio may be chance.
_CLEARLY = 3


def blindness(problem: LeastSquares, layers: Layers, damping: float, new: Array) -> float:
    """The first output's median standard deviation at the `new` inputs, over that at held-out points.

    It is 1 unless it is clearly more. `layers` were fitted without the held-out points, with this `damping`.
    """
    backend, xp, split = problem.backend, problem.backend.xp, holdout_start(problem.count)
    # At random, since the first points of a lattice are a coarser one, with planes of its own.
    order = np.random.default_rng(0).permutation(problem.count)
    fitted, held = order[order < split][:_FITTED], order[order >= split][:_COMPARED]
    inputs = xp.hstack([problem.inputs[:, xp.asarray(np.append(fitted, held))], new[:, :_COMPARED]])
    first = convert([*layers[:-1], (layers[-1][0][:1], layers[-1][1][:1])], xp.asarray)
    plain = replace(problem, inputs=inputs, targets=problem.targets[:1], weights=None)
    gram, n = Linearization(plain, first).gram(), len(fitted)
    nugget = max(damping, _LEAST_DAMPING) * float(xp.trace(gram[:n, :n]))
    if not (factor := Cholesky.of(backend, gram[:n, :n] + nugget * xp.eye(n))):
        return 1
    variances = backend.to_host(gram.diagonal()[n:] - (factor.whiten(gram[n:, :n].T) ** 2).sum(axis=0))
    seen, unseen = (max(float(np.median(part)), 1e-3 * nugget) for part in np.split(variances, [len(held)]))
    return ratio if (ratio := sqrt(unseen / seen)) > _CLEARLY else 1
