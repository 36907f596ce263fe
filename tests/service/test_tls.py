"""HTTPS, with a lab's own certificate authority."""

import ssl

import httpx
import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from lowdisc.errors import InvalidRequest
from lowdisc_app.api.tls import server_context
from tests.service.support import alive, eventually, serving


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


def test_https_is_served_also_after_the_api_has_hung(files, tmp_path):
    options = ("--tls-cert", files / "certificate", "--tls-key", files / "key", "--hang-seconds", 3)
    trusting = ssl.create_default_context(cafile=files / "authority")
    with serving(tmp_path / "data", "--workers", 0, *options, log=tmp_path / "log") as service:
        assert service.url.startswith("https://127.0.0.1:")
        with pytest.raises(httpx.TransportError):
            httpx.get(service.url.replace("https", "http"), trust_env=False)
        (api := service.api()).suspend()
        eventually(lambda: not alive([api]))
        assert httpx.get(f"{service.url}/v1/jobs", verify=trusting, trust_env=False, timeout=120).is_success
    assert "the API hangs" in service.log.read_text()
