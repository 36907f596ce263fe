"""Gaussian processes with cheaper models' runs and with gradients: the fast family, and the default.

Beside fastgps, on a periodic function, both get the same lattice points, or nets with their own digital
shifts. fastgps gets the α that is more accurate for it. It predicts 32 points, and its time is multiplied. An
error is the RMS at those.
"""

from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

import lowdisc
from benchmarks.accuracy.held_out import steel_column
from benchmarks.fidelities import blurred, gradient, rms
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Case, Seconds, Work
from benchmarks.wide.measure import once
from benchmarks.wide.twins import on_service
from lowdisc.common.arrays import Floats

DIMENSION, PEER_POINTS = 5, 32
WEIGHTS = np.arange(1, DIMENSION + 1) ** -1.5
NEW = np.random.default_rng(0).random((256, DIMENSION))


def level(number: int, x: Floats) -> Floats:
    """Level 2 is the dear one. The others have a wrong scale, and a bias that is smooth but not small."""
    waves = np.sin(2 * np.pi * x)
    bias = np.cos(2 * np.pi * x[:, 0]) + np.exp(waves[:, 1] * waves[:, 2]) * (2 - number) / 4
    return np.asarray(np.exp(waves @ WEIGHTS) * (0.8 + 0.1 * number) + (2 - number) / 2 * bias)


dear = partial(level, 2)


class Fast:
    """Three levels of 16 n, 4 n and n points, or gradients at n points."""

    def __init__(self, kind: str, alpha: int, bench: Bench, n: int) -> None:
        self._lattice, self._alpha, self._gradients = kind != "net", alpha, kind == "gradients"
        self._sizes, self.peer = [n] if self._gradients else [16 * n, 4 * n, n], None
        design: dict[str, Any] = {"generator": "sobol", "seed": 7, "randomize": "digital_shift"}
        if self._lattice and bench.with_peers:
            z = (self._sequence().gen_vec.ravel() % (1 << 20)).tolist()
            rule = lowdisc.Lattice(n=1 << 20, n_min=1, dimension=DIMENSION, z=z)
            design = {"generator": rule, "shift": self._sequence().shift.ravel()}
        elif self._lattice:
            design = {"generator": "lattice2", "seed": 7}
        *cheap, last = (lowdisc.Design(**design, n=size, dimension=DIMENSION) for size in self._sizes)
        levels = [{"design": one, "values": level(i, one.points())} for i, one in enumerate(cheap)]
        more = {"gradients": gradient(dear, last.points())} if self._gradients else {"fidelities": levels}
        self.fit = partial(
            lowdisc.fit, dear(last.points()), design=last, family="fast", device=bench.device, **more
        )

    @cached_property
    def model(self) -> lowdisc.Surrogate:
        return self.fit()

    def _sequence(self) -> Any:
        import qmcpy

        # With several tasks, fastgps takes no linear scramble.
        kind = qmcpy.Lattice if self._lattice else partial(qmcpy.DigitalNetB2, randomize="DS")
        return kind(DIMENSION, seed=7)

    def _loaded(self, sizes: list[int]) -> Any:
        import fastgps
        import qmcpy
        import torch

        torch.set_default_dtype(torch.float64)
        base = qmcpy.KernelShiftInvar if self._lattice else qmcpy.KernelDigShiftInvar
        joint = qmcpy.KernelMultiTaskDerivs if self._gradients else qmcpy.KernelMultiTask
        tasks = DIMENSION + 1 if self._gradients else len(sizes)
        kernel = joint(base(DIMENSION, alpha=self._alpha, torchify=True), num_tasks=tasks)
        orders = {"derivatives": list(torch.eye(tasks, dtype=torch.int64)[:, 1:])} if self._gradients else {}
        make = fastgps.FastGPLattice if self._lattice else fastgps.FastGPDigitalNetB2
        gp = make(kernel, [self._sequence() for _ in range(tasks)], **orders)
        points = [one.numpy() for one in gp.get_x_next(sizes * (tasks // len(sizes)))]
        if self._gradients:
            values = [dear(points[0]), *gradient(dear, points[0]).T]
        else:
            values = [level(i, one) for i, one in enumerate(points)]
        gp.add_y_next([torch.asarray(one) for one in values])
        return gp

    def fit_peer(self) -> Seconds:
        self._loaded([16] * len(self._sizes)).fit(verbose=0, iterations=2)
        self.peer = self._loaded(self._sizes)
        return once(partial(self.peer.fit, verbose=0))

    def ask_peer(self) -> Floats:
        import torch

        if self.peer is None:
            self.fit_peer()
        return self.peer.post_mean(torch.asarray(NEW[:PEER_POINTS]), task=0 if self._gradients else 2).numpy()

    def note(self, _: Mapping[str, float]) -> str:
        x = NEW[:PEER_POINTS]
        means = [self.model.predict(x).mean, *([self.ask_peer()] if self.peer else [])]
        return "error " + ", fastgps ".join(f"{rms(mean - dear(x)):.1e}" for mean in means)


_fast = cache(Fast)


def _fit(kind: str, alpha: int, bench: Bench, n: int) -> Work:
    own = _fast(kind, alpha, bench, n)
    return Work(own.fit, peers={"fastgps": own.fit_peer}, note=own.note)


def _means(kind: str, alpha: int, bench: Bench, n: int) -> Work:
    own = _fast(kind, alpha, bench, n)
    peers = {"fastgps": lambda: Seconds(once(own.ask_peer) * len(NEW) / PEER_POINTS)}
    return Work(partial(own.model.predict, NEW), peers=peers)


def fast(name: str, kind: str, alpha: int, n: int) -> list[Case]:
    works = {"fit": _fit, "mean at 256": _means}
    return [Case(f"{name}: {what}", partial(work, kind, alpha), n, n // 8) for what, work in works.items()]


def _default(gradients: bool, bench: Bench, n: int) -> Work:
    design = {"generator": "sobol", "n": n, "dimension": steel_column.dimension, "seed": 1}
    x, cheap = (lowdisc.Design(**design | {"n": size}).points() for size in (n, 8 * n))
    fields = {"design": design, "values": steel_column(x).tolist(), "device": bench.device}
    if gradients:
        fields["gradients"] = gradient(steel_column, x).tolist()
    else:
        fields["fidelities"] = [{"n": 8 * n, "values": blurred(steel_column, cheap).tolist()}]
    client = partial(lowdisc.Client.fit, **fields)
    return Work(partial(lowdisc.fit, **fields), *on_service(bench, "surrogates", "fit", fields.copy, client))


CASES = [
    *fast("Levels of 2^14, 2^12 and 2^10 lattice points, s = 5", "lattice", 3, 2**10),
    *fast("The same on nets", "net", 2, 2**10),
    *fast("Gradients at 2^12 lattice points, s = 5", "gradients", 2, 2**12),
    Case("The default, 32 runs and 256 cheap ones, s = 8", partial(_default, False), 32, 256, quick=0),
    Case("The default, 32 runs with gradients, s = 8", partial(_default, True), 32, 256, quick=8),
]
