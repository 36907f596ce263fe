"""Gaussian processes with cheaper models' runs and with gradients.

    LOWDISC_THREADS=1 python -m benchmarks.fidelities [speed] [savings] [--seeds N]

`speed` times the fast family beside fastgps, which it needs. `savings` measures the default fit: how many
runs of the dear model alone give the same error, and how often the intervals hold. Times are CPU times.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import lowdisc
from benchmarks.accuracy.further import currin, hartmann
from benchmarks.accuracy.standard import borehole, ishigami, piston
from lowdisc.common.arrays import Floats
from lowdisc.generators import Lattice

Function = Callable[[Floats], Floats]

DIMENSION = 5
WEIGHTS = np.arange(1, DIMENSION + 1) ** -1.5
LADDER = (16, 32, 64, 128, 256, 512)
CHEAP_RUNS = 256


def timed(call: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    times = []
    for _ in range(repeats):
        begin = time.process_time()
        found = call()
        times.append(time.process_time() - begin)
    return found, min(times)


def row(*cells: Any) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def gradient(function: Function, x: Floats) -> Floats:
    """By complex steps, which are exact."""
    return np.column_stack([function(x + 1e-30j * e).imag * 1e30 for e in np.eye(x.shape[1])])


def level(number: int, x: Floats) -> Floats:
    """Level 2 is the dear one. The others have a wrong scale, and a bias that is smooth but not small."""
    waves = np.sin(2 * np.pi * x)
    bias = np.cos(2 * np.pi * x[:, 0]) + np.exp(waves[:, 1] * waves[:, 2]) * (2 - number) / 4
    return np.asarray(np.exp(waves @ WEIGHTS) * (0.8 + 0.1 * number) + (2 - number) / 2 * bias)


def speed_row(name: str, sizes: list[int], kind: str) -> str:
    """One size means gradients. The peer gets its best smoothness, and only that fit's time."""
    import fastgps
    import qmcpy
    import torch

    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    dear, new = partial(level, 2), np.random.default_rng(0).random((256, DIMENSION))
    lattice, derivatives = kind == "lattice", len(sizes) == 1
    # With several tasks, fastgps takes no linear scramble.
    points = qmcpy.Lattice if lattice else partial(qmcpy.DigitalNetB2, randomize="DS")
    sequence = partial(points, DIMENSION, seed=7)
    design: dict[str, Any] = {"generator": "sobol", "seed": 7, "randomize": "digital_shift"}
    if lattice:
        z = tuple(int(one) % (1 << 20) for one in sequence().gen_vec.ravel())
        design = {
            "generator": Lattice(n=1 << 20, n_min=1, dimension=DIMENSION, z=z),
            "shift": sequence().shift.ravel(),
        }
    designs = [lowdisc.Design(**design, n=n, dimension=DIMENSION) for n in sizes]
    more: dict[str, Any] = {
        "fidelities": [
            {"design": one, "values": level(i, one.points())} for i, one in enumerate(designs[:-1])
        ]
    }
    x = designs[-1].points()
    more = {"gradients": gradient(dear, x)} if derivatives else more
    model, fit_time = timed(partial(lowdisc.fit, dear(x), design=designs[-1], family="fast", **more), 3)
    mean, mean_time = timed(lambda: model.predict(new).mean, 3)

    def peer(alpha: int, sizes: list[int], **options: Any) -> tuple[Any, float]:
        base = (qmcpy.KernelShiftInvar if lattice else qmcpy.KernelDigShiftInvar)(
            DIMENSION, alpha=alpha, torchify=True
        )
        tasks, make = (
            DIMENSION + 1 if derivatives else len(sizes),
            fastgps.FastGPLattice if lattice else fastgps.FastGPDigitalNetB2,
        )
        kernel = (qmcpy.KernelMultiTaskDerivs if derivatives else qmcpy.KernelMultiTask)(
            base, num_tasks=tasks
        )
        orders = {"derivatives": list(torch.eye(tasks, dtype=torch.int64)[:, 1:])} if derivatives else {}
        gp = make(kernel, [sequence() for _ in range(tasks)], **orders)
        points = [one.numpy() for one in gp.get_x_next(sizes * (tasks // len(sizes)))]
        if derivatives:
            values = [dear(points[0]), *gradient(dear, points[0]).T]
        else:
            values = [level(i, one) for i, one in enumerate(points)]
        gp.add_y_next([torch.asarray(one) for one in values])
        return gp, timed(lambda: gp.fit(verbose=0, **options))[1]

    def peer_mean(gp: Any, count: int) -> Any:
        return gp.post_mean(torch.asarray(new[:count]), task=0 if derivatives else 2).numpy()

    peer(2, [16] * len(sizes), iterations=2)
    fits = {alpha: peer(alpha, sizes) for alpha in (2, 3)}
    alpha = min(fits, key=lambda alpha: rms(peer_mean(fits[alpha][0], 32) - dear(new[:32])))
    gp, peer_fit = fits[alpha]
    theirs, peer_time = timed(partial(peer_mean, gp, len(new)))
    cells = [name, f"{fit_time:.2g} s", f"{peer_fit:.2g} s", f"{peer_fit / fit_time:.0f}×"]
    cells += [f"{1000 * mean_time:.0f} ms", f"{peer_time:.2g} s", f"{peer_time / mean_time:.0f}×"]
    return row(*cells, f"{rms(mean - dear(new)):.1e}", f"{rms(theirs - dear(new)):.1e} (α = {alpha})")


def speed() -> None:
    print("| s = 5 | fit | fastgps | ratio | means at 256 | fastgps | ratio | error | fastgps |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for name, sizes, kind in (
        ("Levels of 2^14, 2^12 and 2^10 lattice points", [1 << 14, 1 << 12, 1 << 10], "lattice"),
        ("The same on nets", [1 << 14, 1 << 12, 1 << 10], "net"),
        ("Gradients at 2^12 lattice points", [1 << 12], "lattice"),
    ):
        print(speed_row(name, sizes, kind), flush=True)


def cheap_borehole(unit: Floats) -> Floats:
    """With other constants: 5 for 2π, and 1.5 for 1."""
    lower, upper = np.array(borehole.ranges).T
    well, reach, t_up, h_up, t_low, h_low, length, conductivity = (lower + (upper - lower) * unit).T
    logs = np.log(reach / well)
    resistance = 1.5 + 2 * length * t_up / (logs * well**2 * conductivity) + t_up / t_low
    return np.asarray(5 * t_up * (h_up - h_low) / (logs * resistance))


def blurred(function: Function, unit: Floats) -> Floats:
    """The mean over the ends of a short diagonal, as a coarse mesh might give it."""
    return (function(0.96 * unit + 0.04) + function(0.96 * unit + 1e-3)) / 2


CHEAPER: dict[str, tuple[Any, Function, int]] = {
    "other constants": (borehole, cheap_borehole, 16),
    "blurred": (currin, partial(blurred, currin), 16),
    "a smooth bias": (ishigami, lambda x: 0.7 * ishigami(x) + 3 * x[:, 0] * x[:, 1] - np.exp(x[:, 2]), 16),
    "blurred inputs": (piston, partial(blurred, piston), 32),
    "unrelated": (hartmann, lambda x: np.sin(7 * x[:, 0] + 3 * x[:, 2]), 32),
}
"""By what is wrong with it: a function, its cheap model, and the number of dear runs."""


def savings(seeds: int) -> None:
    covered = "covered: values", "integral", "indices"
    print(row("function", "runs", "with", "error", "alone", "runs for that alone", *covered, "fit"))
    print("|---|--:|---|--:|--:|--:|--:|--:|--:|--:|")
    for fault, (case, cheap, n) in CHEAPER.items():
        fit, new = (
            partial(lowdisc.fit, case, dimension=case.dimension),
            np.random.default_rng(0).random((2000, case.dimension)),
        )
        truth, exact = case(new), fit(n=1 << 15, family="fast").result
        indices = np.append(exact.sensitivity.main, exact.sensitivity.total)
        # The reference's own error, which decides for indices near 0 or 1.
        slack = np.ptp([*exact.sensitivity.main_interval, *exact.sensitivity.total_interval], axis=1)
        alone = {size: rms(fit(n=size).predict(new).mean - truth) for size in LADDER if size >= n}
        ladder = -np.log(np.minimum.accumulate(list(alone.values())))
        log_alone = np.mean(
            [np.log(rms(fit(n=n, seed=seed).predict(new).mean - truth)) for seed in range(seeds)]
        )
        for name, more in (
            (f"{CHEAP_RUNS} cheap runs: {fault}", {"fidelities": [{"values": cheap, "n": CHEAP_RUNS}]}),
            ("gradients", {"gradients": partial(gradient, case)}),
        ):
            rows = []
            for seed in range(seeds):
                model, seconds = timed(partial(fit, n=n, seed=seed, **more))
                found, result = model.predict(new, variance=True), model.result
                lower, upper = np.array(
                    [*result.sensitivity.main_interval, *result.sensitivity.total_interval]
                ).T
                rows.append(
                    [
                        np.log(rms(found.mean - truth)),
                        np.mean((found.lower <= truth) & (truth <= found.upper)),
                        result.integral.lower <= exact.integral.upper
                        and exact.integral.lower <= result.integral.upper,
                        np.mean((lower <= indices + slack) & (indices - slack <= upper)),
                        seconds,
                    ]
                )
            log_error, values, integral, shares, seconds = np.mean(rows, axis=0)
            runs = f"{np.exp(np.interp(-log_error, ladder, np.log(list(alone)))):.0f}"
            errors = (f"{error / truth.std():.1e}" for error in np.exp([log_error, log_alone]))
            runs = "over " * bool(-log_error > ladder[-1]) + runs
            held = f"{values:.0%}", f"{integral * seeds:.0f} of {seeds}", f"{shares:.0%}"
            print(row(case.name, n, name, *errors, runs, *held, f"{seconds:.1f} s"), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="*", default=["speed", "savings"])
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    if "speed" in arguments.tables:
        speed()
        print()
    if "savings" in arguments.tables:
        savings(arguments.seeds)


if __name__ == "__main__":
    main()
