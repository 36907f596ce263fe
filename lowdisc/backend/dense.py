"""Dense linear algebra, and the threads that it may use."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack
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


def threads_for(backend: Backend, size: int) -> AbstractContextManager[Any]:
    """Within `blas_threads`, lets work on a matrix of this size use every core, if it repays them."""
    return blas_threads(backend.width) if size >= _THREADED_SIZE and backend.name == "cpu" else nullcontext()


class Cholesky:
    """The lower triangular factor L of a positive definite matrix A = L Lᵀ, on a backend's device."""

    def __init__(self, backend: Backend, lower: Array) -> None:
        self._backend, self._lower = backend, lower

    @classmethod
    def of(cls, backend: Backend, matrix: Array) -> Self | None:
        """None unless the matrix is positive definite. Its lower triangle is read, and all is overwritten."""
        if backend.name == "gpu":
            xp = backend.xp
            lower = xp.linalg.cholesky(xp.tril(matrix) + xp.tril(matrix, -1).T)
            # CuPy does not raise where the factorisation breaks down.
            return cls(backend, lower) if bool((xp.diagonal(lower) > 0).all()) else None
        with threads_for(backend, len(matrix)):
            upper, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        return None if failed or not np.isfinite(upper[-1, -1]) else cls(backend, upper.T)

    def _triangular(self, side: Array, transposed: bool) -> Array:
        if self._backend.name == "gpu":
            from cupyx.scipy.linalg import solve_triangular

            return solve_triangular(self._lower, side, int(transposed), lower=True)
        with threads_for(self._backend, len(side) if side.ndim > 1 else 0):
            return lapack.dtrtrs(self._lower.T, side, trans=int(not transposed))[0]

    def whiten(self, side: Array) -> Array:
        """L⁻¹ side."""
        return self._triangular(side, False)

    def unwhiten(self, side: Array) -> Array:
        """L⁻ᵀ side."""
        return self._triangular(side, True)

    def solve(self, side: Array) -> Array:
        """A⁻¹ side."""
        return self.unwhiten(self.whiten(side))

    def log_determinant(self) -> float:
        return 2 * float(self._backend.xp.log(self._lower.diagonal()).sum())

    def inverse(self) -> Array:
        """A⁻¹."""
        if self._backend.name == "gpu":
            root = self.whiten(self._backend.xp.eye(len(self._lower)))
            return root.T @ root
        with threads_for(self._backend, len(self._lower)):
            half = lapack.dpotri(self._lower.T)[0]
        whole = np.add(half.T, half, order="C")
        np.fill_diagonal(whole, half.diagonal())
        return whole
