"""A kernel expansion with product weights as an ONNX graph. It follows the formulas of `loops`."""

import numpy as np
from onnx import TensorProto

from lowdisc.surrogates.common.onnx_graph import Graph, Tensor
from lowdisc.surrogates.common.polynomials import of_some, recurrence
from lowdisc.surrogates.spectral.expansion import KernelExpansion
from lowdisc.surrogates.spectral.groups import PointGroup, Words
from lowdisc.surrogates.spectral.kernel import InvariantKernel
from lowdisc.surrogates.spectral.loops import DIGITS, MASK, TILE
from lowdisc.surrogates.spectral.trend import Trend

_OCTAL_DIGITS = 17


def expansion_graph(model: KernelExpansion, graph: Graph) -> Tensor:
    """The mean at `graph.x`. Points are taken one at a time, each in memory of about dimension × n."""
    kernel, coefficients = model.kernel, graph.constant(model.arrays["coefficients"].T)
    factors = _lattice_factors if model.group.kind == "lattice" else _net_factors

    def at_point(unit: Tensor) -> Tensor:
        row = _product_less_one(factors(kernel, unit.reshape(-1, 1)), model.group.dimension)
        return (row @ coefficients).reshape(-1)

    mean = graph.each_row(graph.unit(model.domain), at_point) + model.arrays["constant"]
    if model.trend is None:
        return mean
    return (
        mean + _trend_terms(model.trend, graph.standard(model.domain)) @ model.arrays["trend_coefficients"].T
    )


def _trend_terms(trend: Trend, y: Tensor) -> Tensor:
    dimensions, degrees = trend.terms
    used, places = np.unique(dimensions, return_inverse=True)
    y, b = y.take(used, axis=1), recurrence(of_some(trend.measure, used.tolist()), int(degrees.max()))
    table = [y * 0 + 1, y / b[0]]
    for k in range(1, len(b)):
        table.append((y * table[k] - table[k - 1] * b[k - 1]) / b[k])
    return y.graph.apply("Concat", *table, axis=1).take(degrees * len(used) + places, axis=1).prod(axis=2)


def _product_less_one(factors: Tensor, count: int) -> Tensor:
    """Π (1 + g) − 1 over the `count` rows g, pair by pair, in a form that keeps the digits of small ones."""
    while count > 1:
        left, right = (factors.take(np.arange(first, count - count % 2, 2), axis=0) for first in (0, 1))
        odd = [factors.take([count - 1], axis=0)] if count % 2 else []
        factors = factors.graph.apply("Concat", left + right * (1 + left), *odd, axis=0)
        count = -(-count // 2)
    return factors


def _tables(group: PointGroup) -> tuple[Words, Words]:
    """Words of shapes (dimension, tiles, 1) and (dimension, 1, TILE), whose sums are the design's points."""
    high = group.add(group.words(np.arange(0, group.n, TILE)), group.shift)
    return high.T[:, :, None], group.words(np.arange(min(TILE, group.n))).T[:, None, :]


def _fraction(words: Tensor, n: int) -> Tensor:
    """Words (dimension, tiles, TILE) as numbers (dimension, n) in [0, 1)."""
    graph = words.graph
    rows = graph.apply("Slice", words.reshape(0, -1), *(graph.integers([one]) for one in (0, n, 1)))
    return graph.apply("Cast", rows, to=TensorProto.DOUBLE) * 2.0**-DIGITS


def _words(whole: Tensor) -> Tensor:
    return whole.graph.apply("Cast", whole, to=TensorProto.INT64).reshape(-1, 1, 1)


def _lattice_factors(kernel: InvariantKernel, unit: Tensor) -> Tensor:
    graph, group, c = unit.graph, kernel.group, kernel.table.T[:, :, None]
    high, low = map(graph.integers, _tables(group))
    word = _words(graph.apply("Round", unit * 2.0 ** (DIGITS - group.folded)))

    def bernoulli(word: Tensor) -> Tensor:
        x = _fraction(graph.apply("BitwiseAnd", word - high - low, graph.integers(MASK)), group.n)
        w = x * (1 - x)
        factors: Tensor = (((w * c[4] + c[3]) * w + c[2]) * w + c[1]) * w + c[0]
        return factors

    return (bernoulli(word) + bernoulli(-word)) * 0.5 if group.folded else bernoulli(word)


def _net_factors(kernel: InvariantKernel, unit: Tensor) -> Tensor:
    graph, fourth = unit.graph, (kernel.alpha == 4)[:, None]
    whole = graph.apply("Floor", unit * 2.0**DIGITS).clip(0, MASK)
    high, low = map(graph.integers, _tables(kernel.group))

    def difference(word: Tensor, high: Tensor, low: Tensor) -> Tensor:
        return _fraction(
            graph.apply("BitwiseXor", graph.apply("BitwiseXor", word, high), low), kernel.group.n
        )

    x = difference(_words(whole), high, low)
    beta, t = _first_digit(x)
    c = (kernel.table * ~fourth).T[:, :, None]
    factors: Tensor = t * (t * c[2] + c[1]) + x * (t * c[4] + c[3] + beta * (x * c[6] + c[5])) + c[0]
    if not fourth.any():
        return factors
    y = difference(*(_octal(words) for words in (_words(whole), high, low)))
    g = x * (x * (5 - 5 * t - (2 / 3) * beta * x) - (43 / 9) * (1 - t * t))
    g += 407 / 294 - (701 / 294) * t * t * t - beta * y / 3
    return factors + g * graph.constant(kernel.table[:, :1] * fourth)


def _first_digit(x: Tensor) -> tuple[Tensor, Tensor]:
    """β and t = 2^−β for the first binary digit of x that is 1; t = 0 for x = 0."""
    graph = x.graph
    # A rounded logarithm is β or β − 1, and an exact comparison tells which.
    nearest = graph.apply("Round", graph.apply("Log", x.clip(2.0**-DIGITS, 1)) / -np.log(2))
    places = graph.apply("Cast", nearest, to=TensorProto.INT64)
    power = graph.apply("Gather", 2.0 ** -np.arange(DIGITS + 1), places)
    above = graph.apply("Cast", graph.apply("Greater", power, x), to=TensorProto.DOUBLE)
    return nearest + above, power * (1 - above * 0.5) * graph.apply("Sign", x)


def _octal(words: Tensor) -> Tensor:
    """`loops.octal`, for words with three axes."""
    graph, digits = words.graph, np.arange(1, _OCTAL_DIGITS + 1)
    shifted = words.reshape(0, 0, 0, 1) / graph.integers(1 << DIGITS - digits)
    bits = graph.apply("BitwiseAnd", shifted, graph.integers(1))
    return (bits * graph.integers(1 << DIGITS - 3 * digits)).sum(axis=3)
