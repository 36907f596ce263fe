"""Metrics, priorities, and backups from the command line."""

import os
import stat
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.service import command, environment, run
from lowdisc.generators import Lattice
from lowdisc_workers.store import catalogue
from lowdisc_workers.store.database import connect
from lowdisc_workers.store.resources import Store
from tests.service.support import bare_redis, finished, fresh


def sample(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (one for family in families for one in family.samples if one.name == f"lowdisc_{name}")
    return sum(one.value for one in samples if labels.items() <= one.labels.items())


def test_metrics_follow_what_happens(client):
    def counts():
        return (
            sample(client, "jobs_total", kind="generator", state="succeeded"),
            sample(client, "requests_total", route="/v1/generators/{id}", method="GET", status="200"),
            sample(client, "stored_bytes"),
        )

    before = counts()
    client.get(f"/v1/generators/{finished(client, fresh())['result']['id']}")
    jobs, requests, stored = (new - old for new, old in zip(counts(), before, strict=True))
    assert (jobs, requests, stored > 0) == (1, 1, True)
    assert (sample(client, "store_up"), sample(client, "workers", device="cpu", state="ready")) == (1, 2)
    assert sample(client, "stored_bytes_limit", by="store") > sample(client, "stored_bytes")
    client.get("/unheard-of")
    assert "unheard-of" not in client.get("/metrics").text


def test_only_long_jobs_yield_the_cores(client, running):
    assert running.computing().nice() == min(19, os.nice(0) + 10)
    assert running.computing(quick=True).nice() == os.nice(0)


@pytest.mark.slow
def test_a_store_in_use_is_backed_up_and_restored(redis, tmp_path):
    generator, file = Lattice(n=13, dimension=2, z=(1, 5)), tmp_path / "backup.zip"
    Store(redis).put(draft := catalogue.imported(generator))
    run("backup", file, "--data-dir", tmp_path / "bare")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    restore = command("restore", "-", "--data-dir", tmp_path / "new")
    subprocess.run(restore, input=file.read_bytes(), env=environment(), check=True, timeout=60)
    with bare_redis(tmp_path / "new") as url, connect(url) as restored:
        assert catalogue.load(Store(restored), draft.ref.id) == generator
    with pytest.raises(RuntimeError, match="exists"):
        run("backup", file, "--data-dir", tmp_path / "bare")
    with pytest.raises(RuntimeError, match="no store"):
        run("backup", tmp_path / "other.zip", "--data-dir", tmp_path / "mistyped")
