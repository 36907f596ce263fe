"""The steps that use the GPU. This module runs one, and prints its row of the table."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import lowdisc
from benchmarks.wide.fitted import periodic
from benchmarks.wide.measure import median_seconds
from lowdisc import self_test
from lowdisc.backend import get_backend
from lowdisc.errors import Unavailable
from lowdisc.model import Device

SELF_TEST = "The self-test"
# Past this power of 2, the CPU would take too much of the ten minutes.
_LARGEST_ON_CPU = 20
_TINY = 8
_PRODUCT = {"type": "product", "gamma": {"decay": 2}}
_POD = {"type": "pod", "gamma": {"scale": 0.3, "decay": 3}, "order": {"factorial_power": 1}}
_NEW = np.random.default_rng(0).random((64, 10))

Work = Callable[[], Any]
"""The call to time. It returns some numbers on the host, which both devices must agree on."""


class Benchmark(NamedTuple):
    prepare: Callable[[Device, int], Work]
    """Takes the device and m."""
    m: int
    goal: float | None = None
    """In seconds, on an H100 or an H200."""
    tolerance: float = 0
    """For the devices' difference, relative to the largest number."""


def _cbc(device: Device, m: int, n: int = 0, weights: Any = _PRODUCT, **fields: Any) -> Work:
    size = {"n": 2**m - 5 * bool(n), "dimension": 4} if m == _TINY else {"n": n or 2**m, "dimension": 100}
    return lambda: lowdisc.construct(weights=weights, device=device, **size, **fields).z


def _gp(generator: str, asked: str, device: Device, m: int) -> Work:
    design = lowdisc.Design(generator=generator, n=2**m, dimension=10, seed=7)
    values = periodic(design.points())
    fit = partial(lowdisc.fit, design=design, values=values, family="fast", alpha=2, device=device)
    if asked == "fit":
        return lambda: fit().result.integral.mean
    model = fit()
    return lambda: model.predict(_NEW, variance=asked == "variance").mean


def _dense_gp(device: Device, m: int) -> Work:
    x = np.random.default_rng(1).random((12, 2) if m == _TINY else (2**m, 10))
    return lambda: lowdisc.fit(periodic(x), x=x, family="polynomial", device=device).predict(x / 2).mean


def _points(generator: str, device: Device, m: int) -> Work:
    design = lowdisc.Design(generator=generator, n=2**m, dimension=64, seed=7)
    return lambda: get_backend(device).to_host(design.points(device=device)[-1])


def _gp_benchmarks(name: str, generator: str, fit: float, mean: float) -> dict[str, Benchmark]:
    """`fit` and `mean` are fastgps's seconds on an H200."""
    asked = {"fit": fit / 20, "mean at 64": mean / 50, "variance at 64": None}
    return {
        f"GP on a {name}, n = 2^20, s = 10: {what}": Benchmark(
            partial(_gp, generator, what.split()[0]), 20, goal, 1e-3
        )
        for what, goal in asked.items()
    }


# The ones with goals come first, in case time runs out.
BENCHMARKS = {
    "CBC, n = 2^20, s = 100": Benchmark(_cbc, 20, 0.05),
    "CBC, n = 2^24, s = 100": Benchmark(_cbc, 24, 0.15),
    "CBC, n = 2^28, s = 100": Benchmark(_cbc, 28, 2),
    **_gp_benchmarks("lattice", "lattice", 1.7, 0.13),
    **_gp_benchmarks("net", "sobol", 3.2, 0.19),
    "CBC, n = 2^16, s = 100": Benchmark(_cbc, 16),
    "CBC, prime n = 1048573, s = 100": Benchmark(partial(_cbc, n=1048573), 20),
    "CBC, n = 720720, s = 100": Benchmark(partial(_cbc, n=720720), 20),
    "CBC, n = 2^18, s = 100, α = 2": Benchmark(partial(_cbc, alpha=2), 18),
    "CBC, n = 2^18, s = 100, POD weights": Benchmark(partial(_cbc, weights=_POD), 18),
    "Lattice points, 2^20 × 64": Benchmark(partial(_points, "lattice"), 20),
    "Scrambled Sobol' points, 2^20 × 64": Benchmark(partial(_points, "sobol"), 20),
    "Dense GP, n = 2^11, s = 10: fit": Benchmark(_dense_gp, 11, tolerance=1e-2),
}


def row(name: str, result: str, gpu: str = "", goal: str = "", cpu: str = "") -> str:
    """With `result` on one line, and no bar in it."""
    return f"| {name} | {gpu} | {goal} | {cpu} | {' '.join(result.replace('|', '/').split())[:300]} |"


def _time(seconds: float | None) -> str:
    return "" if seconds is None else f"{1000 * seconds:,.1f} ms"


def _measure(work: Work) -> tuple[Any, float]:
    return np.array(work(), float), median_seconds(work)  # The first call compiles.


def benchmark(name: str, tiny: bool) -> bool:
    prepare, m, goal, tolerance = BENCHMARKS[name]
    m, cpu, agrees = _TINY if tiny else m, None, True
    found, gpu = _measure(prepare("gpu", m))
    remarks = [] if tiny or goal is None else ["goal met" if gpu <= goal else f"{gpu / goal:.1f}× the goal"]
    if m <= _LARGEST_ON_CPU:
        wanted, cpu = _measure(prepare("cpu", m))
        agrees = abs(found - wanted).max() <= tolerance * abs(wanted).max()
        remarks.append("the CPU's answer" if agrees else "FAILED: not the CPU's answer")
    print(row(name, "; ".join(remarks), _time(gpu), _time(goal), _time(cpu)))
    return agrees


def _self_test() -> bool:
    """Unlike a worker's, it goes on past a case that fails."""
    passed = 0
    for case in self_test.CASES:
        try:
            self_test.check(case)
            passed += 1
        except Unavailable as error:
            print(row(f"{SELF_TEST}: {case}", f"FAILED: {error}"), flush=True)
    print(row(SELF_TEST, f"{passed} of {len(self_test.CASES)} cases passed"))
    return passed == len(self_test.CASES)


def main(name: str, device: str) -> None:
    if device == "stand-in":
        import pytest

        from tests.backend.simulated import simulate_gpu

        simulate_gpu(pytest.MonkeyPatch(), lanes=3)
    get_backend("gpu")
    sys.exit(not (_self_test() if name == SELF_TEST else benchmark(name, device == "stand-in")))


if __name__ == "__main__":
    main(*sys.argv[1:])
