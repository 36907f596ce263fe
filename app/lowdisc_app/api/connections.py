"""HTTP connections, with limits on what a client can hold before its request reaches the application."""

import asyncio
import time

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# Longer than clients and proxies keep an idle connection, so that none reuses one just as it is closed.
IDLE_SECONDS = 75
_MAX_HEADERS = 128 << 10


class Connection(HttpToolsProtocol):
    """Uvicorn times only the silence after an answer, and takes headers of any size."""

    _header_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._idle_since = time.monotonic()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._idle_since = time.monotonic()

    def close_if_idle(self, seconds: float) -> None:
        """Close it if that long has passed with no request to answer, whatever bytes have trickled in."""
        answering = self.cycle is not None and not self.cycle.response_complete
        if not answering and time.monotonic() - self._idle_since > seconds:
            self.timeout_keep_alive_handler()

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > _MAX_HEADERS and not self.transport.is_closing():
            self.send_400_response(f"headers: the limit is {_MAX_HEADERS >> 10} KiB")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self.scope["transport"] = self.transport  # type: ignore[typeddict-unknown-key]

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()
