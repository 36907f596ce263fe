"""The smallest eigenvalue of a reactor, which decides whether it is critical.

One group of neutrons diffuses in a square core: −∇·(a∇u) + σu = λνu, with u = 0 on the boundary.
The diffusion a and the absorption σ are uncertain, and affine in y_j, uniform on [−½, ½].
"""

import numpy as np
import skfem
from common import compare, row_by_row, start
from scipy.sparse.linalg import eigsh
from skfem.helpers import dot, grad

api, small = start(__doc__)
refinements, dimension, n = (2, 8, 32) if small else (4, 32, 128)

SCALE, DECAY, ABSORPTION, FISSION = 0.8, 2, 10, 30
basis = skfem.Basis(skfem.MeshTri().refined(refinements), skfem.ElementTriP1())
inner = basis.complement_dofs(basis.get_dofs())
x1, x2 = np.asarray(basis.global_coordinates())
j = np.arange(1, dimension + 1)[:, None, None]
modes = SCALE * j ** -float(DECAY) * np.sin(np.pi * j * x1) * np.sin(np.pi * j * x2)
fission = skfem.BilinearForm(lambda u, v, _: FISSION * u * v).assemble(basis)[inner][:, inner]


@skfem.BilinearForm
def loss(u: skfem.DiscreteField, v: skfem.DiscreteField, w: dict) -> np.ndarray:
    return w["a"] * dot(grad(u), grad(v)) + w["sigma"] * u * v


def eigenvalue(y: np.ndarray) -> float:
    """The inputs belong to the two fields in turn."""
    a = 1 + np.tensordot(y[::2], modes[::2], 1)
    sigma = ABSORPTION * (1 + np.tensordot(y[1::2], modes[1::2], 1))
    matrix = loss.assemble(basis, a=a, sigma=sigma)[inner][:, inner]
    return eigsh(matrix, 1, fission, sigma=0, v0=np.ones(len(inner)), return_eigenvectors=False)[0]


weights = {"type": "regularity", "model": "affine", "b": {"scale": SCALE, "decay": DECAY}}
rule = api.construct(n=n, dimension=dimension, weights=weights)
design = {"generator": rule, "n": n, "dimension": dimension, "seed": 1, "replications": 8}
design |= {"transform": "tent", "lower": -0.5, "upper": 0.5}
compare(api, "The mean of the smallest eigenvalue", row_by_row(eigenvalue), design)
