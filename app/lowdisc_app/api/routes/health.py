"""Whether the service can take a job."""

from importlib.metadata import version
from typing import Literal

from redis.exceptions import ResponseError

from lowdisc.errors import Unavailable
from lowdisc.model import Model
from lowdisc_app.api.deps import TheService
from lowdisc_app.api.middleware.access import STRANGER
from lowdisc_app.api.routing import new_router
from lowdisc_workers.jobs.worker_registry import WorkerInfo
from lowdisc_workers.store.callers import CALLER
from lowdisc_workers.store.database import FULL, check_writable

router = new_router("service")

VERSION = version("lowdisc")


class Health(Model):
    status: Literal["ok"] = "ok"
    version: str = VERSION
    workers: list[WorkerInfo]


@router.get("/health")
def health(service: TheService) -> Health:
    """200 once Redis answers and a worker for jobs of any length is ready; 503 until then."""
    workers = [worker for worker in service.jobs.registry.workers() if worker.state != "lost"]
    if not any(worker.state != "warming" and not worker.quick for worker in workers):
        try:
            check_writable(service.jobs.redis)
        except ResponseError:
            raise Unavailable(FULL) from None
        raise Unavailable(
            "no worker is ready yet; the first start compiles the kernels, so try again shortly"
        )
    if CALLER.get() == STRANGER:  # Names give away those of machines.
        workers = [worker.model_copy(update={"name": ""}) for worker in workers]
    return Health(workers=workers)
