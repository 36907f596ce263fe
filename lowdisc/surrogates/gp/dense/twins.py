"""Inputs that move in step over the runs, as on a small lattice or in a table with a derived column.

The runs cannot tell which of two such twins has an effect. Left alone, the likelihood would give it all to
one, and be sure of it. So twins share their hyperparameters, and the posterior keeps the doubt.
"""

import numpy as np

from lowdisc.common.arrays import Floats

Twins = tuple[tuple[int, int], ...]

_INSPECTED_RUNS, _FEWEST_RUNS = 256, 16
# Sorted by one twin, the other travels over its range no more than about so many times.
_SWEEPS = 12.5


def find_twins(x: Floats) -> Twins:
    """Pairs i < j among the columns of distinct points (runs, dimension) in a random order."""
    x = x[:_INSPECTED_RUNS]
    if len(x) < _FEWEST_RUNS:
        return ()
    ranks = np.argsort(np.argsort(x, axis=0), axis=0) / len(x)
    travel = np.array([abs(np.diff(ranks[np.argsort(column)], axis=0)).sum(axis=0) for column in x.T])
    # Independent inputs travel len(x) / 3 times. One with few levels has ties, whose order means nothing.
    varied = np.array([len(np.unique(column)) > len(x) / 3 for column in x.T])
    together = (np.minimum(travel, travel.T) < min(_SWEEPS, len(x) / 8 + 0.1)) & varied & varied[:, None]
    return tuple((i, j) for i, j in np.argwhere(np.triu(together, 1)).tolist())
