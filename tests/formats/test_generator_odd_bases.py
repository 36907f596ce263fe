"""Nets in an odd prime base, in and out."""

import pytest
from numpy.testing import assert_array_equal

from lowdisc import InvalidRequest, PrimeNet, read_generator, write_lddata
from lowdisc.points.generate import points

FAURE = "# dnet\n3 # base\n3 # dimensions\n2 # columns\n2 # digits\n3 1\n3 4\n3 7\n"
NET = PrimeNet(n=9, dimension=3, base=3, digits=2, matrices=((3, 1), (3, 4), (3, 7)))


@pytest.mark.parametrize(
    ("text", "format"),
    [
        (FAURE, None),
        (FAURE.replace("2 # columns", "9 # points"), None),
        (FAURE.removeprefix("# dnet\n"), "dnet"),
        (write_lddata(NET), None),
        (NET.model_dump_json(), None),
        (NET.model_dump_json(exclude={"kind"}), None),
    ],
)
def test_it_is_read(text, format):
    assert read_generator(text, format=format) == NET
    assert_array_equal(points(NET, seed=1), points(read_generator(text, format=format), seed=1))


def test_it_has_the_points_of_its_matrices():
    assert_array_equal(points(read_generator(FAURE)), points("faure", n=9, dimension=3))


def test_rows_past_63_bits_are_dropped():
    net = read_generator(f"# dnet\n3\n1\n1\n60\n{2 * 3**59 + 3**21 + 5}\n")
    assert (net.digits, net.matrices) == (39, ((2 * 3**38 + 1,),))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FAURE.replace("3 # base", "9"), "line 2: the base is 9, but it must be a prime"),
        (FAURE.replace("3 # base", "1"), "line 2: the base is 1"),
        (FAURE.replace("3 7", "3 9"), "line 8: matrix 3 has a column that does not fit in 2 digits"),
        (FAURE.replace("3 7", "3 7 1"), "line 8: this matrix has 3 columns"),
        (FAURE.replace("2 # digits", "3"), "line 6: the top row of matrix 1 is all 0"),
        (FAURE.replace("2 # digits", "0"), "line 5: digits = 0"),
        (FAURE.removesuffix("3 7\n"), "line 7: the file ends after 2"),
        ("# dnet\n3\n1\n40\n1\n" + "1 " * 40, "line 6: a matrix has 40 columns"),
        (NET.model_dump_json().replace('"base":3', '"base":9'), "must be a prime"),
        (NET.model_dump_json().replace('"digits":2', '"digits":41'), "do not fit in 64 bits"),
        (NET.model_dump_json().replace('"digits":2', '"digits":3'), "top row of matrix 1"),
        (NET.model_dump_json().replace('"n":9', '"n":27'), "do not give n = 27"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(InvalidRequest, match=message):
        read_generator(text)
