import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.service.support import refused


def upload(client, array):
    file = io.BytesIO()
    np.save(file, array)
    return client.post("/v1/arrays", content=file.getvalue())


@pytest.mark.parametrize("shape", [(5,), (140_000,), (20_000, 7), (3, 9000, 5), (2, 3, 1), (2, 2, 40_000)])
def test_an_array_comes_back_in_every_format(client, shape):
    array = np.random.default_rng(len(shape)).normal(size=shape)
    created = upload(client, array)
    assert (created.status_code, created.json()["shape"]) == (201, list(shape))
    url = created.headers["location"]
    assert_array_equal(client.get(url).json()["values"], array)
    assert_array_equal(np.load(io.BytesIO(client.get(url, params={"format": "npy"}).content)), array)
    table = np.loadtxt(io.BytesIO(client.get(url, params={"format": "csv"}).content), delimiter=",", ndmin=2)
    assert_array_equal(table, array.reshape(-1, shape[-1] if len(shape) > 1 else 1))
    assert client.delete(url).status_code == 204
    refused(client.get(url), 404)


def test_equal_numbers_are_stored_once_and_expire(client):
    first = client.post("/v1/arrays", content="1.25\n2.5\n-3\n").json()
    again = client.post("/v1/arrays", json=[1.25, 2.5, -3])
    assert (again.status_code, again.json()["id"]) == (200, first["id"])
    assert first["expires_at"] > first["created_at"]


def test_a_bad_file_is_refused_and_not_stored(client):
    before = client.get("/v1/arrays").json()
    refused(client.post("/v1/arrays", content="x,y\n1.5,2\n2.5\n3.5,4\n4.5,5\n"), 422, "line 3")
    refused(client.post("/v1/arrays", files={"file": b"1\n2\n"}), 422, "--data-binary")
    assert client.get("/v1/arrays").json() == before


def test_a_stored_table_keeps_its_columns_and_what_was_noted_of_them(client):
    rows = "run,state,y,z\n2,ok,1.5,NA\n1,bad,2.5,oops\n3,ok,4,1\n4,ok,8,2\n"
    array = client.post("/v1/arrays", content=rows).json()
    assert (array["shape"], array["columns"]) == ([4, 4], ["run", "state", "y", "z"])
    assert client.get(f"/v1/arrays/{array['id']}").json()["values"][0] == [2, None, 1.5, None]

    def integrate(column):
        design = {"generator": "sobol", "n": 2, "dimension": 1, "seed": 1, "replications": 2}
        values = {"array": array["id"], "columns": [column]}
        return client.post("/v1/integrals?wait=60", json={"design": design, "values": values})

    assert integrate("y").json()["result"]["estimate"] == 4
    refused(integrate("z"), 422, "line 3", "'oops'")


def test_a_vector_with_a_failed_run_comes_back(client):
    array = client.post("/v1/arrays", content="1.5\nNA\n4\n").json()
    assert client.get(f"/v1/arrays/{array['id']}").json()["values"] == [1.5, None, 4]
