"""Generating matrices are read in the right bit order, misread ones are refused, and sound ones never are."""

import json
from itertools import product

import numpy as np
import pytest

from lowdisc.errors import FileNeedsFormat, InvalidRequest
from lowdisc.formats.generator_files import format_for, read_generator, write_lddata
from lowdisc.generators import DigitalNet, PolynomialLattice
from lowdisc.generators.sobol import joe_kuo, sobol_columns
from lowdisc.points.generate import points


def digits(columns, bits):
    """Zeros and ones with the axes (matrix, row, column)."""
    return np.array([[list(f"{c:0{bits}b}") for c in matrix] for matrix in columns], int).transpose(0, 2, 1)


def integers(net):
    """Each column as an integer, top row most significant."""
    return [[int("".join(map(str, column)), 2) for column in matrix.T] for matrix in net]


def sobol(dimension, columns, interlacing=1, first=0):
    chosen = slice(first, first + dimension * interlacing)
    net = digits(sobol_columns(*(part[chosen] for part in joe_kuo()), columns).tolist(), columns)
    return interlaced(net, interlacing)


def interlaced(net, factor):
    _, rows, columns = net.shape
    return net.reshape(-1, factor, rows, columns).transpose(0, 2, 1, 3).reshape(-1, factor * rows, columns)


def random_net(dimension, rows, columns, seed=0):
    return np.random.default_rng(seed).integers(0, 2, (dimension, rows, columns))


def scrambled(net, rows):
    return (
        (np.tril(random_net(len(net), rows, net.shape[1]), -1) + np.eye(rows, net.shape[1], dtype=int))
        @ net
        % 2
    )


def rule(z, interlacing=1, modulus=1033):
    n = 1 << modulus.bit_length() - 1
    made = PolynomialLattice(
        n=n, dimension=len(z) // interlacing, modulus=modulus, interlacing=interlacing, z=z
    )
    net = read_generator(write_lddata(made))
    return digits(net.matrices, net.bits)


def table(lines):
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def with_header(lines, bits):
    return f"# dnet\n2\n{len(lines)}\n{len(lines[0])}\n{bits}\n{table(lines)}"


def as_json(lines, bits):
    return json.dumps({"bits": bits, "matrices": lines})


def is_net(generator, net):
    return np.array_equal(digits(generator.matrices, generator.bits), net[:, :64])


STRUCTURED = {
    "one coordinate": sobol(1, 4, 2),
    "small sobol": sobol(2, 3),
    "sobol": sobol(40, 32),
    "interlaced": sobol(2, 4, 2),
    "interlaced, 53 rows": sobol(3, 32, 5)[:, :53],
    "interlaced, 160 rows": sobol(3, 32, 5),
    "scrambled": scrambled(sobol(3, 10), 31),
    "interlaced and scrambled": interlaced(scrambled(sobol(24, 20), 26), 2),
    "polynomial lattice": rule((1, 800, 839)),
    "interlaced rule": rule((1, 800, 839, 753, 622, 150), 3),
}


@pytest.mark.parametrize("name", STRUCTURED)
def test_bare_matrices_show_their_bit_order(name):
    net = STRUCTURED[name]
    highest_first, lowest_first = table(integers(net)), table(integers(net[:, ::-1]))
    for text, format in [(highest_first, "dnet-msb"), (lowest_first, "col")]:
        assert is_net(read_generator(text, format=format), net)
        assert is_net(read_generator(text, format="dnet"), net)


def test_a_col_file_gives_the_points_of_interlaced_sobol_matrices():
    net = read_generator("3 14 50 234\n3 15 52 201\n", format="dnet")
    assert points(net, n=4).tolist() == [[0, 0], [0.75, 0.75], [0.4375, 0.9375], [0.6875, 0.1875]]


@pytest.mark.parametrize("name", [name for name, net in STRUCTURED.items() if net.shape[1] <= 64])
def test_reversed_matrices_are_refused_wherever_the_order_is_stated(name):
    net = STRUCTURED[name]
    right, wrong, bits = integers(net), integers(net[:, ::-1]), net.shape[1]
    for text, format, remedy in [
        (with_header(wrong, bits), None, "reverse each column's bits"),
        (as_json(wrong, bits), None, "reverse each column's bits"),
        (table(wrong), "dnet-msb", "give format col"),
        (table(right), "col", "give format dnet-msb"),
    ]:
        with pytest.raises(InvalidRequest, match=f"upside down.*{remedy}"):
            read_generator(text, format=format)


@pytest.mark.parametrize("seed", range(10))
def test_dense_matrices_need_their_bit_order_named(seed):
    net = random_net(12, 30, 30, seed)
    text = table(integers(net))
    with pytest.raises(FileNeedsFormat, match=r"format col .* format dnet-msb"):
        read_generator(text, format="dnet")
    assert is_net(read_generator(text, format="dnet-msb"), net)
    assert is_net(read_generator(text, format=format_for("NX.COL", "dnet")), net[:, ::-1])


def test_a_faint_pattern_does_not_reverse_the_bits():
    with pytest.raises(FileNeedsFormat):
        read_generator(table(integers(scrambled(sobol(2, 5), 7)[:, ::-1])), format="dnet")


def test_unused_rows_are_at_the_bottom():
    net = np.pad(random_net(4, 16, 16), ((0, 0), (0, 15), (0, 0)))
    assert is_net(read_generator(table(integers(net)), format="dnet"), net)


def test_a_hammersley_set_is_the_same_in_both_orders():
    assert read_generator("4 2 1\n1 2 4\n", format="dnet").matrices == ((4, 2, 1), (1, 2, 4))


WRAPPED = {
    "sobol": (sobol(2, 6), 3),
    "one matrix": (sobol(1, 6), 3),
    "without the identity": (sobol(30, 32, first=1), 16),
    "on four lines": (sobol(5, 32), 8),
    "interlaced": (sobol(4, 32, 2), 16),
    "interlaced, 53 rows": (sobol(4, 32, 5)[:, :53], 16),
    "scrambled": (scrambled(sobol(20, 16), 31), 8),
    "polynomial lattice": (rule((1, 800, 839)), 5),
}


@pytest.mark.parametrize("name", WRAPPED)
@pytest.mark.parametrize("order", [1, -1])
def test_wrapped_matrices_are_refused(name, order):
    net, width = WRAPPED[name]
    lines = [
        matrix[c : c + width] for matrix in integers(net[:, ::order]) for c in range(0, net.shape[2], width)
    ]
    named = "dnet-msb" if order == 1 else "col"
    for format in ("dnet", named):
        with pytest.raises(InvalidRequest, match="one line"):
            read_generator(table(lines), format=format)
    if order == 1:
        with pytest.raises(InvalidRequest, match="one line"):
            read_generator(as_json(lines, net.shape[1]))


@pytest.mark.parametrize(
    ("lines", "bits", "cause"),
    [
        (integers(sobol(5, 8).transpose(0, 2, 1)), 8, "they seem transposed"),
        (np.transpose(integers(sobol(8, 8))).tolist(), 8, "transpose the table"),
        (np.transpose(integers(sobol(6, 10, 2))).tolist(), 20, "transpose the table"),
        (sobol(3, 4).reshape(-1, 4).tolist(), 1, "write a column as one integer"),
    ],
    ids=["rows for columns", "matrices downwards", "interlaced downwards", "zeros and ones"],
)
def test_transposed_matrices_are_refused(lines, bits, cause):
    for text, format in [
        (table(lines), "dnet"),
        (with_header(lines, bits), None),
        (as_json(lines, bits), None),
    ]:
        with pytest.raises(InvalidRequest, match=cause):
            read_generator(text, format=format)


def test_too_many_rows_are_refused():
    with pytest.raises(
        InvalidRequest, match=r"^matrices\[0\]: .* stay below 2\^-2; .* number of rows \(32\)"
    ):
        read_generator(as_json(integers(sobol(3, 30)), 32))


def test_a_column_of_line_numbers_is_refused():
    lines = [[j, *matrix] for j, matrix in enumerate(integers(sobol(4, 8)), 1)]
    with pytest.raises(InvalidRequest, match="the first column numbers the lines"):
        read_generator(table(lines), format="dnet")


SOUND = STRUCTURED | {
    "sobol in another order": sobol(10, 16)[:, :, ::-1],
    "hammersley": np.concatenate([sobol(1, 12)[:, :, ::-1], sobol(3, 12)]),
    "repeated coordinates": sobol(1, 8).repeat(3, axis=0),
    "many coordinates of few columns": sobol(500, 2),
    "dense, with a zero top row by chance": random_net(32, 30, 5),
    "fewer rows than columns": sobol(3, 40)[:, :16],
    "a top row shared by chance": sobol(2, 3, first=7),
    "tiny and dense": random_net(24, 4, 4),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_nets_are_accepted(name):
    net = SOUND[name]
    assert is_net(read_generator(with_header(integers(net), net.shape[1])), net)
    if net.shape[1] <= 64:
        assert is_net(read_generator(as_json(integers(net), net.shape[1])), net)


@pytest.mark.parametrize(("modulus", "interlacing"), list(product([7, 8, 11], [1, 2])))
def test_every_small_rule_imports_from_its_export(modulus, interlacing):
    n = 1 << modulus.bit_length() - 1
    for z in product(range(1, n), repeat=2):
        assert len(rule(z * interlacing, interlacing, modulus)) == 2


def test_a_misread_net_that_is_stored_keeps_its_points():
    stored = {"kind": "digital_net", "n": 4, "n_min": 1, "dimension": 1, "bits": 4, "matrices": [[3, 14]]}
    for net in (DigitalNet.from_stored(stored), DigitalNet(**stored)):
        assert points(net, n=4).ravel().tolist() == [0, 3 / 16, 14 / 16, 13 / 16]
