"""A plane wave scattered by a random medium, on an interlaced polynomial lattice rule.

The scattered wave solves −Δu − k²mu = k²(m − 1) exp(ikx₁) in the unit square, and leaves it by
∂u/∂n = iku. The medium m is affine in y_j, uniform on [−½, ½], inside a lens, and 1 outside.
The quantity is the intensity of the whole wave at a receiver behind the lens.
"""

import numpy as np
import skfem
from common import compare, row_by_row, start
from skfem.models import laplace, mass

api, small = start(__doc__)
refinements, dimension, n = (3, 6, 32) if small else (5, 20, 128)

K, SCALE, DECAY, RECEIVER = 8, 0.5, 2.5, np.array([[0.9], [0.5]])
basis = skfem.Basis(skfem.MeshTri().refined(refinements), skfem.ElementTriP1())
x1, x2 = np.asarray(basis.global_coordinates())
lens = np.maximum(0, 1 - ((x1 - 0.5) ** 2 + (x2 - 0.5) ** 2) / 0.35**2) ** 2
j = np.arange(1, dimension + 1)[:, None, None]
modes = SCALE * j**-DECAY * np.sin(np.pi * j * x1) * np.sin(np.pi * j * x2)

vacuum = laplace.assemble(basis) - K**2 * mass.assemble(basis) - 1j * K * mass.assemble(basis.boundary())
contrast = skfem.BilinearForm(lambda u, v, w: K**2 * w["excess"] * u * v)
incident, probe = np.exp(1j * K * basis.doflocs[0]), basis.probes(RECEIVER)


def intensity(y: np.ndarray) -> float:
    scatterer = contrast.assemble(basis, excess=lens * (0.5 + np.tensordot(y, modes, 1)))
    scattered = skfem.solve(vacuum - scatterer, scatterer @ incident)
    return abs(probe @ (incident + scattered))[0] ** 2


weights = {"type": "regularity", "model": "affine", "b": {"scale": SCALE, "decay": DECAY}}
rule = api.construct(kind="polynomial_lattice", n=n, dimension=dimension, interlacing=2, weights=weights)
design = {"generator": rule, "n": n, "dimension": dimension, "seed": 1, "replications": 8}
compare(api, "The mean intensity", row_by_row(intensity), design | {"lower": -0.5, "upper": 0.5})
