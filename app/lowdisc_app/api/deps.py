"""What routes need from the running service."""

from pathlib import Path
from typing import Annotated, cast

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from lowdisc.generators import AnyGenerator
from lowdisc_app.api.middleware.access import Access
from lowdisc_app.api.sharing.answers import MAX_TRANSFERS
from lowdisc_app.api.sharing.dispatch import Main, Side
from lowdisc_app.api.sharing.room import Room
from lowdisc_app.api.watcher import ChangeWatcher
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.database import connect


class Service:
    """What all routes share. `jobs` and `store` block on Redis, so routes use them from a thread."""

    def __init__(self, redis_url: str, public: bool, side: Path | None) -> None:
        self.jobs = Jobs(connect(redis_url))
        self.store = self.jobs.store
        self.access = Access(public)
        self.watcher = ChangeWatcher(redis_url, self.jobs, self.access)
        self.transfers = Room(MAX_TRANSFERS)
        self.dispatch = Main(side, self.transfers) if side else Side(self.transfers)


async def _service(request: Request) -> Service:
    return cast(Service, request.app.state.service)


TheService = Annotated[Service, Depends(_service)]


async def find_generator(request: Request, id_or_name: str) -> AnyGenerator:
    """A stored or built-in generator. Raises `NotFound`."""
    return await run_in_threadpool(catalogue.load, (await _service(request)).store, id_or_name)
