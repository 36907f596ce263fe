"""The API's process. The supervisor hands it a socket that is already listening."""

import asyncio
import gc
import os
import socket
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from ipaddress import ip_address
from typing import Any, cast

import uvicorn
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from lowdisc.points import generate
from lowdisc.surrogates import fitting as library
from lowdisc_app.api import errors
from lowdisc_app.api.deps import Service
from lowdisc_app.api.examples import add_examples
from lowdisc_app.api.middleware.guard import Guard
from lowdisc_app.api.middleware.metrics import RequestMetrics
from lowdisc_app.api.routes import (
    arrays,
    campaigns,
    generators,
    health,
    integrals,
    jobs,
    multilevel,
    points,
    summaries,
    surrogates,
    umbridge,
    web,
)
from lowdisc_app.api.routes.metrics import router as metrics
from lowdisc_workers.runtime.logs import configure_logging
from lowdisc_workers.runtime.warming import warm_up

# A long stream of points would otherwise hold a shutdown up.
_SHUTDOWN_SECONDS = 5
# Longer than clients and proxies keep an idle connection, so that none reuses one just as it is closed.
_IDLE_SECONDS = 75


def _warm() -> None:
    """Load the kernels. This runs in a thread; a request that comes first loads what it needs itself."""
    list(warm_up([generate.warm, library.warm], "cpu"))
    gc.freeze()  # A full collection would walk all of Numba in the middle of a request.


def create_app(redis_url: str, public: bool = False) -> FastAPI:
    """The application. If `public`, other machines can reach it, so every caller needs a key."""
    service = Service(redis_url, public)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        listening = asyncio.create_task(service.watcher.listen())
        await service.watcher.started.wait()
        threading.Thread(target=_warm, daemon=True).start()
        yield
        listening.cancel()

    schema = {"schema": errors.Problem.model_json_schema()}
    app = FastAPIOffline(
        title="Lowdisc",
        summary="Quasi-Monte Carlo generators and point sets",
        version=health.VERSION,
        lifespan=lifespan,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {"description": "A problem.", "content": {errors.MEDIA_TYPE: schema}}},
    )
    app.state.service = service
    app.add_middleware(Guard, service.access)
    app.add_middleware(umbridge.Dialect)
    app.add_middleware(RequestMetrics)
    errors.install(app)
    for module in (
        points,
        generators,
        arrays,
        campaigns,
        surrogates,
        summaries,
        integrals,
        multilevel,
        jobs,
        health,
        umbridge,
        web,
    ):
        app.include_router(module.router)
    app.include_router(metrics)
    describe = app.openapi

    @cache
    def with_keys() -> dict[str, Any]:
        """The OpenAPI document, with the bearer scheme. As a dependency, that would slow every request."""
        document = describe()
        add_examples(document, service.store)
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return document | {"security": [{"key": []}, {}]}

    app.openapi = with_keys  # type: ignore[method-assign]
    return app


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
