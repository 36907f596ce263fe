"""Counts and times every request, and logs those that an operator may ask about."""

import time

from prometheus_client import Counter, Histogram, disable_created_metrics
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lowdisc_workers.store.database import log

_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}

disable_created_metrics()  # type: ignore[no-untyped-call]
_REQUESTS = Counter("lowdisc_requests", "Requests answered.", ["method", "route", "status"])
_SECONDS = Histogram(
    "lowdisc_request_seconds",
    "Time until an answer begins.",
    ["method", "route"],
    buckets=(0.002, 0.01, 0.05, 0.25, 1, 5, 30, 300),
)


def _record(scope: Scope, status: int, seconds: float) -> None:
    # Labels come from fixed sets, or clients could make any number of series.
    method = scope["method"] if scope["method"] in _METHODS else "other"
    route = getattr(scope.get("route"), "path", "other")
    _REQUESTS.labels(method, route, status).inc()
    _SECONDS.labels(method, route).observe(seconds)
    failed = status in (401, 403, 429) or (status >= 500 and scope["path"] != "/v1/health")
    if failed or method in ("PUT", "DELETE") or status == 201:
        fields = {"method": method, "path": scope["path"][:200], "status": status}
        if name := "caller" in scope and scope["caller"].name:
            fields["caller"] = name
        (log.warning if failed else log.info)("request", extra=fields)


class RequestMetrics:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, answered = time.perf_counter(), scope["type"] != "http"

        async def observed(message: Message) -> None:
            nonlocal answered
            if not answered:
                answered = True
                _record(scope, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            await self.app(scope, receive, observed)
        except Exception:
            if not answered:
                _record(scope, 500, time.perf_counter() - began)
            raise
