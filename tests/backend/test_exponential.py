"""The vectorised exponential against NumPy's."""

import numpy as np
from numpy.testing import assert_allclose

from lowdisc.backend.exponential import LEAST_EXPONENT, decay


def test_it_is_right_to_the_last_digit_down_to_its_least_exponent(backend):
    x = np.append(np.geomspace(1e-20, 1e4, 9997), [0, np.inf, np.nan]).reshape(100, 100).T
    found = backend.to_host(decay(backend.xp, backend.xp.asarray(x), 0.5))
    assert_allclose(found, np.exp(np.maximum(-0.5 * x, LEAST_EXPONENT)), rtol=2.3e-16)
