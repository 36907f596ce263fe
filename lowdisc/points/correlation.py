"""Spearman's rank correlations of inputs, and the Gaussian copula that has them."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np

from lowdisc.common.arrays import Floats
from lowdisc.errors import PastLimit

Correlation = tuple[tuple[float, ...], ...]
MAX_WITH_CORRELATION = 300

# A computed matrix is symmetric, and has ones on its diagonal, only up to rounding.
_ROUNDING = 1e-9
# An input that the others fix to within this standard deviation is no input of its own.
_LEAST_PIVOT = 1e-6
_FORMS = "give a matrix of numbers with a row for each input, or a list of [name, name, correlation]"


def copula_factor(spearman: Floats) -> Floats:
    """The Cholesky factor of the normal scores' correlation, which is 2 sin(πρ/6) for Spearman's ρ."""
    pearson = 2 * np.sin(np.pi / 6 * spearman)
    np.fill_diagonal(pearson, 1)
    return np.asarray(np.linalg.cholesky(pearson))


def correlated_groups(matrix: Floats) -> tuple[tuple[int, ...], ...]:
    """The connected components of the nonzero entries, in the order of their first members."""
    labels = np.arange(len(matrix))
    for row in matrix != 0:
        labels[np.isin(labels, labels[row])] = labels[row].min()
    return tuple(tuple(np.flatnonzero(labels == label).tolist()) for label in np.unique(labels))


def _from_pairs(pairs: Sequence[Any], names: list[str]) -> Floats:
    matrix, places, seen = np.eye(len(names)), {name: j for j, name in enumerate(names)}, set()
    for pair in pairs:
        if not isinstance(pair, list | tuple) or len(pair) != 3 or not isinstance(pair[2], int | float):
            raise ValueError(_FORMS)
        for name in pair[:2]:
            if not isinstance(name, str) or name not in places:
                raise ValueError(f"no input has the name `{str(name)[:100]}`")
        if (both := frozenset(pair[:2])) in seen:
            raise ValueError(f"that of `{pair[0]}` and `{pair[1]}` is given twice")
        seen.add(both)
        i, j = places[pair[0]], places[pair[1]]
        matrix[i, j] = matrix[j, i] = pair[2]
    return matrix


def _as_matrix(given: Any, names: list[str]) -> Floats:
    first = given[0] if isinstance(given, list | tuple) and given else None
    try:
        if isinstance(given, list | tuple) and (
            not given or (isinstance(first, list | tuple) and first and isinstance(first[0], str))
        ):
            return _from_pairs(given, names)
        if len(given) != len(names) or any(len(row) != len(names) for row in np.asarray(given, object)):
            raise ValueError(f"{len(names)} inputs need a {len(names)} × {len(names)} matrix")
        return np.array([[float(entry) for entry in row] for row in np.asarray(given, object)])
    except (TypeError, OverflowError):
        raise ValueError(_FORMS) from None


def _is_possible(matrix: Floats) -> bool:
    try:
        return bool(copula_factor(matrix).diagonal().min() > _LEAST_PIVOT)
    except np.linalg.LinAlgError:
        return False


def check_correlation(given: Any, names: list[str]) -> Correlation | None:
    """The matrix, or None if it is the identity. A `ValueError` names the inputs at fault."""
    if len(names) > MAX_WITH_CORRELATION:
        raise PastLimit(f"it takes up to {MAX_WITH_CORRELATION} inputs, not {len(names)}")
    matrix = _as_matrix(given, names)
    diagonal = np.eye(len(names), dtype=bool)
    for bad, problem in (
        (diagonal & ~(abs(matrix - 1) <= _ROUNDING), "it must be 1"),
        (~diagonal & ~(abs(matrix) < 1), "it must lie strictly between −1 and 1"),
        (abs(matrix - matrix.T) > _ROUNDING, "the matrix must be symmetric"),
    ):
        if bad.any():
            i, j = divmod(int(bad.argmax()), len(names))
            raise ValueError(f"that of `{names[i]}` and `{names[j]}` is {matrix[i, j]:g}, but {problem}")
    matrix = np.where(diagonal, 1, (matrix + matrix.T) / 2) + 0.0
    if not matrix[~diagonal].any():
        return None
    if not _is_possible(matrix):
        j = bisect_left(range(1, len(names) + 1), True, key=lambda k: not _is_possible(matrix[:k, :k]))
        others = ", ".join(f"`{names[i]}`" for i in np.flatnonzero(matrix[j, :j])[:8])
        raise ValueError(
            f"those of `{names[j]}` with {others} contradict the ones among the inputs before it: "
            "the copula's matrix is not positive definite; make them weaker"
        )
    return tuple(map(tuple, matrix.tolist()))
