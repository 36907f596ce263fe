"""Cut, contradictory and oversized generator files are refused, with the place of the fault."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lowdisc.errors import FileNeedsFormat, FileNeedsN, InvalidRequest, PastLimit
from lowdisc.formats.generator_files import FORMATS, MAX_FILE_BYTES, read_generator, write_lddata

LATTICE = "# lattice\n3\n13\n1\n5\n3\n"
DNET = "# dnet\n2\n2\n8\n4\n8 4 2\n9 12 10\n"
PLATTICE = "# plattice\n2\n3\n5\n37\n1\n26\n30\n"
SOBOLJK = "# soboljk\n# 4 dimensions\n2 1 0 1\n3 2 1 1 3\n4 3 1 1 3 1\n"
SOBOL = "# Initial direction numbers m_{j,c} for Sobol points\n4\n5\n1\n1 3\n1 3 1\n"
INTERLACED = "# Parameters for a digital net in base 2\n1\n2 # Interlacing factor\n2\n2\n3\n4 2\n4 6\n"
WHOLE = [LATTICE, DNET, PLATTICE, SOBOLJK, SOBOL, INTERLACED]
JSON = [
    '{"n": 13, "z": [1, 5]}',
    '{"modulus": 37, "interlacing": 2, "z": [1, 26]}',
    '{"kind": "digital_net", "dimension": 2, "bits": 3, "matrices": [[4, 2], [4, 6]]}',
]
OLDER = [
    "2 // Number of columns\n2 // Number of rows\n4\n1\n1\nPolynomial\n1 1 1\n0 1\n1 1\n1 0\n0.5 // Merit\n",
    "2 // Number of columns\n2 // Number of rows\n4\n1\n1\nExplicit\n1 0\n0 1\n",
    "Ordinary // Construction method\n8\n2\n0\n0\n1\n3\n0.5 // Merit\n",
    "Ordinary Lattice - Modulus = 2^3 - Generating vector = [1, 3]\nMerit: 2",
    "Sobol Digital Net - Direction numbers =\nCoordinate 1:\n0\n1\nMerit: 2",
    "Polynomial Digital Net - Modulus = 1 1 1 - GeneratingVector =\n1\n0 1\nMerit: 2",
    "Explicit Digital Net - Matrix size = 2x2\nCoordinate 1:\n1 0\n0 1\nMerit: 2",
]
BARE = ["1 2 4\n1 3 5\n", "0 0\n"]
REFUSALS = [
    ("", {}, "line 1: the file ends before its first number"),
    ("# lattice\n2\n8\n1\n4\n", {}, "line 5: z_2 = 4 shares a factor with n = 8"),
    ("# lattice\n2\n8\n1\n9\n", {}, "line 5: z_2 = 9 must lie between 1 and n − 1 = 7"),
    ("# lattice\n1\n4294967296\n1\n", {}, "line 3: n = 4294967296 should be less than or equal to"),
    ("# lattice\n99999999999999\n8\n1\n", {}, "line 2: dimension = 99999999999999 must lie between"),
    (LATTICE + "7\n", {}, "line 7: this is past the 3 components that line 2 announces"),
    (LATTICE, {"n": 17}, "line 3: the file is for n = 13, but the request says n = 17"),
    (LATTICE, {"format": "dnet"}, "line 1: this is a lattice file, but the request says dnet"),
    (LATTICE, {"format": "json"}, "line 1: the file does not start like JSON"),
    (LATTICE, {"format": "latice"}, "format: must be one of lattice, dnet"),
    (LATTICE, {"n": 0}, "n: must lie between 2 and"),
    ("# dnet\n" + LATTICE, {}, "line 2: this is a lattice file, but line 1 says dnet"),
    ("3\n13\n1\n5\n3\n", {"n": 17}, "line 2: the file is for n = 13"),
    ("4\n13\n1\n5\n3\n", {"n": 17}, "line 5: the file ends after 3 of the 4"),
    ("1\n5\n3\n", {}, "line 1: the file has no header, so give n"),
    ("1\n5\n3\n", {"n": 2**40}, "n = 1099511627776 must lie between 2 and 2147483648"),
    ("1 1\n2 5\n4 3\n", {"n": 13}, "line 3: expected two numbers, j = 3 and z_j"),
    ("1\n182,667\n", {"n": 2**20}, "line 2: expected one component but found 2"),
    ("1;181,667\n", {"n": 2**20}, "line 1: a number seems to have thousands separators"),
    ("1 181,667\n", {"n": 2**20}, "line 1: a number seems to have thousands separators"),
    ('"1,024","2,048"\n', {"format": "dnet"}, "line 1: a number seems to have thousands separators"),
    ("1;1\n2;181\xa0667\n", {"n": 2**20}, "line 2: a number seems to have thousands separators"),
    ("NaN,4,2\n9,12,10\n", {"format": "dnet"}, "line 1: this may be a title or a damaged matrix"),
    ("1,,3\n", {"n": 13}, "line 1: a cell between two numbers is empty"),
    ("NaN\n5\n3\n", {"n": 13}, "line 1: this may be a title or a damaged z_1"),
    ("1\n#N/A\n3\n", {"n": 13}, "line 2: '#N/A' is not a non-negative integer"),
    ("1\n-5\n", {"n": 13}, "line 2: '-5' is not a non-negative integer"),
    ("1\n5.5\n", {"n": 13}, "line 2: '5.5' is not"),
    ("1\n1.2345679e+08\n", {"n": 2**31 - 1}, "line 2: 1.2345679e+08 may have been rounded"),
    ("1\n" + "9" * 10**5, {"n": 13}, "line 2: '99999999999999999999'… is too long"),
    ("# lmscramble\n2\n1\n2\n2 1\n", {}, "line 1: lmscramble is a randomisation"),
    (DNET.replace("t\n2", "t\n4"), {}, "line 2: the base is 4"),
    (DNET.replace("\n8\n", "\n16\n"), {}, "line 6: this matrix has 3 columns, but line 4 says 16"),
    (DNET.replace("12", "16"), {}, "line 7: matrix 2 has a column that does not fit in 4 bits"),
    (DNET.replace("\n4\n", "\n257\n"), {}, "line 5: bits = 257 must lie between 1 and 256"),
    (DNET[:-4], {}, "line 7: this matrix has 2 columns, but the first has 3"),
    (DNET, {"n": 4}, "line 4: the file is for n = 8"),
    ("8 4 2\n9 12 10\n", {}, "line 1: the file does not name its format"),
    (DNET, {"format": "col"}, "line 1: this is a dnet file, but the request or the name .col says col"),
    ("2\n3\n4\n8 4 2\n9 12 10", {"format": "col"}, "line 1: a col file has no header"),
    ("8 4 2\n9 12 10\n", {"format": "dnet", "n": 4}, "line 2: the file is for n = 8"),
    (INTERLACED.replace("r\n2", "r\n3"), {}, "line 4: expected dimension × interlacing = 2"),
    (PLATTICE.replace("37", "19"), {}, "line 5: the modulus 19 does not have the degree k = 5 of line 4"),
    (PLATTICE.replace("26", "33"), {}, "line 7: z_2 = 33 must be non-zero, and of lower degree"),
    (PLATTICE, {"n": 16}, "line 4: the file is for n = 32"),
    (SOBOLJK.replace("3 2 1 1 3", "3 2 1 1 2"), {}, "line 4: the direction number m_2 = 2 must be odd"),
    (SOBOLJK.replace("3 2 1 1 3", "3 2 1 1 5"), {}, "line 4: the direction number m_2 = 5 must be odd"),
    (SOBOLJK.replace("3 2 1 1 3", "3 2 7 1 3"), {}, "line 4: the coefficients 7 must be below 2^1"),
    (SOBOLJK.replace("3 2 1 1 3", "5 2 1 1 3"), {}, "line 4: expected dimension 3"),
    (SOBOLJK[:-3], {}, "line 5: dimension 4 needs 3 direction numbers, not 2"),
    (SOBOLJK, {"n": 100}, "n = 100 must be a power of 2"),
    (SOBOL, {"n": 64}, "line 3: the file is for n = 32"),
    (SOBOL.replace("\n5\n", "\n9999999999\n"), {}, "line 3: k = 9999999999 must lie between"),
    ('{"n": 8, "z": [1, 4]}', {}, "z[1]: z_2 = 4 shares a factor with n = 8"),
    ('{"n": 8, "z": [1, true]}', {}, "z[1]: give an integer"),
    ('{"n": 8, "z": [1, NaN]}', {}, "z[1]: give an integer"),
    ('{"n": 8, "z": []}', {}, "z: give a list that is not empty"),
    ('{"z": [1]}', {}, "n: give an integer"),
    ('{"n": 8, "z": [1], "dimension": 2}', {}, "dimension: the other fields give 1"),
    ('{"n": 8, "z": [1], "interlacing": 2}', {}, "'interlacing' is no field of a lattice"),
    ('{"n": 8, "n": 16, "z": [1]}', {}, "the key 'n' stands twice"),
    ('{"n": 64, "modulus": 37, "z": [1]}', {}, "n: the other fields give 32"),
    ('{"modulus": 37, "interlacing": 2, "z": [1, 3, 5]}', {}, "z: z has 3 polynomials, not 4"),
    ('{"n": 8,\n"z": [1, 3', {}, "this is not valid JSON: EOF while parsing a list at line 2"),
    (JSON[0], {"n": 8}, "n: the file is for n = 13"),
    (JSON[0], {"format": "dnet"}, "line 1: this is a json file, but the request says dnet"),
    ("// ours\n" + JSON[0], {}, "this is not valid JSON: expected value at line 1"),
    ("\nNot found\n", {}, "line 2: this is text, and no line of numbers follows"),
    ("[" * 10**5, {}, "this is not valid JSON: recursion limit"),
    ("[" + "9" * 10**5 + "]", {}, "this is not valid JSON: number out of range"),
]


@pytest.mark.parametrize(("text", "options", "message"), REFUSALS, ids=[case[2] for case in REFUSALS])
def test_the_error_names_the_place_and_the_cause(text, options, message):
    with pytest.raises(InvalidRequest, match="^" + re.escape(message)):
        read_generator(text.encode(), **options)


@pytest.mark.parametrize(
    ("text", "error"), [("1\n5\n3\n", FileNeedsN), ("8 4 2\n9 12 10\n", FileNeedsFormat)]
)
def test_a_missing_argument_has_its_own_error(text, error):
    with pytest.raises(error):
        read_generator(text)


def test_a_fault_deep_in_a_large_file_is_traced_to_its_line():
    lines = ["# lattice", "60000", "1024", *["  1", "", "\t433 "] * 30000]
    lines[70_001] = "434"
    with pytest.raises(InvalidRequest, match=r"^line 70002: z_46666 = 434 shares a factor"):
        read_generator("\n".join(lines))


@pytest.mark.parametrize("text", WHOLE)
def test_a_file_cut_after_any_line_is_refused_at_that_line(text):
    lines = text.splitlines()
    assert read_generator(text.encode()).n >= 4
    for kept in range(1, len(lines)):
        with pytest.raises(InvalidRequest, match=f"^line {kept}: the file ends"):
            read_generator("\n".join(lines[:kept]).encode())


@pytest.mark.parametrize(
    ("start", "unit", "count", "message"),
    [
        (b"", b"1", MAX_FILE_BYTES + 1, "at most 64 MiB"),
        (b"", b"\n", 2 * 10**6, "fewer than 1000000 lines"),
        (b"", b"1 ", 5 * 10**6, "line 1: a line must be shorter than 4000000"),
        (b"", b"1 " * 10**6 + b"\n", 5, "line 5: a file may hold at most 4000000 numbers"),
        (b"[", b"1,", 5 * 10**6, "at most 4000000 values"),
        (b"", b"1 ", 100_001, "at most 100000 dimensions"),
    ],
    ids=["bytes", "lines", "length", "numbers", "values", "dimensions"],
)
def test_limits(start, unit, count, message):
    with pytest.raises(PastLimit, match=message):
        read_generator(start + unit * count, n=8)


@st.composite
def damaged_files(draw):
    """A good file with a few of its words and separators replaced."""
    pieces = re.findall(r"\w+|\W", draw(st.sampled_from(WHOLE + JSON + OLDER + BARE)))
    numbers = st.integers(0, 70) | st.sampled_from([2**31, 2**63, 2**64 - 1, 2**64, 10**39, -1])
    words = st.sampled_from(["", "\n", "#", ",", '"', "[]", "{}", "null", "1e99", "1e999", "²", "٣", "\0"])
    for _ in range(draw(st.integers(1, 3))):
        pieces[draw(st.integers(0, len(pieces) - 1))] = draw(numbers.map(str) | words)
    return "".join(pieces).encode()


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(
    data=damaged_files() | st.binary(max_size=30) | st.text("0123 \n", max_size=30).map(str.encode),
    format=st.none() | st.sampled_from(FORMATS),
    n=st.none() | st.sampled_from([-1, 2, 8, 13, 32, 2**63, 2**70]),
)
def test_any_bytes_give_a_generator_or_invalid_request(data, format, n):
    try:
        generator = read_generator(data, format=format, n=n)
    except InvalidRequest:
        return
    assert n in (None, generator.n)
    again = read_generator(write_lddata(generator).encode())
    assert (again.n, again.dimension) == (generator.n, generator.dimension)


@pytest.mark.parametrize("z", [(1, 5, 3), (1, 433, 229) * 9])
def test_a_vector_that_lost_its_line_breaks_is_refused(z):
    with pytest.raises(InvalidRequest, match="--data-binary"):
        read_generator("".join(map(str, z)).encode(), n=1024)
