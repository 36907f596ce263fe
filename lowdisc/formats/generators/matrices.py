"""Readers of generating matrices, one on each line: `dnet` with its header, and bare tables of columns."""

import re
from array import array
from collections.abc import Sequence

import numpy as np

from lowdisc.errors import FileNeedsFormat
from lowdisc.formats.generators import checks
from lowdisc.formats.generators.headers import Parts, first_that_fits, layouts
from lowdisc.formats.generators.misreading import SAMPLED_MATRICES, refuse_misread, top_row_is_lowest_bit
from lowdisc.formats.generators.odd_bases import read_prime_net
from lowdisc.formats.generators.rows import MARK_TITLE, GeneratorSheet, LineError
from lowdisc.generators import DigitalNet, PrimeNet
from lowdisc.generators.primes import MAX_BASE, is_base

_TWO_NUMBERS = re.compile(r'(^|[ ,;"])[0-9]+[ ,;"]+[0-9]+($|[ ,;"])')
_REVERSED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_LOWEST_FIRST = "give format col if the top row is the lowest bit, as in Dirk Nuyens' .col files"
_HIGHEST_FIRST = "give format dnet-msb if the top row is the highest bit, as in LDData"


def read_dnet(sheet: GeneratorSheet, n: int | None, has_base: bool | None) -> DigitalNet | PrimeNet:
    """Matrices below a header. `has_base` is None if no comment tells whether it starts with the base."""
    has_scrambling = any(note.startswith("columns of original gen") for note in sheet.notes.values())

    def read(parts: Parts) -> tuple[Parts, DigitalNet | PrimeNet]:
        count, base = parts.value("dimension") * parts.value("interlacing", 1), parts.value("base", 2)
        if base != 2 and not is_base(base):
            raise parts.fault("base", f"the base is {base}, but it must be a prime up to {MAX_BASE}")
        if has_scrambling:
            # LatNet Builder lists the original matrices, the scrambling ones, and then their products.
            if len(parts.body) != 3 * count:
                raise parts.fault("", f"expected three lists of {count} matrices; {checks.RESEND}")
            parts = Parts(parts.header, parts.body.between(2 * count))
        if parts.body and parts.value("k") not in (
            columns := len(parts.body[0].values),
            base ** min(columns, 64),
        ):
            raise parts.fault(
                0,
                f"this matrix has {columns} columns, but line {parts.header['k'].line} says "
                f"{parts.value('k')}, which is neither that k nor {base}^k; "
                f"{checks.ONE_LINE}, or correct that line",
            )
        parts.check_count()
        if base != 2:
            return parts, read_prime_net(parts)
        return parts, checks.digital_net(_matrices(parts), parts.value("bits"), parts.fault)

    _, (parts, net) = first_that_fits(sheet.rows, layouts(sheet, has_base, "k", "bits"), read, any_base=True)
    parts.check_n("k", net.n, n)
    if isinstance(net, PrimeNet):
        return net
    refuse_misread(net, parts.fault)
    # LatNet Builder writes the matrices before interlacing, and leaves that to the reader.
    return checks.interlaced(net, parts.value("interlacing", 1))


def read_bare_matrices(sheet: GeneratorSheet, n: int | None, lowest_first: bool | None) -> DigitalNet:
    """Matrices without a header. Unless `lowest_first` gives the bit order, they must show it."""
    for line, title in sheet.titles.items():
        # Without a header, no count would show that a matrix is missing.
        if _TWO_NUMBERS.search(title):
            raise LineError.at(line, f"this may be a title or a damaged matrix; {MARK_TITLE}")
    parts = Parts({}, sheet.rows)
    parts.check_count()
    checks.check_columns(parts.body.lengths, parts.fault)
    sample = [row.values for row in parts.body.between(0, SAMPLED_MATRICES)]
    # Any useful net has a 1 in the top row of some matrix, so the largest column shows the number of rows.
    bits = max(max(sheet.rows.numbers).bit_length(), 1)
    _refuse_line_numbers(sample, bits, parts)

    def read(lowest_first: bool) -> DigitalNet:
        net = (
            _reversed(parts, bits)
            if lowest_first
            else checks.digital_net(_matrices(parts), bits, parts.fault)
        )
        parts.check_n("k", net.n, n)
        reversal = _HIGHEST_FIRST if lowest_first else _LOWEST_FIRST
        refuse_misread(net, parts.fault, has_header=False, reversal=reversal)
        return net

    if lowest_first is None and (lowest_first := top_row_is_lowest_bit(sample, bits)) is None:
        read(False), read(True)  # Either may show a fault that naming the bit order would not mend.
        raise FileNeedsFormat(
            f"line {sheet.rows[0].line}: these matrices do not show which bit of a column is its top row; "
            f"{_LOWEST_FIRST}, or {_HIGHEST_FIRST}"
        )
    return read(lowest_first)


def _matrices(parts: Parts) -> list[tuple[int, ...]]:
    checks.check_columns(parts.body.lengths, parts.fault)
    return checks.in_matrices(parts.body.flat(), len(parts.body[0].values))


def _reversed(parts: Parts, bits: int) -> DigitalNet:
    """The net with the lowest bit of each column as the highest, of at most 64."""
    numbers = parts.body.flat()
    if bits > 64:
        numbers, bits = [number & 0xFFFF_FFFF_FFFF_FFFF for number in numbers], 64
    words = np.frombuffer(array("Q", numbers).tobytes().translate(_REVERSED_BYTES), np.uint64).byteswap()
    return checks.net_of_words(words.reshape(len(parts.body), -1), bits)


def _refuse_line_numbers(matrices: Sequence[Sequence[int]], bits: int, parts: Parts) -> None:
    first = matrices[0][0]
    if bits > 2 and first <= 1 < len(matrices) and all(m[0] == j for j, m in enumerate(matrices, first)):
        raise parts.fault(0, "the first column numbers the lines; remove it, and keep only the matrices")
