"""From `lowdisc serve` on an empty store to its first result, which is a constructed lattice."""

import re
import subprocess
import tempfile
import time
from functools import partial

from benchmarks.proofs import construction
from benchmarks.service import client_for, command, environment, eventually
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Case, Seconds, Work


def _start(cached: bool, later: dict[str, float]) -> Seconds:
    with tempfile.TemporaryDirectory(prefix="lowdisc-") as folder:
        arguments = command("serve", "--port", 0, "--data-dir", f"{folder}/data")
        own = environment() | ({} if cached else {"NUMBA_CACHE_DIR": f"{folder}/kernels"})
        began = time.perf_counter()
        with subprocess.Popen(
            arguments, env=own, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                with client_for(re.findall(r"http://[\d.:]+", server.stdout.readline())[0]) as http:
                    post = partial(http.post, "/v1/generators?wait=300", json=construction(0, 1 << 16, 5))
                    rule = eventually(lambda: post().json().get("result"))
                    first = time.perf_counter() - began
                    http.get(f"/v1/points?generator={rule['id']}&seed=7&count=4").raise_for_status()
                later["its points"] = time.perf_counter() - began
                server.stdout.readline()
                later["`ready`"] = time.perf_counter() - began
            finally:
                server.terminate()
    return Seconds(first)


def _work(cached: bool, _bench: Bench, _size: int) -> Work:
    later: dict[str, float] = {}
    return Work(
        command=partial(_start, cached, later),
        note=lambda _: "; ".join(f"{what} after {seconds:.1f} s" for what, seconds in later.items()),
    )


CASES = [
    Case("To the first result, with the kernel cache", partial(_work, True), 1),
    Case("To the first result, without it", partial(_work, False), 1),
]
