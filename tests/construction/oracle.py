"""The criteria and the tie rule from their definitions: sums over subsets, in exact rational arithmetic.

Only π is rounded, which changes each weight by a relative 1e-16.
"""

from fractions import Fraction
from functools import cache
from itertools import combinations, product
from math import factorial, gcd, pi, prod

import mpmath
import numpy as np

from lowdisc.construction.build import construct, evaluate
from lowdisc.spaces.requests import EvaluateRequest, GeneratorRequest

TIE = Fraction(1, 10**9)


def build(backend=None, base=None, **fields):
    return construct(GeneratorRequest(**fields, device=backend.name if backend else "cpu"), base)


def assess(generator, backend=None, **fields):
    return evaluate(generator, EvaluateRequest(**fields, device=backend.name if backend else "cpu"))


def power_law(decay, scale=1):
    return {"type": "product", "gamma": {"scale": scale, "decay": decay}}


def subsets(indices):
    indices = list(indices)
    return [u for size in range(len(indices) + 1) for u in combinations(indices, size)]


def subset_weight(weights, u):
    """γ_u, for weights given as lists."""
    order = [1, *weights["order"]] if "order" in weights else [1] * (len(u) + 1)
    gamma = weights.get("gamma", [1] * (max(u, default=0) + 1))
    rows = [gamma[j] if weights["type"] == "spod" else [gamma[j]] for j in u]
    return sum(
        Fraction(order[sum(nu)]) * prod(Fraction(row[v - 1]) for row, v in zip(rows, nu, strict=True))
        for nu in product(*(range(1, len(row) + 1) for row in rows))
        if sum(nu) < len(order)
    )


def bernoulli(m):
    return Fraction(*map(int, mpmath.bernfrac(m)))


class Rule:
    """A kernel ω = scale · table, in whole numbers, on the residues of an n-point rule."""

    def __init__(self, n, table, scale):
        self.n, self.table, self.scale = n, np.array(table, object), scale

    def column(self, z):
        return self.table[self.residues(z)]

    def mean(self, columns):
        """The mean over the points of the product of some kernel columns."""
        return self.scale ** len(columns) * Fraction(
            int(np.sum(prod(columns, start=np.ones(self.n, object)))), self.n
        )


class LatticeRule(Rule):
    def __init__(self, n, space="korobov", alpha=1):
        m = 2 * alpha
        terms = [factorial(m) // factorial(i) // factorial(m - i) * bernoulli(i) for i in range(m + 1)]
        k = np.arange(n).astype(object)
        table = sum(int(210 * term) * n**i * k ** (m - i) for i, term in enumerate(terms))
        scale = 1 if space == "sobolev" else (-1) ** (alpha + 1) * (2 * pi) ** m / factorial(m)
        super().__init__(n, table, Fraction(scale) / (210 * n**m))
        self.square_integral = (
            Fraction(scale) ** 2 * abs(bernoulli(2 * m)) * factorial(m) ** 2 / factorial(2 * m)
        )
        self.candidates = [z for z in range(1, n // 2 + 1) if gcd(z, n) == 1]

    def residues(self, z):
        return np.arange(self.n) * z % self.n


class PolynomialRule(Rule):
    def __init__(self, modulus, order, scale=1):
        self.modulus, self.degree = modulus, modulus.bit_length() - 1
        n = 1 << self.degree
        places = [self.degree + 1 - self.digits(residue).bit_length() for residue in range(1, n)]
        one = n ** (order - 1)
        table = [one] + [one - (2**order - 1) * (one >> (order - 1) * place) for place in places]
        super().__init__(n, table, Fraction(scale) / (one * (2**order - 2)))
        self.candidates = list(range(1, n))

    def divide(self, numerator):
        quotient = 0
        while (shift := numerator.bit_length() - 1 - self.degree) >= 0:
            numerator, quotient = numerator ^ self.modulus << shift, quotient | 1 << shift
        return quotient, numerator

    def digits(self, residue):
        return self.divide(residue << self.degree)[0]

    def residues(self, z):
        residues = [0]
        for bit in range(self.degree):
            residues += [residue ^ self.divide(z << bit)[1] for residue in residues]
        return np.array(residues)


def increment(rule, weights, z, interlacing=1):
    """What the last of the components `z` adds to the integration criterion."""
    columns = [rule.column(component) for component in z]
    return sum(
        subset_weight(weights, sorted({i // interlacing for i in (*u, len(z) - 1)}))
        * rule.mean([columns[i] for i in (*u, -1)])
        for u in subsets(range(len(z) - 1))
    )


def integration(rule, weights, z, interlacing=1):
    return sum(increment(rule, weights, z[:d], interlacing) for d in range(1, len(z) + 1))


def approximation(rule, weights, z, dimension):
    """The rule's mean of K², with the coordinates after z integrated out, less the integral of K²."""
    columns = [rule.column(component) for component in z]
    mean = cache(lambda indices: rule.mean([columns[i] for i in indices]))
    weight = cache(lambda u: subset_weight(weights, u))
    total = sum(
        rule.square_integral ** len(w) * weight(u + w) * weight(v + w) * mean(tuple(sorted(u + v)))
        for w in subsets(range(len(z), dimension))
        for u, v in product(subsets(range(len(z))), repeat=2)
    )
    return total - sum(weight(u) ** 2 * rule.square_integral ** len(u) for u in subsets(range(dimension)))


def exhaustive(candidates, steps, cost, distinct=False):
    """CBC with the tie rule, where `cost(z)` is what the last component of z adds."""
    z = [1]
    while len(z) < steps:
        allowed = [c for c in candidates if not (distinct and c in z)] or candidates
        costs = {c: cost([*z, c]) for c in allowed}
        least = min(costs.values())
        z.append(min(c for c in allowed if costs[c] <= least * (1 + TIE)))
    return tuple(z)
