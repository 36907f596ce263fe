"""Refuses what must not reach a route: other sites' requests, and oversize bodies."""

import re
from functools import lru_cache
from ipaddress import ip_address

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.problems import problem

MAX_BODY = 64 << 20

_TOO_LARGE = f"body: the limit is {MAX_BODY >> 20} MiB"
_HOST = re.compile(rb"(?:\[([0-9a-fA-F:]+)\]|([\w.-]+))(?::\d+)?")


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


def _refusal(headers: dict[bytes, bytes]) -> tuple[int, str] | None:
    # With no keys, these two checks keep out a web page that is open in the user's browser.
    host = headers.get(b"host", b"")
    if not _is_local(host):
        return 403, "Host: this service answers only to localhost and loopback addresses"
    if headers.get(b"origin") not in (None, b"http://" + host):
        return 403, "Origin: pages of other sites may not call this service"
    if int(headers.get(b"content-length", 0)) > MAX_BODY:
        return 413, _TOO_LARGE
    return None


class Guard:
    """Plain ASGI, which leaves responses untouched and so costs a stream nothing."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if refusal := _refusal(dict(scope["headers"])):
            return await problem(*refusal)(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY:
                raise HTTPException(413, _TOO_LARGE)
            return message

        return await self.app(scope, counted, send)
