"""Bad input: `python -m benchmarks.proofs.fuzz [CASES [SEED [MEBIBYTES]]]`.

Schemathesis draws valid and invalid requests for every call in the OpenAPI document. Few of those get as
far as a job, so the document's examples are also sent with one value replaced. Then come damaged files for
the parsers, and oversize input. No answer may be a 5xx or hang, no job may end in an internal error or
kill its worker, and the API's memory is capped.

Hypothesis also draws on the constants of the modules that are loaded, and on the order of sets. So a run
repeats only in a process of its own, with the same PYTHONHASHSEED.
"""

import io
import json
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import httpx
import hypothesis
import numpy as np
import requests
import schemathesis

from benchmarks.proofs import Figures, answered, expect, peak_rise, show
from benchmarks.proofs.document import calls
from benchmarks.service import Running, client_for, temporary
from lowdisc.client.transport import MAX_BODY

MOST_SECONDS = 60
"""An answer that takes longer counts as a hang."""
MOST_MEBIBYTES = 1024
"""How far the API's memory may rise."""

_BAD_END = b"\n1x"
_IMPORT, _ARRAYS = "/v1/generators/import", "/v1/arrays"
_NUMBERS = [-1, 0, 1, 2, 3, 7, 100, 2**31, 2**64, 0.5, 1e-300, 1e300, -1e300]
_VALUES = [None, True, "", "x", *_NUMBERS, [], [0], [[1]], {}]
_TOKENS = [b"9" * 30, *b'-1 0 1e999 nan \0 \xff " # , ; \n [ 4294967296'.split(b" ")]


def _npy(array: Any) -> bytes:
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


_FILES = [
    (_IMPORT, b"# lattice\n3 # s\n16 # n\n1\n5\n7\n"),
    (_IMPORT, b"# dnet\n2\n2\n3\n3\n4 2 1\n4 6 5\n"),
    (_IMPORT, b"# plattice\n2\n2\n5\n37\n1\n26\n"),
    (_IMPORT, b"d s a m_i\n2 1 0 1\n3 2 1 1 3\n4 3 1 1 3 1\n"),
    (f"{_IMPORT}?n=16", b"1 1\n2 5\n3 7\n"),
    (_IMPORT, b'{"modulus": 37, "interlacing": 2, "z": [1, 26, 30, 8]}'),
    (_IMPORT, b'{"bits": 3, "matrices": [[4, 2, 1], [4, 6, 5]]}'),
    (_ARRAYS, b"x,y\n0.5,1e-3\n0.25,2\n"),
    (_ARRAYS, b"Title\n\nx;y\r\n0,5;1\r\n0,25;2\r\n"),
    (_ARRAYS, b"[[0.5, 1], [0.25, 2]]"),
    (_ARRAYS, _npy(np.arange(6.0).reshape(3, 2))),
]


class _Prober:
    def __init__(self, client: httpx.Client) -> None:
        self.client, self.faults, self.statuses, self.slowest = client, [], Counter[int](), 0.0

    def send(self, method: str, url: str, **options: Any) -> int:
        """Reads only the start of a stream, and gives a job a moment before cancelling it."""
        began, status = time.monotonic(), 0
        what = f"{method} {url} {str(options)[:600]}"
        try:
            with self.client.stream(method, url, timeout=MOST_SECONDS, **options) as response:
                status, text = response.status_code, b"".join(islice(response.iter_bytes(), 16))
        except httpx.TransportError as error:
            self.faults.append(f"{error!r} from {what}")
        seconds = time.monotonic() - began
        self.statuses[status] += 1
        self.slowest = max(self.slowest, seconds)
        if status >= 500 or seconds > MOST_SECONDS:
            self.faults.append(f"{status} after {seconds:.1f} s from {what}")
        if status == 202:
            place = f"/v1/jobs/{json.loads(text)['id']}"
            job = self.client.get(place, params={"wait": 0.5}).json()
            self.client.post(f"{place}/cancel")
            if job["attempts"] > 1 or job["error_type"] == "urn:lowdisc:internal":
                self.faults.append(f"job {job['id']}: {job['error']}, from {what}")
        return status

    def stored_id(self, path: str) -> str | None:
        """The id of an early member of the collection that a path begins with."""
        found = self.client.get(path.partition("/{")[0], params={"limit": 1000}).json().get("items")
        return found[-1]["id"] if found else None


def _schemathesis(prober: _Prober, document: Any, cases: int, seed: int) -> None:
    def probe(case: Any, known: str | None) -> None:
        if known and case.method != "DELETE" and "id" in case.path_parameters:
            case.path_parameters["id"] = known
        case.query.pop("wait", None)
        options = case.as_transport_kwargs(base_url=str(prober.client.base_url))
        body = json.dumps(options["json"]) if "json" in options else options.get("data")
        content = body.encode(errors="replace") if isinstance(body, str) else body
        url = requests.Request(url=options["url"], params=options["params"]).prepare().url
        prober.send(case.method, str(url), content=content if isinstance(content, bytes) else None)

    settings = hypothesis.settings(
        max_examples=cases,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    for found in schemathesis.openapi.from_dict(document).get_all_operations():
        operation = found.ok()
        known = prober.stored_id(operation.path) if "{id}" in operation.path else None
        strategies = (operation.as_strategy(mode) for mode in schemathesis.GenerationMode)
        either = hypothesis.strategies.one_of(*strategies), hypothesis.strategies.sampled_from([known, None])
        hypothesis.seed(seed)(settings(hypothesis.given(*either)(probe)))()


def _spoiled(value: Any, chance: random.Random, depth: int = 0) -> Any:
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.2 * depth:
        return chance.choice(_VALUES)
    copy = value.copy()
    place = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[place] = _spoiled(value[place], chance, depth + 1)
    return copy


def _damaged(data: bytes, chance: random.Random) -> bytes:
    pieces = re.split(rb"(\W)", data)
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(len(pieces))
        choices = [b"", chance.choice(_TOKENS), chance.randbytes(1), pieces[place] * chance.choice([2, 1000])]
        pieces[place] = chance.choice(choices)
    return b"".join(pieces)[: chance.choice([None, None, None, chance.randrange(len(data))])]


def _oversize(size: int) -> Iterator[tuple[str, bytes]]:
    """Input that fits in a body, is invalid at its end, and would be far larger if parsed."""
    for path in (_IMPORT, _ARRAYS, "/v1/generators"):
        for start, unit in product((b"[", b"1"), (b"[", b"[],", b"9", b"\n", b"1,", b"1\n", b"x\n", b'"')):
            yield path, start + unit * (size // len(unit) - 4) + _BAD_END
        yield path, b" " * (MAX_BODY + 1)
    yield _IMPORT, b"# dnet\n2\n1000000000\n64\n64\n1\n"
    yield _ARRAYS, _npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")


def fuzz(running: Running, cases: int, seed: int, size: int) -> Figures:
    chance, figures, api = random.Random(seed), Figures(), running.api()
    with client_for(running.url) as client:
        prober, document = _Prober(client), client.get("/openapi.json").json()
        # Fetching that document has started the side process.
        rises = [peak_rise(process) for process in (api, *api.children(recursive=True))]

        def count(name: str) -> None:
            served = sum(number for status, number in prober.statuses.items() if 200 <= status < 300)
            figures[f"{name}: requests, those served, slowest"] = (
                f"{prober.statuses.total():,}, {served:,}, {prober.slowest:.2f} s"
            )
            prober.statuses, prober.slowest = Counter(), 0.0

        # A campaign's report makes a surrogate too, which the other examples must not take for theirs.
        examples = [(call.path, call.example["body"]) for call in calls(document) if "body" in call.example]
        for path, example in sorted(examples, key=lambda pair: "campaigns" in pair[0]):
            if "surrogate" in example:
                example["surrogate"] = prober.stored_id("/v1/surrogates")
            url = path.replace("{id}", str(prober.stored_id(path))) if "{id}" in path else path
            if "location" in (response := client.post(url, json=example)).headers:
                response = client.get(
                    response.headers["location"], params={"wait": 300} if response.status_code == 202 else {}
                )
            expect(not (answered(response, 200) or {}).get("error"), f"the example of {path} fails")
            for _ in range(cases):
                prober.send("POST", url, json=_spoiled(example, chance))
        count("spoiled examples")
        _schemathesis(prober, document, cases, seed)
        count("Schemathesis")
        for url, data in _FILES:
            expect(prober.send("POST", url, content=data) in (200, 201), f"{data!r} is no valid file")
            for _ in range(5 * cases):
                prober.send("POST", url, content=_damaged(data, chance))
        count("damaged files")
        for url, data in _oversize(size):
            status = prober.send("POST", url, content=data)
            # A table may hold text, which is refused only if its column is used.
            is_table = url == _ARRAYS and data.endswith(_BAD_END)
            expect(status >= 400 or is_table or prober.faults, f"{url} took {data[:20]!r}")
        count("oversize input")
    rise = sum(one() for one in rises)
    logged = [line for line in running.log.read_text().splitlines() if '"exc_info"' in line]
    expect(not prober.faults, "\n".join([*prober.faults, *(line[-700:] for line in logged[-10:])]))
    expect(rise < MOST_MEBIBYTES, f"the API's memory rose by {rise:.0f} MiB")
    return figures | {"greatest rise of the API's memory": f"{rise:.0f} MiB"}


def main(cases: int = 100, seed: int = 0, size: int = MAX_BODY >> 20) -> None:
    with temporary() as running:
        show(fuzz(running, cases, seed, size << 20))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
