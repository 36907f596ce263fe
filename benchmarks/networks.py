"""Training beside PyTorch and a bare JAX `scan`: `python -m benchmarks.networks [recipe] [epochs] [others]`.

Needs `pip install torch==2.13.0`. Lowdisc's times are those of the whole `fit`, with the points, the values,
the validation and the regularity report; PyTorch's is its training loop alone. `LOWDISC_DEVICE=gpu` moves
Lowdisc and the bare `scan` to the GPU.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lowdisc.backend import get_backend
from lowdisc.construction.build import construct
from lowdisc.construction.requests import GeneratorRequest
from lowdisc.points.generate import points
from lowdisc.problems.models import Algebraic
from lowdisc.surrogates import fit
from lowdisc.surrogates.dnn.network import convert, glorot

DEVICE: Any = os.environ.get("LOWDISC_DEVICE", "cpu")
N, DIMENSION, DEPTH = 1024, 50, 3
SIZES = [DIMENSION, *[32] * DEPTH, 1]
TERMS = Algebraic().terms(DIMENSION)
B = Algebraic().b.scale * np.arange(1.0, DIMENSION + 1) ** -2.5

# Targets and sizes that the default's constants were not chosen on: problem, design, tolerance.
OTHERS: dict[str, tuple[dict[str, Any], dict[str, Any], float]] = {
    "algebraic, decay 2, s = 100, n = 512": (
        {"name": "algebraic", "decay": 2, "scale": 0.4},
        {"n": 512, "dimension": 100},
        1e-3,
    ),
    "elliptic, lognormal, s = 16, n = 256": (
        {"name": "elliptic", "model": "lognormal", "decay": 2},
        {"n": 256, "dimension": 16, "measure": "normal"},
        1e-4,
    ),
    "Asian average, s = 12, Sobol', n = 300": (
        {"name": "asian", "output": "average", "spot": 1},
        {"generator": "sobol", "n": 512, "count": 300, "dimension": 12, "measure": "normal"},
        1e-3,
    ),
}


def request(n: int = N, **fields: Any) -> dict[str, Any]:
    design = {"generator": "lattice", "n": n, "dimension": DIMENSION, "seed": 0}
    values = {"problem": {"name": "algebraic"}}
    return {"method": "dnn", "device": DEVICE, "design": design, "values": values} | fields


def sample(generator: str, n: int) -> tuple[Any, Any]:
    inputs = np.sin(2 * np.pi * points(generator, n=n, dimension=DIMENSION, seed=0))
    return np.float32(inputs), np.float32(1 / (1 + inputs @ TERMS))[:, None]


def timed(call: Callable[[], Any], runs: int = 1) -> tuple[float, Any]:
    """The shortest time, and the result."""
    times = []
    for _ in range(runs):
        began, result = time.perf_counter(), call()
        times.append(time.perf_counter() - began)
    return min(times), result


def warm_fit(fields: dict[str, Any]) -> tuple[float, dict[str, Any]]:
    fit(**fields | {"max_epochs": 2})
    return timed(lambda: fit(**fields).result, 1 if fields.get("optimizer") == "adam" else 3)


def cold_fit(fields: dict[str, Any]) -> float:
    """The first fit of a process that has loaded what a worker loads at its start."""
    script = (
        "import time; from lowdisc.surrogates import fit; from lowdisc.problems.evaluate import warm; "
        "from lowdisc.points import generate; warm(); generate.warm(); "
        f"began = time.perf_counter(); fit(**{fields!r}); print(time.perf_counter() - began)"
    )
    return float(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)


def pytorch() -> tuple[float, int, float]:
    """The recipe's seconds, epochs and generalisation error, from the same initial weights."""
    import torch

    x, y = map(torch.from_numpy, sample("lattice", N))
    layers = convert(glorot(SIZES, 0), lambda part: torch.tensor(np.float32(part), requires_grad=True))
    weights, steering = [part for layer in layers for part in layer], torch.tensor(np.float32(DEPTH / B))

    def network(h: Any) -> Any:
        for matrix, bias in layers[:-1]:
            h = torch.sigmoid(torch.nn.functional.linear(h, matrix, bias))
        return torch.nn.functional.linear(h, *layers[-1])

    # Adam's weight_decay adds the gradient of λ₂‖θ‖², and is faster than a term in the loss.
    optimizer, began = torch.optim.Adam(weights, 1e-4, weight_decay=2e-8, fused=True), time.perf_counter()
    epochs = 0
    while epochs < 40_000 and (square := torch.nn.functional.mse_loss(network(x), y)).item() > 1e-6:
        optimizer.zero_grad()
        (square + 1e-8 * ((weights[0] * steering) ** 6).mean()).backward()
        optimizer.step()
        epochs += 1
    seconds, (x, y) = time.perf_counter() - began, map(torch.from_numpy, sample("iid", 1 << 15))
    return seconds, epochs, ((network(x) - y) ** 2).mean().sqrt().item()


def bare_epoch(n: int, epochs: int) -> float:
    """Seconds for an epoch of the recipe in a `scan` that neither stops nor reports."""
    import jax
    import optax

    from lowdisc.backend.jax_devices import on_device

    optimizer, steering = optax.adam(1e-4), np.float32(DEPTH / B)

    def loss(layers: Any, h: Any, y: Any) -> Any:
        for matrix, bias in layers[:-1]:
            h = jax.nn.sigmoid(h @ matrix.T + bias)
        square = ((h @ layers[-1][0].T + layers[-1][1] - y) ** 2).mean()
        norm = sum((part**2).sum() for part in jax.tree.leaves(layers))
        return square + 1e-8 * norm + 1e-8 * ((layers[0][0] * steering) ** 6).mean()

    @jax.jit
    def run(layers: Any, x: Any, y: Any) -> Any:
        def epoch(state: Any, _: None) -> Any:
            updates, moments = optimizer.update(jax.grad(loss)(state[0], x, y), state[1])
            return (optax.apply_updates(state[0], updates), moments), None

        return jax.lax.scan(epoch, (layers, optimizer.init(layers)), length=epochs)[0]

    with on_device(get_backend(DEVICE)):
        arguments = jax.device_put((convert(glorot(SIZES, 0), np.float32), *sample("lattice", n)))
        return timed(lambda: jax.block_until_ready(run(*arguments)), 3)[0] / epochs


def recipe() -> None:
    requests = {
        "`adam`": request(optimizer="adam"),
        "default": request(),
        "default, `tolerance` 1e-5": request(tolerance=1e-5),
    }
    found = {name: warm_fit(fields) for name, fields in requests.items()}
    own, (theirs, epochs, error) = found["`adam`"][0], pytorch()
    print("| n = 1024, L = 3 | seconds | epochs | E_G | sooner than PyTorch | than `adam` | E_G smaller by |")
    print("|---|---|---|---|---|---|---|")
    print(f"| the recipe in PyTorch | {theirs:.1f} | {epochs} | {error:.1e} | | | |")
    for name, (seconds, result) in found.items():
        ours = result["generalization_error"]
        ratios = f"{theirs / seconds:.1f}× | {own / seconds:.1f}× | {error / ours:.1f}×"
        print(f"| {name} | {seconds:.2f} | {result['epochs']} | {ours:.1e} | {ratios} |")
    # How small the error can get depends on the points, since two coordinates may all but coincide.
    tailored = construct(GeneratorRequest(n=N, dimension=DIMENSION, weights=Algebraic().regularity("dnn")))
    for name, generator in ("built-in", "lattice"), ("tailored", tailored):
        designs = (
            {"generator": generator, "n": N, "dimension": DIMENSION, "seed": seed} for seed in range(9)
        )
        runs = [timed(partial(fit, **request(design=design, tolerance=1e-6))) for design in designs]
        seconds = np.median([seconds for seconds, _ in runs])
        low, middle, high = np.quantile(
            [model.result["generalization_error"] for _, model in runs], [0, 0.5, 1]
        )
        row = f"default, `tolerance` 1e-6, {name} lattice, median of 9 shifts | {seconds:.2f} | "
        ratios = f"{theirs / seconds:.1f}× | {own / seconds:.1f}× | {error / middle:.1f}×"
        print(f"| {row} | {middle:.1e} ({low:.0e} to {high:.0e}) | {ratios} |")
    print(f"\nA worker's first job: the default takes {cold_fit(request()):.2f} s, and one epoch of `adam`")
    print(f"{cold_fit(request(optimizer='adam', max_epochs=1)):.1f} s, to import JAX and compile.\n")


def epochs() -> None:
    print("| µs an Adam epoch | bare `scan` | Lowdisc | ratio |\n|---|---|---|---|")
    for n, count in (32, 20_000), (512, 4000), (1024, 2000), (4096, 600):
        call = partial(fit, **request(n, optimizer="adam", tolerance=0))
        rest, whole = (timed(partial(call, max_epochs=most), 3)[0] for most in (1, count + 1))
        ours, bare = (whole - rest) / count, bare_epoch(n, count)
        print(f"| n = {n} | {bare * 1e6:.0f} | {ours * 1e6:.0f} | {ours / bare:.2f} |")
    print()


def others() -> None:
    print("| target | `adam`: seconds | E_G | default: seconds | E_G | sooner |\n|---|---|---|---|---|---|")
    for name, (problem, design, tolerance) in OTHERS.items():
        fields = request(design={"generator": "lattice", "seed": 0} | design, values={"problem": problem})
        runs = warm_fit(fields | {"optimizer": "adam", "tolerance": tolerance}), warm_fit(fields)
        cells = " | ".join(
            f"{seconds:.2f} | {result['generalization_error']:.1e}" for seconds, result in runs
        )
        print(f"| {name} | {cells} | {runs[0][0] / runs[1][0]:.0f}× |")
    print()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recipe, epochs, others)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
