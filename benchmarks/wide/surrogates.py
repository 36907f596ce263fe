"""The fast surrogates, beside fastgps where it has the same model.

There both fit one α, with all else at its default, on the peer's shifted lattice or on its scrambled net with
a digital shift of their own. fastgps holds points × n × dimension numbers several times over, so it predicts
32 points, and its time is multiplied. An error is the RMS at fresh points: those 32 beside the peer,
or else 256.

A fit's floor is the two transforms of one solve, although it must also search for its hyperparameters, and
give leave-one-out errors and sensitivities. A prediction's is one multiply-add within the cache for each
factor of the kernel, on one thread, and for a variance one FFT a point.
"""

import io
import json
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from scipy import fft

from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Case, Seconds, Work
from benchmarks.wide.fitted import (
    PRODUCT,
    SPOD,
    Fitted,
    Setting,
    affine,
    nearly_linear,
    periodic,
    solution,
)
from benchmarks.wide.measure import median_seconds, once
from lowdisc.backend import get_backend
from lowdisc.formats.value_files import read_values
from lowdisc.observations.samples import gather, localize
from lowdisc.observations.values import Sample
from lowdisc.points.design import Design
from lowdisc.points.generate import points
from lowdisc.points.point_set import PointSet

PEER_POINTS, TEST_POINTS = 32, 256

# The rows of one setting follow each other, and its other size comes between them.
fitted = lru_cache(2)(lambda setting, bench, _device: Fitted(setting, bench))


@cache
def _resized(setting: Setting, name: str, size: int) -> Setting:
    return setting if getattr(setting, name) == size else replace(setting, **{name: size})


def _fit(setting: Setting, varied: str, everywhere: bool, bench: Bench, size: int) -> Work:
    own = fitted(_resized(setting, varied, size), bench, bench.device)

    def note(_: object) -> str:
        x = own.fresh(PEER_POINTS if own.peer else TEST_POINTS)
        means = [own.model.predict(x).mean, *([own.ask_peer("post_mean", x)] if own.peer else [])]
        errors = [f"{np.sqrt(np.mean((mean - setting.function(x)) ** 2)):.1e}" for mean in means]
        terms = own.model.result.get("trend_terms")
        return f"error {', fastgps '.join(errors)}" + (f"; {terms} trend terms" if terms else "")

    def command() -> None:
        (bench.folder / "y.npy").write_bytes(own.file())
        bench.command("fit", "y.npy", "--request", json.dumps(own.body))

    return Work(
        own.fit,
        own.upload_and_fit if own.values.size <= 1 << 20 else None,
        (lambda: bench.client.fit(own.new_values(), **own.body)) if everywhere else None,
        command if everywhere else None,
        {"fastgps": own.fit_peer} if setting.has_peer else {},
        lambda: fft.irfft(fft.rfft(own.values.T), len(own.values)),
        note,
    )


@cache
def _multiply_add() -> float:
    matrix, vector = np.ones((64, 512)), np.ones(512)
    return median_seconds(lambda: [matrix @ vector for _ in range(100)]) / (100 * matrix.size)


def _predict(setting: Setting, count: int, asked: str, everywhere: bool, bench: Bench, n: int) -> Work:
    own = fitted(_resized(setting, "n", n), bench, bench.device)
    x, variance, peers = own.fresh(count), asked == "variance", {}
    body = {"x": x.tolist()} | ({} if asked == "mean" else {asked: True})
    remote = cache(lambda: bench.client.surrogate(own.id))

    def call(model: Any) -> Any:
        return (
            model.predict(x, variance=variance) if asked in ("mean", "variance") else getattr(model, asked)(x)
        )

    def floor() -> Seconds:
        factors = n * (setting.dimension + own.model.outputs) * _multiply_add()
        transform = median_seconds(partial(fft.rfft, np.ones(n))) if "variance" in asked else 0
        return Seconds(count * (factors + transform))

    def peer() -> Seconds:
        own.ask_peer("post_mean", x[:1])
        seconds = once(lambda: own.ask_peer("post_var" if variance else "post_mean", x[:PEER_POINTS]))
        return Seconds(seconds * max(1, count / PEER_POINTS))

    def command() -> None:
        np.save(bench.folder / "x.npy", x)
        bench.command("predict", own.id, "x.npy", *["--variance"] * variance)

    if setting.has_peer and asked in ("mean", "variance"):
        peers["fastgps"] = peer
    return Work(
        lambda: call(own.model),
        lambda: bench.http(f"surrogates/{own.id}/predict", body),
        (lambda: call(remote())) if everywhere else None,
        command if everywhere else None,
        peers,
        floor,
        store=remote,
    )


def _copies(setting: Setting, bench: Bench, n: int) -> Work:
    own = fitted(_resized(setting, "n", n), bench, bench.device)
    design = Design(generator="", **own.design | {"seed": 8, "replications": 4})
    target, rows = PointSet(own.generator, design, get_backend(bench.device, n)), np.ones((4, n))
    return Work(lambda: own.model.predict(target, variance=True), floor=lambda: fft.irfft(fft.rfft(rows)))


def _sheet(_: Bench, n: int) -> Work:
    design = {"generator": "lattice", "n": n, "dimension": 9, "seed": 1}
    x, file = np.random.default_rng(0).permutation(points(**design)), io.BytesIO()
    np.savetxt(file, np.c_[x, affine(x)], "%.8g", ",")

    def library() -> Any:
        fields, source = localize({"design": design, "values": read_values(file.getvalue())})
        return gather(Sample(**fields), source, get_backend())

    return Work(library, floor=lambda: np.loadtxt(io.BytesIO(file.getvalue()), delimiter=","))


def cases(name: str, setting: Setting, other: int = 0, everywhere: bool = False, **asked: int) -> list[Case]:
    """The fit, and then each prediction that is `asked` at so many points. `other` is a second n."""
    other = other or (setting.n // 8 if setting.n > 4096 else setting.n * 8)
    quick = min(setting.n, other) if setting.n < 2**20 else 2**12
    works = {"fit": partial(_fit, setting, "n", everywhere)}
    for what, count in asked.items():
        works[f"{what} at {count:,}"] = partial(_predict, setting, count, what, everywhere)
    return [Case(f"{name}: {what}", work, setting.n, other, quick) for what, work in works.items()]


def beside(family: str, m: int, s: int, function: Any = periodic, alpha: int = 2) -> Setting:
    return Setting(
        {"lattice": "Lattice", "net": "DigitalNetB2"}[family], 2**m, s, function, fields={"alpha": alpha}
    )


MAIN, WIDE = beside("lattice", 16, 10), beside("lattice", 12, 1001)
PLAIN = Setting("lattice", 2**16, 7, affine)
TENT = Setting("lattice", 2**15, 7, affine, {"transform": "tent"})
INTERLACED = Setting("sobol", 2**14, 5, affine, {"interlacing": 3}, {"loss": "gcv"})
FIELD = Setting("sobol", 2**8, 5, partial(solution, 10_000))
HUGE = Setting("sobol", 2**22, 20, nearly_linear, {"measure": "normal"})
KERNEL = Setting("lattice", 2**14, 31, fields={"method": "kernel", "weights": SPOD})
TRIG = Setting("lattice", 2**17, 31, fields={"method": "trig", "weights": PRODUCT})

CASES = [
    *cases("Tiny lattice, n = 2^6, s = 2", beside("lattice", 6, 2), everywhere=True, variance=1),
    *cases("Tiny net, n = 2^6, s = 2, not periodic", beside("net", 6, 2, affine)),
    *cases("Lattice, n = 2^16, s = 10", MAIN, mean=256, variance=256),
    Case(
        "Lattice, n = 2^16, s = 10: mean at 4,096",
        partial(_predict, MAIN, 4096, "mean", True),
        2**16,
        quick=2**10,
    ),
    *cases("Net, n = 2^16, s = 10", beside("net", 16, 10), mean=256, variance=256),
    *cases("Lattice, n = 2^14, s = 50", beside("lattice", 14, 50), gradient=64),
    *cases("Net, n = 2^14, s = 50", beside("net", 14, 50)),
    *cases("Lattice, n = 2^10, s = 3, not periodic", beside("lattice", 10, 3, affine), variance=256),
    *cases("Net, n = 2^15, s = 1", beside("net", 15, 1, affine)),
    *cases("Net, n = 2^13, s = 7, α = 4", beside("net", 13, 7, affine, 4), mean=256),
    Case("Lattice, n = 2^12, s = 1001: fit", partial(_fit, WIDE, "dimension", False), 1001, 101),
    *cases("Lattice, n = 2^12, s = 5, 100 outputs", beside("lattice", 12, 5, partial(solution, 100)), 2**9),
    *cases("Sobol', n = 2^8, s = 5, 10,000 outputs", FIELD, 2**5, variance=64),
    *cases("Lattice, n = 2^16, s = 7, not periodic", PLAIN, covariance=256),
    Case(
        "Lattice, n = 2^16, s = 7, not periodic: variance on 4 shifts", partial(_copies, PLAIN), 2**16, 2**13
    ),
    *cases("Tent lattice, n = 2^15, s = 7", TENT, variance=256),
    *cases("Interlaced net, n = 2^14, s = 5, GCV", INTERLACED),
    *cases("Prime n = 65521, s = 7", Setting("constructed", 65521, 7), 6553, variance=64),
    *cases("n = 60060, s = 13", Setting("constructed", 60060, 13), 6006),
    *cases("Sobol', n = 2^22, s = 20, normal", HUGE),
    *cases("`kernel`, SPOD, n = 2^14, s = 31", KERNEL, mean=256),
    *cases("`trig`, n = 2^17, s = 31", TRIG, mean=256),
    Case("Read and match a shuffled CSV, 2^16 × 10", _sheet, 2**16, 2**13),
]
