"""The loops of the fast methods: rows of a kernel matrix, their derivatives, and Walsh–Hadamard passes.

A *word* is a uint64 whose low 52 bits are the digits of a coordinate. No array of the design's points
exists: point `tile` · TILE + i is `high[tile] ⊕ low[:, i]`, with ⊕ the sum modulo 1 or the XOR.
For a net, `low` has the `octal` of each row in as many further rows.
Every kernel value is less its constant 1, which keeps its digits when the weights are small.
"""

from typing import Any

import numpy as np

from lowdisc.backend import Array, deposit, formula, kernel, lane, lanes
from lowdisc.backend.bits import first_digit, fraction, length

TILE = 512
DIGITS = 52
MASK = (1 << DIGITS) - 1

# The forms of a one-dimensional factor. Its coefficients c are a row of a table.
BERNOULLI = 0
"""c_0 + c_1 w + … + c_4 w⁴, with w = x (1 − x)."""
MIRRORED = 1
"""That times c_5 + c_6 (x − ½), plus the same at the mirror image with c_7 and c_8."""
WALSH = 2
"""c_0 + c_1 t + c_2 t² + (c_3 + c_4 t) x + (c_5 + c_6 x) β x, where t = 2^−β is x's first digit."""
WALSH_4 = 3
"""c_0 K̃_4."""
SHORT_BERNOULLI = 4
"""`BERNOULLI` with c_3 = c_4 = 0."""
SHORT_WALSH = 5
"""`WALSH` with only c_0, c_1 and c_5."""
COEFFICIENTS = 9

U = np.uint64


@formula
def octal(word: Any) -> Any:
    """The word of Σ x_i 8^−i over the first 17 digits; the rest are below rounding. It commutes with XOR."""
    bits = word >> U(35)
    bits = (bits | bits << U(32)) & U(0x1F00000000FFFF)
    bits = (bits | bits << U(16)) & U(0x1F0000FF0000FF)
    bits = (bits | bits << U(8)) & U(0x100F00F00F00F00F)
    bits = (bits | bits << U(4)) & U(0x10C30C30C30C30C3)
    bits = (bits | bits << U(2)) & U(0x1249249249249249)
    return bits << U(1)


@formula
def _fill(out: Array, row: int, begin: int, count: int, value: float) -> None:
    for i in range(lane(), count, lanes()):
        out[row, U(begin + i)] = value


@formula
def _multiply(
    out: Array,
    row: int,
    begin: int,
    count: int,
    j: int,
    word: Any,
    mirror: Any,
    base: Any,
    low: Array,
    forms: Array,
    table: Array,
) -> None:
    """Multiply 1 + out by 1 + factor j, between the coordinate `word` and the tile that starts at `base`."""
    c0, c1, c2, c3, c4 = table[j, 0], table[j, 1], table[j, 2], table[j, 3], table[j, 4]
    c5, c6, c7, c8 = table[j, 5], table[j, 6], table[j, 7], table[j, 8]
    if forms[j] == SHORT_BERNOULLI:
        for i in range(lane(), count, lanes()):
            e = fraction((word - base - low[j, U(i)]) & U(MASK)) - 0.5
            w = 0.25 - e * e
            out[row, U(begin + i)] += (c0 + w * (c1 + w * c2)) * (1 + out[row, U(begin + i)])
    elif forms[j] == SHORT_WALSH:
        for i in range(lane(), count, lanes()):
            x = fraction(word ^ base ^ low[j, U(i)])
            beta, t = first_digit(x)
            out[row, U(begin + i)] += (c0 + c1 * t + c5 * x * beta) * (1 + out[row, U(begin + i)])
    elif forms[j] == BERNOULLI:
        for i in range(lane(), count, lanes()):
            e = fraction((word - base - low[j, U(i)]) & U(MASK)) - 0.5
            w = 0.25 - e * e
            g = c0 + w * (c1 + w * (c2 + w * (c3 + w * c4)))
            out[row, U(begin + i)] += g * (1 + out[row, U(begin + i)])
    elif forms[j] == MIRRORED:
        for i in range(lane(), count, lanes()):
            e = fraction((word - base - low[j, U(i)]) & U(MASK)) - 0.5
            w = 0.25 - e * e
            g = (c5 + c6 * e) * (c0 + w * (c1 + w * (c2 + w * (c3 + w * c4))))
            e = fraction((mirror - base - low[j, U(i)]) & U(MASK)) - 0.5
            w = 0.25 - e * e
            g += (c7 + c8 * e) * (c0 + w * (c1 + w * (c2 + w * (c3 + w * c4))))
            out[row, U(begin + i)] += g * (1 + out[row, U(begin + i)])
    elif forms[j] == WALSH:
        for i in range(lane(), count, lanes()):
            x = fraction(word ^ base ^ low[j, U(i)])
            beta, t = first_digit(x)
            g = c0 + t * (c1 + c2 * t) + x * (c3 + c4 * t + beta * (c5 + c6 * x))
            out[row, U(begin + i)] += g * (1 + out[row, U(begin + i)])
    else:
        spread, below = octal(word ^ base), len(table) + j
        for i in range(lane(), count, lanes()):
            x, y = fraction(word ^ base ^ low[j, U(i)]), fraction(spread ^ low[below, U(i)])
            beta, t = first_digit(x)
            g = x * (x * (5 - 5 * t - (2 / 3) * beta * x) - (43 / 9) * (1 - t * t))
            g = c0 * (g + 407 / 294 - (701 / 294) * t * t * t - beta * y * (1 / 3))
            out[row, U(begin + i)] += g * (1 + out[row, U(begin + i)])


@kernel(reorder=True)
def product_rows(
    first: int,
    last: int,
    out: Array,
    size: int,
    words: Array,
    mirrors: Array,
    high: Array,
    low: Array,
    forms: Array,
    table: Array,
    apart: int,
) -> None:
    """Π (1 + g_j) − 1 between each row of `words` and the first `size` points. An item is one tile.

    If `apart` is 1, each g_j has rows of its own.
    """
    for item in range(first, last):
        tile, row = item // len(words), item % len(words)
        begin = tile * TILE
        count = min(TILE, size - begin)
        for j in range(len(table)):
            to = row + apart * j * len(words)
            if j == 0 or apart == 1:
                _fill(out, to, begin, count, 0.0)
            _multiply(
                out, to, begin, count, j, words[row, j], mirrors[row, j], high[tile, j], low, forms, table
            )


@kernel(reorder=True)
def order_rows(
    first: int,
    last: int,
    out: Array,
    size: int,
    words: Array,
    mirrors: Array,
    high: Array,
    low: Array,
    forms: Array,
    table: Array,
    gamma: Array,
    ratios: Array,
    scratch: Array,
    shares: int,
) -> None:
    """As `product_rows` for SPOD weights, where `ratios[ℓ, ν − 1]` is Γ_(ℓ+ν)/Γ_ℓ. An item is a share."""
    orders, degree = len(ratios), length(gamma.shape[1])
    for share in range(first, last):
        own = share * (orders + 1)  # Rows own + ℓ hold the terms of order ℓ, and the next one the factor.
        for item in range(share, (size + TILE - 1) // TILE * len(words), shares):
            tile, row = item // len(words), item % len(words)
            count = min(TILE, size - tile * TILE)
            for ell in range(orders):
                _fill(scratch, own + ell, 0, count, np.float64(ell == 0))
            for j in range(len(table)):
                g = own + orders
                _fill(scratch, g, 0, count, 0.0)
                _multiply(
                    scratch, g, 0, count, j, words[row, j], mirrors[row, j], high[tile, j], low, forms, table
                )
                top = min(orders - 1, (j + 1) * degree)
                for down in range(top):
                    order = top - down
                    for nu in range(min(degree, order)):
                        weight, source = gamma[j, nu] * ratios[order - nu - 1, nu], own + order - nu - 1
                        for i in range(lane(), count, lanes()):
                            scratch[own + order, U(i)] += weight * scratch[g, U(i)] * scratch[source, U(i)]
            _fill(out, row, tile * TILE, count, 0.0)
            for ell in range(orders - 1):
                for i in range(lane(), count, lanes()):
                    out[row, U(tile * TILE + i)] += scratch[own + ell + 1, U(i)]


@kernel(reorder=True)
def weight_slopes(
    first: int,
    last: int,
    totals: Array,
    weights: Array,
    high: Array,
    low: Array,
    forms: Array,
    table: Array,
    scratch: Array,
    shares: int,
) -> None:
    """Σ_i weights_i g_j Π_(l≠j) (1 + g_l) along the first row, for each share and j. A factor may be 0."""
    dimension, size = len(table), len(weights)
    for share in range(first, last):
        # Rows own + 2j hold the weights times the factors before j, and the rows after them g_j.
        own = share * (2 * dimension + 1)
        rest = own + 2 * dimension
        for tile in range(share, (size + TILE - 1) // TILE, shares):
            count = min(TILE, size - tile * TILE)
            for i in range(lane(), count, lanes()):
                scratch[own, U(i)] = weights[U(tile * TILE + i)]
            for j in range(dimension):
                g = own + 2 * j + 1
                _fill(scratch, g, 0, count, 0.0)
                _multiply(scratch, g, 0, count, j, U(0), U(0), high[tile, j], low, forms, table)
                for i in range(lane(), count, lanes()):
                    scratch[g + 1, U(i)] = scratch[g - 1, U(i)] * (1 + scratch[g, U(i)])
            _fill(scratch, rest, 0, count, 1.0)
            for down in range(dimension):
                g, total = rest - 2 * down - 1, np.float64(0)
                for i in range(lane(), count, lanes()):
                    part = scratch[g, U(i)] * scratch[rest, U(i)]
                    total += part * scratch[g - 1, U(i)]
                    scratch[rest, U(i)] += part
                deposit(totals, (share + 1) * dimension - down - 1, total)


@kernel
def times_others(first: int, last: int, out: Array, factors: Array, others: Array) -> None:
    """Multiply each row j of `out` by Π_(l≠j) (1 + factors[l]), with no division. An item is a column."""
    count = length(len(out))
    for back in range(2):
        for i in range(first + lane(), last, lanes()):
            others[U(i)] = 1
        for step in range(count):
            j = step + back * (count - 1 - 2 * step)
            for i in range(first + lane(), last, lanes()):
                out[j, U(i)] *= others[U(i)]
                others[U(i)] *= 1 + factors[j, U(i)]


@kernel
def hadamard_pass(
    first: int, last: int, out: Array, source: Array, tiles: int, part: int, radix: int
) -> None:
    """Transform the first one or two digits of each row's index, and make them the last.

    A row has `radix` · `part` entries, and an item is one of its `tiles`.
    """
    for item in range(first, last):
        row, begin = item // tiles, item % tiles * TILE
        count, at = min(TILE, part - begin), row * radix * part + begin
        to = row * radix * part + radix * begin
        if radix == 4:
            for i in range(lane(), count, lanes()):
                a, b = source[U(at + i)], source[U(at + part + i)]
                c, d = source[U(at + 2 * part + i)], source[U(at + 3 * part + i)]
                out[U(to + 4 * i)] = (a + b) + (c + d)
                out[U(to + 4 * i + 1)] = (a - b) + (c - d)
                out[U(to + 4 * i + 2)] = (a + b) - (c + d)
                out[U(to + 4 * i + 3)] = (a - b) - (c - d)
        else:
            for i in range(lane(), count, lanes()):
                a, b = source[U(at + i)], source[U(at + part + i)]
                out[U(to + 2 * i)] = a + b
                out[U(to + 2 * i + 1)] = a - b
