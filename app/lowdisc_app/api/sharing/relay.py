"""Passes a request on to the side process, and its answer back."""

import ssl
from pathlib import Path

import httpx
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from lowdisc.errors import Unavailable
from lowdisc_app.api.sharing.answers import RELAYED
from lowdisc_app.api.sharing.bodies import limited, most_bytes
from lowdisc_app.api.sharing.room import STEP

# These belong to one connection. The main process has checked `Origin`, and answered `Expect`.
_NOT_PASSED = {b"origin", b"expect", b"connection", b"upgrade", b"date", b"transfer-encoding"}
# Never used. It spares each connection the loading of certificates.
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class _Relayed(StreamingResponse):
    def __init__(self, answer: httpx.Response, connection: httpx.AsyncHTTPTransport) -> None:
        super().__init__(answer.aiter_raw(), answer.status_code)
        self._connection = connection

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._connection:
            await super().__call__(scope, receive, send)


def _passed(request: Request, get: str | None) -> httpx.Request:
    body = limited(request) if not get and most_bytes(request) else None
    dropped = _NOT_PASSED if body else {*_NOT_PASSED, b"content-length"}
    target = get.encode() if get else request.scope["raw_path"] + b"?" + request.scope["query_string"]
    return httpx.Request(
        "GET" if get else request.method,
        "http://side",
        headers=[header for header in request.headers.raw if header[0] not in dropped],
        content=body,
        extensions={"target": target},
    )


async def relay(side: Path, request: Request, get: str | None = None) -> Response:
    """The answer of the process at the socket `side` to this request, or to its caller's GET of `get`."""
    connection = httpx.AsyncHTTPTransport(uds=str(side), verify=_NO_TLS)
    response: Response | None = None
    try:
        answer = await connection.handle_async_request(_passed(request, get))
        if int(answer.headers.get("content-length", STEP + 1)) <= STEP:
            response = Response(await answer.aread(), answer.status_code)
        else:
            response, request.scope[RELAYED] = _Relayed(answer, connection), True
    except httpx.TransportError:
        raise Unavailable("the process for large requests ended under this one; try again shortly") from None
    finally:
        if not isinstance(response, _Relayed):
            await connection.aclose()
    response.raw_headers = [
        (name.lower(), value) for name, value in answer.headers.raw if name.lower() not in _NOT_PASSED
    ]
    return response
