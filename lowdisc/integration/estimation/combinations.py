"""Linear combinations of the outputs' integrals: for control variates, and for ratios.

The outputs share their points, so their errors go together and largely cancel in a combination. A *root* is
a matrix Z of shape (any, outputs) whose Gram matrix ZᵀZ is the covariance of the outputs' estimates. The
combination with the weights w has the standard error ‖Zw‖, which keeps its digits however much cancels.
"""

from typing import Any, NamedTuple

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.integration.statistics.safeguards import Doubts, Verdict
from lowdisc.integration.statistics.sample import SampleStatistics, norm_of
from lowdisc.observations.upload import MAX_MAGNITUDE

# Controls whose errors are this nearly dependent count as one.
_DEPENDENT = 1e-6
# A given mean that lies so many half-widths from the control's own estimate is not believed.
_CONTRADICTED = 4


class Regression(NamedTuple):
    """Output j is estimated as (estimates − means) · `weights[:, j]`, with a mean of 0 for the outputs."""

    weights: Floats
    """Of shape (outputs + controls, outputs): the identity, and below it −β."""
    rank: int
    """How many independent controls are used."""
    leverage: float
    """What the error of β adds to the variance, as a share of it, for each degree of freedom."""
    notes: tuple[str, ...]


def regress(root: Floats, plain: Verdict, means: Floats, rounding: Floats) -> Regression:
    """Fit the outputs' errors to those of the last columns, whose `means` are known.

    The best β for quasi-Monte Carlo is that of the replications' errors, not that of the values
    (Hickernell, Lemieux and Owen, 2005). Errors below `rounding` say nothing.
    """
    outputs = root.shape[1] - len(means)
    gaps, sizes = plain.estimate[outputs:] - means, norm_of(root[:, outputs:].T)
    wrong = plain.trusted[outputs:] & (abs(gaps) > _CONTRADICTED * plain.error[outputs:] + rounding[outputs:])
    used = np.flatnonzero(plain.trusted[outputs:] & ~wrong & (sizes > rounding[outputs:]))
    notes = tuple(
        f"Control variate {j} (counting from 0) is not used: its mean is given as {means[j]:.12g}, but its "
        f"values have {plain.estimate[outputs + j]:.12g} ± {plain.error[outputs + j]:.2g}."
        for j in np.flatnonzero(wrong)
    )
    weights = np.eye(root.shape[1], outputs)
    if not len(used):
        return Regression(weights, 0, 0, notes)
    left, spectrum, right = np.linalg.svd(root[:, outputs + used] / sizes[used], full_matrices=False)
    rank = int((spectrum > _DEPENDENT * spectrum[0]).sum())
    whitening = right[:rank].T / spectrum[:rank] / sizes[used, None]
    weights[outputs + used] = -whitening @ (left[:, :rank].T @ root[:, :outputs])
    return Regression(weights, rank, float(np.square(gaps[used] @ whitening).sum()), notes)


def combined_doubts(doubts: Doubts, summary: SampleStatistics, weights: Floats) -> Doubts:
    """The safeguards of the combinations in the columns of `weights`. One of a single output keeps its own.

    Jumps are taken not to cancel. Tails cancel as far as the largest values of the sample do.
    """
    sizes, involved = abs(weights), weights != 0
    alone, first = involved.sum(axis=0) == 1, involved.argmax(axis=0)
    deviations = summary.sample.T - summary.centre
    largest = abs(summary.extremes - summary.centre).max(axis=0)
    unsampled = np.maximum(largest - abs(deviations).max(axis=0), 0)
    whole = largest @ sizes
    left = (abs(deviations @ weights).max(axis=0) + unsampled @ sizes) / (whole + (whole == 0))

    def any_of(flags: Any) -> Any:
        return (flags[:, None] & involved).any(axis=0)

    own = doubts.of(first)
    return own._replace(
        size=doubts.size @ sizes,
        constant=~any_of(~doubts.constant),
        jump=doubts.jump @ sizes,
        allowance=np.where(alone, 1, left) * (doubts.allowance @ sizes),
        below=own.below | ~alone,
        above=own.above | ~alone,
        unresolved=any_of(doubts.unresolved),
        unbounded=any_of(doubts.unbounded),
        flat=any_of(doubts.flat),
        believed=~any_of(doubts.flat & ~doubts.believed),
    )


def ratio_weights(pairs: Any, estimates: Floats) -> tuple[Floats, Floats]:
    """The ratios r = a / b, and the weights (outputs, ratios) of the combinations a − r b."""
    (above, below), each = np.transpose(pairs), np.arange(len(pairs))
    defined = abs(estimates[below]) * MAX_MAGNITUDE > abs(estimates[above])
    ratios = np.divide(estimates[above], estimates[below], out=np.zeros(len(pairs)), where=defined)
    weights = np.zeros((len(estimates), len(pairs)))
    weights[above, each] = 1
    weights[below, each] -= ratios
    return ratios, weights


def ratio_errors(linear: Verdict, outputs: Verdict, pairs: Any) -> Floats:
    """The half-widths of the ratios, from those of a − r b. They hold Fieller's interval (1954).

    For the true ratio ρ, a − ρ b lies within error(a − r b) + |ρ − r| error(b) of 0, and it is (r − ρ) b.
    """
    below = np.transpose(pairs)[1]
    least = np.minimum(abs(outputs.estimate), np.maximum(outputs.lower, -outputs.upper))[below]
    errors = np.maximum(linear.upper - linear.estimate, linear.estimate - linear.lower)
    bounded = (errors < MAX_MAGNITUDE / 2) & (errors < least * MAX_MAGNITUDE)
    return np.asarray(np.divide(errors, least, out=np.full(len(pairs), np.inf), where=bounded))
