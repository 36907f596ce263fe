import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg

from lowdisc.points.generate import points
from lowdisc.surrogates import fit
from tests.backend.simulated import Simulated, unwrap, wrap


@pytest.fixture
def train():
    """Fits a function's values on a shifted lattice, and validates on Sobol' points."""

    def run(function, n=128, dimension=4, design=None, **fields):
        def sample(generator, count, seed, **rest):
            parameters = {"n": count, "dimension": dimension, "seed": seed, **(design or {}), **rest}
            values = np.asarray(function(points(generator, **parameters)))
            return {"design": {"generator": generator, **parameters}, "values": values}

        return fit(
            method="dnn",
            **{"validation": sample("sobol", 512, 2, order=None)} | sample("lattice", n, 1) | fields,
        )

    return run


def solve_triangular(*arguments, **options):
    return wrap(scipy.linalg.solve_triangular(*unwrap(arguments), **options))


@pytest.fixture
def backend(backend, monkeypatch):
    """The stand-in for a GPU also needs the one function that the default optimiser takes from cupyx."""
    if isinstance(backend, Simulated):
        monkeypatch.setitem(
            sys.modules, "cupyx.scipy.linalg", SimpleNamespace(solve_triangular=solve_triangular)
        )
    return backend
