"""The quality of a point set by definition: sums over its points, counts in boxes, and short vectors."""

from fractions import Fraction
from functools import reduce
from itertools import combinations, product
from math import gcd, log, prod
from operator import xor

import numpy as np

from lowdisc import DigitalNet, Lattice
from lowdisc.generators.primes import precisions
from tests.construction.oracle import subset_weight, subsets

HERMITE = {1: 1, 2: (4 / 3) ** (1 / 2), 3: 2 ** (1 / 3), 4: 2 ** (1 / 2), 5: 8 ** (1 / 5)}


def random_net(seed, digits, dimension, bits=None):
    """Some of its matrices are singular."""
    bits = bits or digits
    matrices = np.random.default_rng(seed).integers(1 << bits, size=(dimension, digits)).tolist()
    return DigitalNet(n=1 << digits, dimension=dimension, bits=bits, matrices=matrices)


def random_lattice(seed, n, dimension):
    units = [z for z in range(1, n) if gcd(z, n) == 1]
    return Lattice(n=n, dimension=dimension, z=np.random.default_rng(seed).choice(units, dimension).tolist())


def net_points(net, n=None, count=None):
    """For each matrix, its coordinate of every point, as a fraction."""
    n = n or net.n
    matrices = net.columns(count or net.dimension * net.matrices_per_coordinate, n).T.tolist()
    return [
        [
            Fraction(reduce(xor, (word for c, word in enumerate(columns) if i >> c & 1), 0), 1 << 64)
            for i in range(n)
        ]
        for columns in matrices
    ]


def walsh(x, order):
    """φ_order(x) of docs/mathematics.md."""
    place = next(place for place in range(1, 65) if x * 2**place >= 1) if x else None
    return (1 - (2**order - 1) * (Fraction(1, 2 ** ((order - 1) * place)) if x else 0)) / Fraction(
        2**order - 2
    )


def net_kernels(points, interlacing=1):
    """ω at every point, for each coordinate."""
    if interlacing == 1:
        return [[walsh(x, 2) / 3 for x in column] for column in points]
    blocks = [points[j : j + interlacing] for j in range(0, len(points), interlacing)]
    return [
        [prod(1 + walsh(x, interlacing) for x in xs) - 1 for xs in zip(*block, strict=True)]
        for block in blocks
    ]


def prime_net_points(net, n, dimension):
    """As `net_points`, in any prime base."""
    base = int(net.bases(dimension)[0])
    count, held = round(log(n, base)), int(precisions(base))
    indices = np.arange(n)[:, None] // base ** np.arange(count) % base
    places = base ** np.arange(held)[::-1]
    return [
        [Fraction(int(x), base**held) for x in indices @ (columns[:, None] // places % base) % base @ places]
        for columns in net.columns(net.bases(dimension), count)
    ]


def shifted_kernel(x, base):
    """The Sobolev kernel at two points whose digits differ by those of x, averaged over digital shifts.

    The kernel is B_2(|s − t|) / 2 + (s − ½)(t − ½). Its mean is 1/6 − E|s − t| / 2, and the first digits that
    differ decide the order of s and t.
    """
    if x == 0:
        return Fraction(1, 6)
    place = next(place for place in range(1, 53) if x * base**place >= 1)
    digit = int(x * base**place)
    distance = Fraction(
        sum(abs((shift + digit) % base - shift) for shift in range(base)), base ** (place + 1)
    )
    return Fraction(1, 6) - distance / 2


def lattice_kernels(n, z):
    """B_2, the kernel of the Sobolev space."""
    return [[(x := Fraction(k * one % n, n)) ** 2 - x + Fraction(1, 6) for k in range(n)] for one in z]


def weight(weights, u):
    if weights["type"] != "projections":
        return subset_weight(weights, u)
    listed = {tuple(sorted(one["coordinates"])): one["weight"] for one in weights["projections"]}
    own = Fraction(listed.get(tuple(j + 1 for j in u), 0))
    return own + (subset_weight(weights["base"], u) if "base" in weights else 0)


def term(kernels, u, constant=0):
    rows = zip(*(kernels[j] for j in u), strict=True)
    return sum(prod(one + constant for one in row) for row in rows) / len(kernels[0]) - constant ** len(u)


def squared_error(kernels, weights, anchor=None):
    constant = 0 if anchor is None else Fraction(anchor) ** 2 - Fraction(anchor) + Fraction(1, 3)
    weighted = ((weight(weights, u), u) for u in subsets(range(len(kernels)))[1:])
    return float(sum(gamma * term(kernels, u, constant) for gamma, u in weighted if gamma))


def t_value(points, base=2):
    """The least t for which every elementary box of volume base^(t − m) holds base^t points."""
    digits = round(log(len(points[0]), base))
    cells = np.array([[int(x * base**digits) for x in column] for column in points])

    def fair(split, t):
        boxes = 0
        for column, q in zip(cells, split, strict=True):
            boxes = boxes * base**q + column // base ** (digits - q)
        return (np.bincount(boxes, minlength=base ** (digits - t)) == base**t).all()

    for t in range(digits + 1):
        splits = (
            split for split in product(range(digits - t + 1), repeat=len(cells)) if sum(split) == digits - t
        )
        if all(fair(split, t) for split in splits):
            return t
    raise AssertionError


def spectral_value(n, z):
    """The longest that a shortest dual vector can be, over the length of this lattice's."""
    longest = HERMITE[len(z)] ** 0.5 * n ** (1 / len(z))
    reach = np.arange(-int(longest + 1e-9), int(longest + 1e-9) + 1)
    vectors = np.stack(np.meshgrid(*[reach] * len(z)), -1).reshape(-1, len(z))
    dual = vectors[(vectors @ np.array(z) % n == 0) & vectors.any(axis=1)]
    return longest / np.linalg.norm(dual, axis=1).min()


def projections(dimension, orders):
    return [u for size in orders for u in combinations(range(dimension), size)]
