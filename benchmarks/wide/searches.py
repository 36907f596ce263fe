"""The searches without a fast transform, the figures of merit, and rankings, beside LatNet Builder.

Where `latnetbuilder` is not on PATH, a peer marked "earlier" is one run of its commit 39dd60f, on one thread
of the machine of docs/benchmarks.md.
"""

import shutil
import subprocess
import tempfile
from functools import cache, partial
from typing import Any

import lowdisc
from benchmarks.accuracy.held_out import steel_column
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Call, Case, Seconds, Work
from benchmarks.wide.construction import product
from benchmarks.wide.twins import on_service

Body = dict[str, Any]

_TRIPLES = "-q inf -w order-dependent:0:0,1,1"


def _latnet(arguments: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["latnetbuilder", *arguments.split()], cwd=folder, check=True, capture_output=True)


def _peers(arguments: str | None, earlier: float | None) -> dict[str, Call]:
    if arguments and shutil.which("latnetbuilder"):
        return {"LatNet Builder": partial(_latnet, arguments)}
    return {"LatNet Builder, earlier": lambda: Seconds(earlier)} if earlier else {}


def _search(fields: Body, peers: dict[str, Call], bench: Bench, n: int) -> Work:
    body, found = fields | {"n": n, "device": bench.device}, []
    return Work(
        lambda: found.append(lowdisc.construct(**body).criterion_value),
        *on_service(bench, "generators", "construct", body.copy, partial(lowdisc.Client.construct, **body)),
        peers,
        note=lambda _: f"criterion {found[0]:.3g}",
    )


def search(
    name: str, n: int, other: int, latnet: str | None = None, earlier: float | None = None, **fields: Any
) -> Case:
    return Case(name, partial(_search, fields, _peers(latnet, earlier)), n, other, min(n, other, 2**10))


def _learned(bench: Bench, n: int) -> Work:
    pilot = {"n": 128, "dimension": steel_column.dimension, "family": "fast"}
    local, remote = lowdisc.fit(steel_column, **pilot), cache(lambda: bench.client.fit(steel_column, **pilot))

    def body(surrogate: Any = None) -> Body:
        weights = {"type": "learned", "surrogate": surrogate or remote().id}
        return {"n": n, "dimension": pilot["dimension"], "weights": weights, "device": bench.device}

    return Work(
        lambda: lowdisc.construct(**body(local)),
        *on_service(bench, "generators", "construct", body, lambda on, **job: on.construct(**body(), **job)),
    )


def _evaluation(generator: str, fields: Body, bench: Bench, dimension: int) -> Work:
    body = fields | {"dimension": dimension, "device": bench.device}
    return Work(
        partial(lowdisc.evaluate, generator, **body),
        *on_service(
            bench,
            f"generators/{generator}/evaluate",
            f"evaluate {generator}",
            body.copy,
            partial(lowdisc.Client.evaluate, generator=generator, **body),
        ),
    )


def quality(name: str, generator: str, s: int, other: int, **fields: Any) -> Case:
    """The growth is in the dimension."""
    return Case(name, partial(_evaluation, generator, fields), s, other)


def _ranking(bench: Bench, n: int) -> Work:
    names = ["lattice", "lattice2", "sobol"]
    body = {"n": n, "dimension": 23, "weights": product(2), "device": bench.device}
    client = partial(lowdisc.Client.rank, generators=names, **body)
    return Work(
        partial(lowdisc.rank, names, **body),
        *on_service(bench, "rankings", "rank", (body | {"generators": names}).copy, client),
    )


SOBOL, PAIRS = {"kind": "sobol", "dimension": 10}, [[j, j + 1] for j in range(1, 31)]
CASES = [
    search("Tiny: Korobov, n = 251, s = 3", 251, 2503, search="korobov", dimension=3, weights=product(2)),
    search(
        "The best Korobov rule, n = 65521, s = 20",
        65521,
        6553,
        "-t lattice -c ordinary -s 65521 -d 20 -e Korobov -f CU:P2 -q 2 -w product:0:"
        + ",".join(str(j**-2) for j in range(1, 21)),
        169,
        search="korobov",
        dimension=20,
        weights=product(2),
    ),
    search(
        "Sobol' numbers by the t-values of pairs and triples, 2^16 × 10, 100 tries",
        *(
            2**16,
            2**13,
            f"-t net -c sobol -s 2^16 -d 10 -e random-CBC:100 -f projdep:t-value {_TRIPLES}",
            0.26,
        ),
        **SOBOL | {"criterion": "t_value"},
    ),
    search(
        "Sobol' numbers by the error, γ_j = 0.5, 2^16 × 10, 100 tries",
        *(
            2**16,
            2**13,
            f"-t net -c sobol -s 2^16 -d 10 -e random-CBC:100 -f CU:P2 -q 2 -w product:{0.5 / 12}",
        ),
        **SOBOL | {"weights": product(0, 0.5)},
    ),
    search(
        "A lattice by the spectral test of pairs and triples, 2^16 × 10, 100 tries",
        *(2**16, 2**13, f"-t lattice -c ordinary -s 2^16 -d 10 -e random-CBC:100 -f spectral {_TRIPLES}"),
        criterion="spectral",
        dimension=10,
    ),
    search(
        "Weights for 30 listed pairs, n = 2^17, s = 31",
        *(2**17, 2**14),
        dimension=31,
        weights={"type": "projections", "projections": [{"coordinates": u, "weight": 0.1} for u in PAIRS]},
    ),
    search(
        "Anchored Sobolev space, n = 2^17, s = 31",
        *(2**17, 2**14),
        **{"dimension": 31, "weights": product(2), "space": "sobolev", "anchor": 0.3},
    ),
    Case("Learned weights, n = 2^17, s = 8", _learned, 2**17, 2**14),
    quality("Tiny: the error of Sobol' points, 2^8 × 3", "sobol", 3, 30, n=2**8, weights=product(2)),
    quality("The error of Sobol' points, 2^18 × 47", "sobol", 47, 5, n=2**18, weights=product(2)),
    quality("The error of Faure points, 7^6 × 7", "faure", 7, 0, n=7**6, weights=product(2)),
    quality(
        "t-values of Sobol' pairs and triples, 2^16 × 47",
        "sobol",
        47,
        5,
        n=2**16,
        **{"criterion": "t_value", "orders": [2, 3]},
    ),
    quality("The t-value of a whole Sobol' net, 2^16 × 13", "sobol", 13, 0, n=2**16, criterion="t_value"),
    quality(
        "Spectral test of pairs and triples, 2^20 × 47", "lattice2", 47, 5, n=2**20, criterion="spectral"
    ),
    Case("Rank three built-in generators, 2^16 × 23", _ranking, 2**16, 2**13),
]
