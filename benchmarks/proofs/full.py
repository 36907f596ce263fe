"""A full store, a full disk and no Redis: `python -m benchmarks.proofs.full`.

The disk is a small tmpfs, so this must run as root.
"""

import random
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from benchmarks.proofs import Figures, answered, construction, expect, show
from benchmarks.service import Running, client_for, eventually, serving, temporary
from lowdisc_workers.store.database import FULL

_MOST_IMPORTS = 2000


@contextmanager
def small_disk(mebibytes: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="lowdisc-") as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={mebibytes}m", "tmpfs", folder], check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def _import(client: httpx.Client, number: int, dimension: int = 20_000) -> httpx.Response:
    chance = random.Random(number)
    z = [chance.getrandbits(29) * 2 + 1 for _ in range(dimension)]
    return client.post("/v1/generators/import", json={"n": 1 << 30, "z": z})


def _fill(client: httpx.Client, word: str, first: int = 0) -> list[str]:
    """Import until the answer is 507."""
    ids = []
    for number in range(first, first + _MOST_IMPORTS):
        response = _import(client, number)
        found = answered(response, 201, 507)
        if response.status_code == 507:
            expect(word in found["detail"], f"the refusal does not name the {word}: {found}")
            return ids
        ids.append(found["id"])
    raise TimeoutError("the store never filled")


def _reads_go_on(client: httpx.Client, ids: list[str]) -> None:
    listed = answered(client.get("/v1/generators?limit=1000"), 200)["items"]
    expect(set(ids) <= {item["id"] for item in listed}, "something stored has gone")
    for id_ in (ids[0], ids[-1]):
        answered(client.get(f"/v1/generators/{id_}"), 200)
        answered(client.get(f"/v1/points?generator={id_}&count=2&dimension=2"), 200)


def _recovery(client: httpx.Client, number: int) -> str:
    def computes() -> bool:
        response = client.post("/v1/generators?wait=300", json=construction(number))
        return answered(response, 200, 503, 507).get("state") == "succeeded"

    began = time.monotonic()
    eventually(computes)
    return f"{time.monotonic() - began:.2f} s"


def full_store(running: Running) -> Figures:
    """`running` must have a small --max-store."""
    with client_for(running.url) as client:
        ids = _fill(client, "--max-store")
        large = construction(1) | {
            "dimension": 30_000,
            "weights": {"type": "product", "gamma": [1e-4 / 3] * 30_000},
        }
        answered(client.post("/v1/generators", json=large), 507)
        _reads_go_on(client, ids)
        for id_ in ids:
            answered(client.delete(f"/v1/generators/{id_}"), 204)
        return {
            "full store: imports before the 507, none evicted": len(ids),
            "full store: from the deletions to a finished job": _recovery(client, 2),
        }


def full_disk(running: Running, disk: Path) -> Figures:
    """The service's own data fills the disk twice over, and then another program does."""
    server = running.redis()
    with client_for(running.url) as client:
        counts = []
        for turn in range(2):
            ids = _fill(client, "disk", turn * _MOST_IMPORTS)
            _reads_go_on(client, ids)
            for id_ in ids[2:]:
                answered(client.delete(f"/v1/generators/{id_}"), 204)
            counts.append(len(ids))
            time.sleep(1)  # The log may be compacted now or later; either must do.
        expect(server.is_running(), "Redis ended although the service limits its own data")
        job = answered(client.post("/v1/generators", json=construction(3, 1 << 20, 300)), 202)
        with suppress(OSError), (disk / "filler").open("wb", 0) as filler:
            while filler.write(bytes(1 << 20)):
                pass
        began = time.monotonic()
        # A half-filled disk gives a 507 as well, while Redis still takes the writes that will end it.
        eventually(lambda: FULL in client.put(f"/v1/generators/{ids[0]}/names/t{time.time_ns()}").text)
        noticed = time.monotonic() - began
        for restart in (False, True):
            if restart:
                (server := running.redis()).kill()
                server.wait()
                eventually(lambda: client.get("/v1/jobs").is_success)
            for response in (_import(client, -1, 5), client.post("/v1/generators", json=construction(4))):
                expect("disk" in answered(response, 507)["detail"], "the refusal does not name the disk")
            _reads_go_on(client, ids[:2])
        (disk / "filler").unlink()
        recovery = _recovery(client, 5)
        job = answered(client.get(f"/v1/jobs/{job['id']}?wait=300"), 200)
        expect(job["state"] == "succeeded", f"the job that met the full disk did not succeed: {job}")
    return {
        "disk filled by the service: imports before the 507, twice over": f"{counts[0]}, {counts[1]}",
        "disk filled by another program: until the first 507": f"{noticed:.2f} s",
        "from freeing that disk to a finished job": recovery,
    }


def no_redis(running: Running) -> Figures:
    server = running.redis()
    with client_for(running.url) as client:
        running.supervisor.send_signal(signal.SIGSTOP)  # Keeps Redis down.
        try:
            server.kill()
            eventually(lambda: not client.get("/v1/jobs").is_success)
            responses = [client.get("/v1/health"), client.post("/v1/generators", json=construction(6))]
            for response in responses:
                answered(response, 503)
                expect("retry-after" in response.headers, "a 503 lacks Retry-After")
            answered(client.get("/v1/points?generator=sobol&n=4&dimension=2"), 200)
            expect("lowdisc_store_up 0" in client.get("/metrics").text, "the metrics hide the outage")
        finally:
            running.supervisor.send_signal(signal.SIGCONT)
        slowest = max(response.elapsed.total_seconds() for response in responses)
        return {
            "Redis down: 503 with Retry-After within": f"{slowest * 1e3:.0f} ms",
            "from its restart to a finished job": _recovery(client, 7),
        }


def main() -> None:
    with temporary("--max-store", "8MiB") as running:
        figures = full_store(running) | no_redis(running)
    with (
        small_disk(64) as disk,
        tempfile.NamedTemporaryFile() as log,
        serving(disk / "data", log=Path(log.name)) as running,
    ):
        show(figures | full_disk(running, disk))


if __name__ == "__main__":
    main()
