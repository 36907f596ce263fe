"""Kernels and posteriors written from their definitions, with dense matrices."""

from itertools import combinations, product
from math import factorial, prod

import numpy as np
from scipy.special import bernoulli, comb, eval_legendre

import lowdisc
from lowdisc.generators import Lattice, PolynomialLattice, builtin
from lowdisc.points.design import Design
from lowdisc.points.generate import points
from lowdisc.points.point_set import PointSet

BIG = Lattice(n=1 << 20, n_min=1, dimension=6, z=(1, 182667, 469891, 498753, 110745, 446247))

DESIGNS = {
    "lattice": {"generator": BIG, "n": 64, "seed": 1},
    "gray lattice": {"generator": BIG, "n": 32, "seed": 2, "order": "gray"},
    "prime lattice": {"generator": Lattice(n=67, dimension=3, z=(1, 18, 26)), "seed": 3},
    "even lattice": {"generator": Lattice(n=70, dimension=3, z=(1, 29, 11))},
    "tent": {"generator": BIG, "n": 64, "seed": 4, "transform": "tent"},
    "unshifted tent": {"generator": BIG, "n": 64, "transform": "tent"},
    "net": {"generator": "sobol", "n": 64, "seed": 5},
    "gray net": {"generator": "sobol", "n": 32, "seed": 6, "order": "gray", "randomize": "digital_shift"},
    "interlaced net": {"generator": "sobol", "n": 64, "seed": 7, "interlacing": 2},
    "polynomial lattice": {"generator": PolynomialLattice(n=64, dimension=3, modulus=67, z=(1, 41, 54))},
}


def fit(method="gp", **fields):
    """`lowdisc.fit`, where `gp` means the fast family."""
    return lowdisc.fit(method=method, **({"family": "fast"} if method == "gp" else {}), **fields)


def design_of(name, **changes):
    return DESIGNS[name] | {"dimension": 3} | changes


def points_of(design):
    return points(design["generator"], **{k: v for k, v in design.items() if k != "generator"})


def legendre(trend):
    def basis(x):
        degrees = trend.terms.entries
        return (eval_legendre(degrees, 2 * x[:, trend.terms.dimensions] - 1) * np.sqrt(2 * degrees + 1)).prod(
            -1
        )

    return basis


def point_set(design, backend):
    generator = builtin("sobol") if design["generator"] == "sobol" else design["generator"]
    return PointSet(generator, Design(**design | {"generator": ""}), backend)


def smooth(x):
    return np.exp(x[:, 0] * x[:, 1]) + np.sin(3 * x[:, -1]) + 2


def omega(alpha, x):
    numbers = bernoulli(2 * alpha)
    polynomial = sum(
        comb(2 * alpha, k) * numbers[k] * (x % 1) ** (2 * alpha - k) for k in range(2 * alpha + 1)
    )
    return (-1) ** (alpha + 1) * (2 * np.pi) ** (2 * alpha) / factorial(2 * alpha) * polynomial


def walsh(alpha, left, right):
    word = (left * 2.0**52).astype(np.int64) ^ (right * 2.0**52).astype(np.int64)
    x = word * 2.0**-52
    beta = np.where(word > 0, 1 - np.frexp(x)[1], 0)
    t = np.where(word > 0, 2.0**-beta, 0)
    if alpha < 3:
        return 1 - 3 * t if alpha == 1 else -1 - beta * x + 2.5 * (1 - t)
    if alpha == 3:
        return -1 + beta * x**2 - 5 * (1 - t) * x + 43 / 18 * (1 - t**2)
    octal = sum((word >> 52 - i & 1) * 8.0**-i for i in range(1, 30))
    cubic = -2 / 3 * beta * x**3 + 5 * (1 - t) * x**2 - 43 / 9 * (1 - t**2) * x
    return -1 + cubic + 701 / 294 * (1 - t**3) - beta / 3 * octal


def factors(lattice, alphas, left, right):
    pairs = [(alpha, left[:, j, None], right[None, :, j]) for j, alpha in enumerate(alphas)]
    return [omega(alpha, a - b) if lattice else walsh(alpha, a, b) for alpha, a, b in pairs]


def subsets(dimension):
    return [u for size in range(dimension + 1) for u in combinations(range(dimension), size)]


def spod(gamma, order):
    """γ_u as a function of u."""
    order = [1, *order, *[0] * 20]
    return lambda u: sum(
        order[sum(nu) + len(u)] * prod(gamma[j][k] for j, k in zip(u, nu, strict=True))
        for nu in product(*(range(len(gamma[j])) for j in u))
    )


class Process:
    """A Gaussian process on a design. A tent design's lives on the torus, and is seen through the fold."""

    def __init__(self, design, alphas, weight, scale=1.0, nugget=0.0, mean=0.0, basis=None):
        self.lattice = isinstance(design["generator"], Lattice)
        self.folded = self.lattice and "transform" in design
        self.alphas, self.weight, self.scale, self.nugget, self.mean = (
            alphas,
            weight,
            scale,
            nugget,
            mean or 0,
        )
        self.x = points_of(design)
        self.nodes = points_of(design | {"transform": None}) if self.folded else self.x
        self.gram = self.kernel(self.nodes, self.nodes) + nugget * np.eye(len(self.x))
        self.basis = lambda x: np.hstack(
            [np.ones((len(x), int(mean is None))), basis(x) if basis else x[:, :0]]
        )

    def kernel(self, left, right):
        parts = factors(self.lattice, self.alphas, left, right)
        return self.scale * sum(self.weight(u) * prod(parts[j] for j in u) for u in subsets(len(parts)))

    def preimages(self, x):
        flips = product((1, -1), repeat=x.shape[1])
        return [x / 2 * np.array(flip) for flip in flips] if self.folded else [x]

    def posterior(self, y, x, keep=slice(None)):
        """The mean and the covariance at x, from the points `keep`."""
        images = self.preimages(x)
        rows = np.mean([self.kernel(image, self.nodes[keep]) for image in images], axis=0)
        prior = np.mean([self.kernel(images[0], image) for image in images], axis=0)
        basis = self.basis(self.x)[keep]
        system = np.block([[self.gram[keep][:, keep], basis], [basis.T, np.zeros((basis.shape[1],) * 2)]])
        sides = np.hstack([rows, self.basis(x)])
        weights = np.linalg.solve(system, sides.T).T
        return self.mean + weights[:, : len(basis)] @ (y[keep] - self.mean), prior - weights @ sides.T

    def integral(self, y, keep=slice(None)):
        """The posterior mean and variance of the integral."""
        basis = self.basis(self.x)[keep]
        system = np.block([[self.gram[keep][:, keep], basis], [basis.T, np.zeros((basis.shape[1],) * 2)]])
        side = np.concatenate([np.full(len(basis), self.scale), self.basis(self.x[:1])[0] == 1])
        weights = np.linalg.solve(system, side)
        return self.mean + weights[: len(basis)] @ (y[keep] - self.mean), self.scale - weights @ side

    def loo_residuals(self, y, rows=slice(None)):
        """Each of these points is left out together with any other in the same place, and any NaN."""
        x = self.x[rows]
        others = [np.flatnonzero((abs(self.x - point).max(axis=1) > 1e-12) & ~np.isnan(y)) for point in x]
        return y[rows] - [
            self.posterior(y, point[None], keep)[0][0] for point, keep in zip(x, others, strict=True)
        ]
