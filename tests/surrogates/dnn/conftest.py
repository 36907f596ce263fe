import numpy as np
import pytest

from lowdisc.points.generate import points
from lowdisc.surrogates import fit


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
