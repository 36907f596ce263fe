"""The functions and designs of the surrogates' cases, with our models of them and those of fastgps."""

import io
import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

import lowdisc
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Seconds
from benchmarks.wide.measure import once
from lowdisc.generators import DigitalNet, Lattice, builtin
from lowdisc.points.design import Design
from lowdisc.points.generate import points
from lowdisc.points.point_set import PointSet

PRODUCT = {"type": "product", "gamma": {"scale": 0.3, "decay": 3}}
SPOD = {"type": "regularity", "model": "periodic", "b": {"scale": 0.5, "decay": 2.5}, "goal": "approximation"}

_offsets = itertools.count(1)


def _decay(x: Any, power: float) -> Any:
    return np.arange(1.0, x.shape[1] + 1) ** -power


def periodic(x: Any) -> Any:
    return 1 / (1 + np.sin(2 * np.pi * x) @ (0.5 * _decay(x, 2.5)))


def affine(x: Any) -> Any:
    return 1 / (1 + (x - 0.5) @ _decay(x, 2))


def nearly_linear(x: Any) -> Any:
    return np.expm1(x.sum(axis=1) / 1000)


def solution(outputs: int, x: Any) -> Any:
    modes = np.sin(np.outer(np.arange(1, x.shape[1] + 1), np.linspace(0.1, 3, outputs)))
    return 1 / (1 + (np.sin(2 * np.pi * x) * _decay(x, 2) / 2) @ modes)


@dataclass(frozen=True, eq=False)
class Setting:
    """`generator` is a built-in one, `constructed`, or the peer's `Lattice` or `DigitalNetB2`."""

    generator: str
    n: int
    dimension: int
    function: Callable[[Any], Any] = periodic
    design: dict[str, Any] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def has_peer(self) -> bool:
        return self.generator in ("Lattice", "DigitalNetB2")


class Fitted:
    """A setting's values and models, each made when it is first wanted."""

    def __init__(self, setting: Setting, bench: Bench) -> None:
        self.setting, self.bench, self.fields = setting, bench, setting.fields | {"device": bench.device}
        if "method" not in self.fields:
            self.fields["family"] = "fast"
        self.design = {"n": setting.n, "dimension": setting.dimension, "seed": 7, **setting.design}
        self.generator = self._generator()
        blocks = PointSet(self.generator, Design(generator="", **self.design)).blocks()
        self.values = np.concatenate([setting.function(block[0]) for block in blocks])
        self.peer: Any = None
        self._model: Any = None

    def _generator(self) -> Any:
        name, size = self.setting.generator, {"n": self.setting.n, "dimension": self.setting.dimension}
        if name == "constructed":
            return lowdisc.construct(lowdisc.GeneratorRequest(weights=PRODUCT, distinct=True, **size))
        if not self.setting.has_peer:
            return builtin(name)
        if not self.bench.with_peers:
            return builtin("lattice2" if name == "Lattice" else "sobol")
        theirs = self._sequence()
        if name == "Lattice":
            self.design |= {"seed": None, "shift": theirs.shift.ravel().tolist()}
            return Lattice(z=(theirs.gen_vec.ravel() % size["n"]).tolist(), **size)
        self.design |= {"randomize": "digital_shift"}
        columns = theirs.gen_mats[0, :, : size["n"].bit_length() - 1]
        return DigitalNet(bits=int(theirs.t), matrices=columns.tolist(), **size)

    def _sequence(self) -> Any:
        import qmcpy

        return getattr(qmcpy, self.setting.generator)(self.setting.dimension, seed=7)

    def fresh(self, count: int) -> Any:
        measure = self.design.get("measure", "uniform")
        return points("iid", n=count, dimension=self.setting.dimension, seed=1, measure=measure)

    def fit(self) -> Any:
        design = {"generator": self.generator, **self.design}
        self._model = lowdisc.fit(design=design, values=self.values, **self.fields)
        return self._model

    @property
    def model(self) -> Any:
        return self._model or self.fit()

    @cached_property
    def body(self) -> dict[str, Any]:
        name = next((one for one in ("lattice", "lattice2", "sobol") if builtin(one) is self.generator), None)
        if name is None:
            rule = self.generator.model_dump(include={"n", "dimension", "z", "bits", "matrices"})
            name = json.loads(self.bench.http("generators/import", rule))["id"]
        design = {key: value for key, value in self.design.items() if value is not None}
        return {"method": "gp", **self.fields, "design": {"generator": name, **design}}

    def new_values(self) -> Any:
        """With an offset that is new each time, so that no upload is reused."""
        return self.values + 1e-9 * next(_offsets)

    def file(self) -> bytes:
        file = io.BytesIO()
        np.save(file, self.new_values())
        return file.getvalue()

    def upload_and_fit(self) -> str:
        array = json.loads(self.bench.http("arrays", self.file()))["id"]
        return self.bench.job("surrogates", self.body | {"values": {"array": array}})["id"]

    @cached_property
    def id(self) -> str:
        return self.upload_and_fit()

    def fit_peer(self) -> Seconds:
        import fastgps
        import qmcpy
        import torch

        torch.set_default_dtype(torch.float64)
        setting, device = self.setting, "cuda" if self.bench.device == "gpu" else "cpu"
        lattice = setting.generator == "Lattice"
        kernel = qmcpy.KernelShiftInvar if lattice else qmcpy.KernelDigShiftInvar

        def loaded(n: int) -> Any:
            own = kernel(setting.dimension, alpha=self.fields["alpha"], torchify=True, device=device)
            gp = (fastgps.FastGPLattice if lattice else fastgps.FastGPDigitalNetB2)(own, self._sequence())
            gp.add_y_next(torch.asarray(setting.function(gp.get_x_next(n).cpu().numpy()).T, device=device))
            return gp

        loaded(16).fit(verbose=0, iterations=2)
        self.peer = loaded(setting.n)
        return once(lambda: self.peer.fit(verbose=0))

    def ask_peer(self, call: str, x: Any) -> Any:
        import torch

        if self.peer is None:
            self.fit_peer()
        return getattr(self.peer, call)(torch.asarray(x, device=self.peer.device)).cpu().numpy().T
