"""Many symmetric positive definite systems with one sparsity pattern, solved at once by LDLᵀ.

The last axis of every array runs over the systems of a tile. So the innermost loops are regular however
sparse the matrix is, an index is read once for the whole tile, and each lane of a GPU takes a system.
"""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from scipy import sparse
from scipy.sparse.linalg import splu

from lowdisc.backend import Array, kernel, lane, lanes

U = np.uint64
Indices = npt.NDArray[np.int64]

SYSTEMS = 32
"""How many systems are solved side by side, as one *tile*."""


class SparsityPattern(NamedTuple):
    """The non-zero entries of the factor L. They are numbered column by column, the diagonal first."""

    column_starts: Indices
    rows: Indices
    row_starts: Indices
    row_entries: Indices
    """The entries of each row, the diagonal last."""
    row_columns: Indices


def analyse(matrix: Any) -> tuple[Indices, SparsityPattern]:
    """Each unknown's place in a minimum-degree order, and the factor's pattern, from one M-matrix."""
    options = {"SymmetricMode": True, "Equil": False}
    found = splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, options=options)
    lower = found.L
    lower.eliminate_zeros()
    lower.sort_indices()
    by_row = sparse.csc_array((np.arange(lower.nnz), lower.indices, lower.indptr)).tocsr()
    arrays = (lower.indptr, lower.indices, by_row.indptr, by_row.data, by_row.indices)
    return found.perm_c.astype(np.int64), SparsityPattern(*(array.astype(np.int64) for array in arrays))


@kernel(reorder=True)
def solve(
    first: int,
    last: int,
    solution: Array,
    coefficient: Array,
    factor: Array,
    column: Array,
    multiple: Array,
    column_starts: Array,
    rows: Array,
    row_starts: Array,
    row_entries: Array,
    row_columns: Array,
    starts: Array,
    elements: Array,
    shares: Array,
    load: Array,
) -> None:
    """Assemble and solve the systems of the tiles `first` to `last`, one column after another.

    `starts`, `elements` and `shares` are a CSR matrix from the elements' coefficients to the entries.
    `factor` receives LD, with 1/D on the diagonal. `column` and `multiple` are scratch.
    """
    size, systems = len(load), solution.shape[2]
    for tile in range(first, last):
        t = U(tile)
        for j in range(size):
            for p in range(column_starts[j], column_starts[j + 1]):
                i = U(rows[U(p)])
                for b in range(lane(), systems, lanes()):
                    column[t, i, b] = 0.0
                for q in range(starts[U(p)], starts[U(p + 1)]):
                    element, share = U(elements[U(q)]), shares[U(q)]
                    for b in range(lane(), systems, lanes()):
                        column[t, i, b] += share * coefficient[t, element, b]
            right = load[j]
            for b in range(lane(), systems, lanes()):
                solution[t, U(j), b] = right
            for r in range(row_starts[j], row_starts[j + 1] - 1):
                entry, k = row_entries[U(r)], row_columns[U(r)]
                diagonal = U(column_starts[U(k)])
                for b in range(lane(), systems, lanes()):
                    multiple[t, b] = factor[t, U(entry), b] * factor[t, diagonal, b]
                    solution[t, U(j), b] -= multiple[t, b] * solution[t, U(k), b]
                for p in range(entry, column_starts[U(k + 1)]):
                    i = U(rows[U(p)])
                    for b in range(lane(), systems, lanes()):
                        column[t, i, b] -= multiple[t, b] * factor[t, U(p), b]
            diagonal = U(column_starts[j])
            for b in range(lane(), systems, lanes()):
                factor[t, diagonal, b] = 1.0 / column[t, U(j), b]
            for p in range(column_starts[j] + 1, column_starts[j + 1]):
                i = U(rows[U(p)])
                for b in range(lane(), systems, lanes()):
                    factor[t, U(p), b] = column[t, i, b]
        for back in range(size):
            j = size - 1 - back
            diagonal = U(column_starts[j])
            for p in range(column_starts[j] + 1, column_starts[j + 1]):
                i = U(rows[U(p)])
                for b in range(lane(), systems, lanes()):
                    solution[t, U(j), b] -= factor[t, U(p), b] * solution[t, i, b]
            for b in range(lane(), systems, lanes()):
                solution[t, U(j), b] *= factor[t, diagonal, b]
