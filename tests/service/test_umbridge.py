"""Surrogates through the `umbridge` package's own client."""

import numpy as np
import pytest
import umbridge

from tests.service.support import finished, refused
from tests.service.test_keys import lab  # noqa: F401

_DESIGN = {"generator": "lattice", "n": 256, "dimension": 2, "seed": 3, "lower": [1, -2], "upper": [3, 2]}
_X = [1.7, 0.4]


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def truth(x):
    first, second = np.sin(np.pi * x[..., 0]), np.cos(np.pi * x[..., 1] / 2)
    return np.stack([first + second, first * second, 2 * second], axis=-1)


def fitted(client, outputs=3, **fields):
    x = client.get("/v1/points", params=_DESIGN).json()["points"]
    body = {"method": "gp", "design": _DESIGN, "values": truth(np.array(x))[:, :outputs].tolist(), **fields}
    return finished(client, body, "/v1/surrogates")["result"]["id"]


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("fields", [{"method": "gp"}, {"method": "kernel"}, {"method": "trig"}], ids=str)
def test_a_surrogate_is_a_model(running, client, fields, outputs):
    if fields["method"] != "gp":
        fields = fields | {"alpha": 3, "weights": {"type": "product", "gamma": [1, 1]}}
    name = fitted(client, outputs, **fields)
    model = umbridge.HTTPModel(running.url, name)
    assert (model.get_input_sizes(), model.get_output_sizes()) == ([2], [outputs])

    predicted = client.post(f"/v1/surrogates/{name}/predict", json={"x": [_X]}).json()["mean"]
    assert model([_X]) == [np.ravel(predicted).tolist()]
    np.testing.assert_allclose(model([_X]), [truth(np.array(_X))[:outputs]], atol=1e-4)

    steps = 1e-6 * np.eye(2)
    jacobian = ((truth(_X + steps) - truth(_X - steps)) / 2e-6).T[:outputs]
    sens, vec = [2, -1, 0.5][:outputs], [0.3, -2]
    np.testing.assert_allclose(model.gradient(0, 0, [_X], sens), sens @ jacobian, atol=1e-2)
    np.testing.assert_allclose(model.apply_jacobian(0, 0, [_X], vec), jacobian @ vec, atol=1e-2)
    assert not model.supports_apply_hessian()


def test_a_network_is_a_model(running, client):
    name = fitted(client, method="dnn", max_epochs=5)
    model = umbridge.HTTPModel(running.url, name)
    assert model([_X]) == client.post(f"/v1/surrogates/{name}/predict", json={"x": [_X]}).json()["mean"]
    jacobian = np.transpose(
        [np.subtract(model([list(_X + h)]), model([list(_X - h)]))[0] / 2e-5 for h in 1e-5 * np.eye(2)]
    )
    sens, vec = [2, -1, 0.5], [0.3, -2]
    np.testing.assert_allclose(model.gradient(0, 0, [_X], sens), sens @ jacobian, atol=1e-5)
    np.testing.assert_allclose(model.apply_jacobian(0, 0, [_X], vec), jacobian @ vec, atol=1e-5)


def test_a_deleted_surrogate_is_no_model(running, client):
    name = fitted(client, alpha=1)
    model = umbridge.HTTPModel(running.url, name)
    assert client.delete(f"/v1/surrogates/{name}").is_success
    assert name not in umbridge.supported_models(running.url)
    with pytest.raises(Exception, match="type ModelNotFound"):
        model([_X])


@pytest.mark.parametrize(
    ("path", "change", "kind", "words"),
    [
        ("/Gradient", {"input": [[1.5]]}, "InvalidInput", "input: needs a vector of length 2, not 1"),
        ("/Gradient", {"input": [_X, _X]}, "InvalidInput", "input"),
        ("/Gradient", {"input": [[1.5, True]]}, "InvalidInput", "input[0][1]"),
        ("/Gradient", {"input": [[0, 0]]}, "InvalidInput", "1 to 3"),
        ("/Gradient", {"sens": [1]}, "InvalidInput", "sens: needs a vector of length 3"),
        ("/Gradient", {"sens": [1e308] * 3}, "InvalidInput", "overflows"),
        ("/Gradient", {"outWrt": 1}, "InvalidInput", "outWrt"),
        ("/Gradient", {"config": {"level": 2}}, "InvalidInput", "config"),
        ("/Gradient", {"name": "other"}, "ModelNotFound", "other"),
        ("/ApplyHessian", {}, "UnsupportedFeature", "first derivatives"),
    ],
)
def test_refusals_follow_the_protocol(client, path, change, kind, words):
    body = {"name": fitted(client), "input": [_X], "sens": [1, 1, 1], "outWrt": 0, "inWrt": 0}
    response = client.post(path, json=body | change)
    refused(response, 400, words)
    assert response.json()["error"] == {"type": kind, "message": response.json()["detail"]}


def test_the_key_is_a_password_in_netrc(running, client, lab, tmp_path, monkeypatch):  # noqa: F811
    name, netrc = fitted(lab.ada), tmp_path / "netrc"
    monkeypatch.setenv("NETRC", str(netrc))
    netrc.write_text(f"machine 127.0.0.1 login key password {lab.secrets['ci']}\n")
    model = umbridge.HTTPModel(running.url, name)
    assert model([_X]) == lab.ci.post("/Evaluate", json={"name": name, "input": [_X]}).json()["output"]

    netrc.write_text("machine 127.0.0.1 login key password wrong\n")
    with pytest.raises(Exception, match=r"type Unauthorized.*unknown"):
        model([_X])
    refused(client.get("/Info", headers={"Authorization": "Basic é!".encode()}), 401)
    # A browser sends a password that it remembers by itself, so no other call takes one.
    refused(client.get("/v1/jobs", auth=("key", lab.secrets["root"])), 401)
