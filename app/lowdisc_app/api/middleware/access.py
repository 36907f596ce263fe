"""Who may call: anyone on this machine until there are keys, and from then on whoever has one."""

import re
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address

from starlette.exceptions import HTTPException

from lowdisc_app.api.errors import STORE_DOWN
from lowdisc_workers.store import keys
from lowdisc_workers.store.callers import LOCAL, Caller, require_writer

STRANGER = Caller("", "read-only")
"""Somebody without a key, on a page that needs none."""

# These hold nothing of any user's. Every other path needs a key, also one that is added later.
_OPEN = re.compile(r"/|/docs|/openapi\.json|/v1/health|/favicon\.ico|/static(-offline-docs)?/.*")
# These POSTs store nothing. Every other call but GET needs a member's key, also one that is added later.
_READING = re.compile(r"/v1/(points|weights|problems|surrogates/[^/]+/predict)|/[A-Z]\w+")
_HOST = re.compile(rb"(?:\[([0-9a-fA-F:]+)\]|([\w.-]+))(?::\d+)?")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


@lru_cache(64)
def _is_local(host: bytes) -> bool:
    """Any port will do, so that an SSH tunnel works."""
    if not (match := _HOST.fullmatch(host)):
        return False
    name = (match[1] or match[2]).decode().lower()
    try:
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False


def _local(headers: Mapping[bytes, bytes]) -> Caller:
    """With no keys, these two checks keep out a web page that is open in the user's browser."""
    host = headers.get(b"host", b"")
    if not _is_local(host):
        raise HTTPException(403, "Host: without keys, this service answers only to localhost and loopback")
    if headers.get(b"origin") not in (None, b"http://" + host, b"https://" + host):
        raise HTTPException(403, "Origin: pages of other sites may not call this service")
    return LOCAL


def require_role(method: str, path: str) -> None:
    """Raise `Forbidden` if the current caller's role does not allow this call."""
    if method not in ("GET", "HEAD") and not _READING.fullmatch(path):
        require_writer()


class Access:
    """Identifies callers by a copy of the keys, which `ChangeWatcher` keeps up to date."""

    def __init__(self, public: bool) -> None:
        self._public = public
        self._entries: dict[bytes, keys.KeyEntry] | None = None

    def update(self, entries: dict[bytes, keys.KeyEntry]) -> None:
        self._entries = entries

    def caller(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> Caller:
        if self._entries is None:
            raise HTTPException(503, STORE_DOWN)
        # Revoked keys count: behind a proxy, revoking the last one must not let everybody in.
        if not (self._public or self._entries):
            return _local(headers)
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        entry = self._entries.get(keys.hashed(secret.strip())) if scheme.lower() == b"bearer" else None
        if entry and entry.revoked_at is None:
            return Caller(entry.name, entry.role)
        if method in ("GET", "HEAD") and _OPEN.fullmatch(path):
            return STRANGER
        reason = "this key is revoked" if entry else "this key is unknown" if secret else "a key is needed"
        raise HTTPException(
            401,
            f"Authorization: {reason}; send `Authorization: Bearer KEY`, with one from `lowdisc keys create`",
            _CHALLENGE,
        )
