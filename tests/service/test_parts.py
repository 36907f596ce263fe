"""Jobs that split into parts, and checkpoints. The test plays the workers."""

import numpy as np
import pytest

from lowdisc.common.cost import Cost
from lowdisc.errors import InvalidRequest, NotFound
from lowdisc.model import Request, no_progress
from lowdisc_workers.jobs.checkpoints import StoredCheckpoints
from lowdisc_workers.jobs.lifecycle import MAX_DEATHS, MAX_PARTS
from lowdisc_workers.jobs.records import QUICK_SECONDS
from lowdisc_workers.kinds import KINDS
from lowdisc_workers.kinds.base import job_kind, job_part
from lowdisc_workers.runtime import compute
from lowdisc_workers.store.database import key
from lowdisc_workers.store.drafts import CHUNK
from lowdisc_workers.store.limits import set_limits, usage
from tests.service.by_hand import CPU, GPU, QUICK, draft, order, sweep_twice, take
from tests.service.support import eventually


class Number(Request):
    value: int


class Numbers(Request):
    values: list[int]


@pytest.fixture
def squares(jobs):
    """Submits a job whose parts each square a number."""

    @job_part("square", Number, 1)
    def square(request, context):
        if request.value < 0:
            raise InvalidRequest("a negative number")
        return b"%d" % request.value**2

    @job_kind("squares", Numbers, 1)
    def whole(request, context):
        orders = [square.order(Number(value=v), None, Cost(seconds=abs(v))) for v in request.values]
        return draft(squares=b" ".join(context.fan_out(orders)))

    def submit(*values, **fields):
        return jobs.submit(whole.order(Numbers(values=values, **fields), values, Cost(), in_parts=True))

    yield submit
    del KINDS["square"], KINDS["squares"]


def next_attempt(jobs, worker=CPU):
    entry = jobs.queues.take(worker.queue, None)
    return entry and jobs.start(entry.job_id, entry.token, worker)


def work(jobs, count=None, worker=CPU):
    while count != 0 and (attempt := next_attempt(jobs, worker)):
        compute.run(jobs, attempt, "cpu", no_progress)
        count = count and count - 1


def nothing_is_left(jobs):
    names = {name.decode().split(":")[1] for name in jobs.redis.keys("lowdisc:*")}
    assert not names & {"payload", "outcomes", "checkpoint", "staged", "unfinished", "load", "asked"}
    assert jobs.redis.keys("rq:job:*") == jobs.redis.keys(key("job", "*.*")) == []
    assert usage(jobs.redis)[0] == sum(manifest.size for manifest in jobs.store.scan("things"))


def test_one_worker_does_all_the_parts_and_then_combines_them(jobs, squares):
    job = squares(1, 3, 4)
    work(jobs, 3)
    sweep_twice(jobs)
    assert (jobs.get(job.id).state, jobs.get(job.id).progress) == ("running", pytest.approx(0.5, abs=0.01))
    assert [record.id for _, record in jobs.scan()] == [job.id]
    with pytest.raises(NotFound):
        jobs.cancel(job.part_id(2))
    work(jobs)
    done = jobs.get(job.id)
    assert (done.state, done.attempts) == ("succeeded", 1)
    assert jobs.store.read(jobs.store.manifest(done.result), "squares") == b"1 9 16"
    nothing_is_left(jobs)


def test_parts_run_side_by_side_and_survive_their_workers(jobs, squares):
    job = squares(2, 5)
    work(jobs, 1)
    first, second = next_attempt(jobs), next_attempt(jobs, CPU.model_copy(update={"name": "gone"}))
    jobs.report(second, 0.5, 1)
    assert jobs.get(job.id).progress == pytest.approx(2.5 / 7, abs=0.01)
    sweep_twice(jobs)
    work(jobs)
    compute.run(jobs, second, "cpu", no_progress)
    assert jobs.get(job.id).awaited == 1
    compute.run(jobs, first, "cpu", no_progress)
    work(jobs)
    assert jobs.store.read(jobs.store.manifest(jobs.get(job.id).result), "squares") == b"4 25"
    nothing_is_left(jobs)


def test_a_part_that_fails_ends_the_job_and_the_other_parts(jobs, squares):
    job = squares(1, -2, 3)
    work(jobs, 3)
    assert (jobs.get(job.id).state, jobs.get(job.id).error) == ("failed", "a negative number")
    nothing_is_left(jobs)


def test_cancelling_a_job_cancels_its_parts(jobs, squares):
    job = squares(1, 2, 3)
    work(jobs, 2)
    running = next_attempt(jobs)
    assert jobs.cancel(job.id).state == "cancelled"
    compute.run(jobs, running, "cpu", no_progress)
    nothing_is_left(jobs)


def test_parts_of_a_job_whose_canceller_died_are_swept(jobs, squares):
    job = squares(1, 2)
    work(jobs, 1)
    with jobs.redis.pipeline() as pipe:
        jobs.write(pipe, jobs.get(job.id), jobs.get(job.id).updated(state="cancelled"))
        pipe.execute()
    sweep_twice(jobs)
    nothing_is_left(jobs)


def test_parts_of_a_long_job_keep_its_device_and_spare_the_quick_worker(jobs, squares):
    for worker in (QUICK, GPU):
        jobs.registry.announce(worker)
    squares(*[int(QUICK_SECONDS)] * 3, device="cpu")
    work(jobs, 1)
    assert [jobs.queues.length(worker.queue) for worker in (CPU, QUICK, GPU)] == [3, 0, 0]


def test_a_job_whose_parts_wait_shows_as_queued(jobs, squares):
    def shown():
        return jobs.get(job.id).shown_state, jobs.get(job.id).shown_stage

    job = squares(1, 2)
    work(jobs, 1)
    assert shown() == ("queued", "0 of 2 parts done")
    part = next_attempt(jobs)
    assert shown() == ("running", "0 of 2 parts done")
    compute.run(jobs, part, "cpu", no_progress)
    assert jobs.get(job.id).at_work == 0
    eventually(lambda: shown() == ("queued", "1 of 2 parts done"))


def test_the_time_limit_counts_all_parts_together(jobs, squares):
    job = squares(1, 2, 3)
    set_limits(jobs.redis, None, 10, max_seconds=10)
    work(jobs, 1)
    first, second = next_attempt(jobs), next_attempt(jobs)
    jobs.report(first, 0.5, 6)
    assert not jobs.get(job.id).stopped
    jobs.report(second, 0.5, 6)
    work(jobs)
    assert jobs.get(job.id).error_code == "out_of_time"
    nothing_is_left(jobs)


def test_too_many_parts(jobs, squares):
    job = squares(*range(MAX_PARTS + 1))
    work(jobs)
    assert str(MAX_PARTS) in jobs.get(job.id).error


def test_a_checkpoint_passes_to_the_next_attempt_and_goes_with_the_job(jobs):
    job, state = jobs.submit(order()), np.arange(CHUNK // 2, dtype=float)
    stale = take(jobs, job)
    assert StoredCheckpoints(jobs, stale).load() is None
    StoredCheckpoints(jobs, stale).save({"older": state[:3]})
    StoredCheckpoints(jobs, stale).save({"state": state, "step": np.int64(7)})
    jobs.requeue(stale, death="by signal 9")
    current = take(jobs, job)
    StoredCheckpoints(jobs, stale).save({"late": state})
    loaded = StoredCheckpoints(jobs, current).load()
    assert (set(loaded), loaded["step"]) == ({"state", "step"}, 7)
    np.testing.assert_array_equal(loaded["state"], state)
    jobs.succeed(current, draft(), 1)
    nothing_is_left(jobs)


def test_a_job_that_gets_further_each_time_outlives_any_number_of_workers(jobs):
    job = jobs.submit(order())
    for step in range(2 * MAX_DEATHS):
        attempt = take(jobs, job)
        StoredCheckpoints(jobs, attempt).save({"step": np.int64(step)})
        jobs.requeue(attempt, death="by signal 9")
    assert jobs.get(job.id).state == "queued"


def test_a_checkpoint_without_room_is_skipped(jobs):
    set_limits(jobs.redis, 100_000, 1)
    attempt = take(jobs, jobs.submit(order()))
    StoredCheckpoints(jobs, attempt).save({"state": np.zeros(100_000)})
    assert (jobs.get(attempt.id).state, jobs.get(attempt.id).checkpoint) == ("running", 0)
