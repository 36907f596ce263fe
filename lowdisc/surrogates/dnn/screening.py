"""Finding the low-degree polynomial terms that stand out in some values, by their correlations."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from lowdisc.common.arrays import Floats

POINTS = 512
"""Screening needs no more points than this."""
_DEGREE = 4
# The most important inputs are multiplied with each other, and the first few of them also with their squares.
_PAIRED_INPUTS, _MODULATED_INPUTS = 32, 3
_MOST_TERMS = 48
# Of taking a term for real that is not: in forward selection, and in the test for noise.
_RISK, _NOISE_RISK = 0.3, 0.01


class Terms(NamedTuple):
    """Polynomials of the inputs: each input's own, up to degree 4, and products of those for two inputs."""

    values: Floats
    """Of shape (terms, points). Each row has mean 0, and norm 1 unless it vanishes."""
    factors: list[tuple[int, ...]]
    """The inputs that each term multiplies: (2, 2) for a quadratic in input 2. Linear terms come first."""


class Effect(NamedTuple):
    """A term that the values hold."""

    factors: tuple[int, ...]
    size: float
    """Its RMS."""


def _normalized(rows: Floats) -> Floats:
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(norms > 1e-8, norms, np.inf))


def polynomial_terms(inputs: Floats, importance: Floats) -> Terms:
    """At `inputs` (dimension, points) of variance about 1. Only the most important inputs are paired."""
    dimension, count = inputs.shape
    powers = [np.full(inputs.shape, count**-0.5)]
    for _ in range(_DEGREE):
        power = powers[-1] * inputs
        for lower in powers:
            power -= lower * (lower * power).sum(axis=1, keepdims=True)
        powers.append(_normalized(power))
    ranked = np.argsort(-importance, kind="stable")[:_PAIRED_INPUTS].tolist()
    pairs = [(i, 1, j, 1) for i, j in combinations(ranked, 2)]
    pairs += [(i, k, j, 2) for i in ranked[:_MODULATED_INPUTS] for k in (1, 2) for j in ranked if j != i]
    products = np.array([powers[k][i] * powers[m][j] for i, k, j, m in pairs]).reshape(-1, count)
    products = _normalized(products - products.mean(axis=1, keepdims=True))
    own = [(j,) * degree for degree in range(1, _DEGREE + 1) for j in range(dimension)]
    return Terms(np.concatenate([*powers[1:], products]), own + [(i,) * k + (j,) * m for i, k, j, m in pairs])


def _chance_share(terms: int, freedom: int, risk: float) -> float:
    """The share of pure noise's variance that the best of so many terms explains, with about this risk."""
    return float(1 - (risk / terms) ** (2 / max(freedom, 1)))


def significant_terms(terms: Terms, values: Floats) -> list[Effect]:
    """The terms that forward selection finds in `values` (outputs, points)."""
    count = values.shape[1]
    found: list[Effect] = []
    rest, chosen = values - values.mean(axis=1, keepdims=True), np.empty((0, count))
    products, lengths = terms.values @ rest.T, np.ones(len(terms.values))
    for _ in range(min(_MOST_TERMS, count // 2)):
        # `lengths` is the squared norm of each term's part that is orthogonal to the chosen ones.
        gains = products**2 / np.where(lengths > 0.05, lengths, np.inf)[:, None]
        shares = (gains / np.maximum((rest**2).sum(axis=1), 1e-20)).max(axis=1)
        best = int(shares.argmax())
        if shares[best] <= _chance_share(gains.size, count - 1 - len(found), _RISK):
            break
        found.append(Effect(terms.factors[best], float(np.sqrt(gains[best].sum() / values.size))))
        direction = terms.values[best] - (chosen @ terms.values[best]) @ chosen
        direction /= np.linalg.norm(direction)
        overlaps, amounts = terms.values @ direction, rest @ direction
        rest, chosen = rest - np.outer(amounts, direction), np.vstack([chosen, direction])
        products -= np.outer(overlaps, amounts)
        lengths -= overlaps**2
    return found


def has_signal(terms: Terms, values: Floats) -> npt.NDArray[np.bool_]:
    """For each row of `values`, whether one term, or all linear ones, explain more than chance."""
    count, linear = values.shape[1], sum(len(factors) == 1 for factors in terms.factors)
    centred = values - values.mean(axis=1, keepdims=True)
    peaks = np.abs(centred).max(axis=1, keepdims=True)
    shares = (terms.values @ _normalized(centred / np.where(peaks > 0, peaks, 1)).T) ** 2
    alone = shares.max(axis=0) > _chance_share(len(shares), count - 1, _NOISE_RISK)
    return np.asarray(alone | (count * shares[:linear].sum(axis=0) > linear + 5 * np.sqrt(2 * linear) + 5))
