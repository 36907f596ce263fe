import pytest

from tests.service.by_hand import CPU
from tests.service.support import bare_redis, client_for, serving
from workers.database import connect
from workers.jobs import Jobs


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """One real `lowdisc serve`. Some tests harm it, so `client` waits until it has recovered."""
    folder = tmp_path_factory.mktemp("service")
    with serving(folder / "data", log=folder / "log") as service:
        yield service


@pytest.fixture
def client(running):
    running.wait_until_warm()
    logged = running.log.stat().st_size
    with client_for(running.url) as http:
        yield http
        for state in ("queued", "running"):
            for job in http.get("/v1/jobs", params={"state": state}).json()["items"]:
                http.post(f"/v1/jobs/{job['id']}/cancel")
    print(running.log.read_bytes()[logged:].decode(errors="replace"))  # Shown if the test fails.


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
def jobs(redis):
    """With one worker on the roster, whose part the test plays."""
    jobs = Jobs(redis)
    jobs.roster.announce(CPU)
    return jobs
