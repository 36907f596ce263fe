"""The finite elements of the elliptic problem: all that does not depend on the random variables.

The elements are linear, and take the coefficient at their centroids, so the stiffness matrix is a
fixed linear map of one number for each element.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import numpy.typing as npt
import skfem
from scipy import sparse
from skfem.models.poisson import laplace, unit_load

from lowdisc.common.arrays import Floats
from lowdisc.problems.ldl import SparsityPattern, analyse

_UNCOUPLED = 1e-9


@dataclass(frozen=True)
class Discretization:
    """A uniform mesh with its finite-element matrices."""

    cells: int
    basis: Any
    centroids: Floats
    """Of shape (space dimension, elements)."""
    interior: npt.NDArray[np.intp]
    """The nodes that are unknowns, in their order. Node (i₁, i₂) has the number i₁ (cells + 1) + i₂."""
    pattern: SparsityPattern
    stiffness: Any
    """CSR, from the elements' coefficients to the entries of `pattern`."""
    load: Floats

    def point_weights(self, point: tuple[float, ...]) -> Floats:
        """The weights of the nodes in the value at a point."""
        return np.asarray(self.basis.probes(np.array(point)[:, None]).toarray()[0])

    def mean_weights(self, region: tuple[tuple[float, float], ...]) -> Floats:
        """The weights of the nodes in the exact mean over a box, wherever its sides cut the elements."""
        nodes, width = self.basis.mesh.p * self.cells, np.diff(region)[:, 0] * self.cells
        begin, end = np.array(region).T[:, :, None] * self.cells - nodes
        total = np.zeros(nodes.shape[1])
        if len(region) == 1:
            return np.asarray((_ramp(end[0], 0.0) - _ramp(begin[0], 0.0)) / width[0])
        # Between these abscissae, the integral of a hat along x₂ is quadratic in x₁.
        cuts = [side + step for side in (begin[1], end[1]) for step in (-1, 0, 1)] + [
            total + 1,
            total,
            total - 1,
        ]
        cuts = list(np.sort(np.clip(np.clip(cuts, -1, 1), begin[0], end[0]), axis=0))
        for left, right in pairwise(cuts):
            for gauss in (-(3**-0.5), 3**-0.5):
                x = (left + right + gauss * (right - left)) / 2
                total += (right - left) / 2 * (_ramp(end[1], x) - _ramp(begin[1], x))
        return np.asarray(total / width.prod())


def _ramp(y: Floats, x: Floats | float) -> Floats:
    """The integral up to y of the hat 1 − max(|x|, |y|, |x − y|), a trapezium in y, for |x| ≤ 1."""
    low, high = np.minimum(x, 0), np.maximum(x, 0)
    knots = ((high - 1, 1), (low, -1), (high, -1), (low + 1, 1))
    y = np.clip(y, -1, 1)
    return np.asarray(sum(sign / 2 * np.maximum(y - knot, 0) ** 2 for knot, sign in knots))


@lru_cache(4)
def discretize(space_dimension: int, cells: int) -> Discretization:
    ticks = np.linspace(0, 1, cells + 1)
    if space_dimension == 1:
        basis = skfem.Basis(skfem.MeshLine(ticks), skfem.ElementLineP1())
    else:
        basis = skfem.Basis(skfem.MeshTri.init_tensor(ticks, ticks), skfem.ElementTriP1())
    mesh = basis.mesh
    interior = basis.complement_dofs(basis.get_dofs())
    # The ends of a right triangle's hypotenuse are not coupled, but for rounding.
    laplacian = sparse.csr_array(laplace.assemble(basis))[interior][:, interior]
    places, pattern = analyse(laplacian * (abs(laplacian) > _UNCOUPLED))
    unknown, size = np.full(basis.N, -1), len(interior)
    unknown[interior] = places
    interior = interior[np.argsort(places)]

    local = laplace.elemental(basis).tolocal()
    corners = unknown[basis.element_dofs.T]
    rows, columns, elements = np.broadcast_arrays(
        corners[:, :, None], corners[:, None, :], np.arange(len(local))[:, None, None]
    )
    kept = (rows >= columns) & (columns >= 0) & (np.abs(local) > _UNCOUPLED)
    positions = np.repeat(np.arange(size), np.diff(pattern.column_starts)) * size + pattern.rows
    entries = np.searchsorted(positions, columns[kept] * size + rows[kept])
    stiffness = sparse.csr_array((local[kept], (entries, elements[kept])), (len(positions), len(local)))
    centroids, load = mesh.p[:, mesh.t].mean(axis=1), unit_load.assemble(basis)[interior]
    return Discretization(cells, basis, centroids, interior, pattern, stiffness, load)
