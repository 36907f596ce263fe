"""The elliptic problem's output at many values of its variables."""

import numpy as np

from lowdisc.backend import Array, Backend
from lowdisc.problems import ldl
from lowdisc.problems.mesh import discretize
from lowdisc.problems.models import Elliptic

# The factors that one thread holds have about this many numbers, or those of one tile.
_FACTOR_SIZE = 1 << 16


class EllipticSolver:
    """Solves the elliptic problem by finite elements: from y (count, dimension) to its outputs."""

    def __init__(self, problem: Elliptic, dimension: int, backend: Backend) -> None:
        self._problem, self._backend = problem, backend
        xp, sides = backend.xp, problem.space_dimension
        mesh = discretize(sides, problem.cells)
        self._entries = len(mesh.pattern.rows)
        modes = np.tile(problem.terms(dimension), (problem.elements, 1))
        for coordinates in mesh.centroids:
            distinct, places = np.unique(coordinates, return_inverse=True)
            modes *= np.sin(np.pi * np.outer(distinct, np.arange(1, dimension + 1)))[places]
        self._modes = xp.asarray(modes)
        matrix = mesh.stiffness
        indices = (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64))
        self._system = [xp.asarray(array) for array in (*mesh.pattern, *indices, matrix.data, mesh.load)]
        self._interior = xp.asarray(mesh.interior)
        if problem.output == "point":
            self._weights = xp.asarray(mesh.point_weights(problem.point or (0.5,) * sides)[mesh.interior])
        elif problem.output == "mean":
            self._weights = xp.asarray(mesh.mean_weights(problem.region or ((0, 1),) * sides)[mesh.interior])

    def __call__(self, y: Array) -> Array:
        backend, xp, outputs = self._backend, self._backend.xp, self._problem.outputs
        size, systems = len(self._interior), ldl.SYSTEMS
        tiles = max(1, _FACTOR_SIZE * max(1, backend.width // 16) ** 2 // (self._entries * systems))
        tiles = min(tiles, -(-len(y) // systems))
        scratch = [xp.empty((tiles, *shape, systems)) for shape in ((self._entries,), (size,), ())]
        solution, padded = xp.empty((tiles, size, systems)), xp.zeros((tiles * systems, y.shape[1]))
        out = xp.empty(len(y)) if outputs is None else xp.zeros((len(y), outputs))
        for begin in range(0, len(y), len(padded)):
            part = out[begin : begin + len(padded)]
            padded[: len(part)] = y[begin : begin + len(part)]
            coefficient = self._modes @ padded.reshape(tiles, systems, -1).transpose(0, 2, 1)
            if self._problem.model == "lognormal":
                xp.exp(coefficient, out=coefficient)
            else:
                coefficient += 1
            backend.launch(ldl.solve, tiles, solution, coefficient, *scratch, *self._system, cost=256)
            if outputs is None:
                part[:] = (self._weights @ solution).reshape(-1)[: len(part)]
            else:
                part[:, self._interior] = solution.transpose(0, 2, 1).reshape(-1, size)[: len(part)]
        return out
