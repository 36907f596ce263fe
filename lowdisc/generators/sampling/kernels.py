"""The compiled loops that make points. docs/points.md specifies every bit of their results.

A *word* is a uint64 that holds the 64 binary digits of a coordinate, the first digit in its most
significant bit. A kernel that takes `width`, `begin` and `end` is launched by `Segments`.
Indices are unsigned, since Numba does not vectorise a loop whose index may be negative.
"""

import numpy as np

from lowdisc.backend import Array, formula, kernel, lane, lanes
from lowdisc.backend.bits import fraction, length

U = np.uint64
Word = np.uint64


@formula
def _segment(item: int, width: int, begin: int, end: int) -> tuple[int, int, int, int, int]:
    """An item's replication, its segment within that, its place in `out`, and the values to keep."""
    segments = (end + width - 1) // width
    r = item // segments
    g = item - r * segments
    first = g * width
    return r, g, r * (end - begin) + first - begin, max(0, begin - first), min(width, end - first)


@formula
def _swap(x: Word, mask: int, distance: int) -> Word:
    return ((x >> U(distance)) & U(mask)) | ((x & U(mask)) << U(distance))


@formula
def _reverse(x: Word) -> Word:
    x = _swap(x, 0x5555555555555555, 1)
    x = _swap(x, 0x3333333333333333, 2)
    x = _swap(x, 0x0F0F0F0F0F0F0F0F, 4)
    x = _swap(x, 0x00FF00FF00FF00FF, 8)
    x = _swap(x, 0x0000FFFF0000FFFF, 16)
    return _swap(x, 0x00000000FFFFFFFF, 32)


@formula
def _philox(even: Word, odd: Word, key: Word, first: int) -> tuple[Word, Word]:
    """Five of the rounds of Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011), on (c0, c1) and (c2, c3)."""
    low = U(0xFFFFFFFF)
    c0, c1, c2, c3 = even, even >> U(32), odd, odd >> U(32)
    for step in range(first, first + 5):
        left = (c0 & low) * U(0xD2511F53)
        right = (c2 & low) * U(0xCD9E8D57)
        c0 = (right >> U(32)) ^ c1 ^ (key + U(step * 0x9E3779B9))
        c2 = (left >> U(32)) ^ c3 ^ ((key >> U(32)) + U(step * 0xBB67AE85))
        c1 = right
        c3 = left
    return (c1 << U(32)) | (c0 & low), (c3 << U(32)) | (c2 & low)


@kernel
def draw_words(
    first: int, last: int, out: Array, seed: Word, purpose: int, replication: int, pair: int, dimension: int
) -> None:
    """Philox's random words, from index 2·`pair` on, for the replications from `replication` on.

    `out` has the axes (replication, segment, parity, value): a segment's even rows, then its odd ones.
    """
    segments, half = length(out.shape[1]), length(out.shape[3])
    # Within a segment, a product with this and a shift divide by the dimension exactly.
    inverse = np.uint32((1 << 24) // dimension + 1 if half > dimension else 0)
    for item in range(first, last):
        r = item // segments
        g = item - r * segments
        base = U(pair + g * (half // dimension))
        site = U(replication + r) << U(32) | U(purpose << 24)
        for e in range(lane(), half, lanes()):
            p = U(np.uint32(e)) * U(inverse) >> U(24)
            j = U(e) - U(np.uint32(p)) * U(np.uint32(dimension))
            out[r, g, 0, U(e)], out[r, g, 1, U(e)] = _philox(base + p, site | j, seed, 0)
        # In one loop, the ten rounds would be a chain too long for a processor to overlap with the next.
        for e in range(lane(), half, lanes()):
            out[r, g, 0, U(e)], out[r, g, 1, U(e)] = _philox(out[r, g, 0, U(e)], out[r, g, 1, U(e)], seed, 5)


@formula
def _open(word: Word) -> float:
    """A word as a double in (0, 1): its first 52 digits and then a 1, which is never 0, ½ or 1."""
    return fraction(word >> U(12)) + 2.0**-53  # type: ignore[no-any-return]


@kernel
def iid_points(
    first: int,
    last: int,
    out: Array,
    width: int,
    begin: int,
    end: int,
    words: Array,
    places: Array,
    dimension: int,
) -> None:
    """Independent points, from the flat result of `draw_words`, where a segment's values are at `places`."""
    for item in range(first, last):
        _r, _g, base, low, high = _segment(item, width, begin, end)
        if dimension < 16:
            for e in range(low + lane(), high, lanes()):
                word = words[U(item * width + places[U(e)])]
                out[U(base + e)] = np.float64(np.int64(word >> U(11) | U(1))) * 2.0**-53
        else:  # A row's words are side by side, and so many are worth vectorising.
            for row in range(low, high, dimension):
                place = item * width + places[row]
                for j in range(lane(), dimension, lanes()):
                    out[U(base + row + j)] = _open(words[U(place + j)])


@formula
def _wrap(x: float, offset: float) -> float:
    return x + offset - np.floor(x + offset)  # type: ignore[no-any-return]


@kernel
def lattice_points(
    first: int,
    last: int,
    out: Array,
    width: int,
    begin: int,
    end: int,
    segment: int,
    bits: int,
    gray: int,
    reversed_bits: int,
    steps: Array,
    n: int,
    z: Array,
    quotients: Array,
    offsets: Array,
    snap: float,
) -> None:
    """Lattice points {k z / n + offset}, from `segment` on.

    k is the row's number, Gray-coded and bit-reversed as the order asks.
    Both codes are linear, so k is the XOR of the segment's first k and the `steps`, those of segment 0.
    `quotients` = ⌊2³² z / n⌋ gives ⌊k z / n⌋ to within 1 (Shoup), so the remainder needs no division.
    With `snap` = 1, k z / n is first rounded to a multiple of 2⁻⁵².
    """
    size = np.uint32(n)
    for item in range(first, last):
        r, g, base, low, high = _segment(item, width, begin, end)
        row = segment + g << bits
        index = U(row ^ (row >> 1 & -gray))
        head = np.uint32(_reverse(index) >> U(64 - reversed_bits) if reversed_bits > 0 else index)
        if n & (n - 1) == 0:
            for e in range(low + lane(), high, lanes()):
                rest = np.uint32(np.uint32(np.uint32(head ^ steps[U(e)]) * z[U(e)]) & np.uint32(n - 1))
                out[U(base + e)] = _wrap(np.float64(np.int32(rest)) * (1.0 / n), offsets[r, U(e)])
        else:
            for e in range(low + lane(), high, lanes()):
                k = np.uint32(head ^ steps[U(e)])
                rest = np.uint32(k * z[U(e)] - np.uint32(U(k) * U(quotients[U(e)]) >> U(32)) * size)
                rest = min(rest, np.uint32(rest - size))
                out[U(base + e)] = _wrap(np.float64(np.int32(rest)) / n + snap - snap, offsets[r, U(e)])


@kernel
def scramble_columns(first: int, last: int, out: Array, columns: Array, words: Array) -> None:
    """Multiply each matrix by a unit lower-triangular one, whose column t is made from word t."""
    count = length(len(columns))
    for item in range(first, last):
        r = item // count
        c = item - r * count
        for j in range(lane(), out.shape[2], lanes()):
            out[r, c, U(j)] = U(0)
        for t in range(words.shape[1]):
            for j in range(lane(), out.shape[2], lanes()):
                chosen = U(0) - (columns[c, U(j)] >> U(63 - t) & U(1))
                out[r, c, U(j)] ^= (words[r, t, U(j)] | U(1) << U(63)) >> U(t) & chosen


@kernel
def net_words(
    first: int, last: int, out: Array, start: int, bits: int, gray: int, columns: Array, shifts: Array
) -> None:
    """The words of the rows `start` · 2^`bits`, (`start` + 1) · 2^`bits`, …, each from the one before."""
    rows, previous = length(out.shape[1]), np.int64(0)
    for item in range(first, last):
        r = item // rows
        i, own = item - r * rows, min(r, len(columns) - 1)
        index = start + i << bits
        index ^= index >> 1 & -gray
        if item == first or i == 0:
            previous = np.int64(0)
            for j in range(lane(), out.shape[2], lanes()):
                out[r, i, U(j)] = shifts[r, U(j)]
        else:
            for j in range(lane(), out.shape[2], lanes()):
                out[r, i, U(j)] = out[r, i - 1, U(j)]
        c = max(bits - 1, 0)
        while (index ^ previous) >> c > 0:
            if (index ^ previous) >> c & 1 == 1:
                for j in range(lane(), out.shape[2], lanes()):
                    out[r, i, U(j)] ^= columns[own, c, U(j)]
            c += 1
        previous = index


@kernel
def net_points(
    first: int, last: int, out: Array, width: int, begin: int, end: int, skipped: int, near: Array, far: Array
) -> None:
    """Points of a digital net, each the XOR of one entry from each of two tables.

    This works since a net is linear in the bits of the row's number.
    `near` has the net's first segments, and `far` the row at which each run of so many starts. The words
    have no more digits than a double holds.
    """
    run = length(near.shape[1])
    for item in range(first, last):
        r, g, base, low, high = _segment(item, width, begin, end)
        own, a, b = min(r, len(near) - 1), (skipped + g) % run, (skipped + g) // run
        for e in range(low + lane(), high, lanes()):
            out[U(base + e)] = np.float64(near[own, a, U(e)] ^ far[r, b, U(e)]) * 2.0**-64


@kernel
def owen_points(
    first: int,
    last: int,
    out: Array,
    width: int,
    begin: int,
    end: int,
    skipped: int,
    near: Array,
    far: Array,
    keys: Array,
    scratch: Array,
) -> None:
    """Points of a digital net under a hashed Owen scramble, with six `keys` for each dimension.

    The tables are those of `net_points`, with the digits reversed. `scratch` has a row for each item.
    Each step flips a bit according to the bits below it. The affine step gives any two points the joint
    law of Owen's scramble; the quadratic ones bring the higher moments near it.
    """
    run = length(near.shape[1])
    for item in range(first, last):
        r, g, base, low, high = _segment(item, width, begin, end)
        a, b = (skipped + g) % run, (skipped + g) // run
        # An element of `scratch` must have the same lane in every item, wherever `low` is.
        own = low + (lane() - low) % lanes()
        # Short loops, whose iterations a processor can overlap, are faster than one long one.
        for e in range(own, high, lanes()):
            word = near[0, a, U(e)] ^ far[0, b, U(e)]
            scratch[first, U(e)] = word * (keys[r, 0, U(e)] | U(1)) + keys[r, 1, U(e)]
        for e in range(own, high, lanes()):
            x = scratch[first, U(e)]
            y = x ^ (x ^ keys[r, 2, U(e)]) * (x ^ keys[r, 3, U(e)]) << U(1)
            scratch[first, U(e)] = y + ((y ^ keys[r, 4, U(e)]) * (x ^ keys[r, 5, U(e)]) << U(1))
        for e in range(own, high, lanes()):
            out[U(base + e)] = _open(_reverse(scratch[first, U(e)]))


@kernel
def tent(first: int, last: int, x: Array) -> None:
    """The tent transform 1 − |2x − 1|, in place."""
    for i in range(first + lane(), last, lanes()):
        x[U(i)] = 2.0 * min(x[U(i)], 1.0 - x[U(i)])


@kernel
def into_box(first: int, last: int, x: Array, width: int, begin: int, end: int, box: Array) -> None:
    """Map the unit cube to a box, in place. The rows of `box` are scale, offset, least and largest value."""
    for item in range(first, last):
        _r, _g, base, low, high = _segment(item, width, begin, end)
        for e in range(low + lane(), high, lanes()):
            scaled = x[U(base + e)] * box[0, U(e)] + box[1, U(e)]
            x[U(base + e)] = min(max(scaled, box[2, U(e)]), box[3, U(e)])
