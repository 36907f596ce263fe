"""CBC, beside LatNet Builder and SciPy's routine, which takes only primes and has its own weights.

Where `latnetbuilder` is not on PATH, its times are those recorded on one machine, scaled by a yardstick:
SciPy's time for n = 1048573 and s = 100, of which it took 2.36 for n = 2^20. The floor is one forward and one
inverse real FFT of SciPy's over the candidates, for each component that is chosen.

`python -m benchmarks.wide.construction` prints the library's times beside the peers' alone, in a minute.
With `--cpu-time` it counts the time of all threads, which a busy machine disturbs less.
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from functools import cache, partial
from math import factorial
from typing import Any

import numpy as np
from scipy import fft
from scipy.stats._qmvnt import _cbc_lattice

import lowdisc
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Call, Case, Seconds, Work
from benchmarks.wide.measure import choose, median_seconds
from lowdisc.common.integers import factorize, totient
from lowdisc.construction.build import evaluate, warm
from lowdisc.generators import Lattice
from lowdisc.spaces.requests import EvaluateRequest

Body = dict[str, Any]

FACTORIAL = {"factorial_power": 1}
POD = {"type": "pod", "gamma": {"scale": 0.1, "decay": 3}, "order": FACTORIAL}
SPOD = {"type": "spod", "gamma": [[0.3 / j**2, 0.09 / j**4] for j in range(1, 101)], "order": FACTORIAL}
POLYNOMIAL = "polynomial_lattice"
# The seconds that were recorded for a yardstick's worth of LatNet Builder's work.
_RECORDED_YARDSTICK = 9.6 / 2.36
# (n − 1)/2 is smooth for 2017, 2161, 12289 and 65521, a prime for 2027, 4079 and 262643, and 2^15 for 65537.
PRIMES = 1021, 2003, 2017, 2027, 2161, 3001, 4079, 4093, 8191, 12289, 16381, 65521, 65537, 262643, 1048573


def product(decay: float, scale: float = 1) -> Body:
    return {"type": "product", "gamma": {"scale": scale, "decay": decay}}


def model(name: str, decay: float) -> Body:
    return {"type": "regularity", "model": name, "b": {"scale": 0.5, "decay": decay}}


def _listed(term: Callable[[int], float], count: int) -> str:
    return ",".join(repr(float(term(j))) for j in range(1, count + 1))


def _latnet_options(body: Body) -> str | None:
    """The same search for LatNet Builder, if it has one."""
    weights, n, s = body["weights"], body["n"], body["dimension"]
    if weights["type"] in ("spod", "regularity") or "criterion" in body or len(factorize(n)) > 1:
        return None
    if weights["type"] == "order_dependent":
        written = f"order-dependent:0:{','.join(map(str, weights['order']))}"
    else:
        gamma = _listed(lambda j: weights["gamma"]["scale"] * j ** -weights["gamma"]["decay"], s)
        orders = f"POD:0:{_listed(factorial, s)}" if weights["type"] == "pod" else "product"
        written = f"{orders}:0:{gamma}"
    ((base, exponent),) = factorize(n).items()
    options = f"-c {'polynomial' if 'kind' in body else 'ordinary'} -s {base}^{exponent} -d {s} -w {written}"
    if "interlacing" in body:
        return f"{options} -i {body['interlacing']} -f CU:IA{body['interlacing']} -q 1"
    return f"{options} -f CU:P{2 * body.get('alpha', 1)} -q 2" + " -M true -C sum" * ("n_min" in body)


def _latnet(options: str, merits: list[float]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["latnetbuilder", "-t", "lattice", *options.split()]
        output = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=True).stdout
    merits.append(float(re.findall(r"Merit: (.+)", output)[-1]))


@cache
def _yardstick() -> float:
    return median_seconds(partial(_cbc_lattice, 100, 1048573))


def _by_the_yardstick(recorded: float) -> dict[str, Call]:
    return {
        "LatNet Builder, by the yardstick": lambda: Seconds(recorded / _RECORDED_YARDSTICK * _yardstick())
    }


def _peers(body: Body, recorded: float | None, merits: list[float]) -> dict[str, Call]:
    peers: dict[str, Call] = {}
    if (options := _latnet_options(body)) and shutil.which("latnetbuilder"):
        peers["LatNet Builder"] = partial(_latnet, f"-e fast-CBC {options}", merits)
    elif recorded:
        peers |= _by_the_yardstick(recorded)
    if totient(body["n"]) == body["n"] - 1 and body.keys() == {"n", "dimension", "weights", "device"}:
        peers["SciPy"] = partial(_cbc_lattice, body["dimension"], body["n"])
    return peers


def _transforms(body: Body) -> Seconds:
    candidates = body["n"] if "kind" in body else totient(body["n"]) // 2
    signal = np.ones(fft.next_fast_len(max(candidates, 2), real=True))
    steps = body["dimension"] * body.get("interlacing", 1) - 1
    return Seconds(steps * median_seconds(lambda: fft.irfft(fft.rfft(signal), len(signal))))


def _construction(fields: Body, varied: str, recorded: float | None, bench: Bench, size: int) -> Work:
    body = fields | {varied: size, "device": bench.device}
    found: list[float] = []
    merits: list[float] = []

    def library() -> None:
        found.append(lowdisc.construct(**body).criterion_value)

    def note(_: object) -> str:
        # Its other criteria differ from ours. Ties part the two vectors, so values differ a little anyway.
        comparable = merits and not body.keys() & {"kind", "n_min"}
        return f"e² = {found[0]:.3g}; LatNet Builder reports {merits[0]:.3g}" if comparable else ""

    return Work(
        library,
        partial(bench.job, "generators", body),
        lambda: bench.client.construct(recompute=True, **body),
        partial(bench.command, "construct", "--request", json.dumps(body), "--recompute"),
        _peers(body, recorded, merits),
        partial(_transforms, body),
        note,
    )


def case(name: str, n: int, other: int, s: int = 100, recorded: float | None = None, **fields: Any) -> Case:
    fields = {"dimension": s, "weights": product(2)} | fields
    return Case(name, partial(_construction, fields, "n", recorded), n, other)


def wide(name: str, n: int, s: int, recorded: float | None = None, **fields: Any) -> Case:
    """The growth is in the dimension."""
    return Case(name, partial(_construction, {"n": n} | fields, "dimension", recorded), s, s // 10)


def _evaluation(bench: Bench, n: int) -> Work:
    z = [pow(76413, j, n) for j in range(47)]
    fields = {"weights": product(2), "device": bench.device}
    stored = cache(lambda: json.loads(bench.http("generators/import", {"n": n, "z": z}))["id"])
    options = _latnet_options(fields | {"n": n, "dimension": len(z)})
    peer = partial(_latnet, f"-e evaluation:{'-'.join(map(str, z))} {options}", [])
    return Work(
        lambda: evaluate(Lattice(n=n, dimension=len(z), z=z), EvaluateRequest(**fields)),
        lambda: bench.job(f"generators/{stored()}/evaluate", fields),
        lambda: bench.client.evaluate(stored(), recompute=True, **fields),
        peers={"LatNet Builder": peer} if shutil.which("latnetbuilder") else _by_the_yardstick(0.73),
    )


CASES = [
    case("Tiny: n = 2^10, s = 10", 2**10, 2**13, 10, 0.0099),
    case("n = 2^16", 2**16, 2**13, recorded=0.56),
    case("n = 2^20", 2**20, 2**23, recorded=9.6),
    case("Prime n = 4093, s = 23", 4093, 40961, 23),
    case("Prime n = 1048573", 1048573, 104851),
    case("Prime n = 262643 = 2 · 131321 + 1, s = 37", 262643, 26339, 37),
    case("n = 3^11, s = 61", 3**11, 3**9, 61, 0.97),
    case("n = 720720, with 240 divisors, s = 37", 720720, 55440, 37),
    case("n = 499 · 503, s = 37", 499 * 503, 151 * 167, 37),
    wide("n = 2^12, s = 5000, γ_j = 0.05/√j", 2**12, 5000, 2.6, weights=product(0.5, 0.05)),
    wide("Prime n = 65521, s = 1001, γ_j = 0.1/j", 65521, 1001, weights=product(1, 0.1)),
    case("α = 2, n = 2^20, s = 10, γ_j = j^−6", 2**20, 2**17, 10, 1.4, alpha=2, weights=product(6)),
    case("α = 3, n = 2^18, s = 31, γ_j = j^−8", 2**18, 2**15, 31, 0.77, alpha=3, weights=product(8)),
    case("α = 4, prime n = 32749, s = 51", 32749, 3271, 51, 0.19, alpha=4),
    case(
        "Order 3, n = 2^17",
        2**17,
        2**14,
        100,
        14,
        weights={"type": "order_dependent", "order": [1, 0.1, 0.01]},
    ),
    case("POD, n = 2^18, Γ_ℓ = ℓ!, γ_j = 0.1 j^−3", 2**18, 2**21, recorded=30, weights=POD),
    wide("Affine model, n = 2^14, s = 3000, b_j = ½ j^−1.2", 2**14, 3000, weights=model("affine", 1.2)),
    case("Lognormal model, n = 2^16, b_j = ½ j^−2", 2**16, 2**13, weights=model("lognormal", 2)),
    case("SPOD of degree 2, n = 2^20", 2**20, 2**17, weights=SPOD),
    case("Periodic model (SPOD, α = 2), n = 2^20", 2**20, 2**17, weights=model("periodic", 2.5)),
    case("Embedded, 2^10 to 2^20", 2**20, 2**17, recorded=16, n_min=2**10),
    case("Embedded, 2 to 2^14, s = 251", 2**14, 2**17, 251, 0.63, n_min=2),
    case("Approximation, n = 2^20", 2**20, 2**17, criterion="approximation"),
    case("Polynomial, n = 2^16", 2**16, 2**19, recorded=23, kind=POLYNOMIAL),
    case("Interlaced of order 3, n = 2^14, s = 33", 2**14, 2**17, 33, 4.3, kind=POLYNOMIAL, interlacing=3),
    Case("Evaluate, n = 2^20, s = 47", _evaluation, 2**20, 2**17),
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide.construction")
    parser.add_argument("--cpu-time", action="store_true")
    choose(cpu_time=parser.parse_args().cpu_time, once=False)
    warm("cpu")
    primes = [case(f"Prime n = {n}", n, n) for n in PRIMES]
    print("| case | library | against | its time | ratio |\n|---|--:|---|--:|--:|")

    def show(name: str, call: Call, others: Mapping[str, Call]) -> None:
        ours = median_seconds(call)
        for other, theirs in others.items():
            seconds = median_seconds(theirs)
            cells = (
                name,
                f"{1000 * ours:,.1f} ms",
                other,
                f"{1000 * seconds:,.1f} ms",
                f"{seconds / ours:.2f}",
            )
            print(f"| {' | '.join(cells)} |", flush=True)

    with Bench() as bench:
        for one in primes + CASES:
            work = one.work(bench, one.size)
            peers = {name: call for name, call in work.peers.items() if one in primes or name != "SciPy"}
            if peers and work.library:
                show(one.name, work.library, peers)
    large = partial(lowdisc.construct, n=2**20, dimension=100, device="cpu")
    show(
        "n = 2^20",
        partial(large, weights=product(2)),
        {"The periodic model": partial(large, weights=model("periodic", 2.5))},
    )


if __name__ == "__main__":
    main()
