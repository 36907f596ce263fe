"""The API: its routes and middleware, as one application."""

import asyncio
import gc
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from lowdisc_app.api import errors, openapi
from lowdisc_app.api.deps import Service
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
    previews,
    summaries,
    surrogates,
    umbridge,
    validations,
    web,
)
from lowdisc_app.api.routes.metrics import router as metrics
from lowdisc_app.api.sharing.answers import Answers
from lowdisc_workers.kinds import API_WARMERS
from lowdisc_workers.runtime.warming import warm_api


def _warm() -> None:
    """Load the kernels. This runs in a thread; a request that comes first loads what it needs itself."""
    warm_api(API_WARMERS)
    gc.freeze()  # A full collection would walk all of Numba in the middle of a request.


def create_app(redis_url: str, public: bool = False, side: Path | None = None) -> FastAPI:
    """The application. If `public`, other machines can reach it, so every caller needs a key.

    The main process names the socket of its `side` process, which names none.
    """
    service = Service(redis_url, public, side)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        listening = asyncio.create_task(service.watcher.listen())
        await service.watcher.started.wait()
        threading.Thread(target=_warm, daemon=True).start()
        yield
        listening.cancel()

    app = FastAPIOffline(
        title="Lowdisc",
        summary="Quasi-Monte Carlo generators and point sets",
        version=health.VERSION,
        lifespan=lifespan,
        redoc_url=None,
        **openapi.SETTINGS,
    )
    app.state.service = service
    app.add_middleware(Answers, service.transfers)
    app.add_middleware(Guard, service.access)
    app.add_middleware(umbridge.Dialect)
    if side:  # Every request passes the main process.
        app.add_middleware(RequestMetrics)
    errors.install(app)
    for module in (
        points,
        generators,
        arrays,
        previews,
        campaigns,
        surrogates,
        summaries,
        validations,
        integrals,
        multilevel,
        jobs,
        health,
        umbridge,
        web,
    ):
        app.include_router(module.router)
    app.include_router(metrics)
    openapi.install(app)
    return app
