"""The order in which a worker takes jobs. The test plays the worker, and says how long each job took."""

from contextvars import copy_context
from itertools import count
from unittest.mock import Mock

import pytest

from lowdisc_workers.jobs.checkpoints import StoredCheckpoints
from lowdisc_workers.jobs.records import QUICK_SECONDS
from lowdisc_workers.jobs.turns import Turns
from lowdisc_workers.runtime import worker
from lowdisc_workers.store.callers import CALLER, Caller
from tests.service.by_hand import CPU, QUICK, draft, order

_numbers = count()


@pytest.fixture
def turns(jobs):
    return Turns(jobs, CPU.queue)


def submit(jobs, owner, seconds, **need):
    def as_owner():
        CALLER.set(Caller(owner, "member"))
        return jobs.submit(order(next(_numbers), seconds=seconds, **need))

    return copy_context().run(as_owner)


def start(jobs, turns, on=CPU):
    entry = turns.take(None)
    return entry and jobs.start(*entry, on)


def work(jobs, turns, most=100):
    """The jobs in the order in which they ran, each for as long as its estimate."""
    done = []
    while len(done) < most and (attempt := start(jobs, turns)):
        jobs.succeed(attempt, draft(), attempt.need.seconds)
        turns.charge(attempt, attempt.need.seconds)
        done.append(attempt)
    return done


def owners(done):
    return "".join(job.owners[0] for job in done)


def test_keys_take_turns_and_each_keeps_its_order(jobs, turns):
    made = [submit(jobs, owner, 5) for owner in "aaaaabbc"]
    done = work(jobs, turns)
    assert owners(done) == "abcabaaa"
    assert [job.id for job in done if job.owners == ("a",)] == [job.id for job in made[:5]]


def test_a_key_that_was_idle_goes_next_but_has_saved_nothing_up(jobs, turns):
    for owner in "aaaaaa":
        submit(jobs, owner, 5)
    work(jobs, turns, 3)
    for owner in "bbb":
        submit(jobs, owner, 5)
    assert owners(work(jobs, turns)) == "bababa"


def test_turns_are_by_time_up_to_a_minute(jobs, turns):
    for owner, seconds in [("a", 3600)] * 3 + [("b", 20)] * 7:
        submit(jobs, owner, seconds)
    assert owners(work(jobs, turns)) == "babbbabbba"


def test_small_jobs_pass_long_and_open_ended_ones_of_their_key(jobs, turns):
    long, unsure = submit(jobs, "a", 3600), submit(jobs, "a", 0.001, open_ended=True)
    small = submit(jobs, "a", 1e-4)
    assert [job.id for job in work(jobs, turns)] == [small.id, unsure.id, long.id]


def test_a_stopped_job_stores_what_it_found_before_the_next_long_one(jobs, turns):
    job, _ = submit(jobs, "a", 600), submit(jobs, "a", 600)
    attempt = start(jobs, turns)
    StoredCheckpoints(jobs, attempt).save({})
    jobs.report(attempt, 0.5, 1e6)
    assert start(jobs, turns).id == job.id


def test_two_workers_never_take_the_same_job(jobs, turns):
    first, second, other = submit(jobs, "a", 5), submit(jobs, "a", 5), Turns(jobs, CPU.queue)
    assert (turns.take(None).job_id, other.take(None).job_id, turns.take(None)) == (first.id, second.id, None)
    assert not jobs.queues.claim(first)


def test_a_running_job_gives_way_to_another_key_or_a_much_smaller_job(jobs, turns):
    submit(jobs, "a", 600)
    running = start(jobs, turns)
    submit(jobs, "a", 500)
    assert turns.overtaker(running, 10) is None
    small = submit(jobs, "a", 0.001)
    assert turns.overtaker(running, 10).id == small.id
    other = submit(jobs, "b", 6000)
    assert turns.overtaker(running, 10).id == other.id


def test_a_job_that_gives_way_keeps_its_seconds_and_leaves_the_quick_worker_at_last(jobs):
    jobs.registry.announce(QUICK)
    submit(jobs, "a", 600)
    job, turns = submit(jobs, "a", 0.1, quick=True), Turns(jobs, QUICK.queue)
    for queue in (QUICK.queue, CPU.queue):
        jobs.give_way(start(jobs, turns, QUICK), 0.6 * QUICK_SECONDS)
        assert (jobs.get(job.id).state, jobs.get(job.id).queue) == ("queued", queue)
    assert (jobs.get(job.id).seconds, jobs.get(job.id).attempts) == (pytest.approx(1.2 * QUICK_SECONDS), 0)


@pytest.mark.parametrize(("rise", "slice_"), [(0.001, 20), (0, 40)])
def test_a_job_gives_way_at_a_checkpoint_after_ten_times_its_start(jobs, monkeypatch, rise, slice_):
    """It reports each second, and saves every fourth. A resumed training's progress may not rise for long."""
    submit(jobs, "a", 600), submit(jobs, "b", 600)
    child, clock = Mock(device={"name": "cpu", "memory": CPU.memory, "cores": 1}), Mock(return_value=0)
    monkeypatch.setattr(worker, "_start_child", lambda *_: child)
    monkeypatch.setattr(worker, "connect", lambda *_, **__: jobs.redis)
    monkeypatch.setattr(worker, "time", Mock(monotonic=clock))
    attempt = start(jobs, Turns(jobs, CPU.queue))

    def receive(_):
        clock.return_value += 1
        if clock() % 4 == 0:
            StoredCheckpoints(jobs, attempt).save({})
        return "done" if clock() > 50 else [rise * clock(), None]

    child.receive = receive
    worker.Worker("", worker.Options())._watch(attempt, 0)
    assert (jobs.get(attempt.id).state, jobs.get(attempt.id).seconds) == ("queued", slice_)
    child.stop_job.assert_called_once()
