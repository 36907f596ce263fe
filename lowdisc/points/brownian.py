"""Brownian motion at the times 1/d, 2/d, …, 1, as a linear map of d standard normal numbers.

Each row is computed alone and in a fixed order, never by BLAS, whose sums depend on the number of rows.
"""

from collections import deque
from typing import Any

import numpy as np
import numpy.typing as npt
import scipy

from lowdisc.backend import Array, Backend, kernel, lane, lanes

# Up to this many steps, a product with the principal components is faster than a sine transform.
_DENSE_STEPS = 256
# Rows that advance together, so that one's step need not wait for its last, and they share what is read.
_ROWS = 8


@kernel
def _interpolate(first: int, last: int, out: Array, normals: Array, places: Array, weights: Array) -> None:
    """Step k sets the time `places[k, 0]` from normal number k and two known times, where −1 is time 0."""
    for item in range(first + lane(), last, lanes()):
        for k in range(out.shape[1]):
            place, left, right = places[k, 0], places[k, 1], places[k, 2]
            spread, to_left, to_right = weights[k, 0], weights[k, 1], weights[k, 2]
            for i in range(item * _ROWS, min((item + 1) * _ROWS, len(out))):
                value = spread * normals[i, k]
                if left >= 0:
                    value += to_left * out[i, left]
                if right >= 0:
                    value += to_right * out[i, right]
                out[i, place] = value


@kernel
def _multiply(first: int, last: int, out: Array, normals: Array, matrix: Array) -> None:
    size = out.shape[1]
    for item in range(first, last):
        begin, end = item * _ROWS, min((item + 1) * _ROWS, len(out))
        for i in range(begin, end):
            for j in range(lane(), size, lanes()):
                out[i, j] = 0.0
        for k in range(0, size - 3, 4):
            for i in range(begin, end, 2):
                h = min(i + 1, end - 1)
                a, b, c, d = normals[i, k], normals[i, k + 1], normals[i, k + 2], normals[i, k + 3]
                p, q, r, s = normals[h, k], normals[h, k + 1], normals[h, k + 2], normals[h, k + 3]
                for j in range(lane(), size, lanes()):
                    w, x, y, z = matrix[k, j], matrix[k + 1, j], matrix[k + 2, j], matrix[k + 3, j]
                    upper = out[i, j] + ((a * w + b * x) + (c * y + d * z))
                    out[h, j] += (p * w + q * x) + (r * y + s * z)
                    out[i, j] = upper
        for k in range(size - size % 4, size):
            for i in range(begin, end):
                a = normals[i, k]
                for j in range(lane(), size, lanes()):
                    out[i, j] += a * matrix[k, j]


def multiply_rows(backend: Backend, out: Array, rows: Array, matrix: Array) -> None:
    """Set `out` to `rows` times a square matrix, with digits that do not depend on the other rows."""
    backend.launch(_multiply, -(-len(out) // _ROWS), out, rows, matrix, cost=_ROWS * out.shape[1])


class SequentialPath:
    """A Brownian path made one time after another, each from one normal number and its known neighbours.

    The random walk (`steps`) goes forward. The Brownian `bridge` sets the end, then halves the gaps.
    """

    def __init__(self, backend: Backend, steps: int, bridge: bool) -> None:
        if bridge:
            times = [(steps, 0, 0)]
            gaps = deque([(0, steps)])
            while gaps:
                left, right = gaps.popleft()
                if right - left > 1:
                    middle = (left + right) // 2
                    times.append((middle, left, right))
                    gaps += [(left, middle), (middle, right)]
        else:
            times = [(time + 1, time, 0) for time in range(steps)]
        self._times = np.array(times, np.int64)
        time, before, after = self._times.T
        to_right = np.where(after > 0, (time - before) / np.maximum(after - before, 1), 0)
        spread = np.sqrt((time - before) * (1 - to_right) / steps)
        self._weights = np.column_stack([spread, 1 - to_right, to_right])
        self._backend = backend
        self._schedule = (backend.xp.asarray(self._times - 1), backend.xp.asarray(self._weights))

    def apply(self, out: Array, normals: Array) -> None:
        self._backend.launch(_interpolate, -(-len(out) // _ROWS), out, normals, *self._schedule)

    def invert(self, paths: npt.NDArray[Any]) -> npt.NDArray[Any]:
        known = np.insert(paths, 0, 0, axis=-1)[..., self._times]
        spread, to_left, to_right = self._weights.T
        return np.asarray((known[..., 0] - to_left * known[..., 1] - to_right * known[..., 2]) / spread)

    def pull_back(self, gradient: npt.NDArray[Any]) -> npt.NDArray[Any]:
        """The transpose of `invert`, along the last axis."""
        spread, to_left, to_right = self._weights.T
        steps, entries = len(spread), np.column_stack([1 / spread, -to_left / spread, -to_right / spread])
        places = np.arange(steps).repeat(3), self._times.ravel()
        matrix = scipy.sparse.csr_array((entries.ravel(), places), (steps, steps + 1))
        return np.asarray(gradient.reshape(-1, steps) @ matrix)[:, 1:].reshape(gradient.shape)


class PcaPath:
    """A Brownian path from its principal components, the largest first.

    The covariance min(s, t) has the eigenvectors sin((2k − 1) j θ), θ = π/(2d + 1), for k = 1 … d.
    """

    def __init__(self, backend: Backend, steps: int) -> None:
        self._backend = backend
        self._length = 2 * steps + 1
        odd, times = np.arange(1, 2 * steps, 2), np.arange(1, steps + 1)
        angle = np.pi / self._length
        # The square root of each eigenvalue, over the norm of its eigenvector.
        self._scales = 1 / (np.sin(odd * angle / 2) * np.sqrt(steps * self._length))
        self._signs = (-1.0) ** times
        self._matrix = None
        if steps <= _DENSE_STEPS:
            sines = np.sin(np.arange(2 * self._length) * angle)[np.outer(odd, times) % (2 * self._length)]
            self._matrix = backend.xp.asarray(self._scales[:, None] * sines)

    def apply(self, out: Array, normals: Array) -> None:
        backend, xp = self._backend, self._backend.xp
        if self._matrix is not None:
            multiply_rows(backend, out, normals, self._matrix)
            return
        # With l = d + 1 − k, the eigenvectors are −(−1)^j sin(2π l j/(2d + 1)).
        padded = xp.zeros((len(out), self._length))
        padded[:, out.shape[1] : 0 : -1] = normals * xp.asarray(self._scales)
        xp.multiply(backend.fft.rfft(padded).imag[:, 1:], xp.asarray(self._signs), out=out)

    def invert(self, paths: npt.NDArray[Any]) -> npt.NDArray[Any]:
        spectrum = scipy.fft.rfft(np.insert(paths * self._signs, 0, 0, axis=-1), self._length)
        return np.asarray(spectrum.imag[..., :0:-1] * (4 / self._length) / self._scales)

    def pull_back(self, gradient: npt.NDArray[Any]) -> npt.NDArray[Any]:
        """The transpose of `invert`, along the last axis. The eigenvectors are orthogonal."""
        rows = (gradient * (4 / self._length) / self._scales**2).reshape(-1, len(self._scales))
        self.apply(out := np.empty(rows.shape), np.ascontiguousarray(rows))
        return out.reshape(gradient.shape)


def make_path(backend: Backend, steps: int, construction: str) -> SequentialPath | PcaPath:
    if construction == "pca":
        return PcaPath(backend, steps)
    return SequentialPath(backend, steps, construction == "bridge")
