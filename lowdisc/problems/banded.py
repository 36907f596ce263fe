"""Many symmetric positive definite band systems at once, by LDLᵀ.

The last axis of every array runs over the systems of a tile, so the innermost loops are long and
regular however narrow the band is, and the lanes of a GPU each take a system.
"""

import numpy as np

from lowdisc.backend import Array, kernel, lane, lanes

U = np.uint64


@kernel(reorder=True)
def solve(
    first: int,
    last: int,
    solution: Array,
    coefficient: Array,
    starts: Array,
    elements: Array,
    entries: Array,
    load: Array,
    factor: Array,
    row: Array,
) -> None:
    """Assemble and solve the systems of the tiles `first` to `last`.

    With the half bandwidth w, place k ≤ w of row i is column i − w + k. `starts`, `elements` and
    `entries` are a CSR matrix from the elements' coefficients to the places of all rows. `factor`
    receives L, with 1/D in place w, and `row` holds the current row of LD.
    """
    size, w, systems = factor.shape[1], factor.shape[2] - 1, factor.shape[3]
    for t in range(first, last):
        for i in range(size):
            begin = max(0, w - i)
            for b in range(lane(), systems, lanes()):
                solution[U(t), U(i), U(b)] = load[U(i)]
            for k in range(begin, w + 1):
                j, shift = i - w + k, w - k
                for b in range(lane(), systems, lanes()):
                    row[U(t), U(k), U(b)] = 0.0
                for p in range(starts[i * (w + 1) + k], starts[i * (w + 1) + k + 1]):
                    element, entry = elements[p], entries[p]
                    for b in range(lane(), systems, lanes()):
                        row[U(t), U(k), U(b)] += entry * coefficient[U(t), U(element), U(b)]
                whole = k - (k - begin) % 4
                for m in range(begin, whole, 4):
                    for b in range(lane(), systems, lanes()):
                        row[U(t), U(k), U(b)] -= (
                            row[U(t), U(m), U(b)] * factor[U(t), U(j), U(m + shift), U(b)]
                            + row[U(t), U(m + 1), U(b)] * factor[U(t), U(j), U(m + shift + 1), U(b)]
                            + row[U(t), U(m + 2), U(b)] * factor[U(t), U(j), U(m + shift + 2), U(b)]
                            + row[U(t), U(m + 3), U(b)] * factor[U(t), U(j), U(m + shift + 3), U(b)]
                        )
                for m in range(whole, k):
                    for b in range(lane(), systems, lanes()):
                        row[U(t), U(k), U(b)] -= (
                            row[U(t), U(m), U(b)] * factor[U(t), U(j), U(m + shift), U(b)]
                        )
                if k < w:
                    for b in range(lane(), systems, lanes()):
                        factor[U(t), U(i), U(k), U(b)] = (
                            row[U(t), U(k), U(b)] * factor[U(t), U(j), U(w), U(b)]
                        )
                    for b in range(lane(), systems, lanes()):
                        solution[U(t), U(i), U(b)] -= (
                            factor[U(t), U(i), U(k), U(b)] * solution[U(t), U(j), U(b)]
                        )
            for b in range(lane(), systems, lanes()):
                factor[U(t), U(i), U(w), U(b)] = 1.0 / row[U(t), U(w), U(b)]
        for i in range(size):
            for b in range(lane(), systems, lanes()):
                solution[U(t), U(i), U(b)] *= factor[U(t), U(i), U(w), U(b)]
        for back in range(size):
            i = size - 1 - back
            for k in range(max(0, w - i), w):
                j = i - w + k
                for b in range(lane(), systems, lanes()):
                    solution[U(t), U(j), U(b)] -= factor[U(t), U(i), U(k), U(b)] * solution[U(t), U(i), U(b)]
