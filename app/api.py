"""The API's process. The supervisor hands it a socket that is already listening."""

import asyncio
import gc
import os
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast

import uvicorn
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app import problems
from app.deps import Service
from app.guard import Guard
from app.routes import generators, health, jobs, points
from workers.processes import configure_logging

# A long stream of points would otherwise hold a shutdown up.
_SHUTDOWN_SECONDS = 1


def create_app(redis_url: str) -> FastAPI:
    service = Service(redis_url)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        listening = asyncio.create_task(service.watcher.listen())
        gc.freeze()  # A full collection would walk all of Numba and SymPy in the middle of a request.
        yield
        listening.cancel()

    schema = {"schema": problems.Problem.model_json_schema()}
    app = FastAPIOffline(
        title="Lowdisc",
        summary="Quasi-Monte Carlo generators and point sets",
        version=health.VERSION,
        lifespan=lifespan,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {"description": "A problem.", "content": {problems.MEDIA_TYPE: schema}}},
    )
    app.state.service = service
    app.add_middleware(Guard)
    problems.install(app)
    for module in (points, generators, jobs, health):
        app.include_router(module.router)
    return app


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # The application's own shutdown comes only after every request has ended.
        cast(FastAPI, self.config.app).state.service.watcher.close()
        await super().shutdown(sockets)


if __name__ == "__main__":
    configure_logging()
    config = uvicorn.Config(
        create_app(os.environ["LOWDISC_REDIS_URL"]),
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    _Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
