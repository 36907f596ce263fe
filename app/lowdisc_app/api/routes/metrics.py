"""GET /metrics, for Prometheus."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, cast

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from redis.exceptions import RedisError

from lowdisc_app.api.deps import TheService
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.jobs.record_store import TOTALS
from lowdisc_workers.store.limits import usage

router = APIRouter(tags=["service"])


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    about: str,
    labels: str,
    values: Mapping[Any, float],
) -> Metric:
    family = kind(f"lowdisc_{name}", about, labels=labels.split())
    for label_values, value in values.items():
        family.add_metric(label_values, value)
    return family


def _shared(jobs: Jobs) -> Iterator[Metric]:
    """What is in Redis, and so the same from every API process."""
    stored = cast(dict[bytes, bytes], jobs.redis.hgetall(TOTALS))
    totals = {tuple(field.decode().split()): int(count) for field, count in stored.items()}
    ended = {names[1:]: count for names, count in totals.items() if names[0] == "jobs"}
    seconds = {names[1:]: count / 1e6 for names, count in totals.items() if names[0] == "microseconds"}
    unfinished = Counter({("queued",): 0, ("running",): 0})
    unfinished.update((record.state,) for record in jobs.unfinished())
    workers = Counter((one.device, str(one.quick).lower(), one.state) for one in jobs.registry.workers())
    used, limits = usage(jobs.redis)
    room = {(name,): limits[name] for name in ("store", "disk") if name in limits}
    counter, gauge = CounterMetricFamily, GaugeMetricFamily
    yield _family(counter, "jobs", "Jobs that have ended.", "kind state", ended)
    yield _family(counter, "job_seconds", "Time that those jobs computed.", "kind", seconds)
    yield _family(
        counter, "lost_attempts", "Attempts whose worker died.", "", {(): totals.get(("deaths",), 0)}
    )
    yield _family(gauge, "unfinished_jobs", "Jobs and their parts.", "state", unfinished)
    yield _family(gauge, "workers", "Workers.", "device quick state", workers)
    yield _family(gauge, "stored_bytes", "Bytes stored.", "", {(): used})
    yield _family(gauge, "stored_bytes_limit", "The most that may be stored.", "by", room)


class _Collector:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def collect(self) -> list[Metric]:
        try:
            found = list(_shared(self._jobs))
        except RedisError:
            found = []
        return [*found, GaugeMetricFamily("lowdisc_store_up", "Whether Redis answers.", bool(found))]


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(service: TheService) -> Response:
    """Requests, jobs, workers and storage, in Prometheus's text format."""
    text = generate_latest() + generate_latest(_Collector(service.jobs))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
