import io
import json

import numpy as np
import pytest

from lowdisc.formats.array_writer import Table


def read(table, data):
    if table.format == "json":
        return np.array(json.loads(data)["points"])
    if table.format == "csv":
        return np.loadtxt(io.BytesIO(data), delimiter=",", ndmin=2).reshape(table.shape)
    if table.format == "npy":
        return np.load(io.BytesIO(data))
    return np.frombuffer(data, np.dtype(table.dtype).newbyteorder("<")).reshape(table.shape)


@pytest.mark.parametrize("format", ["json", "csv", "npy", "raw"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("shape", [(1, 1), (7, 1), (500, 3), (1, 7, 2), (4, 7, 3), (3, 1, 1)])
def test_every_number_reads_back_exactly_whatever_the_blocks(format, dtype, shape):
    random = np.random.default_rng(0)
    x = (random.normal(size=shape) * 10.0 ** random.integers(-35, 35, shape)).astype(dtype)
    layers = x.reshape(-1, *shape[-2:])
    table = Table(format, shape, dtype)
    data = b"".join(table.chunks([layers]))
    np.testing.assert_array_equal(read(table, data), x)
    assert read(table, data).shape == shape
    assert table.size == (len(data) if table.binary else None)
    by_rows = (layer[None, row : row + 3] for layer in layers for row in range(0, shape[-2], 3))
    by_layers = (layers[layer : layer + 2] for layer in range(0, len(layers), 2))
    assert b"".join(table.chunks(by_rows)) == b"".join(table.chunks(by_layers)) == data


def test_the_bytes_of_each_format():
    def write(format):
        return b"".join(
            Table(format, (2, 2), "float32").chunks([np.array([[[0, 0.5], [-1, 2]]], np.float32)])
        )

    assert write("json") == b'{"points":[[0.0,0.5],[-1.0,2.0]]}'
    assert write("csv") == b"0.0,0.5\n-1.0,2.0\n"
    assert write("raw").hex() == "000000000000003f000080bf00000040"
    header = b"\x93NUMPY\x01\x00v\x00{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2), }"
    assert write("npy") == header.ljust(127) + b"\n" + write("raw")
