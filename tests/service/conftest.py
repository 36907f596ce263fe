from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile

import pytest

from lowdisc import Client
from lowdisc.errors import Conflict
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.store.database import connect
from tests.service.by_hand import CPU
from tests.service.support import bare_redis, client_for, finished, fresh, serving


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """One real `lowdisc serve`. Some tests harm it, so `client` waits until it has recovered."""
    folder = tmp_path_factory.mktemp("service")
    with serving(folder / "data", log=folder / "log") as service:
        yield service


@pytest.fixture
def client(running):
    """Leaves the workers idle."""
    running.wait_until_warm()
    logged, began = running.log.stat().st_size, datetime.now(UTC)
    with client_for(running.url) as http, connect(running.redis_url) as redis:
        yield http
        print(running.log.read_bytes()[logged:].decode(errors="replace"))  # Shown if the test fails.
        jobs = Jobs(redis)
        made = takewhile(lambda job: job.created_at >= began, (job for _, job in jobs.scan()))
        if stopped := [job for job in made if job.state not in ("succeeded", "failed")]:
            for job in stopped:
                with suppress(Conflict):
                    jobs.cancel(job.id)
            # A worker lets go of a job a moment later, perhaps by killing its child. Only then is this done.
            finished(http, fresh(device="cpu"))


@pytest.fixture
def redis_url(tmp_path):
    """An empty Redis with no service around it."""
    with bare_redis(tmp_path / "bare") as url:
        yield url


@pytest.fixture
def redis(redis_url):
    with connect(redis_url) as connection:
        yield connection


@pytest.fixture
def jobs(redis, monkeypatch):
    """With one worker registered, whose part the test plays, and whose lease never ends."""
    monkeypatch.setattr("lowdisc_workers.jobs.worker_registry.LEASE_SECONDS", 1e6)
    jobs = Jobs(redis)
    jobs.registry.announce(CPU)
    return jobs


@pytest.fixture
def lab(client, running):
    """The Python client of the shared service, with no key."""
    with Client(running.url, "") as connected:
        yield connected
