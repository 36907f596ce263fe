"""The certificate and private key that the API serves TLS with."""

import ssl
from pathlib import Path
from typing import NoReturn

from lowdisc.errors import InvalidRequest


def server_context(certificate: Path, key: Path) -> ssl.SSLContext:
    """The context for TLS 1.2 and later. A refusal names the file at fault, which OpenSSL's does not."""
    its_certificate, its_key = f"--tls-cert {certificate}", f"--tls-key {key}"

    def refuse_passphrase() -> NoReturn:
        raise InvalidRequest(
            f"{its_key}: this key is encrypted, and the API must be able to restart unattended; "
            "give a copy from `openssl pkey -in KEY -out COPY` that only the service's user can read"
        )

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(certificate)
    except ssl.SSLError:
        raise InvalidRequest(
            f"{its_certificate}: give a PEM file, with a line -----BEGIN CERTIFICATE-----"
        ) from None
    except OSError as error:
        raise InvalidRequest(f"{its_certificate}: {error.strerror}") from None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, refuse_passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise InvalidRequest(
                f"{its_key}: this is not the key of the first certificate in {certificate}"
            ) from None
        if error.reason in (None, "PEM_LIB"):
            raise InvalidRequest(f"--tls-key: give a PEM file with a private key; {key} has none") from None
        raise InvalidRequest(f"{its_certificate}: OpenSSL refuses it with {error.reason}") from None
    except OSError as error:
        raise InvalidRequest(f"{its_key}: {error.strerror}") from None
    return context
