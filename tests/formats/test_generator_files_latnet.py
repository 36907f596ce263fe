"""LatNet Builder's older outputs, in the layouts that its versions up to 2.1.2 write."""

import re

import pytest

from lowdisc.errors import InvalidRequest
from lowdisc.formats.generator_files import read_generator, write_lddata
from lowdisc.generators import DigitalNet, Lattice, PolynomialLattice

NET = DigitalNet(n=4, n_min=1, dimension=2, bits=2, matrices=((2, 1), (2, 3)))
INTERLACED = DigitalNet(n=4, n_min=1, dimension=1, bits=4, matrices=((0b1100, 0b0111),))
RULE = PolynomialLattice(n=8, dimension=2, modulus=0b1011, z=(1, 0b110))
INTERLACED_RULE = PolynomialLattice(n=8, dimension=1, modulus=0b1011, interlacing=2, z=(1, 0b110))
VECTOR = Lattice(n=16, n_min=1, dimension=3, z=(1, 7, 5))

MATRICES = "//dim = 0\n1 0\n0 1\n//dim = 1\n1 1\n0 1\n"
RULE_MATRICES = "//dim = 0\n0 0 1\n0 1 0\n1 0 1\n//dim = 1\n1 1 1\n1 1 0\n1 0 0\n"
POLYNOMIAL = "Polynomial Digital Net - Modulus = 1 1 0 1 - GeneratingVector =\n"
MACHINE_END = "1.5e-05  // Merit\n0.0021  // Time\n"
END = "Merit: 1.5e-05\nELAPSED CPU TIME: 0.0021 seconds"


def header(k, interlacing=1):
    return (
        f"{k}  // Number of columns\n{k}  // Number of rows\n{2**k}  // Number of points\n"
        f"2  // Dimension of points\n{interlacing}  // Interlacing factor\n"
    )


EXPLICIT = f"{header(2)}Explicit  // Construction method\n{MATRICES}"
MACHINE_RULE = f"Polynomial  // Construction method\n1 1 0 1  // modulus\n1\n0 1 1\n{RULE_MATRICES}"
MACHINE_LATTICE = (
    "Ordinary  // Construction method\n16  // Number of points\n3  // Dimension of points\n"
    "2  // Base\n4  // Maximum level\n1\n7\n5\n"
)
WORDED_LATTICE = "Ordinary Lattice - Modulus = 2^4 - Generating vector = [1, 7, 5]\n"
FILES = [
    (EXPLICIT, NET),
    (EXPLICIT + MACHINE_END, NET),
    (f"{header(2, 2)}Explicit  // Construction method\n{MATRICES}{MACHINE_END}", INTERLACED),
    (f"{header(2)}Sobol  // Construction method\n0\n1\n{MATRICES}{MACHINE_END}", NET),
    (f"{header(2)}Sobol Digital Net - Direction numbers = \n  0 \n  1 \n{MATRICES}{END}", NET),
    (header(3) + MACHINE_RULE + MACHINE_END, RULE),
    (header(3, 2) + MACHINE_RULE + MACHINE_END, INTERLACED_RULE),
    (f"{header(3)}{POLYNOMIAL}  1\n  0 1 1\n{RULE_MATRICES}{END}", RULE),
    (MACHINE_LATTICE + MACHINE_END, VECTOR),
    (WORDED_LATTICE + END, VECTOR),
    ("====\n  Input\n====\nDimension: 3\n====\n  Result\n====\n" + WORDED_LATTICE + END, VECTOR),
    ("BEST LATTICE: lattice(16, [1, 7, 5]): 0.25\n", VECTOR),
    (f"{POLYNOMIAL}  1\n  0 1 1\n{END}", RULE),
    (f"{POLYNOMIAL}Coordinate 1:\n  1\n  0 1 1\n{END}", INTERLACED_RULE),
    (f"Sobol Digital Net - Direction numbers = \n  0 \n  1 \n{END}", NET),
    (f"Sobol Digital Net - Direction numbers = \nCoordinate 1:\n  0 \n  1 \n{END}", INTERLACED),
    (
        "Explicit Digital Net - Matrix size = 2x2\n"
        f"Coordinate 1:\n1 0\n0 1\n\nCoordinate 2:\n1 1\n0 1\n\n{END}",
        NET,
    ),
    (
        "Explicit Digital Net - Matrix size = 2x2\nCoordinate 1:\n"
        f"    Component 1:\n1 0\n0 1\n\n    Component 2:\n1 1\n0 1\n\n{END}",
        INTERLACED,
    ),
    (
        "# Parameters for a digital net in base 2\n1\n2\n2\n# Columns of original gen. matrices\n2 1\n"
        "# Columns of scrambling matrices\n3 1\n# Columns of scrambled gen. matrices\n3 1\n",
        DigitalNet(n=4, n_min=1, dimension=1, bits=2, matrices=((3, 1),)),
    ),
]


@pytest.mark.parametrize(("text", "generator"), FILES, ids=range(len(FILES)))
def test_each_layout(text, generator):
    assert read_generator(text, n=generator.n) == generator
    assert read_generator(text.replace(" ", "\xa0"), n=generator.n) == generator
    assert read_generator(text.replace("\n", "\r\n").encode("utf-16"), n=generator.n) == generator


def test_a_rule_has_the_matrices_that_are_listed_with_it():
    listed = read_generator(f"{header(3)}Explicit  // Construction method\n{RULE_MATRICES}")
    assert read_generator(write_lddata(RULE)) == listed


@pytest.mark.parametrize(
    "text", [EXPLICIT, header(3) + MACHINE_RULE, MACHINE_LATTICE, f"{POLYNOMIAL}1\n0 1\nMerit: 2"]
)
def test_a_cut_file_is_refused(text):
    lines = text.splitlines()
    for kept in range(2, len(lines)):
        with pytest.raises(InvalidRequest, match="if the file was cut"):
            read_generator("\n".join(lines[:kept]))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (EXPLICIT, {"n": 8}, "line 3: the file is for n = 4"),
        (EXPLICIT, {"format": "lattice"}, "line 1: this is a dnet file, but the request says lattice"),
        (EXPLICIT.replace("4  //", "8  //"), {}, "line 3: 8 points do not match 2 columns"),
        (EXPLICIT.replace("1 1\n", "1 2\n"), {}, "line 11: expected only zeros and ones"),
        (
            header(2, 3) + "Explicit\n" + MATRICES,
            {},
            "line 5: 2 matrices of 2 rows do not suit interlacing 3",
        ),
        (
            header(3) + "Explicit\n0 0 1\n0 1 0\n1 0 0\n0 0 1\n0 1 0\n1 1 1",
            {},
            "line 7: these matrices are upside",
        ),
        (WORDED_LATTICE * 2, {}, "line 1: the file holds the results of several runs"),
        ((EXPLICIT + MACHINE_END) * 2, {}, "line 13: the file holds the results of several runs"),
        (WORDED_LATTICE[:-4], {}, "line 1: expected the modulus and [the generating vector]"),
    ],
)
def test_faults_are_traced_to_their_line(text, options, message):
    with pytest.raises(InvalidRequest, match="^" + re.escape(message)):
        read_generator(text, **options)
