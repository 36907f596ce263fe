"""Dense linear algebra, and the threads that it may use."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
import scipy.linalg
from threadpoolctl import ThreadpoolController

from lowdisc.backend.base import Array, Backend

# From this size on, a factorisation repays the threads that it wakes.
_THREADED_SIZE = 2048


@cache
def _pools() -> Any:
    return ThreadpoolController()


def blas_threads(count: int = 1) -> AbstractContextManager[Any]:
    """NumPy and SciPy each bring a pool whose idle threads spin, and starve the other's and the backend's."""
    limiter: AbstractContextManager[Any] = _pools().limit(limits=count, user_api="blas")
    return limiter


def cholesky_solver(backend: Backend, matrix: Array) -> Callable[[Array], Array] | None:
    """What solves systems with a symmetric matrix, or None if that is not positive definite.

    Only the lower triangle is read, and the matrix may be overwritten.
    """
    if backend.name == "gpu":
        from cupyx.scipy.linalg import solve_triangular

        xp = backend.xp
        factor = xp.linalg.cholesky(xp.tril(matrix) + xp.tril(matrix, -1).T)
        # CuPy does not raise where the factorisation breaks down; the caller sees it in the solution.
        if not bool((xp.diagonal(factor) > 0).all()):
            return None
        triangular, upper = solve_triangular, factor.T
    else:
        with blas_threads(backend.width if len(matrix) >= _THREADED_SIZE else 1):
            try:
                upper = scipy.linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)[0]
            except np.linalg.LinAlgError:
                return None
        triangular = scipy.linalg.solve_triangular
    return lambda side: triangular(upper, triangular(upper, side, 1, check_finite=False), check_finite=False)
