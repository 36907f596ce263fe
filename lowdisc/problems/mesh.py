"""The finite elements of the elliptic problem: all that does not depend on the random variables.

The elements are linear, and take the coefficient at their centroids, so the stiffness matrix is a
fixed linear map of one number for each element.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, permutations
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
    """The nodes that are unknowns, in their order. In a node's number the last coordinate runs fastest."""
    pattern: SparsityPattern
    stiffness: Any
    """CSR, from the elements' coefficients to the entries of `pattern`."""
    load: Floats

    def point_weights(self, point: tuple[float, ...]) -> Floats:
        """The weights of the nodes in the value at a point."""
        return np.asarray(self.basis.probes(np.array(point)[:, None]).toarray()[0])

    def mean_weights(self, region: tuple[tuple[float, float], ...]) -> Floats:
        """The weights of the nodes in the exact mean over a box, wherever its sides cut the elements.

        A hat function is a box spline: the mean over t in [0, 1] of the indicator of the cube [t − 1, t]^d.
        """
        nodes, width = self.basis.mesh.p * self.cells, np.diff(region)[:, 0] * self.cells
        begin, end = np.array(region).T[:, :, None] * self.cells - nodes
        total = np.zeros(nodes.shape[1])
        # Between these values of t, that cube's overlap with the box is at most cubic in t.
        cuts = np.sort(np.vstack([begin, begin + 1, end, end + 1, total, total + 1]).clip(0, 1), axis=0)
        for left, right in pairwise(cuts):
            for gauss in (-(3**-0.5), 3**-0.5):
                t = (left + right + gauss * (right - left)) / 2
                total += (right - left) / 2 * (end.clip(t - 1, t) - begin.clip(t - 1, t)).prod(axis=0)
        return np.asarray(total / width.prod())


def _cube(ticks: Floats) -> Any:
    """Kuhn's mesh: each cell has six tetrahedra around its diagonal, one for each order of the axes."""
    count = len(ticks)
    nodes = np.reshape(np.meshgrid(ticks, ticks, ticks, indexing="ij"), (3, -1))
    origins = np.arange(count**3).reshape(count, count, count)[:-1, :-1, :-1].ravel()
    paths = [np.cumsum([0, *steps]) for steps in permutations((count**2, count, 1))]
    return skfem.MeshTet(nodes, np.hstack([path[:, None] + origins for path in paths]))


@lru_cache(4)
def discretize(space_dimension: int, cells: int) -> Discretization:
    ticks = np.linspace(0, 1, cells + 1)
    if space_dimension == 1:
        basis = skfem.Basis(skfem.MeshLine(ticks), skfem.ElementLineP1())
    elif space_dimension == 2:
        basis = skfem.Basis(skfem.MeshTri.init_tensor(ticks, ticks), skfem.ElementTriP1())
    else:
        basis = skfem.Basis(_cube(ticks), skfem.ElementTetP1())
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
