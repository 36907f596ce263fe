"""What earlier releases stored still opens. `stored/make.py` makes the samples."""

import json
import shutil
from pathlib import Path

import pytest

from lowdisc.generators import Lattice
from lowdisc.model import no_progress
from lowdisc_workers.jobs.backup import restore
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.runtime import compute
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.database import connect
from lowdisc_workers.store.drafts import DOCUMENT, Draft, Ref
from lowdisc_workers.store.resources import Store
from tests.service.by_hand import take
from tests.service.support import bare_redis, client_for, serving

SAMPLES = sorted(path.parent for path in Path(__file__).with_name("stored").glob("*/expected.json"))


def holds(found, expected, rounding):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        for name in expected.keys() - {"expires_at"}:
            holds(found[name], expected[name], rounding)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            holds(*pair, rounding)
    else:
        assert found == (pytest.approx(expected, rel=1e-6) if rounding else expected)


def test_there_is_a_sample():
    assert SAMPLES


@pytest.mark.parametrize("source", ["data", "backup.zip"])
@pytest.mark.parametrize(
    "sample", [*SAMPLES[:-1], pytest.param(SAMPLES[-1], marks=pytest.mark.slow)], ids=lambda path: path.name
)
def test_a_sample_gives_the_answers_that_it_gave(sample, source, tmp_path):
    expected, data_dir = json.loads((sample / "expected.json").read_text()), tmp_path / "data"
    if source == "data":
        shutil.copytree(sample / source, data_dir)
    else:
        with bare_redis(data_dir) as url, connect(url) as redis, (sample / source).open("rb") as file:
            restore(redis, file)
    # With no worker, nothing expires.
    with serving(data_dir, "--workers", 0) as service, client_for(service.url, expected["key"]) as client:
        for method, url, body, answer in expected["answers"]:
            holds(client.request(method, url, json=body).json(), answer, rounding=method == "POST")
        with connect(service.redis_url) as redis:
            jobs = Jobs(redis)
            attempt = take(jobs, jobs.get(expected["queued"]))
            jobs.report(attempt, 0.5, 1e6)  # It was accepted under no time limit.
            compute.run(jobs, attempt, "cpu", no_progress)
        extended = client.get(f"/v1/jobs/{expected['queued']}").json()["result"]
        assert extended["z"][:2] == client.get("/v1/generators/embedded").json()["z"]


def test_a_generator_opens_although_its_request_would_now_be_refused(redis):
    store, ref = Store(redis), Ref(catalogue.GENERATORS, "0" * 32)
    document = {"kind": "lattice", "n": 13, "dimension": 2, "z": [1, 5], "request": {"retired": True}}
    store.put(Draft(ref, {}, {DOCUMENT: json.dumps(document).encode()}))
    assert catalogue.load(store, ref.id) == Lattice(n=13, dimension=2, z=(1, 5))
