"""Jobs under repeated faults: `python -m benchmarks.proofs.kills [JOBS [ROUNDS [SEED]]]`.

One service, and a further worker behind a link. Each round kills a worker, its computing process, the API,
Redis and the supervisor, and pauses a worker and cuts the link for longer than a lease. Jobs are posted
before each fault, so that it strikes work in progress. The library gives the undisturbed results.
"""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import httpx

from benchmarks.proofs import Figures, answered, construction, expect, show
from benchmarks.proofs.link import Link
from benchmarks.service import Running, client_for, command, environment, eventually, temporary
from lowdisc.construction.build import construct
from lowdisc.spaces.requests import GeneratorRequest
from lowdisc_workers.jobs.lifecycle import MAX_DEATHS, Jobs
from lowdisc_workers.jobs.worker_registry import LEASE_SECONDS
from lowdisc_workers.store.database import connect, key
from lowdisc_workers.store.limits import usage

# Long enough for the lease to end, and for two sweeps to see it.
_SILENCE = LEASE_SECONDS * 1.5 + 0.5
# Each takes from a few milliseconds to about a second.
_SIZES = [(64, 3), (1021, 20), (1 << 16, 60), (65537, 60), (1 << 18, 100), (1 << 20, 40), (1 << 19, 600)]


def ask(running: Running, method: str, path: str, body: Any = None) -> Any:
    """As a careful client does: again after a broken connection or a 503, and after nothing else."""

    def once() -> Any:
        with suppress(httpx.TransportError), client_for(running.url) as client:
            response = client.request(method, path, json=body)
            if response.status_code != 503 or "retry-after" not in response.headers:
                return answered(response, 200, 202)
        return None

    return eventually(once)


@contextmanager
def _remote_worker(running: Running) -> Iterator[Link]:
    with closing(Link(running.data_dir / "redis" / "socket")) as link, running.log.open("a") as log:
        arguments = command("worker", "--device", "cpu", "--redis-url", link.url)
        with subprocess.Popen(arguments, env=environment(), stderr=log) as worker:
            try:
                yield link
                expect(worker.poll() is None, "the worker behind the link did not survive")
            finally:
                worker.kill()


def _faults(running: Running, link: Link) -> dict[str, Callable[[], None]]:
    def restart() -> None:
        running.supervisor.kill()
        running.stop()
        running.start()

    def silence() -> None:
        worker = running.worker()
        paused = [worker, running.computing()]
        link.cut = True
        for process in paused:
            process.suspend()
        time.sleep(_SILENCE)
        link.cut = False
        for process in paused:
            process.resume()

    return {
        "worker killed": lambda: running.worker().kill(),
        "computing process killed": lambda: running.computing().kill(),
        "API killed": lambda: running.api().kill(),
        "Redis killed": lambda: running.redis().kill(),
        "supervisor killed": restart,
        "worker paused and link cut": silence,
    }


def _audit(running: Running, count: int) -> None:
    """Nothing is stored twice, and nothing is left over."""
    with connect(running.redis_url) as redis:
        jobs = Jobs(redis)
        manifests = list(jobs.store.scan("generators"))
        expect(
            len(manifests) == len(list(jobs.scan())) == count, "jobs, results and requests differ in number"
        )
        chunks = {name.encode() for manifest in manifests for name in manifest.chunks()}
        expect(set(redis.keys(key("chunk", "*"))) == chunks, "chunks are missing or left over")
        expect(usage(redis)[0] == sum(manifest.size for manifest in manifests), "stored bytes are miscounted")
        for pattern in (
            "rq:job:*",
            *(key(f"{kind}*") for kind in ("payload", "checkpoint", "load", "asked")),
        ):
            expect(not redis.keys(pattern), f"{pattern} is left over")


def storm(running: Running, count: int, rounds: int, seed: int) -> Figures:
    """`running` must be empty."""
    chance, struck = random.Random(seed), Counter[str]()
    bodies = [construction(number, *_SIZES[number % len(_SIZES)]) for number in range(count)]
    expected = [construct(GeneratorRequest(**body)) for body in bodies]
    accepted: list[str] = []
    began = time.monotonic()
    with _remote_worker(running) as link:
        faults = _faults(running, link)
        plan = [name for _ in range(rounds) for name in chance.sample(list(faults), len(faults))]
        for step, name in enumerate(plan, 1):
            eventually(
                lambda: sum(w["state"] == "ready" for w in ask(running, "GET", "/v1/health")["workers"]) > 2
            )
            for body in bodies[len(accepted) : count * step // len(plan)]:
                accepted.append(ask(running, "POST", "/v1/generators", body)["id"])
            time.sleep(chance.uniform(0, 0.05))
            struck["amid work"] += bool(ask(running, "GET", "/v1/jobs?state=running")["items"])
            faults[name]()
            struck[name] += 1
        ended = [ask(running, "GET", f"/v1/jobs/{id_}?wait=300") for id_ in accepted]
    for job, generator in zip(ended, expected, strict=True):
        expect(job["state"] == "succeeded", f"a job did not succeed: {job}")
        found = (tuple(job["result"]["z"]), job["result"]["criterion_value"])
        expect(found == (generator.z, generator.criterion_value), f"job {job['id']} has another result")
    _audit(running, count)
    return {
        "jobs accepted, each stored once with the undisturbed result": len(ended),
        "jobs that ran more than once": sum(job["attempts"] > 1 for job in ended),
        "faults that struck while a job ran": f"{struck.pop('amid work')} of {len(plan)}",
        **{f"times: {name}": struck[name] for name in faults},
        "duration": f"{time.monotonic() - began:.0f} s",
    }


def _kill_when(running: Running, job: Any, due: Callable[[Any], object]) -> Any:
    """Kill a job's process once it runs and is `due`, and return the job as it was. It may end first."""

    def look() -> Any:
        now = ask(running, "GET", f"/v1/jobs/{job['id']}")
        return (now["state"] in ("succeeded", "failed") or (now["state"] == "running" and due(now))) and now

    if (job := eventually(look))["state"] == "running":
        running.computing().kill()
    return job


def poison(running: Running) -> Figures:
    """A job whose process dies whenever it starts."""
    job = ask(running, "POST", "/v1/generators", construction(-1, 1 << 20, 50_000))
    for killed in range(3 * MAX_DEATHS):  # A checkpoint before a kill starts the count again.
        job = _kill_when(running, job, lambda now, killed=killed: now["attempts"] > killed)
    expect(job["error_type"] == "urn:lowdisc:workers_died", f"the job did not fail: {job}")
    expect("signal 9" in job["error"], f"the error does not name the cause: {job}")
    return {"a job that kills every worker fails with": job["error"]}


def resumption(running: Running, dimension: int, progress: float) -> Figures:
    """A construction that is killed after a checkpoint and so much progress, and then one undisturbed."""
    body = construction(-2, 1 << 20, dimension)
    job = ask(running, "POST", "/v1/generators", body)
    with connect(running.redis_url) as redis:
        job = _kill_when(
            running, job, lambda now: now["progress"] > progress and Jobs(redis).get(now["id"]).checkpoint
        )
    began = time.monotonic()
    again = ask(running, "GET", f"/v1/jobs/{job['id']}?wait=300")
    rest = time.monotonic() - began
    expect(again["state"] == "succeeded", f"the job did not succeed: {again}")
    if again["attempts"] == 1:  # This machine was too fast for the kill.
        return resumption(running, 2 * dimension, progress)
    lines = [json.loads(line) for line in running.log.read_text().splitlines() if job["id"] in line]
    expect(any("resuming" in line["message"] for line in lines), "the job began again from nothing")
    with client_for(running.url) as client:
        answered(client.delete(f"/v1/generators/{again['result']['id']}"), 204)
    whole = ask(running, "POST", "/v1/generators?wait=300", body)
    expect(again["result"] | {"created_at": 0} == whole["result"] | {"created_at": 0}, "the result differs")
    return {
        f"a construction of {whole['seconds']:.1f} s, killed at {job['progress']:.0%}, ends "
        "with the same result after a further": f"{rest:.1f} s"
    }


def main(count: int = 200, rounds: int = 4, seed: int = 0) -> None:
    with temporary() as running:
        show(storm(running, count, rounds, seed) | poison(running) | resumption(running, 4000, 0.7))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
