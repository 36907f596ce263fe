"""docs/points.md in plain Python integers and fractions: what the fast code must reproduce bit for bit."""

from fractions import Fraction

import numpy as np

M32, M64 = 2**32 - 1, 2**64 - 1
SHIFT, DIGITAL_SHIFT, LMS, OWEN, IID = range(5)


def philox(counter, key):
    (c0, c1, c2, c3), (k0, k1) = counter, key
    for _ in range(10):
        a, b = 0xD2511F53 * c0, 0xCD9E8D57 * c2
        c0, c1, c2, c3 = b >> 32 ^ c1 ^ k0, b & M32, a >> 32 ^ c3 ^ k1, a & M32
        k0, k1 = k0 + 0x9E3779B9 & M32, k1 + 0xBB67AE85 & M32
    return c0, c1, c2, c3


def word(seed, r, j, purpose, t):
    x = philox((t // 2 & M32, t // 2 >> 32, j + 2**24 * purpose, r), (seed & M32, seed >> 32))
    return x[2 * (t % 2)] + 2**32 * x[2 * (t % 2) + 1]


def open_unit(w):
    return Fraction(w >> 11 | 1, 2**53)


def reverse(x, bits):
    return int(f"{x:0{bits}b}"[::-1], 2)


def lattice_coordinate(generator, design, r, i, j):
    n = design.n
    index = i ^ i >> 1 if design.order == "gray" else i
    k = index if design.order == "linear" else reverse(index, n.bit_length() - 1)
    t = k * generator.z[j] % n / n
    if design.seed is None:
        return (t + design.shift[j]) % 1 if design.shift else t
    return (Fraction(round(Fraction(t) * 2**52), 2**52) + open_unit(word(design.seed, r, j, SHIFT, 0))) % 1


def polynomial_word(i, q, modulus):
    """The first m digits of (i q mod P)/P."""
    m = modulus.bit_length() - 1
    rest = 0
    for bit in range(i.bit_length()):
        rest ^= (i >> bit & 1) * q << bit
    rest, quotient = rest << m, 0
    while rest.bit_length() > m:
        quotient |= 1 << rest.bit_length() - 1 - m
        rest ^= modulus << rest.bit_length() - 1 - m
    return quotient % 2**m << 64 - m


def net_word(generator, design, r, i, j):
    """Coordinate j before interlacing."""
    index = i ^ i >> 1 if design.order == "gray" else i
    w = 0
    if generator.kind == "polynomial_lattice":
        w = polynomial_word(index, generator.z[j], generator.modulus)
    else:
        for c in range(index.bit_length()):
            w ^= (index >> c & 1) * generator.matrices[j][c] << 64 - generator.bits
    if design.randomize == "lms":
        digits, w = [t for t in range(64) if w >> 63 - t & 1], 0
        for t in digits:
            w ^= (word(design.seed, r, j, LMS, t) | 2**63) >> t
    if design.randomize == "owen":
        k = [word(design.seed, r, j, OWEN, t) for t in range(6)]
        x = reverse(w, 64) * (k[0] | 1) + k[1]
        y = x ^ 2 * (x ^ k[2]) * (x ^ k[3])
        w = reverse(y + 2 * (y ^ k[4]) * (x ^ k[5]) & M64, 64)
    return w


def net_coordinate(generator, design, r, i, j):
    factor = design.interlacing
    parts = [f"{net_word(generator, design, r, i, j * factor + a):064b}" for a in range(factor)]
    w = int("".join(map("".join, zip(*parts, strict=True)))[:64], 2)
    if design.randomize in ("lms", "digital_shift"):
        w ^= word(design.seed, r, j, DIGITAL_SHIFT, 0)
    return Fraction(w >> 11, 2**53) if design.seed is None else open_unit(w)


def iid_coordinate(generator, design, r, i, j):
    return open_unit(word(design.seed, r, j, IID, i))


def unit_points(generator, design, coordinate):
    values = [
        coordinate(generator, design, r, design.start + i, j)
        for r, i, j in np.ndindex(design.replications or 1, design.count, design.dimension)
    ]
    assert all(float(value) == value for value in values), "the definition must need no rounding"
    return np.array(values, float).reshape(design.shape)
