"""A construction's `name`: checked before the job, and given with its result."""

import io
from contextlib import contextmanager
from dataclasses import replace

import pytest

from lowdisc.errors import InvalidRequest, NameTaken, PastLimit, StoreFull
from lowdisc_workers.jobs.backup import backup, restore
from lowdisc_workers.jobs.lifecycle import Jobs
from lowdisc_workers.store.callers import CALLER, Caller
from lowdisc_workers.store.database import connect, key
from lowdisc_workers.store.limits import LIMITS, usage
from lowdisc_workers.store.names import NAME_BYTES, Name
from tests.service.by_hand import draft, order, take
from tests.service.support import bare_redis, endless, finished, fresh, refused, under_way


def named(text, cache_key=0):
    return replace(order(cache_key), name=Name("things", text))


@contextmanager
def acting_as(owner):
    token = CALLER.set(Caller(owner, "member"))
    try:
        yield
    finally:
        CALLER.reset(token)


def finish(jobs, job, id_="a"):
    jobs.succeed(take(jobs, job), result := draft(id_), 1)
    return jobs.store.names(result.ref)


def test_every_share_gives_its_name_unless_it_was_cancelled(jobs):
    for owner, name in [("ada", "one"), ("ada", "two"), ("bob", "two"), ("bob", "three"), ("eve", "four")]:
        with acting_as(owner):
            job = jobs.submit(named(name))
    assert len(jobs.unfinished()) == 1
    assert jobs.store.named("things", "one") is None
    with acting_as("bob"):
        jobs.cancel(job.id)
    with pytest.raises(NameTaken):
        jobs.submit(named("two", cache_key=1))
    other = jobs.submit(named("three", cache_key=1))
    assert finish(jobs, job) == ["four", "one", "two"]
    assert finish(jobs, other, "b") == ["three"]
    assert jobs.redis.keys(key("reserved", "*")) == []
    assert usage(jobs.redis)[0] == 2 * draft().size + 4 * NAME_BYTES


def test_a_stored_result_is_named_at_once(jobs):
    finish(jobs, job := jobs.submit(named("one")))
    assert [jobs.submit(named(name)).id for name in ("one", "two")] == [job.id, job.id]
    assert jobs.store.names(draft().ref) == ["one", "two"]


@pytest.mark.parametrize("rival", ["new", "unfinished", "stored"])
@pytest.mark.parametrize("holder", ["unfinished", "stored"])
def test_a_name_has_one_claimant(jobs, holder, rival):
    first = jobs.submit(named("one"))
    if holder == "stored":
        finish(jobs, first)
    if rival != "new":
        second = jobs.submit(order(1))
    if rival == "stored":
        finish(jobs, second, "b")
    before = list(jobs.scan())
    with acting_as("bob"), pytest.raises(NameTaken):
        jobs.submit(named("one", cache_key=1))
    with pytest.raises(NameTaken):
        jobs.store.add_name(draft("b").ref, "one")
    assert list(jobs.scan()) == before


def test_a_name_taken_during_a_submission_is_seen(jobs, monkeypatch):
    route = jobs._route

    def overtaken(*arguments):
        Jobs(jobs.redis).submit(named("one", cache_key=1))
        return route(*arguments)

    monkeypatch.setattr(jobs, "_route", overtaken)
    with pytest.raises(NameTaken):
        jobs.submit(named("one"))


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_a_job_without_a_result_frees_its_name(jobs, ending):
    job = jobs.submit(named("one"))
    if ending == "cancelled":
        jobs.cancel(job.id)
    else:
        jobs.fail(take(jobs, job), InvalidRequest("why"), 1)
    assert finish(jobs, jobs.submit(named("one", cache_key=1)), "b") == ["one"]


def test_a_named_request_can_be_computed_again(jobs):
    finish(jobs, jobs.submit(named("one")))
    jobs.cancel(jobs.submit(named("one"), recompute=True).id)
    jobs.store.delete(draft().ref)
    again = jobs.submit(named("one"))
    with pytest.raises(NameTaken):  # Another result cannot have the name, and is not stored without it.
        finish(jobs, again, "b")
    assert jobs.store.find(draft("b").ref) is None
    assert finish(jobs, again) == ["one"]


def test_a_name_is_stored_with_the_result_or_not_at_all(jobs):
    job = jobs.submit(named("one"))
    jobs.redis.hset(LIMITS, "store", usage(jobs.redis)[0] + draft().size + NAME_BYTES - 1)
    with pytest.raises(StoreFull):
        finish(jobs, job)
    assert (jobs.store.find(draft().ref), jobs.store.named("things", "one")) == (None, None)


def test_a_job_has_a_limited_number_of_names(jobs, monkeypatch):
    monkeypatch.setattr("lowdisc_workers.jobs.lifecycle.MAX_NAMES", 1)
    jobs.submit(named("one"))
    with pytest.raises(PastLimit):
        jobs.submit(named("two"))


def test_a_reservation_survives_a_death_a_restart_and_a_backup(jobs, tmp_path):
    job = jobs.submit(named("one"))
    jobs.requeue(take(jobs, job), death="by signal 9")
    backup(jobs.redis, file := io.BytesIO())
    with bare_redis(tmp_path / "other") as url, connect(url) as redis:
        restore(redis, file)
    with bare_redis(tmp_path / "other") as url, connect(url) as redis:
        restored = Jobs(redis)
        with pytest.raises(NameTaken):
            restored.store.add_name(draft("b").ref, "one")
        assert finish(restored, job) == ["one"]


def test_over_http(client):
    body = fresh()
    job = finished(client, body | {"name": "asked-for"})
    assert job["names"] == job["result"]["names"] == ["asked-for"]
    assert "name" not in job["result"]["request"]
    unnamed = finished(client, body, recompute=True)
    assert unnamed["result"]["id"] == job["result"]["id"]
    assert finished(client, body | {"name": "asked-too"})["result"]["names"] == ["asked-for", "asked-too"]

    running = under_way(client, endless() | {"name": "promised"})
    for name, word in (
        ("asked-for", job["result"]["id"]),
        ("promised", running["id"]),
        ("sobol", "reserved"),
    ):
        refused(client.post("/v1/generators", json=fresh(name=name)), 409, word, code="name_taken")
    refused(client.put("/v1/generators/asked-for/names/promised"), 409, code="name_taken")
    for name in ("", "a b", "0" * 32, 7):
        refused(client.post("/v1/generators", json=fresh(name=name)), 422, "name: ", code="invalid_request")
    assert client.get("/v1/jobs?limit=1").json()["items"][0]["id"] == running["id"]
