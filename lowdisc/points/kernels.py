"""The loops that make points in the unit cube. docs/points.md specifies every bit of their results.

Arrays have the axes (replication, row, dimension). A *word* is a uint64 that holds the 64 binary digits
of a coordinate, the first digit in its most significant bit. A work item is some rows of one replication.
"""

from typing import Any

import numpy as np

from lowdisc.backend import Array, formula, kernel, lane, lanes

TILE = 256
"""The most rows in a work item."""

U = np.uint64
Word = np.uint64


@formula
def _length(entry: int) -> Any:
    """In CUDA an entry of a shape has a type that `min` refuses, and only a real conversion changes it."""
    return np.int64(U(entry))


@formula
def _share(out: Array) -> tuple[int, int, int, int]:
    """This lane's first row and first column within a work item, each with its step."""
    across = max(1, min(lanes(), _length(out.shape[2])))
    down = lanes() // across
    row = lane() // across
    return (row if row < down else TILE), down, lane() % across, across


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
def _philox(c0: Word, c1: Word, c2: Word, c3: Word, key: Word) -> tuple[Word, Word]:
    """Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011). Only the low halves of c0 … c3 count."""
    low = U(0xFFFFFFFF)
    for step in range(10):
        first = (c0 & low) * U(0xD2511F53)
        second = (c2 & low) * U(0xCD9E8D57)
        c0 = (second >> U(32)) ^ c1 ^ (key + U(step * 0x9E3779B9))
        c2 = (first >> U(32)) ^ c3 ^ ((key >> U(32)) + U(step * 0xBB67AE85))
        c1 = second
        c3 = first
    return (c1 << U(32)) | (c0 & low), (c3 << U(32)) | (c2 & low)


@kernel
def draw_words(
    first: int, last: int, out: Array, tiles: int, seed: Word, purpose: int, replication: int, pair: int
) -> None:
    """Random words 2·`pair`, 2·`pair` + 1, … for each dimension, from `replication` on."""
    row, down, column, across = _share(out)
    for item in range(first, last):
        r = item // tiles
        begin = item % tiles * (TILE // 2)
        for p in range(begin + row, min(begin + TILE // 2, _length(out.shape[1]) // 2), down):
            index = U(pair + p)
            for j in range(column, out.shape[2], across):
                even, odd = _philox(index, index >> U(32), U(j + (purpose << 24)), U(replication + r), seed)
                out[r, 2 * p, j] = even
                out[r, 2 * p + 1, j] = odd


@kernel
def words_to_unit(first: int, last: int, out: Array, words: Array, last_digit: Word) -> None:
    """The first 52 digits and then `last_digit`. If that is 1, none of 0, ½ and 1 can result."""
    for i in range(first + lane(), last, lanes()):
        out[U(i)] = np.float64(words[U(i)] >> U(11) | last_digit) * 2.0**-53


@formula
def _wrap(x: float, offset: float) -> float:
    return x + offset - np.floor(x + offset)  # type: ignore[no-any-return]


@kernel
def lattice_points(
    first: int,
    last: int,
    out: Array,
    tiles: int,
    start: int,
    n: int,
    z: Array,
    quotients: Array,
    offsets: Array,
    snap: float,
    reversed_bits: int,
    gray: int,
) -> None:
    """{k z / n + offset}, where k is the row's number, Gray-coded and bit-reversed as asked.

    `quotients` = ⌊2³² z / n⌋ gives ⌊k z / n⌋ to within 1 (Shoup), so the remainder needs no division.
    With `snap` = 1, k z / n is first rounded to a multiple of 2⁻⁵².
    """
    row, down, column, across = _share(out)
    size = np.uint32(n)
    for item in range(first, last):
        r = item // tiles
        begin = item % tiles * TILE
        for i in range(begin + row, min(begin + TILE, _length(out.shape[1])), down):
            index = U((start + i) ^ ((start + i) >> 1 & -gray))
            k = np.uint32(_reverse(index) >> U(64 - reversed_bits) if reversed_bits > 0 else index)
            if n & (n - 1) == 0:
                for j in range(column, out.shape[2], across):
                    rest = np.uint32(np.uint32(k * z[j]) & np.uint32(n - 1))
                    out[r, i, j] = _wrap(np.float64(np.int32(rest)) * (1.0 / n), offsets[r, j])
            else:
                for j in range(column, out.shape[2], across):
                    rest = np.uint32(k * z[j] - np.uint32(U(k) * U(quotients[j]) >> U(32)) * size)
                    rest = min(rest, np.uint32(rest - size))
                    out[r, i, j] = _wrap(np.float64(np.int32(rest)) / n + snap - snap, offsets[r, j])


@kernel
def scramble_columns(first: int, last: int, out: Array, columns: Array, words: Array) -> None:
    """Multiply each matrix by a unit lower-triangular one, whose column t is made from word t."""
    row, down, column, across = _share(out)
    for r in range(first, last):
        for c in range(row, out.shape[1], down):
            for j in range(column, out.shape[2], across):
                out[r, c, j] = U(0)
            for t in range(words.shape[1]):
                for j in range(column, out.shape[2], across):
                    chosen = U(0) - (columns[c, j] >> U(63 - t) & U(1))
                    out[r, c, j] ^= (words[r, t, j] | U(1) << U(63)) >> U(t) & chosen


@kernel
def net_tables(
    first: int,
    last: int,
    out: Array,
    tiles: int,
    start: int,
    bits: int,
    columns: Array,
    shifts: Array,
    gray: int,
    kept: Word,
    forced: Word,
) -> None:
    """The words of the first 2^`bits` rows; then, shifted, of each 2^`bits`-th row from `start`'s tile on.

    A net is linear in the row's number, in Gray order too, so any row is the XOR of one entry of each part.
    That XOR has only the digits in `kept`, and those in `forced` set.
    """
    row, down, column, across = _share(out)
    for item in range(first, last):
        r = item // tiles
        own = min(r, len(columns) - 1)
        begin = item % tiles * TILE
        for i in range(begin + row, min(begin + TILE, _length(out.shape[1])), down):
            tile = i - (1 << bits)
            index = i if tile < 0 else ((start >> bits) + tile) << bits
            index ^= index >> 1 & -gray
            shifted = U(0) - U(tile >= 0)
            for j in range(column, out.shape[2], across):
                out[r, i, j] = (shifts[r, j] & kept | forced) & shifted
            c = 0
            while index >> c > 0:
                if index >> c & 1 == 1:
                    for j in range(column, out.shape[2], across):
                        out[r, i, j] ^= columns[own, c, j] & kept
                c += 1


@formula
def _tile(item: int, tables: Array, start: int, bits: int, count: int) -> tuple[int, int, int, int, int]:
    """An item's replication, its entry in the second table, its first row in `out`, and the rows to keep."""
    size = 1 << bits
    tiles = tables.shape[1] - size
    base = item % tiles * size - start % size
    return item // tiles, size + item % tiles, base, max(0, -base), min(size, count - base)


@kernel
def net_points(first: int, last: int, out: Array, tables: Array, start: int, bits: int) -> None:
    """The points that `net_tables` describes, which must have kept no more digits than a double holds."""
    row, down, column, across = _share(out)
    for item in range(first, last):
        r, high, base, begin, end = _tile(item, tables, start, bits, _length(out.shape[1]))
        for i in range(begin + row, end, down):
            for j in range(column, out.shape[2], across):
                out[r, base + i, j] = np.float64(tables[r, high, j] ^ tables[r, i, j]) * 2.0**-64


@kernel
def owen_points(first: int, last: int, out: Array, tables: Array, start: int, bits: int, keys: Array) -> None:
    """The points that `net_tables` describes with their digits reversed, scrambled by six `keys` a dimension.

    Each step flips a bit according to the bits below it. The affine step gives any two points the joint
    law of Owen's scramble; the quadratic ones bring the higher moments near it.
    """
    row, down, column, across = _share(out)
    for item in range(first, last):
        r, high, base, begin, end = _tile(item, tables, start, bits, _length(out.shape[1]))
        for i in range(begin + row, end, down):
            for j in range(column, out.shape[2], across):
                x = (tables[r, high, j] ^ tables[r, i, j]) * (keys[r, 0, j] | U(1)) + keys[r, 1, j]
                y = x ^ (x ^ keys[r, 2, j]) * (x ^ keys[r, 3, j]) << U(1)
                y += (y ^ keys[r, 4, j]) * (x ^ keys[r, 5, j]) << U(1)
                out[r, base + i, j] = np.float64(_reverse(y) >> U(11) << U(11) | U(1 << 11)) * 2.0**-64
