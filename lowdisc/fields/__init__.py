"""Random fields with a given covariance, as sums Σ √λ_j φ_j(x) ξ_j of modes in order of importance.

`karhunen_loeve` finds the modes on any points, and `circulant` on a regular grid. `field` makes a model's
coefficient and its b_j of either, and `build` is the public call. Only `build` loads Numba.
"""
