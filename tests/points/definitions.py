"""docs/points.md in plain Python integers and fractions: what the fast code must reproduce bit for bit."""

from fractions import Fraction
from itertools import count
from math import comb, isqrt

import numpy as np

M32, M64 = 2**32 - 1, 2**64 - 1
SHIFT, DIGITAL_SHIFT, LMS, OWEN, IID, LATIN_CELLS, LATIN_INSIDE = range(7)
PRIMES = [p for p in range(2, 2000) if all(p % k for k in range(2, isqrt(p) + 1))]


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


def kronecker_coordinate(generator, design, r, i, j):
    step = isqrt(PRIMES[j] << 128) | 1
    if design.seed is None:
        shift = int(Fraction(design.shift[j]) * 2**64) if design.shift else 0
        return Fraction((i * step + shift & M64) >> 11, 2**53)
    return open_unit(i * step + word(design.seed, r, j, SHIFT, 0) & M64)


def snap(x):
    return Fraction(2 * min(int(x * 2**52), 2**52 - 1) + 1, 2**53)


def latin_coordinate(generator, design, r, i, j):
    n, (key, turn) = design.n, (word(design.seed, r, j, LATIN_CELLS, t) for t in range(2))
    a = next(2**k for k in count(2) if 4**k >= n)
    b = max(4, -(-n // a))

    def mix(v, t, size):
        x = (v + key + 2**32 * t) * 0x3C79AC492BA7B653 & M64
        return (((x ^ x >> 32) * 0x1C69B3F74AC4AE35 & M64) >> 32) * size >> 32

    def shuffle(place):
        high, low = divmod(place, a)
        for t in range(0, 6 * -(-8 // (a.bit_length() - 1)), 2):
            low = (low + mix(high, t, a)) % a
            high = (high + mix(low, t + 1, b)) % b
        return high * a + low

    place = shuffle(i)
    while place >= n:
        place = shuffle(place)
    g = 50 - (a * b).bit_length()
    inside = Fraction(2 * (word(design.seed, r, j, LATIN_INSIDE, i) >> 64 - g) + 1, 2 ** (g + 1))
    return snap(float(((place + turn) % n + inside) / n))


def digits_of(number, base):
    """The least significant first."""
    return [number // base**c % base for c in range(64) if base**c <= number]


def expand(w, bases):
    """The digits that a word gives in these bases, and the word that remains."""
    digits = []
    for base in bases:
        digit, w = divmod(w * base, 2**64)
        digits.append(digit)
    return digits, w


def prime_coordinate(design, r, i, j, b, entry):
    """`entry(t, c)` is row t and column c of the generating matrix."""
    k = max(k for k in range(53) if b**k <= 2**52)
    y = [sum(entry(t, c) * digit for c, digit in enumerate(digits_of(i, b))) % b for t in range(k)]
    if design.randomize == "lms":
        plain, y = y, [0] * k
        for t in filter(plain.__getitem__, range(k)):
            column, _ = expand(word(design.seed, r, j, LMS, t), [b - 1] + [b] * (k - t - 1))
            for s, digit in enumerate([column[0] + 1, *column[1:]], t):
                y[s] += digit * plain[t]
    shift, rest = expand(0 if design.seed is None else word(design.seed, r, j, DIGITAL_SHIFT, 0), [b] * k)
    total = sum((y[t] + shift[t]) % b * b ** (k - 1 - t) for t in range(k))
    x = (total + (rest >> 11) / 2**53) / b**k
    return x if design.seed is None else snap(x)


def halton_coordinate(generator, design, r, i, j):
    if design.seed is not None:
        return prime_coordinate(design, r, i, j, PRIMES[j], lambda t, c: t == c)
    x, weight = 0.0, 1.0
    for digit in digits_of(i, PRIMES[j]):
        weight /= PRIMES[j]
        x += digit * weight
    return x


def faure_coordinate(generator, design, r, i, j):
    b = next(p for p in PRIMES if p >= design.dimension)
    return prime_coordinate(design, r, i, j, b, lambda t, c: comb(c, t) * j ** max(c - t, 0))


def prime_net_coordinate(generator, design, r, i, j):
    b, rows = generator.base, generator.digits

    def entry(t, c):
        return generator.matrices[j][c] // b ** (rows - 1 - t) % b if t < rows else 0

    return prime_coordinate(design, r, i, j, b, entry)
