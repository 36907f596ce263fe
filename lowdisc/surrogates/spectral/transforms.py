"""The transforms that neither SciPy nor CuPy has. They act on the last axis, and are not normalised."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.fft import next_fast_len

from lowdisc.backend import Array, Backend
from lowdisc.common.integers import factorize
from lowdisc.surrogates.spectral.loops import TILE, hadamard_pass

# Up to these lengths, one plain FFT takes less than the calls of a better method.
_SHORT, _SHORT_PRIME = 4096, 512


def walsh_hadamard(backend: Backend, values: Array) -> Array:
    xp, n = backend.xp, values.shape[-1]
    source, digits = xp.ascontiguousarray(values).reshape(-1), n.bit_length() - 1
    buffers = [xp.empty_like(source), xp.empty_like(source)]
    for step, radix in enumerate([4] * (digits // 2) + [2] * (digits % 2)):
        part = n // radix
        tiles, out = -(-part // TILE), buffers[step % 2]
        cost = min(part, TILE) / 2
        backend.launch(hadamard_pass, len(source) // n * tiles, out, source, tiles, part, radix, cost=cost)
        source = out
    return source.reshape(values.shape)


def even_transform(backend: Backend, n: int) -> Callable[[Array], Array]:
    """The DFT of a real sequence with x_k = x_(n−k), from its first n//2 + 1 entries to as many."""
    if n > _SHORT_PRIME and n in factorize(n):
        return _by_convolution(backend, n)
    return partial(_by_halving, backend, n)


def _by_halving(backend: Backend, n: int, half: Array) -> Array:
    if n % 4 or n <= _SHORT or not backend.batched_fft:
        return backend.fft.irfft(half, n, norm="forward")[: n // 2 + 1]
    # The even frequencies are the same problem at half the size, and the odd ones a DCT of type 3.
    quarter, out = n // 4, backend.xp.empty(n // 2 + 1)
    front, back = half[: quarter + 1], half[: quarter - 1 : -1]
    out[::2] = _by_halving(backend, n // 2, front + back)
    out[1::2] = backend.fft.dct((front - back)[:-1], 3, overwrite_x=True)
    return out


def _by_convolution(backend: Backend, n: int) -> Callable[[Array], Array]:
    """Rader's method: in the order of a primitive root's powers, the cosines form a Hankel matrix."""
    xp, fft, count = backend.xp, backend.fft, n // 2
    exponents = [(n - 1) // p for p in factorize(n - 1)]
    root = next(g for g in range(2, n) if all(pow(g, e, n) != 1 for e in exponents))
    powers = np.ones(1, np.int64)
    while len(powers) < count:
        powers = np.append(powers, powers * pow(root, len(powers), n) % n)
    order, size = xp.asarray(np.minimum(powers, n - powers)[:count]), next_fast_len(2 * count, real=True)
    cosines = fft.rfft(xp.tile(2 * xp.cos(order * (2 * np.pi / n)), 2), size)

    def transform(half: Array) -> Array:
        out = xp.empty(count + 1)
        out[0] = 2 * half.sum() - half[0]
        out[order] = fft.irfft(fft.rfft(half[order], size).conj() * cosines, size)[:count] + half[0]
        return out

    return transform
