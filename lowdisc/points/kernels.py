"""The loops that make points in the unit cube. docs/points.md specifies every bit of their results.

Arrays have the axes (replication, row, dimension). A *word* is a uint64 that holds the 64 binary digits
of a coordinate, the first digit in its most significant bit. A work item is some rows of one replication.
"""

import numpy as np

from lowdisc.backend import Array, formula, kernel, lane, lanes

TILE = 256
"""The most rows in a work item."""

U = np.uint64
Word = np.uint64


@formula
def _share(dimension: int) -> tuple[int, int, int, int]:
    """This lane's first row and first column within a work item, each with its step."""
    across = max(1, min(lanes(), dimension))
    down = lanes() // across
    row = lane() // across
    return (row if row < down else np.int64(TILE)), down, lane() % across, across  # type: ignore[return-value]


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
def _unit(word: Word, odd: Word) -> float:
    """The first 53 digits. With the last of them set (`odd` = 1), neither 0, ½ nor 1 can result."""
    return np.float64((word >> U(11)) | odd) * 2.0**-53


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
    row, down, column, across = _share(out.shape[2])
    for item in range(first, last):
        r = item // tiles
        begin = item % tiles * (TILE // 2)
        for p in range(begin + row, min(begin + TILE // 2, out.shape[1] // 2), down):
            index = U(pair + p)
            for j in range(column, out.shape[2], across):
                even, odd = _philox(index, index >> U(32), U(j + (purpose << 24)), U(replication + r), seed)
                out[r, 2 * p, j] = even
                out[r, 2 * p + 1, j] = odd


@kernel
def words_to_unit(first: int, last: int, out: Array, words: Array, odd: Word) -> None:
    """Both arrays are flat."""
    for i in range(first + lane(), last, lanes()):
        out[U(i)] = _unit(words[U(i)], odd)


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
    row, down, column, across = _share(out.shape[2])
    size = np.uint32(n)
    for item in range(first, last):
        r = item // tiles
        begin = item % tiles * TILE
        for i in range(begin + row, min(begin + TILE, out.shape[1]), down):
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
    row, down, column, across = _share(out.shape[2])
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
) -> None:
    """The words of rows 0 … 2^`bits` − 1; then, shifted, those of every 2^`bits`-th row around `start` and on.

    A net is linear in the row's number, in Gray order too, so any row is the XOR of one entry of each part.
    """
    row, down, column, across = _share(out.shape[2])
    for item in range(first, last):
        r = item // tiles
        own = min(r, columns.shape[0] - 1)
        begin = item % tiles * TILE
        for i in range(begin + row, min(begin + TILE, out.shape[1]), down):
            tile = i - (1 << bits)
            index = i if tile < 0 else ((start >> bits) + tile) << bits
            index ^= index >> 1 & -gray
            shifted = U(0) - U(tile >= 0)
            for j in range(column, out.shape[2], across):
                out[r, i, j] = shifts[r, j] & shifted
            c = 0
            while index >> c > 0:
                if index >> c & 1 == 1:
                    for j in range(column, out.shape[2], across):
                        out[r, i, j] ^= columns[own, c, j]
                c += 1


@formula
def _tile(item: int, tables: Array, start: int, bits: int, count: int) -> tuple[int, int, int, int, int]:
    """An item's replication, its entry in the second table, the row of its entry 0, and its range of entries."""
    size = 1 << bits
    tiles = tables.shape[1] - size
    base = item % tiles * size - start % size
    return item // tiles, size + item % tiles, base, max(0, -base), min(size, count - base)


@kernel
def net_points(first: int, last: int, out: Array, tables: Array, start: int, bits: int, odd: Word) -> None:
    """The points that `net_tables` describes."""
    row, down, column, across = _share(out.shape[2])
    for item in range(first, last):
        r, high, base, begin, end = _tile(item, tables, start, bits, out.shape[1])
        for i in range(begin + row, end, down):
            for j in range(column, out.shape[2], across):
                out[r, base + i, j] = _unit(tables[r, high, j] ^ tables[r, i, j], odd)


@formula
def _nested_round(x: Word, factor: Word, term: Word, mixer: Word) -> Word:
    """A permutation in which each bit is flipped, or not, by the bits below it."""
    x = x * (factor | U(1)) + term
    return x ^ (x * (mixer << U(1)))


@kernel
def owen_words(first: int, last: int, out: Array, tables: Array, start: int, bits: int, keys: Array) -> None:
    """The words that `net_tables` describes, under a nested scramble with six `keys` a dimension."""
    row, down, column, across = _share(out.shape[2])
    for item in range(first, last):
        r, high, base, begin, end = _tile(item, tables, start, bits, out.shape[1])
        for i in range(begin + row, end, down):
            for j in range(column, out.shape[2], across):
                x = _reverse(tables[r, high, j] ^ tables[r, i, j])
                x = _nested_round(x, keys[r, 0, j], keys[r, 1, j], keys[r, 2, j])
                x = _nested_round(x, keys[r, 3, j], keys[r, 4, j], keys[r, 5, j])
                out[r, base + i, j] = _reverse(x)
