"""The API's process.

Its arguments are the descriptors of its heartbeat and of a socket that is already listening, and for TLS
the files of the certificate and the key.
"""

import os
import socket
import sys
from collections.abc import Sequence
from ipaddress import ip_address
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import cast

import uvicorn
from fastapi import FastAPI

from lowdisc.errors import LowdiscError
from lowdisc_app.api.connections import IDLE_SECONDS, Connection
from lowdisc_app.api.main import create_app
from lowdisc_app.api.sharing.side import side_process
from lowdisc_app.api.tls import server_context
from lowdisc_workers.runtime.heartbeat import beat
from lowdisc_workers.runtime.logs import configure_logging
from lowdisc_workers.runtime.warming import LOCKS
from lowdisc_workers.store.database import log

# A long stream of points would otherwise hold a shutdown up.
_SHUTDOWN_SECONDS = 5
_TICKS_A_SECOND = 10
# After each system call, a small request waits up to this long for the interpreter's lock.
_SWITCH_SECONDS = 0.0005


class Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, heartbeat: int, keeper: BaseProcess | None = None) -> None:
        super().__init__(config)
        self._heartbeat, self._keeper = heartbeat, keeper

    async def on_tick(self, counter: int) -> bool:
        beat(self._heartbeat)
        if counter % _TICKS_A_SECOND == 0:
            for connection in list(self.server_state.connections):
                # Early rather than late, since the next look is a second away.
                cast(Connection, connection).close_if_idle(self.config.timeout_keep_alive - 1)
        if self._keeper and not self._keeper.is_alive():
            return True  # Only a new API process can fork another.
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # The application's own shutdown comes only after every request has ended.
        cast(FastAPI, self.config.app).state.service.watcher.close()
        if self._keeper:
            self._keeper.terminate()
        await super().shutdown(sockets)


def _config(app: FastAPI, tls_files: Sequence[str] = ()) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=Connection,
        ssl_context_factory=(lambda *_: server_context(*map(Path, tls_files))) if tls_files else None,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )


def main(heartbeat: str, descriptor: str, *tls_files: str) -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    listener = socket.socket(fileno=int(descriptor))
    redis_url, public = os.environ["LOWDISC_REDIS_URL"], not ip_address(listener.getsockname()[0]).is_loopback

    def serve_side(own_listener: socket.socket, own_heartbeat: int) -> None:
        Server(_config(create_app(redis_url, public)), own_heartbeat).run([own_listener])

    with side_process(path := Path(os.environ[LOCKS], "side"), serve_side, listener) as keeper:
        config = _config(create_app(redis_url, public, path), tls_files)
        Server(config, int(heartbeat), keeper).run([listener])


if __name__ == "__main__":
    configure_logging()
    try:
        main(*sys.argv[1:])
    except LowdiscError as error:  # The certificate's files have changed since the service started.
        log.error("%s", error)
        sys.exit(1)
