"""The spectral test of a lattice's projections (Coveyou and MacPherson, 1967).

The points of a projection u lie on the planes h · x ∈ ℤ, for every integer h with h · z_u ≡ 0 mod n.
The planes of the shortest such h are the furthest apart, 1 / ‖h‖. No lattice of n points in d dimensions
has ‖h‖² above γ_d n^(2/d), where γ_d is Hermite's constant.
"""

import numpy as np
import numpy.typing as npt

from lowdisc.backend import Array, Backend, formula, kernel, lane, lanes
from lowdisc.common.arrays import Floats
from lowdisc.common.integers import totient

# γ_d to the power d, from d = 1.
_HERMITE = (1, 4 / 3, 2, 4, 8, 64 / 3, 64, 256)

# The matrices of an item's scratch, and the rows of its last. Whole numbers stay exact in float64.
_BASIS, _ORTHOGONAL, _MU, _LISTS = range(4)
_NORMS, _COEFFICIENTS, _ENDS, _CENTRES, _ABOVE = range(5)
_LOVASZ = 0.99


@formula
def _orthogonalize(work: Array, item: int, k: int, d: int) -> None:
    """Row k of the Gram–Schmidt vectors, their coefficients and their squared norms."""
    for c in range(d):
        work[item, _ORTHOGONAL, k, c] = work[item, _BASIS, k, c]
    for i in range(k):
        dot = 0.0
        for c in range(d):
            dot += work[item, _ORTHOGONAL, k, c] * work[item, _ORTHOGONAL, i, c]
        mu = dot / work[item, _LISTS, _NORMS, i]
        work[item, _MU, k, i] = mu
        for c in range(d):
            work[item, _ORTHOGONAL, k, c] -= mu * work[item, _ORTHOGONAL, i, c]
    norm = 0.0
    for c in range(d):
        norm += work[item, _ORTHOGONAL, k, c] * work[item, _ORTHOGONAL, k, c]
    work[item, _LISTS, _NORMS, k] = norm


@formula
def _reduce_basis(work: Array, item: int, d: int) -> None:
    """The reduction of Lenstra, Lenstra and Lovász (1982)."""
    k = 0 * d
    while k < d:
        _orthogonalize(work, item, k, d)
        changed = False
        for i in range(k - 1, -1, -1):
            if np.abs(work[item, _MU, k, i]) > 0.51:
                times, changed = np.rint(work[item, _MU, k, i]), True
                for c in range(d):
                    work[item, _BASIS, k, c] -= times * work[item, _BASIS, i, c]
                for c in range(i):
                    work[item, _MU, k, c] -= times * work[item, _MU, i, c]
        if changed:
            continue
        mu = work[item, _MU, k, k - 1] if k > 0 else 0.0
        if k > 0 and work[item, _LISTS, _NORMS, k] < (_LOVASZ - mu * mu) * work[item, _LISTS, _NORMS, k - 1]:
            for c in range(d):
                held = work[item, _BASIS, k, c]
                work[item, _BASIS, k, c] = work[item, _BASIS, k - 1, c]
                work[item, _BASIS, k - 1, c] = held
            k -= 1
        else:
            k += 1


@formula
def _enumerate(work: Array, item: int, d: int, shortest: Array) -> None:
    """Try every combination of the basis that may be shorter than its first vector (Fincke and Pohst)."""
    for c in range(d):
        shortest[item, c] = work[item, _BASIS, 0, c]
    least, k, entering = work[item, _LISTS, _NORMS, 0], d - 1, True
    work[item, _LISTS, _ABOVE, k] = 0.0
    while k < d:
        above = work[item, _LISTS, _ABOVE, k]
        if entering:
            centre = 0.0
            for i in range(k + 1, d):
                centre -= work[item, _LISTS, _COEFFICIENTS, i] * work[item, _MU, i, k]
            reach = np.sqrt(max(least - 0.5 - above, 0.0) / work[item, _LISTS, _NORMS, k])
            work[item, _LISTS, _CENTRES, k], work[item, _LISTS, _ENDS, k] = centre, centre + reach
            work[item, _LISTS, _COEFFICIENTS, k] = np.ceil(centre - reach) - 1
        x, entering = work[item, _LISTS, _COEFFICIENTS, k] + 1, False
        work[item, _LISTS, _COEFFICIENTS, k] = x
        if x > work[item, _LISTS, _ENDS, k]:
            k += 1
        elif k > 0:
            offset = x - work[item, _LISTS, _CENTRES, k]
            work[item, _LISTS, _ABOVE, k - 1] = above + offset * offset * work[item, _LISTS, _NORMS, k]
            k, entering = k - 1, True
        else:
            norm = 0.0
            for c in range(d):
                entry = 0.0
                for i in range(d):
                    entry += work[item, _LISTS, _COEFFICIENTS, i] * work[item, _BASIS, i, c]
                work[item, _ORTHOGONAL, 0, c] = entry
                norm += entry * entry
            if norm > 0 and norm < least:
                least = norm
                for c in range(d):
                    shortest[item, c] = work[item, _ORTHOGONAL, 0, c]


@kernel
def _find_shortest(first: int, last: int, openings: Array, work: Array, shortest: Array) -> None:
    """A shortest vector of the lattice whose basis is the identity, with `openings` as its first column."""
    d = openings.shape[1]
    for item in range(first + lane(), last, lanes()):
        for i in range(d):
            for c in range(d):
                work[item, _BASIS, i, c] = 1.0 if c == i else 0.0
            work[item, _BASIS, i, 0] = openings[item, i]
        _reduce_basis(work, item, d)
        _enumerate(work, item, d, shortest)


class SpectralTest:
    """The spectral test of projections of the components `z` of an n-point lattice."""

    def __init__(self, backend: Backend, z: npt.NDArray[np.int64], n: int) -> None:
        self._backend, self._z, self._n = backend, z, n
        self._inverses = np.ones_like(z)
        for bit in f"{totient(n) - 1:b}":  # By Euler's theorem.
            self._inverses = self._inverses**2 % n * (z if bit == "1" else 1) % n

    def _dual_vectors(self, projections: npt.NDArray[np.int64]) -> Floats:
        xp, (count, d) = self._backend.xp, projections.shape
        openings = -self._z[projections] * self._inverses[projections[:, :1]] % self._n * 1.0
        openings[:, 0] = self._n
        work, shortest = xp.empty((count, 4, max(d, 5), d)), xp.empty((count, d))
        self._backend.launch(_find_shortest, count, xp.asarray(openings), work, shortest, cost=100 * d**3)
        return self._backend.to_host(shortest)

    def values(self, projections: npt.NDArray[np.int64]) -> Floats:
        """For each row of `projections`, the spacing of its planes over the least that a lattice can have."""
        d = projections.shape[1]
        longest = (_HERMITE[d - 1] * float(self._n) ** 2) ** (1 / d)
        return np.asarray(np.sqrt(longest / (self._dual_vectors(projections) ** 2).sum(axis=1)))

    def details(self, projections: npt.NDArray[np.int64]) -> list[dict[str, object]]:
        """The fields that a `Projection` has only under this test."""
        vectors = self._dual_vectors(projections).astype(np.int64)
        vectors *= np.sign(np.take_along_axis(vectors, (vectors != 0).argmax(axis=1, keepdims=True), 1))
        spacings = 1 / np.linalg.norm(vectors, axis=1)
        return [
            {"dual_vector": vector, "spacing": spacing}
            for vector, spacing in zip(vectors.tolist(), spacings.tolist(), strict=True)
        ]
