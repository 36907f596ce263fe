"""Generator files that must load, and exports, against matrices made from the definitions."""

import json

import numpy as np
import pytest
from scipy.stats import qmc

from lowdisc.formats.generator_files import read_generator, write_lddata
from lowdisc.generators import DigitalNet, Lattice, PolynomialLattice
from lowdisc.generators.sobol import joe_kuo

VECTOR = Lattice(n=1 << 20, n_min=1, dimension=3, z=(1, 182667, 279195))
NET = DigitalNet(n=8, n_min=1, dimension=2, bits=4, matrices=((8, 4, 2), (9, 12, 10)))
RULE = PolynomialLattice(n=32, dimension=3, modulus=37, z=(1, 26, 30))
INTERLACED_RULE = PolynomialLattice(n=32, dimension=2, modulus=37, interlacing=2, z=(1, 26, 30, 8))
LATNET = "# Input Command Line: -t net -d 3\n# Merit: 0.002\n# Parameters for "
INTERLACING = "2    # Interlacing factor\n4    # Number of components = interlacing factor x dimension\n"
DIRECTIONS = ["1", "1 3", "1 3 1", "1 1 1", "1 1 3 3"]
JOE_KUO = ["2 1 0 1", "3 2 1 1 3", "4 3 1 1 3 1", "5 3 2 1 1 1", "6 4 1 1 1 3 3"]


def read(text, **options):
    return read_generator(text.encode(), **options)


def points(net, n):
    """Point i is the XOR of the columns that the bits of i choose."""
    result = np.zeros((n, net.dimension), np.uint64)
    for c in range(n.bit_length() - 1):
        result[np.arange(n) >> c & 1 == 1] ^= np.array([matrix[c] for matrix in net.matrices], np.uint64)
    return result / 2.0**net.bits


def interlaced(numbers, bits):
    """The fraction whose digits are those of the numbers, taken in turn."""
    digits = "".join(map("".join, zip(*(f"{number:0{bits}b}" for number in numbers), strict=True)))
    return int(digits, 2) / 2 ** len(digits)


def laurent_digits(h, q, modulus):
    """The first m digits of h q / modulus after the point, by long multiplication and division."""
    m = modulus.bit_length() - 1
    remainder = quotient = 0
    for bit in range(m):
        remainder ^= (h >> bit & 1) * q << (bit + m)
    while (shift := remainder.bit_length() - 1 - m) >= 0:
        remainder ^= modulus << shift
        quotient |= 1 << shift
    return quotient % 2**m


@pytest.mark.parametrize(
    "text",
    [
        "# lattice\n# For 2^10 to 2^20 points\n3 # dimensions\n1048576 # 2^20\n# z:\n1\n182667\n279195\n",
        LATNET + "a lattice rule, embedded from 2 to 20\n3  # s = 3\n1048576  # n\n1\n182667\n279195",
        "3\n1048576\n1\n182667\n279195\n",
        "\ufeff# LATTICE\r\n\r\n3\r\n1048576\r\n1\r\n182667\r\n279195\r\n\r\n",
        '"# lattice",,\r3,,\r1048576,,\r,,\r1,182667,279195\r',
        "% lattice\n3\n1048576\n1 1\n2 182667\n3 279195\n",
        '{"n": 1048576, "z": [1, 182667, 279195]}',
        '{"n": 1.048576E+6, "z": [1.0, 182667, 279195]}',
    ],
)
@pytest.mark.parametrize("n", [None, 1 << 20])
def test_a_vector_with_its_header(text, n):
    assert read(text, n=n) == VECTOR


@pytest.mark.parametrize(
    "text",
    [
        "1\n182667\n279195",
        "   1        1\n   2   182667\n   3   279195\n",
        "My vector\nj;z_j\n1;1\n2;182667\n3;279195\n",
        ',"z"\n"0","1"\n"1","182667"\n"2","279195"\n',
        "1\t182667\t279195\n",
        "1,182667,279195\n",
        "0000001\n0182667\n0279195\n" + " \n" * 500,
        "1" + " " * 10**6 + "182667" + "\t" * 10**6 + "279195",
        "   1.0000000e+00\n   1.8266700e+05\n   2.7919500e+05\n",
        "1.000000000000000000e+00 1.826670000000000000e+05 279195.0\n",
        "[1, 182667, 279195]",
        '{"z": [1, 182667, 279195]}',
    ],
)
def test_a_bare_vector_takes_n_from_the_request(text):
    assert read(text, n=1 << 20) == VECTOR


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_encodings(encoding):
    assert read_generator("# Données\n1\n182667\n279195\n".encode(encoding), n=1 << 20) == VECTOR


@pytest.mark.parametrize("z", [(1, 5, 3), (1, 5, 1), (1, 5), (1,), (2, 5, 7, 3)])
def test_a_short_vector_is_not_taken_for_a_header(z):
    assert read("\n".join(map(str, z)), n=13) == Lattice(n=13, dimension=len(z), z=z)


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("# dnet\n2 # base\n2 # dimensions \n8 # supports 2^3 points\n4 # bits\n8 4 2\n9 12 10\n", None),
        ("# dnet\n2\n2\n3\n4\n8 4 2\n9 12 10\n", "dnet"),
        (LATNET + "a digital net in base 2\n2  # s = 2\n3  # k = 3\n4  # r = 4\n8 4 2\n9 12 10", None),
        ("2\n2\n8\n4\n8 4 2\n9 12 10", "dnet"),
        ("2\n3\n4\n8 4 2\n9 12 10", "dnet"),
        ("Net of 2024\nc1,c2,c3\n8,4,2\n9,12,10\n", "dnet"),
        ("# Parameters for a digital net\n2\n3\n4\n8 4 2\n9 12 10".replace(" ", "\xa0"), None),
        ('{"bits": 4, "matrices": [[8, 4, 2], [9, 12, 10]]}', "json"),
    ],
)
def test_a_net(text, format):
    assert read(text, format=format) == read(text, format=format, n=8) == NET


def test_an_interlaced_net_is_interlaced_on_import():
    matrices = [(16, 8, 4), (17, 24, 20), (19, 9, 28), (31, 2, 5)]
    rows = "\n".join(" ".join(map(str, matrix)) for matrix in matrices)
    net = read(f"{LATNET}a digital net in base 2\n2\n{INTERLACING}3\n5\n{rows}")
    expected = [[interlaced([matrices[j][c], matrices[j + 1][c]], 5) for c in range(3)] for j in (0, 2)]
    assert (np.array(net.matrices) / 2**net.bits).tolist() == expected
    assert read(f"2\n2\n4\n3\n5\n{rows}", format="dnet") == net


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("# plattice\n2\n3\n5\n37\n1\n26\n30\n", RULE),
        (LATNET + "a polynomial lattice rule in base 2\n3\n5\n37\n1\n26\n30", RULE),
        (
            f"{LATNET}a polynomial lattice rule in base 2\n2\n{INTERLACING}5\n37\n1\n26\n30\n8",
            INTERLACED_RULE,
        ),
        ("2\n3\n5\n37\n1\n26\n30\n", RULE),
        ("2\n2\n4\n5\n37\n1\n26\n30\n8", INTERLACED_RULE),
        ("2\n5\n37\n1\n26\n", PolynomialLattice(n=32, dimension=2, modulus=37, z=(1, 26))),
    ],
)
def test_a_polynomial_lattice(text, rule):
    assert read(text, format="plattice", n=32) == rule


@pytest.mark.parametrize(
    ("head", "rows", "options", "n"),
    [
        ("d       s       a       m_i", JOE_KUO, {}, 2**32),
        ("# soboljk\n# 6 dimensions", JOE_KUO, {"n": 64}, 64),
        (LATNET + "Sobol points, in JK format\n6    # 6 dimensions", JOE_KUO, {}, 2**32),
        (LATNET + "Sobol points, in JK format\n6  # s = 6\n7  # k = 7", JOE_KUO, {}, 128),
        ("# sobol\n# 6 dimensions", DIRECTIONS, {"n": 2**63}, 2**63),
        ("# Initial direction numbers m_{j,c} for Sobol points\n6\n7", DIRECTIONS, {}, 128),
        ("", DIRECTIONS, {"format": "sobol", "n": 4}, 4),
    ],
)
def test_direction_numbers_give_scipys_points(head, rows, options, n):
    net = read("\n".join([head, *rows]), **options)
    assert (net.n, net.n_min) == (n, 1)
    count = min(n, 64)
    gray = np.arange(count) ^ np.arange(count) >> 1
    np.testing.assert_array_equal(points(net, count)[gray], qmc.Sobol(6, scramble=False).random(count))


@pytest.mark.parametrize(("format", "rows"), [("soboljk", JOE_KUO), ("sobol", DIRECTIONS)])
def test_interlaced_direction_numbers(format, rows):
    plain = (points(read("\n".join(rows[:3]), format=format, n=32), 32) * 32).astype(int)
    net = read(f"2\n{INTERLACING}5\n" + "\n".join(rows[:3]), format=format)
    assert points(net, 32).tolist() == [[interlaced(row[:2], 5), interlaced(row[2:], 5)] for row in plain]


def test_all_of_joe_and_kuos_dimensions():
    polynomials, numbers = (array.tolist() for array in joe_kuo())
    lines = ["d s a m_i"]
    for j, (polynomial, initial) in enumerate(zip(polynomials[1:], numbers[1:], strict=True), 2):
        degree = polynomial.bit_length() - 1
        lines.append(f"{j}\t{degree}\t{polynomial % 2**degree // 2}\t" + " ".join(map(str, initial[:degree])))
    net = read("\n".join(lines))
    reference = qmc.Sobol(21201, scramble=False).random(4)[[0, 1, 3, 2]]
    np.testing.assert_array_equal(points(net, 4), reference)


@pytest.mark.parametrize("generator", [VECTOR, NET, RULE, INTERLACED_RULE])
def test_our_json_keeps_the_integers_and_drops_the_claims(generator):
    exported = generator.model_dump(mode="json") | {"id": "g1", "names": ["ours"], "criterion_value": 1e-9}
    assert read(json.dumps(exported)) == generator
    assert read(generator.model_dump_json()) == generator


@pytest.mark.parametrize(
    "generator",
    [
        VECTOR,
        NET,
        Lattice(n=13, dimension=1, z=(5,)),
        DigitalNet(n=2, n_min=1, dimension=2, bits=1, matrices=((1,), (1,))),
        DigitalNet(n=4, n_min=1, dimension=1, bits=63, matrices=((2**63 - 1, 2**61 + 1),)),
    ],
)
def test_export_then_import(generator):
    assert read_generator(write_lddata(generator)) == generator


@pytest.mark.parametrize("number", [2**64 - 1, 2**64 + 2, 2**95 + 2**32])
def test_large_numbers_stay_exact_in_a_long_file(number):
    bits = number.bit_length()
    net = read(f"# dnet\n2\n50\n1\n{bits}\n" + f"{number}\n" * 50)
    assert net.matrices == ((number >> bits - 64,),) * 50


def test_a_64_bit_net_is_read_whole_and_exported_with_63_rows():
    net = read(f"# dnet\n2\n1\n4\n64\n{2**64 - 1} {2**62 + 3}\n")
    assert net.matrices == ((2**64 - 1, 2**62 + 3),)
    again = read(write_lddata(net))
    assert (again.bits, again.matrices) == (63, ((2**63 - 1, 2**61 + 1),))


def test_exports_keep_to_what_qmcpy_parses():
    """It takes no blank line and no second space, and reads the third value of a net as 2^k."""
    for generator, expected in [
        (VECTOR, ["3", "1048576", "1", "182667", "279195"]),
        (NET, ["2", "2", "8", "4", "8 4 2", "9 12 10"]),
    ]:
        lines = write_lddata(generator).splitlines()
        assert lines[0] == ("# lattice" if generator is VECTOR else "# dnet")
        assert [line.split(" #")[0] for line in lines if line[0] != "#"] == expected


@pytest.mark.parametrize(
    "rule",
    [
        RULE,
        INTERLACED_RULE,
        PolynomialLattice(n=2, dimension=2, modulus=3, z=(1, 1)),
        PolynomialLattice(n=16, dimension=1, modulus=16, interlacing=3, z=(1, 7, 13)),
        PolynomialLattice(n=2**17, dimension=1, modulus=2**17 + 9, interlacing=4, z=(1, 77, 99123, 5001)),
    ],
)
def test_an_exported_rule_has_the_points_of_its_definition(rule):
    net = read(write_lddata(rule))
    assert (net.n, net.dimension) == (rule.n, rule.dimension)
    assert net.bits <= 63, "QMCPy refuses more by default"
    m, count = rule.n.bit_length() - 1, min(rule.n, 32)
    blocks = np.reshape(rule.z, (rule.dimension, rule.interlacing)).tolist()
    expected = [
        [interlaced([laurent_digits(h, q, rule.modulus) for q in block], m) for block in blocks]
        for h in range(count)
    ]
    np.testing.assert_allclose(points(net, count), expected, rtol=0, atol=2.0**-53)
