"""Networks, beside the published recipe in PyTorch.

Our times are those of the whole `fit`, with the points, the values, the validation and the regularity report.
PyTorch's is its training loop alone, from the same initial weights. An error is the RMS at fresh points.
"""

import subprocess
import sys
from collections.abc import Mapping
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

import lowdisc
from benchmarks.wide.bench import Bench
from benchmarks.wide.case import Case, Seconds, Work
from benchmarks.wide.measure import median_seconds, once
from lowdisc.points.generate import points
from lowdisc.problems.models import Algebraic
from lowdisc.surrogates.dnn.initialization import glorot
from lowdisc.surrogates.dnn.network import convert

Body = dict[str, Any]

DIMENSION, DEPTH = 50, 3
SIZES = [DIMENSION, *[32] * DEPTH, 1]
PENALTY_SCALES = np.float32(DEPTH / Algebraic().b.scale * np.arange(1.0, DIMENSION + 1) ** 2.5)


def _body(
    bench: Bench, n: int, problem: Body | None = None, design: Body | None = None, **fields: Any
) -> Body:
    design = {"generator": "lattice", "n": n, "dimension": DIMENSION, "seed": 0} | (design or {})
    values = {"problem": problem or {"name": "algebraic"}}
    return {"method": "dnn", "device": bench.device, "design": design, "values": values} | fields


def _sample(generator: str, n: int) -> tuple[Any, Any]:
    inputs = np.sin(2 * np.pi * points(generator, n=n, dimension=DIMENSION, seed=0))
    return np.float32(inputs), np.float32(1 / (1 + inputs @ Algebraic().terms(DIMENSION)))[:, None]


def _forward(layers: Any, h: Any) -> Any:
    import torch

    for matrix, bias in layers[:-1]:
        h = torch.sigmoid(torch.nn.functional.linear(h, matrix, bias))
    return torch.nn.functional.linear(h, *layers[-1])


def _pytorch(n: int, epochs: int) -> tuple[Seconds, float]:
    """The recipe's time, and its error."""
    import torch

    x, y = map(torch.from_numpy, _sample("lattice", n))
    layers = convert(glorot(SIZES, 0), lambda part: torch.tensor(np.float32(part), requires_grad=True))
    weights, scales = [part for layer in layers for part in layer], torch.from_numpy(PENALTY_SCALES)
    # Adam's weight_decay adds the gradient of λ₂‖θ‖², and is faster than a term in the loss.
    optimizer = torch.optim.Adam(weights, 1e-4, weight_decay=2e-8, fused=True)

    def train() -> None:
        for _ in range(epochs):
            if (square := torch.nn.functional.mse_loss(_forward(layers, x), y)).item() <= 1e-6:
                return
            optimizer.zero_grad()
            (square + 1e-8 * ((weights[0] * scales) ** 6).mean()).backward()
            optimizer.step()

    seconds, (others, values) = once(train), map(torch.from_numpy, _sample("iid", 1 << 15))
    return seconds, ((_forward(layers, others) - values) ** 2).mean().sqrt().item()


_recipe = cache(partial(_pytorch, 1024, 40_000))


def _epochs(count: int, bench: Bench, n: int) -> Work:
    call = partial(lowdisc.fit, **_body(bench, n, optimizer="adam", tolerance=0))
    rest = median_seconds(partial(call, max_epochs=1))
    layers = [np.ones((rows, columns + 1), "f") for columns, rows in pairwise(SIZES)]
    shards = [np.ones((one.shape[1], min(n, 1024)), "f") for one in layers]

    def products() -> None:
        """Those of an epoch on up to 1,024 points. The inputs need no derivative."""
        for number, (matrix, inputs) in enumerate(zip(layers, shards, strict=True)):
            (sums := matrix @ inputs) @ inputs.T
            if number and len(matrix) > 1:
                matrix.T @ sums

    return Work(
        lambda: Seconds(once(partial(call, max_epochs=count + 1)) - rest),
        peers={"PyTorch": lambda: Seconds(10 * _pytorch(n, count // 10)[0])},
        floor=lambda: Seconds(count * max(1, n / 1024) * median_seconds(products)),
    )


def _training(fields: Body, published: bool, bench: Bench, n: int) -> Work:
    body, found = _body(bench, n, **fields), {}

    def note(seconds: Mapping[str, float]) -> str:
        text = f"error {found['generalization_error']:.1e} after {found['epochs']} epochs"
        if "PyTorch" in seconds:
            text += f", PyTorch {_recipe()[1]:.1e}"
        if "PyTorch" in seconds and not fields:
            lowdisc.fit(**body, optimizer="adam", max_epochs=1)
            adam = once(lambda: found.update(lowdisc.fit(**body, optimizer="adam").result))
            text += f"; `adam` {found['generalization_error']:.1e} in {adam:.0f} s"
        return text

    return Work(
        lambda: found.update(lowdisc.fit(**body).result),
        None if fields else partial(bench.job, "surrogates", body),
        peers={"PyTorch": lambda: _recipe()[0]} if published else {},
        note=note,
    )


def _cold(fields: Body, bench: Bench, n: int) -> Work:
    """The first fit of a process that has loaded what a worker loads at its start."""
    script = (
        "import time; from lowdisc.surrogates import fit; from lowdisc.problems.evaluate import warm; "
        "from lowdisc.points import generate; warm(); generate.warm(); "
        f"began = time.perf_counter(); fit(**{_body(bench, n, **fields)!r}); "
        "print(time.perf_counter() - began)"
    )
    return Work(command=lambda: Seconds(subprocess.check_output([sys.executable, "-c", script])))


def _prediction(bench: Bench, count: int) -> Work:
    model, x = lowdisc.fit(**_body(bench, 128)), points("iid", n=count, dimension=DIMENSION, seed=1)

    def pytorch() -> Any:
        import torch

        layers = convert(model.network.layers, torch.from_numpy)
        return _forward(layers, torch.sin(2 * np.pi * torch.from_numpy(x)))

    return Work(partial(model.predict, x), peers={"PyTorch, float64": pytorch})


def training(name: str, n: int, other: int | None = None, published: bool = False, **fields: Any) -> Case:
    return Case(
        name,
        partial(_training, fields, published),
        n,
        other,
        min(n, 512) if "count" in fields.get("design", {}) else 32,
    )


LOGNORMAL = {"name": "elliptic", "model": "lognormal", "decay": 2}
ASIAN = {"name": "asian", "output": "average", "spot": 1}
NORMAL = {"measure": "normal"}

CASES = [
    training("The published problem, n = 1024: the default", 1024, 8192, True),
    training("The published problem, to 1e-6", 1024, None, True, tolerance=1e-6),
    training("The published problem, to 1e-6, another shift", 1024, tolerance=1e-6, design={"seed": 1}),
    training("The published problem, 12 layers", 1024, depth=12, width=30),
    training("Tiny: n = 32, s = 2", 32, 256, design={"dimension": 2}),
    training(
        "Decay 2, n = 512, s = 1001",
        512,
        problem={"name": "algebraic", "decay": 2, "scale": 0.4},
        design={"dimension": 1001},
    ),
    training("Lognormal PDE, n = 256, s = 16", 256, problem=LOGNORMAL, design=NORMAL | {"dimension": 16}),
    training(
        "Asian average, 300 Sobol' points, s = 12",
        512,
        problem=ASIAN,
        design=NORMAL | {"generator": "sobol", "count": 300, "dimension": 12},
    ),
    training(
        "The PDE's 33 outputs, n = 256, s = 11",
        256,
        2048,
        problem={"name": "elliptic", "output": "solution"},
        design={"dimension": 11},
    ),
    Case("10,000 `adam` epochs, n = 32", partial(_epochs, 10_000), 32, quick=0),
    Case("1,000 `adam` epochs, n = 1024", partial(_epochs, 1000), 1024, quick=0),
    Case("500 `adam` epochs, n = 4096", partial(_epochs, 500), 4096, 512, quick=32),
    Case("A process's first fit, by default", partial(_cold, {}), 1024, quick=0),
    Case(
        "A process's first epoch of `adam`",
        partial(_cold, {"optimizer": "adam", "max_epochs": 1}),
        1024,
        quick=0,
    ),
    Case("Predict at 1 point", _prediction, 1),
    Case("Predict at 2^18 points", _prediction, 2**18, 2**15),
]
