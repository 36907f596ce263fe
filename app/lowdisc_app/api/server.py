"""The API's process. The supervisor hands it a socket that is already listening."""

import os
import socket
import sys
from ipaddress import ip_address
from typing import cast

import uvicorn
from fastapi import FastAPI

from lowdisc_app.api.main import create_app
from lowdisc_workers.runtime.logs import configure_logging

# A long stream of points would otherwise hold a shutdown up.
_SHUTDOWN_SECONDS = 5
# Longer than clients and proxies keep an idle connection, so that none reuses one just as it is closed.
_IDLE_SECONDS = 75


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # The application's own shutdown comes only after every request has ended.
        cast(FastAPI, self.config.app).state.service.watcher.close()
        await super().shutdown(sockets)


if __name__ == "__main__":
    configure_logging()
    listener = socket.socket(fileno=int(sys.argv[1]))
    config = uvicorn.Config(
        create_app(os.environ["LOWDISC_REDIS_URL"], not ip_address(listener.getsockname()[0]).is_loopback),
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    _Server(config).run([listener])
