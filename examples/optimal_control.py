"""Optimal control under uncertainty.

Four heaters with the powers z warm a plate: −∇·(a∇u) = Σ z_k q_k, with u = 0 on the boundary.
The conductivity a is affine in y_j, uniform on [−½, ½]. The best powers minimise
E‖u − target‖² + α|z|², so they solve (E[G] + α) z = E[g]: one integral with 20 outputs.
"""

import numpy as np
import skfem
from common import at_random, report_gain, start
from scipy.sparse.linalg import splu
from skfem.helpers import dot, grad
from skfem.models import mass

import lowdisc

api, small = start(__doc__)
refinements, dimension, n = (3, 8, 32) if small else (4, 32, 128)

SCALE, DECAY, ALPHA = 0.8, 2, 1e-7
basis = skfem.Basis(skfem.MeshTri().refined(refinements), skfem.ElementTriP1())
inner = basis.complement_dofs(basis.get_dofs())
x1, x2 = np.asarray(basis.global_coordinates())
j = np.arange(1, dimension + 1)[:, None, None]
modes = SCALE * j ** -float(DECAY) * np.sin(np.pi * j * x1) * np.sin(np.pi * j * x2)

p1, p2 = basis.doflocs[:, inner]
gram = mass.assemble(basis)[inner][:, inner]
places = [(c1, c2) for c1 in (0.3, 0.7) for c2 in (0.3, 0.7)]
heaters = gram @ np.column_stack([np.exp(-30 * ((p1 - c1) ** 2 + (p2 - c2) ** 2)) for c1, c2 in places])
target = p1 * np.sin(np.pi * p1) * np.sin(np.pi * p2)
conduction = skfem.BilinearForm(lambda u, v, w: w["a"] * dot(grad(u), grad(v)))


def normal_equations(y: np.ndarray) -> np.ndarray:
    """G and g side by side, from each heater's own temperature."""
    matrix = conduction.assemble(basis, a=1 + np.tensordot(y, modes, 1))[inner][:, inner]
    responses = splu(matrix.tocsc()).solve(heaters)
    return (responses.T @ gram @ np.column_stack([responses, target])).ravel()


def best_powers(means: np.ndarray) -> np.ndarray:
    system = np.reshape(means, (4, 5))
    return np.linalg.solve(system[:, :4] + ALPHA * np.eye(4), system[:, 4])


def control(label: str, design: dict) -> float:
    """Print the best powers, and return their standard error, from the spread of the replications' own."""
    values = np.apply_along_axis(normal_equations, -1, lowdisc.Design(**design).points())
    powers = best_powers(api.integrate(values, design=design).estimate)
    each = np.array([best_powers(replication.mean(axis=0)) for replication in values])
    error = np.sqrt(each.var(axis=0, ddof=1).sum() / len(each))
    print(f"  {label:18} {np.round(powers, 5)} ± {error:.2g}")
    return error


weights = {"type": "regularity", "model": "affine", "b": {"scale": SCALE, "decay": DECAY}}
rule = api.construct(n=n, dimension=dimension, weights=weights)
design = {"generator": rule, "n": n, "dimension": dimension, "seed": 1, "replications": 8}
design |= {"transform": "tent", "lower": -0.5, "upper": 0.5}
print(f"The best powers, from {8 * n:,} solves each:")
report_gain(control("quasi-Monte Carlo", design), control("Monte Carlo", at_random(design)))
