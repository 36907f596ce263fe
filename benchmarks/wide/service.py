"""What only the service has. A floor is the library's part of the work, or the bytes at the memory's rate."""

import io
import itertools
import json
import time
from contextlib import closing
from functools import cache, partial
from http.client import HTTPConnection

import numpy as np

import lowdisc
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Case, Seconds, Work
from benchmarks.wide.measure import writing
from lowdisc.formats.generator_files import read_generator, write_lddata
from lowdisc.formats.value_files import read_values

ENTRIES = 5000

_numbers = itertools.count()


def _job(bench: Bench, n: int) -> Work:
    body = {"n": n, "dimension": 2, "weights": {"type": "product", "gamma": {"decay": 2}}}
    return Work(
        http=partial(bench.job, "generators", body),
        client=lambda: bench.client.construct(recompute=True, **body),
        command=partial(bench.command, "construct", "--request", json.dumps(body), "--recompute"),
        floor=partial(lowdisc.construct, lowdisc.GeneratorRequest(**body)),
    )


@cache
def _catalogue(bench: Bench) -> dict[int, str | None]:
    """Fill it. For some counts, the cursor after which so many of these entries are left."""
    for number in range(ENTRIES):
        bench.http("generators/import", {"n": 1 << 30, "z": [1, 2 * number + 1] + [3] * (number == 0)})
    cursors: dict[int, str | None] = {ENTRIES: None}
    for left in range(ENTRIES, 0, -500):
        cursors[left - 500] = json.loads(bench.http(_listing("limit=500", cursors[left])))["next"]
    return cursors


def _listing(query: str, cursor: str | None) -> str:
    return f"generators?{query}" + (f"&cursor={cursor}" if cursor else "")


def _search(query: str, bench: Bench, entries: int) -> Work:
    def http() -> Seconds:
        path = _listing(query, _catalogue(bench)[entries])
        began = time.perf_counter()
        bench.http(path)
        return Seconds(time.perf_counter() - began)

    return Work(http=http)


def _file(net: bool, dimension: int) -> bytes:
    """With room for a number at its end, which makes it new."""
    random = np.random.default_rng(dimension)
    if net:
        rows = (" ".join(map(str, row)) for row in random.integers(1 << 32, size=(dimension, 32)).tolist())
        return (f"# dnet\n2\n{dimension}\n32\n32\n" + "\n".join(rows).rpartition(" ")[0] + " ").encode()
    z = random.integers(1 << 29, size=dimension - 1) * 2 + 1
    return (f"# lattice\n{dimension}\n{1 << 30}\n" + "".join(f"{one}\n" for one in z)).encode()


def _import(net: bool, bench: Bench, dimension: int) -> Work:
    start = _file(net, dimension)

    def file() -> bytes:
        return start + b"%d\n" % (2 * next(_numbers) + 1)

    def command() -> None:
        (bench.folder / "rule.txt").write_bytes(file())
        bench.command("import", "rule.txt")

    return Work(
        http=lambda: bench.http("generators/import", file()),
        client=lambda: bench.client.import_generator(file()),
        command=command,
        floor=lambda: read_generator(file()),
    )


def _export(bench: Bench, dimension: int) -> Work:
    file = _file(True, dimension) + b"1\n"
    stored = cache(lambda: json.loads(bench.http("generators/import", file))["id"])
    return Work(
        http=lambda: bench.http(f"generators/{stored()}?format=lddata"),
        client=lambda: bench.client.export_generator(stored()),
        command=lambda: bench.command("export", stored(), "--format", "lddata"),
        floor=partial(write_lddata, read_generator(file)),
    )


def _upload(bench: Bench, rows: int) -> Work:
    np.save(file := io.BytesIO(), array := np.random.default_rng(0).random((rows, 3)))
    data = file.getvalue()

    # Each deletes what it stored, so that the next run stores it again.
    def http() -> None:
        bench.client.delete("arrays", json.loads(bench.http("arrays", data))["id"])

    return Work(
        http=http,
        client=lambda: bench.client.delete("arrays", bench.client.upload(array)),
        floor=writing(array.nbytes),
    )


def _upload_text(bench: Bench, rows: int) -> Work:
    np.savetxt(file := io.BytesIO(), np.random.default_rng(0).random((rows, 3)), delimiter=",")
    data = file.getvalue()
    return Work(
        http=lambda: bench.client.delete("arrays", json.loads(bench.http("arrays", data))["id"]),
        floor=partial(read_values, data),
    )


def _download(bench: Bench, rows: int) -> Work:
    array = np.random.default_rng(1).random((rows, 3))
    stored = cache(lambda: bench.client.upload(array))
    return Work(
        http=lambda: bench.http(f"arrays/{stored()}?format=npy"),
        client=lambda: bench.client.array(stored()),
        floor=writing(array.nbytes),
    )


def _umbridge(call: str, bench: Bench, n: int) -> Work:
    design, x = {"generator": "lattice", "n": n, "dimension": 7, "seed": 1}, [[0.3] * 7]
    fields = {"outWrt": 0, "inWrt": 0, "sens": [1]} if call == "Gradient" else {}
    remote = bench.client.fit({"problem": {"name": "algebraic"}}, design=design)
    local = cache(lambda: lowdisc.load(io.BytesIO(remote.export())))

    def http() -> None:
        """On a new connection, as UM-Bridge's own client makes for every call."""
        with closing(HTTPConnection(bench.url.removeprefix("http://"))) as connection:
            connection.request("POST", f"/{call}", json.dumps({"name": remote.id, "input": x, **fields}))
            json.load(connection.getresponse())["output"]

    return Work(http=http, floor=lambda: (local().gradient if fields else local().predict)(x))


CASES = [
    Case("A job with next to no work", _job, 8),
    Case("Search: the newest 100 of 5,000 generators", partial(_search, "limit=100"), ENTRIES, 500),
    Case("Search: the one match among 5,000", partial(_search, "dimension=3&n=1073741824"), ENTRIES, 500),
    Case("Import a lattice, s = 99,991", partial(_import, False), 99_991, 9973),
    Case("Import a net, 2^32 points, s = 9,973", partial(_import, True), 9973, 997),
    Case("Export that net", _export, 9973, 997),
    Case("Store an array of 1,000,003 × 3, npy", _upload, 1_000_003, 100_003),
    Case("Store an array of 100,003 × 3, CSV", _upload_text, 100_003, 10_007),
    Case("Fetch an array of 1,000,003 × 3, npy", _download, 1_000_003, 100_003),
    Case("UM-Bridge: evaluate, n = 2^14, s = 7", partial(_umbridge, "Evaluate"), 2**14, 2**17),
    Case("UM-Bridge: gradient, n = 2^14, s = 7", partial(_umbridge, "Gradient"), 2**14, 2**17),
]
