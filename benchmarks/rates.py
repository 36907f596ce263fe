"""Do tailored rules converge at their proven rates? `python -m benchmarks.rates [LATTICE_FILE …]`

The integrands are 1/(1 + Σ ψ_j y_j), y uniform on [−½, ½], and its periodic twin with sin 2πy_j, in 100
dimensions. The error is the root mean square over 16 random shifts; interlaced rules need none. A rate
is fitted over n = 2^10 to 2^17. Files of published lattices are measured beside ours.
"""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from scipy.integrate import quad
from scipy.special import i0e, zeta

from lowdisc.common.arrays import Floats
from lowdisc.construction.build import construct
from lowdisc.formats.generator_files import read_generator
from lowdisc.generators import Generator, builtin
from lowdisc.points.generate import points
from lowdisc.spaces.requests import GeneratorRequest, WeightsRequest

DIMENSION, SCALE, DECAY, SHIFTS = 100, 0.5, 2.5, 16
SIZES = 2 ** np.arange(10, 18)
PSI = SCALE * np.arange(1, DIMENSION + 1) ** -DECAY


@cache
def exact(model: str) -> float:
    """E[1/a] = ∫ E[exp(−t a)] dt, and the expectation is a product over the dimensions."""

    def laplace(t: float) -> float:
        x = t * PSI / (1 if model == "periodic" else 2)
        factors = i0e(x) if model == "periodic" else -np.expm1(-2 * x) / (2 * x)
        return float(np.exp(x.sum() - t) * factors.prod())

    return float(quad(laplace, 0, np.inf, epsabs=1e-13, epsrel=1e-13)[0])


def error(model: str, generator: Generator, n: int) -> float:
    seeds = [None] if getattr(generator, "interlacing", 1) > 1 else range(SHIFTS)
    means = []
    for seed in seeds:
        y: Floats = points(generator, n=n, dimension=DIMENSION, seed=seed)
        means.append(np.mean(1 / (1 + (np.sin(2 * np.pi * y) if model == "periodic" else y - 0.5) @ PSI)))
    return float(np.sqrt(np.mean((np.array(means) - exact(model)) ** 2)))


def report(model: str, name: str, rule: Callable[[int], Generator], proven: float | None = None) -> None:
    errors = [error(model, rule(n), n) for n in SIZES.tolist()]
    rate = -np.polyfit(np.log(SIZES), np.log(errors), 1)[0]
    print(
        f"| {model} | {name} | {f'{proven:.2f}' if proven else ''} | {rate:.2f} | {errors[-1]:.1e} |",
        flush=True,
    )


def tailored(model: str, name: str, kind: str = "lattice", **options: str) -> None:
    least = 1 - SCALE * zeta(DECAY) / (1 if model == "periodic" else 2)
    weights = {"type": "regularity", "model": model, "b": {"scale": SCALE / least, "decay": DECAY}} | options
    fields = {"kind": kind, "dimension": DIMENSION, "weights": weights}
    proven = WeightsRequest.model_validate(fields).explain().rate
    report(model, name, lambda n: construct(GeneratorRequest.model_validate(fields | {"n": n})), proven)


def main(files: list[str]) -> None:
    others = {"built-in lattice": builtin("lattice")}
    others |= {Path(file).stem: read_generator(Path(file).read_bytes()) for file in files}
    print("| model | rule | proven rate | fitted rate | error at 2^17 |\n|---|---|---|---|---|")
    for model in ("affine", "periodic"):
        tailored(model, "tailored lattice")
        if model == "affine":
            tailored(model, "tailored interlaced polynomial lattice", "polynomial_lattice")
        else:
            tailored(model, "tailored lattice, supremum norm", norm="supremum")
        for name, generator in others.items():
            report(model, name, lambda n, generator=generator: generator)


if __name__ == "__main__":
    main(sys.argv[1:])
