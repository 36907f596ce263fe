"""HTTPS, with a lab's own certificate authority."""

import ssl
import subprocess
import sys

import numpy as np
import pytest
import trustme
import yaml
from cryptography.hazmat.primitives import serialization

from benchmarks.service import ROOT
from lowdisc import Client
from lowdisc.errors import InvalidRequest, Unavailable
from lowdisc.points.generate import points
from lowdisc_app.api.tls import server_context
from tests.service.support import alive, eventually, serving

DESIGN = {"n": 1 << 16, "dimension": 16, "seed": 1}  # Large enough to be streamed.


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    issued = authority.create_child_ca().issue_cert("127.0.0.1")
    key, chain = issued.private_key_pem.bytes(), b"".join(one.bytes() for one in issued.cert_chain_pems)
    contents = {
        "authority": authority.cert_pem.bytes(),
        "certificate": chain,
        "key": key,
        "both": key + chain,
        "other-key": authority.private_key_pem.bytes(),
        "rsa-key": trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.bytes(),
        "encrypted": serialization.load_pem_private_key(key, None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(b"passphrase"),
        ),
        "der": ssl.PEM_cert_to_DER_cert(issued.cert_chain_pems[0].bytes().decode()),
        "empty": b"",
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize(
    ("certificate", "key", "message"),
    [
        ("missing", "key", "--tls-cert .*missing: No such file"),
        ("certificate", "missing", "--tls-key .*missing: No such file"),
        ("key", "certificate", "--tls-cert .*BEGIN CERTIFICATE"),
        ("der", "key", "--tls-cert .*PEM"),
        ("empty", "key", "--tls-cert .*PEM"),
        (".", "key", "--tls-cert "),
        ("certificate", "certificate", "--tls-key.* private key"),
        ("certificate", "other-key", "--tls-key .*not the key"),
        ("certificate", "rsa-key", "--tls-key .*not the key"),
        ("certificate", "encrypted", "--tls-key .*is encrypted"),
    ],
)
def test_a_wrong_file_is_named(files, certificate, key, message):
    with pytest.raises(InvalidRequest, match=message):
        server_context(files / certificate, files / key)


def test_one_file_may_hold_both(files):
    assert server_context(files / "both", files / "both").minimum_version >= ssl.TLSVersion.TLSv1_2


@pytest.fixture(scope="module")
def service(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("https")
    options = ("--tls-cert", files / "certificate", "--tls-key", files / "key", "--hang-seconds", 3)
    with serving(folder / "data", "--workers", 0, *options, log=folder / "log") as running:
        yield running


def test_a_client_needs_the_labs_authority(service, files, monkeypatch):
    with Client(service.url) as stranger, pytest.raises(Unavailable, match="LOWDISC_CA_FILE"):
        stranger.points("sobol", **DESIGN)
    monkeypatch.setenv("LOWDISC_CA_FILE", str(files / "authority"))
    with Client(service.url) as client:
        assert np.array_equal(client.points("sobol", **DESIGN), points("sobol", **DESIGN))


def test_the_compose_files_health_check_follows(service):
    *_, code = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["api"]["healthcheck"][
        "test"
    ]
    check = [sys.executable, "-c", code.replace("8000", service.url.rpartition(":")[2])]
    done = subprocess.run(check, env={"LOWDISC_TLS_CERT": "given"}, capture_output=True, text=True)
    assert "503 Service Unavailable" in done.stderr  # It has no worker.


def test_a_hung_api_is_replaced(service, files):
    (api := service.api()).suspend()
    eventually(lambda: not alive([api]))
    with Client(service.url, ca_file=files / "authority", timeout=180) as client:
        assert client.points("sobol", n=2, dimension=1, seed=0).shape == (2, 1)
    assert "the API hangs" in service.log.read_text()
