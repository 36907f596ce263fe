"""Poisson's equation on a random domain.

−Δu = 1, with u = 0 on the boundary, on a square whose top is the uncertain curve
h(x₁, y) = 1 + Σ b_j sin(2πy_j) cos(jπx₁). The mesh is stretched to fit each one.
The quantity is ∫u, which is proportional to the flow through a pipe of that cross-section.
"""

import numpy as np
import skfem
from common import compare, row_by_row, start
from skfem.models import laplace, unit_load

api, small = start(__doc__)
refinements, dimension, n = (2, 6, 32) if small else (4, 30, 128)

SCALE, DECAY = 0.2, 3.5
square = skfem.MeshTri().refined(refinements)
boundary = square.boundary_nodes()
x1, x2 = square.p
j = np.arange(1, dimension + 1)[:, None]
modes = SCALE * j**-DECAY * np.cos(np.pi * j * x1)


def flow(y: np.ndarray) -> float:
    height = 1 + np.sin(2 * np.pi * y) @ modes
    basis = skfem.Basis(skfem.MeshTri(np.array([x1, x2 * height]), square.t), skfem.ElementTriP1())
    load = unit_load.assemble(basis)
    return load @ skfem.solve(*skfem.condense(laplace.assemble(basis), load, D=boundary))


# The map's derivative enters the equation, and its terms decay by one power less than the curve's.
weights = {"type": "regularity", "model": "periodic", "b": {"scale": SCALE * np.pi, "decay": DECAY - 1}}
rule = api.construct(n=n, dimension=dimension, weights=weights)
design = {"generator": rule, "n": n, "dimension": dimension, "seed": 1, "replications": 8}
compare(api, "The mean flow", row_by_row(flow), design)
