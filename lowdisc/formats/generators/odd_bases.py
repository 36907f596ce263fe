"""Reader of `dnet` files whose base is an odd prime."""

from lowdisc.formats.generators import checks
from lowdisc.formats.generators.headers import Parts
from lowdisc.generators import INDEX_BITS, PrimeNet
from lowdisc.generators.primes import digit_counts


def read_prime_net(parts: Parts) -> PrimeNet:
    """The net of the counted matrices below a header. It keeps the rows that fit in 63 bits."""
    base, digits, columns = parts.value("base"), parts.value("bits"), len(parts.body[0].values)
    checks.check_columns(parts.body.lengths, parts.fault)
    if parts.value("interlacing", 1) > 1:
        raise parts.fault("interlacing", "only a net in base 2 is interlaced on import; interlace it first")
    if not 1 <= digits <= checks.MAX_ROWS:
        raise parts.fault("bits", f"digits = {digits} must lie between 1 and {checks.MAX_ROWS}")
    most = int(digit_counts(base, 1 << INDEX_BITS)) - 1
    if columns > most:
        raise parts.fault(0, f"a matrix has {columns} columns; in base {base}, keep at most {most}")
    size, cut = base**digits, base ** max(digits - most, 0)
    numbers = parts.body.flat()
    for j, matrix in enumerate(checks.in_matrices(numbers, columns)):
        if max(matrix) >= size:
            problem = f"has a column that does not fit in {digits} digits of base {base}"
            raise parts.fault(j, f"matrix {j + 1} {problem}; correct it, or the number of rows")
    matrices = checks.in_matrices([number // cut for number in numbers], columns)
    fields = {"n": base**columns, "dimension": len(matrices), "base": base, "digits": min(digits, most)}
    return refuse_crowded(PrimeNet(**fields, matrices=tuple(matrices)), parts.fault)


def refuse_crowded(net: PrimeNet, fault: checks.Fault) -> PrimeNet:
    """The net, unless a coordinate stays in its first cell: then its digits were probably misread."""
    top = net.base ** (net.digits - 1)
    for j, matrix in enumerate(net.matrices):
        if max(matrix) < top:
            raise fault(
                j,
                f"the top row of matrix {j + 1} is all 0, so its points stay below 1/{net.base}; check the "
                "base and the number of rows, and that a column's top row is its most significant digit",
            )
    return net
