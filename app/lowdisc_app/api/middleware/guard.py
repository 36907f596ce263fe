"""Refuses a caller before any of the body is read, and ends a body that has stopped arriving."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lowdisc_app.api.errors import problem
from lowdisc_app.api.middleware.access import Access
from lowdisc_workers.store.callers import CALLER

_STALL_SECONDS = 60


class Guard:
    """Sets the request's caller. As plain ASGI, it does not slow a streamed response."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = dict(scope["headers"])
        try:
            caller = scope["caller"] = self.access.caller(scope["method"], scope["path"], headers)
        except HTTPException as refusal:
            return await problem(refusal.status_code, refusal.detail, refusal.headers)(scope, receive, send)
        more = b"content-length" in headers or b"transfer-encoding" in headers

        async def punctual() -> Message:
            nonlocal more
            if not more:  # A stream is waiting to hear that the client has gone.
                return await receive()
            try:
                async with asyncio.timeout(_STALL_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"body: nothing arrived for {_STALL_SECONDS} seconds") from None
            more = message.get("more_body", False)
            return message

        token = CALLER.set(caller)
        try:
            return await self.app(scope, punctual, send)
        finally:
            CALLER.reset(token)
