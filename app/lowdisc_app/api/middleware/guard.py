"""Refuses what must not reach a route: unknown callers, and oversize bodies."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lowdisc.client.answers import MAX_BODY
from lowdisc_app.api.errors import problem
from lowdisc_app.api.middleware.access import Access
from lowdisc_workers.store.callers import CALLER

MAX_BODIES = 8 * MAX_BODY
"""The bytes of all the large bodies that this process holds at once."""

_LARGE = 1 << 20
_STALL_SECONDS = 60
_TOO_LARGE = f"body: the limit is {MAX_BODY >> 20} MiB"
_TOO_MANY = f"body: {MAX_BODIES >> 20} MiB of requests are being handled already; try again shortly"


class Guard:
    """Sets the request's caller and limits its body. As plain ASGI, it does not slow a streamed response."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = dict(scope["headers"])
        try:
            caller = scope["caller"] = self.access.caller(scope["method"], scope["path"], headers)
            if int(headers.get(b"content-length", 0)) > MAX_BODY:
                raise HTTPException(413, _TOO_LARGE)
        except HTTPException as refusal:
            return await problem(refusal.status_code, refusal.detail, refusal.headers)(scope, receive, send)
        received, more = 0, b"content-length" in headers or b"transfer-encoding" in headers

        async def counted() -> Message:
            nonlocal received, more
            if not more:  # A stream is waiting to hear that the client has gone.
                return await receive()
            try:
                async with asyncio.timeout(_STALL_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"body: nothing arrived for {_STALL_SECONDS} seconds") from None
            more, size = message.get("more_body", False), len(message.get("body", b""))
            received += size
            self._held += size
            if received > MAX_BODY:
                raise HTTPException(413, _TOO_LARGE)
            if received > _LARGE and self._held > MAX_BODIES:
                raise HTTPException(429, _TOO_MANY)
            return message

        token = CALLER.set(caller)
        try:
            return await self.app(scope, counted, send)
        finally:
            self._held -= received
            CALLER.reset(token)
