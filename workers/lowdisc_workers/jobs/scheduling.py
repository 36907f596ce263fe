"""Choosing the queue for a job, from what it needs and how busy the workers are."""

from collections.abc import Mapping

from lowdisc.errors import NoSuitableWorker, Unavailable
from lowdisc_workers.jobs.records import Need
from lowdisc_workers.jobs.worker_registry import WorkerInfo


def _gib(size: int) -> str:
    return f"{size / (1 << 30):,.1f} GiB"


def can_take(need: Need, workers: list[WorkerInfo]) -> bool:
    """Whether a living worker suits a job."""
    return any(worker.suits(need) and worker.state != "lost" for worker in workers)


def choose_worker(need: Need, workers: list[WorkerInfo], loads: Mapping[str, int]) -> WorkerInfo:
    """A worker of the best queue for a job, given how many unfinished jobs each queue has."""
    able = [worker for worker in workers if worker.suits(need)]
    if not able:
        on_device = [
            worker
            for worker in workers
            if worker.suits(need.model_copy(update={"memory": 0, "thread_memory": 0}))
        ]
        if all(worker.quick for worker in workers):
            raise Unavailable("no worker has started yet; try again when GET /v1/health answers 200")
        if not on_device:
            raise NoSuitableWorker(
                f"device: there is no {need.device} worker; ask for `auto`, "
                f"or start one with `lowdisc worker --device {need.device}`"
            )
        largest = max(on_device, key=lambda worker: worker.memory)
        raise NoSuitableWorker(
            f"this request needs about {_gib(largest.memory_for(need))} of memory, but the largest worker "
            f"for device = {need.device} has {_gib(largest.memory)}; "
            "ask for fewer points, or add a larger worker"
        )

    def rank(worker: WorkerInfo) -> tuple[bool | float, ...]:
        ready = sum(other.state == "ready" for other in able if other.queue == worker.queue)
        load = loads.get(worker.queue, 0)
        slower = (worker.device == "gpu") != need.faster_on_gpu
        if need.quick:
            # Any free worker will do. Failing that, only a quick worker is sure to be free soon.
            busy = load >= ready
            return worker.state == "lost", busy, busy and not worker.quick, slower, worker.quick, load
        return worker.state == "lost", slower, load / max(ready, 0.5), worker.memory

    return min(able, key=rank)
