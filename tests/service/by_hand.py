"""Records and drafts for tests that drive `Jobs` by hand, on a real Redis with no workers."""

from lowdisc.model import Request
from lowdisc_workers.jobs.reaper import Reaper
from lowdisc_workers.jobs.records import Need, Order
from lowdisc_workers.jobs.worker_registry import WorkerInfo
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref

GIB = 1 << 30
CPU = WorkerInfo(name="cpu", device="cpu", memory=8 * GIB, quick=False, state="ready")
QUICK = WorkerInfo(name="quick", device="cpu", memory=GIB, quick=True, state="ready")
GPU = WorkerInfo(name="gpu", device="gpu", memory=4 * GIB, quick=False, state="ready")


def need(**fields):
    return Need(**{"device": "auto", "memory": 1, "faster_on_gpu": False, "quick": False} | fields)


def draft(name="a", dependencies=(), lifetime=None, **parts):
    return Draft(Ref("things", name), {}, {DOCUMENT: b"{}", **parts}, dependencies, lifetime)


def order(cache_key=0, **fields):
    return Order("thing", 1, Request(), cache_key, need(**fields))


def take(jobs, record, worker=CPU):
    return jobs.start(record.id, jobs.find(record.id).token, worker)


def sweep_twice(jobs):
    reaper = Reaper(jobs)
    reaper.sweep()
    reaper.sweep()
